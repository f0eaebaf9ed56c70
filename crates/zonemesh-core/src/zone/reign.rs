//! Who ran which ticks. This is how a node tells a world that continues its own from a fork.

use crate::world::{Epoch, TickNo};
use serde::{Deserialize, Serialize};

/// One owner's time in charge of a zone. Two sides of a split may reach the same epoch, so the
/// epoch alone doesn't name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reign {
    /// The owner's epoch.
    pub epoch: Epoch,
    nonce: [u8; 6],
}

impl Reign {
    fn new(epoch: Epoch, random: u64) -> Self {
        Self { epoch, nonce: std::array::from_fn(|i| random.to_le_bytes()[i]) }
    }
}

/// One tick of one history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The reign that ran it.
    pub reign: Reign,
    /// Its number.
    pub tick: TickNo,
}

/// A reign and the latest ones before it, each with the tick that it continued from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    current: (Reign, TickNo),
    /// Newest first.
    earlier: Vec<(Reign, TickNo)>,
}

impl Lineage {
    /// A player who is away for more takeovers than this sees a reset, though it is the same world.
    const MAX_EARLIER: usize = 10;

    pub(crate) fn found(epoch: Epoch, random: u64) -> Self {
        Self { current: (Reign::new(epoch, random), TickNo(0)), earlier: Vec::new() }
    }

    pub(crate) fn continued(&self, from: TickNo, epoch: Epoch, random: u64) -> Self {
        let earlier = self.eras().take(Self::MAX_EARLIER).copied().collect();
        Self { current: (Reign::new(epoch, random), from), earlier }
    }

    fn eras(&self) -> impl Iterator<Item = &(Reign, TickNo)> {
        std::iter::once(&self.current).chain(&self.earlier)
    }

    /// The newest reign.
    pub fn reign(&self) -> Reign {
        self.current.0
    }

    /// The tick that the newest reign continued from, unless it opened the world.
    pub fn fork(&self) -> Option<Mark> {
        self.earlier.first().map(|&(reign, _)| Mark { reign, tick: self.current.1 })
    }

    /// Whether the newest reign has run a tick of its own by `tick`.
    pub(crate) fn has_run(&self, tick: TickNo) -> bool {
        tick > self.current.1
    }

    /// A tick of this history, by its number.
    pub(crate) fn mark(&self, tick: TickNo) -> Mark {
        let oldest = self.earlier.last().unwrap_or(&self.current);
        Mark { reign: self.eras().find(|(_, from)| *from < tick).unwrap_or(oldest).0, tick }
    }

    /// Whether this history passes through `mark`.
    pub(crate) fn includes(&self, mark: Mark) -> bool {
        let ends = std::iter::once(TickNo(u64::MAX)).chain(self.eras().map(|&(_, from)| from));
        self.eras().zip(ends).any(|(&(reign, _), end)| reign == mark.reign && mark.tick <= end)
    }
}
