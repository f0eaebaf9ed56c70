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
//! | play | [`Node`], [`Hosting`], [`Scene`], [`View`] |
//! | show who hosts, or why play has stopped | [`Status`], [`Notice`] |
//! | see and steer the servers of a mesh | [`Mesh`], [`Rule`], [`Delivery`], [`WeightFactors`] |
//! | keep avatars, and open old saves | [`Keep`], [`Old`], [`Value`] |
//! | run dedicated servers | the `server` module, with the feature of that name |
//! | test under crashes and bad networks | [`sim`] |

pub use zonemesh_core::codec::{Misfit, Value};
pub use zonemesh_core::hosting::Mismatch;
pub use zonemesh_core::hosting::party::{
    Delivery, MAX_PLAYERS, Mesh, MeshSettings, PaperOptions, Rule, Station, UnknownRule,
};
pub use zonemesh_core::hosting::{
    CodeError, Failure, Member, Notice, Phase, Role, Status, TicketError,
};
pub use zonemesh_core::stream::{Departure, Scene, View};
pub use zonemesh_core::world::{
    Area, Audience, Bodies, Deal, Fault, Joining, Keep, Old, OldKind, Random, Refusal, SpaceId,
    Tick, Visibility,
};
pub use zonemesh_core::zone::NotSent;
pub use zonemesh_core::{EntityId, Game, NodeId, Replicated, Vec2, Vec3, glam};
pub use zonemesh_net::{
    Error, Hosting, Node, Relay, RelayError, SharedThread, Traffic, WeightFactors, own_addresses,
};

#[doc(hidden)]
pub use zonemesh_core::__derive;

/// What a program that takes guests shares with the library.
#[doc(hidden)]
pub mod __guests {
    pub use zonemesh_core::hosting::{Guesses, Source};
}

/// Dedicated servers, their store and their accounts.
///
/// ```no_run
/// # fn serve<MyGame: zonemesh::Game>() -> Result<(), zonemesh::Error> {
/// use zonemesh::server::{Server, Serving};
///
/// let server = Server::start::<MyGame>(Serving::new("data"), Default::default())?;
/// println!("Join with {}", server.ticket());
/// while !server.wait(std::time::Duration::MAX).is_over() {}
/// # Ok(()) }
/// ```
#[cfg(feature = "server")]
pub mod server {
    pub use zonemesh_core::hosting::fleet::{
        Area, Denial, Report, ServerFailure, ServerNotice, ServerPhase, ServerReport, Strategy,
        UnknownStrategy, ZoneLoad, ZoneReport,
    };
    pub use zonemesh_core::save::{Restored, SaveError};
    pub use zonemesh_core::world::ZoneId;
    pub use zonemesh_net::{Echo, Server, Serving};
    pub use zonemesh_store::{AccountName, Location, Login, Standing, Store, StoreError, TokenKey};
}

/// A game's own tests, in virtual time.
pub mod sim {
    pub use zonemesh_core::world::{Finding, Profile, Seat};
    pub use zonemesh_core::zone::Intent;
    pub use zonemesh_sim::*;
}

/// What nearly every game imports.
pub mod prelude {
    pub use crate::{
        Area, Audience, Deal, EntityId, Game, Hosting, Joining, Node, Refusal, Replicated, Scene,
        Tick, Vec2, Vec3, View, Visibility,
    };
}
