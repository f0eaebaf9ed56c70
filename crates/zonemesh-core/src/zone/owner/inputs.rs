//! One player's turns at the owner, between their arrival and the tick that reads them.
//!
//! Invariant: each turn is read once, in order. A backlog is merged into one tick, which keeps
//! its presses and commands and adds no delay.
//!
//! This is also where clocks meet. The owner sees how long turns wait, and tells the player to
//! send earlier or later, so that they wait as little as the link's jitter allows.

use crate::codec::{BitReader, Decoded, Format, Malformed};
use crate::time::ms;
use crate::world::{Game, Seat, Turn, TurnOf, tick_period};
use crate::zone::wire::{CommandMeter, MAX_COMMANDS_PER_TURN, Pace};
use crate::{Replicated, Time};
use smallvec::SmallVec;
use std::time::Duration;

const MAX_QUEUED: usize = 256;
/// More than this waiting is a burst after an outage, and is merged at once.
const MAX_WAITING: Duration = ms(250);
/// The least that a turn should wait, and how much more is tolerated.
const SLACK: Duration = ms(8);
const TOLERANCE: Duration = ms(6);
/// Advice is given this often. To send later, turns must have waited too long in all of the last
/// few stretches, since one lost datagram in them shows the wait to be needed.
const STRETCH: Duration = ms(500);
const STRETCHES: usize = 4;

pub(super) struct InputQueue<G: Game> {
    waiting: SmallVec<[(Time, TurnOf<G>); 2]>,
    /// The number of the last of `waiting`, or of the last turn read.
    newest: u64,
    meter: CommandMeter,
    /// The shortest wait in this stretch and in those before.
    least_waits: [Duration; STRETCHES],
    stretch_ends: Time,
    pub pace: Pace,
}

impl<G: Game> InputQueue<G> {
    pub fn new(now: Time, last_read: u64) -> Self {
        Self {
            waiting: SmallVec::new(),
            newest: last_read,
            meter: CommandMeter::lenient(now),
            least_waits: [Duration::MAX; STRETCHES],
            stretch_ends: now + STRETCH,
            pace: Pace::default(),
        }
    }

    /// Reads a run of turns, each written as a change from the one before.
    #[inline]
    pub fn receive(&mut self, now: Time, bits: &mut BitReader) -> Decoded<()> {
        let mut number: u64 = bits.value()?;
        let mut turn = Turn::of(G::Input::blank());
        while bits.flag()? {
            let command_bytes = turn.read_after_last(bits)?;
            number = number
                .checked_add(1)
                .filter(|_| turn.commands.len() <= MAX_COMMANDS_PER_TURN)
                .ok_or(Malformed)?;
            // The player starts from its oldest turn, so one that it passes over is gone for good.
            let in_turn =
                number > self.newest && (number - self.newest == 1 || self.waiting.is_empty());
            if in_turn && self.waiting.len() < MAX_QUEUED {
                // An honest player holds commands back itself, and never comes near this.
                if !turn.commands.is_empty()
                    && !self.meter.admit(now, turn.commands.len(), command_bytes)
                {
                    turn.commands.clear();
                }
                self.waiting.push((now, turn.clone()));
                self.newest = number;
            }
        }
        Ok(())
    }

    /// Gives the seat its turn for the coming tick, if one has arrived.
    #[inline]
    pub fn feed(&mut self, now: Time, seat: &mut Seat<G::Input, G::Command>) {
        if self.waiting.is_empty() {
            return;
        }
        let (arrived, first) = self.waiting.remove(0);
        seat.turn = first;
        let is_burst = tick_period::<G>() * self.waiting.len() as u32 > MAX_WAITING;
        let extra = if is_burst { self.waiting.len() - 1 } else { 0 };
        if extra > 0 {
            self.waiting.drain(..extra).for_each(|(_, later)| seat.turn.absorb(&later));
        }
        seat.turn.round(Format::Exact);
        seat.last_input = self.newest - self.waiting.len() as u64;
        seat.first_input = seat.last_input - extra as u64;

        self.least_waits[0] = self.least_waits[0].min(now - arrived);
        if now >= self.stretch_ends {
            self.advise(now);
        }
    }

    fn advise(&mut self, now: Time) {
        let least = self.least_waits.into_iter().min().unwrap_or_default();
        let lately = self.least_waits[0].min(self.least_waits[1]);
        // A wait of several ticks is more than loss calls for, and needn't be borne for long.
        let excess = least.max(lately.saturating_sub(2 * tick_period::<G>())).saturating_sub(SLACK);
        let delay_ms = match SLACK.checked_sub(self.least_waits[0]) {
            Some(short) => -(short.as_millis() as i16),
            None if excess > TOLERANCE => excess.min(STRETCH / 5).as_millis() as i16,
            None => 0,
        };
        if delay_ms != 0 {
            self.pace = Pace { flip: !self.pace.flip, delay_ms };
        }
        // The waits that were seen will shrink by as much.
        let shift = ms(delay_ms.max(0) as u64);
        self.least_waits = std::array::from_fn(|n| {
            n.checked_sub(1).map_or(Duration::MAX, |n| self.least_waits[n].saturating_sub(shift))
        });
        self.stretch_ends = now + STRETCH;
    }
}
