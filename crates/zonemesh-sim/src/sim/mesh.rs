//! Directs a simulation's radio mesh, and reports on it.

use super::{PlayerNo, Sim};
use crate::machine::number_of;
use crate::{Airtime, Topology};
use std::time::Duration;
use zonemesh_core::Game;
use zonemesh_core::hosting::Participant;
use zonemesh_core::hosting::party::{Mesh, MeshSettings};

impl<G: Game> Sim<G> {
    /// The settings of the players who start from now on.
    pub fn with_mesh_settings(self, mesh: MeshSettings) -> Self {
        Self { mesh, ..self }
    }

    /// Has routers pass on multicast of a wider scope than one link, which few meshes do.
    pub fn with_routed_multicast(mut self) -> Self {
        self.radio.routes_multicast = true;
        self
    }

    /// Puts the players on a radio mesh, or moves them in it. Beacons and casts reach one hop, and
    /// all else is routed. A node goes on routing when its player has stopped.
    pub fn set_topology(&mut self, topology: Topology) {
        if self.radio.topology.as_ref() != Some(&topology) {
            self.radio.topology = Some(topology);
            self.lay_routes();
        }
    }

    pub(super) fn lay_routes(&mut self) {
        let Some(topology) = &self.radio.topology else { return };
        let count = self.machines.len();
        for from in 0..count {
            for (to, hops) in topology.hops_from(from, count).into_iter().enumerate() {
                self.links.set_hops(from, to, hops);
            }
        }
    }

    /// Has each receiver on a mesh miss this share of transmissions. Radios repeat a unicast up to
    /// three times, and a multicast never.
    pub fn set_radio_loss(&mut self, loss: f32) {
        self.radio.loss = loss;
    }

    /// Holds every cast back, as an access point does when one of its stations saves power.
    pub fn delay_casts(&mut self, delay: Duration) {
        self.radio.cast_delay = delay;
    }

    /// What has been sent since the last call.
    pub fn take_airtime(&mut self) -> Airtime {
        std::mem::take(&mut self.radio.used)
    }

    /// The player whose node carries this one's traffic, if any does.
    pub fn gateway_of(&self, player: PlayerNo) -> Option<PlayerNo> {
        Some(PlayerNo(number_of(self.party(player)?.player().gateway()?)))
    }

    /// The gateway that passes this gateway's traffic on to it, if any does.
    pub fn parent_of(&self, gateway: PlayerNo) -> Option<PlayerNo> {
        Some(PlayerNo(number_of(self.party(gateway)?.fed_by()?)))
    }

    /// The players who are elected servers.
    pub fn servers(&self) -> impl Iterator<Item = PlayerNo> {
        self.players().filter(|&player| self.party(player).is_some_and(|party| party.is_server()))
    }

    /// The mesh as one player knows it.
    pub fn mesh(&self, player: PlayerNo) -> Mesh {
        let now = self.machines[player.0].clock.read(self.now);
        self.party(player).map(|party| party.mesh(now)).unwrap_or_default()
    }

    /// Has a player use this server, or with `None` the best.
    pub fn choose_server(&mut self, player: PlayerNo, server: Option<PlayerNo>) {
        let server = server.map(|server| self.node_id(server));
        self.with_party(player, |party, _| party.choose_server(server));
    }
}
