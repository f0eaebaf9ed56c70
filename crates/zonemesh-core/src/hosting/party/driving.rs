//! What a driver gives a [`Party`](super::Party) at the start, and what it is asked to do.

use super::{MeshSettings, Secret};
use crate::hosting::Contact;
use crate::world::{Game, NodeId, Profile};
use crate::zone::Cast;
use std::net::SocketAddr;

/// How a node comes to be in a party.
#[derive(Clone, Debug)]
pub enum Entry {
    /// Open a world at once: the code is new, so there is nothing to find.
    Open,
    /// Find the party on the local network, or start it.
    FindOrOpen,
    /// Find the party on the local network or through these members, or fail.
    Join(Vec<Contact>),
}

/// All that a node needs to take part.
pub struct Config<G: Game> {
    /// This node's key, and where it listens.
    pub me: Contact,
    /// Unpredictable, and new at each start. All the node's randomness comes from it.
    pub seed: [u8; 32],
    /// The party's secret.
    pub secret: Secret,
    /// How to get in.
    pub entry: Entry,
    /// Fitness to host, up to [`MAX_WEIGHT`](super::MAX_WEIGHT). Weight 0 never hosts.
    pub weight: u8,
    /// What the player brings.
    pub profile: Profile,
    /// Used if this node opens a world.
    pub setup: G::Setup,
    /// How to take part in the mesh.
    pub mesh: MeshSettings,
    /// Members from an earlier run, as [`Party::remembered`](super::Party::remembered) gave them.
    pub remembered: Vec<Contact>,
}

/// What the driver must do, besides sending the [`Outbox`](crate::zone::Outbox).
#[derive(Debug)]
pub enum Action {
    /// Open a connection to this node, even if there is one: it has been silent.
    Dial(Contact),
    /// Close the connections to this node.
    HangUp(NodeId),
    /// Send this to everyone on the local network.
    Beacon(Vec<u8>),
    /// Send this, unencrypted, to where a beacon or a reply came from.
    Reply(SocketAddr, Vec<u8>),
    /// Send this like a beacon, but to a group that routers may pass on within a site.
    Query(Vec<u8>),
    /// Send this to everyone one hop away, behind any beacon.
    Cast(Cast),
}
