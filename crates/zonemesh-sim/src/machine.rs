//! One simulated machine: a node that may be running, a clock of its own, and what it reported.

use crate::Conditions;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use zonemesh_core::hosting::Contact;
use zonemesh_core::hosting::party::Party;
use zonemesh_core::hosting::{Notice, Status};
use zonemesh_core::stream::{Presenter, View};
use zonemesh_core::world::{Profile, Random};
use zonemesh_core::{Game, NodeId, Time};

/// About what a socket's default buffer holds.
pub(crate) const SOCKET_BUFFER: usize = 256;
pub(crate) const MAX_KEPT_NOTICES: usize = 10_000;
/// A node that is woken this often at one instant is spinning.
pub(crate) const MAX_WAKES_AT_ONCE: u32 = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It needs a connection.
    Datagram,
    /// Or a query, or a reply to either.
    Beacon,
    Cast,
}

#[derive(Clone)]
pub(crate) struct Packet {
    pub from: usize,
    pub to: usize,
    pub kind: Kind,
    pub bytes: Vec<u8>,
}

pub(crate) struct Machine<G: Game> {
    pub contact: Contact,
    pub weight: u8,
    pub party: Option<Party<G>>,
    pub clock: Clock,
    pub paused_until: Time,
    /// What came during a pause. `None` if the machine is asleep, and receives nothing.
    pub socket_buffer: Option<Vec<Packet>>,
    pub wake_at: Time,
    /// In place of the network's, for all that it sends and receives.
    pub conditions: Option<Conditions>,
    pub profile: Profile,
    pub view: Arc<View<G>>,
    /// Once a scene has been asked for.
    pub presenter: Option<Presenter<G>>,
    pub events: Vec<G::Event>,
    pub status: Status,
    pub notices: Vec<Notice>,
}

/// Keys are random, so that their order says nothing, but end in the machine's number.
pub(crate) fn node_id(number: usize, random: &mut Random) -> NodeId {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&random.bits().to_le_bytes());
    key[28..].copy_from_slice(&(number as u32).to_le_bytes());
    NodeId::from_bytes(key)
}

pub(crate) fn contact(number: usize, random: &mut Random) -> Contact {
    let addr = SocketAddr::from(([127, 0, 0, 1], number as u16));
    Contact { node: node_id(number, random), addrs: vec![addr] }
}

pub(crate) fn number_of(node: NodeId) -> usize {
    node.as_bytes().last_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes) as usize)
}

pub(crate) fn seed(random: &mut Random) -> [u8; 32] {
    std::array::from_fn(|_| random.bits() as u8)
}

impl<G: Game> Machine<G> {
    pub fn new(number: usize, weight: u8, random: &mut Random) -> Self {
        Self {
            contact: contact(number, random),
            weight,
            party: None,
            clock: Clock::default(),
            paused_until: Time::LONG_AGO,
            socket_buffer: None,
            wake_at: Time::NEVER,
            conditions: None,
            profile: Profile::default(),
            view: Arc::default(),
            presenter: None,
            events: Vec::new(),
            status: Status::default(),
            notices: Vec::new(),
        }
    }
}

/// A machine's own time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock {
    /// How fast it runs, in millionths over the true rate.
    drift_ppm: i64,
}

impl Clock {
    pub fn drifting(share: f32) -> Self {
        Self { drift_ppm: (share.clamp(-0.5, 0.5) * 1e6) as i64 }
    }

    pub fn read(&self, now: Time) -> Time {
        let micros = (now - Time::START).as_micros() as i64;
        Time::START + Duration::from_micros((micros + micros * self.drift_ppm / 1_000_000) as u64)
    }

    /// The first true time, from `now` on, at which it has reached `deadline`.
    pub fn when(&self, now: Time, deadline: Time) -> Time {
        let wait = (deadline - self.read(now)).min(Duration::from_secs(3600)).as_micros() as i64;
        let scaled = (wait * 1_000_000 / (1_000_000 + self.drift_ppm)) as u64;
        now + Duration::from_micros(scaled + if wait > 0 { 2 } else { 0 })
    }
}
