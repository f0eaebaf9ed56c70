//! The tables, and the steps that bring an older store up to them.
//!
//! Invariant: nothing is written until the store is known to be sound, ours, and not newer.

use crate::{Location, StoreError, fixed, random};
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection};
use zonemesh_core::hosting::Secret;
use zonemesh_core::hosting::fleet::Directory;

/// Step `n` leads from schema `n` to the next. A step that has been released never changes.
const STEPS: [&str; 1] = [include_str!("schema/1.sql")];
pub(crate) const LATEST: i64 = STEPS.len() as i64;

/// Returns the store's secrets.
pub(crate) async fn prepare(
    pool: &AnyPool,
    location: &Location,
    game: &'static str,
) -> Result<[Secret; 2], StoreError> {
    let mut connection = pool.acquire().await?;
    if location.file().is_some() {
        let verdict: String =
            sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut *connection).await?;
        if verdict != "ok" {
            return Err(StoreError::Damaged(verdict.replace('\n', " ")));
        }
    }
    if version(&mut connection, location, game).await? < LATEST {
        if location.file().is_some() {
            // So that reading never waits for another server's checkpoint.
            sqlx::query("PRAGMA journal_mode = WAL").execute(&mut *connection).await?;
        }
        let mut transaction = connection.begin_with(location.begin_alone()).await?;
        migrate(&mut transaction, location, game).await?;
        transaction.commit().await?;
    }
    let query = sqlx::query_as("SELECT secret, servers_secret FROM zonemesh_fleet");
    let (secret, servers_secret) = query.fetch_one(&mut *connection).await?;
    Ok([fixed(secret)?, fixed(servers_secret)?].map(Secret::from_bytes))
}

/// 0 for a store that is new.
async fn version(
    connection: &mut AnyConnection,
    location: &Location,
    game: &'static str,
) -> Result<i64, StoreError> {
    let tables: Vec<String> =
        sqlx::query_scalar(location.list_tables()).fetch_all(&mut *connection).await?;
    if !tables.iter().any(|table| table == "zonemesh_fleet") {
        // A PostgreSQL database may well be shared with the studio's other tables.
        return if tables.is_empty() || location.file().is_none() {
            Ok(0)
        } else {
            Err(StoreError::Foreign)
        };
    }
    let row: Option<(i64, String)> =
        sqlx::query_as("SELECT schema_version, game FROM zonemesh_fleet")
            .fetch_optional(connection)
            .await?;
    match row.ok_or_else(|| StoreError::Damaged("its first row is missing".into()))? {
        (version, _) if version > LATEST => Err(StoreError::Newer(version)),
        (_, theirs) if theirs != game => Err(StoreError::OtherGame { theirs, ours: game }),
        (version, _) => Ok(version),
    }
}

async fn migrate(
    connection: &mut AnyConnection,
    location: &Location,
    game: &'static str,
) -> Result<(), StoreError> {
    let from = version(connection, location, game).await?;
    for step in STEPS.iter().skip(from.max(0) as usize) {
        let step = AssertSqlSafe(step.replace("BYTES", location.bytes_type()));
        sqlx::raw_sql(step).execute(&mut *connection).await?;
    }
    if from == 0 {
        sqlx::query("INSERT INTO zonemesh_fleet VALUES (0, $1, $2, $3, 0, $4)")
            .bind(game)
            .bind(random::<16>()?.to_vec())
            .bind(random::<16>()?.to_vec())
            .bind(Directory::default().to_bytes())
            .execute(&mut *connection)
            .await?;
    }
    sqlx::query("UPDATE zonemesh_fleet SET schema_version = $1")
        .bind(LATEST)
        .execute(connection)
        .await?;
    Ok(())
}
