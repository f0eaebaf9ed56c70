//! What a node does with each beacon and packet that reaches it.
//!
//! Invariant: bytes without the party's MAC get no reply and change no entry.

use super::super::Action;
use super::super::election::{Heard, Report};
use super::Neighbourhood;
use super::beacon::{BEACON_BYTES, Beacon, Rejected, Says, Sender};
use super::packet::{Packet, narrowed};
use super::table::Entry;
use crate::Time;
use crate::hosting::Contact;
use std::collections::VecDeque;
use std::net::SocketAddr;

impl Neighbourhood {
    /// Takes a beacon, a query or a reply. Returns whether it proved a new neighbour, or found a
    /// new member further away.
    pub fn handle(
        &mut self,
        now: Time,
        (source, datagram): (SocketAddr, &[u8]),
        me: &Contact,
        actions: &mut VecDeque<Action>,
    ) -> bool {
        if datagram.len() == BEACON_BYTES {
            match Beacon::open(&self.key, datagram) {
                Ok(beacon) => self.on_beacon(now, source, beacon, actions),
                Err(Rejected::OtherParty) => self.heard_other_party = true,
                Err(Rejected::Malformed) => {}
            }
            return false;
        }
        let own = self.me.session;
        match self.post.open(datagram) {
            Some(Packet::Challenge { from, to, nonce })
                if to == self.me.id && from.session != own =>
            {
                self.on_challenge(now, (source, from, nonce), me, actions);
            }
            Some(Packet::Answer(answer)) if answer.contact.node != me.node => {
                return self.on_answer(now, source, &answer);
            }
            Some(Packet::Doubt { from, to }) if to == own => self.on_doubt(now, &from),
            Some(Packet::Query { session, number, nonce })
                if session != own && self.queries.admit(now, session, number) =>
            {
                let found = Packet::Found { nonce, contact: me.clone() };
                self.post.reply(now, source, &found, actions);
            }
            Some(Packet::Found { nonce, contact }) => {
                return self.queries.on_found(now, nonce, narrowed(&contact, source));
            }
            _ => {}
        }
        false
    }

    fn on_beacon(
        &mut self,
        now: Time,
        source: SocketAddr,
        beacon: Beacon,
        actions: &mut VecDeque<Action>,
    ) {
        let known = self.table.with_id(beacon.id).find_map(|at| {
            let entry = &self.table.entries()[at];
            entry.radio?;
            Some((at, beacon.proven_steps_after(&self.key, &entry.sender)?))
        });
        let is_own =
            || beacon.id == self.me.id && beacon.proven_steps_after(&self.key, &self.me).is_some();
        match known {
            Some((at, steps)) => self.on_neighbours_beacon(now, at, steps, &beacon),
            None if is_own() => {}
            None => self.challenge(now, ((beacon.id, source), Some(beacon)), actions),
        }
    }

    /// Takes a beacon that came over an authenticated connection. Its sender is a neighbour with
    /// no challenge, unless it is one by radio already. Returns whether it is a new neighbour.
    pub fn hear_over_link(&mut self, now: Time, from: &Contact, bytes: &[u8]) -> bool {
        let Ok(beacon) = Beacon::open(&self.key, bytes) else { return false };
        let mut first_heard = None;
        if let Some(at) = self.table.find_node(from.node) {
            let entry = &self.table.entries()[at];
            if entry.radio.is_some() {
                return false;
            }
            if entry.sender.id == beacon.id && entry.contact == *from {
                self.on_neighbours_beacon(now, at, beacon.steps_after(entry.sender.count), &beacon);
                return false;
            }
            first_heard = Some(self.table.remove(at).first_heard);
            self.review_soon(now);
        }
        let Says::Report(report) = beacon.says else { return false };
        // The connection vouches for the sender, so only the low byte of its count matters.
        let count = (beacon.steps_after(0) as u8).into();
        let sender = Sender { session: [0; 8], id: beacon.id, count };
        let mut entry = Entry::new(now, sender, report, from.clone());
        entry.first_heard = first_heard.unwrap_or(now);
        self.table.insert(entry);
        self.review_soon(now);
        first_heard.is_none()
    }

    fn on_neighbours_beacon(&mut self, now: Time, at: usize, steps: i8, beacon: &Beacon) {
        // Otherwise it is a copy from another adapter, was overtaken, or is a replay.
        let Ok(steps @ 1..) = u8::try_from(steps) else { return };
        match beacon.says {
            Says::Report(report) => {
                if differs(&self.table.entries()[at].report, &report) {
                    self.review_soon(now);
                }
                self.table.refresh(now, at, steps, Some(report));
                self.elector.overhear(now, &Heard { id: beacon.id, report });
            }
            Says::Clash(id) => {
                self.table.refresh(now, at, steps, None);
                if id == self.me.id {
                    self.draw_id(now);
                }
            }
        }
    }
}

/// Whether a change can't wait for the review before this node's next beacon.
fn differs(old: &Report, new: &Report) -> bool {
    let gist = |it: &Report| (it.weight, it.duty, it.servers_heard, it.server, it.vote, it.gain());
    gist(old) != gist(new) || old.degree() != new.degree()
}
