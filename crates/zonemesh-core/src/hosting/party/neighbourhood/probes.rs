//! The challenges that a node has open: to strangers, and to neighbours under audit.
//!
//! A challenge is repeated quickly at first. One that never leads to a neighbour, as on a one-way
//! link or after a replay, soon costs no more than a packet every two seconds.

use super::super::election::ShortId;
use super::beacon::Beacon;
use super::packet::Nonce;
use crate::Time;
use crate::time::ms;
use crate::world::Random;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

const MAX_PROBES: usize = 2048;
const REPEAT_EVERY: Duration = ms(50);
/// A challenge with no answer is repeated for this long after each sign of its addressee.
const REPEAT_FOR: Duration = ms(400);
const QUICK_TRIES: u32 = 24;
const SLOW_EVERY: Duration = ms(2000);
const FORGET_AFTER: Duration = ms(5000);

pub(super) type Target = (ShortId, SocketAddr);

pub(super) struct Probe {
    nonce: Nonce,
    /// The last beacon from there, which an answer may show to be genuine and new.
    pub beacon: Option<Beacon>,
    pub opened: Time,
    pub prompted: Time,
    sent: Time,
    tries: u32,
    awaits_answer: bool,
}

impl Probe {
    fn next_try(&self) -> Time {
        let at = self.sent + if self.tries < QUICK_TRIES { REPEAT_EVERY } else { SLOW_EVERY };
        if self.awaits_answer && at < self.prompted + REPEAT_FOR { at } else { Time::NEVER }
    }

    /// The nonce to send, if it is time to.
    fn take_try(&mut self, now: Time) -> Option<Nonce> {
        (now >= self.next_try()).then(|| {
            (self.sent, self.tries) = (now, self.tries.saturating_add(1));
            self.nonce
        })
    }

    fn next_event(&self) -> Time {
        self.next_try().min(self.prompted + FORGET_AFTER)
    }
}

pub(super) struct Probes {
    open: BTreeMap<Target, Probe>,
    pub deadline: Time,
}

impl Probes {
    pub fn new() -> Self {
        Self { open: BTreeMap::new(), deadline: Time::NEVER }
    }

    /// Notes a reason to challenge `target`. Returns the nonce, if one is to be sent at once.
    pub fn prompt(
        &mut self,
        now: Time,
        target: Target,
        beacon: Option<Beacon>,
        random: &mut Random,
    ) -> Option<Nonce> {
        // Refusing new ones instead would let a flood of replays keep every newcomer out.
        if self.open.len() >= MAX_PROBES && !self.open.contains_key(&target) {
            let drawn = (ShortId::draw(random), target.1);
            let victim = self.open.range(drawn..).chain(&self.open).next().map(|(key, _)| *key);
            self.open.remove(&victim?);
        }
        let probe = self.open.entry(target).or_insert_with(|| Probe {
            nonce: random.bits().to_le_bytes(),
            beacon: None,
            opened: now,
            prompted: now,
            sent: Time::LONG_AGO,
            tries: 0,
            awaits_answer: true,
        });
        (probe.prompted, probe.awaits_answer, probe.beacon) = (now, true, beacon.or(probe.beacon));
        let nonce = probe.take_try(now);
        self.deadline = self.deadline.min(probe.next_event());
        nonce
    }

    /// The challenges to repeat now.
    pub fn due(&mut self, now: Time) -> Vec<(Target, Nonce)> {
        self.open.retain(|_, probe| now < probe.prompted + FORGET_AFTER);
        let tries = self.open.iter_mut().filter_map(|(to, it)| Some((*to, it.take_try(now)?)));
        let due = tries.collect();
        self.deadline = self.open.values().map(Probe::next_event).min().unwrap_or(Time::NEVER);
        due
    }

    pub fn to_id(&self, id: ShortId) -> impl Iterator<Item = (&Target, &Probe)> {
        let lowest = SocketAddr::from(([0; 4], 0));
        self.open.range((id, lowest)..).take_while(move |(target, _)| target.0 == id)
    }

    /// Finds the probe that an answer belongs to. A nonce is good for one answer.
    pub fn answered(
        &mut self,
        id: ShortId,
        nonce: Nonce,
        random: &mut Random,
    ) -> Option<(Target, &Probe)> {
        let target = *self.to_id(id).find(|(_, probe)| probe.nonce == nonce)?.0;
        let probe = self.open.get_mut(&target)?;
        (probe.nonce, probe.awaits_answer) = (random.bits().to_le_bytes(), false);
        Some((target, probe))
    }

    pub fn close(&mut self, target: Target) {
        self.open.remove(&target);
    }
}
