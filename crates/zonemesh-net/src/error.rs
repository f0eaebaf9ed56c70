//! Why a node can't start, or has stopped.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use zonemesh_core::hosting::{CodeError, Failure, TicketError};

/// Why a node can't start, or has stopped. Its text names the cause and what to do.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The party code is unusable.
    #[error(transparent)]
    Code(#[from] CodeError),
    /// The ticket is unusable.
    #[error(transparent)]
    Ticket(#[from] TicketError),
    /// A relay's address is unusable.
    #[error(transparent)]
    Relay(#[from] crate::RelayError),
    /// A setting of the [`Hosting`](crate::Hosting) is out of range.
    #[error("{0}")]
    Setting(&'static str),
    /// Another program has the port.
    #[error("UDP port {} is in use on {}: stop the program that has it, or bind port 0 for any free one", .0.port(), .0.ip())]
    PortInUse(SocketAddr),
    /// The address to bind isn't one of this machine's.
    #[error("can't bind {0}: this machine has no such address")]
    NoSuchAddress(SocketAddr),
    /// Another program has the port on which parties are found, and won't share it.
    #[error(
        "UDP port {0}, on which parties are found, is in use: stop the program that has it, or join by ticket"
    )]
    BeaconPortInUse(u16),
    /// The identity can't be read or written.
    #[error("can't use the identity in {path:?}: {problem}")]
    Identity {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: io::Error,
    },
    /// A party's save can't be opened. It is left as it is.
    #[error("can't open the save {path:?}, which is left as it is: {problem}")]
    Save {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A server's store can't be opened. It is left as it is.
    #[cfg(feature = "server")]
    #[error("can't open the store {location}: {problem}")]
    Store {
        /// The file, or the database without its password.
        location: String,
        /// What is wrong with it.
        problem: zonemesh_store::StoreError,
    },
    /// A server gave up after it had started.
    #[cfg(feature = "server")]
    #[error(transparent)]
    Server(#[from] zonemesh_core::hosting::fleet::ServerFailure),
    /// The operating system refused something else.
    #[error("can't {action}: {problem}")]
    System {
        /// What was tried.
        action: &'static str,
        /// The system's answer.
        problem: String,
    },
    /// The node gave up after it had started.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// The node has left its game.
    #[error("the node has left the game")]
    Left,
}

/// `main` prints an error this way, and a player should read the text.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn system(action: &'static str, problem: impl std::fmt::Display) -> Self {
        Self::System { action, problem: format!("{problem:#}") }
    }
}
