//! When a node sends beacons: regularly, quickly at its start, and at once on news.
//!
//! Invariant: beacons beyond the regular ones never take the long-run mean above two a second.

use crate::Time;
use crate::time::ms;
use crate::world::Random;
use std::time::Duration;

/// Each beacon is paid for with this much time.
const COST: Duration = ms(510);
/// The most beacons that a quiet node saves up for.
const BURST: u32 = 10;
/// After the first beacon come this many at growing gaps, so that a lost one doesn't delay a join.
const QUICK_BEACONS: u32 = 4;
const QUICK_STEP: Duration = ms(50);
/// The least time from a beacon to one with news.
const NEWS_GAP: Duration = ms(60);
/// Repeats are spread out, since losses come in bursts.
const REPEAT_GAP: Duration = ms(150);

pub(super) struct Pace {
    pub regular_at: Time,
    extra_at: Time,
    /// How many extra beacons are still wanted.
    owed: u32,
    sent: u32,
    last: Time,
    /// The time up to which the beacons so far have used the allowance.
    paid_until: Time,
}

impl Pace {
    pub fn new(now: Time) -> Self {
        let long_ago = Time::LONG_AGO;
        let (regular_at, extra_at) = (now, Time::NEVER);
        Self { regular_at, extra_at, owed: 0, sent: 0, last: long_ago, paid_until: long_ago }
    }

    pub fn deadline(&self) -> Time {
        self.regular_at.min(self.extra_at.max(self.paid_until + COST))
    }

    /// Asks for this many beacons soon.
    pub fn hurry(&mut self, now: Time, copies: u32) {
        self.owed = self.owed.max(copies);
        self.extra_at = self.extra_at.min(now.max(self.last + NEWS_GAP));
    }

    pub fn note_sent(&mut self, now: Time) {
        self.paid_until = self.paid_until.max(now - COST * BURST).min(now + COST * BURST) + COST;
        self.sent = self.sent.saturating_add(1);
        (self.last, self.owed) = (now, self.owed.saturating_sub(1));
        self.extra_at = match self.sent {
            ..=QUICK_BEACONS => now + QUICK_STEP * self.sent,
            _ if self.owed > 0 => now + REPEAT_GAP,
            _ => Time::NEVER,
        };
    }

    /// Jitter keeps neighbours from sending at the same moment for ever.
    pub fn plan_regular(&mut self, now: Time, gap: Duration, random: &mut Random) {
        self.regular_at = now + gap * (920 + random.below(161)) / 1000;
    }
}
