//! How a stranger becomes a neighbour, and how a link is found to have become one-way.
//!
//! Invariant: a radio neighbour has answered a fresh challenge, and said that it hears this node.
//! Only its new beacons, and for a bounded time its game traffic, keep it in the table.

use super::super::Action;
use super::super::election::{Duty, Heard};
use super::Neighbourhood;
use super::beacon::{self, Beacon, Says, Sender};
use super::packet::{Answer, Nonce, Packet, narrowed};
use super::probes::Target;
use super::table::{Entry, Radio};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

/// A node this young can't have heard everyone's beacon yet, so it takes a challenge for one.
const NEWCOMER_FOR: Duration = ms(1500);
/// A beacon further behind its sender's count than this is a replay.
const FRESH_WITHIN: i8 = 8;
/// A node with more neighbours than this leaves a stranger to wait for its regular beacon.
const SPARSE: usize = 8;
const AUDIT_AGAIN: Duration = ms(1200);
const MAX_AUDITS: u8 = 3;

/// The time between audits, which only matter when a doubt is lost. They are rarer in a crowd, and
/// for a neighbour that nobody relies on.
fn lease(duty: Duty, degree: usize) -> Duration {
    (ms(20_000) + ms(2000) * degree as u32) * if duty == Duty::Client { 4 } else { 1 }
}

impl Neighbourhood {
    pub(super) fn challenge(
        &mut self,
        now: Time,
        (target, beacon): (Target, Option<Beacon>),
        actions: &mut VecDeque<Action>,
    ) {
        if let Some(nonce) = self.probes.prompt(now, target, beacon, &mut self.random) {
            self.send_challenge(now, (target, nonce), actions);
        }
    }

    pub(super) fn send_challenge(
        &mut self,
        now: Time,
        ((to, source), nonce): (Target, Nonce),
        actions: &mut VecDeque<Action>,
    ) {
        self.post.reply(now, source, &Packet::Challenge { from: self.me, to, nonce }, actions);
    }

    fn is_newcomer(&self, now: Time) -> bool {
        now - self.started < NEWCOMER_FOR
    }

    fn is_fresh(&self, beacon: Option<Beacon>, sender: &Sender) -> bool {
        let steps = beacon.and_then(|beacon| beacon.proven_steps_after(&self.key, sender));
        steps.is_some_and(|steps| steps >= -FRESH_WITHIN)
    }

    pub(super) fn on_challenge(
        &mut self,
        now: Time,
        (source, from, nonce): (SocketAddr, Sender, Nonce),
        contact: &Contact,
        actions: &mut VecDeque<Action>,
    ) {
        let is_neighbour = self.table.find_session(&from).is_some();
        let is_heard = || {
            self.is_newcomer(now)
                || self.probes.to_id(from.id).any(|(_, probe)| self.is_fresh(probe.beacon, &from))
        };
        let hears = is_neighbour || self.table.has_room() && is_heard();
        let content = beacon::encode(&self.me, &Says::Report(self.report));
        let answer = Answer { from: self.me, nonce, hears, content, contact: contact.clone() };
        self.post.reply(now, source, &Packet::Answer(answer), actions);
        if hears && !is_neighbour {
            self.challenge(now, ((from.id, source), None), actions);
        }
    }

    /// Returns whether the answer proved a new neighbour.
    pub(super) fn on_answer(&mut self, now: Time, source: SocketAddr, answer: &Answer) -> bool {
        let Answer { from, nonce, hears, content, contact } = answer;
        let Some((_, Says::Report(report))) = beacon::decode(content) else { return false };
        let Some((target, probe)) = self.probes.answered(from.id, *nonce, &mut self.random) else {
            return false;
        };
        let (beacon, first_heard) = (probe.beacon, probe.opened);
        let is_heard = self.is_fresh(beacon, from);
        if !hears {
            if is_heard && self.table.entries().len() <= SPARSE {
                self.pace.hurry(now, 1);
            }
            return false;
        }
        let lease = lease(report.duty, self.table.entries().len());
        let radio = Radio { source: target.1, audit_at: now + lease, audits: 0 };
        if let Some(at) = self.table.find_session(from) {
            self.table.set_radio(at, radio);
            if beacon.is_none() || is_heard {
                self.probes.close(target);
            }
            return false;
        }
        if !is_heard && !self.is_newcomer(now) {
            return false;
        }
        self.probes.close(target);
        // It may have restarted, drawn a new id, or been heard over a connection so far.
        let old = self.table.find_node(contact.node).map(|at| self.table.remove(at));
        let same = old.filter(|it| it.radio.is_none() || it.sender.session == from.session);
        let mut entry = Entry::new(now, *from, report, narrowed(contact, source));
        entry.radio = Some(radio);
        entry.first_heard = same.map_or(first_heard, |old| old.first_heard);
        self.table.insert(entry);
        self.elector.overhear(now, &Heard { id: from.id, report });
        self.review_soon(now);
        true
    }

    /// A doubt only brings the next audit forward, so a replayed one does no harm.
    pub(super) fn on_doubt(&mut self, now: Time, from: &Sender) {
        let Some(at) = self.table.find_session(from) else { return };
        let entry = &self.table.entries()[at];
        let is_recent = entry.sender.count.saturating_sub(from.count) <= 1;
        if let Some(radio) = entry.radio.filter(|radio| is_recent && radio.audits == 0) {
            self.table.set_radio(at, Radio { audit_at: now, ..radio });
        }
    }

    /// Drops the neighbours that are silent or deaf, and audits those whose turn it is.
    pub(super) fn sweep(&mut self, now: Time, actions: &mut VecDeque<Action>) {
        let mut audited = Vec::new();
        let gone = self.table.sweep(|entry| {
            let is_silent = now >= entry.expires();
            match &mut entry.radio {
                Some(radio) if now >= radio.audit_at && !is_silent => {
                    (radio.audit_at, radio.audits) = (now + AUDIT_AGAIN, radio.audits + 1);
                    audited.push((entry.sender.id, radio.source));
                    radio.audits > MAX_AUDITS
                }
                _ => is_silent,
            }
        });
        audited.into_iter().for_each(|target| self.challenge(now, (target, None), actions));
        for entry in gone {
            self.review_soon(now);
            let Some(radio) = entry.radio else { continue };
            let doubt = Packet::Doubt { from: self.me, to: entry.sender.session };
            (0..self.copies()).for_each(|_| self.post.reply(now, radio.source, &doubt, actions));
        }
    }
}
