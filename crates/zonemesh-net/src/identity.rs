//! A node's key, kept in a file that is locked while the node runs.
//!
//! The file holds the 32 bytes of an Ed25519 secret key. A second copy of a game finds the first
//! file locked and takes the next, so two copies on one machine are two players.

use crate::{Error, random};
use iroh::SecretKey;
use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use zonemesh_core::NodeId;

const MAX_COPIES: u32 = 256;

pub(crate) struct Identity {
    pub key: SecretKey,
    /// Where it is kept, if it is.
    #[cfg_attr(not(feature = "server"), allow(dead_code))]
    pub path: Option<PathBuf>,
    _lock: Option<File>,
}

impl Identity {
    pub fn given(key: [u8; 32]) -> Self {
        Self { key: SecretKey::from_bytes(&key), path: None, _lock: None }
    }

    pub fn node(&self) -> NodeId {
        NodeId::from_bytes(*self.key.public().as_bytes())
    }

    pub fn open(folder: Option<&Path>) -> Result<Self, Error> {
        let fresh = random()?;
        let Some(folder) = folder else {
            return Ok(Self::given(fresh));
        };
        let at = |path: &Path, problem| Error::Identity { path: path.into(), problem };
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(|problem| at(folder, problem))?;
        for copy in 1..=MAX_COPIES {
            let path = folder.join(format!("identity-{copy}.key"));
            if let Some(identity) =
                Self::claim(&path, fresh).map_err(|problem| at(&path, problem))?
            {
                return Ok(identity);
            }
        }
        Err(at(folder, io::Error::other(format!("{MAX_COPIES} running copies use this folder"))))
    }

    /// `None` if a running node has the file.
    fn claim(path: &Path, fresh: [u8; 32]) -> io::Result<Option<Self>> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            other => other?,
        }
        let mut stored = Vec::new();
        (&mut file).take(33).read_to_end(&mut stored)?;
        if stored.is_empty() {
            file.write_all(&fresh).and_then(|()| file.sync_all())?;
            stored.extend(fresh);
        }
        let damaged = |_| io::Error::other("it is not a key; delete it to play as somebody new");
        let key = SecretKey::from_bytes(&stored.try_into().map_err(damaged)?);
        Ok(Some(Self { key, path: Some(path.into()), _lock: Some(file) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(identity: &Identity) -> [u8; 32] {
        identity.key.to_bytes()
    }

    #[test]
    fn copies_that_run_at_once_differ_and_a_restart_keeps_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let first = Identity::open(Some(folder.path())).unwrap();
        let second = Identity::open(Some(folder.path())).unwrap();
        assert_ne!(key(&first), key(&second));
        let before = key(&first);
        drop(first);
        assert_eq!(key(&Identity::open(Some(folder.path())).unwrap()), before);
    }

    #[test]
    fn the_stored_form_is_the_bare_key() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("identity-1.key"), [9; 32]).unwrap();
        assert_eq!(key(&Identity::open(Some(folder.path())).unwrap()), [9; 32]);
    }

    #[test]
    fn a_damaged_key_is_refused_and_left_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("identity-1.key");
        std::fs::write(&path, "short").unwrap();
        let error = Identity::open(Some(folder.path())).err().unwrap().to_string();
        assert!(error.contains("identity-1.key") && error.contains("not a key"), "{error}");
        assert_eq!(std::fs::read(path).unwrap(), b"short");
    }

    #[cfg(unix)]
    #[test]
    fn only_its_user_can_read_a_key() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let _identity = Identity::open(Some(folder.path())).unwrap();
        let metadata = std::fs::metadata(folder.path().join("identity-1.key")).unwrap();
        assert_eq!(metadata.permissions().mode() & 0o077, 0);
    }
}
