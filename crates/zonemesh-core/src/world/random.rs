//! Seeded randomness that is the same on every platform.

use glam::Vec2;
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;
use std::ops::Range;

/// A source of random numbers. Equal seeds give equal numbers on every machine.
#[derive(Clone, Debug)]
pub struct Random(Pcg64Mcg);

impl Random {
    /// A source for use outside the rules, such as in a bot or a test.
    pub fn new(seed: u64) -> Self {
        Self::mixed([seed, 0, 0])
    }

    /// Near seeds must give unrelated numbers, so each word goes through SplitMix64.
    pub(crate) fn mixed(words: [u64; 3]) -> Self {
        let mix = |word: u64| {
            let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            word ^ word >> 31
        };
        let high = words.into_iter().fold(0, |state, word| mix(state ^ word));
        Self(Pcg64Mcg::new(u128::from(high) << 64 | u128::from(mix(high))))
    }

    /// A source that tells nothing about `key`, nor about one made from other words.
    pub(crate) fn keyed(key: &[u8; 32], words: [u64; 3]) -> Self {
        let hash = blake3::keyed_hash(key, words.map(u64::to_le_bytes).as_flattened());
        Self(Pcg64Mcg::new(u128::from_le_bytes(std::array::from_fn(|i| hash.as_bytes()[i]))))
    }

    /// Any `u64`.
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A whole number from zero up to, and not including, `limit`. Zero if `limit` is zero.
    pub fn below(&mut self, limit: u32) -> u32 {
        ((u128::from(self.bits()) * u128::from(limit)) >> 64) as u32
    }

    /// A number from the start of `range` to its end.
    pub fn range(&mut self, range: Range<f32>) -> f32 {
        let share = (self.bits() >> 40) as f32 / (1 << 24) as f32;
        range.start + share * (range.end - range.start)
    }

    /// True with this probability.
    pub fn chance(&mut self, probability: f32) -> bool {
        self.range(0.0..1.0) < probability
    }

    /// A vector of length one.
    pub fn direction(&mut self) -> Vec2 {
        Vec2::from_angle(self.range(0.0..std::f32::consts::TAU))
    }

    /// A point in the square that has `range` on both axes.
    pub fn point(&mut self, range: Range<f32>) -> Vec2 {
        Vec2::new(self.range(range.clone()), self.range(range))
    }
}
