//! A party's saves, which each of its hosts keeps in its data folder.
//!
//! A node writes one file for each history that it has hosted, and replaces it only with a later
//! state of the same. So a new world, or the winner of a merge, never overwrites an old one. The
//! save that has run the most ticks is the one that is resumed, as it would win a merge.

use crate::folder::{newest_first, replace};
use crate::{Error, random};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};
use tokio::task::JoinHandle;
use zonemesh_core::hosting::Secret;
use zonemesh_core::save::{Progress, Restored, Save, Snapshot};
use zonemesh_core::{Game, NodeId};

const EXTENSION: &str = "save";
const SECRET_FILE: &str = "party.key";
const EVERY: Duration = Duration::from_secs(3);
/// A large world is saved less often, so as to write no more than this many bytes a second.
const MAX_RATE: f64 = 1e6;
/// Of one node's saves of one party, those with the fewest ticks go.
const MAX_HISTORIES: usize = 8;

/// This node's files, each with what it holds.
type Files = Vec<(PathBuf, Progress)>;

pub(crate) struct SaveFolder {
    folder: PathBuf,
    secret: Secret,
    prefix: String,
    files: Files,
    writer: Option<JoinHandle<(Files, io::Result<usize>)>>,
    due: Instant,
    has_failed: bool,
}

fn game_folder<G: Game>(data_dir: &Path) -> PathBuf {
    data_dir.join("saves").join(&blake3::hash(G::NAME.as_bytes()).to_hex()[..8])
}

fn refused(path: &Path, problem: impl ToString) -> Error {
    Error::Save { path: path.into(), problem: problem.to_string() }
}

fn read(path: &Path) -> Result<(Progress, Save), Error> {
    Save::from_file(&fs::read(path).map_err(|e| refused(path, e))?).map_err(|e| refused(path, e))
}

/// The secret of the party that was saved last.
pub(crate) fn last_party<G: Game>(data_dir: &Path) -> Result<Secret, Error> {
    let parties = fs::read_dir(game_folder::<G>(data_dir)).into_iter().flatten().flatten();
    let saves =
        parties.filter_map(|party| newest_first(&party.path(), EXTENSION).into_iter().next());
    let last = saves.max_by_key(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
    let path =
        last.ok_or(Error::Setting("there is no saved party to resume in the data folder"))?;
    let path = path.with_file_name(SECRET_FILE);
    let bytes = fs::read(&path).map_err(|error| refused(&path, error))?;
    bytes.try_into().map(Secret::from_bytes).map_err(|_| refused(&path, "it is not a key"))
}

impl SaveFolder {
    pub fn new<G: Game>(data_dir: &Path, secret: Secret, me: NodeId) -> Self {
        let name = blake3::Hash::from(blake3::derive_key("zonemesh saves", &secret.to_bytes()));
        let (folder, prefix) =
            (game_folder::<G>(data_dir).join(&name.to_hex()[..16]), format!("{me:.8}-"));
        Self {
            folder,
            secret,
            prefix,
            files: Vec::new(),
            writer: None,
            due: Instant::now(),
            has_failed: false,
        }
    }

    /// Renames every save, so that none is resumed and none is lost.
    pub fn set_aside(&self) -> Result<(), Error> {
        for path in newest_first(&self.folder, EXTENSION) {
            fs::rename(&path, path.with_extension("old")).map_err(|error| refused(&path, error))?;
        }
        Ok(())
    }

    /// Finds the saves that there are. If one is `to_open`, returns the one that is furthest on, and
    /// refuses any that can't be read, since it may be that one.
    pub fn load<G: Game>(&mut self, to_open: bool) -> Result<Option<Restored<G>>, Error> {
        let mut best: Option<(PathBuf, Progress, Save)> = None;
        for path in newest_first(&self.folder, EXTENSION) {
            let (progress, save) = match read(&path) {
                Err(_) if !to_open => continue,
                outcome => outcome?,
            };
            if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&self.prefix))
            {
                self.files.push((path.clone(), progress));
            }
            if to_open && best.as_ref().is_none_or(|best| progress.tick > best.1.tick) {
                best = Some((path, progress, save));
            }
        }
        best.map(|(path, _, save)| save.open().map_err(|error| refused(&path, error))).transpose()
    }

    pub fn is_due(&self) -> bool {
        self.writer.is_none() && Instant::now() >= self.due
    }

    /// Writes on another thread. The last write must be over.
    pub fn store<G: Game>(&mut self, snapshot: Snapshot<G>) {
        let (mut files, secret) = (std::mem::take(&mut self.files), self.secret);
        let name = random().map_or(0, u32::from_le_bytes);
        let fresh = self.folder.join(format!("{}{name:08x}.{EXTENSION}", self.prefix));
        self.writer = Some(tokio::task::spawn_blocking(move || {
            let outcome = write(&mut files, fresh, secret, &snapshot);
            (files, outcome)
        }));
    }

    pub fn is_written(&self) -> bool {
        self.writer.as_ref().is_some_and(JoinHandle::is_finished)
    }

    /// Waits for the write that is under way. Returns why it failed, unless the last one did too.
    pub async fn finish(&mut self) -> Option<String> {
        let (files, outcome) = self.writer.take()?.await.ok()?;
        let bytes = *outcome.as_ref().unwrap_or(&0);
        (self.files, self.due) =
            (files, Instant::now() + EVERY.max(Duration::from_secs_f64(bytes as f64 / MAX_RATE)));
        let is_news = !std::mem::replace(&mut self.has_failed, outcome.is_err());
        outcome.err().filter(|_| is_news).map(|error| format!("{}: {error}", self.folder.display()))
    }
}

/// Returns the file's size.
fn write<G: Game>(
    files: &mut Files,
    fresh: PathBuf,
    secret: Secret,
    snapshot: &Snapshot<G>,
) -> io::Result<usize> {
    let (progress, draft) = (snapshot.progress(), fresh.with_extension("draft"));
    let key = fresh.with_file_name(SECRET_FILE);
    if !key.exists() {
        replace(&key, &draft, &secret.to_bytes())?;
    }
    let earlier = files.iter().position(|(_, earlier)| snapshot.continues(earlier));
    let path = earlier.map_or(fresh, |place| files[place].0.clone());
    let bytes = snapshot.encode(&BTreeSet::new()).to_file(progress);
    replace(&path, &path.with_extension("draft"), &bytes)?;
    files.retain(|file| file.0 != path);
    files.sort_by_key(|file| std::cmp::Reverse(file.1.tick));
    files
        .drain(files.len().min(MAX_HISTORIES - 1)..)
        .for_each(|(path, _)| _ = fs::remove_file(path));
    files.insert(0, (path, progress));
    Ok(bytes.len())
}
