//! The work that a server has its driver do at the store, and what comes of it.

use super::{Cut, Denial, Directory, Host, Petition};
use crate::save::{Restored, Save, Snapshot};
use crate::world::{EntityId, Epoch, Game, NodeId, Refusal};
use serde::{Deserialize, Serialize};
use std::fmt;

/// How a player says who it is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Credentials {
    /// By its node's key alone.
    #[default]
    Device,
    /// By an account's name and password.
    Password {
        /// The name.
        name: String,
        /// The password.
        password: String,
    },
    /// By a JSON Web Token from the studio's login service.
    Token(String),
}

impl Credentials {
    /// The most bytes in a name and a password together, or in a token.
    pub const MAX_BYTES: usize = 8000;
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Credentials(..)")
    }
}

/// Who a player has turned out to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// For a device, its key.
    pub id: NodeId,
    /// Rises with each login. The server sets it, and a store leaves it at 0.
    pub login: u64,
    /// The name that it must play under, if any.
    pub name: Option<String>,
}

/// Checkpoints to write, in one transaction.
pub struct Checkpoint<G: Game> {
    /// Who writes them.
    pub by: Host,
    /// That of the first zone among them.
    pub epoch: Epoch,
    /// The number of the cut that they are for.
    pub cut: u64,
    /// The zones.
    pub snapshots: Vec<Snapshot<G>>,
    /// Set if the other zones have written theirs, so that these make the cut whole. Then the
    /// avatars are written too, and nothing is unless the directory grants this.
    pub completes: Option<Petition>,
}

/// Work for the store. `Load`, `Save`, `Shelf` and `Fetch` must be done, and answered, in order.
/// Every errand must be answered, if only with a failure.
pub enum Errand<G: Game> {
    /// Apply this to the directory.
    Petition(Host, Petition),
    /// Open the last cut, without its avatars and their mail.
    Load,
    /// Write these.
    Save(Box<Checkpoint<G>>),
    /// List the avatars that are put away, for the owner of this epoch.
    Shelf(Epoch),
    /// Read an account's avatar and its mail, for the owner of this epoch.
    Fetch(Epoch, NodeId),
    /// Find out who this node is, and whether it may play.
    Login(NodeId, Credentials),
    /// Find those of these accounts that may no longer play.
    Vet(Vec<NodeId>),
}

/// The last cut and its world, if there is one.
pub type Loaded<G> = Option<(Cut, Restored<G>)>;

/// An avatar in the store: its account, its id, and how many effects wait for it.
pub type Shelved = (NodeId, EntityId, u32);

/// What has come of an errand. The outer error is the store's failure, in words.
#[allow(missing_docs)]
pub enum Reply<G: Game> {
    Petition(Result<(Directory, Result<(), Denial>), String>),
    Load(Result<Result<Box<Loaded<G>>, crate::save::SaveError>, String>),
    Save { epoch: Epoch, cut: u64, outcome: Result<Result<(), Denial>, String> },
    Shelf(Epoch, Result<Vec<Shelved>, String>),
    Fetch(Epoch, NodeId, Result<Save, String>),
    Login(NodeId, Result<Result<Account, Refusal>, String>),
    Vet(Result<Vec<(NodeId, Refusal)>, String>),
}
