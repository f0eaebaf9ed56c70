//! A dedicated server's settings.

use crate::Relay;
use std::net::SocketAddr;
use std::path::PathBuf;
use zonemesh_core::hosting::fleet::Strategy;
use zonemesh_store::{Location, Login, Policy};

/// How a [`Server`](crate::Server) is to run. Mistakes in it are reported by `Server::start`.
#[derive(Clone)]
#[must_use]
pub struct Serving {
    pub(super) data_dir: PathBuf,
    pub(super) store: Option<Location>,
    pub(super) bind: Option<SocketAddr>,
    pub(super) public: Vec<SocketAddr>,
    pub(super) relays: Vec<String>,
    pub(super) capacity: u32,
    pub(super) queue: u32,
    pub(super) strategy: Strategy,
    pub(super) policy: Policy,
    pub(super) door: Option<String>,
}

impl Serving {
    /// How many players a server takes unless it is told otherwise.
    pub const CAPACITY: u32 = 1000;
    /// How many more may wait.
    pub const QUEUE: u32 = 10_000;

    /// A server that keeps its key in this folder. Servers that run at once each get their own.
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        let (store, bind, public, relays, strategy, policy, door) = Default::default();
        let (data_dir, capacity, queue) = (data_dir.into(), Self::CAPACITY, Self::QUEUE);
        Self { data_dir, store, bind, public, relays, capacity, queue, strategy, policy, door }
    }

    /// Where the world and the accounts are. The default is `world.db` in the data folder.
    pub fn store(self, location: Location) -> Self {
        Self { store: Some(location), ..self }
    }

    /// Where the store is, with that default.
    pub fn location(&self) -> Location {
        self.store.clone().unwrap_or_else(|| self.data_dir.join("world.db").into())
    }

    /// The only address to use. The default is every adapter. With port 0, as by default, the server
    /// takes the port that it had last time if that is free, so that its tickets go on working.
    pub fn bind(self, addr: impl Into<SocketAddr>) -> Self {
        Self { bind: Some(addr.into()), ..self }
    }

    /// An address at which players reach the server and that no adapter has, as behind a cloud's NAT.
    /// Port 0 stands for the one that is bound.
    pub fn public_address(mut self, addr: impl Into<SocketAddr>) -> Self {
        self.public.push(addr.into());
        self
    }

    /// As [`Hosting::relay`](crate::Hosting::relay). All servers of a fleet need the same relays.
    pub fn relay(mut self, address: impl Into<String>) -> Self {
        self.relays.push(address.into());
        self
    }

    /// As [`Hosting::public_relays`](crate::Hosting::public_relays).
    pub fn public_relays(mut self) -> Self {
        self.relays.extend(Relay::public().iter().map(Relay::to_string));
        self
    }

    /// How many players it takes. A fleet takes the sum, or the game's `max_players` if that is less.
    pub fn capacity(self, players: u32) -> Self {
        Self { capacity: players, ..self }
    }

    /// How many more may wait for a place. Any beyond that are refused.
    pub fn queue(self, players: u32) -> Self {
        Self { queue: players, ..self }
    }

    /// How the world is shared out among servers.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// How players say who they are. Any server may come to let players in, so give all the same.
    pub fn login(mut self, login: Login) -> Self {
        self.policy.login = login;
        self
    }

    /// Lets only accounts on the store's allow list play.
    pub fn allow_list(mut self) -> Self {
        self.policy.allow_list = true;
        self
    }

    /// As [`Hosting::door`](crate::Hosting::door).
    pub fn door(self, url: impl Into<String>) -> Self {
        Self { door: Some(url.into()), ..self }
    }
}
