//! Which nodes a node keeps links to.
//!
//! A player keeps warm links to the hosts and to nobody else, so a party's links grow with its
//! size and not with its square. An owner, and a node that has none, also reach out to anyone
//! who may lead to another part of the party.

use super::Party;
use super::card::{Card, Stance};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::Game;
use std::cmp::Reverse;
use std::time::Duration;

/// An owner looks this long for a member that has vanished. A node with no owner never stops.
const SEEK_FOR: Duration = ms(3_600_000);
/// A node without an owner tries this many of its neighbours, the fittest first.
const MAX_TRIED: usize = 8;
/// An owner that hears a newcomer dials it, so the newcomer waits this long before it dials others.
const HEAD_START: Duration = ms(100);

impl<G: Game> Party<G> {
    /// The owner and those who back it, as far as this node knows, apart from itself.
    pub(super) fn hosts(&self) -> Vec<Contact> {
        let mut hosts = Vec::new();
        if let Some(owner) = self.owner() {
            hosts.extend(
                owner.standbys.backers().iter().map(|backer| self.peers.contact(backer.node)),
            );
        }
        hosts.extend(self.following.iter().map(|following| self.peers.contact(following.owner)));
        hosts.extend(
            self.followed_court().into_iter().flat_map(|c| &c.backers).map(|b| b.contact.clone()),
        );
        hosts.retain(|host| host.node != self.me.node);
        hosts
    }

    pub(super) fn review_links(&mut self, now: Time) {
        let mut wanted = self.hosts();
        let following = self.following.as_ref();
        if following.is_none_or(|following| following.is_cut_off(now)) {
            let since = if self.throne.is_some() { now - SEEK_FOR } else { Time::LONG_AGO };
            let missing =
                |node| self.peers.get(node).is_none_or(|peer| peer.live_card(now).is_none());
            wanted.extend(self.peers.acquaintances.to_try(now, since, missing));
            for (.., card) in self.peers.live(now) {
                if let Stance::Following { owner, rival, .. } = &card.stance {
                    wanted.extend(rival.iter().chain([owner]).cloned());
                }
            }
            // They hold checkpoints, and must agree on which goes on.
            let servers = self.charted_servers().filter(|_| self.throne.is_none()).take(MAX_TRIED);
            wanted.extend(servers.map(|node| self.peers.contact(node)));
            // A member that is looking too, or that hosts, is worth staying in touch with.
            let leads = |card: &Card| {
                card.claim.is_some() || !matches!(card.stance, Stance::Following { .. })
            };
            let leads = self.peers.live(now).filter(|(.., card)| leads(card));
            wanted.extend(leads.map(|(node, ..)| self.peers.contact(node)));
            let is_due =
                |&(.., since): &(_, _, Time)| self.throne.is_some() || now - since >= HEAD_START;
            wanted.extend(
                self.tried_neighbours()
                    .into_iter()
                    .filter(is_due)
                    .map(|(contact, ..)| contact.clone()),
            );
        }
        wanted.iter().for_each(|contact| self.peers.want(now, contact));
        self.peers.tidy(now, &mut self.actions);
    }

    /// An owner tries all its neighbours, and any other node the fittest. So it is with those who
    /// have answered a query, who come last.
    pub(super) fn tried_neighbours(&self) -> Vec<(&Contact, u8, Time)> {
        let mut neighbours: Vec<_> =
            self.neighbourhood.neighbours().map(|n| (n.contact, n.weight, n.first_heard)).collect();
        for contact in self.neighbourhood.found() {
            if neighbours.iter().all(|(listed, ..)| listed.node != contact.node) {
                neighbours.push((contact, 0, self.search.started));
            }
        }
        if self.throne.is_none() {
            neighbours.sort_by_key(|&(contact, weight, _)| (Reverse(weight), contact.node));
            neighbours.truncate(MAX_TRIED);
        }
        neighbours
    }

    /// How many members this node reaches directly.
    pub(super) fn degree(&self, now: Time) -> u16 {
        let mut members: Vec<_> =
            self.neighbourhood.neighbours().map(|neighbour| neighbour.contact.node).collect();
        members.extend(self.peers.live(now).map(|(node, ..)| node));
        members.sort_unstable();
        members.dedup();
        members.len() as u16
    }
}

/// The few of `items` whose turn it is. All have had one before any has another.
pub(super) fn in_turns<T>(now: Time, items: &[T], at_once: usize, turn: Duration) -> &[T] {
    let turns = items.len().div_ceil(at_once).max(1);
    let present = ((now - Time::START).as_millis() / turn.as_millis()) as usize % turns;
    items.chunks(at_once).nth(present).unwrap_or_default()
}
