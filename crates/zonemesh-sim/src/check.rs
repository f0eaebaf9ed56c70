//! Checks the party's guarantees after every step.
//!
//! The checker watches from outside. It keeps its own record of who ran, held and saw which
//! tick, and holds each node's claims against that.

pub(crate) mod fleet;
mod history;
mod hosts;
mod players;

use crate::World;
use crate::machine::Machine;
use crate::network::Links;
use history::History;
use players::Watched;
use std::time::Duration;
use zonemesh_core::zone::Mark;
use zonemesh_core::{Game, Time};

/// A guarantee that was broken.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("\"{guarantee}\" was broken at {at:.3?}: {detail}")]
pub struct Violation {
    /// The simulated time.
    pub at: Duration,
    /// The guarantee's name, such as "confirmed is safe".
    pub guarantee: &'static str,
    /// What happened.
    pub detail: String,
    /// Every fault and change of role that led up to it, a line each.
    pub journal: Vec<String>,
}

/// A test that returns a violation prints it with its journal.
impl std::fmt::Debug for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self}\n{}", self.journal.join("\n"))
    }
}

impl Violation {
    pub(crate) fn new(now: Time, guarantee: &'static str, detail: String) -> Self {
        Self { at: now - Time::START, guarantee, detail, journal: Vec::new() }
    }
}

/// The guarantee that was broken, and how.
type Checked = Result<(), (&'static str, String)>;

const ONE_OWNER: &str = "one owner";
const CONFIRMED_IS_SAFE: &str = "confirmed is safe";
const EXACTLY_ONCE: &str = "exactly once";
const NO_ROLLBACK: &str = "no stale owner";
const EXACT_COPIES: &str = "copies are exact";
const GAME_RULE: &str = "the game's own check";

/// A checkpoint is gone on from, and followed, only after this long without an owner.
const RESUMES_AFTER: Duration = Duration::from_millis(2900);

pub(crate) struct Scene<'a, G: Game> {
    pub now: Time,
    pub machines: &'a [Machine<G>],
    pub links: &'a Links,
}

/// What the checker remembers of one running node.
#[derive(Default)]
struct Seen {
    /// The place in the history of the reign that it owns.
    owns: Option<usize>,
    holds: Option<Mark>,
    checkpoint: Option<Mark>,
    player: Watched,
}

pub(crate) struct Checker<G: Game> {
    history: History<G>,
    seen: Vec<Seen>,
    pub game_rule: fn(&World<G>) -> Result<(), String>,
    pub takeovers: u64,
}

impl<G: Game> Default for Checker<G> {
    fn default() -> Self {
        Self { history: History::default(), seen: Vec::new(), game_rule: |_| Ok(()), takeovers: 0 }
    }
}

impl<G: Game> Checker<G> {
    pub fn on_stop(&mut self, number: usize) {
        self.seen.resize_with(self.seen.len().max(number + 1), Seen::default);
        self.seen[number] = Seen::default();
    }

    /// Checks the node that has just taken a step.
    pub fn check(
        &mut self,
        scene: &Scene<G>,
        number: usize,
        has_new_view: bool,
    ) -> Result<(), Violation> {
        let Some(party) = &scene.machines[number].party else { return Ok(()) };
        let view = has_new_view.then_some(&*scene.machines[number].view);
        (self.check_owner(scene, number, party.owner()))
            .and_then(|()| self.check_copy(number, party.copy()))
            .and_then(|()| self.check_checkpoint(number, party.checkpoint()))
            .and_then(|()| self.check_player(scene.now, number, party, view))
            .map_err(|(guarantee, detail)| {
                Violation::new(scene.now, guarantee, format!("player {number} {detail}"))
            })
    }
}
