//! A node's part in the election, and its work as a gateway once it is elected.
//!
//! Invariant: serving has no say in who owns or stands by, so servers can come and go freely.

use super::card::{Medium, Word};
use super::chart::Part;
use super::{Action, Delivery, Party};
use crate::Time;
use crate::world::Game;
use crate::zone::HOSTING;

impl<G: Game> Party<G> {
    pub(super) fn has_radio_neighbours(&self, least: usize) -> bool {
        let by_radio = self.neighbourhood.neighbours().filter(|neighbour| !neighbour.over_link);
        by_radio.take(least).count() == least
    }

    /// Whether three quarters of this owner's players are its neighbours.
    pub(super) fn is_central(&self) -> bool {
        let others = self.status.players.saturating_sub(1);
        4 * self.neighbourhood.neighbours().count() >= 3 * others
    }

    /// Whether beacons go over connections, as in a party joined by ticket. A player who merely
    /// stands far from a mesh must not do that, or it could be elected with nobody near it.
    pub(super) fn elects_over_links(&self) -> bool {
        self.chart().is_some_and(|chart| chart.plots.iter().all(|p| p.part != Part::RadioServer))
            && !self.has_radio_neighbours(1)
    }

    pub(super) fn elected(&self) -> Option<Medium> {
        let medium = if self.medium_is_links { Medium::Links } else { Medium::Radio };
        (self.neighbourhood.is_server() && self.departure.is_none()).then_some(medium)
    }

    /// Whether this node is an elected server.
    pub fn is_server(&self) -> bool {
        self.elected().is_some()
    }

    pub(super) fn advance_election(&mut self, now: Time) {
        let (weight, before) =
            (if self.departure.is_some() { 0 } else { self.weight }, self.actions.len());
        self.neighbourhood.advance(now, weight, self.following.is_none(), &mut self.actions);
        for action in self.actions.range(before..).filter(|_| self.medium_is_links) {
            let Action::Beacon(beacon) = action else { continue };
            let word = Word::Beacon(beacon.clone());
            self.peers.live(now).for_each(|(node, ..)| self.outbox.post(node, HOSTING, &word));
        }
    }

    pub(super) fn review_serving(&mut self, now: Time) {
        let over_links = self.elects_over_links();
        if std::mem::replace(&mut self.medium_is_links, over_links) && !over_links {
            self.neighbourhood.forget_links();
        }
        let me = self.me.node;
        // A new owner has no chart at first, and the last one's word holds until it has.
        if let Some(is_appointed) = self.chart().map(|chart| chart.appoints(me)) {
            self.neighbourhood.set_pinned(is_appointed);
        }

        // One that is no longer elected sees its players off first.
        let is_needed = self.settings.delivery != Delivery::Direct
            && (self.is_server() || self.has_clients(now));
        let can_cast =
            || self.settings.delivery == Delivery::Multicast && self.has_radio_neighbours(2);
        let source = match (self.owner(), &self.following) {
            (Some(owner), _) if can_cast() && (is_needed || self.is_central()) => {
                Some((me, owner.lineage().clone()))
            }
            (None, Some(following)) if is_needed && !following.is_cut_off(now) => {
                self.followed_court().map(|court| (following.owner, court.lineage.clone()))
            }
            _ => None,
        };
        match source {
            Some((owner, lineage)) => self.gateway.serve(now, owner, &lineage),
            None => self.gateway.stop(),
        }
        let is_relieved = !is_needed && self.following.as_ref().is_some_and(|f| !f.is_cut_off(now));
        if is_relieved || self.throne.is_some() || self.is_fresh() {
            self.gateway.forget_checkpoint();
        }
    }

    pub(super) fn has_clients(&self, now: Time) -> bool {
        self.gateway.clients(now).any(|node| node != self.me.node)
    }
}
