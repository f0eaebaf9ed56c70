//! What a fleet's players and servers say to each other. `docs/wire-format.md` lays it out.
//!
//! Each is repeated until it has its effect, and is harmless when it comes late or twice.

use super::Account;
use crate::hosting::Contact;
use crate::hosting::signature::Signature;
use crate::world::{Epoch, NodeId, Refusal, ZoneId};
use crate::zone::{HOSTING, Lineage, Outbox};
use serde::{Deserialize, Serialize};

pub(super) const KNOCK_PURPOSE: &str = "zonemesh fleet knock";
pub(super) const LOGIN_PART_BYTES: usize = 1024;

#[derive(Serialize, Deserialize)]
pub(super) enum Word<'a> {
    Knock(Knock),
    /// For the player's session of this number.
    Answer(u64, Answer),
    /// One part of a player's credentials.
    Login {
        part: u8,
        parts: u8,
        bytes: &'a [u8],
    },
    Bye,

    // The rest are believed only from enrolled servers.
    Pulse(Pulse),
    /// From an owner: take this zone's log. A new term calls for a new one.
    Stand {
        zone: ZoneId,
        lineage: Lineage,
        term: u64,
        is_handed: bool,
    },
    /// From an owner: be a gateway of this zone.
    Relay(ZoneId, Lineage),
    /// Asks how many milliseconds ago a zone's owner was last heard, and answers.
    Query(ZoneId),
    Heard(ZoneId, u16),
    /// Between a zone's owner and its standbys or gateways.
    Zone(ZoneId, &'a [u8]),
    /// Between the owners of two zones.
    Link {
        from: (ZoneId, Epoch),
        to: (ZoneId, Epoch),
        bytes: &'a [u8],
    },
}

impl Word<'_> {
    pub fn send(&self, to: NodeId, out: &mut Outbox) {
        out.post(to, HOSTING, self);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Knock {
    pub session: u64,
    pub ground: Ground,
    /// The player has no owner, and wants to be told where to turn.
    pub is_lost: bool,
    /// The zone that it plays in, for a gateway.
    pub zone: ZoneId,
}

/// Why a player should be heard.
#[derive(Serialize, Deserialize)]
pub(super) enum Ground {
    /// A MAC of both nodes' keys under the ticket's secret.
    Ticket([u8; 16], Signature),
    Pass(Pass),
}

/// Shows every server of one generation that a node's session has logged in.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pass {
    pub generation: u32,
    /// The directory's, from before the account was looked up.
    pub accounts_version: u64,
    pub account: Account,
    /// Under a secret that only servers have.
    pub mac: [u8; 16],
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// The proof is wrong.
    Denied,
    Mismatch(Signature),
    /// The pass is no longer good.
    Expired,
    /// Send credentials.
    LogIn,
    Pass(Pass),
    Refused(Refusal),
    /// The player's place in the queue, if it is in one.
    Wait(Option<u32>),
    /// Knock there.
    Ask(Address),
    /// Join this server.
    Here(Directions),
    Farewell,
}

/// Where a server is, and a few bits of its session. A connection to an earlier run is dead.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Address {
    pub contact: Contact,
    pub run: u16,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Directions {
    pub zone: ZoneId,
    pub lineage: Lineage,
    /// Of two directions, those after more crossings stand, and then those of the later epoch.
    pub crossings: u64,
    pub login: u64,
    pub players: u32,
    pub standbys: Vec<Address>,
    /// The owners of zones that the player is close to.
    pub neighbours: Vec<Address>,
    pub gateway: Option<Address>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pulse {
    pub session: u64,
    pub generation: u32,
    /// How many microseconds ago tick 0 would have run, by its zone that is furthest on.
    pub clock_us: Option<u64>,
    pub zones: Vec<(ZoneId, Epoch)>,
    pub work_ns: u64,
    pub players: u32,
    /// How many zones it stands by for.
    pub copies: u16,
    pub is_draining: bool,
}
