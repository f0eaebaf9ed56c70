//! A crowd that no border can divide is shared out another way: idle servers become its gateways.
//! The owner still runs every tick, and they do the sending, which costs the most.

use super::Server;
use crate::Time;
use crate::codec::short_hash;
use crate::hosting::fleet::words::Word;
use crate::time::ms;
use crate::world::{Game, NodeId, ZoneId};
use crate::zone::{Gateway, Lineage};
use std::time::Duration;

/// Help is called from this many players on, and sent home below half as many.
const LEAST_PLAYERS: usize = 64;
/// The balancer gets this long to divide the crowd first.
const LASTING: Duration = ms(5000);
const REVIEW_EVERY: Duration = ms(250);
/// Well below what a gateway can take, since shares are uneven.
const PLAYERS_PER_GATEWAY: usize = 180;

#[derive(Default)]
pub(super) struct Crowd {
    /// Since when there have been idle servers beside it.
    since: Option<Time>,
    gateways: Vec<NodeId>,
    /// Of 256 players, how many the gateways take.
    share: usize,
    review_at: Time,
}

impl Crowd {
    /// A player keeps its gateway while others come and go.
    pub fn gateway_for(&self, player: NodeId) -> Option<NodeId> {
        let draw =
            |other: &NodeId| short_hash(blake3::keyed_hash(player.as_bytes(), other.as_bytes()));
        self.gateways
            .iter()
            .copied()
            .max_by_key(draw)
            .filter(|_| draw(&player) % 256 < self.share as u64)
    }
}

impl<G: Game> Server<G> {
    pub(super) fn review_crowd(&mut self, now: Time, zone: ZoneId) {
        let Some(domain) =
            self.domains.get_mut(&zone).filter(|domain| now >= domain.crowd.review_at)
        else {
            return;
        };
        let (crowd, players) = (&mut domain.crowd, domain.owner.world().seats().count());
        let (work_ns, leniency) =
            (domain.census.work_ns(), if crowd.gateways.is_empty() { 1 } else { 2 });
        let idle = self
            .colleagues
            .staying(now)
            .filter(|(_, pulse)| 4 * pulse.work_ns < leniency * work_ns);
        let idle: Vec<_> = idle.map(|(node, _)| node).collect();
        let is_needed = !idle.is_empty() && players * leniency as usize >= LEAST_PLAYERS;
        crowd.since = is_needed.then(|| crowd.since.unwrap_or(now));
        crowd.gateways =
            if crowd.since.is_some_and(|since| now - since >= LASTING) { idle } else { Vec::new() };
        // The owner keeps a smaller share, since it writes everyone's frames.
        let fair = 256 * 2 * crowd.gateways.len() / (2 * crowd.gateways.len() + 1);
        crowd.share = fair.min(
            256 * PLAYERS_PER_GATEWAY * crowd.gateways.len() / players.max(1).next_multiple_of(32),
        );
        crowd.review_at = now + REVIEW_EVERY;
        for &gateway in &crowd.gateways {
            Word::Relay(zone, domain.owner.lineage().clone()).send(gateway, &mut self.outbox);
        }
    }

    pub(super) fn on_relay(&mut self, now: Time, from: NodeId, zone: ZoneId, lineage: &Lineage) {
        if self.owners.get(&zone) != Some(&(from, lineage.reign().epoch)) {
            return;
        }
        let (gateway, asked_at) = self.gateways.entry(zone).or_insert_with(|| {
            let gateway = Gateway::new(self.me.node, self.session, None);
            (gateway.counting_from((now - Time::START).as_micros() as u64), now)
        });
        gateway.serve(now, from, lineage);
        *asked_at = now;
        self.due = self.due.min(gateway.deadline());
    }
}
