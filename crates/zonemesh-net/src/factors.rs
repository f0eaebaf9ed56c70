//! What a game adds to a node's weight, and the weight that results.

use crate::weight::SIGNIFICANT;
use zonemesh_core::hosting::party::MAX_WEIGHT;

/// The share of its weight that a node loses at full mobility.
const MOBILITY_COST: f32 = 0.75;

/// What a game knows of a node's fitness to host, beyond its machine. The node's weight, measured
/// or given, is multiplied by `trust * (1 - 0.75 * mobility)`.
///
/// Each node states its own weight, so this guides honest nodes and doesn't bind a cheat. A value
/// out of range is clamped, and NaN counts as the worst.
///
/// ```
/// # use zonemesh_net::{Hosting, WeightFactors};
/// let on_foot = WeightFactors { mobility: 0.4, ..WeightFactors::default() };
/// let hosting = Hosting::party("school yard").weight_factors(on_foot);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightFactors {
    /// From 0, which never hosts, to 1, the default.
    pub trust: f32,
    /// From 0, the default, for a node that stays put, to 1 for one that is always on the move.
    pub mobility: f32,
}

impl Default for WeightFactors {
    fn default() -> Self {
        Self { trust: 1.0, mobility: 0.0 }
    }
}

impl WeightFactors {
    /// It rounds up, so that only a weight or a trust of 0 keeps a node from hosting.
    fn apply(self, weight: u8) -> u8 {
        let share = |value: f32, worst| if value.is_nan() { worst } else { value.clamp(0.0, 1.0) };
        let factor = share(self.trust, 0.0) * (1.0 - MOBILITY_COST * share(self.mobility, 1.0));
        (f32::from(weight) * factor).ceil() as u8
    }
}

/// Works out the weight that a node shows.
pub(crate) struct Scale {
    base: u8,
    is_measured: bool,
    factors: WeightFactors,
    shown: u8,
}

impl Scale {
    pub fn new(given: Option<u8>, factors: WeightFactors) -> Self {
        let base = given.unwrap_or_else(|| crate::weight::measure(None));
        Self { base, is_measured: given.is_none(), factors, shown: factors.apply(base) }
    }

    pub fn weight(&self) -> u8 {
        self.shown
    }

    pub fn measured(&self) -> Option<u8> {
        self.is_measured.then_some(self.base)
    }

    pub fn give(&mut self, weight: u8) {
        (self.base, self.is_measured) = (weight.min(MAX_WEIGHT), false);
        self.shown = self.factors.apply(self.base);
    }

    pub fn note_measurement(&mut self, weight: u8) {
        if self.measured().is_some_and(|before| before != weight) {
            (self.base, self.shown) = (weight, self.factors.apply(weight));
        }
    }

    /// A game may call this with a noisy reading in every frame, and each new weight costs a
    /// beacon, so a small change waits. The ends of the range are always reached.
    pub fn set_factors(&mut self, factors: WeightFactors) {
        self.factors = factors;
        let weight = factors.apply(self.base);
        let is_end = weight == 0 || weight == self.base || self.shown == 0;
        if is_end || weight.abs_diff(self.shown) >= SIGNIFICANT {
            self.shown = weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(base: u8, trust: f32, mobility: f32) -> u8 {
        Scale::new(Some(base), WeightFactors { trust, mobility }).weight()
    }

    #[test]
    fn only_no_trust_or_no_weight_keeps_a_node_from_hosting() {
        assert_eq!(
            [weight(80, 1.0, 0.0), weight(80, 0.5, 0.0), weight(80, 1.0, 1.0)],
            [80, 40, 20]
        );
        assert_eq!([weight(80, 0.0, 0.0), weight(0, 1.0, 0.0), weight(1, 0.01, 1.0)], [0, 0, 1]);
        assert_eq!([weight(80, f32::NAN, 0.0), weight(80, 9.0, -9.0)], [0, 80]);
    }

    #[test]
    fn noise_in_the_factors_leaves_the_weight_alone() {
        let mut scale = Scale::new(Some(80), WeightFactors::default());
        let weights = [0.5, 0.52, 0.48, 1.0].map(|mobility| {
            scale.set_factors(WeightFactors { trust: 1.0, mobility });
            scale.weight()
        });
        assert_eq!(weights, [50, 50, 50, 20]);
    }

    #[test]
    fn factors_apply_to_each_measurement_until_a_weight_is_given() {
        let mut scale = Scale::new(None, WeightFactors { trust: 0.5, mobility: 0.0 });
        scale.note_measurement(60);
        assert_eq!(scale.weight(), 30);
        scale.give(20);
        scale.note_measurement(90);
        assert_eq!(scale.weight(), 10);
    }
}
