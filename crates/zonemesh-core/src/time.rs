//! The core's clock: whatever the driver says it is.

use serde::{Deserialize, Serialize};
use std::ops::{Add, Sub};
use std::time::Duration;

/// A moment on one node's clock, in microseconds. It never goes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(i64);

impl Time {
    /// When the clock started.
    pub const START: Self = Self(0);
    /// Before anything happened.
    pub const LONG_AGO: Self = Self(i64::MIN / 4);
    /// After everything that will happen.
    pub const NEVER: Self = Self(i64::MAX / 4);
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    #[inline]
    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros(span)))
    }
}

/// Zero if the right side is later.
impl Sub for Time {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

/// Without the 128-bit arithmetic of `as_micros`.
#[inline]
pub(crate) fn micros(span: Duration) -> i64 {
    (span.as_secs().min(1 << 40) * 1_000_000 + u64::from(span.subsec_micros())) as i64
}

pub(crate) const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}
