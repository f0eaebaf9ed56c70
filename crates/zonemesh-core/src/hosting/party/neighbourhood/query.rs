//! Lets a player with no member next to it find members further away.
//!
//! Those who answer are leads to dial, and never neighbours. A member answers each query once, so
//! a replay gets nothing from a member that heard the original, and only the asker's recent
//! nonces make an answer count.

use super::packet::{Nonce, Packet};
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::Random;
use crate::{NodeId, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const MAX_OPEN: usize = 4;
const MAX_FOUND: usize = 128;
const KEEP_FOUND: Duration = ms(30_000);
const MAX_ASKERS: usize = 512;
/// The least time between answers to one asker.
const ANSWER_GAP: Duration = ms(200);

#[derive(Default)]
pub(super) struct Queries {
    asked: u32,
    open: VecDeque<Nonce>,
    /// With the nonce of its last answer, and when that came.
    found: BTreeMap<NodeId, (Contact, Nonce, Time)>,
    /// The number of each session's last query, and when it was answered.
    askers: BTreeMap<[u8; 8], (u32, Time)>,
}

impl Queries {
    pub fn ask(&mut self, session: [u8; 8], random: &mut Random) -> Packet {
        let nonce = random.bits().to_le_bytes();
        self.open.truncate(MAX_OPEN - 1);
        self.open.push_front(nonce);
        self.asked = self.asked.saturating_add(1);
        Packet::Query { session, number: self.asked, nonce }
    }

    /// Whether to answer this query.
    pub fn admit(&mut self, now: Time, session: [u8; 8], number: u32) -> bool {
        let is_spent = |&(last, at): &(u32, Time)| number <= last || now - at < ANSWER_GAP;
        if self.askers.get(&session).is_some_and(is_spent) {
            return false;
        }
        self.askers.insert(session, (number, now));
        if self.askers.len() > MAX_ASKERS {
            let oldest = self.askers.iter().min_by_key(|(_, (_, at))| *at).map(|(key, _)| *key);
            self.askers.retain(|session, _| Some(*session) != oldest);
        }
        true
    }

    /// Returns whether the member is a new find.
    pub fn on_found(&mut self, now: Time, nonce: Nonce, contact: Contact) -> bool {
        let age = |nonce| self.open.iter().position(|&open| open == nonce).unwrap_or(MAX_OPEN);
        let counts = match self.found.get(&contact.node) {
            Some(&(_, last, _)) => age(nonce) < age(last),
            None => age(nonce) < MAX_OPEN && self.found.len() < MAX_FOUND,
        };
        counts && self.found.insert(contact.node, (contact, nonce, now)).is_none()
    }

    pub fn expire(&mut self, now: Time) {
        let before = self.found.len();
        self.found.retain(|_, (.., at)| now - *at < KEEP_FOUND);
        // Otherwise a replay of an old answer could bring its sender back.
        if self.found.len() < before {
            self.open.truncate(usize::from(!self.found.is_empty()));
        }
    }

    pub fn found(&self) -> impl Iterator<Item = &Contact> {
        self.found.values().map(|(contact, ..)| contact)
    }
}
