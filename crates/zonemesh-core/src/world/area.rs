//! What every hook may read and do.
//!
//! Invariant: a hook reads the world as the last tick left it, and what it does is only
//! collected, so the order in which entities think shows in nothing but new ids.

use super::ledger::{Attachment, Mail, Space};
use super::{
    Audience, CellId, Charter, EntityId, Game, HostGrid, Index, Memory, Note, Random, Realm, Rules,
    Site, Slot, SpaceId, TickNo, tick_period,
};
use crate::Replicated;
use crate::codec::{Place, to_bytes};
use glam::Vec2;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The most entities in a zone, and the most effects and the most other deeds in one tick.
const MAX_ENTITIES: usize = 1 << 22;
const MAX_DEEDS: usize = 1 << 20;
/// The longest chain of spaces that open each other in one tick.
const MAX_OPENING_DEPTH: usize = 8;
const MAX_EVENT_BYTES: usize = 16 << 10;

/// The world as the last tick left it.
pub(super) struct Past<'a, G: Game> {
    pub charter: &'a Charter,
    pub spaces: &'a [Option<Space>],
    /// The places of the spaces that aren't closing, made when first needed.
    pub places: OnceCell<BTreeMap<SpaceId, u16>>,
    pub rules: &'a [Option<Arc<Rules<G>>>],
    pub grid: &'a HostGrid<G::Entity>,
    pub index: &'a Index,
    pub memory: &'a Memory<G::Event>,
    /// Some entity may be in a hidden layer.
    pub has_hidden: bool,
    pub is_rehearsal: bool,
    /// The tick that is running.
    pub tick: TickNo,
}

/// A cell, a place in it, and the entity there.
pub(super) type Located<'a, E> = (CellId, u32, &'a Slot<E, Note>);

impl<'a, G: Game> Past<'a, G> {
    /// A space that can be entered.
    pub fn site(&self, id: SpaceId) -> Option<Site> {
        let all = (0..=u16::MAX).zip(self.spaces);
        let open = all.filter_map(|(place, space)| Some((space.filter(|s| !s.closing)?.id, place)));
        self.places.get_or_init(|| open.collect()).get(&id).map(|&place| Site { id, place })
    }

    #[inline]
    pub fn find(&self, id: EntityId) -> Option<Located<'a, G::Entity>> {
        let (cell, place, index) = self.index.locate(self.grid, id)?;
        Some((cell, index as u32, &self.grid.cells[place].slots[index]))
    }
}

/// The entity that a hook runs for, and where it is.
#[derive(Clone, Copy)]
pub(super) struct Actor {
    pub id: EntityId,
    pub centre: Option<Vec2>,
    pub space: Site,
}

/// What a hook has asked for, to be carried out at the end of the tick.
pub(super) enum Order<G: Game> {
    Sleep(TickNo),
    Teleport,
    Enter(Site),
    Attach(Option<Attachment>),
    Watch(Option<EntityId>),
    Control(Option<EntityId>),
    /// With the space's rules, or why it doesn't open.
    Open(Site, Result<Arc<Rules<G>>, String>),
    Close(SpaceId),
    Emit(Audience, G::Event),
    EmitNear(f32, G::Event),
}

/// What hooks have done in this tick.
pub(super) struct Deeds<G: Game> {
    pub next_id: EntityId,
    /// The spaces that were opened in this tick, in order of place.
    pub opening: Vec<(Site, Arc<Rules<G>>)>,
    /// How many spaces have opened each other to get to the hook that is running.
    pub depth: usize,
    pub spawns: Vec<(EntityId, Site, G::Entity)>,
    pub mail: Vec<Mail<G::Effect>>,
    pub offers: Vec<Mail<G::Effect>>,
    pub orders: Vec<(Actor, Order<G>)>,
}

pub(super) type Savepoint = [usize; 5];

impl<G: Game> Deeds<G> {
    pub fn new(next_id: EntityId) -> Self {
        let (opening, spawns, mail, offers, orders) = Default::default();
        Self { next_id, opening, depth: 0, spawns, mail, offers, orders }
    }

    pub fn new_id(&mut self) -> EntityId {
        let next = self.next_id.next();
        std::mem::replace(&mut self.next_id, next)
    }

    #[inline]
    pub fn savepoint(&self) -> Savepoint {
        [
            self.spawns.len(),
            self.mail.len(),
            self.offers.len(),
            self.orders.len(),
            self.opening.len(),
        ]
    }

    pub fn undo_to(&mut self, [spawns, mail, offers, orders, opening]: Savepoint) {
        self.spawns.truncate(spawns);
        self.mail.truncate(mail);
        self.offers.truncate(offers);
        self.orders.truncate(orders);
        self.opening.truncate(opening);
    }
}

/// A hook's window on the world around its entity.
pub struct Area<'a, G: Game> {
    pub(super) past: &'a Past<'a, G>,
    rules: &'a Rules<G>,
    pub(super) deeds: &'a mut Deeds<G>,
    pub(super) actor: Actor,
    /// Sets this call's random numbers apart from those of others for the same entity and tick.
    salt: u64,
    /// The public and the secret source, made when first used.
    random: [Option<Box<Random>>; 2],
}

