//! A player's inputs, from the game's loop until a confirmed tick has read them.
//!
//! Invariant: an input is kept until it is confirmed, so a new owner can be sent all that the
//! old one read in ticks that were lost.

use crate::Replicated;
use crate::codec::{BitWriter, Format, to_bytes};
use crate::world::TickNo;
use std::collections::VecDeque;

const MAX_INPUT_BYTES: usize = 512;
/// With this many unconfirmed, later inputs merge into one until there is room.
const MAX_UNCONFIRMED: usize = 256;

/// An input that doesn't fit in a datagram beside its predecessor. It is not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an input of {bytes} bytes was not sent: the limit is {MAX_INPUT_BYTES} for one tick")]
pub struct InputTooLarge {
    /// Its size when encoded.
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Inputs<I> {
    /// All that the game has given since the last input was made.
    pending: Option<I>,
    /// What the game gave last, without its presses.
    held: I,
    unconfirmed: VecDeque<I>,
    /// The number of the last of `unconfirmed`.
    pub newest: u64,
    /// For ticks of the present owner that aren't confirmed, the last input that each had read.
    reads: VecDeque<(TickNo, u64)>,
}

impl<I: Replicated> Inputs<I> {
    pub fn give(&mut self, input: &I) -> Result<(), InputTooLarge> {
        let mut merged = self.pending.clone().unwrap_or_else(|| input.clone());
        merged.merge(input);
        let bytes = to_bytes(&merged).len().max(to_bytes(input).len());
        if bytes > MAX_INPUT_BYTES {
            return Err(InputTooLarge { bytes });
        }
        self.pending = Some(merged);
        self.held.clone_from(input);
        self.held.release();
        Ok(())
    }

    /// Makes the input of one tick.
    pub fn make(&mut self) {
        if self.unconfirmed.len() < MAX_UNCONFIRMED {
            let mut input = self.pending.take().unwrap_or_else(|| self.held.clone());
            input.round(Format::Exact);
            self.unconfirmed.push_back(input);
            self.newest += 1;
        }
    }

    fn oldest_before(&self) -> u64 {
        self.newest - self.unconfirmed.len() as u64
    }

    /// Writes the inputs after `last_read`, oldest first, as far as they fit in `max_bits`.
    pub fn write(&self, last_read: u64, max_bits: usize, out: &mut BitWriter) {
        let from = last_read.clamp(self.oldest_before(), self.newest);
        out.value(&from);
        let (blank, mut one) = (I::blank(), BitWriter::default());
        let mut previous = &blank;
        for input in self.unconfirmed.range((from - self.oldest_before()) as usize..) {
            one.clear();
            one.flag(true);
            one.change(input, previous);
            if out.len() + one.len() >= max_bits {
                break;
            }
            out.append(&one);
            previous = input;
        }
        out.flag(false);
    }

    /// Notes what a frame says, and lets go of the inputs that are now confirmed.
    pub fn on_frame(&mut self, tick: TickNo, last_read: u64, confirmed: TickNo) {
        if self.reads.back().is_none_or(|&(_, read)| read < last_read) && last_read <= self.newest {
            self.reads.push_back((tick, last_read));
        }
        while let Some((_, read)) = self.reads.pop_front_if(|(tick, _)| *tick <= confirmed) {
            self.unconfirmed.drain(..read.saturating_sub(self.oldest_before()) as usize);
        }
    }

    /// What the old owner's ticks read says nothing about the new one's.
    pub fn change_owner(&mut self) {
        self.reads.clear();
    }
}
