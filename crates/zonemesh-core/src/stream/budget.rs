//! How many bytes one player's link takes, judged from its feed.
//!
//! Loss says little on a radio, so the sign of congestion is a queue: round trips that stay above
//! the link's best, or frames that pile up unacknowledged. Until there is one, there is no limit.
//! Then the rate drops below what was delivered, and creeps back up. A queue drains at that rate,
//! so a delay that stays as it is must be a longer route.

use super::{Sender, TRANSPORT_OVERHEAD};
use crate::Time;
use crate::time::ms;
use std::time::Duration;

const REVIEW: Duration = ms(200);
const LEAST_SAMPLES: u32 = 4;
/// Round trips this much above the best, beyond the tick that an acknowledgement may wait, are a
/// queue.
const QUEUE: Duration = ms(30);
/// The best round trip is forgotten after one to two of these, in case the route has changed.
const BEST_FOR: Duration = ms(10_000);
/// After this much silence a feed gets a while to catch up; but not again soon, since on a very
/// slow link each datagram takes as long.
const OUTAGE: Duration = ms(400);
const CATCH_UP: Duration = ms(1000);
const BETWEEN_OUTAGES: Duration = ms(3000);
/// A limit that hasn't held anything back for this long is lifted.
const IDLE_FOR: Duration = ms(3000);
/// A delay that has neither grown nor shrunk for this long is no queue.
const STANDS_FOR: Duration = ms(800);
/// A frame goes in every tick, whatever the limit, and needs room for more than its headers.
const MIN_TICK_BYTES: f32 = 100.0;
/// Deltas may take this share of a limited link. The rest is for cells that are behind.
const LIVE_SHARE: f32 = 0.7;
const MAX_BULK: f32 = 32_768.0;

/// What one frame may use, in bytes.
pub(crate) struct Allowance {
    /// For deltas of live cells. `None` if the link has room for everything.
    pub live: Option<isize>,
    /// For all that can wait.
    spare: isize,
    /// For slices of large entities.
    pub bulk: usize,
}

impl Allowance {
    #[inline]
    pub fn spend(&mut self, bytes: isize) {
        self.spare -= bytes;
    }

    #[inline]
    pub fn has_spare(&self) -> bool {
        self.live.is_none() || self.spare > 0
    }
}

struct Limit {
    /// Bytes a second: what is allowed, and what the link last proved to carry.
    rate: f32,
    capacity: f32,
    tokens: f32,
    pinched_at: Time,
}

/// A stretch of time in which round trips have been long.
struct Delay {
    /// The round trip, and since when it has been about that.
    level: Duration,
    since: Time,
    /// The link was known to be slow already, so a queue is the likelier cause.
    was_limited: bool,
}

pub(crate) struct Budget {
    reviewed_at: Time,
    /// The best round trip in this stretch of time and in the last, and when this one began.
    best: [Duration; 2],
    best_since: Time,
    /// Bytes a second.
    delivered: f32,
    delivered_at: Time,
    catching_up_until: Time,
    is_queueing: bool,
    /// The frames go by a gateway: two links, each with its jitter and its repairs.
    pub is_relayed: bool,
    delay: Option<Box<Delay>>,
    limit: Option<Limit>,
}

impl Budget {
    pub fn new(now: Time) -> Self {
        let best = [Duration::MAX; 2];
        Self {
            reviewed_at: now,
            best,
            best_since: now,
            delivered: 0.0,
            delivered_at: Time::NEVER,
            catching_up_until: Time::LONG_AGO,
            is_queueing: false,
            is_relayed: false,
            delay: None,
            limit: None,
        }
    }

    /// Starts with the limit that another owner found.
    pub fn start_from(&mut self, now: Time, capacity_kb_s: Option<u16>) {
        self.limit = capacity_kb_s.map(|kb| f32::from(kb.max(1)) * 1000.0).map(|capacity| Limit {
            rate: 0.85 * capacity,
            capacity,
            tokens: 0.0,
            pinched_at: now,
        });
    }

    #[inline]
    pub fn capacity_kb_s(&self) -> Option<u16> {
        self.limit.as_ref().map(|limit| (limit.capacity / 1000.0) as u16)
    }

    pub fn is_limited(&self) -> bool {
        self.limit.is_some()
    }

