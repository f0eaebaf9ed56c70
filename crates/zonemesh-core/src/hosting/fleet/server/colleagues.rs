//! The other servers: a connection to each, and the pulses that say what each is doing.
//!
//! The transport proves a node's key, and only the store's word makes a key a server's. So a player
//! can't pose as one.

use super::Server;
use crate::Time;
use crate::hosting::fleet::Directory;
use crate::hosting::fleet::words::{Address, Pulse, Word};
use crate::hosting::{Action, Contact};
use crate::time::ms;
use crate::world::{Game, NodeId};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const PULSE_EVERY: Duration = ms(250);
const ALIVE: Duration = ms(1000);
const REDIAL: Duration = ms(1200);

pub(super) struct Colleague {
    pub contact: Contact,
    pub session: u64,
    pub pulse: Pulse,
    heard: Time,
    dialled_at: Time,
}

#[derive(Default)]
pub(super) struct Colleagues {
    pub all: BTreeMap<NodeId, Colleague>,
    /// When a server last came or went.
    pub changed_at: Time,
    told: Pulse,
    next_pulse: Time,
}

impl Colleagues {
    pub fn follow(
        &mut self,
        now: Time,
        me: NodeId,
        directory: &Directory,
        actions: &mut VecDeque<Action>,
    ) {
        let is_stale = |&node: &NodeId, colleague: &mut Colleague| {
            directory.server(node).is_none_or(|server| server.session != colleague.session)
        };
        for (node, _) in self.all.extract_if(.., is_stale) {
            actions.extend(directory.server(node).is_none().then_some(Action::HangUp(node)));
            self.changed_at = now;
        }
        for server in directory.servers.iter().filter(|server| server.contact.node != me) {
            let colleague = self.all.entry(server.contact.node).or_insert_with(|| {
                (self.changed_at, self.next_pulse) = (now, now);
                let (contact, long_ago) = (server.contact.clone(), Time::LONG_AGO);
                let (session, pulse) = (server.session, Pulse::default());
                Colleague { contact, session, pulse, heard: long_ago, dialled_at: long_ago }
            });
            colleague.contact.clone_from(&server.contact);
        }
    }

    /// Those that have been heard lately.
    pub fn alive(&self, now: Time) -> impl Iterator<Item = (NodeId, &Pulse)> {
        let alive = self.all.iter().filter(move |(_, colleague)| now - colleague.heard < ALIVE);
        alive.map(|(&node, colleague)| (node, &colleague.pulse))
    }

    pub fn staying(&self, now: Time) -> impl Iterator<Item = (NodeId, &Pulse)> {
        self.alive(now).filter(|(_, pulse)| !pulse.is_draining)
    }
}

impl<G: Game> Server<G> {
    pub(super) fn address_of(&self, node: NodeId) -> Option<Address> {
        let colleague = self.colleagues.all.get(&node)?;
        Some(Address { contact: colleague.contact.clone(), run: colleague.session as u16 })
    }

    pub(super) fn work_ns(&self) -> u64 {
        self.domains.values().map(|domain| domain.census.work_ns()).sum()
    }

    pub(super) fn players(&self) -> usize {
        self.domains.values().map(|domain| domain.owner.world().seats().count()).sum()
    }

    fn own_origin(&self) -> Option<Time> {
        self.domains.values().filter(|d| !d.owner.halted).map(|d| d.owner.origin()).min()
    }

    /// When tick 0 would have run, by the zone that is furthest on in the whole fleet.
    pub(super) fn origin(&self, now: Time) -> Option<Time> {
        let alive = self
            .colleagues
            .all
            .values()
            .filter(|c| now - c.heard < ALIVE && c.heard > self.awake_since);
        let others = alive.filter_map(|c| Some(c.heard - Duration::from_micros(c.pulse.clock_us?)));
        others.chain(self.own_origin()).min()
    }

    pub(super) fn review_colleagues(&mut self, now: Time) {
        if self.colleagues.all.is_empty() {
            return;
        }
        let zones: Vec<_> =
            self.domains.iter().map(|(&zone, domain)| (zone, domain.epoch)).collect();
        let (told, is_draining) = (&self.colleagues.told, self.drain.is_some());
        if now < self.colleagues.next_pulse
            && (&zones, is_draining) == (&told.zones, told.is_draining)
        {
            return;
        }
        let pulse = Pulse {
            session: self.session,
            generation: self.generation(),
            clock_us: self.own_origin().map(|origin| (now - origin).as_micros() as u64),
            zones,
            work_ns: self.work_ns(),
            players: self.players() as u32,
            copies: self.watches.len() as u16,
            is_draining,
        };
        for (&node, colleague) in &mut self.colleagues.all {
            if now - colleague.heard.max(colleague.dialled_at) > REDIAL {
                self.actions.push_back(Action::Dial(colleague.contact.clone()));
                colleague.dialled_at = now;
            }
            Word::Pulse(pulse.clone()).send(node, &mut self.outbox);
        }
        (self.colleagues.told, self.colleagues.next_pulse) = (pulse, now + PULSE_EVERY);
    }

    pub(super) fn on_pulse(&mut self, now: Time, from: NodeId, pulse: Pulse) {
        let generation = self.generation();
        let Some(colleague) = self.colleagues.all.get_mut(&from) else { return };
        if (pulse.session, pulse.generation) != (colleague.session, generation) {
            self.arbiter.is_curious |= pulse.generation >= generation;
            return;
        }
        if pulse.is_draining != colleague.pulse.is_draining || now - colleague.heard >= ALIVE {
            self.colleagues.changed_at = now;
        }
        let zones = pulse.zones.clone();
        (colleague.pulse, colleague.heard) = (pulse, now);
        zones.into_iter().for_each(|(zone, epoch)| self.note_owner(now, zone, (from, epoch)));
    }
}
