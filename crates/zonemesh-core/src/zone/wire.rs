//! What owners, standbys and players say to each other. `docs/wire-format.md` lays it out.

use super::{Outbox, Reign};
use crate::Replicated;
use crate::stream::{Ack, FeedId, Segment};
use crate::world::{EntityId, NodeId, Profile, Refusal, TickNo};
use serde::{Deserialize, Serialize};

/// First bytes of datagrams. Those of segments are odd.
pub(super) const UPLINK: u8 = 0;
const MESSAGE: u8 = 2;
pub(crate) const HOSTING: u8 = 4;

pub(crate) enum Datagram<'a> {
    Segment(Segment<'a>),
    /// A player's acknowledgement and inputs.
    Uplink(&'a [u8]),
    Message(Message<'a>),
    /// The hosting's own.
    Hosting(&'a [u8]),
}

impl<'a> Datagram<'a> {
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        match bytes.split_first()? {
            (&UPLINK, rest) => Some(Self::Uplink(rest)),
            (&MESSAGE, rest) => postcard::from_bytes(rest).ok().map(Self::Message),
            (&HOSTING, rest) => Some(Self::Hosting(rest)),
            _ => Segment::parse(bytes).map(Self::Segment),
        }
    }
}

/// Each is repeated until it has its effect, and is harmless when it comes late or twice.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message<'a> {
    /// One part of a player's [`Application`].
    Join {
        request: Request,
        part: u8,
        parts: u8,
        bytes: &'a [u8],
    },
    Refused {
        feed: FeedId,
        refusal: Refusal,
    },
    /// The owner doesn't know this feed; the player should join again.
    Forgotten {
        feed: FeedId,
    },
    /// A node that was asked to stand by asks for the log.
    Stand {
        request: Request,
    },
    Held {
        feed: FeedId,
        ack: Ack,
        tick: Option<TickNo>,
    },
    /// The owner is alive, and hears this standby.
    Beat {
        feed: FeedId,
    },
}

impl Message<'_> {
    pub fn send(&self, to: NodeId, out: &mut Outbox) {
        out.post(to, MESSAGE, self);
    }
}

/// Asks for a feed. Within a session, a higher attempt replaces a lower.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Request {
    pub reign: Reign,
    pub session: u64,
    pub attempt: u64,
}

pub(super) const JOIN_PART_BYTES: usize = 1024;
pub(super) const MAX_JOIN_PARTS: usize = 64;

#[derive(Clone, Replicated)]
pub(super) struct Application<E> {
    pub profile: Profile,
    /// The newest input that the player has made.
    pub last_input: u64,
    /// Set if the player's confirmed ticks are not in this world, with the avatar that it had.
    pub reset: Option<Option<E>>,
}

/// Opens every frame. It is sent as the change from [`Head::expected`], which is mostly one bit.
#[derive(Clone, Copy, Replicated)]
pub(super) struct Head {
    pub tick: TickNo,
    pub unconfirmed_ticks: u64,
    /// The last of this player's inputs that a tick has read.
    pub last_input: u64,
    pub me: EntityId,
}

impl Head {
    #[inline]
    pub fn expected(self) -> Self {
        Self { tick: self.tick + 1, last_input: self.last_input.wrapping_add(1), ..self }
    }

    pub fn confirmed(self) -> TickNo {
        TickNo(self.tick.0.saturating_sub(self.unconfirmed_ticks))
    }
}

/// Who may take over, as each record of the log states it.
#[derive(Clone, Default, Replicated)]
pub(super) struct Roll {
    /// In order of succession.
    pub standbys: Vec<NodeId>,
    /// The first tick since anyone was struck off. A copy older than this may lack confirmed ticks.
    pub since: TickNo,
    pub confirmed: TickNo,
}
