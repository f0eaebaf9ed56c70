//! Which nodes a node keeps links to.
//!
//! A player keeps warm links to the hosts and to nobody else, so a party's links grow with its
//! size and not with its square. An owner, and a node that has none, also reach out to anyone
//! who may lead to another part of the party.

use super::Party;
use super::card::Stance;
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::Game;
use std::cmp::Reverse;
use std::time::Duration;

const MAX_FORMER_HOSTS: usize = 8;
/// A node without an owner tries this many of its neighbours, the fittest first.
const MAX_TRIED: usize = 8;
const LOOK_AROUND: Duration = ms(300);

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
        self.remember(&wanted);
        let following = self.following.as_ref();
        if following.is_none_or(|f| f.deposed_at.is_some() || now - f.heard > LOOK_AROUND) {
            wanted.extend(self.former_hosts.iter().cloned());
            for (.., card) in self.peers.live(now) {
                if let Stance::Following { owner, .. } = &card.stance
                    && owner.node != self.me.node
                {
                    wanted.push(owner.clone());
                }
            }
            let owners = self.peers.live(now).filter(|(.., card)| card.court().is_some());
            wanted.extend(owners.map(|(node, ..)| self.peers.contact(node)));
            let mut neighbours: Vec<_> = self.discovery.neighbours().collect();
            if self.throne.is_none() {
                neighbours.sort_by_key(|&(contact, weight, _)| (Reverse(weight), contact.node));
                neighbours.truncate(MAX_TRIED);
            }
            wanted.extend(neighbours.into_iter().map(|(contact, ..)| contact.clone()));
        }
        wanted.iter().for_each(|contact| self.peers.want(now, contact));
        self.peers.prune(now, &mut self.actions);
    }

    fn remember(&mut self, hosts: &[Contact]) {
        let former = &mut self.former_hosts;
        former.retain(|host| !self.peers.get(host.node).is_some_and(|peer| peer.is_gone()));
        let hosts = hosts.iter().filter(|host| !host.addrs.is_empty());
        for host in
            hosts.filter(|host| !self.peers.get(host.node).is_some_and(|peer| peer.is_gone()))
        {
            if !former.iter().take(MAX_FORMER_HOSTS / 2).any(|known| known == host) {
                former.retain(|known| known.node != host.node);
                former.push_front(host.clone());
            }
        }
        former.truncate(MAX_FORMER_HOSTS);
    }

    /// How many members this node reaches directly.
    pub(super) fn degree(&self, now: Time) -> u16 {
        let mut members: Vec<_> =
            self.discovery.neighbours().map(|(contact, ..)| contact.node).collect();
        members.extend(self.peers.live(now).map(|(node, ..)| node));
        members.sort_unstable();
        members.dedup();
        members.len() as u16
    }
}
