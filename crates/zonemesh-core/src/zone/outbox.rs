//! Datagrams on their way to the driver, in one buffer that is used again and again.

use crate::NodeId;
use crate::cache::prefetch;
use serde::Serialize;

const AHEAD: usize = 1024;

/// Datagrams to send.
#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    /// Each datagram's addressee, and where it ends in `bytes`.
    ends: Vec<(NodeId, usize)>,
    casts: Vec<Cast>,
}

/// An encrypted datagram for everyone one hop away.
#[derive(Debug)]
pub struct Cast {
    /// A bit for each route that it is to take. A route is one of the driver's ways to multicast,
    /// such as an adapter, and the driver tells each receiver its number.
    pub routes: u64,
    /// The datagram.
    pub bytes: Vec<u8>,
}

impl Outbox {
    /// Adds a datagram.
    #[inline]
    pub fn send(&mut self, to: NodeId, datagram: &[u8]) {
        debug_assert!(datagram.len() <= crate::stream::MAX_DATAGRAM);
        self.bytes.extend_from_slice(datagram);
        // Writes to memory that isn't in the cache hold up all those after them.
        let ahead = self.bytes.spare_capacity_mut().get(AHEAD..AHEAD + datagram.len());
        ahead.inspect(|&room| prefetch(room));
        self.ends.push((to, self.bytes.len()));
    }

    /// Sends a byte that says what kind of message follows, and the message.
    pub(crate) fn post(&mut self, to: NodeId, kind: u8, message: &impl Serialize) {
        let start = self.bytes.len();
        self.bytes.push(kind);
        postcard::to_io(message, &mut self.bytes).expect("a vector takes any message");
        debug_assert!(self.bytes.len() - start <= crate::stream::MAX_DATAGRAM);
        self.ends.push((to, self.bytes.len()));
    }

    pub(crate) fn cast(&mut self, routes: u64, bytes: Vec<u8>) {
        self.casts.push(Cast { routes, bytes });
    }

    /// Takes the casts.
    pub(crate) fn take_casts(&mut self) -> impl Iterator<Item = Cast> {
        self.casts.drain(..)
    }

    /// Each datagram with its addressee, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &[u8])> {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&(to, end)| (to, &self.bytes[std::mem::replace(&mut start, end)..end]))
    }

    /// Whether there is nothing to send.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty() && self.casts.is_empty()
    }

    /// Forgets the datagrams, once they are sent.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
