//! Keeps the setups that a player has received, such as maps, so that none is sent twice.
//!
//! Each is a file named by its hash. A node hashes what it reads, so a damaged file is only a
//! miss; and any failure here only costs a download.

use crate::folder::{keep_newest, newest_first};
use std::fs;
use std::path::{Path, PathBuf};
use zonemesh_core::world::SetupKey;

const EXTENSION: &str = "setup";
const KEPT: usize = 16;
/// A smaller setup arrives with the first frame at no cost worth a file.
const LEAST_BYTES: usize = 1024;

pub(crate) struct SetupCache(PathBuf);

impl SetupCache {
    pub fn in_folder(data_dir: &Path) -> Self {
        Self(data_dir.join("setups"))
    }

    /// Oldest first.
    pub fn load(&self) -> impl Iterator<Item = Vec<u8>> {
        newest_first(&self.0, EXTENSION)
            .into_iter()
            .take(KEPT)
            .rev()
            .filter_map(|path| fs::read(path).ok())
    }

    /// Writes on another thread.
    pub fn store(&self, key: SetupKey, bytes: Vec<u8>) {
        if bytes.len() < LEAST_BYTES {
            return;
        }
        let folder = self.0.clone();
        tokio::task::spawn_blocking(move || {
            let written = fs::create_dir_all(&folder)
                .and_then(|()| fs::write(folder.join(format!("{key}.{EXTENSION}")), bytes));
            written.unwrap_or_else(|error| tracing::warn!(%error, "a setup was not cached"));
            keep_newest(&folder, EXTENSION, KEPT);
        });
    }
}
