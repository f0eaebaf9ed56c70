//! The sending end of a feed.
//!
//! An owner has one for each player, so what a tick touches lies within the struct, not behind
//! pointers.

use super::{
    Ack, ENVELOPE, FeedId, HEADER, ID_SHIFT, LANE_SHIFT, LAST, Lane, PAYLOAD, REPEAT, SEGMENT,
    WINDOW, origin,
};
use crate::Time;
use crate::codec::BitWriter;
use crate::stream::{Rtt, TRANSPORT_OVERHEAD};
use crate::time::ms;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::time::Duration;

/// How long a link counts as lossy after a repeat was needed.
const LOSSY_FOR: Duration = ms(5000);
/// Added to the wait for a segment that may be in a queue.
const QUEUE_TIME: Duration = ms(600);

/// How ready a sender is to spend bytes on time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repairs {
    /// The link is full: only what is known to be lost goes again soon.
    Sparing,
    /// So does what is overdue.
    Prompt,
    /// And each repair goes twice. So does everything, on a lossy link whose round trip is four
    /// times this period of calls or more, where a repair would freeze the receiver for long.
    Insured(Duration),
}

/// What a sender has measured since these were last taken. Bytes include the transport's own.
#[derive(Default)]
pub(crate) struct Gauge {
    pub sent: usize,
    pub delivered: usize,
    pub quickest: Option<Duration>,
}

struct Sent {
    datagram: Vec<u8>,
    first_at: Time,
    last_at: Time,
    repeats: u8,
    ends_message: bool,
    /// It is a whole message, and so too small to have filled a link by itself.
    is_alone: bool,
    /// Its last sending has been followed by an extra copy.
    doubled: bool,
    acked: bool,
}

pub(crate) struct Sender {
    pub id: FeedId,
    lane: Lane,
    /// The number of the first in flight.
    base: u16,
    in_flight: SmallVec<[Sent; 3]>,
    unsent: VecDeque<Sent>,
    /// Messages that aren't wholly acknowledged.
    backlog: usize,
    /// When the last-sent of the acknowledged segments was first sent.
    delivered_up_to: Time,
    spare: Vec<u8>,
    /// When the receiver last said that it had needed a repeat.
    loss_seen_at: Time,
    pub rtt: Rtt,
    pub gauge: Gauge,
}

impl Sent {
    #[inline]
    fn go(&mut self, gauge: &mut Gauge, send: &mut impl FnMut(&[u8])) {
        gauge.sent += self.datagram.len() + TRANSPORT_OVERHEAD;
        send(&self.datagram);
    }
}

impl Sender {
    pub fn new(lane: Lane, attempt: u64) -> Self {
        let (id, base) = origin(attempt);
        Self::from_number(lane, id, base)
    }

    /// Carries on another's feed from the segment with this number.
    pub fn from_number(lane: Lane, id: FeedId, base: u16) -> Self {
        let (in_flight, unsent, backlog, spare, rtt, gauge) = Default::default();
        let (delivered_up_to, loss_seen_at) = (Time::LONG_AGO, Time::LONG_AGO);
        Self {
            id,
            lane,
            base,
            in_flight,
            unsent,
            backlog,
            delivered_up_to,
            spare,
            loss_seen_at,
            rtt,
            gauge,
        }
    }

    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// The number that the next message's first segment will have.
    #[inline]
    pub fn next_number(&self) -> u16 {
        self.base.wrapping_add((self.in_flight.len() + self.unsent.len()) as u16)
    }

    #[inline]
    fn payload(&self) -> usize {
        if matches!(self.lane, Lane::Log | Lane::Trunk) { PAYLOAD - ENVELOPE } else { PAYLOAD }
    }

    /// Whether all of a message could go at once, and nothing else would go with it.
    pub fn has_room_for(&self, message: &BitWriter) -> bool {
        let all_are_sent = self.in_flight.last().is_none_or(|sent| sent.first_at != Time::NEVER);
        let segments = message.len().div_ceil(8 * self.payload());
        all_are_sent && self.unsent.is_empty() && self.in_flight.len() + segments <= WINDOW
    }

    /// When the oldest segment that isn't acknowledged was first sent.
    pub fn waiting_since(&self) -> Option<Time> {
        self.in_flight.first().map(|sent| sent.first_at)
    }

    /// Starts to load the buffer that the next message will take.
    #[inline]
    pub fn prefetch(&self) {
        crate::cache::prefetch(&self.spare[..]);
    }

    /// Queues a message, which must not be empty.
    #[inline]
    pub fn push(&mut self, message: &BitWriter) {
        let length = message.len().div_ceil(8);
        let payload = self.payload();
        for start in (0..length).step_by(payload) {
            let end = length.min(start + payload);
            let lane = (self.lane as u8) << LANE_SHIFT;
            let flags = SEGMENT | lane | if end == length { LAST } else { 0 };
            let seq = self.next_number();
            let mut datagram = std::mem::take(&mut self.spare);
            datagram.clear();
            datagram.reserve(HEADER + end - start);
            datagram.extend(
                (u32::from(seq) << 16 | u32::from(self.id.0 << ID_SHIFT) | u32::from(flags))
                    .to_le_bytes(),
            );
            message.write_to(start..end, &mut datagram);
            let (first_at, last_at, repeats, doubled, acked) =
                (Time::NEVER, Time::NEVER, 0, false, false);
            let (ends_message, is_alone) = (end == length, length <= payload);
            let sent = Sent {
                datagram,
                first_at,
                last_at,
                repeats,
                ends_message,
                is_alone,
                doubled,
                acked,
            };
            match self.in_flight.len() < WINDOW && self.unsent.is_empty() {
                true => self.in_flight.push(sent),
                false => self.unsent.push_back(sent),
            }
        }
        self.backlog += 1;
    }

