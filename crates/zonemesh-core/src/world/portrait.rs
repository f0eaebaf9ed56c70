//! A zone as of one tick, without its grid: what a save is written from, and what it opens into.

use super::ledger::Space;
use super::vault::{Vault, VaultChange};
use super::{
    Atlas, Being, Charter, Company, CompanyOf, EntityId, Epoch, Game, Kept, LedgerOf, NodeId,
    Outcome, Post, Rules, SeatOf, SpaceId, Step, TickNo, Whereabouts, World, ZoneId,
};
use std::sync::Arc;

/// Quick to take, so that the slow work of saving can be done on another thread.
pub(crate) struct Portrait<G: Game> {
    pub charter: Charter,
    pub ledger: LedgerOf<G>,
    pub rules: Vec<Option<Arc<Rules<G>>>>,
    pub beings: Vec<Being<G::Entity>>,
    pub vault: Vault,
}

impl<G: Game> Portrait<G> {
    pub fn spaces(&self) -> impl Iterator<Item = (&Space, &Arc<Rules<G>>)> {
        self.ledger.spaces.iter().zip(&self.rules).filter_map(|(s, r)| s.as_ref().zip(r.as_ref()))
    }
}

/// A whole world from a save, however many zones it had.
pub(crate) struct Remains<G: Game> {
    pub charter: Charter,
    pub tick: TickNo,
    pub last_event: u64,
    /// The first space comes first.
    pub spaces: Vec<(SpaceId, Arc<Rules<G>>)>,
    pub company: CompanyOf<G>,
    pub seats: Vec<SeatOf<G>>,
    pub kept: Vec<(NodeId, Kept)>,
}

impl<G: Game> World<G> {
    pub(crate) fn portrait(&self) -> Portrait<G> {
        let mut beings = Vec::with_capacity(self.index.homes.len());
        for (cell, slot) in self.own_slots() {
            let Some((space, _)) = self.space(cell.realm().space()) else { continue };
            let sleeps_until = self.memory.sleepers.get(&slot.id).copied();
            beings.push(Being { id: slot.id, space, sleeps_until, state: slot.state.clone() });
        }
        let (ledger, rules) = (self.ledger.clone(), self.rules.clone());
        Portrait { charter: self.charter, ledger, rules, beings, vault: self.memory.vault.clone() }
    }

    /// A world of one zone. Any ids that its hooks make meanwhile name `epoch`.
    pub(crate) fn restore(remains: Remains<G>, epoch: Epoch) -> Self {
        let Remains { charter, tick, last_event, spaces, company, seats, kept } = remains;
        let mut world = Self::empty(charter);
        spaces.into_iter().for_each(|(id, rules)| _ = world.add_space(id, ZoneId::FIRST, rules));
        let ledger = &mut world.ledger;
        (ledger.tick, ledger.last_event, ledger.next_id) =
            (tick, last_event, EntityId::first(epoch));
        ledger
            .vault_changes
            .extend(kept.into_iter().map(|(who, kept)| VaultChange::Keep(who, kept)));
        let mut step = Step::default();
        world.with_run((&|_| Whereabouts::Gone, Outcome::default()), &mut step, |run| {
            run.admit_with_seats(company, seats);
        });
        world.apply(&mut step);
        world
    }

    /// Makes this the first zone of a fleet, whose cuts are numbered on from `cut`.
    pub(crate) fn join_fleet(&mut self, cut: u64) {
        self.ledger.post = Some(Post::new(ZoneId::FIRST, Atlas::default(), cut));
    }

    /// The entities that are put away with avatars, apart from those that only the store has.
    pub fn kept_entities(&self) -> impl Iterator<Item = (EntityId, G::Entity)> {
        let kept = self.memory.vault.avatars.values();
        let companies = kept.filter_map(|(_, kept)| kept.company.open::<CompanyOf<G>>().ok());
        companies.flat_map(|Company { beings, .. }| beings).map(|being| (being.id, being.state))
    }
}
