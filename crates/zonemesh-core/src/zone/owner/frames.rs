//! Writes one player's frames. `player/frames.rs` reads them.
//!
//! In order: a welcome, if the frame doesn't follow from the one before; the head; the public
//! lane; the own lane; news; whether all that is complete; and if not, whether the own lane is.

use crate::Replicated;
use crate::cache::prefetch;
use crate::codec::{BitWriter, Lens};
use crate::stream::{Allowance, Encoded, Lookout, OwnLane, Window};
use crate::world::{
    CellId, EntityId, Game, Realm, Retinue, SeatNo, SeatOf, SetupKey, SpaceId, TickNo, World,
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
    /// The last event that was written, and the last that the player is known to have had.
    pub last_event: u64,
    pub acked_event: u64,
    /// What `last_event` was this many frames ago.
    earlier_event: (u64, usize),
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
            acked_event: 0,
            earlier_event: (0, 0),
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

    /// Notes how many of the frames so far the player may still lack.
    #[inline]
    pub fn note_backlog(&mut self, backlog: usize) {
        if self.earlier_event.1 >= backlog {
            self.acked_event = self.acked_event.max(self.earlier_event.0);
            self.earlier_event = (self.last_event, 0);
        }
    }

    /// Leaves the frame in `press.bits`. A seat with no number has left for another zone.
    #[inline]
    pub fn write(
        &mut self,
        (world, seat, no): (&World<G>, &SeatOf<G>, Option<SeatNo>),
        (confirmed, pace, capacity_kb_s): (TickNo, Pace, Option<u16>),
        mut allowance: Allowance,
        Press { cells, bits }: &mut Press,
    ) -> Option<()> {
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
        self.earlier_event.1 += 1;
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
        let realm = Realm::new(cell.realm().space(), false);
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
            (avatar, realm.space()),
            &mut allowance,
            bits,
        );
        match no {
            Some(no) => self.write_news((world, no, seat), confirmed, &mut allowance, bits),
            None => _ = bits.flag(false),
        }
        self.is_behind = !bits.flag(current && self.window.is_complete());
        if self.is_behind {
            bits.flag(current);
        }
        Some(())
    }

    #[inline]
    fn write_news(
        &mut self,
        (world, no, seat): (&World<G>, SeatNo, &SeatOf<G>),
        confirmed: TickNo,
        allowance: &mut Allowance,
        bits: &mut BitWriter,
    ) {
        let (retinue, offset) = (Retinue::of(world, seat), seat.event_offset());
        let is_quiet = self.last_event >= world.ledger.last_event.wrapping_add(offset)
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

        if seat.journey.as_ref().is_none_or(|journey| journey.arrived_at <= confirmed) {
            self.write_events((world, no, seat), confirmed, allowance, bits);
        }
        bits.flag(false);
    }

    /// Those that the seat has brought from other zones go first.
    fn write_events(
        &mut self,
        (world, no, seat): (&World<G>, SeatNo, &SeatOf<G>),
        confirmed: TickNo,
        allowance: &mut Allowance,
        bits: &mut BitWriter,
    ) {
        let (start, mut last_sent, offset) = (bits.len(), 0, seat.event_offset());
        let mut write = |number: u64, event: &G::Event| {
            let before = bits.len();
            if before > start && (before - start > MAX_EVENT_BITS || !allowance.has_spare()) {
                return false;
            }
            bits.flag(true);
            bits.value(&(number - std::mem::replace(&mut last_sent, number)));
            bits.value(event);
            allowance.spend((bits.len() - before) as isize / 8);
            true
        };
        for (number, event) in seat.journey.iter().flat_map(|journey| &journey.events) {
            if *number > self.last_event && event.open().is_ok_and(|event| !write(*number, &event))
            {
                return;
            }
            self.last_event = self.last_event.max(*number);
        }
        self.last_event = self.last_event.max(seat.events_after.wrapping_add(offset));
        let posted = world.memory.bulletins_after(self.last_event.wrapping_sub(offset));
        for bulletin in posted.take_while(|bulletin| bulletin.tick <= confirmed) {
            let number = bulletin.number.wrapping_add(offset);
            if bulletin.is_for(no) && !write(number, &bulletin.event) {
                return;
            }
            self.last_event = number;
        }
    }
}