    /// Returns whether the receiver holds anything new.
    #[inline]
    pub fn on_ack(&mut self, now: Time, ack: Ack) -> bool {
        let whole = usize::from(ack.next.wrapping_sub(self.base));
        let newest = whole + (u64::BITS - ack.later.leading_zeros()) as usize;
        let latest = newest.checked_sub(1).and_then(|place| self.in_flight.get(place));
        let Some(&Sent { acked, first_at, .. }) =
            latest.filter(|sent| sent.first_at != Time::NEVER)
        else {
            return false;
        };
        if ack.rescued {
            self.loss_seen_at = now;
        }
        self.delivered_up_to = self.delivered_up_to.max(first_at);
        if ack.timed && !acked {
            let trip = now - first_at;
            self.rtt.sample_hopefully(trip);
            self.gauge.quickest = Some(self.gauge.quickest.map_or(trip, |other| other.min(trip)));
        }
        let before = self.gauge.delivered;
        for (place, sent) in self.in_flight[..newest].iter_mut().enumerate() {
            let arrived =
                place.checked_sub(whole).is_none_or(|offset| ack.later >> offset & 1 == 1);
            if arrived && !std::mem::replace(&mut sent.acked, true) {
                self.gauge.delivered += sent.datagram.len() + TRANSPORT_OVERHEAD;
            }
        }
        for sent in self.in_flight.drain(..whole) {
            self.backlog -= usize::from(sent.ends_message);
            self.spare = sent.datagram;
        }
        self.base = ack.next;
        if self.in_flight.spilled() && self.in_flight.len() < 2 {
            self.in_flight.shrink_to_fit();
        }
        self.gauge.delivered > before
    }

    /// Sends again what is lost or overdue.
    #[inline]
    pub fn repair(&mut self, now: Time, repairs: Repairs, mut send: impl FnMut(&[u8])) {
        // Nearly always, nothing has been out for long, and nothing has been lost lately.
        let is_in_time = |sent: &Sent| {
            sent.first_at > self.delivered_up_to && sent.first_at + self.rtt.mean() > now + ms(2)
        };
        if self.loss_seen_at <= now - LOSSY_FOR && self.in_flight.first().is_none_or(is_in_time) {
            return;
        }
        // Repairs go out with ticks. Without the allowance, one that falls due a moment after a
        // tick would wait for the next.
        let limit = self.rtt.limit().saturating_sub(ms(2)).max(ms(5));
        let (overdue, overtaken) = (now - limit, self.delivered_up_to - self.rtt.jitter() / 4);
        let is_far = |period| self.loss_seen_at > now - LOSSY_FOR && self.rtt.mean() >= 4 * period;
        let doubles =
            if let Repairs::Insured(period) = repairs { Some(is_far(period)) } else { None };
        // When later segments arrive, an earlier one is lost. When nothing does, the link may be
        // full, so only the first two are tried, and ever more rarely.
        let mut guesses = 2;
        for sent in
            self.in_flight.iter_mut().filter(|sent| !sent.acked && sent.first_at != Time::NEVER)
        {
            let is_lost = sent.last_at < overtaken;
            let is_overdue = guesses > 0 && sent.last_at <= overdue && {
                let is_past_queue = sent.last_at <= self.delivered_up_to
                    || (sent.is_alone && repairs != Repairs::Sparing);
                let queue = if is_past_queue { Duration::ZERO } else { QUEUE_TIME };
                now - sent.last_at >= queue + limit * u32::from(sent.repeats / 2 + 1).min(4)
            };
            guesses -= u8::from(guesses > 0 && !is_lost);
            let is_doubled = || {
                sent.is_alone && !sent.doubled && doubles.is_some_and(|all| all || sent.repeats > 0)
            };
            if is_lost || is_overdue {
                (sent.last_at, sent.repeats, sent.doubled) =
                    (now, sent.repeats.saturating_add(1), false);
            } else if is_doubled() {
                sent.doubled = true;
            } else {
                continue;
            }
            sent.datagram[0] |= REPEAT;
            sent.go(&mut self.gauge, &mut send);
        }
    }

    /// Sends again all that isn't acknowledged, since the way that it took has failed.
    pub fn resend(&mut self, now: Time, mut send: impl FnMut(&[u8])) {
        for sent in self.in_flight.iter_mut().filter(|s| !s.acked && s.first_at != Time::NEVER) {
            sent.last_at = now;
            sent.datagram[0] |= REPEAT;
            sent.go(&mut self.gauge, &mut send);
        }
    }

    /// Sends what is new, as far as the window allows.
    #[inline]
    pub fn transmit(&mut self, now: Time, mut send: impl FnMut(&[u8])) {
        while self.in_flight.len() < WINDOW
            && let Some(sent) = self.unsent.pop_front()
        {
            self.in_flight.push(sent);
        }
        for sent in self.in_flight.iter_mut().filter(|sent| sent.first_at == Time::NEVER) {
            (sent.first_at, sent.last_at) = (now, now);
            sent.go(&mut self.gauge, &mut send);
        }
    }
}
