//! Files in a node's data folder: writing one safely, and keeping only the newest of a kind.

use std::fs;
use std::io::{self, Write};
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

/// Writes a file that only its user can read, by way of `draft`, so that a crash leaves the old one
/// or the new one whole.
pub(crate) fn replace(path: &Path, draft: &Path, bytes: &[u8]) -> io::Result<()> {
    let (mut folder, mut options) = (fs::DirBuilder::new(), fs::File::options());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    path.parent().map_or(Ok(()), |parent| folder.recursive(true).create(parent))?;
    let mut file = options.write(true).create(true).truncate(true).open(draft)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written.and_then(|()| fs::rename(draft, path)).inspect_err(|_| _ = fs::remove_file(draft))
}
