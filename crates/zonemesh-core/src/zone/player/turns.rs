//! A player's turns, from the game's loop until a confirmed tick has read them.
//!
//! Invariant: a turn is kept until it is confirmed, so a new owner can be sent all that the old
//! one read in ticks that were lost.

use super::intent::{Intent, NotSent, size_within_limit};
use crate::codec::{BitWriter, Format};
use crate::stream::Outlook;
use crate::world::{Game, TickNo, Turn, TurnOf};
use crate::zone::wire::{CommandMeter, MAX_COMMANDS_PER_TURN, MAX_TURN_PART_BYTES};
use crate::{Replicated, Time};
use std::collections::VecDeque;

/// With this many unconfirmed, later inputs merge into one until there is room.
const MAX_UNCONFIRMED: usize = 512;

pub(super) struct Turns<G: Game> {
    pub intent: Intent<G>,
    /// What the game gave last, without its presses.
    held: G::Input,
    meter: CommandMeter,
    unconfirmed: VecDeque<TurnOf<G>>,
    /// The number of the last of `unconfirmed`, and when it was made.
    pub newest: u64,
    made_at: Time,
    /// For ticks of the present owner that aren't confirmed, the last turn that each had read.
    reads: VecDeque<(TickNo, u64)>,
    pub problem: Option<NotSent>,
}

impl<G: Game> Default for Turns<G> {
    fn default() -> Self {
        let (intent, held, unconfirmed, newest, made_at, reads, problem) = Default::default();
        Self {
            intent,
            held,
            meter: CommandMeter::strict(Time::START),
            unconfirmed,
            newest,
            made_at,
            reads,
            problem,
        }
    }
}

impl<G: Game> Turns<G> {
    /// Makes the turn of one tick. `viewed` is the moment of the newest view.
    pub fn make(&mut self, now: Time, viewed: u64) {
        if self.unconfirmed.len() >= MAX_UNCONFIRMED {
            return;
        }
        let mut turn = Turn::of(self.held.clone());
        if let Some((merged, last)) = self.intent.inputs.take() {
            match size_within_limit(&merged.input).and(size_within_limit(&last)) {
                Ok(_) => (turn, self.held) = (merged, last),
                Err(problem) => self.problem = Some(problem),
            }
            self.held.release();
        }
        turn.seen = match turn.seen {
            _ if G::REWIND.is_zero() => 0,
            0 => self.intent.seen.unwrap_or(viewed),
            seen => seen,
        };
        let mut room = MAX_TURN_PART_BYTES;
        while turn.commands.len() < MAX_COMMANDS_PER_TURN
            && let Some((command, bytes)) = self
                .intent
                .commands
                .pop_front_if(|&mut (_, bytes)| bytes <= room && self.meter.admit(now, 1, bytes))
        {
            turn.commands.push(command);
            room -= bytes;
        }
        turn.round(Format::Exact);
        self.unconfirmed.push_back(turn);
        (self.newest, self.made_at) = (self.newest + 1, now);
    }

    fn oldest_before(&self) -> u64 {
        self.newest - self.unconfirmed.len() as u64
    }

    fn after(&self, last_read: u64) -> (u64, impl Iterator<Item = &TurnOf<G>>) {
        let from = last_read.clamp(self.oldest_before(), self.newest);
        (from, self.unconfirmed.range((from - self.oldest_before()) as usize..))
    }

    /// Writes the turns after `last_read`, oldest first, as far as they fit in `max_bits`.
    pub fn write(&self, last_read: u64, max_bits: usize, out: &mut BitWriter) {
        let (from, turns) = self.after(last_read);
        out.value(&from);
        let (blank, mut one) = (Turn::of(G::Input::blank()), BitWriter::default());
        let mut last = &blank;
        for turn in turns {
            one.clear();
            one.flag(true);
            turn.write_after(std::mem::replace(&mut last, turn), &mut one);
            if out.len() + one.len() >= max_bits {
                break;
            }
            out.append(&one);
        }
        out.flag(false);
    }

    pub fn outlook(&self, last_read: u64, next_at: Time) -> Outlook<G> {
        let given = self.intent.merged_input();
        Outlook {
            newest: self.newest,
            turns: self.after(last_read).1.cloned().collect(),
            coming: Turn::of(given.unwrap_or(&self.held).clone()),
            is_given: given.is_some(),
            made_at: self.made_at,
            next_at,
        }
    }

    /// Notes what a frame says, and lets go of the turns that are now confirmed.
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
