//! Writes one player's frames. `player/frames.rs` reads them.
//!
//! In order: a welcome, if the frame doesn't follow from the one before; the head; the public
//! lane; the own lane; news; whether all that is complete; and if not, whether the own lane is.

use crate::Replicated;
use crate::cache::prefetch;
use crate::codec::{BitWriter, Lens};
use crate::stream::{Allowance, Encoded, Lookout, OwnLane, Window};
use crate::world::{
    CellId, EntityId, Game, Realm, Retinue, Seat, SeatNo, SetupKey, SpaceId, TickNo, World,
};
use crate::zone::wire::{Head, Pace, Welcome};

/// Events beyond this many bits wait for the next frame; on a slow link, beyond one event.
const MAX_EVENT_BITS: usize = 8 * 16_384;

/// What all frames of a tick share.
pub(super) struct Press {
    pub cells: Encoded,
    pub bits: BitWriter,
}

impl Default for Press {
    fn default() -> Self {
        Self { cells: Encoded::new(Lens::PUBLIC), bits: BitWriter::default() }
    }
}

/// What the owner knows of the state that a player has.
pub(super) struct Framer<G: Game> {
    /// The head of the last frame, and the space that it showed.
    last: Option<(Head, SpaceId)>,
    /// Where the avatar was, which saves looking it up.
    pub home: Option<CellId>,
    places: (usize, usize),
    window: Window,
    own_lane: OwnLane<G::Entity>,
    retinue: Retinue,
    pub known_setups: Vec<SetupKey>,
    pub last_event: u64,
    /// The last frame left something out.
    pub is_behind: bool,
}

impl<G: Game> Default for Framer<G> {
    fn default() -> Self {
        let (last, window, own_lane, retinue, known_setups, last_event, is_behind) =
            Default::default();
        Self {
            last,
            home: None,
            places: (0, 0),
            window,
            own_lane,
            retinue,
            known_setups,
            last_event,
            is_behind,
        }
    }
}

impl<G: Game> Framer<G> {
    /// Whether a frame for `tick` would follow from the last.
    pub fn is_in_step(&self, tick: TickNo) -> bool {
        self.last.is_some_and(|(head, _)| head.tick + 1 == tick)
    }

    #[inline]
    pub fn prefetch_cell(&self, world: &World<G>) {
        world.grid.cells.get(self.places.0).inspect(|&cell| prefetch(cell));
    }

    #[inline]
    pub fn prefetch_avatar(&self, world: &World<G>) {
        let (place, index) = self.places;
        let slot = world.grid.cells.get(place).and_then(|cell| cell.slots.get(index));
        slot.inspect(|&slot| prefetch(slot));
    }

    /// Leaves the frame in `press.bits`.
    #[inline]
    pub fn write(
        &mut self,
        (world, no): (&World<G>, SeatNo),
        (confirmed, pace, capacity_kb_s): (TickNo, Pace, Option<u16>),
        mut allowance: Allowance,
        Press { cells, bits }: &mut Press,
    ) -> Option<()> {
        let seat = world.ledger.seat(no)?;
        let known = self.home.and_then(|cell| {
            Some((cell, world.grid.get_near(cell, seat.avatar, &mut self.places)?))
        });
        let avatar = known.or_else(|| world.find(seat.avatar))?;
        self.home = Some(avatar.0);
        let (cell, eye) = seat.watches.and_then(|id| world.find(id)).unwrap_or(avatar);
        let (space, rules) = world.space(cell.realm().space())?;
        let (tick, me, last_input) = (world.tick(), seat.avatar, seat.last_input);
        let head = Head {
            tick,
            unconfirmed_ticks: tick - confirmed,
            last_input,
            me,
            eye: eye.id,
            pace,
            capacity_kb_s,
        };

        bits.clear();
        match self
            .last
            .replace((head, space))
            .filter(|&(last, was)| last.tick + 1 == tick && was == space)
        {
            Some((last, _)) => {
                bits.flag(false);
                bits.change(&head, &last.expected());
            }
            None => {
                let (key, bytes) = &rules.public;
                let setup = (!self.known_setups.contains(key)).then(|| bytes.clone());
                self.known_setups.extend(setup.is_some().then_some(*key));
                let (seed, view_radius_m) = (world.charter.seed, rules.geometry.view_radius_m);
                bits.flag(true);
                bits.value(&(Welcome { space, seed, view_radius_m, key: *key, setup }, head));
                (self.window, self.own_lane, self.retinue) = Default::default();
            }
        }
        let realm = Realm::new(space.place, false);
        let lookout = Lookout {
            grid: &world.grid,
            geometry: &rules.geometry,
            realm,
            eye: eye.state.position(),
            tick,
        };
        self.window.write(&lookout, cells, &mut allowance, bits);
        let current = self.own_lane.write(
            (world, seat, &self.window),
            (avatar, space.place),
            &mut allowance,
            bits,
        );
        self.write_news((world, no, seat), confirmed, &mut allowance, bits);
        self.is_behind = !bits.flag(current && self.window.is_complete());
        if self.is_behind {
            bits.flag(current);
        }
        Some(())
    }

    #[inline]
    fn write_news(
        &mut self,
        (world, no, seat): (&World<G>, SeatNo, &Seat<G::Input, G::Command>),
        confirmed: TickNo,
        allowance: &mut Allowance,
        bits: &mut BitWriter,
    ) {
        let retinue = Retinue::of(world, seat);
        let is_quiet = self.last_event >= world.ledger.last_event
            && seat.births.is_empty()
            && retinue == self.retinue;
        if !bits.flag(!is_quiet) {
            return;
        }
        bits.change(&retinue, &self.retinue);
        self.retinue = retinue;
        let is_seen = |&id: &EntityId| {
            self.own_lane.has(id)
                || world.find(id).is_some_and(|(cell, _)| self.window.contains(cell))
        };
        bits.value(&seat.births.iter().copied().filter(is_seen).collect::<Vec<_>>());

        let (start, mut last_sent) = (bits.len(), 0);
        self.last_event = self.last_event.max(seat.events_after);
        for bulletin in
            world.memory.bulletins_after(self.last_event).take_while(|b| b.tick <= confirmed)
        {
            if bulletin.seats.as_ref().is_none_or(|seats| seats.binary_search(&no.0).is_ok()) {
                let before = bits.len();
                if before > start && (before - start > MAX_EVENT_BITS || !allowance.has_spare()) {
                    break;
                }
                bits.flag(true);
                bits.value(&(bulletin.number - std::mem::replace(&mut last_sent, bulletin.number)));
                bits.value(&bulletin.event);
                allowance.spend((bits.len() - before) as isize / 8);
            }
            self.last_event = bulletin.number;
        }
        bits.flag(false);
    }
}
