//! The protocol of zonemesh. Games import the `zonemesh` crate, not this one.
//!
//! Nothing here does I/O, reads a clock or starts a thread. A driver supplies the time and
//! datagrams, and takes back datagrams, a deadline and events; the real network and the
//! simulator are two such drivers.
//!
//! Imports point one way: `codec` ← `world` ← `stream` ← `zone` and `save` ← `hosting`.

// The derive names the crate that games import.
extern crate self as zonemesh;

mod cache;
pub mod codec;
pub mod hosting;
pub mod planted;
pub mod save;
pub mod stream;
mod time;
pub mod world;
pub mod zone;

pub use codec::Replicated;
pub use glam::{self, Vec2, Vec3};
pub use time::Time;
pub use world::{EntityId, Game, NodeId};
pub use zonemesh_derive::Replicated;

/// What the code from `#[derive(Replicated)]` calls.
#[doc(hidden)]
pub mod __derive {
    pub use crate::codec::*;
    pub use glam::Vec2;
    pub use std::option::Option::{self, None, Some};
    pub use std::result::Result::{Err, Ok};
    pub use std::vec::Vec;
}
