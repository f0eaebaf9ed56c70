//! The wrapping of each part of a save: a mark, the format's number, the part in postcard, and a
//! hash of all that.

use crate::codec::Misfit;
use crate::world::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MARK: &[u8] = b"zonemesh save";
const FORMAT: u8 = 1;
const CHECK_BYTES: usize = 16;

/// Why a save can't be opened.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// It fails its checksum, or lacks a part.
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    /// Its format is later than this release's.
    #[error("it was written by a newer release of zonemesh (format {0}; this one reads {FORMAT})")]
    NewerFormat(u8),
    /// Its `Game::NAME` differs.
    #[error("it is of another game, {theirs:?}; this is {ours:?}")]
    OtherGame {
        /// The save's.
        theirs: String,
        /// This build's.
        ours: &'static str,
    },
    /// Its `Game::VERSION` has higher numbers.
    #[error("it was written by a newer version of the game, {theirs:?}; this is {ours:?}")]
    NewerGame {
        /// The save's.
        theirs: String,
        /// This build's.
        ours: &'static str,
    },
    /// The game's types have changed in a way that needs `Game::migrate`.
    #[error("{kind} from version {version:?} doesn't fit: {misfit}; see to it in `Game::migrate`")]
    Misfit {
        /// Which type.
        kind: &'static str,
        /// The save's `Game::VERSION`.
        version: String,
        /// Where and why.
        misfit: Misfit,
    },
    /// `Game::migrate` or `Game::new` panicked.
    #[error(transparent)]
    Fault(Fault),
}

pub(super) const UNREADABLE: SaveError = SaveError::Damaged("its contents make no sense");

fn check(bytes: &[u8]) -> [u8; CHECK_BYTES] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|i| hash.as_bytes()[i])
}

pub(crate) fn seal(part: &impl Serialize) -> Vec<u8> {
    let head = [MARK, &[FORMAT]].concat();
    let mut bytes = postcard::to_extend(part, head).expect("a vector takes any part");
    bytes.extend(check(&bytes));
    bytes
}

pub(crate) fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, SaveError> {
    if !bytes.starts_with(MARK) {
        return Err(SaveError::Damaged("it doesn't start as a save does"));
    }
    let sound = bytes.split_last_chunk().filter(|&(rest, last)| check(rest) == *last);
    let (checked, _) = sound.ok_or(SaveError::Damaged("its checksum is wrong"))?;
    match checked.get(MARK.len()..) {
        Some([FORMAT, part @ ..]) => postcard::from_bytes(part).map_err(|_| UNREADABLE),
        Some(&[format, ..]) if format > FORMAT => Err(SaveError::NewerFormat(format)),
        _ => Err(UNREADABLE),
    }
}
