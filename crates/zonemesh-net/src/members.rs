//! Keeps the members of each party that a node has been in, so that after a restart it finds the
//! party where beacons don't reach.
//!
//! A file is named by a hash of the party's secret. It holds [`HEADER`], the contacts in postcard,
//! and four bytes of their hash. A file that is damaged or of another version is only a miss.

use crate::folder;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use tokio::task::JoinHandle;
use zonemesh_core::NodeId;
use zonemesh_core::hosting::Contact;
use zonemesh_core::hosting::Secret;

/// The last byte is the version.
const HEADER: &[u8] = b"zmm\x01";
const EXTENSION: &str = "members";
const MAX_PARTIES: usize = 32;
/// A node tries members in turns, and gets round to this many before a join gives up.
const MAX_MEMBERS: usize = 16;
const MAX_BYTES: u64 = 4096;

pub(crate) struct MemberFile {
    path: PathBuf,
    /// Copies of a game share the folder, so each drafts under a name of its own.
    draft: PathBuf,
    /// In order of key.
    stored: Vec<Contact>,
    writer: Option<JoinHandle<()>>,
}

impl MemberFile {
    pub fn new(data_dir: &Path, secret: &Secret, me: NodeId) -> Self {
        let secret = postcard::to_stdvec(secret).expect("a vector takes any secret");
        let hash = blake3::Hash::from(blake3::derive_key("zonemesh members file", &secret));
        let folder = data_dir.join("parties");
        Self {
            path: folder.join(format!("{}.{EXTENSION}", &hash.to_hex()[..32])),
            draft: folder.join(format!("{me}.draft")),
            stored: Vec::new(),
            writer: None,
        }
    }

    pub fn load(&self) -> Vec<Contact> {
        let mut bytes = Vec::new();
        let read = File::open(&self.path).and_then(|f| f.take(MAX_BYTES).read_to_end(&mut bytes));
        read.ok().and_then(|_| decode(&bytes)).unwrap_or_default()
    }

    /// Writes the likeliest of `members` on another thread, if they have changed. While a write is
    /// under way it does nothing.
    pub fn store(&mut self, mut members: Vec<Contact>) {
        members.truncate(MAX_MEMBERS);
        let bytes = encode(&members);
        members.sort_by_key(|member| member.node);
        let is_busy = self.writer.as_ref().is_some_and(|writer| !writer.is_finished());
        if members.is_empty() || members == self.stored || is_busy {
            return;
        }
        self.stored = members;
        let (path, draft) = (self.path.clone(), self.draft.clone());
        self.writer = Some(tokio::task::spawn_blocking(move || {
            let written = replace(&path, &draft, &bytes);
            written.unwrap_or_else(|error| tracing::warn!(%error, "the members were not kept"));
        }));
    }

    /// Waits for the write that is under way.
    pub async fn flush(&mut self) {
        if let Some(writer) = self.writer.take() {
            _ = writer.await;
        }
    }
}

fn replace(path: &Path, draft: &Path, bytes: &[u8]) -> io::Result<()> {
    folder::replace(path, draft, bytes)?;
    path.parent().inspect(|parties| folder::keep_newest(parties, EXTENSION, MAX_PARTIES));
    Ok(())
}

fn check(bytes: &[u8]) -> [u8; 4] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|i| hash.as_bytes()[i])
}

fn encode(members: &[Contact]) -> Vec<u8> {
    let mut bytes = postcard::to_extend(members, HEADER.to_vec()).expect("a vector takes any list");
    bytes.extend(check(&bytes));
    bytes
}

fn decode(bytes: &[u8]) -> Option<Vec<Contact>> {
    let (checked, _) = bytes.split_last_chunk().filter(|&(rest, last)| check(rest) == *last)?;
    postcard::from_bytes(checked.strip_prefix(HEADER)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(number: u8) -> Contact {
        let addrs = ["10.0.0.7:300", "[fd77::7]:5"].map(|addr| addr.parse().unwrap());
        Contact { node: NodeId::from_bytes([number; 32]), addrs: addrs.into() }
    }

    fn file(data_dir: &Path, party: u8) -> MemberFile {
        MemberFile::new(data_dir, &Secret::from_bytes([party; 16]), NodeId::from_bytes([0; 32]))
    }

    #[test]
    fn the_stored_form_and_its_name_stay_as_they_are() {
        let ipv4 = [0, 10, 0, 0, 7, 0xac, 2];
        let ipv6 = [1, 0xfd, 0x77, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 5];
        let golden =
            [&b"zmm\x01\x01"[..], &[9; 32], &[2], &ipv4, &ipv6, &[87, 72, 20, 214]].concat();
        assert_eq!(encode(&[member(9)]), golden);
        assert_eq!(decode(&golden), Some(vec![member(9)]));
        assert_eq!(
            file(Path::new(""), 1).path,
            Path::new("parties/1d1eb2825cb5d04a6ba2119f9ec8866a.members")
        );
    }

    #[test]
    fn any_damage_and_another_version_are_only_a_miss() {
        let sound = encode(&[member(1), member(2)]);
        for at in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[at] ^= 4;
            assert_eq!((decode(&flipped), decode(&sound[..at])), (None, None));
        }
        assert_eq!(decode(&[&b"zmm\x02\x00"[..], &check(b"zmm\x02\x00")].concat()), None);
    }

    #[tokio::test]
    async fn each_party_has_its_own_members_and_both_are_bounded() {
        let data_dir = tempfile::tempdir().unwrap();
        for party in 0..40 {
            let mut file = file(data_dir.path(), party);
            assert_eq!(file.load(), []);
            file.store((party..200).map(member).collect());
            file.flush().await;
            assert_eq!(file.load(), (party..party + 16).map(member).collect::<Vec<_>>());
        }
        assert_eq!(
            std::fs::read_dir(data_dir.path().join("parties")).unwrap().count(),
            MAX_PARTIES
        );
    }
}
