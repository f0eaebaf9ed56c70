//! Multiplayer games that need no fixed host. Write the rules once, as a [`Game`]; whoever is
//! there runs them, and the game survives anyone leaving.
//!
//! ```no_run
#![doc = include_str!("../examples/minimal.rs")]
//! ```
//!
//! | To | See |
//! |---|---|
//! | write the rules | [`Game`], [`Tick`], [`Area`], [`Replicated`](trait@Replicated) |
//! | play | [`Node`], [`Hosting`], [`View`] |
//! | show who hosts, or why play has stopped | [`Status`], [`Event`] |
//! | test under crashes and bad networks | [`sim`] |

pub use zonemesh_core::hosting::Mismatch;
pub use zonemesh_core::hosting::party::{
    CodeError, Event, Failure, Member, Phase, Role, Status, TicketError,
};
pub use zonemesh_core::stream::{Departure, View};
pub use zonemesh_core::world::{Area, Deal, Fault, Joining, Random, Refusal, Tick};
pub use zonemesh_core::zone::InputTooLarge;
pub use zonemesh_core::{EntityId, Game, NodeId, Replicated, Vec2, Vec3, glam};
pub use zonemesh_net::{Error, Hosting, Node};

#[doc(hidden)]
pub use zonemesh_core::__derive;

/// A game's own tests, in virtual time.
pub mod sim {
    pub use zonemesh_core::world::{Profile, Seat};
    pub use zonemesh_sim::*;
}

/// What nearly every game imports.
pub mod prelude {
    pub use crate::{
        Area, Deal, EntityId, Game, Hosting, Joining, Node, Refusal, Replicated, Tick, Vec2, View,
    };
}
