//! Where a store is, and how to connect to it. All that differs between the databases is here.

use crate::StoreError;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyPool, ConnectOptions, Connection};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

/// One each for petitions, saves and logins, and one to spare.
const CONNECTIONS: u32 = 4;
const CONNECT_WITHIN: Duration = Duration::from_secs(3);

/// A SQLite file or a PostgreSQL database. It displays without its password.
#[derive(Clone)]
pub struct Location(Place);

#[derive(Clone)]
enum Place {
    File(PathBuf),
    Postgres(Box<AnyConnectOptions>),
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self(Place::File(path))
    }
}

const MALFORMED: StoreError = StoreError::Location(
    "the store's URL is malformed: it should look like postgres://user:password@host/database",
);

/// Taken as a path, such a text would open an empty world, and show a password in the logs.
fn is_meant_for_postgres(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["postgres:", "postgresql:", "postgres//", "postgresql//", "host=", "dbname=", "password="]
        .iter()
        .any(|sign| text.contains(sign))
}

/// A `postgres://` or `postgresql://` URL, or else a file's path.
impl FromStr for Location {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        match text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            None if text.is_empty() => Err(StoreError::Location("the store's path is empty")),
            None if text.starts_with('~') => Err(StoreError::Location(
                "the store's path starts with ~, which only a shell expands: give it in full",
            )),
            None if is_meant_for_postgres(text) => Err(MALFORMED),
            None => Ok(PathBuf::from(text).into()),
            Some("postgres" | "postgresql") => {
                Ok(Self(Place::Postgres(Box::new(text.parse().map_err(|_| MALFORMED)?))))
            }
            Some(_) => Err(StoreError::Location("a store is a file's path, or a postgres:// URL")),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Place::File(path) => write!(f, "{}", path.display()),
            Place::Postgres(options) => {
                let url = &options.database_url;
                let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
                write!(f, "postgres://{}{port}{}", url.host_str().unwrap_or_default(), url.path())
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// SQLite gives its journals the mode of the file.
fn create_private(path: &Path) -> std::io::Result<()> {
    let (mut folder, mut file) = (std::fs::DirBuilder::new(), std::fs::File::options());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    path.parent().map_or(Ok(()), |parent| folder.recursive(true).create(parent))?;
    // Closing a file that is open elsewhere in this process would release SQLite's locks on it.
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

impl Location {
    /// The file, unless it is PostgreSQL.
    pub fn file(&self) -> Option<&Path> {
        if let Place::File(path) = &self.0 { Some(path) } else { None }
    }

    /// Tells the file from another at its path. Only Unix lets an open file be deleted or replaced.
    pub(crate) fn inode(&self) -> Option<u64> {
        #[cfg(unix)]
        return Some(std::os::unix::fs::MetadataExt::ino(&self.file()?.metadata().ok()?));
        #[cfg(not(unix))]
        None
    }

    pub(crate) async fn connect(&self) -> Result<AnyPool, StoreError> {
        sqlx::any::install_default_drivers();
        let (options, settings) = match &self.0 {
            Place::File(path) if path.is_dir() => {
                return Err(StoreError::Location("it is a folder; give a file's path"));
            }
            Place::File(path) => {
                let failed = |error: std::io::Error| StoreError::Failed(error.to_string());
                let path = create_private(path)
                    .and_then(|()| std::path::absolute(path))
                    .map_err(failed)?;
                let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
                (format!("sqlite:{path}").parse()?, "PRAGMA busy_timeout = 2000")
            }
            // A server that is paused in a transaction must not hold the others up for long.
            Place::Postgres(options) => {
                (*options.clone(), "SET idle_in_transaction_session_timeout = '5s'")
            }
        };
        let options: AnyConnectOptions = options.disable_statement_logging();
        // A pool would try again and again, and then only say that it had timed out.
        let first = tokio::time::timeout(CONNECT_WITHIN * 3, options.connect()).await;
        first.map_err(|_| sqlx::Error::PoolTimedOut)??.close().await?;
        let pool =
            AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(CONNECT_WITHIN);
        let pool = pool.after_connect(move |connection, _| {
            Box::pin(async move { sqlx::query(settings).execute(connection).await.map(drop) })
        });
        Ok(pool.connect_lazy_with(options))
    }

    /// A query for the names of the tables that there are.
    pub(crate) fn list_tables(&self) -> &'static str {
        match self.0 {
            Place::File(_) => "SELECT name FROM sqlite_master WHERE type = 'table'",
            Place::Postgres(_) => {
                "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"
            }
        }
    }

    /// How to begin a transaction that keeps out any other server that is starting.
    pub(crate) fn begin_alone(&self) -> &'static str {
        match self.0 {
            Place::File(_) => "BEGIN IMMEDIATE",
            Place::Postgres(_) => "BEGIN; SELECT pg_advisory_xact_lock(8822391027)",
        }
    }

    pub(crate) fn bytes_type(&self) -> &'static str {
        if self.file().is_some() { "BLOB" } else { "BYTEA" }
    }
}
