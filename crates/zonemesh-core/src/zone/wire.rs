//! What owners, standbys, gateways and players say to each other. `docs/wire-format.md` lays it out.

use super::bundle::Slot;
use super::cast::Keys;
use super::{Outbox, Reign};
use crate::codec::{BitReader, BitWriter, Decoded};
use crate::stream::{Ack, FeedId, MAX_DATAGRAM, Segment};
use crate::world::{EntityId, NodeId, Profile, Refusal, SetupKey, SpaceId, TickNo, Turn};
use crate::{Replicated, Time};
use serde::{Deserialize, Serialize};

/// First bytes of datagrams. Those of segments are odd.
pub(super) const UPLINK: u8 = 0;
const MESSAGE: u8 = 2;
pub(crate) const HOSTING: u8 = 4;
pub(super) const RELAY: u8 = 6;

pub(crate) enum Datagram<'a> {
    Segment(Segment<'a>),
    /// A player's acknowledgement and inputs.
    Uplink(&'a [u8]),
    /// An uplink for a gateway to pass on. It `asks` for a sign of life.
    Relay {
        hearing: Hearing,
        asks: bool,
        uplink: &'a [u8],
    },
    Message(Message<'a>),
    /// The hosting's own.
    Hosting(&'a [u8]),
}

impl<'a> Datagram<'a> {
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        match bytes.split_first()? {
            (&UPLINK, rest) => Some(Self::Uplink(rest)),
            (&RELAY, [wishes, uplink @ ..]) => {
                let (hearing, asks) = (Hearing::from_byte(wishes >> 1), wishes & 1 == 1);
                Some(Self::Relay { hearing, asks, uplink })
            }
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
        known_setups: Vec<SetupKey>,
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
    /// A gateway asks for a trunk.
    Serve {
        request: Request,
        known_setups: Vec<SetupKey>,
    },
    /// From a gateway: its acknowledgement of the trunk, and its players' uplinks.
    Uplinks {
        feed: FeedId,
        ack: Ack,
        #[serde(borrow)]
        uplinks: Vec<Relayed<'a>>,
    },
    /// The owner doesn't know this trunk.
    Closed {
        feed: FeedId,
    },
    /// The gateway is alive, and has had frames for this feed lately.
    Relaying {
        feed: FeedId,
    },
    /// The gateway will send this feed in its casts.
    Tune {
        feed: FeedId,
        keys: Keys,
    },
    /// From a gateway: send this trunk by way of that gateway, or straight.
    Graft {
        feed: FeedId,
        parent: Option<NodeId>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Relayed<'a> {
    pub slot: Slot,
    /// Until the owner has used the slot.
    pub player: Option<NodeId>,
    pub uplink: &'a [u8],
}

/// What passing an uplink on can add to it.
pub(super) const RELAY_HEADROOM: usize = 72;

impl Relayed<'_> {
    /// For these, in one [`Message::Uplinks`].
    pub const ROOM: usize = MAX_DATAGRAM - 32;

    pub fn max_bytes(&self) -> usize {
        8 + self.player.map_or(0, |_| 32) + self.uplink.len()
    }
}

/// Whether a player gets its gateway's casts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hearing {
    Off,
    /// It would, but too few have come.
    Listening,
    /// They come in time by this route.
    On(u8),
}

impl Hearing {
    fn from_byte(byte: u8) -> Self {
        match byte {
            1 => Self::Listening,
            2..66 => Self::On(byte - 2),
            _ => Self::Off,
        }
    }

    /// The second byte of a [`Datagram::Relay`].
    pub fn with_question(self, asks: bool) -> u8 {
        let byte = match self {
            Self::Off => 0,
            Self::Listening => 1,
            Self::On(route) => 2 + route % 64,
        };
        byte << 1 | u8::from(asks)
    }

    /// The routes that a cast must take to reach the player.
    pub fn routes(self) -> u64 {
        if let Self::On(route) = self { 1 << route } else { u64::MAX }
    }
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
    /// The last event that it has had from this world.
    pub last_event: u64,
    pub known_setups: Vec<SetupKey>,
    /// From the last owner, so that this one needn't flood the link to learn it.
    pub capacity_kb_s: Option<u16>,
    /// Set if the player's confirmed ticks are not in this world, with the avatar that it had.
    pub reset: Option<Option<E>>,
}

/// Opens a feed of frames, and any frame that doesn't follow from the one before.
#[derive(Clone, Replicated)]
pub(super) struct Welcome {
    pub space: SpaceId,
    pub seed: u64,
    pub view_radius_m: f32,
    pub key: SetupKey,
    /// Left out if the player has it.
    pub setup: Option<Vec<u8>>,
}

/// Tells a player to send its turns this much later, once. The flip marks it as new.
#[derive(Clone, Copy, Default, PartialEq, Replicated)]
pub(super) struct Pace {
    pub flip: bool,
    pub delay_ms: i16,
}

/// Opens every frame. It is sent as the change from [`Head::expected`], which is mostly one bit.
#[derive(Clone, Copy, Replicated)]
pub(super) struct Head {
    pub tick: TickNo,
    pub unconfirmed_ticks: u64,
    /// The last of this player's inputs that a tick has read.
    pub last_input: u64,
    pub me: EntityId,
    pub eye: EntityId,
    pub pace: Pace,
    /// What the link was found to carry, if it is too slow for everything.
    pub capacity_kb_s: Option<u16>,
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

/// The most bytes in a turn's input, and in its commands. Both fit in one datagram.
pub(super) const MAX_TURN_PART_BYTES: usize = 512;
pub(super) const MAX_COMMANDS_PER_TURN: usize = 8;

impl<I: Replicated, C: Replicated> Turn<I, C> {
    pub(super) fn write_after(&self, last: &Self, out: &mut BitWriter) {
        out.change(&self.input, &last.input);
        out.change(&self.seen, &last.seen);
        if out.flag(!self.commands.is_empty()) {
            out.value(&self.commands);
        }
    }

    /// Turns the last turn into the next. Returns how many bytes its commands took.
    #[inline]
    pub(super) fn read_after_last(&mut self, bits: &mut BitReader) -> Decoded<usize> {
        bits.change(&mut self.input)?;
        bits.change(&mut self.seen)?;
        let before = bits.remaining();
        self.commands = if bits.flag()? { bits.value()? } else { Vec::new() };
        Ok((before - bits.remaining()) / 8)
    }
}

/// Holds a player's commands to 4 KiB a second, each counting as at least 64 bytes. The player
/// keeps to it by waiting; the owner allows more, and drops what is beyond that.
pub(super) struct CommandMeter {
    bytes_per_s: f32,
    burst: f32,
    credit: f32,
    at: Time,
}

impl CommandMeter {
    const RATE: f32 = 4096.0;

    pub fn strict(at: Time) -> Self {
        Self { bytes_per_s: Self::RATE, burst: Self::RATE, credit: Self::RATE, at }
    }

    /// A new owner may be sent every turn that an honest player still holds.
    pub fn lenient(at: Time) -> Self {
        let burst = 64.0 * Self::RATE;
        Self { bytes_per_s: 1.5 * Self::RATE, burst, credit: burst, at }
    }

    pub fn admit(&mut self, now: Time, commands: usize, bytes: usize) -> bool {
        let earned = (now - std::mem::replace(&mut self.at, now)).as_secs_f32() * self.bytes_per_s;
        self.credit = (self.credit + earned).min(self.burst);
        let cost = bytes.max(64 * commands) as f32;
        let admitted = cost <= self.credit;
        self.credit -= if admitted { cost } else { 0.0 };
        admitted
    }
}
