//! After a fleet's tick: entities that have strayed into another zone's cells are packed up, and
//! all that is for other zones is put in parcels.
//!
//! An entity that leaves stays behind as a ghost, so nothing changes in the grid, and players see
//! no gap. Those that are attached to each other, or steered by one player, leave together.

use super::company::Ties;
use super::post::{Errand, Journey, Locate};
use super::vault::VaultChange;
use super::{
    Being, CellId, CompanyOf, EntityId, Game, Item, ItemOf, Outcome, SeatNo, SeatOf, SpaceId,
    Whereabouts, World, ZoneId,
};
use crate::Replicated;
use crate::codec::Blob;
use std::collections::{BTreeMap, BTreeSet};

/// An entity crosses only when it is this many cells' widths beyond a border, so one that paces
/// along it stays where it is.
const MARGIN_CELLS: f32 = 0.25;
/// More wait for the next tick, so that moving many cells stalls nobody.
const MAX_ENTITIES: usize = 1000;
const MAX_SEATS: usize = 32;
/// An entity that has asked for another this lately may be waiting for it.
const SUMMONING_TICKS: u64 = 4;

/// What a zone's owner knows that its world doesn't.
pub(crate) struct Crossing<'a> {
    pub locate: Locate<'a>,
    /// Whether a zone can already see a cell of a space, and goes by the same atlas.
    pub is_ready: &'a dyn Fn(ZoneId, SpaceId, CellId) -> bool,
    /// The last event that a player is known to have had.
    pub acked_event: &'a dyn Fn(crate::NodeId) -> u64,
}

/// What has left in one tick, and for which zone.
pub(crate) struct Departures<G: Game> {
    pub entities: Vec<(EntityId, ZoneId)>,
    pub seats: Vec<(SeatOf<G>, ZoneId)>,
    /// The cells in which this zone runs entities that are awake, though the cells aren't its own.
    pub outposts: BTreeSet<CellId>,
}

struct Dispatch<'a, G: Game> {
    world: &'a mut World<G>,
    crossing: &'a Crossing<'a>,
    me: ZoneId,
    ties: Ties,
    outcome: &'a mut Outcome<G>,
    departures: Departures<G>,
}

impl<G: Game> World<G> {
    /// Comes between [`apply_step`](Self::apply_step) and [`remember`](Self::remember).
    pub(crate) fn dispatch(
        &mut self,
        outcome: &mut Outcome<G>,
        crossing: &Crossing,
    ) -> Departures<G> {
        let (entities, seats, outposts) = Default::default();
        let departures = Departures { entities, seats, outposts };
        let Some(post) = self.post().filter(|post| post.others().next().is_some()) else {
            return departures;
        };
        let (me, ties) = (post.me, self.ties());
        let mut dispatch = Dispatch { world: self, crossing, me, ties, outcome, departures };
        dispatch.serve_summonses();
        dispatch.send_strays();
        dispatch.send_mail();
        dispatch.seal();
        dispatch.departures
    }

    fn is_own(&self, id: EntityId) -> bool {
        self.find(id).is_some_and(|(_, slot)| !slot.note.ghost)
    }

    fn ties(&self) -> Ties {
        let attached = self.ledger.attachments.iter().map(|(&child, a)| (child, a.parent));
        let steered = self.seats().filter_map(|seat| Some((seat.avatar, seat.controls?)));
        let mut ties = Ties::default();
        for (a, b) in attached.chain(steered).filter(|&(a, b)| self.is_own(a) && self.is_own(b)) {
            ties.add(a, b);
            ties.add(b, a);
        }
        ties
    }
}

