//! What a player sees of one tick.

use crate::Replicated;
use crate::world::{EntityId, Game, Retinue, Rules, SetupKey, SpaceId};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

#[derive(Clone)]
pub(crate) struct Seen<E> {
    pub id: EntityId,
    pub state: E,
    /// How many ticks old the state may be.
    pub age: u32,
    /// It got here by moving. One that is elsewhere than it was, and isn't moving, has jumped.
    pub moving: bool,
}

pub(crate) struct Sighted<E> {
    pub all: Vec<Seen<E>>,
    places: FxHashMap<EntityId, u32>,
}

impl<E> Sighted<E> {
    pub fn with_capacity(count: usize) -> Self {
        let places = FxHashMap::with_capacity_and_hasher(count, Default::default());
        Self { all: Vec::with_capacity(count), places }
    }

    /// Adds an entity, unless it is there.
    #[inline]
    pub fn add(&mut self, seen: Seen<E>) {
        let next = self.all.len() as u32;
        if *self.places.entry(seen.id).or_insert(next) == next {
            self.all.push(seen);
        }
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<&Seen<E>> {
        self.places.get(&id).map(|&place| &self.all[place as usize])
    }
}

/// A space's setup as a player has it.
pub(crate) struct Stage<G: Game> {
    pub key: SetupKey,
    pub setup: G::Setup,
    /// Built when a game first asks for a prediction, on its own thread.
    rules: OnceLock<Option<Arc<Rules<G>>>>,
}

impl<G: Game> Stage<G> {
    pub fn new(key: SetupKey, setup: G::Setup) -> Arc<Self> {
        Arc::new(Self { key, setup, rules: OnceLock::new() })
    }

    /// `None` if the game can't be built without the setup's private fields.
    pub fn rules(&self) -> Option<&Arc<Rules<G>>> {
        self.rules.get_or_init(|| Rules::of(self.setup.clone(), []).ok()).as_ref()
    }
}

/// What one player sees of one tick: every entity within the view radius, exactly as the owner
/// had it, and those that it sees at any distance. To draw, use a [`Scene`](super::Scene).
///
/// An entity stays a little beyond the radius once it has been inside, so nothing flickers at
/// the edge. Private fields that the player may not see are blank.
pub struct View<G: Game> {
    pub(crate) tick: u64,
    pub(crate) confirmed: u64,
    pub(crate) epoch: u32,
    pub(crate) resets: u32,
    pub(crate) me: Option<EntityId>,
    pub(crate) eye: Option<EntityId>,
    pub(crate) space: SpaceId,
    pub(crate) complete: bool,
    pub(crate) stage: Option<Arc<Stage<G>>>,
    pub(crate) sighted: Sighted<G::Entity>,

    pub(crate) seed: u64,
    /// The last of the player's inputs that this tick or an earlier one has read.
    pub(crate) last_input: u64,
    pub(crate) retinue: Retinue,
    /// What the player's entities spawned in this tick.
    pub(crate) births: Vec<EntityId>,
}

/// The view of a player who isn't in a world yet.
impl<G: Game> Default for View<G> {
    fn default() -> Self {
        let (tick, confirmed, epoch, resets, me, eye, space, complete) = Default::default();
        let (stage, sighted, seed, last_input, retinue, births) =
            (None, Sighted::with_capacity(0), 0, 0, Retinue::default(), Vec::new());
        Self {
            tick,
            confirmed,
            epoch,
            resets,
            me,
            eye,
            space,
            complete,
            stage,
            sighted,
            seed,
            last_input,
            retinue,
            births,
        }
    }
}

impl<G: Game> View<G> {
    /// The entities in view, in no promised order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = (EntityId, &G::Entity)> {
        self.sighted.all.iter().map(|seen| (seen.id, &seen.state))
    }

    /// An entity, if it is in view.
    pub fn get(&self, id: EntityId) -> Option<&G::Entity> {
        self.sighted.get(id).map(|seen| &seen.state)
    }

    /// The id of this player's avatar. `None` until the player has joined.
    pub fn me(&self) -> Option<EntityId> {
        self.me
    }

    /// This player's avatar, with its private fields.
    pub fn avatar(&self) -> Option<&G::Entity> {
        self.get(self.me?)
    }

    /// The entity that the player sees from: its avatar, or one that it watches.
    pub fn eye(&self) -> Option<EntityId> {
        self.eye
    }

    /// Whether an entity is this player's avatar, or one that it controls or watches.
    pub fn is_own(&self, id: EntityId) -> bool {
        [self.me, self.eye, self.retinue.controls].contains(&Some(id))
    }

    /// The space in view.
    pub fn space(&self) -> SpaceId {
        self.space
    }

    /// The setup of the space in view.
    pub fn setup(&self) -> Option<&G::Setup> {
        self.stage.as_ref().map(|stage| &stage.setup)
    }

    /// Whether everything in view is here, and as of this tick. On a slow link far things fall
    /// behind, and so does a large entity while it arrives.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// How many ticks old an entity's state may be. In a complete view it is 0.
    pub fn age(&self, id: EntityId) -> Option<u32> {
        self.sighted.get(id).map(|seen| seen.age)
    }

    /// The tick that this view shows; 0 before the first. After a takeover it may step back as
    /// far as [`confirmed`](Self::confirmed).
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The newest tick that the standbys are known to hold. A takeover won't undo it.
    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    /// The epoch of the owner that ran the tick. It changes with each owner.
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// How often this player has been moved to another world, as when its side of a split party
    /// lost the merge. When this rises, forget what earlier views showed, ids included.
    pub fn resets(&self) -> u32 {
        self.resets
    }

    /// Whether an entity got from where `before` has it to where it is now by a jump.
    pub(crate) fn has_jumped(&self, id: EntityId, before: &Self) -> bool {
        let Some((old, new)) = before.sighted.get(id).zip(self.sighted.get(id)) else {
            return false;
        };
        let is_next = self.tick == before.tick + 1 && old.age == 0;
        is_next && !new.moving && old.state.placement() != new.state.placement()
    }
}
