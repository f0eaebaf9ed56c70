//! Which other gateway a gateway in a radio mesh is fed by: the nearest of those that come before
//! it on the way from the owner, if that is no farther than the owner. So the owner sends its cells
//! about once each way, and no bundle takes more hops than it would have.

use super::Party;
use super::card::Medium;
use super::links::in_turns;
use crate::Time;
use crate::time::ms;
use crate::world::{Game, NodeId};
use std::collections::BTreeMap;
use std::time::Duration;

/// A gateway times this many of the other servers at once.
const TRIED: usize = 4;
const TURN: Duration = ms(4000);
/// Round trips that differ by less than this factor count as equal.
const EQUAL: f32 = 1.15;
/// Another parent must be this much nearer than the present one.
const LOYALTY: f32 = 1.2;
/// A parent that has failed isn't tried again for this long.
const SHUN: Duration = ms(5000);

#[derive(Default)]
pub(super) struct Grafting {
    parent: Option<NodeId>,
    shunned: BTreeMap<NodeId, Time>,
}

impl<G: Game> Party<G> {
    /// The round trip to the owner, which a server tells the others.
    pub(super) fn owner_trip(&self) -> Option<Duration> {
        let owner = self.following.as_ref().filter(|_| self.gateway.is_open())?.owner;
        Some(self.peers.get(owner)?.rtt.mean())
    }

    pub(super) fn review_grafting(&mut self, now: Time) {
        self.grafting.shunned.retain(|_, until| now < *until);
        self.grafting.shunned.extend(self.gateway.take_lost_parent().map(|it| (it, now + SHUN)));
        self.grafting.parent = self.best_parent(now);
        self.gateway.use_parent(now, self.grafting.parent);
    }

    fn best_parent(&mut self, now: Time) -> Option<NodeId> {
        let (own_trip, following) = (self.owner_trip()?, self.following.as_ref()?);
        let (owner, reign, present) = (following.owner, following.reign, self.grafting.parent);
        if self.medium_is_links || self.followed_court()?.is_central {
            return None;
        }
        let is_open = |node: &NodeId| *node != owner && !self.grafting.shunned.contains_key(node);
        let servers: Vec<_> = self.charted_servers().filter(is_open).collect();
        let tried: Vec<_> = in_turns(now, &servers, TRIED, TURN)
            .iter()
            .copied()
            .chain(present.filter(is_open))
            .collect();
        tried.iter().for_each(|&node| self.peers.want(now, &self.peers.contact(node)));

        let distance = |&node: &NodeId| {
            let peer = self.peers.get(node)?;
            let card = peer.live_card(now).filter(|card| card.relays && card.follows(reign))?;
            let loyalty = if Some(node) == present { LOYALTY } else { 1.0 };
            let share = |trip: Duration| trip.div_duration_f32(own_trip) / loyalty;
            // Of two that are equally far, the one with the lower key comes first.
            let is_before = share(peer.owner_trip?)
                < if node < self.me.node { EQUAL } else { 1.0 / EQUAL / loyalty };
            let serves = card.elected == Some(Medium::Radio) && !card.leaving;
            Some((share(peer.rtt.mean()), node)).filter(|it| it.0 < EQUAL && is_before && serves)
        };
        tried.iter().filter_map(distance).min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
    }

    /// The gateway that this one's bundles come by.
    pub fn fed_by(&self) -> Option<NodeId> {
        self.gateway.fed_by()
    }
}
