//! Finds the players that an event is for.
//!
//! A player whose avatar was replaced in this tick hears through both the old one and the new.

use super::Run;
use crate::Replicated;
use crate::codec::Blob;
use crate::codec::{BitReader, BitWriter, Format, Lens};
use crate::world::area::is_within;
use crate::world::ledger::Bulletin;
use crate::world::post::{Journey, Origin, Scope};
use crate::world::{Audience, EntityId, Game, Item, SeatNo, SeatOf, Site, ZoneId};

/// A player who crosses is told what it has missed of the last seconds; but of what happened near
/// its new place, only what did while it crossed.
const CATCH_UP_S: u64 = 5;
const CATCH_UP_NEAR_TICKS: u64 = 2;

impl<G: Game> Run<'_, G> {
    pub(super) fn emit(&mut self, scope: Scope, event: G::Event) {
        let event = if let Scope::To(Audience::Player(_)) = scope { event } else { public(event) };
        let zones = self.zones_within(scope);
        let origin = self.ledger.post.as_mut().filter(|_| !zones.is_empty()).map(|post| {
            let number = post.heard.entry(post.me).or_default();
            *number += 1;
            Origin { zone: post.me, number: *number, scope }
        });
        for (zone, origin) in zones.into_iter().zip(origin.iter().cycle()) {
            self.outcome.export(zone, Item::Announcement(origin.number, scope, event.clone()));
        }
        self.post(scope, origin, event);
    }

    /// The other zones that may have players for an event.
    fn zones_within(&self, scope: Scope) -> Vec<ZoneId> {
        let Some(post) = &self.ledger.post else { return Vec::new() };
        let mut zones: Vec<_> = post.others().filter(|&zone| !post.is_jammed(zone)).collect();
        match scope {
            Scope::To(Audience::Nobody) => zones.clear(),
            Scope::To(Audience::Player(avatar)) if self.seat_of(avatar).is_some() => zones.clear(),
            Scope::Near { space, centre: Some(centre), radius } => {
                let known = self.past.site(space).and_then(|site| {
                    Some((self.rules_of(site.place)?, self.past.spaces[usize::from(site.place)]?))
                });
                if let Some((rules, known)) = known {
                    let reach =
                        rules.geometry.around(centre, radius / rules.geometry.cell_m() + 1.0);
                    let division = post.atlas.division(space, known.home);
                    zones.retain(|&zone| {
                        division.rects_of(zone).any(|r| r.overlap(reach).is_some())
                    });
                }
            }
            _ => {}
        }
        zones
    }

    /// Whether an event is for the player who has this avatar, or this ear.
    fn is_for(&self, scope: Scope, id: EntityId) -> bool {
        match scope {
            Scope::To(Audience::Group(group)) => {
                self.last_known(id).is_some_and(|(site, entity)| {
                    self.rules_of(site.place).is_some_and(|r| r.groups(entity).contains(&group))
                })
            }
            Scope::To(audience) => [Audience::Everyone, Audience::Player(id)].contains(&audience),
            Scope::Near { space, centre, radius } => {
                self.last_known(id).is_some_and(|(site, entity)| {
                    site.id == space && centre.is_none_or(|at| is_within(entity, at, radius))
                })
            }
        }
    }

    fn hears(&self, scope: Scope, (no, seat): (SeatNo, &SeatOf<G>)) -> bool {
        let is_near = matches!(scope, Scope::Near { .. });
        let ear = seat.watches.filter(|&id| is_near && self.peek(id).is_some());
        self.is_for(scope, ear.unwrap_or(seat.avatar))
            || self.fallen.get(&no.0).is_some_and(|&avatar| self.is_for(scope, avatar))
    }

    /// An entity as it is now or, if this tick has destroyed it, as the last left it.
    fn last_known(&self, id: EntityId) -> Option<(Site, &G::Entity)> {
        let before = || self.past.find(id).map(|(cell, _, s)| (self.space_of(cell), &s.state));
        self.living(id).map(|(actor, entity)| (actor.space, entity)).or_else(before)
    }

    pub(super) fn post(&mut self, scope: Scope, origin: Option<Origin>, mut event: G::Event) {
        let has_heard = |seat: &SeatOf<G>| {
            origin.is_some_and(|origin| seat.journey.as_ref().is_some_and(|j| j.has_heard(&origin)))
        };
        let is_for_all = matches!(scope, Scope::To(Audience::Everyone))
            && (origin.is_none() || !self.ledger.seats().any(|(_, seat)| has_heard(seat)));
        let hearer = |at @ (no, seat): (SeatNo, &SeatOf<G>)| {
            (!has_heard(seat) && self.hears(scope, at)).then_some(no.0)
        };
        let seats: Option<Vec<_>> = (!is_for_all).then(|| match scope {
            Scope::To(Audience::Player(id)) => self
                .seat_of(id)
                .and_then(|no| hearer((no, self.ledger.seat(no)?)))
                .into_iter()
                .collect(),
            _ => self.ledger.seats().filter_map(hearer).collect(),
        });
        if origin.is_some() || seats.as_ref().is_none_or(|seats| !seats.is_empty()) {
            event.round(Format::Exact);
            self.ledger.last_event += 1;
            let (number, tick) = (self.ledger.last_event, self.past.tick);
            self.ledger.bulletins.push(Bulletin { number, tick, seats, event, origin });
        }
    }

    /// Gives a seat that is arriving the events that this zone has posted and its last had not,
    /// and numbers this zone's events on from there.
    pub(super) fn catch_up(&self, no: SeatNo, seat: &SeatOf<G>, journey: &mut Journey) {
        let age = |bulletin: &Bulletin<G::Event>| self.past.tick - bulletin.tick;
        let earlier = self.past.memory.bulletins_after(0).rev();
        let earlier = earlier.take_while(|b| age(b) <= CATCH_UP_S * u64::from(G::TICK_HZ));
        let is_missed = |bulletin: &&Bulletin<G::Event>| {
            bulletin.origin.is_some_and(|origin| {
                let is_stale = matches!(origin.scope, Scope::Near { .. })
                    && age(bulletin) > CATCH_UP_NEAR_TICKS;
                !is_stale && !journey.has_heard(&origin) && self.hears(origin.scope, (no, seat))
            })
        };
        let missed: Vec<_> =
            self.ledger.bulletins.iter().rev().chain(earlier).filter(is_missed).collect();
        // On the way, the offset is the last number that the player may have had.
        let mut last = journey.event_offset;
        for bulletin in missed.into_iter().rev() {
            last += 1;
            journey.events.push((last, Blob::of(&bulletin.event)));
        }
        journey.event_offset = last.wrapping_sub(self.ledger.last_event);
    }
}

/// A value with its private fields blank.
fn public<T: Replicated>(mut value: T) -> T {
    if !T::HAS_PRIVATE {
        return value;
    }
    let mut out = BitWriter::default();
    value.round(Format::Exact);
    value.write(Format::Exact, Lens::PUBLIC, &mut out);
    T::read(Format::Exact, Lens::PUBLIC, &mut BitReader::new(&out.to_bytes()))
        .unwrap_or_else(|_| T::blank())
}
