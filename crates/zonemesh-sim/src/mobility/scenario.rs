//! The six settings in which Wellnitz and Wolf tried their election, by random waypoint.

use super::{Movement, Path};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;
use zonemesh_core::glam::DVec2;
use zonemesh_core::world::Random;

/// Nodes that walk from one random point of a rectangle to the next, without a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    /// What `sim election --scenario` calls it.
    pub name: &'static str,
    /// The nodes that play. They have the lowest numbers.
    pub players: usize,
    /// The nodes that only route.
    pub supporting: usize,
    /// The players that never move.
    pub seated: usize,
    /// The sides of the rectangle.
    pub area_m: [f32; 2],
    /// Two nodes hear each other up to this far apart.
    pub range_m: f32,
    /// Each walk has a speed drawn evenly from zero to this.
    pub top_speed_m_s: f32,
}

impl Scenario {
    /// A school break, which is how long the paper's runs last.
    pub const DURATION: Duration = Duration::from_secs(900);

    /// A small school yard.
    pub const SCHOOL15: Self = Self {
        name: "school15",
        players: 10,
        supporting: 5,
        seated: 0,
        area_m: [400.0, 400.0],
        range_m: 250.0,
        top_speed_m_s: 2.0,
    };
    /// A large school yard.
    pub const SCHOOL35: Self = Self {
        name: "school35",
        players: 25,
        supporting: 10,
        area_m: [800.0; 2],
        ..Self::SCHOOL15
    };
    /// A short train, in which half the players sit.
    pub const TRAIN15: Self =
        Self { name: "train15", seated: 5, area_m: [240.0, 5.0], range_m: 40.0, ..Self::SCHOOL15 };
    /// A long train, in which half the players sit.
    pub const TRAIN35: Self =
        Self { name: "train35", seated: 12, area_m: [450.0, 5.0], range_m: 40.0, ..Self::SCHOOL35 };
    /// Few players who move fast. The paper gives no area; this one fits its tables best.
    pub const STRESS10: Self = Self { name: "stress10", players: 10, ..Self::STRESS25 };
    /// More players who move fast.
    pub const STRESS25: Self =
        Self { name: "stress25", supporting: 0, top_speed_m_s: 10.0, ..Self::SCHOOL35 };

    /// In the order of the paper's tables.
    pub const ALL: [Self; 6] = [
        Self::SCHOOL15,
        Self::TRAIN15,
        Self::STRESS10,
        Self::SCHOOL35,
        Self::TRAIN35,
        Self::STRESS25,
    ];

    /// The paths of the players and then the supporting nodes, for at least `duration`. A longer
    /// one with the same seed starts in the same way.
    pub fn movement(&self, seed: u64, duration: Duration) -> Movement {
        let mut seeds = Random::new(seed);
        let paths = (0..self.players + self.supporting).map(|node| {
            let duration = if node < self.seated { Duration::ZERO } else { duration };
            self.wander(duration, &mut Random::new(seeds.bits()))
        });
        Movement { paths: paths.collect() }
    }

    fn wander(&self, duration: Duration, random: &mut Random) -> Path {
        let point = |random: &mut Random| {
            DVec2::from(self.area_m.map(|side| f64::from(random.range(0.0..side))))
        };
        let mut path = Path::standing_at(point(random));
        let mut at_s = 0.0;
        while at_s < duration.as_secs_f64() {
            let speed = random.range(0.0..self.top_speed_m_s).max(f32::EPSILON);
            // A walk takes some time even in an area with no size.
            at_s = path.head_for(at_s, point(random), speed.into()).max(at_s + 0.1);
        }
        path
    }
}

/// A text that names no [`Scenario`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no scenario is called {0:?}: use one of {all}", all = Scenario::ALL.map(|it| it.name).join(", "))]
pub struct UnknownScenario(String);

impl FromStr for Scenario {
    type Err = UnknownScenario;

    fn from_str(name: &str) -> Result<Self, UnknownScenario> {
        let found = Self::ALL.into_iter().find(|scenario| scenario.name == name);
        found.ok_or_else(|| UnknownScenario(name.to_owned()))
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}
