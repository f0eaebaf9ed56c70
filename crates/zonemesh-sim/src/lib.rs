//! Runs zonemesh's own protocol code in virtual time, so that a test of a minute's play takes a
//! moment and the same seed gives the same run.
//!
//! - [`Sim`] is a party that a test directs: add players, crash them, cut links.
//! - [`faults`] directs one from a seed, then heals it and demands one world and progress.
//! - [`Rig`] is one owner and its players, for measuring the stream.
//!
//! A [`Sim`] checks the party's guarantees after every step.

mod check;
pub mod faults;
mod machine;
mod network;
mod rig;
mod sim;

pub use check::Violation;
pub use network::Conditions;
pub use rig::{Rig, Traffic};
pub use sim::{PlayerNo, Sim};
pub use zonemesh_core::world::World;

use zonemesh_core::Game;
use zonemesh_core::stream::View;
use zonemesh_core::world::Random;

/// A game that can play itself.
pub trait Bot: Game {
    /// Chooses an input from a view.
    fn play(view: &View<Self>, random: &mut Random) -> Self::Input;

    /// The game's own invariant, which a simulation checks after every tick.
    fn check(_world: &World<Self>) -> Result<(), String> {
        Ok(())
    }
}
