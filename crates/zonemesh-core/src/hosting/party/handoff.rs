//! Which gateway a player uses.
//!
//! Each way to the owner has a cost. A server in one hop beats any that is farther, and of those
//! the one that loses the fewest beacons. Farther ones, and the owner itself, go by round trip.
//!
//! Invariant: a player leaves a gateway that works only for one that has been clearly better for
//! some time, so it doesn't flap.

use super::links::in_turns;
use super::{Delivery, Party};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::{Game, NodeId};
use crate::zone::Choice;
use std::collections::BTreeMap;
use std::time::Duration;

/// Costs, in points. A hundredth of the beacons lost is one.
const CHOSEN: f32 = -1000.0;
const OWN_GATEWAY: f32 = -60.0;
const OWNER_CASTING: f32 = -40.0;
const OWNER_AS_HUB: f32 = -20.0;
const OWNER_IN_PASSING: f32 = 40.0;
const FAR: f32 = 200.0;
/// Another way must be this much better for this long; or much better, for a moment.
const THRESHOLD: f32 = 15.0;
const STEADY: Duration = ms(2000);
const MUCH_BETTER: f32 = 100.0;

/// A gateway that fell silent isn't tried again for this long, and twice as long each time, up to
/// 32 times: a try that fails holds up the player's frames.
const SHUN: Duration = ms(3000);
/// Its failures are forgotten when it has gone this long without another.
const PARDON: Duration = ms(60_000);
/// A gateway whose round trip is this much longer than the owner's has a full link to the player.
const SLOWER: Duration = ms(300);
/// Links are kept to this many of the servers nearby, so that a handoff needs no handshake.
const WARM: usize = 2;
/// A player that has had no server nearby for this long times a few of the others, in turns.
const FAR_AFTER: Duration = ms(1500);
const FAR_TRIED: usize = 4;
const FAR_TURN: Duration = ms(3000);

/// A gateway, or none for straight to the owner.
type Way = Option<NodeId>;

#[derive(Default)]
pub(super) struct Handoff {
    /// The game's choice.
    pub chosen: Option<NodeId>,
    way: Way,
    /// Since when another way has been better.
    outdone_at: Option<Time>,
    /// Until when each is shunned, and how often it has failed.
    shunned: BTreeMap<NodeId, (Time, u32)>,
    /// When a server was last in one hop.
    covered_at: Time,
}

struct Offer {
    way: Way,
    cost: f32,
    by_radio: bool,
}

impl<G: Game> Party<G> {
    pub(super) fn review_handoff(&mut self, now: Time) {
        let handoff = &mut self.handoff;
        handoff.shunned.retain(|_, &mut (until, _)| now < until + PARDON);
        if let Some(node) = self.player.take_lost_gateway() {
            let (until, failures) = handoff.shunned.entry(node).or_default();
            (*until, *failures) = (now + SHUN * (1 << *failures), (*failures + 1).min(5));
        }
        let needs_way = self.player.is_playing() && self.settings.delivery != Delivery::Direct;
        let Some(owner) = self.following.as_ref().filter(|_| needs_way) else {
            (handoff.way, handoff.covered_at) = (None, now);
            return;
        };
        let mut offers = self.offers(now, owner.owner);
        offers.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let is_shunned =
            |node| self.handoff.shunned.get(&node).is_some_and(|&(until, _)| now < until);
        offers.retain(|offer| !offer.way.is_some_and(is_shunned));
        self.keep_warm(now, &offers);

        offers.retain(|offer| offer.way.is_none_or(|gateway| self.is_ready_gateway(now, gateway)));
        let (handoff, Some(best)) = (&mut self.handoff, offers.first()) else { return };
        let present = offers.iter().find(|offer| offer.way == handoff.way);
        let gain = present.map_or(f32::INFINITY, |present| present.cost - best.cost);
        handoff.outdone_at = (gain > THRESHOLD).then(|| handoff.outdone_at.unwrap_or(now));
        let is_steady = handoff.outdone_at.is_some_and(|at| now - at >= STEADY);
        let Offer { way, by_radio, .. } =
            *present.filter(|_| gain <= MUCH_BETTER && !is_steady).unwrap_or(best);
        handoff.way = way;
        let choice = way.map(|gateway| Choice {
            gateway,
            round_trip: self.peers.get(gateway).map(|peer| peer.rtt.limit()).unwrap_or_default(),
            listens: by_radio && self.settings.delivery == Delivery::Multicast,
        });
        self.player.use_gateway(now, choice);
    }

