//! Finds the members that a node hears directly, and elects servers among them.
//!
//! A beacon is only a hint. Its sender counts as a neighbour once it has answered a challenge,
//! which also yields its key and addresses. Everything carries a MAC under the party's secret,
//! so strangers and replays can't add or keep a neighbour.

mod beacon;
mod handshake;
mod hearing;
mod loss;
mod neighbour;
mod pace;
mod packet;
mod probes;
mod query;
mod table;
#[cfg(test)]
mod tests;

pub use neighbour::Neighbour;

use super::election::{Duty, Elector, Figures, Heard, Report, Rule, ShortId, Surroundings};
use super::secret::Key;
use super::{Action, MAX_WEIGHT, Secret};
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::Random;
use crate::{NodeId, Time};
use beacon::{Beacon, Says, Sender};
use pace::Pace;
use packet::Post;
use probes::Probes;
use query::Queries;
use std::collections::VecDeque;
use std::time::Duration;
use table::Table;

/// The longest gap between the beacons of a node that others are looking or waiting for.
const URGENT_GAP: Duration = ms(550);
/// The least time between two beacons that point out clashing ids.
const CLASH_GAP: Duration = ms(2000);

/// One node's neighbours, and its part in electing servers among them.
///
/// It does no I/O and knows nothing of the game. Pass datagrams to [`handle`](Self::handle), call
/// [`advance`](Self::advance) when [`deadline`](Self::deadline) has come, and send the beacons and
/// replies that they ask for.
pub struct Neighbourhood {
    key: Key,
    me: Sender,
    started: Time,
    random: Random,
    table: Table,
    probes: Probes,
    queries: Queries,
    post: Post,
    pace: Pace,

    elector: Elector,
    report: Report,
    pinned: bool,
    /// The earliest time for a review that a change asks for.
    rested: Time,
    next_review: Time,
    /// A call that doesn't tell the time has changed something, for the next `advance` to review.
    is_stale: bool,
    /// Kept between reviews only for its memory.
    heard: Vec<Heard>,
    clash_told: Time,
    heard_other_party: bool,
}

impl Neighbourhood {
    /// Starts with no neighbour, and a beacon due at once.
    pub fn new(now: Time, secret: &Secret, mut random: Random, rule: Rule) -> Self {
        let session = random.bits().to_le_bytes();
        let elector = Elector::new(now, rule, &mut random);
        Self {
            key: secret.key("zonemesh party beacon"),
            me: Sender { session, id: ShortId::draw(&mut random), count: 0 },
            started: now,
            random,
            table: Table::new(elector.is_rigid()),
            probes: Probes::new(),
            queries: Queries::default(),
            post: Post::new(now, secret),
            pace: Pace::new(now),
            elector,
            report: Report::blank(0, URGENT_GAP, Figures::Candidate { gain: 0, dependants: 0 }),
            pinned: false,
            rested: now,
            next_review: now,
            is_stale: false,
            heard: Vec::new(),
            clash_told: Time::LONG_AGO,
            heard_other_party: false,
        }
    }

    /// When [`advance`](Self::advance) is next due.
    pub fn deadline(&self) -> Time {
        let tables = self.table.next_sweep.min(self.probes.deadline);
        tables.min(self.next_review).min(self.pace.deadline())
    }

    /// Does what is due. `sought` says that others may be looking for this node, so that it
    /// beacons as often as a server.
    pub fn advance(&mut self, now: Time, weight: u8, sought: bool, actions: &mut VecDeque<Action>) {
        if now >= self.table.next_sweep {
            self.sweep(now, actions);
        }
        if now >= self.probes.deadline {
            self.probes.due(now).into_iter().for_each(|due| self.send_challenge(now, due, actions));
        }
        let weight = weight.min(MAX_WEIGHT);
        let has_changed = std::mem::take(&mut self.is_stale) || weight != self.report.weight;
        if has_changed || now >= self.next_review.min(self.pace.deadline()) {
            self.review(now, weight);
        }
        if now >= self.pace.deadline() {
            self.send_beacon(now, sought, actions);
            self.queries.expire(now);
        }
    }

