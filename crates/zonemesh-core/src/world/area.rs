//! What every hook may read and do.
//!
//! Invariant: a hook reads the world as the last tick left it, and what it does is only
//! collected, so the order in which entities think shows in nothing but new ids.

use super::ledger::Mail;
use super::{CellId, EntityId, Game, HostGrid, Random, Rules, TickNo, tick_period};
use crate::Replicated;
use glam::Vec2;
use rustc_hash::FxHashMap;

/// The most entities in a zone, and the most effects and exchanges in one tick.
const MAX_ENTITIES: usize = 1 << 22;
const MAX_MAIL: usize = 1 << 20;

/// The world as the last tick left it.
pub(super) struct Past<'a, G: Game> {
    pub rules: &'a Rules<G>,
    pub grid: &'a HostGrid<G::Entity>,
    pub homes: &'a FxHashMap<EntityId, CellId>,
    /// The tick that is running.
    pub tick: TickNo,
}

/// What hooks have done in this tick.
pub(super) struct Deeds<G: Game> {
    pub next_id: EntityId,
    pub spawns: Vec<(EntityId, G::Entity)>,
    pub mail: Vec<Mail<G::Effect>>,
    pub offers: Vec<Mail<G::Effect>>,
}

impl<G: Game> Deeds<G> {
    #[inline]
    pub fn savepoint(&self) -> [usize; 3] {
        [self.spawns.len(), self.mail.len(), self.offers.len()]
    }

    pub fn undo_to(&mut self, [spawns, mail, offers]: [usize; 3]) {
        self.spawns.truncate(spawns);
        self.mail.truncate(mail);
        self.offers.truncate(offers);
    }
}

/// A hook's window on the world around its entity.
pub struct Area<'a, G: Game> {
    past: &'a Past<'a, G>,
    pub(super) deeds: &'a mut Deeds<G>,
    pub(super) actor: EntityId,
    centre: Option<Vec2>,
    /// Sets this call's random numbers apart from those of others for the same entity and tick.
    salt: u64,
    random: Option<Random>,
    secret_random: Option<Random>,
}

impl<'a, G: Game> Area<'a, G> {
    #[inline]
    pub(super) fn new(
        past: &'a Past<'a, G>,
        deeds: &'a mut Deeds<G>,
        (actor, centre): (EntityId, Option<Vec2>),
        salt: u64,
    ) -> Self {
        Self { past, deeds, actor, centre, salt, random: None, secret_random: None }
    }

    /// The entity that the hook runs for.
    pub fn id(&self) -> EntityId {
        self.actor
    }

    /// The number of this tick. A world's first tick is 1.
    pub fn number(&self) -> u64 {
        self.past.tick.0
    }

    /// The length of a tick, in seconds.
    pub fn dt(&self) -> f32 {
        tick_period::<G>().as_secs_f32()
    }

    /// Adds an entity, which first thinks in the next tick.
    #[track_caller]
    pub fn spawn(&mut self, entity: G::Entity) -> EntityId {
        let count = self.past.homes.len() + self.deeds.spawns.len();
        assert!(count < MAX_ENTITIES, "a zone holds at most {MAX_ENTITIES} entities");
        let id = self.deeds.next_id;
        self.deeds.next_id = id.next();
        self.deeds.spawns.push((id, entity));
        id
    }

    /// Sends an effect, which arrives in the next tick. If the target is gone by then, it comes
    /// back in [`Tick::returned`](super::Tick::returned).
    #[track_caller]
    pub fn send(&mut self, to: EntityId, effect: G::Effect) {
        let mail = self.address(to, effect);
        self.deeds.mail.push(mail);
    }

    #[track_caller]
    pub(super) fn address(&self, to: EntityId, effect: G::Effect) -> Mail<G::Effect> {
        let count = self.deeds.mail.len() + self.deeds.offers.len();
        assert!(count < MAX_MAIL, "a tick sends at most {MAX_MAIL} effects");
        Mail { from: self.actor, to, effect, returning: false }
    }

    /// The other entities within `radius` on the ground plane, as the last tick left them and
    /// this entity. `radius` may not exceed [`Game::reach`].
    #[track_caller]
    pub fn near(
        &self,
        radius: f32,
    ) -> impl Iterator<Item = (EntityId, &'a G::Entity)> + use<'a, G> {
        let (&Past { rules, grid, .. }, actor) = (self.past, self.actor);
        let reach = rules.reach_m;
        assert!(
            radius <= reach,
            "near({radius}) is beyond the reach of {reach}: raise `Game::reach`"
        );
        self.centre.into_iter().flat_map(move |centre| {
            (rules.geometry.cover(centre, radius))
                .flat_map(|span| grid.cells[grid.places(&span)].iter().flatten())
                .filter(move |slot| slot.id != actor && is_within(&slot.state, centre, radius))
                .map(|slot| (slot.id, &slot.state))
        })
    }

    /// An entity as the last tick left it, if it is within reach or has no position.
    pub fn get(&self, id: EntityId) -> Option<&'a G::Entity> {
        let state = &self.past.grid.get(*self.past.homes.get(&id)?, id)?.state;
        is_in_reach(state, self.centre, self.past.rules.reach_m).then_some(state)
    }

    /// The entities that have no position, as the last tick left them.
    pub fn globals(&self) -> impl Iterator<Item = (EntityId, &'a G::Entity)> + use<'a, G> {
        let grid = self.past.grid;
        let cell = &grid.cells[grid.places(&(CellId::GLOBAL..CellId::GLOBAL.next()))];
        cell.iter().flatten().map(|slot| (slot.id, &slot.state))
    }

    /// Random numbers that are the same whichever node runs this tick. Players can predict them.
    pub fn random(&mut self) -> &mut Random {
        let (seed, [tick, actor, salt]) = (self.past.rules.charter.seed, self.seed_words());
        self.random.get_or_insert_with(|| Random::mixed([seed.wrapping_add(salt), tick, actor]))
    }

    /// Like [`random`](Self::random), but only hosts can predict them: for loot and cards.
    pub fn secret_random(&mut self) -> &mut Random {
        let (key, words) = (&self.past.rules.charter.secret, self.seed_words());
        self.secret_random.get_or_insert_with(|| Random::keyed(key, words))
    }

    fn seed_words(&self) -> [u64; 3] {
        [self.past.tick.0, self.actor.to_bits(), self.salt]
    }
}

#[inline]
fn is_within<E: Replicated>(entity: &E, centre: Vec2, radius: f32) -> bool {
    entity.position().is_some_and(|at| at.distance_squared(centre) <= radius * radius)
}

pub(super) fn is_in_reach<E: Replicated>(entity: &E, from: Option<Vec2>, reach: f32) -> bool {
    entity.position().is_none() || from.is_some_and(|centre| is_within(entity, centre, reach))
}
