//! All of a node's links: who is let in, who is dialled, and when pulses go out.
//!
//! Invariant: nothing is remembered about a node that wasn't sought and hasn't proved that it
//! has the party's secret.

use super::acquaintances::Acquaintances;
use super::card::{Card, Hello, Word};
use super::chart::Chart;
use super::peer::{Admission, Peer, Voice};
use super::secret::Key;
use super::{Action, Secret};
use crate::hosting::signature::Signature;
use crate::hosting::{Contact, Mismatch};
use crate::time::ms;
use crate::zone::{HOSTING, Outbox};
use crate::{NodeId, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const MAX_PEERS: usize = 512;
/// A link that neither end has had a use for in this long is closed.
const UNUSED: Duration = ms(4000);
/// A connection that has carried nothing in this long is dialled again. After an outage that is
/// quicker than waiting for the old one to recover.
const REDIAL: Duration = ms(1200);
const FOREIGN_FOR: Duration = ms(30_000);

/// What a word from another node amounts to.
pub(super) enum Heard {
    Nothing,
    News,
    Denied,
    WrongProof,
    Beacon(Vec<u8>),
    Doors(Vec<(NodeId, String)>),
    Mismatch { mismatch: Mismatch, settled: bool },
}

pub(super) struct Peers {
    me: NodeId,
    session: u64,
    key: Key,
    signature: Signature,
    table: BTreeMap<NodeId, Peer>,
    pub acquaintances: Acquaintances,
    card: Card,
    card_version: u32,
    chart: Chart,
    chart_version: u32,
    /// The card has changed, and nobody has been told.
    announce: bool,
    pub deadline: Time,
    /// This node is in a world.
    pub settled: bool,
}

impl Peers {
    pub fn new(
        me: NodeId,
        session: u64,
        secret: &Secret,
        signature: Signature,
        card: Card,
    ) -> Self {
        Self {
            me,
            session,
            key: secret.key("zonemesh party hello"),
            signature,
            table: BTreeMap::new(),
            acquaintances: Acquaintances::default(),
            card,
            card_version: 1,
            chart: Chart::default(),
            chart_version: 0,
            announce: false,
            deadline: Time::LONG_AGO,
            settled: false,
        }
    }

    pub fn get(&self, node: NodeId) -> Option<&Peer> {
        self.table.get(&node)
    }

    pub fn get_mut(&mut self, node: NodeId) -> Option<&mut Peer> {
        self.table.get_mut(&node)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Peer)> {
        self.table.iter().map(|(&node, peer)| (node, peer))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (NodeId, &mut Peer)> {
        self.table.iter_mut().map(|(&node, peer)| (node, peer))
    }

    /// The members whose links work both ways.
    pub fn live(&self, now: Time) -> impl Iterator<Item = (NodeId, &Peer, &Card)> {
        self.iter().filter_map(move |(node, peer)| Some((node, peer, peer.live_card(now)?)))
    }

    pub fn contact(&self, node: NodeId) -> Contact {
        let addrs = self.get(node).map(|peer| peer.card().map_or(&peer.addrs, |card| &card.addrs));
        Contact::new(node, addrs.map_or(&[], Vec::as_slice))
    }

    pub fn own_card(&self) -> &Card {
        &self.card
    }

    pub fn has_seen_card(&self, peer: &Peer) -> bool {
        peer.has.card == self.card_version
    }

    pub fn show(&mut self, card: Card) {
        if card != self.card {
            (self.card, self.announce) = (card, true);
            self.card_version = self.card_version.wrapping_add(1).max(1);
        }
    }

    pub fn own_chart(&self) -> &Chart {
        &self.chart
    }

    /// It goes out with the pulses that are sent anyway.
    pub fn show_chart(&mut self, chart: Chart) {
        if chart != self.chart {
            (self.chart, self.chart_version) = (chart, self.chart_version.wrapping_add(1));
        }
    }

    fn entry(&mut self, now: Time, node: NodeId) -> Option<&mut Peer> {
        let room = self.table.len() < MAX_PEERS || self.table.contains_key(&node);
        (room && node != self.me).then(|| self.table.entry(node).or_insert_with(|| Peer::new(now)))
    }

    /// Keeps a link up for the next moment. An address is taken only from a node that is silent,
    /// since a living one knows its own best.
    pub fn want(&mut self, now: Time, contact: &Contact) {
        let Some(peer) = self.entry(now, contact.node).filter(|peer| !peer.is_gone()) else {
            return;
        };
        peer.wanted_at = now;
        if now - peer.heard > REDIAL {
            for addr in contact.addrs.iter().take(Contact::MAX_ADDRS).rev() {
                if !peer.addrs.contains(addr) {
                    peer.dialled_at = Time::LONG_AGO;
                    peer.addrs.insert(0, *addr);
                    peer.addrs.truncate(2 * Contact::MAX_ADDRS);
                }
            }
        }
    }

    /// Asks a peer for a pulse this often, until the next review.
    pub fn probe(&mut self, now: Time, node: NodeId, every: Duration) {
        if let Some(peer) = self.get_mut(node).filter(|peer| !peer.is_gone()) {
            peer.probe_every = Some(peer.probe_every.map_or(every, |other| other.min(every)));
            peer.wanted_at = now;
        }
    }

    /// The session of a member, noting that it was heard. A stranger is asked who it is.
    #[inline]
    pub fn admit(&mut self, now: Time, from: NodeId, out: &mut Outbox) -> Option<&Peer> {
        match self.table.get_mut(&from) {
            Some(peer) if peer.admission == Admission::Member => {
                peer.kept_at = now;
                Some(peer)
            }
            _ => {
                out.post(from, HOSTING, &Word::Who);
                None
            }
        }
    }

    pub fn on_word(&mut self, now: Time, from: NodeId, word: Word, out: &mut Outbox) -> Heard {
        match (word, self.table.get_mut(&from)) {
            (Word::Hello(hello), _) => self.on_hello(now, from, &hello, out),
            (Word::Beacon(bytes), Some(peer)) if peer.live_card(now).is_some() => {
                Heard::Beacon(bytes)
            }
            (Word::Doors(doors), Some(peer)) if peer.live_card(now).is_some() => {
                Heard::Doors(doors)
            }
            (Word::Pulse(pulse), Some(peer)) if peer.admission == Admission::Member => {
                let news =
                    peer.on_pulse(now, self.session, pulse, |Contact { node, addrs }, name| {
                        if node != self.me {
                            self.acquaintances.note(now, node, &addrs, false);
                            self.acquaintances.name(node, name);
                        }
                    });
                if peer.owes_reply {
                    self.deadline = now;
                }
                if news { Heard::News } else { Heard::Nothing }
            }
            (Word::Pulse(_), _) => {
                out.post(from, HOSTING, &Word::Who);
                Heard::Nothing
            }
            (Word::Who, Some(peer)) if peer.admission == Admission::Member => {
                self.say_hello(from, true, out);
                Heard::Nothing
            }
            (Word::Denied, Some(peer)) => {
                *peer = Peer::foreign(now);
                Heard::Denied
            }
            (Word::Who | Word::Denied | Word::Beacon(_) | Word::Doors(_), _) => Heard::Nothing,
        }
    }

    fn on_hello(&mut self, now: Time, from: NodeId, hello: &Hello, out: &mut Outbox) -> Heard {
        if !self.key.verifies(&[from.as_bytes(), self.me.as_bytes()], &hello.proof) {
            out.post(from, HOSTING, &Word::Denied);
            return Heard::WrongProof;
        }
        if hello.wants_reply {
            self.say_hello(from, false, out);
        }
        let comparison = self.signature.compare(&hello.signature);
        self.deadline = now;
        let Some(peer) = self.entry(now, from) else { return Heard::Nothing };
        let Err(mismatch) = comparison else {
            (peer.admission, peer.owes_reply, peer.kept_at) = (Admission::Member, true, now);
            return Heard::Nothing;
        };
        let known = peer.is_foreign();
        *peer = Peer::foreign(now);
        if known { Heard::Nothing } else { Heard::Mismatch { mismatch, settled: hello.settled } }
    }

    fn say_hello(&self, to: NodeId, wants_reply: bool, out: &mut Outbox) {
        let proof = self.key.sign(&[self.me.as_bytes(), to.as_bytes()]);
        let hello =
            Hello { proof, signature: self.signature.clone(), settled: self.settled, wants_reply };
        out.post(to, HOSTING, &Word::Hello(hello));
    }

    /// Remembers the members that are here, and closes the links that are of no more use.
    pub fn tidy(&mut self, now: Time, actions: &mut VecDeque<Action>) {
        self.table.retain(|&node, peer| {
            if peer.is_gone() {
                self.acquaintances.forget(node);
            } else if let Some(card) = peer.live_card(now) {
                let hosts = card.claim.is_some() || card.court().is_some();
                self.acquaintances.note(now, node, &card.addrs, hosts);
            }
            let keep = match peer.admission {
                Admission::Foreign(since) => now - since < FOREIGN_FOR,
                _ => now - peer.wanted_at.max(peer.kept_at) < UNUSED,
            };
            if !keep {
                actions.push_back(Action::HangUp(node));
            }
            keep
        });
    }

    /// Dials, greets and pulses as each link needs.
    pub fn advance(
        &mut self,
        now: Time,
        (owner_silence_ms, owner_trip): (Option<u16>, Option<Duration>),
        out: &mut Outbox,
        actions: &mut VecDeque<Action>,
    ) {
        let announce = std::mem::take(&mut self.announce);
        let voice = Voice {
            session: self.session,
            card: &self.card,
            card_version: self.card_version,
            chart: &self.chart,
            chart_version: self.chart_version,
            owner_silence_ms,
            owner_trip,
            acquaintances: &self.acquaintances,
        };
        let (mut deadline, mut unproven) = (Time::NEVER, Vec::new());
        for (&node, peer) in &mut self.table {
            if peer.is_foreign() {
                continue;
            }
            if peer.is_wanted(now) && now - peer.heard.max(peer.dialled_at) > REDIAL {
                let known = peer.card().into_iter().flat_map(|card| &card.addrs);
                let known = known.chain(self.acquaintances.addrs(node));
                let addrs = peer.addrs.iter().chain(known).copied().collect();
                actions.push_back(Action::Dial(Contact { node, addrs }));
                peer.dialled_at = now;
            }
            let asks = now >= peer.next_question(now, &voice);
            if peer.admission == Admission::Unproven {
                if asks {
                    peer.sent_at = now;
                    unproven.push(node);
                }
            } else if peer.owes_reply || (!peer.is_gone() && (asks || announce)) {
                let asks = !peer.is_gone() && (asks || peer.is_worth_asking(now));
                out.post(node, HOSTING, &Word::Pulse(peer.pulse(now, &voice, asks)));
            }
            if !peer.is_gone() {
                deadline = deadline.min(peer.next_question(now, &voice));
            }
        }
        unproven.into_iter().for_each(|node| self.say_hello(node, true, out));
        self.deadline = deadline;
    }
}
