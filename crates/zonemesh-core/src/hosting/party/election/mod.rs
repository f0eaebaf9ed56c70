//! Decides whether a node serves the players around it.
//!
//! This is the seam between a rule and the network. A rule sees only its own node and the latest
//! [`Report`] of each direct neighbour, and all that it can do is change its own report.

mod cover;
mod paper;
mod report;
mod rule;

pub use paper::Tag;
pub(super) use report::{Duty, Figures, Heard, Report, ShortId};
pub use rule::{PaperOptions, Rule, UnknownRule};

use crate::Time;
use crate::world::Random;
use cover::Cover;
use paper::Paper;
use std::cmp::Reverse;

/// All that a rule may know.
pub(super) struct Surroundings<'a> {
    pub now: Time,
    pub me: ShortId,
    pub weight: u8,
    /// The game wants this node to serve.
    pub pinned: bool,
    /// In order of id.
    pub neighbours: &'a [Heard],
    /// So many beacons in a row are hardly ever all lost.
    pub misses: u32,
}

impl Surroundings<'_> {
    fn report_of(&self, id: ShortId) -> Option<&Report> {
        let at = self.neighbours.binary_search_by_key(&id, |heard| heard.id).ok()?;
        Some(&self.neighbours[at].report)
    }

    /// The neighbours with this duty.
    fn with_duty(&self, duty: Duty) -> impl Iterator<Item = &Heard> {
        self.neighbours.iter().filter(move |heard| heard.report.duty == duty)
    }
}

/// The one with the highest weight, then the lowest id.
fn fittest<'a>(nodes: impl Iterator<Item = &'a Heard>) -> Option<ShortId> {
    nodes.max_by_key(|heard| (heard.report.weight, Reverse(heard.id))).map(|heard| heard.id)
}

/// What a review comes to.
pub(super) struct Verdict {
    pub report: Report,
    /// When to review again, even if nothing changes.
    pub review_at: Time,
}

/// A rule at work on one node.
pub(super) enum Elector {
    Cover(Cover),
    Paper(Paper),
}

impl Elector {
    pub fn new(now: Time, rule: Rule, random: &mut Random) -> Self {
        match rule {
            Rule::Cover => Self::Cover(Cover::new(now, Random::new(random.bits()))),
            Rule::Paper(options) => Self::Paper(Paper::new(now, options)),
        }
    }

    /// `beacon_due` says that the report is for a regular beacon.
    pub fn review(&mut self, around: &Surroundings, beacon_due: bool) -> Verdict {
        match self {
            Self::Cover(cover) => cover.review(around, beacon_due),
            Self::Paper(paper) => paper.review(around, beacon_due),
        }
    }

    /// Sees each report as it comes, for what the next one will no longer say.
    pub fn overhear(&mut self, now: Time, heard: &Heard) {
        if let Self::Cover(cover) = self {
            cover.overhear(now, heard);
        }
    }

    /// Whether neighbours should hear of a change before the next regular beacon.
    pub fn is_news(&self, old: &Report, new: &Report) -> bool {
        (old.duty, old.vote) != (new.duty, new.vote)
            || matches!(self, Self::Cover(_)) && cover::is_news(old, new)
    }

    /// The paper's rule keeps to its period whatever else is sent, and expires an entry after a
    /// fixed number of beacons.
    pub fn is_rigid(&self) -> bool {
        matches!(self, Self::Paper(_))
    }

    /// Whether the election has given this node a server to play through.
    pub fn has_server(&self, own: &Report) -> bool {
        match self {
            Self::Cover(_) => own.is_covered(),
            Self::Paper(paper) => paper.has_server(),
        }
    }

    /// Whom this node picked in the paper's first determination phase.
    pub fn first_choice(&self) -> Option<ShortId> {
        match self {
            Self::Cover(_) => None,
            Self::Paper(paper) => paper.first_choice,
        }
    }
}
