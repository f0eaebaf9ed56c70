//! A player's way through a gateway: whether it works, and whether its casts do.
//!
//! Until frames have come that way, uplinks go straight to the owner too, so a handoff leaves no
//! gap. A gateway that falls silent is asked, and then left.

use crate::Time;
use crate::time::ms;
use crate::world::NodeId;
use crate::zone::cast::{Keys, Reader};
use crate::zone::wire::Hearing;
use std::time::Duration;

/// A gateway whose frame is this late is asked, this often and for this long and a round trip.
const LATE: Duration = ms(20);
const ASK_EVERY: Duration = ms(15);
const ASK_FOR: Duration = ms(90);
/// A new gateway gets this long to deliver its first frame.
const TRY_FOR: Duration = ms(1500);

/// Casts are relied on after this many in a row have come in time, until none has for a while.
const TIMELY_CASTS: u8 = 3;
const CAST_SILENCE: Duration = ms(500);
/// A cast may come this long after the same frame by unicast. An access point holds casts back
/// for a tenth of a second when any of its stations saves power.
const CAST_DELAY: Duration = ms(15);
/// Casts are given up when more than this share of frames have needed a repair: beyond it, the
/// repairs cost more than the casts save.
const MAX_REPAIRED: f32 = 0.15;
/// For this long, and twice as long each time, up to sixteen times.
const CAST_BAN: Duration = ms(10_000);

/// A gateway that a player is to use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Choice {
    pub gateway: NodeId,
    pub round_trip: Duration,
    /// Its multicast may reach this player.
    pub listens: bool,
}

pub(super) struct Via {
    pub choice: Choice,
    period: Duration,
    /// Frames come this way.
    pub is_proven: bool,
    heard: Time,
    asked_at: Time,
    /// When the last new segment came.
    fed_at: Time,

    reader: Option<Reader>,
    /// Where the last timely cast came in, when, and how many there have been in a row.
    route: u8,
    cast_at: Time,
    timely: u8,
    repaired: f32,
    banned_until: Time,
    bans: u32,
}

impl Via {
    pub fn new(now: Time, choice: Choice, period: Duration) -> Self {
        let long_ago = Time::LONG_AGO;
        Self {
            choice,
            period,
            is_proven: false,
            heard: now,
            asked_at: long_ago,
            fed_at: long_ago,
            reader: None,
            route: 0,
            cast_at: long_ago,
            timely: 0,
            repaired: 0.0,
            banned_until: long_ago,
            bans: 0,
        }
    }

    fn overdue_at(&self) -> Time {
        self.heard + self.period + LATE
    }

    pub fn lost_at(&self) -> Time {
        let patience = if self.is_proven { ASK_FOR } else { TRY_FOR };
        self.overdue_at() + patience + self.choice.round_trip
    }

    pub fn next_question(&self) -> Time {
        if self.is_proven { self.overdue_at().max(self.asked_at + ASK_EVERY) } else { Time::NEVER }
    }

    /// What to tell the gateway with an uplink: how this player hears casts, and whether it wants
    /// a sign of life.
    pub fn wishes(&mut self, now: Time) -> (Hearing, bool) {
        let asks = now >= self.next_question();
        self.asked_at = if asks { now } else { self.asked_at };
        let hearing = if !self.choice.listens || now < self.banned_until {
            Hearing::Off
        } else if self.timely >= TIMELY_CASTS && now - self.cast_at < CAST_SILENCE {
            Hearing::On(self.route)
        } else {
            Hearing::Listening
        };
        (hearing, asks)
    }

    pub fn on_sign(&mut self, now: Time) {
        self.heard = now;
    }

    pub fn on_new_segment(&mut self, now: Time, is_repair: bool) {
        (self.is_proven, self.heard, self.fed_at) = (true, now, now);
        if self.timely >= TIMELY_CASTS {
            self.repaired += (f32::from(is_repair) - self.repaired) / 40.0;
            if self.repaired > MAX_REPAIRED {
                self.ban_casts(now);
            }
        }
    }

    pub fn tune(&mut self, keys: Keys) {
        if self.reader.as_ref().is_none_or(|reader| reader.keys != keys) {
            self.reader = Some(Reader::new(keys));
        }
    }

    pub fn read_cast(&mut self, datagram: &[u8]) -> Option<(u16, Vec<u8>)> {
        self.reader.as_mut().filter(|_| self.choice.listens)?.read(datagram)
    }

    /// Notes a cast whose frame has been taken in. `is_newest` unless a later frame came first.
    pub fn on_cast(&mut self, now: Time, route: u8, is_newest: bool) {
        if is_newest && now - self.fed_at <= CAST_DELAY {
            (self.route, self.cast_at, self.timely) = (route, now, self.timely.saturating_add(1));
        } else if now >= self.banned_until {
            self.ban_casts(now);
        }
    }

    fn ban_casts(&mut self, now: Time) {
        self.banned_until = now + CAST_BAN * (1 << self.bans.min(4));
        (self.bans, self.timely, self.repaired) = (self.bans + 1, 0, 0.0);
    }
}
