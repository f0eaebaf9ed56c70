//! What has come for the node's thread, in three queues, so that a flood in one can't crowd out
//! another. Beacons are read first.

use crate::adapters::Adapter;
use crate::transport::Line;
use bytes::Bytes;
use std::net::SocketAddr;
use tokio::sync::mpsc;
use zonemesh_core::NodeId;

const MAX_BEACONS: usize = 2048;
const MAX_CASTS: usize = 512;
const MAX_OTHERS: usize = 4096;

pub(crate) type Inlet = mpsc::Sender<Inbound>;

pub(crate) enum Inbound {
    Connected(Line),
    Datagram(NodeId, Bytes),
    /// From a node that has yet to prove its right to be here.
    Stranger(NodeId, Bytes),
    /// A beacon, a query, or a reply to either.
    Beacon(SocketAddr, Vec<u8>),
    /// The number of the sender's route, and then the cast.
    Cast(Vec<u8>),
    Survey(Vec<Adapter>, Option<u8>),
}

#[derive(Clone)]
pub(crate) struct Inlets {
    pub beacons: Inlet,
    pub casts: Inlet,
    pub others: Inlet,
}

/// The queues, in the order in which they are read.
pub(crate) struct Inbox([mpsc::Receiver<Inbound>; 3]);

impl Inbox {
    pub fn new() -> (Inlets, Self) {
        let [(beacons, first), (casts, second), (others, third)] =
            [MAX_BEACONS, MAX_CASTS, MAX_OTHERS].map(mpsc::channel);
        (Inlets { beacons, casts, others }, Self([first, second, third]))
    }

    pub async fn next(&mut self) -> Option<Inbound> {
        let [first, second, third] = &mut self.0;
        tokio::select! {
            biased;
            Some(inbound) = first.recv() => Some(inbound),
            Some(inbound) = second.recv() => Some(inbound),
            inbound = third.recv() => inbound,
        }
    }

    /// The queues are filled only while the thread awaits, so calls in a row come to an end.
    pub fn try_next(&mut self) -> Option<Inbound> {
        self.0.iter_mut().find_map(|queue| queue.try_recv().ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_beacon_gets_in_and_is_read_first_when_game_traffic_has_filled_its_queues() {
        let (inlets, mut inbox) = Inbox::new();
        let datagram = || Inbound::Datagram(NodeId::from_bytes([1; 32]), Bytes::new());
        while inlets.casts.try_send(Inbound::Cast(Vec::new())).is_ok() {}
        while inlets.others.try_send(datagram()).is_ok() {}
        let beacon = Inbound::Beacon(([127, 0, 0, 1], 1).into(), Vec::new());
        assert!(inlets.beacons.try_send(beacon).is_ok());
        assert!(matches!(inbox.try_next(), Some(Inbound::Beacon(..))));
        assert_eq!(std::iter::from_fn(|| inbox.try_next()).count(), MAX_CASTS + MAX_OTHERS);
    }
}
