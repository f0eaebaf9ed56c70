//! What a driver gives a [`Party`] at the start, and how it drives it.

use super::{MeshSettings, Party};
use crate::Time;
use crate::hosting::{
    Action, Contact, Endpoint, Kind, Notice, Participant, Phase, Secret, Status, Ticket,
};
use crate::save::Restored;
use crate::world::{Game, NodeId, Profile};
use crate::zone::{Outbox, Player};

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
    /// Used in place of the setup, unless another member has a save that is further on.
    pub saved: Option<Restored<G>>,
    /// How to take part in the mesh.
    pub mesh: MeshSettings,
    /// Members from an earlier run, as [`Party::remembered`](super::Party::remembered) gave them.
    pub remembered: Vec<Contact>,
}

impl<G: Game> Endpoint for Party<G> {
    fn handle_datagram(&mut self, now: Time, from: NodeId, bytes: &[u8]) {
        self.on_datagram(now, from, bytes);
    }

    fn deadline(&self) -> Time {
        self.due()
    }

    fn advance(&mut self, now: Time) {
        self.do_what_is_due(now);
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn knows(&self, node: NodeId) -> bool {
        self.peers.get(node).is_some_and(|peer| !peer.is_foreign())
    }
}

impl<G: Game> Participant<G> for Party<G> {
    fn player(&self) -> &Player<G> {
        &self.player
    }

    fn player_mut(&mut self) -> &mut Player<G> {
        &mut self.player
    }

    fn status(&self) -> &Status {
        &self.status
    }

    fn poll_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// It names this node and the hosts.
    fn ticket(&self) -> Ticket {
        let members = std::iter::once(self.me.clone()).chain(self.hosts()).take(3).collect();
        Ticket { kind: Kind::Party, secret: self.secret, members, relays: Vec::new() }
    }

    fn leave(&mut self, now: Time) {
        self.depart(now, Phase::Left);
    }
}
