//! What a driver, real or simulated, does with any hosting.

use super::{Contact, Notice, Status, Ticket};
use crate::zone::{Cast, Outbox, Player};
use crate::{Game, NodeId, Time};
use std::net::SocketAddr;

/// One end of the protocol.
///
/// The driver passes in datagrams, calls [`advance`](Self::advance) when
/// [`deadline`](Self::deadline) has come, and after either empties the actions and the outbox.
pub trait Endpoint {
    /// Takes a datagram that the transport has proved to come from `from`.
    fn handle_datagram(&mut self, now: Time, from: NodeId, bytes: &[u8]);

    /// When [`advance`](Self::advance) is next due.
    fn deadline(&self) -> Time;

    /// Does what is due. Pass in the datagrams that have come first, or they look like silence.
    fn advance(&mut self, now: Time);

    /// The next thing for the driver to do. Do these before sending the outbox.
    fn poll_action(&mut self) -> Option<Action>;

    /// The datagrams to send. Clear it when they are.
    fn outbox(&mut self) -> &mut Outbox;

    /// Whether `node` has proved its right to be here, or is one that this end is trying to reach.
    fn knows(&self, node: NodeId) -> bool;
}

/// An end that has a player.
pub trait Participant<G: Game>: Endpoint + Send {
    /// The player.
    fn player(&self) -> &Player<G>;

    /// The player: for giving it inputs, and taking its views and events.
    fn player_mut(&mut self) -> &mut Player<G>;

    /// Whether the game is going on, and who hosts it.
    fn status(&self) -> &Status;

    /// The next thing to tell the game.
    fn poll_notice(&mut self) -> Option<Notice>;

    /// A ticket that lets others in.
    fn ticket(&self) -> Ticket;

    /// Begins to leave. Keep driving it until its phase is over, which takes a few round trips, and
    /// at most three seconds.
    fn leave(&mut self, now: Time);
}

/// What the driver must do, besides sending the [`Outbox`].
#[derive(Debug)]
pub enum Action {
    /// Open a connection to this node, even if there is one: it has been silent.
    Dial(Contact),
    /// Close the connections to this node.
    HangUp(NodeId),
    /// This node has guessed wrong at a secret. Hear no more of it, and slow its address down.
    Rebuff(NodeId),
    /// Send this to everyone on the local network.
    Beacon(Vec<u8>),
    /// Send this, unencrypted, to where a beacon or a reply came from.
    Reply(SocketAddr, Vec<u8>),
    /// Send this like a beacon, but to a group that routers may pass on within a site.
    Query(Vec<u8>),
    /// Send this to everyone one hop away, behind any beacon.
    Cast(Cast),
}
