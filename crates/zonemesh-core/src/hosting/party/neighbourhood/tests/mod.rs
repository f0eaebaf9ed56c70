//! A few nodes in a room, where a test says who hears whom.

mod cover;
mod paper;
mod proof;
mod wire;

use super::*;
use std::collections::BTreeSet;
use std::net::SocketAddr;

const SECRET: Secret = Secret::from_bytes([7; 16]);

fn contact(number: usize) -> Contact {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&number.to_be_bytes());
    Contact::new(NodeId::from_bytes(key), &[SocketAddr::from(([127, 0, 0, 1], number as u16))])
}

fn number(contact: &Contact) -> usize {
    contact.addrs[0].port().into()
}

struct Room {
    now: Time,
    nodes: Vec<Neighbourhood>,
    weights: Vec<u8>,
    /// From and to.
    links: BTreeSet<(usize, usize)>,
    /// Replies arrive even where beacons don't.
    routed: bool,
    /// Beacons go over connections, and nothing goes by radio.
    connected: bool,
    loss: f32,
    random: Random,
    /// All that was sent, with its sender.
    sent: Vec<(usize, Vec<u8>)>,
}

impl Room {
    fn new(seed: u64) -> Self {
        Self {
            now: Time::START,
            nodes: Vec::new(),
            weights: Vec::new(),
            links: BTreeSet::new(),
            routed: false,
            connected: false,
            loss: 0.0,
            random: Random::new(seed),
            sent: Vec::new(),
        }
    }

    fn with(rule: Rule, weights: &[u8], links: &[(usize, usize)]) -> Self {
        let mut room = Self::new(1);
        weights.iter().for_each(|&weight| _ = room.add(rule, weight));
        links.iter().for_each(|&(a, b)| room.link(a, b));
        room
    }

    fn add(&mut self, rule: Rule, weight: u8) -> usize {
        let random = Random::new(self.random.bits());
        self.nodes.push(Neighbourhood::new(self.now, &SECRET, random, rule));
        self.weights.push(weight);
        self.nodes.len() - 1
    }

    fn link(&mut self, a: usize, b: usize) {
        self.links.extend([(a, b), (b, a)]);
    }

    fn in_range(&self, from: usize) -> Vec<usize> {
        self.links.range((from, 0)..(from + 1, 0)).map(|&(_, to)| to).collect()
    }

    fn run(&mut self, millis: u64) {
        let end = self.now + ms(millis);
        while self.now < end {
            for node in 0..self.nodes.len() {
                let mut actions = VecDeque::new();
                self.nodes[node].advance(self.now, self.weights[node], false, &mut actions);
                assert!(self.nodes[node].deadline() > self.now, "a driver would spin");
                self.carry_out(node, actions);
            }
            self.now = self.now + ms(10);
        }
    }

    fn carry_out(&mut self, from: usize, actions: VecDeque<Action>) {
        for action in actions {
            let (hearers, bytes) = match action {
                Action::Beacon(bytes) => (self.in_range(from), bytes),
                Action::Reply(to, bytes) => {
                    let to = usize::from(to.port());
                    let arrives = self.routed || self.links.contains(&(from, to));
                    (Vec::from_iter(arrives.then_some(to)), bytes)
                }
                _ => unreachable!("discovery opens no connections"),
            };
            self.sent.push((from, bytes.clone()));
            for to in hearers {
                if self.connected {
                    self.nodes[to].hear_over_link(self.now, &contact(from), &bytes);
                } else if !self.random.chance(self.loss) {
                    let replies = self.hand(from, to, &bytes);
                    self.carry_out(to, replies);
                }
            }
        }
    }

    fn hand(&mut self, from: usize, to: usize, bytes: &[u8]) -> VecDeque<Action> {
        let mut actions = VecDeque::new();
        let datagram = (contact(from).addrs[0], bytes);
        self.nodes[to].handle(self.now, datagram, &contact(to), &mut actions);
        actions
    }

    fn neighbours(&self, of: usize) -> Vec<usize> {
        let numbers = self.nodes[of].neighbours().map(|neighbour| number(neighbour.contact));
        numbers.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn servers(&self) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].is_server()).collect()
    }
}

fn everyone_linked(nodes: usize) -> Vec<(usize, usize)> {
    (0..nodes).flat_map(|a| (0..a).map(move |b| (a, b))).collect()
}
