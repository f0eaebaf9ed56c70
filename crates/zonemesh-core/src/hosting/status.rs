//! What a node tells the game that runs on it.

use crate::hosting::Mismatch;
use crate::stream::Departure;
use crate::world::{EntityId, Fault, Game, NodeId, Refusal};
use crate::zone::{NotSent, Player};
use std::collections::VecDeque;
use std::fmt;

/// Something that has happened to a node. A game may ignore them all.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    /// The node's [`Status`] has changed.
    Status(Status),
    /// No party was found, so this node has opened a new world.
    Opened {
        /// A party with another code is on this network; perhaps this one is mistyped.
        other_party_nearby: bool,
    },
    /// No party was found, so this node has opened the world that it had saved.
    Resumed {
        /// The last tick that the world had run.
        tick: u64,
    },
    /// This host can't write its save, for this reason. It goes on trying.
    NotSaved(String),
    /// An entity has left this player's view.
    Gone(EntityId, Departure),
    /// The player has been moved to another world; see `View::resets`.
    Reset,
    /// A hook failed while this node was the owner.
    Fault(Fault),
    /// An input was not sent.
    NotSent(NotSent),
    /// A node with the party's code was turned away, because its build differs.
    Mismatch(NodeId, Mismatch),
    /// The node was given relays and can use none, for this reason. It goes on trying.
    NoRelay(String),
}

impl Notice {
    /// Passes on what a player has come upon. Returns whether that includes a reset.
    pub(super) fn gather<G: Game>(
        player: &mut Player<G>,
        resets: &mut u32,
        to: &mut VecDeque<Self>,
    ) -> bool {
        let is_reset = std::mem::replace(resets, player.view().resets()) != *resets;
        to.extend(is_reset.then_some(Self::Reset));
        to.extend(player.take_gone().into_iter().map(|(id, why)| Self::Gone(id, why)));
        to.extend(player.take_problem().map(Self::NotSent));
        is_reset
    }
}

/// A node's part in its game.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// Whether the game is going on, and if not, why.
    pub phase: Phase,
    /// What this node does for the others.
    pub role: Role,
    /// The epoch of the owner; 0 before the first.
    pub epoch: u32,
    /// Who runs the world.
    pub owner: Option<Member>,
    /// Who can take over, in order of succession.
    pub standbys: Vec<Member>,
    /// How many players have an avatar.
    pub players: usize,
}

/// A player or a server that hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its key.
    pub node: NodeId,
    /// The name that it gave.
    pub name: String,
    /// Its avatar, unless it is on its way out.
    pub avatar: Option<EntityId>,
}

/// What a node does for the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It runs the world.
    Owner,
    /// It holds a copy, and can take over.
    Standby,
    /// It is an elected server: it carries the traffic of players near it, and holds a checkpoint.
    Gateway,
    /// It only plays.
    #[default]
    Player,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Owner => "owner",
            Self::Standby => "standby",
            Self::Gateway => "gateway",
            Self::Player => "player",
        })
    }
}

/// Whether a node is playing, and if not, why. It displays as words for a player.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Phase {
    /// Looking for the party.
    #[default]
    Searching,
    /// There is no world yet, and everyone here has weight 0.
    NoHost,
    /// The servers are full, and this player waits for a place.
    Queued {
        /// The first in the queue has place 1.
        place: u32,
    },
    /// Asking the owner for an avatar.
    Joining,
    /// Views are coming.
    Playing,
    /// The owner is gone, and no node in reach holds a copy of the world.
    CutOff,
    /// The node has left the party.
    Left,
    /// The node has given up.
    Failed(Failure),
}

impl Phase {
    /// Whether the node has stopped for good.
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Left | Self::Failed(_))
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Searching => "looking for the game",
            Self::NoHost => "nobody here can host: waiting for a player whose weight is above 0",
            Self::Queued { place } => return write!(f, "waiting for a place, as number {place}"),
            Self::Joining => "joining",
            Self::Playing => "playing",
            Self::CutOff => "waiting for a host: nobody in reach holds a copy of the world",
            Self::Left => "left the game",
            Self::Failed(failure) => return failure.fmt(f),
        })
    }
}

/// Why a node has given up.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The node was to join by code only, and heard of no such party.
    #[error("no party on this network has that code{}", match .other_party_nearby {
        true => ", though one with another code is here: check the code",
        false => ": check the code, and that both machines are on the same network",
    })]
    WrongCode {
        /// A party with another code was heard.
        other_party_nearby: bool,
    },
    /// None of the members that the ticket names answered.
    #[error(
        "nobody named in the ticket answered: they have left or can't be reached; ask for a new one"
    )]
    Unreachable,
    /// The ticket's members answered, but are in another party now.
    #[error("the ticket is for a game that its members are no longer in; ask for a new one")]
    StaleTicket,
    /// The party runs another build of the game.
    #[error(transparent)]
    Mismatch(Mismatch),
    /// The owner turned this player away.
    #[error(transparent)]
    Refused(Refusal),
    /// The node's thread has ended without leaving the party.
    #[error("the node stopped unexpectedly")]
    Stopped,
    /// The game's `new` failed while this node opened a world.
    #[error(transparent)]
    Fault(Fault),
}