impl<'a, G: Game> Area<'a, G> {
    #[inline]
    pub(super) fn new(
        past: &'a Past<'a, G>,
        rules: &'a Rules<G>,
        deeds: &'a mut Deeds<G>,
        actor: Actor,
        salt: u64,
    ) -> Self {
        Self { past, rules, deeds, actor, salt, random: [None, None] }
    }

    /// The entity that the hook runs for.
    pub fn id(&self) -> EntityId {
        self.actor.id
    }

    /// The number of this tick. A world's first tick is 1.
    #[inline]
    pub fn number(&self) -> u64 {
        self.past.tick.0
    }

    /// The length of a tick, in seconds.
    pub fn dt(&self) -> f32 {
        tick_period::<G>().as_secs_f32()
    }

    /// Whether a player's machine is running this to predict. It then has only that player's
    /// view, and nothing that the hook does leaves the machine.
    pub fn is_prediction(&self) -> bool {
        self.past.is_rehearsal
    }

    /// The other entities within `radius` on the ground plane, as the last tick left them and
    /// this entity. `radius` may not exceed [`Game::reach`].
    #[track_caller]
    pub fn near(
        &self,
        radius: f32,
    ) -> impl Iterator<Item = (EntityId, &'a G::Entity)> + use<'a, G> {
        let (grid, Rules { geometry, reach_m, .. }, Actor { id, centre, .. }) =
            (self.past.grid, self.rules, self.actor);
        assert!(
            radius <= *reach_m,
            "near({radius}) is beyond the reach of {reach_m}: raise `Game::reach`"
        );
        self.realms().filter_map(move |realm| Some((realm, centre?))).flat_map(
            move |(realm, centre)| {
                (geometry.cover(realm, centre, radius))
                    .flat_map(|span| grid.within(span))
                    .filter(move |slot| slot.id != id && is_within(&slot.state, centre, radius))
                    .map(|slot| (slot.id, &slot.state))
            },
        )
    }

    fn realms(&self) -> impl Iterator<Item = Realm> + use<G> {
        let layers = [false, true].map(|hidden| Realm::new(self.actor.space.place, hidden));
        layers.into_iter().take(1 + usize::from(self.past.has_hidden))
    }

    /// An entity as the last tick left it, if it is within reach, or in any space with no position.
    pub fn get(&self, id: EntityId) -> Option<&'a G::Entity> {
        let (cell, _, Slot { state, .. }) = self.past.find(id)?;
        self.actor.reaches(cell.realm().space(), state, self.rules.reach_m).then_some(state)
    }

