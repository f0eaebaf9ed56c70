//! Measures beacon loss from gaps in the count, and says how long a silence means absence.

/// The accepted chance of expiring a neighbour that is still there, for each beacon.
const DOUBT: f32 = 0.001;
pub(super) const LEAST_MISSES: u32 = 2;
const MOST_MISSES: u32 = 12;
/// The estimate looks back over about 200 beacons.
const DECAY: f32 = 0.995;
/// A longer gap is an outage, and says nothing of the link while it works.
const LONGEST_GAP: u8 = 12;
/// What is assumed of a link weighs as much as this many beacons.
const PRIOR_BEACONS: f32 = 20.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Loss {
    lost: f32,
    sent: f32,
}

impl Loss {
    /// Notes a beacon that came after `skipped` that didn't.
    pub fn record(&mut self, skipped: u8) {
        if skipped <= LONGEST_GAP {
            self.lost = self.lost * DECAY + f32::from(skipped);
            self.sent = self.sent * DECAY + f32::from(skipped) + 1.0;
        }
    }

    /// The share lost, which is near `prior` until enough has been measured.
    pub fn share(&self, prior: f32) -> f32 {
        (self.lost + prior * PRIOR_BEACONS) / (self.sent + PRIOR_BEACONS)
    }
}

/// How many beacons in a row are hardly ever all lost.
pub(super) fn misses(share: f32) -> u32 {
    let (mut misses, mut chance) = (LEAST_MISSES, share * share);
    while chance > DOUBT && misses < MOST_MISSES {
        (misses, chance) = (misses + 1, chance * share);
    }
    misses
}