    /// Every way to the owner, whether or not it is ready.
    fn offers(&mut self, now: Time, owner: NodeId) -> Vec<Offer> {
        let mut offers = Vec::new();
        for neighbour in self.neighbourhood.neighbours() {
            let (node, by_radio) = (neighbour.contact.node, !neighbour.over_link);
            let cost = 100.0 * neighbour.loss;
            if node == owner {
                // Only its casts make the owner worth having as a gateway. Unless it serves or is
                // central, a server beside it is better: that one's cells cross the mesh anyway.
                let is_hub =
                    neighbour.is_server || self.followed_court().is_some_and(|c| c.is_central);
                if is_hub && by_radio && self.settings.delivery == Delivery::Multicast {
                    offers.push(Offer { way: Some(owner), cost: cost + OWNER_CASTING, by_radio });
                }
                let cost = cost + if is_hub { OWNER_AS_HUB } else { OWNER_IN_PASSING };
                offers.push(Offer { way: None, cost, by_radio });
            } else if neighbour.is_server {
                // Players who agree on the fittest share its casts.
                let cost = cost + 5.0 - f32::from(neighbour.weight) / 20.0;
                offers.push(Offer { way: Some(node), cost, by_radio });
            }
        }
        if self.has_clients(now) {
            offers.push(Offer { way: Some(self.me.node), cost: OWN_GATEWAY, by_radio: false });
        }
        if !offers.is_empty() || self.is_server() {
            self.handoff.covered_at = now;
        }
        let mut far = vec![None, self.handoff.way, self.handoff.chosen];
        if now - self.handoff.covered_at > FAR_AFTER {
            let servers: Vec<_> = self.charted_servers().filter(|&node| node != owner).collect();
            far.extend(in_turns(now, &servers, FAR_TRIED, FAR_TURN).iter().copied().map(Some));
        }
        for way in far {
            let peer = self.peers.get(way.unwrap_or(owner));
            let trip_ms = peer.map(|peer| peer.rtt).unwrap_or_default().mean().as_secs_f32() * 1e3;
            if offers.iter().all(|offer| offer.way != way) && way != Some(self.me.node) {
                // The threshold then comes to a round trip that is a quarter shorter.
                offers.push(Offer {
                    way,
                    cost: FAR + 50.0 * (trip_ms + 2.0).ln(),
                    by_radio: false,
                });
            }
        }
        let chosen = offers.iter_mut().filter(|o| o.way.is_some() && o.way == self.handoff.chosen);
        chosen.for_each(|offer| offer.cost = CHOSEN);
        offers
    }

    /// `offers` has the best first. Beside the owner, a player needs no other.
    fn keep_warm(&mut self, now: Time, offers: &[Offer]) {
        let owner = self.following.as_ref().map(|following| following.owner);
        let others = offers.iter().take_while(|offer| offer.way.is_some() && offer.way != owner);
        let near = others.take(WARM);
        let rest = offers.iter().filter(|offer| offer.cost >= FAR || offer.way == self.handoff.way);
        for node in near.chain(rest).filter_map(|offer| offer.way) {
            let neighbour = self.neighbourhood.neighbours().find(|n| n.contact.node == node);
            let addrs = neighbour.map_or(&[][..], |neighbour| &neighbour.contact.addrs);
            self.peers.want(now, &Contact::new(node, addrs));
        }
    }

    fn is_ready_gateway(&self, now: Time, node: NodeId) -> bool {
        let Some(following) = &self.following else { return false };
        if node == self.me.node {
            return self.gateway.is_open();
        }
        let card = self.peers.get(node).and_then(|peer| peer.live_card(now));
        let trip = |node| self.peers.get(node).map(|peer| peer.rtt.mean()).unwrap_or_default();
        card.filter(|_| trip(node) < trip(following.owner) + SLOWER).is_some_and(|card| {
            let serves = card.elected.is_some() && card.follows(following.reign);
            card.relays && !card.leaving && (serves || node == following.owner)
        })
    }

    /// Has this player use a server, wherever it is, whenever that one is serving. With `None`,
    /// it takes the best.
    pub fn choose_server(&mut self, server: Option<NodeId>) {
        self.handoff.chosen = server;
    }
}
