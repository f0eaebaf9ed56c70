//! The members that a node knows of, whether or not it has a link to them.
//!
//! Where beacons don't reach, these are the only way back to the party after a split or a long
//! sleep, by which time all the hosts may have changed. So an owner introduces every member to
//! every other, once.

use super::chart::{Initials, initials};
use super::links::in_turns;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::Profile;
use crate::{NodeId, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_KNOWN: usize = 256;
/// Of the members that are missing, the latest hosts are tried all the time, and the rest in turns.
const HOSTS_TRIED: usize = 4;
const OTHERS_TRIED: usize = 4;
const TURN: Duration = ms(2000);
const INTRODUCED_AT_ONCE: usize = 5;

struct Known {
    contact: Contact,
    name: String,
    /// Rises with each addition and change, so an owner can tell what a member has yet to hear.
    number: u32,
    seen: Time,
    hosted: Time,
}

#[derive(Default)]
pub(super) struct Acquaintances {
    known: BTreeMap<NodeId, Known>,
    changes: u32,
}

impl Acquaintances {
    pub fn note(&mut self, now: Time, node: NodeId, addrs: &[std::net::SocketAddr], hosts: bool) {
        if addrs.is_empty() {
            return;
        }
        let addrs = &addrs[..addrs.len().min(Contact::MAX_ADDRS)];
        let hosted = self.known.get(&node).map_or(Time::LONG_AGO, |known| known.hosted);
        let hosted = if hosts { now } else { hosted };
        match self.known.get_mut(&node).filter(|known| known.contact.addrs == addrs) {
            Some(known) => (known.seen, known.hosted) = (now, hosted),
            None => {
                self.changes += 1;
                let contact = Contact::new(node, addrs);
                let name = self.known.remove(&node).map(|known| known.name).unwrap_or_default();
                self.known
                    .insert(node, Known { contact, name, number: self.changes, seen: now, hosted });
            }
        }
        if self.known.len() > MAX_KNOWN {
            let oldest =
                self.known.values().min_by_key(|known| known.seen).map(|known| known.contact.node);
            oldest.inspect(|&node| self.forget(node));
        }
    }

    pub fn name(&mut self, node: NodeId, name: &str) {
        let is_fit = name.len() <= Profile::MAX_NAME_BYTES && !name.contains(char::is_control);
        if let Some(known) = self.known.get_mut(&node).filter(|known| is_fit && known.name != name)
        {
            self.changes += 1;
            (known.name, known.number) = (name.to_owned(), self.changes);
        }
    }

    pub fn name_of(&self, node: NodeId) -> &str {
        self.known.get(&node).map_or("", |known| &known.name)
    }

    /// The member whose key starts so.
    pub fn spell_out(&self, start: Initials) -> Option<NodeId> {
        let least = NodeId::from_bytes(std::array::from_fn(|i| start.get(i).copied().unwrap_or(0)));
        self.known.range(least..).map(|(&node, _)| node).next().filter(|&n| initials(n) == start)
    }

    /// The members, the likeliest to be found first.
    pub fn contacts(&self) -> Vec<Contact> {
        let mut known: Vec<_> = self.known.values().collect();
        known.sort_by_key(|known| Reverse((known.hosted, known.seen)));
        known.into_iter().map(|known| known.contact.clone()).collect()
    }

    pub fn forget(&mut self, node: NodeId) {
        self.known.remove(&node);
    }

    pub fn addrs(&self, node: NodeId) -> &[std::net::SocketAddr] {
        self.known.get(&node).map_or(&[], |known| &known.contact.addrs)
    }

    /// Whom to try now, of those that were last seen after `since` and are `missing`.
    pub fn to_try(&self, now: Time, since: Time, missing: impl Fn(NodeId) -> bool) -> Vec<Contact> {
        let mut sought: Vec<_> =
            self.known.values().filter(|k| k.seen > since && missing(k.contact.node)).collect();
        sought.sort_by_key(|known| Reverse(known.hosted));
        let (hosts, others) = sought.split_at(sought.len().min(HOSTS_TRIED));
        let others = in_turns(now, others, OTHERS_TRIED, TURN);
        hosts.iter().chain(others).map(|known| known.contact.clone()).collect()
    }

    /// The next few that came after number `told`, and the number of the last.
    pub fn introduce(&self, told: u32) -> (u32, Vec<(Contact, String)>) {
        if told == self.changes {
            return (told, Vec::new());
        }
        let mut news: Vec<_> = self.known.values().filter(|known| known.number > told).collect();
        news.sort_unstable_by_key(|known| known.number);
        let last = news.get(INTRODUCED_AT_ONCE - 1).map_or(self.changes, |last| last.number);
        let news = news.into_iter().take(INTRODUCED_AT_ONCE);
        (last, news.map(|known| (known.contact.clone(), known.name.clone())).collect())
    }
}
