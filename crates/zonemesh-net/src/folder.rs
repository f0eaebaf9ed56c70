//! A folder of files of one kind, of which only the newest are kept.

use std::fs;
use std::path::{Path, PathBuf};

/// The files in `folder` with this extension, newest first.
pub(crate) fn newest_first(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|e| Some((e.metadata().ok()?.modified().ok()?, e.path()))).collect();
    files.retain(|(_, path)| path.extension().is_some_and(|found| found == extension));
    files.sort_by(|a, b| b.cmp(a));
    files.into_iter().map(|(_, path)| path).collect()
}

pub(crate) fn keep_newest(folder: &Path, extension: &str, kept: usize) {
    newest_first(folder, extension).into_iter().skip(kept).for_each(|old| _ = fs::remove_file(old));
}
