//! One player's inputs at the owner, between their arrival and the tick that reads them.
//!
//! Invariant: each input is read once, in order. A backlog is merged into one tick, which keeps
//! its presses and adds no delay.

use crate::Replicated;
use crate::codec::{BitReader, Decoded, Malformed};
use crate::world::Seat;
use std::collections::VecDeque;

const MAX_QUEUED: usize = 256;
/// More than this waiting is a burst after an outage, and is merged at once.
const MAX_CUSHION: usize = 6;
/// Inputs that were never needed as a cushion in this many ticks are only delay.
const REVIEW_TICKS: u32 = 20;

pub(super) struct InputQueue<I> {
    waiting: VecDeque<I>,
    /// The number of the last of `waiting`, or of the last input read.
    newest: u64,
    /// The fewest inputs left waiting after any tick since the last review.
    least_spare: usize,
    ticks: u32,
}

impl<I: Replicated + Default> InputQueue<I> {
    pub fn new(last_read: u64) -> Self {
        Self { waiting: VecDeque::new(), newest: last_read, least_spare: usize::MAX, ticks: 0 }
    }

    /// Reads a run of inputs, each written as a change from the one before.
    #[inline]
    pub fn receive(&mut self, bits: &mut BitReader) -> Decoded<()> {
        let mut number: u64 = bits.value()?;
        let mut input = I::blank();
        while bits.flag()? {
            bits.change(&mut input)?;
            number = number.checked_add(1).ok_or(Malformed)?;
            // The player starts from its oldest input, so one that it passes over is gone for good.
            let in_turn =
                number > self.newest && (number - self.newest == 1 || self.waiting.is_empty());
            if in_turn && self.waiting.len() < MAX_QUEUED {
                self.waiting.push_back(input.clone());
                self.newest = number;
            }
        }
        Ok(())
    }

    /// Gives the seat its input for the coming tick. Returns false if none has arrived.
    #[inline]
    pub fn feed(&mut self, seat: &mut Seat<I>) -> bool {
        let spare = self.waiting.len().saturating_sub(1);
        self.least_spare = self.least_spare.min(spare);
        self.ticks += 1;
        let mut extra = if spare > MAX_CUSHION { spare } else { 0 };
        if self.ticks == REVIEW_TICKS {
            extra = extra.max(self.least_spare);
            (self.ticks, self.least_spare) = (0, usize::MAX);
        }
        let Some(first) = self.waiting.pop_front() else { return false };
        seat.input = first;
        self.waiting.drain(..extra).for_each(|later| seat.input.merge(&later));
        seat.input.round(crate::codec::Format::Exact);
        seat.last_input = self.newest - self.waiting.len() as u64;
        seat.first_input = seat.last_input - extra as u64;
        true
    }
}
