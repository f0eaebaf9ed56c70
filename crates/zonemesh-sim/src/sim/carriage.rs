//! Carries out what a node asks of its network.

use super::{Happening, Sim};
use crate::machine::{Kind, Packet, number_of};
use std::time::Duration;
use zonemesh_core::Game;
use zonemesh_core::hosting::{Action, Role};
use zonemesh_core::stream::TRANSPORT_OVERHEAD;

/// Of IPv6 and UDP.
const PLAIN_OVERHEAD: usize = 48;

impl<G: Game> Sim<G> {
    pub(super) fn act(&mut self, number: usize, action: Action) {
        match action {
            Action::Dial(contact) => {
                let to = number_of(contact.node);
                if self
                    .machines
                    .get(to)
                    .is_some_and(|m| contact.addrs.contains(&m.contact.addrs[0]))
                {
                    self.links.dial(self.now, number, to);
                }
            }
            Action::HangUp(node) if number_of(node) < self.machines.len() => {
                self.links.hang_up(number, number_of(node));
            }
            Action::HangUp(_) | Action::Rebuff(_) => {}
            Action::Reply(addr, bytes) => {
                self.unicast(number, addr.port().into(), Kind::Beacon, &bytes)
            }
            Action::Beacon(bytes) => self.multicast(number, 1, Kind::Beacon, &bytes),
            Action::Cast(cast) => self.multicast(number, 1, Kind::Cast, &cast.bytes),
            Action::Query(bytes) => {
                let reach = if self.radio.routes_multicast { u32::MAX } else { 1 };
                self.multicast(number, reach, Kind::Beacon, &bytes);
            }
        }
    }

    /// Returns its size with its headers.
    fn account(&mut self, from: usize, kind: Kind, bytes: &[u8]) -> usize {
        let size =
            bytes.len() + if kind == Kind::Datagram { TRANSPORT_OVERHEAD } else { PLAIN_OVERHEAD };
        if self.machines[from].status.role == Role::Owner {
            self.radio.used.owner_bytes += size as u64;
        }
        size
    }

    pub(super) fn unicast(&mut self, from: usize, to: usize, kind: Kind, bytes: &[u8]) {
        let Some(hops) = self.links.get(from, to).way() else { return };
        let size = self.account(from, kind, bytes);
        if let Some(delay) = self.radio.unicast(size, hops, &mut self.random) {
            self.carry(delay, Packet { from, to, kind, bytes: bytes.to_vec() });
        }
    }

    fn multicast(&mut self, from: usize, reach: u32, kind: Kind, bytes: &[u8]) {
        if !self.beacons {
            return;
        }
        let size = self.account(from, kind, bytes);
        self.radio.multicast(size);
        let held = if kind == Kind::Cast { self.radio.cast_delay } else { Duration::ZERO };
        for to in (0..self.machines.len()).filter(|&to| to != from) {
            if self.links.get(from, to).way().is_some_and(|hops| hops <= reach)
                && let Some(delay) = self.radio.hear(&mut self.random)
            {
                self.carry(held + delay, Packet { from, to, kind, bytes: bytes.to_vec() });
            }
        }
    }

    /// Applies the conditions, which hold from end to end.
    fn carry(&mut self, on_air: Duration, packet: Packet) {
        let (from, to) = (&self.machines[packet.from], &self.machines[packet.to]);
        let conditions = to.conditions.or(from.conditions).unwrap_or(self.conditions);
        let channel = self.links.channel(packet.from, packet.to);
        let [first, second] =
            channel.carry(self.now, &conditions, packet.bytes.len(), &mut self.random);
        second.inspect(|&delay| {
            self.queue.push(self.now + on_air + delay, Happening::Arrival(packet.clone()))
        });
        first.inspect(|&delay| {
            self.queue.push(self.now + on_air + delay, Happening::Arrival(packet))
        });
    }
}
