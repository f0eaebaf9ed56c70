//! Why a store can't be used.

use zonemesh_core::save::SaveError;

/// Why a store can't be opened, or has failed at something. It never holds a password.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The text names neither a file nor a PostgreSQL database.
    #[error("{0}")]
    Location(&'static str),
    /// It can't be reached, read or written now.
    #[error("{0}")]
    Failed(String),
    /// It isn't a sound database.
    #[error("it is damaged, or no database: {0}")]
    Damaged(String),
    /// It is another program's SQLite file.
    #[error("it is another program's database")]
    Foreign,
    /// Its tables are those of a later release.
    #[error("it was written by a newer release of zonemesh (schema {0}; this one knows {known})", known = crate::schema::LATEST)]
    Newer(i64),
    /// Its game has another name.
    #[error("it is of another game, {theirs:?}; this is {ours:?}")]
    OtherGame {
        /// The store's.
        theirs: String,
        /// This build's.
        ours: &'static str,
    },
    /// A save in it can't be opened.
    #[error(transparent)]
    Save(#[from] SaveError),
    /// An account's name or password, or a token's key, is unusable.
    #[error("{0}")]
    Account(&'static str),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        /// SQLite's `SQLITE_CORRUPT` and `SQLITE_NOTADB`.
        const DAMAGED: [&str; 2] = ["11", "26"];
        match &error {
            sqlx::Error::Database(inner)
                if inner.code().is_some_and(|c| DAMAGED.contains(&&*c)) =>
            {
                Self::Damaged(inner.message().into())
            }
            sqlx::Error::Database(inner) => Self::Failed(inner.message().into()),
            sqlx::Error::PoolTimedOut => Self::Failed("the database doesn't answer".into()),
            sqlx::Error::Io(inner) => Self::Failed(inner.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
