//! Many bots in one process, each a node with its own sockets and connections.

use crate::Playable;
use anyhow::Result;
use std::time::Duration;
use zonemesh::{Hosting, Node, Phase, Random, SharedThread, View};

/// [`Troupe::step`] is for calling about this often.
pub const POLL: Duration = Duration::from_millis(10);
/// With more, one's frames would wait for the others' handshakes whenever servers change.
const BOTS_PER_THREAD: usize = 25;

pub struct Troupe<G: Playable> {
    hosting: Hosting,
    count: usize,
    may_host: bool,
    /// A hundred handshakes at once would starve those who play.
    max_joining: usize,
    thread: Option<SharedThread>,
    /// Each with the tick and epoch of its last view.
    bots: Vec<(Node<G>, (u64, u32))>,
    random: Random,
}

/// Each bot has sockets of its own, and a shell allows only about a thousand at first.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use nix::sys::resource::{Resource, getrlimit, setrlimit};
        let files = Resource::RLIMIT_NOFILE;
        _ = getrlimit(files).and_then(|(_, most)| setrlimit(files, most, most));
    }
}

impl<G: Playable> Troupe<G> {
    pub fn new(hosting: Hosting, count: usize, weight: u8) -> Self {
        allow_many_files();
        let (is_dedicated, random) =
            (hosting.is_dedicated(), Random::new(std::process::id().into()));
        let (may_host, max_joining) =
            (weight > 0 && !is_dedicated, if is_dedicated { 16 } else { 2 });
        let hosting = hosting.weight(weight).without_beacons();
        Self { hosting, count, may_host, max_joining, thread: None, bots: Vec::new(), random }
    }

    /// Starts the next bot if it may, and calls `play` for each that has a new view.
    pub fn step(
        &mut self,
        mut play: impl FnMut(usize, &Node<G>, &View<G>, &mut Random),
    ) -> Result<()> {
        let is_joining = |(node, seen): &&(Node<G>, (u64, u32))| {
            seen.0 == 0 && !matches!(node.status().phase, Phase::Queued { .. })
        };
        if self.bots.len() < self.count
            && self.bots.iter().filter(is_joining).count() < self.max_joining
        {
            let is_due = self.may_host || self.bots.len().is_multiple_of(BOTS_PER_THREAD);
            let thread =
                self.thread.take().filter(|_| !is_due).map_or_else(SharedThread::new, Ok)?;
            let hosting = self.hosting.clone().name(format!("Bot {}", self.bots.len() + 1));
            self.bots.push((Node::start(hosting.thread(self.thread.insert(thread)))?, (0, 0)));
        }
        for (number, (node, seen)) in self.bots.iter_mut().enumerate() {
            let view = node.view();
            if (view.tick(), view.epoch()) != std::mem::replace(seen, (view.tick(), view.epoch())) {
                play(number, node, &view, &mut self.random);
                _ = (node.notices(), node.events());
            }
        }
        Ok(())
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node<G>> {
        self.bots.iter().map(|(node, _)| node)
    }

    /// How many are playing. It is an error if any has failed.
    pub fn playing(&self) -> Result<usize> {
        self.nodes().try_fold(0, |playing, node| match node.status().phase {
            Phase::Failed(failure) => Err(zonemesh::Error::from(failure).into()),
            phase => Ok(playing + usize::from(phase == Phase::Playing)),
        })
    }
}

/// They leave together, and not one after another.
impl<G: Playable> Drop for Troupe<G> {
    fn drop(&mut self) {
        self.nodes().for_each(Node::leave);
    }
}
