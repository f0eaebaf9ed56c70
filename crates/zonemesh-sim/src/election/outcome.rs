//! Measures a run against the true links, and not against what the players believe.

use super::air::{Air, Player};
use super::mesh::Terrain;
use super::{Links, Trial};
use std::collections::BTreeSet;
use std::time::Duration;
use zonemesh_core::{NodeId, Time, Vec2};

/// What one run came to. Averages over time leave out the [warm-up](Trial::WARM_UP).
///
/// A player is *coverable* while it has a neighbour, and it or a neighbour has a weight above 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// Under the paper's rule, the servers that the players' first decisions chose during the
    /// warm-up. Under `cover`, the servers after it.
    pub servers_start: usize,
    /// The mean number of servers.
    pub servers_mean: f64,
    /// The players that serve at the end.
    pub servers: Vec<usize>,
    /// The coverable players that have no server within one hop at the end.
    pub uncovered: Vec<usize>,
    /// The share of coverable players' time with a server within one hop, if there was any.
    pub one_hop: Option<f64>,
    /// The same within two hops, through players only.
    pub two_hops: Option<f64>,
    /// The mean time from a player's start until it knows a server, among the players that do
    /// during the warm-up.
    pub startup_s: Option<f64>,
    /// The mean over players.
    pub beacons_per_s: f64,
    /// The mean of the player that sent the most.
    pub busiest_beacons_per_s: f64,
    /// Challenges, answers and other unicast packets, as a mean over players.
    pub replies_per_s: f64,
    /// Promotions and retirements in the whole mesh.
    pub role_changes_per_min: f64,
    /// The number of servers after each second.
    pub servers_by_second: Vec<u32>,
    /// The links at the end.
    pub links: Links,
    /// Where the players and then the supporting nodes are at the end. Empty for a graph.
    pub positions: Vec<Vec2>,
}

#[derive(Default)]
pub(super) struct Meter {
    weights: Vec<u8>,
    serves: Vec<bool>,
    /// Whether each player has a server within one hop.
    covered: Vec<bool>,
    /// Only the paper's rule has any.
    first_choices: BTreeSet<NodeId>,
    servers_start: usize,
    servers_by_second: Vec<u32>,
    /// Sums over the steps after the warm-up.
    steps: u64,
    servers: u64,
    changes: u64,
    coverable: u64,
    one_hop: u64,
    two_hops: u64,
}

impl Meter {
    pub fn new(weights: Vec<u8>) -> Self {
        let nobody = vec![false; weights.len()];
        Self { serves: nobody.clone(), covered: nobody, weights, ..Self::default() }
    }

    pub fn observe(&mut self, elapsed: Duration, air: &Air, links: &Links) {
        let (mut servers, mut changes) = (0, 0);
        for (serves, player) in self.serves.iter_mut().zip(&air.players) {
            let served = std::mem::replace(serves, player.neighbourhood.is_server());
            changes += u64::from(served != *serves);
            servers += u32::from(*serves);
        }
        if elapsed.subsec_nanos() == 0 {
            self.servers_by_second.push(servers);
        }
        if elapsed <= Trial::WARM_UP {
            let choice = |it: &Player| it.neighbourhood.first_choice(it.contact.node);
            self.first_choices.extend(air.players.iter().filter_map(choice));
            let chosen = self.first_choices.len();
            self.servers_start = if chosen == 0 { servers as usize } else { chosen };
        } else {
            self.steps += 1;
            self.servers += u64::from(servers);
            self.changes += changes;
            self.observe_cover(links);
        }
    }

    fn observe_cover(&mut self, links: &Links) {
        for (player, covered) in self.covered.iter_mut().enumerate() {
            *covered = is_near(links, player, |it| self.serves[it]);
        }
        for player in 0..self.weights.len() {
            if self.is_coverable(links, player) {
                self.coverable += 1;
                self.one_hop += u64::from(self.covered[player]);
                self.two_hops += u64::from(is_near(links, player, |it| self.covered[it]));
            }
        }
    }

    fn is_coverable(&self, links: &Links, player: usize) -> bool {
        !links.of(player).is_empty() && is_near(links, player, |it| self.weights[it] > 0)
    }

    pub fn finish(self, elapsed: Duration, air: &Air, terrain: Terrain) -> Outcome {
        let Terrain { links, positions, .. } = terrain;
        let share = |part: u64| (self.coverable > 0).then(|| part as f64 / self.coverable as f64);
        let rates = |count: fn(&Player) -> u64| {
            let lifetime = move |it: &Player| (Time::START + elapsed - it.started).as_secs_f64();
            air.players.iter().map(move |it| count(it) as f64 / lifetime(it))
        };
        let waits = air.players.iter().filter_map(|it| Some(it.served? - it.started));
        let players = 0..self.weights.len();
        let minutes = elapsed.saturating_sub(Trial::WARM_UP).as_secs_f64() / 60.0;
        Outcome {
            servers_start: self.servers_start,
            servers_mean: self.servers as f64 / self.steps.max(1) as f64,
            servers: players.clone().filter(|&it| self.serves[it]).collect(),
            uncovered: players
                .filter(|&it| self.is_coverable(&links, it) && !self.covered[it])
                .collect(),
            one_hop: share(self.one_hop),
            two_hops: share(self.two_hops),
            startup_s: mean(waits.filter(|&it| it < Trial::WARM_UP).map(|it| it.as_secs_f64())),
            beacons_per_s: mean(rates(|it| it.beacons)).unwrap_or(0.0),
            busiest_beacons_per_s: rates(|it| it.beacons).fold(0.0, f64::max),
            replies_per_s: mean(rates(|it| it.replies)).unwrap_or(0.0),
            role_changes_per_min: self.changes as f64 / minutes.max(f64::MIN_POSITIVE),
            servers_by_second: self.servers_by_second,
            links,
            positions,
        }
    }
}

/// Whether `player` or a neighbour of it passes the test.
fn is_near(links: &Links, player: usize, test: impl Fn(usize) -> bool) -> bool {
    test(player) || links.of(player).iter().any(|&neighbour| test(neighbour))
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