impl<G: Game> Dispatch<'_, G> {
    fn serve_summonses(&mut self) {
        let (tick, summoners) = (self.world.tick(), &mut self.world.index.summoners);
        summoners.retain(|(_, at)| tick - *at < SUMMONING_TICKS);
        for item in self.outcome.exports.values().flatten() {
            if let Item::Summons(errand) = item {
                summoners.push((errand.parties().0, tick));
            }
        }
        for (zone, errand) in std::mem::take(&mut self.outcome.summonses) {
            let (_, wanted) = errand.parties();
            // Two that ask for each other would only change places, so the lower zone has its way.
            let is_waiting = self.world.index.summoners.iter().any(|(id, _)| *id == wanted);
            if self.world.is_own(wanted) && !(is_waiting && zone > self.me) {
                self.send(zone, &self.ties.reach([wanted]), Some(errand));
            } else {
                self.world.ledger.mail.extend(errand.refused());
            }
        }
    }

    fn send_strays(&mut self) {
        let world = &*self.world;
        let mut strays = Vec::new();
        for (&cell, contents) in world.grid.ids.iter().zip(&world.grid.cells) {
            let mut own = contents.slots.iter().filter(|slot| !slot.note.ghost).peekable();
            let division = world.division(cell.realm().space());
            if own.peek().is_some() && division.is_some_and(|d| d.zone_of(cell) != self.me) {
                strays.extend(own.map(|slot| slot.id));
            }
        }
        let attached = world.ledger.attachments.iter().filter(|(_, a)| !world.is_own(a.parent));
        strays.extend(attached.map(|(&child, _)| child));

        let mut decided = BTreeSet::new();
        for id in strays {
            if decided.contains(&id) || !self.world.is_own(id) {
                continue;
            }
            let group = self.ties.reach([id]);
            let has_room = self.departures.entities.len() < MAX_ENTITIES
                && self.departures.seats.len() < MAX_SEATS;
            if let Some(zone) = has_room.then(|| self.destination(&group)).flatten() {
                self.send(zone, &group, None);
                continue;
            }
            let found = group.iter().filter_map(|&id| self.world.find(id));
            let awake = found.filter(|(_, slot)| !slot.note.asleep).map(|(cell, _)| cell);
            self.departures.outposts.extend(awake);
            decided.extend(group);
        }
    }

    /// The zone that a group is to cross to now, if any. It goes where its leader is: what a player
    /// controls, or else what the rest are attached to.
    fn destination(&self, group: &BTreeSet<EntityId>) -> Option<ZoneId> {
        let (world, attachments) = (&*self.world, &self.world.ledger.attachments);
        let is_controlled = |id| {
            let seat = world.find(id).and_then(|(_, slot)| world.ledger.seat(slot.note.seat?));
            seat.is_some_and(|seat| seat.controls == Some(id))
        };
        let parent =
            |id: &EntityId| Some(attachments.get(id)?.parent).filter(|p| group.contains(p));
        let first = group.iter().copied().find(|&id| is_controlled(id)).or(group.first().copied());
        let leader = std::iter::successors(first, parent).take(group.len()).last()?;
        let (cell, slot) = world.find(leader)?;
        let (space, rules) = world.space(cell.realm().space())?;
        let zone = match attachments.get(&leader).map(|a| (self.crossing.locate)(a.parent)) {
            // In different ticks, or two that hang on each other would change places for ever.
            Some(Whereabouts::In(zone)) => {
                Some(zone).filter(|&zone| zone < self.me || world.tick().0.is_multiple_of(4))?
            }
            _ => {
                let division = world.division(cell.realm().space())?;
                let near = slot.state.position().map(|at| rules.geometry.around(at, MARGIN_CELLS));
                let is_near =
                    |near| division.rects_of(self.me).any(|own| own.overlap(near).is_some());
                Some(division.zone_of(cell)).filter(|_| !near.is_some_and(is_near))?
            }
        };
        let is_open = zone != self.me && world.post().is_some_and(|post| !post.is_jammed(zone));
        (is_open && (self.crossing.is_ready)(zone, space, cell)).then_some(zone)
    }

    fn send(
        &mut self,
        zone: ZoneId,
        group: &BTreeSet<EntityId>,
        errand: Option<Errand<G::Effect>>,
    ) {
        let (mut company, mut seats) = (CompanyOf::<G>::default(), Vec::new());
        for &id in group {
            let world = &mut *self.world;
            let Some((cell, slot)) = world.find(id) else { continue };
            let Some((space, _)) = world.space(cell.realm().space()) else { continue };
            let (state, no) = (slot.state.clone(), slot.note.seat);
            let sleeps_until = world.memory.nap(id, None);
            sleeps_until.inspect(|&until| _ = world.index.alarms.remove(&(until, id)));
            company.beings.push(Being { id, space, sleeps_until, state });
            company.attachments.extend(world.ledger.attachments.remove_entry(&id));
            world.ledger.naps.extend(sleeps_until.map(|_| (id, None)));
            world.ledger.hauntings.push((id, true));
            world.edit_note(id, |note| (note.ghost, note.asleep, note.seat) = (true, true, None));
            self.departures.entities.push((id, zone));
            seats.extend(no.and_then(|no| self.unseat(no, zone)));
        }
        self.outcome.export(zone, Item::Crossing { company, seats, errand });
    }

    /// The seat as it travels, with the events that its player may still lack.
    fn unseat(&mut self, no: SeatNo, zone: ZoneId) -> Option<SeatOf<G>> {
        let World { ledger, memory, .. } = &mut *self.world;
        let mut seat = ledger.seats.get_mut(no.0 as usize)?.take()?;
        self.departures.seats.push((seat.clone(), zone));
        let mut journey = seat.journey.take().unwrap_or_else(|| Box::new(Journey::blank()));
        let (acked, offset) = ((self.crossing.acked_event)(seat.player), journey.event_offset);
        journey.events.retain(|(number, _)| *number > acked);
        let after = acked.max(seat.events_after.wrapping_add(offset)).wrapping_sub(offset);
        let posted = memory.bulletins_after(after).chain(&ledger.bulletins);
        let own = posted.filter(|bulletin| bulletin.number > after && bulletin.is_for(no));
        journey.events.extend(own.map(|b| (b.number.wrapping_add(offset), Blob::of(&b.event))));
        for (&origin, &number) in ledger.post.iter().flat_map(|post| &post.heard) {
            let heard = journey.heard.entry(origin).or_default();
            *heard = number.max(*heard);
        }
        journey.event_offset = ledger.last_event.wrapping_add(offset);
        journey.crossings += 1;
        seat.births.clear();
        seat.journey = Some(journey);
        if self.me == ZoneId::FIRST {
            ledger.vault_changes.push(VaultChange::Abroad(seat.player, true));
        }
        Some(seat)
    }

    fn send_mail(&mut self) {
        let left: BTreeMap<_, _> = self.departures.entities.iter().copied().collect();
        let leavers = self.outcome.exports.get(&ZoneId::FIRST).into_iter().flatten();
        let put_away = leavers.filter_map(|item| match item {
            Item::Left(_, Some(kept)) => Some((kept.avatar, ZoneId::FIRST)),
            _ => None,
        });
        self.departures.entities.extend(put_away);
        let put_away = &self.departures.entities[left.len()..];

        for mail in std::mem::take(&mut self.world.ledger.mail) {
            let (id, world) = (mail.addressee(), &*self.world);
            let just_left = left.get(&id).or(put_away.iter().find(|it| it.0 == id).map(|it| &it.1));
            let zone = match just_left {
                Some(&zone) => Whereabouts::In(zone),
                None if world.is_own(id) || world.index.shelf.contains_key(&id) => {
                    Whereabouts::Unknown
                }
                None => (self.crossing.locate)(id),
            };
            match zone {
                Whereabouts::In(zone) if world.post().is_some_and(|post| !post.is_jammed(zone)) => {
                    self.outcome.export(zone, Item::Mail(mail));
                }
                _ => self.world.ledger.mail.push(mail),
            }
        }
    }

    fn seal(&mut self) {
        let tick = self.world.tick();
        let Some(post) = &mut self.world.ledger.post else { return };
        for (zone, items) in std::mem::take(&mut self.outcome.exports) {
            post.add_parcel(zone, tick, Blob::of::<Vec<ItemOf<G>>>(&items));
        }
    }
}
