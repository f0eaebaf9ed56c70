//! A feed carries messages one way, whole and in order, over datagrams that may be lost,
//! repeated or reordered.
//!
//! Frames are deltas against the frame before, sent without waiting for its acknowledgement. The
//! repair for a lost one is the same bytes again, as soon as they are overdue; the receiver
//! keeps what came after, and catches up at once. So loss costs only the bytes that were lost.

use super::{MAX_DATAGRAM, Rtt};
use crate::codec::{Decoded, Malformed};
use crate::time::ms;
use crate::{Replicated, Time};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;

const HEADER: usize = 4;
/// The most segments in flight: as many as one acknowledgement can describe.
const WINDOW: usize = 64;
const MAX_MESSAGE: usize = 256 << 20;
/// Numbering starts just below the wrap, so that every feed proves that wrapping works.
const FIRST_SEQ: u16 = u16::MAX - 40;

/// Bits of a segment's first byte. Datagrams of other kinds have `SEGMENT` clear.
const SEGMENT: u8 = 1;
const LOG: u8 = 2;
const LAST: u8 = 4;
const REPEAT: u8 = 8;

/// Tells a subscription from the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Replicated)]
pub(crate) struct FeedId(u16);

impl FeedId {
    pub fn of_attempt(attempt: u64) -> Self {
        Self((attempt & 0xfff) as u16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// To a player.
    Frames,
    /// To a standby.
    Log,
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
            lane: if flags & LOG == 0 { Lane::Frames } else { Lane::Log },
            feed: FeedId(u16::from_le_bytes([flags, high]) >> 4),
            flags,
            seq: u16::from_le_bytes([seq_low, seq_high]),
            payload,
        })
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
}

struct Sent {
    datagram: Vec<u8>,
    first_at: Time,
    last_at: Time,
    repeats: u8,
    acked: bool,
}

pub(crate) struct Sender {
    pub id: FeedId,
    lane: Lane,
    /// The number of the first of `segments`.
    base: u16,
    segments: VecDeque<Sent>,
    /// How many of `segments` have been sent.
    in_flight: usize,
    /// Messages that aren't wholly acknowledged.
    backlog: usize,
    /// When the last-sent of the acknowledged segments was first sent.
    delivered_up_to: Time,
    spare: Vec<u8>,
    pub rtt: Rtt,
}

impl Sender {
    pub fn new(lane: Lane, id: FeedId) -> Self {
        let (segments, spare, rtt) = Default::default();
        Self {
            id,
            lane,
            base: FIRST_SEQ,
            segments,
            in_flight: 0,
            backlog: 0,
            delivered_up_to: Time::LONG_AGO,
            spare,
            rtt,
        }
    }

    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// Queues a message, which must not be empty.
    pub fn push(&mut self, message: &[u8]) {
        let mut parts = message.chunks(MAX_DATAGRAM - HEADER).peekable();
        while let Some(part) = parts.next() {
            let lane = if self.lane == Lane::Log { LOG } else { 0 };
            let flags = SEGMENT | lane | if parts.peek().is_none() { LAST } else { 0 };
            let mut datagram = std::mem::take(&mut self.spare);
            datagram.clear();
            datagram.extend((self.id.0 << 4 | u16::from(flags)).to_le_bytes());
            datagram.extend(self.base.wrapping_add(self.segments.len() as u16).to_le_bytes());
            datagram.extend_from_slice(part);
            let (first_at, last_at) = (Time::NEVER, Time::NEVER);
            self.segments.push_back(Sent { datagram, first_at, last_at, repeats: 0, acked: false });
        }
        self.backlog += 1;
    }

    /// Returns whether the receiver holds anything new.
    pub fn on_ack(&mut self, now: Time, ack: Ack) -> bool {
        let whole = usize::from(ack.next.wrapping_sub(self.base));
        let newest = whole + (u64::BITS - ack.later.leading_zeros()) as usize;
        if newest > self.in_flight || newest == 0 {
            return false;
        }
        if let sent @ Sent { acked: false, first_at, .. } = &self.segments[newest - 1] {
            self.delivered_up_to = self.delivered_up_to.max(*first_at);
            if ack.timed {
                self.rtt.sample(now - sent.first_at);
            }
        }
        let mut progress = whole > 0;
        for sent in self.segments.drain(..whole) {
            self.backlog -= usize::from(sent.datagram[0] & LAST != 0);
            self.spare = sent.datagram;
        }
        (self.base, self.in_flight) = (ack.next, self.in_flight - whole);
        for (offset, sent) in self.segments.iter_mut().take(newest - whole).enumerate() {
            if ack.later >> offset & 1 == 1 {
                progress |= !std::mem::replace(&mut sent.acked, true);
            }
        }
        progress
    }

    /// Sends again what is overdue.
    pub fn repair(&mut self, now: Time, mut send: impl FnMut(&[u8])) {
        // Repairs go out with ticks. Without the allowance, one that falls due a moment after a
        // tick would wait for the next.
        let limit = self.rtt.limit().saturating_sub(ms(2)).max(ms(5));
        let (overdue, overtaken) = (now - limit, self.delivered_up_to - self.rtt.jitter() / 4);
        for sent in self.segments.iter_mut().take(self.in_flight).filter(|sent| !sent.acked) {
            // When later segments arrive, the link works and this one is lost. When nothing does,
            // the link may be full, and repeats grow rarer.
            let backed_off =
                || now - sent.last_at >= limit * u32::from(sent.repeats / 2 + 1).min(4);
            if sent.last_at < overtaken || (sent.last_at <= overdue && backed_off()) {
                sent.datagram[0] |= REPEAT;
                (sent.last_at, sent.repeats) = (now, sent.repeats.saturating_add(1));
                send(&sent.datagram);
            }
        }
    }

    /// Sends what is new, as far as the window allows.
    pub fn transmit(&mut self, now: Time, mut send: impl FnMut(&[u8])) {
        while self.in_flight < self.segments.len().min(WINDOW) {
            let sent = &mut self.segments[self.in_flight];
            (sent.first_at, sent.last_at) = (now, now);
            send(&sent.datagram);
            self.in_flight += 1;
        }
    }
}

pub(crate) struct Receiver {
    pub id: FeedId,
    next: u16,
    /// Segments from `next` on, with their flags. The last is never a hole.
    waiting: VecDeque<Option<(u8, Vec<u8>)>>,
    message: Vec<u8>,
    begun: bool,
    timed: bool,
    /// Segments received since the last acknowledgement.
    unacked: usize,
}

impl Receiver {
    pub fn new(id: FeedId) -> Self {
        let (waiting, message) = Default::default();
        Self { id, next: FIRST_SEQ, waiting, message, begun: false, timed: false, unacked: 0 }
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
        Ack { next: self.next, later, timed: self.timed }
    }
}
