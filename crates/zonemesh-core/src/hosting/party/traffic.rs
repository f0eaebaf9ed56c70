//! Takes what comes from the network to the part of the node that it is for, and sends on what
//! the zone's parts write.

use super::peers::Heard;
use super::{Action, Failure, Notice, Party, Phase};
use crate::Time;
use crate::world::{Game, NodeId};
use crate::zone::{Datagram, Message};
use std::net::SocketAddr;

impl<G: Game> Party<G> {
    pub(super) fn on_datagram(&mut self, now: Time, from: NodeId, bytes: &[u8]) {
        if self.status.phase.is_over() || from == self.me.node {
            return;
        }
        match Datagram::parse(bytes) {
            Some(Datagram::Hosting(bytes)) => self.on_word(now, from, bytes),
            Some(datagram) => {
                let Some(peer) = self.peers.admit(now, from, &mut self.outbox) else { return };
                let is_entitled = match datagram {
                    Datagram::Message(Message::Join { .. }) => {
                        peer.card().is_none_or(|card| !card.leaving)
                    }
                    // A checkpoint shows the whole world, so only a server that says so gets one.
                    Datagram::Message(Message::Serve { .. }) => {
                        peer.card().is_some_and(|card| card.elected.is_some())
                    }
                    _ => true,
                };
                if let Some(session) = peer.session.filter(|_| is_entitled) {
                    self.neighbourhood.note_traffic(now, from);
                    self.deliver(now, (from, session), &datagram);
                    self.route(now);
                }
            }
            None => {}
        }
    }

    fn on_word(&mut self, now: Time, from: NodeId, bytes: &[u8]) {
        let Ok(word) = postcard::from_bytes(bytes) else { return };
        match self.peers.on_word(now, from, word, &mut self.outbox) {
            Heard::Nothing => {}
            Heard::News => self.next_review = now,
            Heard::Beacon(beacon) if self.medium_is_links => {
                self.neighbourhood.hear_over_link(now, &self.peers.contact(from), &beacon);
            }
            Heard::Beacon(_) => {}
            Heard::WrongProof => self.actions.push_back(Action::Rebuff(from)),
            Heard::Doors(doors) => self.on_doors(now, from, doors),
            Heard::Denied => self.search.denied = true,
            Heard::Mismatch { mismatch, settled } => {
                self.notices.push_back(Notice::Mismatch(from, mismatch.clone()));
                if self.player.mark().is_none() && (settled || self.search.must_join()) {
                    self.end(Phase::Failed(Failure::Mismatch(mismatch)));
                }
            }
        }
    }

    /// Takes a beacon, or a reply to one.
    pub fn handle_beacon(&mut self, now: Time, source: SocketAddr, bytes: &[u8]) {
        if !self.status.phase.is_over()
            && self.neighbourhood.handle(now, (source, bytes), &self.me, &mut self.actions)
        {
            self.next_review = now;
        }
    }

    /// Takes a cast, which its sender sent by the route with this number.
    pub fn handle_cast(&mut self, now: Time, route: u8, bytes: &[u8]) {
        if self.status.phase.is_over()
            || !self.player.on_cast(now, route, bytes, &mut self.zone_out)
        {
            return;
        }
        self.following.iter_mut().for_each(|following| following.on_sign(now));
        self.player.gateway().inspect(|&gateway| self.neighbourhood.note_traffic(now, gateway));
        self.route(now);
    }

    fn deliver(&mut self, now: Time, (from, session): (NodeId, u64), datagram: &Datagram) {
        let out = &mut self.zone_out;
        if let Some(throne) = &mut self.throne {
            throne.owner.receive(now, (from, session), datagram, out);
        }
        let was = (self.player.is_playing(), self.standby.is_loaded(), self.gateway.is_open());
        self.gateway.receive(now, from, datagram, out);
        if (self.player.receive(now, from, datagram, out)
            | self.standby.receive(now, from, datagram, out))
            && let Some(following) = &mut self.following
        {
            following.on_sign(now);
        }
        if was != (self.player.is_playing(), self.standby.is_loaded(), self.gateway.is_open()) {
            self.next_review = now;
        }
    }

    /// Sends on what the zone's parts have written, and reports what they have found. An owner's
    /// own player takes the same path as any other, without the network.
    pub(super) fn route(&mut self, now: Time) {
        while !self.zone_out.is_empty() {
            let mut written = std::mem::take(&mut self.zone_out);
            self.actions.extend(written.take_casts().map(Action::Cast));
            for (to, bytes) in written.iter() {
                if to != self.me.node {
                    self.outbox.send(to, bytes);
                } else if let Some(datagram) = Datagram::parse(bytes) {
                    self.deliver(now, (to, self.session), &datagram);
                }
            }
            if self.zone_out.is_empty() {
                written.clear();
                self.zone_out = written;
            }
        }
        self.report_play(now);
    }
}
