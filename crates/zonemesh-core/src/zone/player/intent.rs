//! What a game has asked of its player since the last turn was made.

use crate::codec::to_bytes;
use crate::world::{Game, Turn, TurnOf};
use crate::zone::wire::MAX_TURN_PART_BYTES;
use std::collections::VecDeque;

/// The most commands that may wait to be sent.
const MAX_WAITING: usize = 256;

/// Why an input or a command was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotSent {
    /// It has more than 512 bytes when encoded.
    #[error(
        "an input or command of {bytes} bytes was not sent: the limit is {MAX_TURN_PART_BYTES}"
    )]
    TooLarge {
        /// Its size.
        bytes: usize,
    },
    /// Commands are being given faster than they may go.
    #[error(
        "a command was not sent: {MAX_WAITING} are waiting, and at most 64 or 4 KiB go in a second"
    )]
    TooMany,
}

/// Inputs and commands, gathered for the next turn.
pub struct Intent<G: Game> {
    /// The inputs merged, and the last of them.
    pub(super) inputs: Option<(TurnOf<G>, G::Input)>,
    /// Each with its size in bytes.
    pub(super) commands: VecDeque<(G::Command, usize)>,
    /// The moment that is on the screen, if the game draws scenes.
    pub(super) seen: Option<u64>,
}

impl<G: Game> Default for Intent<G> {
    fn default() -> Self {
        Self { inputs: None, commands: VecDeque::new(), seen: None }
    }
}

pub(super) fn size_within_limit(value: &impl crate::Replicated) -> Result<usize, NotSent> {
    let bytes = to_bytes(value).len();
    if bytes <= MAX_TURN_PART_BYTES { Ok(bytes) } else { Err(NotSent::TooLarge { bytes }) }
}

impl<G: Game> Intent<G> {
    /// Adds an input.
    pub fn input(&mut self, input: G::Input) {
        self.absorb(Turn { seen: self.seen.unwrap_or(0), ..Turn::of(input.clone()) }, input);
    }

    fn absorb(&mut self, turn: TurnOf<G>, last: G::Input) {
        let mut merged = self.inputs.take().map_or_else(|| turn.clone(), |(merged, _)| merged);
        merged.absorb(&turn);
        self.inputs = Some((merged, last));
    }

    /// The inputs so far, merged.
    pub fn merged_input(&self) -> Option<&G::Input> {
        self.inputs.as_ref().map(|(merged, _)| &merged.input)
    }

    /// Adds a command.
    pub fn command(&mut self, command: G::Command) -> Result<(), NotSent> {
        let bytes = size_within_limit(&command)?;
        if self.commands.len() >= MAX_WAITING {
            return Err(NotSent::TooMany);
        }
        self.commands.push_back((command, bytes));
        Ok(())
    }

    /// Notes the moment that the player now sees.
    pub fn look(&mut self, seen: u64) {
        self.seen = Some(seen).filter(|&seen| seen > 0);
    }

    /// Takes over what `other` has gathered, and as many of its commands as can soon go.
    pub fn take_from(&mut self, other: &mut Self) {
        other.inputs.take().into_iter().for_each(|(merged, last)| self.absorb(merged, last));
        let room = crate::zone::wire::MAX_COMMANDS_PER_TURN.saturating_sub(self.commands.len());
        self.commands.extend(other.commands.drain(..room.min(other.commands.len())));
        self.seen = other.seen;
    }
}