    /// This space's entities that have no position, as the last tick left them. This entity may be
    /// among them.
    pub fn globals(&self) -> impl Iterator<Item = (EntityId, &'a G::Entity)> + use<'a, G> {
        let grid = self.past.grid;
        self.realms()
            .flat_map(|realm| grid.within(realm.global().alone()))
            .map(|slot| (slot.id, &slot.state))
    }

    /// Random numbers that are the same whichever node runs this tick. Players can predict them.
    pub fn random(&mut self) -> &mut Random {
        let (seed, [tick, actor, salt]) = (self.past.charter.seed, self.seed_words());
        self.random[0]
            .get_or_insert_with(|| Random::mixed([seed.wrapping_add(salt), tick, actor]).into())
    }

    /// Like [`random`](Self::random), but only hosts can predict them: for loot and cards.
    pub fn secret_random(&mut self) -> &mut Random {
        let (key, words) = (&self.past.charter.secret, self.seed_words());
        self.random[1].get_or_insert_with(|| Random::keyed(key, words).into())
    }

    fn seed_words(&self) -> [u64; 3] {
        [self.past.tick.0, self.actor.id.to_bits(), self.salt]
    }

    /// Adds an entity to this space. It first thinks in the next tick.
    #[track_caller]
    pub fn spawn(&mut self, entity: G::Entity) -> EntityId {
        let count = self.past.index.homes.len() + self.deeds.spawns.len();
        assert!(count < MAX_ENTITIES, "a zone holds at most {MAX_ENTITIES} entities");
        let id = self.deeds.new_id();
        self.deeds.spawns.push((id, self.actor.space, entity));
        id
    }

    /// Sends an effect, at any distance. It arrives in the next tick and wakes its target. If the
    /// target is gone by then, it comes back in [`Tick::returned`](super::Tick::returned). One for
    /// an avatar that is [put away](Game::KEEP) waits for its player, behind up to 1,023 others.
    #[track_caller]
    pub fn send(&mut self, to: EntityId, effect: G::Effect) {
        let mail = self.address(to, effect);
        self.deeds.mail.push(mail);
    }

    #[track_caller]
    pub(super) fn address(&self, to: EntityId, effect: G::Effect) -> Mail<G::Effect> {
        let count = self.deeds.mail.len() + self.deeds.offers.len();
        assert!(count < MAX_DEEDS, "a tick sends at most {MAX_DEEDS} effects");
        Mail { from: self.actor.id, to, effect, returning: false }
    }

    #[track_caller]
    pub(super) fn order(&mut self, order: Order<G>) {
        assert!(
            self.deeds.orders.len() < MAX_DEEDS,
            "a tick does at most {MAX_DEEDS} other things"
        );
        if let Order::Emit(_, event) | Order::EmitNear(_, event) = &order {
            assert!(to_bytes(event).len() <= MAX_EVENT_BYTES, "an event may have at most 16 KiB");
        }
        self.deeds.orders.push((self.actor, order));
    }

    /// Tells these players, once this tick is confirmed. The event's private fields are blank
    /// unless it is for an [`Audience::Player`].
    #[track_caller]
    pub fn emit(&mut self, to: Audience, event: G::Event) {
        self.order(Order::Emit(to, event));
    }

    /// Tells the players within `radius` of this entity, once this tick is confirmed; or all in the
    /// space, if it has no position. The event's private fields are blank.
    #[track_caller]
    pub fn emit_near(&mut self, radius: f32, event: G::Event) {
        self.order(Order::EmitNear(radius, event));
    }

    /// Marks this tick's change of position as a jump, which players' screens don't glide through.
    pub fn teleport(&mut self) {
        self.order(Order::Teleport);
    }

    /// Fixes this entity to another, which it then follows through moves, turns, teleports and
    /// spaces, until either is gone. `offset` is in the parent's frame, with `x` along its heading.
    pub fn attach(&mut self, parent: EntityId, offset: impl Place) {
        self.order(Order::Attach(Some(Attachment { parent, offset: offset.placement().at })));
    }

    /// Frees this entity from its parent.
    pub fn detach(&mut self) {
        self.order(Order::Attach(None));
    }

    /// Has this entity's player see from another entity, at any distance and in any space, or
    /// from its avatar again.
    pub fn watch(&mut self, other: Option<EntityId>) {
        self.order(Order::Watch(other));
    }

    /// Gives this entity's player's input to another entity too, such as a vehicle, or no longer.
    /// Nothing happens if that entity already gets a player's input.
    pub fn control(&mut self, other: Option<EntityId>) {
        self.order(Order::Control(other));
    }

    /// The space that this entity is in.
    pub fn space(&self) -> SpaceId {
        self.actor.space.id
    }

    /// Whether a space can be entered. A prediction knows only of the first space and its own.
    pub fn is_open(&self, space: SpaceId) -> bool {
        self.site(space).is_some()
    }

    fn site(&self, id: SpaceId) -> Option<Site> {
        let opening = || self.deeds.opening.iter().map(|(site, _)| *site).find(|s| s.id == id);
        (id == SpaceId::FIRST)
            .then_some(Site::FIRST)
            .or_else(|| self.past.site(id))
            .or_else(opening)
    }

    /// Opens a space with rules and a grid of its own, which is populated in this tick. If its
    /// rules can't be built, that is reported as a [`Fault`](super::Fault), and the id names a space
    /// that [isn't open](Self::is_open). A prediction opens none.
    #[track_caller]
    pub fn open_space(&mut self, setup: G::Setup) -> SpaceId {
        let taken =
            |&place: &u16| self.past.spaces.get(usize::from(place)).is_some_and(Option::is_some);
        let after = self.deeds.opening.last().map_or(0, |(space, _)| space.place);
        let place = (after..=u16::MAX)
            .skip(1)
            .find(|place| !taken(place))
            .expect("at most 65,536 spaces may be open");
        let space = Site { id: SpaceId(self.deeds.new_id()), place };
        if !self.is_prediction() {
            let rules = self.build(setup);
            self.deeds.opening.extend(rules.iter().map(|rules| (space, rules.clone())));
            self.order(Order::Open(space, rules));
        }
        space.id
    }

    fn build(&self, setup: G::Setup) -> Result<Arc<Rules<G>>, String> {
        if self.deeds.depth >= MAX_OPENING_DEPTH {
            return Err(format!("spaces opened each other more than {MAX_OPENING_DEPTH} deep"));
        }
        let opening = self.deeds.opening.iter().map(|(_, rules)| rules);
        Rules::of(setup, self.past.rules.iter().flatten().chain(opening))
            .map_err(|fault| fault.message)
    }

    /// Closes a space, other than the first, after the next tick. Its avatars go to the first
    /// space through [`Game::evicted`], with what is attached to them. Its other entities are
    /// destroyed.
    pub fn close_space(&mut self, space: SpaceId) {
        self.order(Order::Close(space));
    }

    /// Moves this entity to another space. Returns false, and does nothing, if that isn't open.
    pub fn enter(&mut self, space: SpaceId) -> bool {
        self.site(space).map(|site| self.order(Order::Enter(site))).is_some()
    }
}

#[inline]
pub(super) fn is_within<E: Replicated>(entity: &E, centre: Vec2, radius: f32) -> bool {
    entity.position().is_some_and(|at| at.distance_squared(centre) <= radius * radius)
}

impl Actor {
    pub fn reaches<E: Replicated>(&self, space: u16, entity: &E, reach: f32) -> bool {
        let is_near = || self.centre.is_some_and(|centre| is_within(entity, centre, reach));
        entity.position().is_none() || (space == self.space.place && is_near())
    }
}
