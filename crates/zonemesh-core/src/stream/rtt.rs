//! A running estimate of a round trip and its jitter, with the gains of RFC 6298.

use crate::time::{micros, ms};
use std::time::Duration;

/// In microseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rtt {
    mean: Option<u32>,
    deviation: u32,
}

impl Rtt {
    const UNMEASURED: u32 = 100_000;
    const LONGEST: Duration = Duration::from_secs(5);

    /// Like `sample`, but assumes no jitter until it has seen some.
    #[inline]
    pub fn sample_hopefully(&mut self, trip: Duration) {
        let is_first = self.mean.is_none();
        self.sample(trip);
        if is_first {
            self.deviation = 0;
        }
    }

    #[inline]
    pub fn sample(&mut self, trip: Duration) {
        let trip = micros(trip.min(Self::LONGEST)) as u32;
        let Some(mean) = self.mean else {
            (self.mean, self.deviation) = (Some(trip), trip / 4);
            return;
        };
        // One stall at either end says little about the path.
        let trip = trip.min(2 * (mean + 4 * self.deviation) + ms(20).as_micros() as u32);
        self.deviation = (3 * self.deviation + mean.abs_diff(trip)) / 4;
        self.mean = Some((7 * mean + trip) / 8);
    }

    #[inline]
    pub fn mean(&self) -> Duration {
        Duration::from_micros(self.mean.unwrap_or(Self::UNMEASURED).into())
    }

    /// How much longer than the mean a round trip may take.
    #[inline]
    pub fn jitter(&self) -> Duration {
        Duration::from_micros((4 * self.deviation).into())
    }

    /// The time after which an answer is overdue.
    #[inline]
    pub fn limit(&self) -> Duration {
        Duration::from_micros((self.mean.unwrap_or(Self::UNMEASURED) + 4 * self.deviation).into())
    }
}
