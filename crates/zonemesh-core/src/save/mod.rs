//! Saves: a world as bytes that a later release, or a later version of the game, can open.
//!
//! A [`Snapshot`] is taken between ticks, and turned into a [`Save`] on another thread. A save is
//! a few sealed parts, each of which says how to read it: one for each zone, setup, avatar that is
//! put away, and effect that waits. A store has them in rows, and a party's host in one file.
//!
//! Invariant: opening a save changes nothing, and gives all of it or an error.

mod format;
mod opening;
mod seal;
mod snapshot;
#[cfg(test)]
mod tests;

pub use opening::Restored;
pub use seal::SaveError;
pub use snapshot::Snapshot;

pub(crate) use seal::{seal, unseal};

use crate::world::{EntityId, NodeId, SetupKey};
use crate::zone::{Lineage, Mark};
use serde::{Deserialize, Serialize};

/// A world, or a part of one, as bytes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Save {
    /// One for each zone.
    pub zones: Vec<Vec<u8>>,
    /// The setups that the zones name.
    pub setups: Vec<(SetupKey, Vec<u8>)>,
    /// Those of players who are away.
    pub avatars: Vec<SavedAvatar>,
    /// Oldest first.
    pub mail: Vec<SavedEffect>,
}

/// An avatar that is put away, with what is attached to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedAvatar {
    /// Whose it is.
    pub account: NodeId,
    /// Its id.
    pub avatar: EntityId,
    /// The sealed part.
    pub bytes: Vec<u8>,
}

/// An effect that waits for an avatar.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedEffect {
    /// The avatar.
    pub avatar: EntityId,
    /// The tick in which it began to wait, and its number in that tick.
    pub order: (u64, u32),
    /// The sealed part.
    pub bytes: Vec<u8>,
}

/// Where a party's save stands in its world's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The tick that it shows.
    pub tick: u64,
    confirmed: Mark,
}

impl Progress {
    fn is_in(&self, lineage: &Lineage) -> bool {
        lineage.includes(self.confirmed)
    }
}

impl Save {
    /// The save as one file.
    pub fn to_file(&self, progress: Progress) -> Vec<u8> {
        seal::seal(&(progress, self))
    }

    /// Reads what [`to_file`](Self::to_file) wrote.
    pub fn from_file(bytes: &[u8]) -> Result<(Progress, Self), SaveError> {
        seal::unseal(bytes)
    }
}
