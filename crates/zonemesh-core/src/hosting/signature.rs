//! What two builds of a game must share to play together, and how to say what they don't.

use crate::Game;
use crate::codec::{layout_hash, short_hash};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Raised with each change to the wire format. The hello that carries it never changes.
const PROTOCOL: u32 = 3;
const SHOWN_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signature {
    protocol: u32,
    name: Label,
    version: Label,
    tick_hz: u32,
    layouts: [u64; 6],
}

/// The start of a text, to show, and a hash of the whole, to compare.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Label(String, u64);

impl Label {
    fn new(text: &str) -> Self {
        let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
        Self(shown.into(), short_hash(blake3::hash(text.as_bytes())))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

/// How another node's build of the game differs from this one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("another node runs a different build ({}); all need the same one", .0.join("; "))]
pub struct Mismatch(Vec<String>);

impl Signature {
    pub fn of<G: Game>() -> Self {
        Self {
            protocol: PROTOCOL,
            name: Label::new(G::NAME),
            version: Label::new(G::VERSION),
            tick_hz: G::TICK_HZ,
            layouts: [
                layout_hash::<G::Entity>(),
                layout_hash::<G::Input>(),
                layout_hash::<G::Effect>(),
                layout_hash::<G::Command>(),
                layout_hash::<G::Event>(),
                layout_hash::<G::Setup>(),
            ],
        }
    }

    pub fn compare(&self, theirs: &Self) -> Result<(), Mismatch> {
        fn differing<T: PartialEq + fmt::Display>(
            what: &str,
            ours: &T,
            theirs: &T,
        ) -> Option<String> {
            (ours != theirs).then(|| format!("{what} is {theirs} there and {ours} here"))
        }
        let values = [
            differing("the zonemesh protocol", &self.protocol, &theirs.protocol),
            differing("the game", &self.name, &theirs.name),
            differing("the version", &self.version, &theirs.version),
            differing("the tick rate", &self.tick_hz, &theirs.tick_hz),
        ];
        let types =
            ["Entity", "Input", "Effect", "Command", "Event", "Setup"].into_iter().enumerate();
        let types = types.filter(|&(i, _)| self.layouts[i] != theirs.layouts[i]);
        let types = types.map(|(_, name)| format!("the {name} type differs"));
        let differences: Vec<_> = values.into_iter().flatten().chain(types).collect();
        if differences.is_empty() { Ok(()) } else { Err(Mismatch(differences)) }
    }
}
