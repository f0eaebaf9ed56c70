//! Wakes the players in order of time, and carries their packets.
//!
//! Every packet takes equally long, so those in flight are a plain queue.

use super::{Links, Trial};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;
use zonemesh_core::hosting::Contact;
use zonemesh_core::hosting::party::Neighbourhood;
use zonemesh_core::hosting::{Action, Secret};
use zonemesh_core::world::Random;
use zonemesh_core::{NodeId, Time};

const DELAY: Duration = Duration::from_millis(2);
const SECRET: Secret = Secret::from_bytes([1; 16]);

pub(super) struct Player {
    pub neighbourhood: Neighbourhood,
    pub contact: Contact,
    weight: u8,
    pub started: Time,
    /// When it first knew a server.
    pub served: Option<Time>,
    pub beacons: u64,
    pub replies: u64,
    wake_at: Time,
}

struct Packet {
    arrives: Time,
    from: usize,
    /// A beacon is for everyone.
    to: Option<usize>,
    bytes: Vec<u8>,
}

pub(super) struct Air {
    pub players: Vec<Player>,
    loss: f32,
    random: Random,
    alarms: BinaryHeap<Reverse<(Time, usize)>>,
    in_flight: VecDeque<Packet>,
    actions: VecDeque<Action>,
}

/// A player's key and address both hold its number.
fn contact(player: usize) -> Contact {
    let mut key = [0; 32];
    key[..4].copy_from_slice(&(player as u32).to_be_bytes());
    let addr = SocketAddr::from((Ipv4Addr::from_bits(player as u32), 1));
    Contact { node: NodeId::from_bytes(key), addrs: vec![addr] }
}

fn player_at(addr: SocketAddr) -> usize {
    match addr.ip() {
        IpAddr::V4(ip) => ip.to_bits() as usize,
        IpAddr::V6(_) => unreachable!("replies go to where a packet came from"),
    }
}

impl Air {
    pub fn new(trial: &Trial, weights: &[u8], mut random: Random) -> Self {
        let start = |(number, &weight)| {
            let delay = random.below(Trial::START_WITHIN.as_micros() as u32);
            let started = Time::START + Duration::from_micros(delay.into());
            let own_random = Random::new(random.bits());
            Player {
                neighbourhood: Neighbourhood::new(started, &SECRET, own_random, trial.rule),
                contact: contact(number),
                weight,
                started,
                served: None,
                beacons: 0,
                replies: 0,
                wake_at: started,
            }
        };
        let players: Vec<_> = weights.iter().enumerate().map(start).collect();
        let alarms = players.iter().enumerate().map(|(n, it)| Reverse((it.started, n))).collect();
        let (in_flight, actions) = Default::default();
        Self { players, loss: trial.loss, random, alarms, in_flight, actions }
    }

    pub fn run_until(&mut self, end: Time, links: &Links) {
        loop {
            let arrival = self.in_flight.front().map_or(Time::NEVER, |packet| packet.arrives);
            let alarm = self.alarms.peek().map_or(Time::NEVER, |Reverse((at, _))| *at);
            if arrival.min(alarm) >= end {
                return;
            }
            if let Some(packet) = self.in_flight.pop_front_if(|_| arrival <= alarm) {
                self.deliver(&packet, links);
            } else if let Some(Reverse((now, number))) = self.alarms.pop() {
                self.wake(now, number);
            }
        }
    }

    fn wake(&mut self, now: Time, number: usize) {
        let player = &mut self.players[number];
        // An alarm that an earlier one replaced is left in the heap.
        if player.wake_at == now {
            player.wake_at = Time::NEVER;
            player.neighbourhood.advance(now, player.weight, false, &mut self.actions);
            if player.served.is_none() && player.neighbourhood.has_server() {
                player.served = Some(now);
            }
            self.collect(now, number);
        }
    }

    fn deliver(&mut self, packet: &Packet, links: &Links) {
        let (now, source) = (packet.arrives, self.players[packet.from].contact.addrs[0]);
        for &to in links.of(packet.from).iter().filter(|&&to| packet.to.is_none_or(|it| it == to)) {
            let Player { neighbourhood, contact, started, .. } = &mut self.players[to];
            if now >= *started && !self.random.chance(self.loss) {
                neighbourhood.handle(now, (source, &packet.bytes), contact, &mut self.actions);
                self.collect(now, to);
            }
        }
    }

    /// Sends what a player has to say, and sets its alarm.
    fn collect(&mut self, now: Time, from: usize) {
        let player = &mut self.players[from];
        while let Some(action) = self.actions.pop_front() {
            let (count, to, bytes) = match action {
                Action::Beacon(bytes) => (&mut player.beacons, None, bytes),
                Action::Reply(to, bytes) => (&mut player.replies, Some(player_at(to)), bytes),
                _ => continue,
            };
            *count += 1;
            self.in_flight.push_back(Packet { arrives: now + DELAY, from, to, bytes });
        }
        let due = player.neighbourhood.deadline().max(now);
        if due < player.wake_at {
            player.wake_at = due;
            self.alarms.push(Reverse((due, from)));
        }
    }
}
