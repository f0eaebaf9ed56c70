//! Where the nodes of a radio mesh are at each moment: in a [`Scenario`], or by an ns-2 file.
//!
//! ```
//! use std::time::Duration;
//! use zonemesh_sim::mobility::Scenario;
//!
//! let school = Scenario::SCHOOL35;
//! let places = school.movement(1, Scenario::DURATION).positions(Duration::from_secs(60));
//! assert_eq!(places.len(), school.players + school.supporting);
//! ```

mod ns2;
mod scenario;

pub use ns2::{Ns2Error, Ns2Problem};
pub use scenario::{Scenario, UnknownScenario};

use std::time::Duration;
use zonemesh_core::Vec2;
use zonemesh_core::glam::DVec2;

/// The paths of some nodes, in metres. A node stays where its path ends.
#[derive(Clone, Debug, PartialEq)]
pub struct Movement {
    paths: Vec<Path>,
}

impl Movement {
    /// How many nodes there are.
    pub fn nodes(&self) -> usize {
        self.paths.len()
    }

    /// Where every node is. In a scenario the players come first.
    pub fn positions(&self, at: Duration) -> Vec<Vec2> {
        self.paths.iter().map(|path| path.position(at.as_secs_f64()).as_vec2()).collect()
    }

    /// When the last order to move is given.
    pub fn last_order(&self) -> Duration {
        let starts = self.paths.iter().filter_map(|path| path.legs.last()).map(|leg| leg.start_s);
        Duration::from_secs_f64(starts.fold(0.0, f64::max))
    }
}

/// Legs are in order of their start, and each cuts the one before it short.
#[derive(Clone, Debug, PartialEq)]
struct Path {
    origin: DVec2,
    legs: Vec<Leg>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Leg {
    start_s: f64,
    from: DVec2,
    to: DVec2,
    speed_m_s: f64,
}

impl Path {
    fn standing_at(origin: DVec2) -> Self {
        Self { origin, legs: Vec::new() }
    }

    fn position(&self, at_s: f64) -> DVec2 {
        let begun = &self.legs[..self.legs.partition_point(|leg| leg.start_s <= at_s)];
        begun.last().map_or(self.origin, |leg| {
            leg.from.move_towards(leg.to, leg.speed_m_s * (at_s - leg.start_s))
        })
    }

    /// Returns when the node arrives.
    fn head_for(&mut self, start_s: f64, to: DVec2, speed_m_s: f64) -> f64 {
        let from = self.position(start_s);
        self.legs.push(Leg { start_s, from, to, speed_m_s });
        start_s + from.distance(to) / speed_m_s
    }

    fn jump(&mut self, start_s: f64, to: DVec2) {
        self.legs.push(Leg { start_s, from: to, to, speed_m_s: 0.0 });
    }
}
