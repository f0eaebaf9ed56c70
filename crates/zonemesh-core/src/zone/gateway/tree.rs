//! A gateway's place in the tree of trunks: the one that feeds it, and those that it feeds.
//!
//! It keeps nothing that it passes on, since the owner repairs each trunk itself.

use crate::Time;
use crate::codec::BitWriter;
use crate::stream::{FeedId, Lane, Segment, Sender};
use crate::time::ms;
use crate::world::NodeId;
use crate::zone::Outbox;
use crate::zone::bundle::{Branch, MAX_BRANCHES, Sequel};
use crate::zone::wire::Message;
use std::time::Duration;

const ASK_EVERY: Duration = ms(100);
/// A parent is given up when a bundle is this late.
const LATE: Duration = ms(25);
/// After a change, a repair may mean that the owner hasn't heard of it.
const DOUBT: Duration = ms(2000);

#[derive(Default)]
pub(super) struct Tree {
    parent: Option<NodeId>,
    changed_at: Option<Time>,
    ask_at: Time,
    /// The parent that the last new segment came by.
    pub fed_by: Option<NodeId>,
    pub lost_parent: Option<NodeId>,
    /// When the next bundle is due, if one is.
    due: Option<Time>,
    /// By place.
    children: [Option<Sequel>; MAX_BRANCHES],
}

impl Tree {
    pub fn use_parent(&mut self, now: Time, parent: Option<NodeId>) {
        if parent != std::mem::replace(&mut self.parent, parent) {
            (self.changed_at, self.ask_at) = (Some(now), now);
        }
    }

    /// Bundles come the old way until the owner has heard of a change.
    pub fn is_fed_by(&self, node: NodeId) -> bool {
        [self.parent, self.fed_by].contains(&Some(node))
    }

    pub fn expect(&mut self, due: Option<Time>) {
        self.due = due;
    }

    pub fn deadline(&self) -> Time {
        self.due.filter(|_| self.parent.is_some()).map_or(Time::NEVER, |due| due + LATE)
    }

    pub fn advance(&mut self, now: Time, trunk: (NodeId, FeedId), out: &mut Outbox) {
        if now >= self.deadline() {
            self.lost_parent = self.parent;
            self.use_parent(now, None);
            self.ask(now, trunk, out);
        }
    }

    fn ask(&mut self, now: Time, (owner, feed): (NodeId, FeedId), out: &mut Outbox) {
        Message::Graft { feed, parent: self.parent }.send(owner, out);
        self.ask_at = now + ASK_EVERY;
    }

    /// Takes note of a new segment, and tells the owner of the parent until segments come that way.
    pub fn on_segment(
        &mut self,
        now: Time,
        (from, owner): (NodeId, NodeId),
        segment: &Segment,
        out: &mut Outbox,
    ) {
        let is_astray = match segment.is_repeat() {
            true => self.changed_at.is_some_and(|at| now - at < DOUBT),
            false => {
                self.fed_by = Some(from).filter(|&from| from != owner);
                self.fed_by != self.parent
            }
        };
        if is_astray && now >= self.ask_at {
            self.ask(now, (owner, segment.feed), out);
        }
    }

    pub fn pass_on(&mut self, now: Time, pool: &BitWriter, branches: &[Branch], out: &mut Outbox) {
        for Branch { place, sequel, recipe } in branches {
            let Some((child, feed, first)) = sequel.or(self.children[*place]) else { continue };
            let mut sender = Sender::from_number(Lane::Trunk, feed, first);
            sender.push(&recipe.cook(pool));
            sender.transmit(now, |datagram| out.send(child, datagram));
            self.children[*place] = Some((child, feed, sender.next_number()));
        }
    }
}
