//! Runs the zonemesh protocol over real sockets. Games import the `zonemesh` crate, not this one.
//!
//! A [`Node`] is a handle to a thread that owns the sockets and the protocol. The game's loop
//! and that thread share one mailbox, and neither waits for the other.

#[cfg(panic = "abort")]
compile_error!(
    "zonemesh catches panics in a game's hooks, so that one bug can't end host after host: \
     remove `panic = \"abort\"` from the profile in Cargo.toml"
);

mod adapters;
mod complaints;
mod driver;
mod error;
mod factors;
mod folder;
mod guests;
mod hosting;
mod identity;
mod inbox;
mod mailbox;
mod members;
mod multicast;
mod node;
mod pump;
mod relay;
mod saves;
#[cfg(feature = "server")]
mod server;
mod setups;
mod thread;
mod traffic;
mod transport;
mod weight;

pub use error::Error;
pub use factors::WeightFactors;
pub use guests::own_addresses;
pub use hosting::Hosting;
pub use node::Node;
pub use relay::{Relay, RelayError};
#[cfg(feature = "server")]
pub use server::{Echo, Server, Serving};
pub use thread::SharedThread;
pub use traffic::Traffic;

/// Bytes from the operating system's generator.
fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::system("get random numbers", error))?;
    Ok(bytes)
}
