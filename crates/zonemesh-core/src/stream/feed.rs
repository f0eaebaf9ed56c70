//! A feed carries messages one way, whole and in order, over datagrams that may be lost,
//! repeated or reordered.
//!
//! Frames are deltas against the frame before, sent without waiting for its acknowledgement. The
//! repair for a lost one is the same bytes again, as soon as they are overdue; the receiver
//! keeps what came after, and catches up at once. So loss costs only the bytes that were lost.

mod sender;

pub(crate) use sender::{Repairs, Sender};

use super::MAX_DATAGRAM;
use crate::Replicated;
use crate::codec::{Decoded, Malformed};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const HEADER: usize = 4;
/// A whole number of words, which can be copied as they are.
const PAYLOAD: usize = (MAX_DATAGRAM - HEADER) / 8 * 8;
/// What the feeds between servers leave for naming their zones.
const ENVELOPE: usize = 24;
/// The most segments in flight: as many as one acknowledgement can describe.
pub(crate) const WINDOW: usize = 64;
pub(crate) const MAX_MESSAGE: usize = 256 << 20;

/// Bits of a segment's first byte. Datagrams of other kinds have `SEGMENT` clear.
const SEGMENT: u8 = 1;
const LANE_SHIFT: u8 = 1;
const LAST: u8 = 8;
const REPEAT: u8 = 16;
const ID_SHIFT: u8 = 5;

/// Tells a subscription from the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Replicated)]
pub(crate) struct FeedId(u16);

/// A feed's id, and the number of its first segment. Both come from the subscriber's attempt,
/// which starts at random, so a segment from before a restart is all but sure to miss the window.
/// Low attempts, as in tests, start just below the wrap.
fn origin(attempt: u64) -> (FeedId, u16) {
    (FeedId((attempt & 0x7ff) as u16), ((attempt >> 11) as u16).wrapping_sub(41))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// To a player.
    Frames,
    /// To a standby.
    Log,
    /// To a gateway.
    Trunk,
    /// To a player, from its gateway: segments of the same feed as in `Frames`.
    Relayed,
}

pub(crate) struct Segment<'a> {
    pub lane: Lane,
    pub feed: FeedId,
    flags: u8,
    seq: u16,
    payload: &'a [u8],
}

impl<'a> Segment<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let (&[flags, high, seq_low, seq_high], payload) = datagram.split_first_chunk()?;
        (flags & SEGMENT != 0).then(|| Self {
            lane: [Lane::Frames, Lane::Log, Lane::Trunk, Lane::Relayed]
                [usize::from(flags >> LANE_SHIFT & 3)],
            feed: FeedId(u16::from_le_bytes([flags, high]) >> ID_SHIFT),
            flags,
            seq: u16::from_le_bytes([seq_low, seq_high]),
            payload,
        })
    }

    /// The segments that a sender makes of a message.
    pub fn cut(feed: FeedId, first: u16, message: &'a [u8]) -> impl Iterator<Item = Self> {
        let count = message.len().div_ceil(PAYLOAD);
        message.chunks(PAYLOAD).enumerate().map(move |(n, payload)| Self {
            lane: Lane::Relayed,
            feed,
            flags: if n + 1 == count { LAST } else { 0 },
            seq: first.wrapping_add(n as u16),
            payload,
        })
    }

    /// Whether it ends a message.
    pub fn is_last(&self) -> bool {
        self.flags & LAST != 0
    }

    pub fn is_repeat(&self) -> bool {
        self.flags & REPEAT != 0
    }
}

/// All that a receiver holds, so one that is lost is made good by the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, Replicated)]
pub(crate) struct Ack {
    /// The first segment that is missing.
    next: u16,
    /// Bit `n` is set if segment `next + n` is here.
    later: u64,
    /// The newest segment came at its first sending, so it times a round trip.
    timed: bool,
    /// Since the last acknowledgement, a repeat has brought what its first sending didn't.
    rescued: bool,
}

pub(crate) struct Receiver {
    pub id: FeedId,
    next: u16,
    /// Segments from `next` on, with their flags. The last is never a hole.
    waiting: VecDeque<Option<(u8, Vec<u8>)>>,
    message: Vec<u8>,
    begun: bool,
    rescued: bool,
    timed: bool,
    /// Segments received since the last acknowledgement.
    unacked: usize,
}

impl Receiver {
    pub fn new(attempt: u64) -> Self {
        let (id, next) = origin(attempt);
        let (waiting, message) = Default::default();
        Self { id, next, waiting, message, begun: false, rescued: false, timed: false, unacked: 0 }
    }

    /// Takes a segment, and passes on each message that it completes. Returns whether the
    /// segment was new.
    pub fn receive(
        &mut self,
        segment: &Segment,
        mut deliver: impl FnMut(&[u8]) -> Decoded<()>,
    ) -> Decoded<bool> {
        let offset = usize::from(segment.seq.wrapping_sub(self.next));
        if offset >= WINDOW || self.waiting.get(offset).is_some_and(Option::is_some) {
            return Ok(false);
        }
        if offset >= self.waiting.len() {
            self.timed = segment.flags & REPEAT == 0;
            self.waiting.resize(offset + 1, None);
        }
        (self.begun, self.unacked) = (true, self.unacked + 1);
        self.rescued |= segment.flags & REPEAT != 0;
        self.waiting[offset] = Some((segment.flags, segment.payload.to_vec()));
        while let Some(Some((flags, payload))) = self.waiting.pop_front_if(|front| front.is_some())
        {
            self.next = self.next.wrapping_add(1);
            if self.message.len() + payload.len() > MAX_MESSAGE {
                return Err(Malformed);
            }
            match self.message.is_empty() {
                true => self.message = payload,
                false => self.message.extend(payload),
            }
            if flags & LAST != 0 {
                deliver(&std::mem::take(&mut self.message))?;
            }
        }
        Ok(true)
    }

    /// Whether `segment` is the latest of those that have come.
    pub fn is_newest(&self, segment: &Segment) -> bool {
        segment.seq.wrapping_add(1) == self.next.wrapping_add(self.waiting.len() as u16)
    }

    /// Whether any segment has come.
    pub fn has_begun(&self) -> bool {
        self.begun
    }

    /// Whether so much has come that the sender's window may be waiting on an acknowledgement.
    pub fn owes_ack(&self) -> bool {
        self.unacked >= WINDOW / 4
    }

    pub fn ack(&mut self) -> Ack {
        self.unacked = 0;
        let later = self.waiting.iter().rev().fold(0, |bits, s| bits << 1 | u64::from(s.is_some()));
        Ack {
            next: self.next,
            later,
            timed: self.timed,
            rescued: std::mem::take(&mut self.rescued),
        }
    }
}
