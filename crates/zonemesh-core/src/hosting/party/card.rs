//! What members of a party say to each other.
//!
//! They exchange no commands. Each shows a [`Card`] that states what it is doing, and decides
//! what to do from the cards of the others; so a message that is lost, late or repeated only
//! delays. `docs/wire-format.md` lays these out.

use super::chart::{Chart, Initials};
use crate::Time;
use crate::hosting::Contact;
use crate::hosting::signature::Signature;
use crate::world::{EntityId, Epoch, NodeId, TickNo};
use crate::zone::{Lineage, Reign};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::net::SocketAddr;

#[derive(Serialize, Deserialize)]
pub(super) enum Word {
    Hello(Hello),
    /// The answer to anything from a node that hasn't said hello.
    Who,
    /// The answer to a hello with a wrong proof.
    Denied,
    Pulse(Pulse),
    /// A beacon, in a party where they don't reach.
    Beacon(Vec<u8>),
    /// Where members take guests: to an owner the sender's own door, and from an owner the others.
    Doors(Vec<(NodeId, String)>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    /// A MAC of both nodes' keys under the party's secret. The transport proves the keys, so it
    /// is of no use to anyone else.
    pub proof: [u8; 16],
    pub signature: Signature,
    /// The sender is in a world, so of two different builds it is the one that stays.
    pub settled: bool,
    pub wants_reply: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pulse {
    pub stamp: Stamp,
    /// The newest stamp from the addressee, and how many microseconds ago it came.
    pub echo: Option<(Stamp, u32)>,
    pub wants_reply: bool,
    /// The sender has a use for this link.
    pub keep: bool,
    pub card_version: u32,
    /// The first thing that the addressee lacks. Each may fill a datagram.
    pub enclosure: Option<Enclosure>,
    /// How much of the addressee's the sender has.
    pub has: Versions,
    /// As a witness: how many milliseconds ago the sender last heard its owner.
    pub owner_silence_ms: Option<u16>,
    /// From a gateway: its round trip to the owner.
    pub owner_trip_us: Option<u32>,
    pub contest: ContestWords,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Enclosure {
    Card(Box<Card>),
    /// From an owner, with its version.
    Chart(u32, Chart),
    /// From an owner: the next members that the addressee may not know of, with their names, and
    /// the number of the last.
    Introductions(u32, Vec<(Contact, String)>),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Versions {
    pub card: u32,
    pub chart: u32,
    pub introductions: u32,
}

/// Orders one session's pulses, and proves by its echo that a pulse is fresh.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stamp {
    #[serde(with = "postcard::fixint::le")]
    pub session: u64,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Card {
    pub addrs: Vec<SocketAddr>,
    pub weight: u8,
    /// Points off its weight, for being far from the others.
    pub remoteness: u8,
    pub degree: u16,
    pub stance: Stance,
    pub claim: Option<Claim>,
    pub leaving: bool,
    /// The reign that this node gave up in a merge. Its players go where this node has gone.
    pub yielded: Option<Reign>,
    /// Set while it is a server.
    pub elected: Option<Medium>,
    /// Its trunk is open, so players can use it as their gateway.
    pub relays: bool,
    pub holds_checkpoint: bool,
}

/// How the beacons travel that have elected a server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Medium {
    Radio,
    Links,
}

/// Who is fitter to host: by merit, then degree, then the lower key.
pub(super) type Fitness = (i16, u16, Reverse<NodeId>);

impl Card {
    /// The card of a node that has just started.
    pub fn first(addrs: Vec<SocketAddr>, weight: u8) -> Self {
        let stance =
            Stance::Seeking { fresh: true, searched: false, epoch: Epoch::default(), saved: 0 };
        let (degree, claim, leaving, yielded, elected, relays, holds_checkpoint) =
            Default::default();
        Self {
            addrs,
            weight,
            remoteness: 0,
            degree,
            stance,
            claim,
            leaving,
            yielded,
            elected,
            relays,
            holds_checkpoint,
        }
    }

    pub fn can_host(&self) -> bool {
        self.weight > 0 && !self.leaving
    }

    pub fn merit(&self) -> i16 {
        i16::from(self.weight) - i16::from(self.remoteness)
    }

    pub fn fitness(&self, node: NodeId) -> Fitness {
        (if self.can_host() { self.merit() } else { i16::MIN }, self.degree, Reverse(node))
    }

    pub fn court(&self) -> Option<&Court> {
        if let Stance::Owning(court) = &self.stance { Some(court) } else { None }
    }

    pub fn follows(&self, reign: Reign) -> bool {
        matches!(self.stance, Stance::Following { reign: followed, .. } if followed == reign)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Stance {
    Seeking {
        /// It has no world to wait for.
        fresh: bool,
        /// It has looked long enough for a world, or waited long enough for its own.
        searched: bool,
        /// The last that it knew. A new world starts above it, so that no id comes again.
        epoch: Epoch,
        /// The tick of the save that it would open, or 0.
        saved: u64,
    },
    Following {
        reign: Reign,
        owner: Contact,
        gateway: Option<Initials>,
        /// The owner of another world that it has come upon.
        rival: Option<Contact>,
    },
    Owning(Court),
    Gone {
        /// Its reign, if it was the owner and had nobody to hand over to.
        ended: Option<Reign>,
    },
}

/// An owner's account of its zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Court {
    pub lineage: Lineage,
    /// It went on from a checkpoint.
    pub is_resumed: bool,
    /// Nearly everyone is its neighbour, so a gateway would only add a hop.
    pub is_central: bool,
    pub players: u16,
    pub owner: Persona,
    /// The nodes that should take the log, in order of succession.
    pub backers: Vec<Courtier>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Courtier {
    pub contact: Contact,
    pub persona: Persona,
    pub ready: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Persona {
    pub name: String,
    pub avatar: Option<EntityId>,
}

/// A node's right to take over from the copy that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    pub reign: Reign,
    pub listed_since: TickNo,
    pub rank: u32,
    /// The copy is of a world that lost a merge.
    pub last_resort: bool,
}

impl Claim {
    /// A later epoch is stronger, then a later list: one who was struck off has only an older one.
    pub fn strength(&self, node: NodeId) -> (bool, Epoch, TickNo, Reverse<(u32, NodeId)>) {
        (!self.last_resort, self.reign.epoch, self.listed_since, Reverse((self.rank, node)))
    }
}

/// What two owners say to settle a merge.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ContestWords {
    /// From the owner with the higher key.
    pub bid: Option<Bid>,
    /// From the other: the bid with this number has lost.
    pub beaten: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Bid {
    pub number: u32,
    pub against: Reign,
    pub score: Score,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Score {
    pub players: u16,
    pub ticks: TickNo,
}
