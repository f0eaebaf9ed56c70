//! The fleet hosting: dedicated servers, one or many, run a world for players who only play.
//!
//! The store is the arbiter. It holds the [`Directory`], which says who is enrolled and who owns
//! and stands by for each zone, and each change to that is one compare-and-swap. A [`Server`] asks
//! its driver for that, and for all other work at the store, by [`Errand`]s; it never waits for one.
//! A player's end is a [`Client`].

mod balance;
mod client;
mod directory;
mod errand;
mod server;
#[cfg(test)]
mod tests;
mod words;

pub use balance::{Strategy, UnknownStrategy};
pub use client::Client;
pub use directory::{Cut, Denial, Directory, Enrolment, Grant, Host, Petition};
pub use errand::{Account, Checkpoint, Credentials, Errand, Loaded, Reply, Shelved};
pub use server::{
    Area, Config, LEASE, Report, Server, ServerFailure, ServerNotice, ServerPhase, ServerReport,
    ZoneLoad, ZoneReport,
};
