//! Finds the players that an event is for.
//!
//! A player whose avatar was replaced in this tick hears through both the old one and the new.

use super::Run;
use crate::Replicated;
use crate::codec::{BitReader, BitWriter, Format, Lens};
use crate::world::area::{Actor, is_within};
use crate::world::ledger::Bulletin;
use crate::world::{Audience, EntityId, Game, Seat, SpaceId};

impl<G: Game> Run<'_, G> {
    pub(super) fn emit(&mut self, audience: Audience, event: G::Event) {
        let is_in = |avatar| match audience {
            Audience::Group(group) => self.last_known(avatar).is_some_and(|(space, entity)| {
                self.rules_of(space.place)
                    .is_some_and(|rules| rules.groups(entity).contains(&group))
            }),
            _ => audience == Audience::Player(avatar),
        };
        let seats = (audience != Audience::Everyone).then(|| self.hearers(|s| s.avatar, is_in));
        self.post(seats, if let Audience::Player(_) = audience { event } else { public(event) });
    }

    pub(super) fn emit_near(&mut self, source: Actor, radius: f32, event: G::Event) {
        let hears = |ear| {
            self.last_known(ear).is_some_and(|(space, entity)| {
                space == source.space
                    && source.centre.is_none_or(|centre| is_within(entity, centre, radius))
            })
        };
        let seats = self.hearers(
            |seat| seat.watches.filter(|&id| self.peek(id).is_some()).unwrap_or(seat.avatar),
            hears,
        );
        self.post(Some(seats), public(event));
    }

    /// The seats for whose `ear`, or for whose fallen avatar, `hears` holds.
    fn hearers(
        &self,
        ear: impl Fn(&Seat<G::Input, G::Command>) -> EntityId,
        hears: impl Fn(EntityId) -> bool,
    ) -> Vec<u32> {
        let seats = self.ledger.seats().filter(|(no, seat)| {
            hears(ear(seat)) || self.fallen.get(&no.0).is_some_and(|&avatar| hears(avatar))
        });
        seats.map(|(no, _)| no.0).collect()
    }

    /// An entity as it is now or, if this tick has destroyed it, as the last left it.
    fn last_known(&self, id: EntityId) -> Option<(SpaceId, &G::Entity)> {
        let before = || self.past.find(id).map(|(cell, _, s)| (self.space_of(cell), &s.state));
        self.living(id).map(|(actor, entity)| (actor.space, entity)).or_else(before)
    }

    /// `None` is everyone.
    fn post(&mut self, seats: Option<Vec<u32>>, mut event: G::Event) {
        if seats.as_ref().is_none_or(|seats| !seats.is_empty()) {
            event.round(Format::Exact);
            self.ledger.last_event += 1;
            self.ledger.bulletins.push(Bulletin {
                number: self.ledger.last_event,
                tick: self.past.tick,
                seats,
                event,
            });
        }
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
