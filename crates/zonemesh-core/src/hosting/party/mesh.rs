//! What a game can set and see of its party's mesh.

use super::chart::{Part, Plot};
use super::{Party, Rule};
use crate::Time;
use crate::world::{Game, NodeId};
use std::time::Duration;

/// How a node takes part in the mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MeshSettings {
    /// How servers are elected.
    pub rule: Rule,
    /// While this node is the owner, it appoints servers until there are this many.
    pub least_servers: usize,
    /// How this node's frames travel, and those that it passes on.
    pub delivery: Delivery,
}

/// How frames reach players.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// By a gateway, which sends one multicast to all its neighbours that get it in time.
    #[default]
    Multicast,
    /// By a gateway, which sends to each player. No player gets cells outside its own view.
    Unicast,
    /// Straight from the owner. The node neither uses a gateway nor is one.
    Direct,
}

/// A party's members, its servers, and who uses which, as one node knows them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// Everyone with an avatar, in order of key. What it says of others can be a few seconds old.
    pub stations: Vec<Station>,
    /// Where other members take guests. Only the owner and those with a door of their own know.
    pub doors: Vec<String>,
}

/// One member of a [`Mesh`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Station {
    /// Its key.
    pub node: NodeId,
    /// The name that it gave.
    pub name: String,
    /// The owner hears it.
    pub is_present: bool,
    /// It has been elected.
    pub is_server: bool,
    /// The node that carries its traffic, unless that goes straight to the owner. The owner is
    /// the gateway of its own neighbours when it sends them multicast.
    pub gateway: Option<NodeId>,
    /// If it is this node's neighbour: the share of its beacons that are lost, from 0 to 1.
    pub loss: Option<f32>,
    /// If this node has a connection to it.
    pub round_trip: Option<Duration>,
    /// That connection goes through a relay.
    pub is_relayed: bool,
}

impl Mesh {
    /// The servers that are one hop from this node.
    pub fn servers_nearby(&self) -> impl Iterator<Item = &Station> {
        self.stations.iter().filter(|station| station.is_server && station.loss.is_some())
    }
}

impl<G: Game> Party<G> {
    /// The mesh as this node knows it. It is empty until the node is in a world.
    pub fn mesh(&self, now: Time) -> Mesh {
        let (me, known) = (self.me.node, &self.peers.acquaintances);
        let Some(chart) = self.chart() else { return Mesh::default() };
        let node_at = |place: usize| match chart.place(me) == Some(place) {
            true => Some(me),
            false => known.spell_out(chart.plots.get(place)?.initials),
        };
        let station = |(place, plot): (usize, &Plot)| {
            let node = node_at(place)?;
            let neighbour = self.neighbourhood.neighbours().find(|n| n.contact.node == node);
            let peer = self.peers.get(node).filter(|peer| peer.live_card(now).is_some());
            let (name, is_server, gateway) = match node == me {
                true => (self.player.name(), self.is_server(), self.player.gateway()),
                false => (self.name_of(node), plot.part.serves(), node_at(plot.uses.into())),
            };
            Some(Station {
                node,
                name: name.to_owned(),
                is_present: plot.part != Part::Away,
                is_server,
                gateway,
                loss: neighbour.map(|neighbour| neighbour.loss),
                round_trip: peer.map(|peer| peer.rtt.mean()),
                is_relayed: peer.is_some() && self.remoteness.relayed.contains(&node),
            })
        };
        let stations = chart.plots.iter().enumerate().filter_map(station).collect();
        Mesh { stations, doors: self.doors.of_others() }
    }

    /// An owner introduces everyone but itself.
    fn name_of(&self, node: NodeId) -> &str {
        let owner = self.status.owner.as_ref().filter(|owner| owner.node == node);
        owner.map_or(self.peers.acquaintances.name_of(node), |owner| &owner.name)
    }
}
