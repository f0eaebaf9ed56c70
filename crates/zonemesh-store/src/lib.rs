//! A fleet's store: its directory, its checkpoints, the avatars of players who are away, and
//! accounts. Games import the `zonemesh` crate with its `server` feature, not this one.
//!
//! It is SQLite in a file, or PostgreSQL by URL. Every statement is written once, in SQL that both
//! take, and all that users typed goes in as a parameter. A server reaches it only through a
//! [`Clerk`], on another thread, so the store is never on a tick's path.

mod accounts;
mod clerk;
mod directory;
mod error;
mod location;
mod login;
mod saves;
mod schema;

pub use accounts::{AccountName, Standing};
pub use clerk::Clerk;
pub use error::StoreError;
pub use location::Location;
pub use login::{Login, Policy, TokenKey};

use sqlx::AnyPool;
use zonemesh_core::hosting::Secret;

/// An open store.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    location: Location,
    inode: Option<u64>,
    secrets: [Secret; 2],
}

impl Store {
    /// Opens a game's store, and makes it if there is none. One that is damaged, from a newer
    /// release or of another game is refused and left as it is.
    pub async fn open(location: Location, game: &'static str) -> Result<Self, StoreError> {
        let pool = location.connect().await?;
        let secrets = schema::prepare(&pool, &location, game).await;
        match secrets {
            Ok(secrets) => Ok(Self { pool, inode: location.inode(), location, secrets }),
            Err(error) => {
                pool.close().await;
                Err(error)
            }
        }
    }

    /// Where it is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The secret in the fleet's tickets, and the one that only its servers have.
    pub fn secrets(&self) -> [Secret; 2] {
        self.secrets
    }

    /// SQLite would go on writing to a file that has no name, and all of that would be lost.
    fn check_in_place(&self) -> Result<(), StoreError> {
        let gone = || StoreError::Failed("its file has been moved, replaced or deleted".into());
        (self.location.inode() == self.inode).then_some(()).ok_or_else(gone)
    }

    /// Waits for what is under way, and closes the connections.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

fn random<const N: usize>() -> Result<[u8; N], StoreError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| StoreError::Failed(error.to_string()))?;
    Ok(bytes)
}

/// A column that must have this many bytes.
fn fixed<const N: usize>(bytes: Vec<u8>) -> Result<[u8; N], StoreError> {
    bytes.try_into().map_err(|_| StoreError::Damaged("a key has the wrong length".into()))
}
