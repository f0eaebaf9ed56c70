//! The checker's record of every reign and the ticks that it ran.

use super::{Checked, EXACT_COPIES};
use std::collections::{BTreeMap, VecDeque};
use zonemesh_core::world::{SpaceId, TickNo, Visibility, World};
use zonemesh_core::zone::{Mark, Owner, Reign};
use zonemesh_core::{EntityId, Game, NodeId, Time};

/// Each reign's entities are kept for this many ticks, which outlasts any feed's backlog.
const KEPT_TICKS: usize = 256;

/// The last input that each player's session has had read.
pub(super) type InputsRead = BTreeMap<(NodeId, u64), u64>;

pub(super) struct Truth<E> {
    pub state: E,
    pub space: SpaceId,
    pub view_radius: f32,
    pub visibility: Visibility,
}

pub(super) struct Ran<G: Game> {
    pub tick: TickNo,
    pub digest: u64,
    /// In order of id.
    pub entities: Vec<(EntityId, Truth<G::Entity>)>,
    pub inputs_read: InputsRead,
}

impl<G: Game> Ran<G> {
    pub fn of(world: &World<G>) -> Self {
        let truths = world.placed_entities().map(|(id, state, space, game)| {
            (
                id,
                Truth {
                    state: state.clone(),
                    space,
                    view_radius: game.view_radius(),
                    visibility: game.visibility(state),
                },
            )
        });
        let mut entities: Vec<_> = truths.collect();
        entities.sort_unstable_by_key(|(id, _)| *id);
        let inputs_read = world.seats().map(|s| ((s.player, s.session), s.last_input)).collect();
        Self { tick: world.tick(), digest: world.digest(), entities, inputs_read }
    }

    pub fn entity(&self, id: EntityId) -> Option<&Truth<G::Entity>> {
        let place = self.entities.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(&self.entities[place].1)
    }
}

pub(super) struct Record<G: Game> {
    pub reign: Reign,
    pub owner: usize,
    pub began: Time,
    pub fork: Option<Mark>,
    /// It went on from a checkpoint.
    pub is_resumed: bool,
    /// The state that it started from, then its latest ticks.
    pub ticks: VecDeque<Ran<G>>,
    pub confirmed: TickNo,
    pub listed: Vec<usize>,
    pub ever_listed: Vec<usize>,
    /// The newest tick that each node has held.
    pub held: BTreeMap<usize, TickNo>,
    /// The owner stepped down of its own accord.
    pub resigned: bool,
    /// The place of another reign that has confirmed a tick of its own, over a link that worked.
    pub outvoiced_by: Option<usize>,
}

impl<G: Game> Record<G> {
    /// `start` is the state that the owner has begun from.
    pub fn new(now: Time, number: usize, owner: &Owner<G>, start: Ran<G>) -> Self {
        let fork = owner.lineage().fork();
        Self {
            reign: owner.lineage().reign(),
            owner: number,
            began: now,
            fork,
            is_resumed: false,
            ticks: [start].into(),
            confirmed: fork.map_or_else(Default::default, |fork| fork.tick.min(owner.confirmed())),
            listed: Vec::new(),
            ever_listed: Vec::new(),
            held: Default::default(),
            resigned: false,
            outvoiced_by: None,
        }
    }

    /// Notes that a node holds this copy, which must equal the tick that the owner ran.
    pub fn check_copy(&mut self, number: usize, world: &World<G>) -> Checked {
        let tick = world.tick();
        self.held.insert(number, tick);
        let ran = self.at(tick).filter(|_| Some(tick) != self.fork.map(|fork| fork.tick));
        if ran.is_some_and(|ran| ran.digest != world.digest()) {
            return Err((
                EXACT_COPIES,
                format!("holds a copy of tick {} that differs from the owner's", tick.0),
            ));
        }
        Ok(())
    }

    pub fn push(&mut self, ran: Ran<G>) {
        if self.ticks.len() == KEPT_TICKS {
            self.ticks.pop_front();
        }
        self.ticks.push_back(ran);
    }

    pub fn at(&self, tick: TickNo) -> Option<&Ran<G>> {
        self.ticks.get(self.ticks.binary_search_by_key(&tick, |ran| ran.tick).ok()?)
    }
}

pub(super) struct History<G: Game>(pub Vec<Record<G>>);

impl<G: Game> Default for History<G> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<G: Game> History<G> {
    pub fn place(&self, reign: Reign) -> Option<usize> {
        self.0.iter().rposition(|record| record.reign == reign)
    }

    pub fn get(&self, reign: Reign) -> Option<&Record<G>> {
        self.place(reign).map(|place| &self.0[place])
    }

    /// The reign that ran `tick` in the history of `reign`.
    pub fn resolve(&self, mut reign: Reign, tick: TickNo) -> Mark {
        while let Some(fork) =
            self.get(reign).and_then(|record| record.fork).filter(|f| tick <= f.tick)
        {
            reign = fork.reign;
        }
        Mark { reign, tick }
    }

    pub fn has_one_root(&self, a: Reign, b: Reign) -> bool {
        self.resolve(a, TickNo(0)) == self.resolve(b, TickNo(0))
    }

    /// Whether the history of `reign` passes through `mark`.
    pub fn includes(&self, reign: Reign, mark: Mark) -> bool {
        self.resolve(reign, mark.tick) == self.resolve(mark.reign, mark.tick)
    }
}
