//! The members that a node knows of, whether or not it has a link to them.
//!
//! Where beacons don't reach, these are the only way back to the party after a split or a long
//! sleep, by which time all the hosts may have changed. So an owner introduces every member to
//! every other, once.

use crate::hosting::Contact;
use crate::time::ms;
use crate::{NodeId, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_KNOWN: usize = 256;
/// Of the members that are missing, the latest hosts are tried all the time, and the rest in turns.
const HOSTS_TRIED: usize = 4;
const OTHERS_TRIED: usize = 4;
const TURN: Duration = ms(2000);
const INTRODUCED_AT_ONCE: usize = 4;

struct Known {
    contact: Contact,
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
                self.known.insert(node, Known { contact, number: self.changes, seen: now, hosted });
            }
        }
        if self.known.len() > MAX_KNOWN {
            let oldest =
                self.known.values().min_by_key(|known| known.seen).map(|known| known.contact.node);
            oldest.inspect(|&node| self.forget(node));
        }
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
        let turns = others.len().div_ceil(OTHERS_TRIED).max(1);
        let turn = ((now - Time::START).as_millis() / TURN.as_millis()) as usize % turns;
        let others = others.iter().skip(turn * OTHERS_TRIED).take(OTHERS_TRIED);
        hosts.iter().chain(others).map(|known| known.contact.clone()).collect()
    }

    /// The next few that came after `told`, which this moves on.
    pub fn introduce(&self, told: &mut u32) -> Vec<Contact> {
        if *told == self.changes {
            return Vec::new();
        }
        let mut news: Vec<_> = self.known.values().filter(|known| known.number > *told).collect();
        news.sort_unstable_by_key(|known| known.number);
        *told = news.get(INTRODUCED_AT_ONCE - 1).map_or(self.changes, |last| last.number);
        news.into_iter().take(INTRODUCED_AT_ONCE).map(|known| known.contact.clone()).collect()
    }
}
