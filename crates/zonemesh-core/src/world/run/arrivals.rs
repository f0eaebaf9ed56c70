//! What comes into a zone from outside: entities and seats that cross or are restored, and ghosts.

use super::Run;
use crate::Replicated;
use crate::world::area::Actor;
use crate::world::company::Ties;
use crate::world::post::{Errand, Origin};
use crate::world::vault::VaultChange;
use crate::world::{
    Being, CompanyOf, EntityId, Fate, Game, Item, ItemOf, SeatOf, Sighting, Site, ZoneId,
};

impl<G: Game> Run<'_, G> {
    pub(super) fn take_in(&mut self, from: ZoneId, item: ItemOf<G>) {
        match item {
            Item::Crossing { company, seats, errand } => {
                self.arrived.extend(company.beings.iter().map(|being| being.id));
                self.admit_with_seats(company, seats);
                match errand {
                    Some(Errand::Exchange(offer)) => self.deeds.offers.push(offer),
                    Some(Errand::Control { avatar, other }) => {
                        self.seat_of(avatar).inspect(|&no| self.control(no, Some(other)));
                    }
                    None => {}
                }
            }
            Item::Summons(errand) => self.outcome.summonses.push((from, errand)),
            Item::Left(player, kept) => self.take_leaver(player, kept),
            Item::Announcement(number, scope, event) => {
                self.ledger.post.iter_mut().for_each(|post| _ = post.heard.insert(from, number));
                self.post(scope, Some(Origin { zone: from, number, scope }), event);
            }
            Item::Mail(_) | Item::Open(..) | Item::Close(_) => {}
        }
    }

    pub(in crate::world) fn admit_with_seats(
        &mut self,
        company: CompanyOf<G>,
        seats: Vec<SeatOf<G>>,
    ) {
        let steered = seats.iter().flat_map(|seat| [Some(seat.avatar), seat.controls]).flatten();
        self.admit(company, &steered.collect::<Vec<_>>());
        for mut seat in seats {
            let no = self.ledger.free_seat();
            let steered = [Some(seat.avatar), seat.controls].into_iter().flatten();
            self.step.controls.extend(steered.map(|id| (id, Some(no))));
            seat.events_after = self.ledger.last_event;
            if let Some(mut journey) = seat.journey.take() {
                self.catch_up(no, &seat, &mut journey);
                journey.arrived_at = self.past.tick;
                seat.journey = Some(journey);
            }
            if self.past.memory.vault.abroad.contains(&seat.player) {
                self.ledger.vault_changes.push(VaultChange::Abroad(seat.player, false));
            }
            self.outcome.arrived.push(seat.player);
            self.ledger.seats[no.0 as usize] = Some(seat);
        }
    }

    /// Puts entities in under the ids that they have. Of those whose space has closed, only the
    /// `steered` remain, with what is attached to them.
    pub(super) fn admit(&mut self, company: CompanyOf<G>, steered: &[EntityId]) {
        let mut ties = Ties::default();
        company.attachments.iter().for_each(|&(child, a)| ties.add(a.parent, child));
        let spared = ties.reach(steered.iter().copied());
        for Being { id, space, sleeps_until, mut state } in company.beings {
            let site = match self.past.site(space) {
                Some(site) => site,
                None if !spared.contains(&id) => continue,
                None if !steered.contains(&id) => Site::FIRST,
                None => {
                    let (actor, mut moved) =
                        (Actor { id, centre: state.position(), space: Site::FIRST }, state.clone());
                    if self
                        .call("evicted", actor, |g, mut a| g.evicted(&mut moved, &mut a))
                        .is_some()
                    {
                        state = moved;
                    }
                    Site::FIRST
                }
            };
            if self.past.memory.ghosts.contains(&id) {
                self.ledger.hauntings.push((id, false));
                self.arrived.insert(id);
            }
            self.ledger.naps.extend(sleeps_until.map(|until| (id, Some(until))));
            self.place(id, site, state);
        }
        let is_loop = |run: &Self, child, parent| run.ancestors(parent).any(|id| id == child);
        for (child, attachment) in company.attachments {
            if !is_loop(self, child, attachment.parent) {
                self.ledger.attachments.insert(child, attachment);
            }
        }
        self.children = None;
        self.deeds.mail.extend(company.mail);
    }

    /// Sets an entity's state and space, whether or not it is in the grid.
    fn place(&mut self, id: EntityId, site: Site, state: G::Entity) {
        match self.past.find(id) {
            Some((cell, index, _)) => {
                self.drafts.set((cell, index), Some(state));
                if site != self.space_of(cell) {
                    self.jumps.insert(id, site);
                }
            }
            None => self.deeds.spawns.push((id, site, state)),
        }
    }

    pub(super) fn haunt(&mut self, id: EntityId, sighting: Sighting<G::Entity>) {
        let found = self.past.find(id);
        if self.arrived.contains(&id) || found.is_some_and(|(.., slot)| !slot.note.ghost) {
            return;
        }
        let fate = match sighting {
            Sighting::Seen { space, state, has_jumped } => match self.past.site(space) {
                Some(site) => {
                    self.ledger.hauntings.extend(found.is_none().then_some((id, true)));
                    self.jumps.extend(has_jumped.then_some((id, site)));
                    return self.place(id, site, state);
                }
                None => Fate::Moves,
            },
            Sighting::OutOfSight => Fate::Moves,
            Sighting::Destroyed => Fate::Destroyed,
        };
        if let Some((cell, index, _)) = found {
            self.drafts.set_fate((cell, index), fate);
        }
    }
}
