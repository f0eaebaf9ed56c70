//! A radio mesh under a [`Sim`](crate::Sim): who hears whom, and what each datagram costs on air.
//!
//! Routes are the shortest, and follow a change of links at once. Transmissions don't collide.

use std::collections::VecDeque;
use std::time::Duration;
use zonemesh_core::Vec2;
use zonemesh_core::world::Random;

/// A radio repeats a unicast until it is acknowledged, this many times in all. Multicast goes once.
const UNICAST_TRIES: u32 = 4;
/// Queueing and sending, for each transmission.
const HOP: Duration = Duration::from_millis(1);
/// Microseconds for a transmission apart from its bytes, and megabits a second: about those of
/// 802.11g, which sends multicast at its lowest rate but needs no acknowledgement for it.
const UNICAST_AIR: (f64, f64) = (170.0, 24.0);
const MULTICAST_AIR: (f64, f64) = (125.0, 6.0);
const MAC_HEADER_BYTES: usize = 36;

/// Which nodes are in range of each other. Node `n` is player `n`; those past the last player
/// only route.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    neighbours: Vec<Vec<usize>>,
}

impl Topology {
    /// Links work both ways.
    pub fn new(links: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut neighbours = Vec::<Vec<usize>>::new();
        for (a, b) in links {
            neighbours.resize(neighbours.len().max(a.max(b) + 1), Vec::new());
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        Self { neighbours }
    }

    /// Links all the nodes that are within range.
    pub fn in_range(positions: &[Vec2], range_m: f32) -> Self {
        let pairs = (0..positions.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        Self::new(pairs.filter(|&(a, b)| positions[a].distance(positions[b]) <= range_m))
    }

    /// How far each of the first `nodes` is from `start`, if there is a way.
    pub(crate) fn hops_from(&self, start: usize, nodes: usize) -> Vec<Option<u32>> {
        let mut hops = vec![None; self.neighbours.len().max(nodes)];
        hops[start] = Some(0);
        let mut frontier = VecDeque::from([(start, 0)]);
        while let Some((node, far)) = frontier.pop_front() {
            for &next in self.neighbours.get(node).into_iter().flatten() {
                if hops[next].is_none() {
                    hops[next] = Some(far + 1);
                    frontier.push_back((next, far + 1));
                }
            }
        }
        hops.truncate(nodes);
        hops
    }
}

/// All that has been sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Airtime {
    /// One for each hop and each repeat.
    pub transmissions: u64,
    /// How long they took, all added up.
    pub on_air: Duration,
    /// What nodes sent while they were owners, with the headers of IP, UDP and QUIC.
    pub owner_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Radio {
    /// Without one, everyone hears everyone.
    pub topology: Option<Topology>,
    /// The share of transmissions that a receiver misses.
    pub loss: f32,
    pub routes_multicast: bool,
    /// How long an access point holds casts back.
    pub cast_delay: Duration,
    pub used: Airtime,
}

impl Radio {
    fn transmit(&mut self, bytes: usize, (fixed_us, mbit_s): (f64, f64)) {
        let micros = fixed_us + 8.0 * (bytes + MAC_HEADER_BYTES) as f64 / mbit_s;
        self.used.transmissions += 1;
        self.used.on_air += Duration::from_nanos((micros * 1e3) as u64);
    }

    pub fn multicast(&mut self, bytes: usize) {
        self.transmit(bytes, MULTICAST_AIR);
    }

    /// How long one receiver waits for a multicast, unless it misses it.
    pub fn hear(&self, random: &mut Random) -> Option<Duration> {
        match self.topology {
            Some(_) => (!random.chance(self.loss)).then_some(HOP),
            None => Some(Duration::ZERO),
        }
    }

    /// How long a unicast takes, unless it is lost.
    pub fn unicast(&mut self, bytes: usize, hops: u32, random: &mut Random) -> Option<Duration> {
        let mut delay = Duration::ZERO;
        for _ in 0..hops {
            (1..=UNICAST_TRIES).find_map(|tries| {
                self.transmit(bytes, UNICAST_AIR);
                self.hear(random).map(|hop| delay += hop * tries)
            })?;
        }
        Some(delay)
    }
}
