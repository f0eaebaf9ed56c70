//! Runs zonemesh's own protocol code in virtual time, so that a test of a minute's play takes a
//! moment and the same seed gives the same run.
//!
//! - [`Sim`] is a party that a test directs: add players, crash them, cut links.
//! - [`faults`] directs one from a seed, then heals it and demands one world and progress.
//! - [`fleet`] has the same two for dedicated servers, their store and their players.
//! - [`election`] runs the election of servers alone, in a radio mesh that moves by [`mobility`].
//! - [`outing`] runs one on a moving radio mesh.
//! - [`Rig`] is one owner and its players, for measuring the stream.
//! - [`audit`](audit()) finds rules that aren't deterministic, or that lose changes to rounding.
//!
//! A [`Sim`] checks the party's guarantees after every step.

mod audit;
mod check;
pub mod election;
pub mod faults;
pub mod fleet;
mod machine;
pub mod mobility;
mod network;
pub mod outing;
mod queue;
mod radio;
mod rig;
mod sim;

pub use audit::{Flaws, audit};
pub use check::Violation;
pub use network::Conditions;
pub use radio::{Airtime, Topology};
pub use rig::{Rig, Traffic};
pub use sim::{PlayerNo, Sim};
pub use zonemesh_core::world::World;

use zonemesh_core::Game;
use zonemesh_core::stream::View;
use zonemesh_core::world::Random;
use zonemesh_core::zone::Intent;

/// A game that can play itself.
pub trait Bot: Game {
    /// Chooses an input from a view.
    fn play(view: &View<Self>, random: &mut Random) -> Self::Input;

    /// Perhaps chooses a command too.
    fn command(_view: &View<Self>, _random: &mut Random) -> Option<Self::Command> {
        None
    }

    /// The game's own invariant, which a simulation checks after every tick of a party, and in every
    /// checkpoint of a fleet.
    fn check(_world: &World<Self>) -> Result<(), String> {
        Ok(())
    }
}

type Play<G> = fn(&View<G>, &mut Random, &mut Intent<G>);

fn act<G: Bot>(view: &View<G>, random: &mut Random, intent: &mut Intent<G>) {
    intent.input(G::play(view, random));
    // A bot that is cut off piles up commands, and may lose some.
    _ = G::command(view, random).map(|command| intent.command(command));
}
