//! The nodes that this user runs on this machine, as a file for each.
//!
//! A node holds a lock on its file, so the file of one that was killed is known to be stale.

use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const EXTENSION: &str = "node";
const MAX_BYTES: u64 = 4096;
/// A file that is younger may be about to be locked.
const SETTLED: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub pid: u32,
    pub node: String,
    pub name: String,
    pub port: u16,
    /// Each network namespace has a loopback of its own, where the port means something else.
    network: Option<PathBuf>,
}

/// Lists a node until it is dropped.
pub struct Listing {
    path: PathBuf,
    _lock: File,
}

fn folder() -> Option<PathBuf> {
    let usual = || Some(dirs::runtime_dir().or_else(dirs::cache_dir)?.join("zonemesh/running"));
    std::env::var_os("ZONEMESH_RUN_DIR").map(PathBuf::from).or_else(usual)
}

fn network() -> Option<PathBuf> {
    fs::read_link("/proc/self/ns/net").ok()
}

pub fn enter(node: String, name: String, port: u16) -> io::Result<Listing> {
    // Looking clears away the files of the dead.
    running();
    let folder = folder().ok_or(io::ErrorKind::NotFound)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    let entry = Entry { pid: std::process::id(), node, name, port, network: network() };
    let path = folder.join(format!("{}-{:.16}.{EXTENSION}", entry.pid, entry.node));
    let mut file =
        File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
    file.write_all(&serde_json::to_vec(&entry)?)?;
    // Shared, since on Windows an exclusive lock would keep readers out.
    file.lock_shared()?;
    Ok(Listing { path, _lock: file })
}

impl Drop for Listing {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// In order of process id.
pub fn running() -> Vec<Entry> {
    let files = folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    let paths = files.flatten().map(|file| file.path());
    let own = paths.filter(|path| path.extension().is_some_and(|found| found == EXTENSION));
    let mut entries: Vec<_> = own.filter_map(|path| read_if_alive(&path)).collect();
    entries.retain(|entry| entry.network == network());
    entries.sort_by_key(|entry| entry.pid);
    entries
}

fn read_if_alive(path: &Path) -> Option<Entry> {
    let file = File::open(path).ok()?;
    let entry = serde_json::from_reader(io::BufReader::new((&file).take(MAX_BYTES))).ok()?;
    if file.try_lock().is_err() {
        return Some(entry);
    }
    if file.metadata().ok()?.modified().ok()?.elapsed().ok()? > SETTLED {
        _ = fs::remove_file(path);
    }
    None
}
