//! The directory, changed by compare-and-swap. No lock is held while a server thinks, so one that is
//! paused holds nobody up.

use crate::{Store, StoreError};
use sqlx::AnyConnection;
use zonemesh_core::hosting::fleet::{Denial, Directory, Host, Petition};

async fn read(connection: &mut AnyConnection) -> Result<(i64, Directory), StoreError> {
    let query = sqlx::query_as("SELECT version, directory FROM zonemesh_fleet");
    let (version, bytes): (i64, Vec<u8>) = query.fetch_one(connection).await?;
    Ok((version, Directory::from_bytes(&bytes)?))
}

pub(crate) async fn change<T>(
    connection: &mut AnyConnection,
    edit: impl Fn(&mut Directory) -> T,
) -> Result<(Directory, T), StoreError> {
    loop {
        let (version, old) = read(connection).await?;
        let mut directory = old.clone();
        let outcome = edit(&mut directory);
        // A server that the fleet doesn't take leaves no trace.
        if directory == old {
            return Ok((directory, outcome));
        }
        let swap = sqlx::query(
            "UPDATE zonemesh_fleet SET version = $1 + 1, directory = $2 WHERE version = $1",
        );
        if swap
            .bind(version)
            .bind(directory.to_bytes())
            .execute(&mut *connection)
            .await?
            .rows_affected()
            == 1
        {
            return Ok((directory, outcome));
        }
    }
}

impl Store {
    /// The fleet's servers, zones and last cut.
    pub async fn directory(&self) -> Result<Directory, StoreError> {
        Ok(read(&mut *self.pool.acquire().await?).await?.1)
    }

    /// Applies a petition, and returns the directory as that has left it.
    pub async fn petition(
        &self,
        by: Host,
        petition: &Petition,
    ) -> Result<(Directory, Result<(), Denial>), StoreError> {
        self.check_in_place()?;
        change(&mut *self.pool.acquire().await?, |directory| directory.apply(by, petition)).await
    }
}
