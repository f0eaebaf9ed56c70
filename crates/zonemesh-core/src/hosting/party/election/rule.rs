//! The choice of an election rule, and the names that users give it by.

use crate::time::ms;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

/// How a party elects its servers. Members that run different rules still get along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rule {
    /// Keeps a server within one hop of every player, with close to the fewest servers.
    #[default]
    Cover,
    /// The rule of Wellnitz and Wolf (NOSSDAV 2006): everyone picks its fittest neighbour, and
    /// servers never retire.
    Paper(PaperOptions),
}

impl Rule {
    /// The paper's first version.
    pub const PAPER: Self = Self::Paper(PaperOptions::FIRST);
    /// The paper's rule with all three of its improvements.
    pub const PAPER_IMPROVED: Self = Self::Paper(PaperOptions::IMPROVED);
}

/// The three things that the paper's improved version changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PaperOptions {
    /// The time between beacons. It is held between [`MIN_GAP`](Self::MIN_GAP) and
    /// [`MAX_GAP`](Self::MAX_GAP).
    pub beacon_gap: Duration,
    /// A node that finds a game under way, with a server in two hops, holds no election.
    pub late_joining: bool,
    /// A node sends three beacons before it decides.
    pub three_beacons: bool,
}

impl PaperOptions {
    /// The first version.
    pub const FIRST: Self = Self { beacon_gap: ms(500), late_joining: false, three_beacons: false };
    /// The improved version.
    pub const IMPROVED: Self =
        Self { beacon_gap: ms(2000), late_joining: true, three_beacons: true };
    /// The least time between beacons.
    pub const MIN_GAP: Duration = ms(100);
    /// The most time between beacons.
    pub const MAX_GAP: Duration = ms(10_000);
}

/// A text that names no [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no election rule is called {0:?}: use cover, paper or paper-improved")]
pub struct UnknownRule(String);

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        match name {
            "cover" => Ok(Self::Cover),
            "paper" => Ok(Self::PAPER),
            "paper-improved" => Ok(Self::PAPER_IMPROVED),
            _ => Err(UnknownRule(name.to_owned())),
        }
    }
}

/// Any mix of the paper's options short of all three improvements is `paper`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match *self {
            Self::Cover => "cover",
            Self::PAPER_IMPROVED => "paper-improved",
            Self::Paper(_) => "paper",
        })
    }
}
