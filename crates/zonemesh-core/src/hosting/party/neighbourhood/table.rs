//! The status table: one entry for each proven neighbour, and when it expires.
//!
//! Invariant: entries are in order of short id, and no node has two. A beacon costs one search,
//! and only a sweep or a review walks the table.

use super::super::election::{Heard, Report, ShortId};
use super::beacon::Sender;
use super::loss::{self, LEAST_MISSES, Loss};
use crate::hosting::Contact;
use crate::time::ms;
use crate::{NodeId, Time};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

const MAX_NEIGHBOURS: usize = 1024;
/// Game traffic keeps an entry for at most this long after its beacons would have expired it.
const MAX_STRETCH: Duration = ms(2000);
/// Game traffic that is older than this is no sign of life.
const TRAFFIC_GAP: Duration = ms(250);
/// Until a node has measured its own surroundings.
const ASSUMED_LOSS: f32 = 0.15;

/// What is known of a neighbour that is heard by radio, and not over a connection.
#[derive(Clone, Copy)]
pub(super) struct Radio {
    pub source: SocketAddr,
    /// When to ask again whether it still hears this node.
    pub audit_at: Time,
    /// How often it has been asked since it last said yes.
    pub audits: u8,
}

pub(super) struct Entry {
    pub sender: Sender,
    pub report: Report,
    pub contact: Contact,
    pub radio: Option<Radio>,
    pub first_heard: Time,
    pub heard: Time,
    /// When its beacons alone would expire it.
    lapses: Time,
    traffic: Time,
    loss: Loss,
}

impl Entry {
    pub fn new(now: Time, sender: Sender, report: Report, contact: Contact) -> Self {
        Self {
            sender,
            report,
            contact,
            radio: None,
            first_heard: now,
            heard: now,
            lapses: now,
            traffic: Time::LONG_AGO,
            loss: Loss::default(),
        }
    }

    pub fn expires(&self) -> Time {
        (self.traffic + TRAFFIC_GAP).clamp(self.lapses, self.lapses + MAX_STRETCH)
    }

    fn next_event(&self) -> Time {
        self.expires().min(self.radio.map_or(Time::NEVER, |radio| radio.audit_at))
    }
}

pub(super) struct Table {
    entries: Vec<Entry>,
    ids: BTreeMap<NodeId, ShortId>,
    /// Over all neighbours.
    loss: Loss,
    /// Entries last for the same number of beacons, whatever the loss.
    rigid: bool,
    /// No entry expires or needs an audit before this.
    pub next_sweep: Time,
}

impl Table {
    pub fn new(rigid: bool) -> Self {
        let (entries, ids, loss) = Default::default();
        Self { entries, ids, loss, rigid, next_sweep: Time::NEVER }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn has_room(&self) -> bool {
        self.entries.len() < MAX_NEIGHBOURS
    }

    /// The places of the entries with this id: one or none, unless ids clash.
    pub fn with_id(&self, id: ShortId) -> Range<usize> {
        let first = self.entries.partition_point(|entry| entry.sender.id < id);
        first..first + self.entries[first..].iter().take_while(|it| it.sender.id == id).count()
    }

    pub fn find_node(&self, node: NodeId) -> Option<usize> {
        self.with_id(*self.ids.get(&node)?).find(|&at| self.entries[at].contact.node == node)
    }

    pub fn find_session(&self, sender: &Sender) -> Option<usize> {
        self.with_id(sender.id).find(|&at| {
            self.entries[at].radio.is_some() && self.entries[at].sender.session == sender.session
        })
    }

    /// Adds an entry for a node that has none, if there is room.
    pub fn insert(&mut self, mut entry: Entry) {
        if self.has_room() {
            entry.lapses = entry.heard + self.lifetime(&entry);
            self.next_sweep = self.next_sweep.min(entry.next_event());
            self.ids.insert(entry.contact.node, entry.sender.id);
            self.entries.insert(self.with_id(entry.sender.id).end, entry);
        }
    }

    pub fn remove(&mut self, at: usize) -> Entry {
        self.ids.remove(&self.entries[at].contact.node);
        self.entries.remove(at)
    }

    /// Notes a beacon that came `steps` after the entry's last.
    pub fn refresh(&mut self, now: Time, at: usize, steps: u8, report: Option<Report>) {
        self.loss.record(steps - 1);
        let entry = &mut self.entries[at];
        entry.loss.record(steps - 1);
        entry.sender.count = entry.sender.count.wrapping_add(steps.into());
        (entry.heard, entry.report) = (now, report.unwrap_or(entry.report));
        self.entries[at].lapses = now + self.lifetime(&self.entries[at]);
        self.next_sweep = self.next_sweep.min(self.entries[at].lapses);
    }

    pub fn set_radio(&mut self, at: usize, radio: Radio) {
        self.entries[at].radio = Some(radio);
        self.next_sweep = self.next_sweep.min(radio.audit_at);
    }

    pub fn note_traffic(&mut self, now: Time, node: NodeId) {
        if let Some(at) = self.find_node(node) {
            self.entries[at].traffic = now;
        }
    }

    /// Removes the entries that are `gone`, and returns them.
    pub fn sweep(&mut self, mut gone: impl FnMut(&mut Entry) -> bool) -> Vec<Entry> {
        let removed: Vec<_> = self.entries.extract_if(.., |entry| gone(entry)).collect();
        removed.iter().for_each(|entry| _ = self.ids.remove(&entry.contact.node));
        self.next_sweep = self.entries.iter().map(Entry::next_event).min().unwrap_or(Time::NEVER);
        removed
    }

    pub fn reports(&self) -> impl Iterator<Item = Heard> {
        self.entries.iter().map(|entry| Heard { id: entry.sender.id, report: entry.report })
    }

    pub fn loss_of(&self, entry: &Entry) -> f32 {
        entry.loss.share(self.loss.share(ASSUMED_LOSS))
    }

    /// So many beacons in a row are hardly ever all lost around here.
    pub fn misses(&self) -> u32 {
        loss::misses(self.loss.share(ASSUMED_LOSS))
    }

    /// The last beacon that may still come is allowed its jitter, and some delay.
    fn lifetime(&self, entry: &Entry) -> Duration {
        let misses = if self.rigid { LEAST_MISSES } else { loss::misses(self.loss_of(entry)) };
        entry.report.gap * misses + entry.report.gap / 4 + ms(100)
    }
}