    /// What the frame of this tick may use. `behind` says that the last one left something out.
    #[inline]
    pub fn allow(
        &mut self,
        now: Time,
        period: Duration,
        feed: &mut Sender,
        behind: bool,
    ) -> Allowance {
        // The quickest of too few round trips may only be one that waited for a repair.
        let samples = LEAST_SAMPLES << u32::from(self.is_relayed);
        if now >= self.reviewed_at + REVIEW && now >= self.reviewed_at + samples * period {
            self.review(now, period, feed);
        }
        let (sent, seconds) = (std::mem::take(&mut feed.gauge.sent), period.as_secs_f32());
        let Some(limit) = &mut self.limit else {
            // Slices grow with what has been delivered, so they can't run far ahead of the link.
            let bulk = if self.is_queueing { 0.0 } else { self.delivered * seconds * 1.5 };
            return Allowance { live: None, spare: 0, bulk: bulk.clamp(128.0, MAX_BULK) as usize };
        };
        if behind {
            limit.pinched_at = now;
        }
        let per_tick = (limit.rate * seconds).max(MIN_TICK_BYTES);
        limit.tokens =
            (limit.tokens - sent as f32 + per_tick).clamp(-40.0 * per_tick, 2.0 * per_tick);
        let overhead = TRANSPORT_OVERHEAD as f32;
        let live = (per_tick - overhead)
            * LIVE_SHARE
            * if limit.tokens < -4.0 * per_tick { 0.5 } else { 1.0 };
        let bulk = (per_tick * (1.0 - LIVE_SHARE) / 2.0).min(MAX_BULK) as usize;
        Allowance { live: Some(live as isize), spare: (limit.tokens - overhead) as isize, bulk }
    }

    fn review(&mut self, now: Time, period: Duration, feed: &mut Sender) {
        let elapsed = now - std::mem::replace(&mut self.reviewed_at, now);
        let delivered = std::mem::take(&mut feed.gauge.delivered) as f32 / elapsed.as_secs_f32();
        let quickest = feed.gauge.quickest.take();
        // Silence is an outage, which tells nothing about the rate; nor does the pile that it leaves.
        if delivered == 0.0 {
            return;
        }
        let gap = now - std::mem::replace(&mut self.delivered_at, now);
        if gap > elapsed && gap >= OUTAGE && now - self.catching_up_until > BETWEEN_OUTAGES {
            self.catching_up_until = now + CATCH_UP;
        }
        if now < self.catching_up_until && self.limit.is_none() {
            return;
        }
        self.delivered += (delivered - self.delivered) * if self.is_queueing { 0.4 } else { 0.7 };
        if now - self.best_since > BEST_FOR {
            (self.best, self.best_since) = ([Duration::MAX, self.best[0]], now);
        }
        self.best[0] = self.best[0].min(quickest.unwrap_or(Duration::MAX));
        let queue = quickest.unwrap_or_default().saturating_sub(self.best[0].min(self.best[1]));
        let piled_up = period * feed.backlog() as u32 > ms(600) + 3 * feed.rtt.limit();
        let was_queueing = self.is_queueing;
        let links = 1 + u32::from(self.is_relayed);
        self.is_queueing = queue > links * (QUEUE + period) || piled_up;
        match quickest.filter(|_| self.is_queueing && !piled_up) {
            Some(trip) => self.watch_delay(now, period, trip),
            None => _ = self.delay.take_if(|_| quickest.is_some()),
        }
        // A few lost acknowledgements look like a short queue too, but seldom twice running.
        let is_sure = was_queueing || piled_up || queue > links * REVIEW || self.limit.is_some();

        if self.is_queueing && is_sure {
            let (capacity, tokens) =
                (self.delivered, self.limit.as_ref().map_or(0.0, |limit| limit.tokens));
            let rate = (capacity * (1.0 - queue.as_secs_f32()).clamp(0.4, 0.85))
                .max(MIN_TICK_BYTES / period.as_secs_f32());
            self.limit = Some(Limit { rate, capacity, tokens, pinched_at: now });
        } else if let Some(limit) = &mut self.limit {
            // Slowly near the rate at which a queue last grew, and quickly once that is passed.
            let growth = if limit.rate > 1.25 * limit.capacity { 1.15 } else { 1.012 };
            limit.rate = (limit.rate * growth).clamp(0.85 * limit.capacity.min(1e9), 2e9);
            self.limit.take_if(|limit| now - limit.pinched_at > IDLE_FOR);
        }
    }

    /// Takes a delay that stands still for the link's new best, and undoes what it has cost.
    fn watch_delay(&mut self, now: Time, period: Duration, trip: Duration) {
        let first =
            || Box::new(Delay { level: trip, since: now, was_limited: self.limit.is_some() });
        let delay = self.delay.get_or_insert_with(first);
        // Acknowledgements wait for turns, so one route's round trips differ by up to a tick.
        if delay.level.abs_diff(trip) > period.max(QUEUE) {
            (delay.level, delay.since) = (trip, now);
        } else if now - delay.since >= STANDS_FOR && !delay.was_limited {
            (self.best, self.limit) = ([trip; 2], None);
            (self.is_queueing, self.delay) = (false, None);
        }
    }
}
