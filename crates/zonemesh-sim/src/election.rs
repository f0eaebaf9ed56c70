//! Runs the election alone in a radio mesh, and measures how well it covers the players.
//!
//! Each player is a real [`Neighbourhood`](zonemesh_core::hosting::party::Neighbourhood), and they
//! exchange sealed bytes. A packet reaches whoever is in range 2 ms later, and each of them loses
//! it independently. There are no collisions, and no game traffic. Supporting nodes run none of
//! our code, so they play no part here.
//!
//! ```
//! use std::time::Duration;
//! use zonemesh_sim::election::{Mesh, Trial};
//! use zonemesh_sim::mobility::Scenario;
//!
//! let mesh = Mesh::Scenario(Scenario::SCHOOL15);
//! let trial = Trial { duration: Duration::from_secs(60), ..Trial::default() };
//! assert!(trial.run(&mesh, 1).one_hop > Some(0.9));
//! ```

mod air;
mod mesh;
mod outcome;

pub use mesh::{Graph, Links, Mesh};
pub use outcome::Outcome;
pub use zonemesh_core::hosting::party::{PaperOptions, Rule};

use crate::mobility::Scenario;
use air::Air;
use outcome::Meter;
use std::time::Duration;
use zonemesh_core::Time;
use zonemesh_core::world::Random;

/// Nodes move, and roles are looked at, in steps of this long.
const STEP: Duration = Duration::from_millis(100);

/// How to run an election.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// The rule of every player.
    pub rule: Rule,
    /// The share of beacons and replies that each receiver loses.
    pub loss: f32,
    /// It should be well over [`WARM_UP`](Self::WARM_UP).
    pub duration: Duration,
}

impl Default for Trial {
    fn default() -> Self {
        Self { rule: Rule::default(), loss: 0.0, duration: Scenario::DURATION }
    }
}

impl Trial {
    /// Each player starts at a random moment within this time.
    pub const START_WITHIN: Duration = Duration::from_secs(5);
    /// Averages over time leave out this much.
    pub const WARM_UP: Duration = Duration::from_secs(15);

    /// Runs once. The seed decides paths, weights and starts in the same way under every rule.
    pub fn run(&self, mesh: &Mesh, seed: u64) -> Outcome {
        let mut random = Random::new(!seed);
        let weights = mesh.weights(&mut random);
        let mut terrain = mesh.terrain(seed, self.duration);
        let mut air = Air::new(self, &weights, random);
        let mut meter = Meter::new(weights);
        let mut elapsed = Duration::ZERO;
        while elapsed < self.duration {
            terrain.move_to(elapsed);
            elapsed += STEP;
            air.run_until(Time::START + elapsed, &terrain.links);
            meter.observe(elapsed, &air, &terrain.links);
        }
        meter.finish(elapsed, &air, terrain)
    }
}