    fn review(&mut self, now: Time, weight: u8) {
        if !self.table.with_id(self.me.id).is_empty() {
            self.draw_id(now);
        }
        self.heard.clear();
        self.heard.extend(self.table.reports());
        let (me, pinned, misses) = (self.me.id, self.pinned, self.table.misses());
        let around = Surroundings { now, me, weight, pinned, neighbours: &self.heard, misses };
        let verdict = self.elector.review(&around, now >= self.pace.regular_at);
        if self.elector.is_news(&self.report, &verdict.report) {
            self.pace.hurry(now, self.copies());
        }
        (self.report, self.next_review) = (verdict.report, verdict.review_at);
        // A review walks the table, so in a crowd each takes in more changes.
        let jitter = Duration::from_micros(self.random.below(10_000).into());
        self.rested = now + ms(15 + self.heard.len() as u64) + jitter;
    }

    fn review_soon(&mut self, now: Time) {
        self.next_review = self.next_review.min(now.max(self.rested));
    }

    /// How often to send something that matters, at the loss around here.
    fn copies(&self) -> u32 {
        if self.elector.is_rigid() { 1 } else { (self.table.misses() / 2).min(3) }
    }

    fn send_beacon(&mut self, now: Time, sought: bool, actions: &mut VecDeque<Action>) {
        let is_rigid = self.elector.is_rigid();
        if !is_rigid || now >= self.pace.regular_at {
            let is_urgent = !is_rigid && (sought || !self.report.is_covered());
            let gap = if is_urgent { self.report.gap.min(URGENT_GAP) } else { self.report.gap };
            self.pace.plan_regular(now, gap, &mut self.random);
        }
        self.pace.note_sent(now);
        let clash = self.heard.windows(2).find(|pair| pair[0].id == pair[1].id);
        let says = match clash.filter(|_| now - self.clash_told >= CLASH_GAP) {
            Some(pair) => {
                self.clash_told = now;
                self.pace.hurry(now, 1);
                Says::Clash(pair[0].id)
            }
            None => Says::Report(self.report),
        };
        self.me.count = self.me.count.wrapping_add(1);
        actions.push_back(Action::Beacon(Beacon::seal(&self.key, &self.me, &says)));
    }

    /// If the new id clashes too, that is found out in the same way.
    fn draw_id(&mut self, now: Time) {
        self.me.id = ShortId::draw(&mut self.random);
        self.pace.hurry(now, self.copies());
    }

    /// Whether this node serves, which it still does while it says that it is leaving.
    pub fn is_server(&self) -> bool {
        self.report.duty != Duty::Client
    }

    /// Whether this node serves or knows a server: in one hop, or in two under the paper's rule.
    pub fn has_server(&self) -> bool {
        self.elector.has_server(&self.report)
    }

    /// Makes this node serve whatever the rule says, unless its weight is 0, from the next
    /// [`advance`](Self::advance) on.
    pub fn set_pinned(&mut self, pinned: bool) {
        self.is_stale |= pinned != self.pinned;
        self.pinned = pinned;
    }

    /// Takes game traffic from `node` as a sign of life. It may have been routed, so it keeps a
    /// neighbour for at most two seconds longer than its beacons would.
    pub fn note_traffic(&mut self, now: Time, node: NodeId) {
        self.table.note_traffic(now, node);
    }

    /// Drops the neighbours that are heard only over connections.
    pub fn forget_links(&mut self) {
        self.is_stale |= !self.table.sweep(|entry| entry.radio.is_none()).is_empty();
    }

    /// A packet that any member answers, however far away. See [`found`](Self::found).
    pub fn query(&mut self) -> Vec<u8> {
        self.post.seal(&self.queries.ask(self.me.session, &mut self.random))
    }

    /// The members that answered a query in the last 30 s. That doesn't make them neighbours.
    pub fn found(&self) -> impl Iterator<Item = &Contact> {
        self.queries.found()
    }

    /// Whether a beacon with another party's secret has been heard.
    pub fn heard_other_party(&self) -> bool {
        self.heard_other_party
    }
}
