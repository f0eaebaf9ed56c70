//! What a node tells its neighbours about the election.
//!
//! Every rule fills in the same fields with the same meaning, apart from its [`Figures`]. So
//! members that run different rules still see each other's servers, votes and needs.

use crate::world::Random;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;
use std::time::Duration;

/// Names a node in beacons, which have no room for a key. A node draws another when it learns
/// that a second node within two hops has the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShortId(pub NonZeroU16);

impl ShortId {
    pub fn draw(random: &mut Random) -> Self {
        Self(NonZeroU16::MIN.saturating_add(random.below(u16::MAX.into()) as u16))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Duty {
    #[default]
    Client,
    /// Still serving, and about to retire unless somebody depends on it.
    Leaving,
    Serving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub weight: u8,
    pub duty: Duty,
    /// How many of the sender's neighbours serve and aren't leaving. 3 stands for more, too.
    pub servers_heard: u8,
    /// The best server among the sender's neighbours.
    pub server: Option<ShortId>,
    /// A further server that the sender knows of. A vote takes its place in a beacon.
    pub other: Option<ShortId>,
    /// Whom the sender asks to serve. The paper calls this a ticket.
    pub vote: Option<ShortId>,
    /// The usual time to the sender's next beacon, or more.
    pub gap: Duration,
    pub figures: Figures,
}

/// What only one rule needs. A count of 255 stands for more, too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figures {
    /// From a client under `cover`.
    Candidate {
        /// What the sender would add as a server.
        gain: u8,
        /// Passed on from its only server, for those who don't hear that server.
        dependants: u8,
    },
    /// From a server under `cover`.
    Load {
        /// The players that only the sender and `other` cover.
        shared: u8,
        /// The players that only the sender covers, which may include itself.
        dependants: u8,
    },
    Paper {
        degree: u16,
        /// The sender's game has run for so long that a newcomer is late.
        under_way: bool,
    },
}

impl Report {
    pub const MAX_SERVERS_HEARD: usize = 3;

    /// From a client that hears nobody.
    pub const fn blank(weight: u8, gap: Duration, figures: Figures) -> Self {
        let (duty, server, other, vote) = (Duty::Client, None, None, None);
        Self { weight, duty, servers_heard: 0, server, other, vote, gap, figures }
    }

    pub fn gain(&self) -> u8 {
        match self.figures {
            Figures::Candidate { gain, .. } => gain,
            _ => 0,
        }
    }

    /// Whether the sender serves, or has a server in one hop.
    pub fn is_covered(&self) -> bool {
        self.duty != Duty::Client || self.server.is_some()
    }

    /// Whether the sender would be uncovered without `server`.
    pub fn depends_on(&self, server: ShortId) -> bool {
        self.duty == Duty::Client && self.server == Some(server) && self.servers_heard <= 1
    }
}

/// A neighbour, and its latest report.
#[derive(Clone, Copy, Debug)]
pub struct Heard {
    pub id: ShortId,
    pub report: Report,
}
