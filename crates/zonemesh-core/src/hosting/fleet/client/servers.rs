//! The servers that a player knows of: which it keeps connections to, and when it knocks at each.

use crate::Time;
use crate::hosting::fleet::words::Address;
use crate::hosting::{Action, Contact};
use crate::time::ms;
use crate::world::NodeId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const MAX_KNOWN: usize = 32;
/// A player that is cut off tries this many at a time.
const MAX_TRIED: usize = 8;
/// A connection is kept this long after it was last of use.
const KEEP_FOR: Duration = ms(3000);
const KNOCK_EVERY: Duration = ms(3000);
const KNOCK_AGAIN: Duration = ms(200);
/// A referral that has just been followed isn't followed again.
const LEAST_GAP: Duration = ms(40);
/// After an outage, a new connection is quicker than waiting for the old one to recover.
const REDIAL: Duration = ms(1200);

struct Known {
    contact: Contact,
    run: Option<u16>,
    wanted_at: Time,
    is_dialled: bool,
    knocked_at: Time,
    /// When it was last dialled, or first knocked at since its last answer.
    unanswered_since: Option<Time>,
    answered_at: Time,
    round_trip: Option<Duration>,
}

pub(super) struct Servers {
    known: BTreeMap<NodeId, Known>,
    /// As of the last call to [`take_due`](Self::take_due).
    pub were_urgent: bool,
}

impl Servers {
    pub fn new(contacts: &[Contact]) -> Self {
        let mut servers = Self { known: BTreeMap::new(), were_urgent: false };
        contacts.iter().for_each(|contact| _ = servers.add(Time::LONG_AGO, contact));
        servers
    }

    pub fn contact(&self, node: NodeId) -> Option<&Contact> {
        self.known.get(&node).map(|known| &known.contact)
    }

    /// How long a server took to answer, if it has answered the last knock.
    pub fn round_trip(&self, node: NodeId) -> Option<Duration> {
        self.known.get(&node).filter(|known| known.is_dialled)?.round_trip
    }

    pub fn likeliest(&self, count: usize) -> Vec<Contact> {
        let mut known: Vec<_> = self.known.values().collect();
        known.sort_by_key(|known| Reverse(known.is_dialled && known.round_trip.is_some()));
        known.into_iter().take(count).map(|known| known.contact.clone()).collect()
    }

    pub fn want(&mut self, now: Time, address: &Address) {
        let known = self.add(now, &address.contact);
        if known.run.replace(address.run).is_some_and(|run| run != address.run) {
            (known.is_dialled, known.knocked_at) = (false, Time::LONG_AGO);
        }
    }

    fn add(&mut self, now: Time, contact: &Contact) -> &mut Known {
        if self.known.len() >= MAX_KNOWN && !self.known.contains_key(&contact.node) {
            let stalest = self.known.values().min_by_key(|known| known.wanted_at);
            stalest.map(|known| known.contact.node).inspect(|node| _ = self.known.remove(node));
        }
        let known = self.known.entry(contact.node).or_insert_with(|| Known {
            contact: contact.clone(),
            run: None,
            wanted_at: now,
            is_dialled: false,
            knocked_at: Time::LONG_AGO,
            unanswered_since: None,
            answered_at: Time::LONG_AGO,
            round_trip: None,
        });
        // The address in a ticket may work where those that the server knows of itself don't.
        for addr in contact.addrs.iter().take(Contact::MAX_ADDRS) {
            if !known.contact.addrs.contains(addr) {
                known.contact.addrs.truncate(2 * Contact::MAX_ADDRS - 1);
                known.contact.addrs.push(*addr);
            }
        }
        known.wanted_at = now;
        known
    }

    pub fn keep(&mut self, now: Time, node: NodeId) {
        self.known.get_mut(&node).into_iter().for_each(|known| known.wanted_at = now);
    }

    /// Tries those that answered last, and the others in turns.
    pub fn want_any(&mut self, now: Time) {
        let mut known: Vec<_> = self.known.values_mut().collect();
        known.sort_by_key(|known| Reverse(known.answered_at));
        let (count, turn) = (known.len(), (now - Time::START).as_secs() as usize / 2);
        for (rank, known) in known.into_iter().enumerate() {
            if rank < MAX_TRIED / 2
                || (rank + turn * MAX_TRIED / 2) % count < MAX_TRIED
                || count <= MAX_TRIED
            {
                known.wanted_at = now;
            }
        }
    }

    /// Has the next review knock at a server.
    pub fn hurry(&mut self, node: NodeId) {
        self.known.get_mut(&node).into_iter().for_each(|known| known.knocked_at = Time::LONG_AGO);
    }

    pub fn refer(&mut self, now: Time, address @ Address { contact, .. }: &Address) {
        self.want(now, address);
        // Two servers that each point to the other must not keep the player spinning.
        if self.known.get(&contact.node).is_some_and(|known| {
            now - known.knocked_at >= if self.were_urgent { KNOCK_AGAIN } else { LEAST_GAP }
        }) {
            self.hurry(contact.node);
        }
    }

    pub fn on_answer(&mut self, now: Time, node: NodeId) {
        let Some(known) = self.known.get_mut(&node) else { return };
        if known.unanswered_since.take().is_some() {
            known.round_trip = Some((now - known.knocked_at).min(REDIAL));
        }
        known.answered_at = now;
    }

    /// Dials and hangs up as needed, and returns the servers to knock at now.
    pub fn take_due(
        &mut self,
        now: Time,
        (is_urgent, is_patient): (bool, bool),
        actions: &mut VecDeque<Action>,
    ) -> Vec<NodeId> {
        self.were_urgent = is_urgent;
        let mut due = Vec::new();
        for (&node, known) in &mut self.known {
            if now - known.wanted_at > KEEP_FOR {
                if std::mem::take(&mut known.is_dialled) {
                    actions.push_back(Action::HangUp(node));
                    (known.round_trip, known.knocked_at) = (None, Time::LONG_AGO);
                }
                continue;
            }
            if !known.is_dialled || known.unanswered_since.is_some_and(|since| now - since > REDIAL)
            {
                actions.push_back(Action::Dial(known.contact.clone()));
                (known.is_dialled, known.unanswered_since, known.round_trip) =
                    (true, Some(now), None);
            }
            let is_eager = (is_urgent && !is_patient) || known.unanswered_since.is_some();
            if now - known.knocked_at >= if is_eager { KNOCK_AGAIN } else { KNOCK_EVERY } {
                known.knocked_at = now;
                known.unanswered_since.get_or_insert(now);
                due.push(node);
            }
        }
        due
    }
}
