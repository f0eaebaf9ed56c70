//! The least that a server can cost on this transport, for benchmarks to compare with: it takes a
//! datagram from each client in every tick, and sends one back. It has no game and no protocol.

use crate::identity::Identity;
use crate::inbox::Inbox;
use crate::pump::Pump;
use crate::transport::Transport;
use crate::{Error, SharedThread};
use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};
use zonemesh_core::hosting::{Action, Contact, Endpoint};
use zonemesh_core::stream::MAX_DATAGRAM;
use zonemesh_core::zone::Outbox;
use zonemesh_core::{NodeId, Time};

const PERIOD: Duration = Duration::from_millis(50);
/// A player's turn is paced to come about this long after a frame.
const TURN_AFTER: Duration = Duration::from_millis(40);
const UPLINK_BYTES: usize = 16;

/// An echo server or one of its clients, on loopback. It runs for as long as its thread does.
#[doc(hidden)]
pub struct Echo {
    /// Its key.
    pub node: NodeId,
    /// Where it listens.
    pub addr: SocketAddr,
}

struct Mirror {
    peers: BTreeSet<NodeId>,
    datagram: Vec<u8>,
    is_server: bool,
    due: Time,
    dial: Option<Contact>,
    outbox: Outbox,
}

impl Endpoint for Mirror {
    fn handle_datagram(&mut self, now: Time, from: NodeId, _: &[u8]) {
        self.peers.insert(from);
        self.due = if self.is_server { self.due } else { self.due.min(now + TURN_AFTER) };
    }

    fn deadline(&self) -> Time {
        self.due
    }

    fn advance(&mut self, now: Time) {
        if now >= self.due {
            self.peers.iter().for_each(|&peer| self.outbox.send(peer, &self.datagram));
            self.due = if self.is_server { (self.due + PERIOD).max(now) } else { now + 2 * PERIOD };
        }
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.dial.take().map(Action::Dial)
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn knows(&self, _: NodeId) -> bool {
        true
    }
}

impl Echo {
    /// Starts a server that sends each client this many bytes, twenty times a second.
    pub fn server(thread: &SharedThread, bytes: usize) -> Result<Self, Error> {
        Self::start(thread, bytes.min(MAX_DATAGRAM), None)
    }

    /// Starts a client of this server.
    pub fn client(&self, thread: &SharedThread) -> Result<Self, Error> {
        Self::start(thread, UPLINK_BYTES, Some(Contact { node: self.node, addrs: vec![self.addr] }))
    }

    fn start(thread: &SharedThread, bytes: usize, dial: Option<Contact>) -> Result<Self, Error> {
        thread.wait_for(async move {
            let ((inlets, inbox), identity) = (Inbox::new(), Identity::open(None)?);
            let bind = (Some((Ipv4Addr::LOCALHOST, 0).into()), None);
            let transport =
                Transport::open(identity.key.clone(), bind, Vec::new(), inlets.others).await?;
            let addr =
                transport.bound().pop().ok_or(Error::system("bind the socket", "it has none"))?;
            let (peers, is_server) =
                (dial.iter().map(|server| server.node).collect(), dial.is_none());
            let (datagram, outbox) = (vec![0; bytes], Outbox::default());
            let mut mirror = Mirror { peers, datagram, is_server, due: Time::START, dial, outbox };
            let mut pump = Pump::new(transport, inbox, Instant::now());
            tokio::spawn(async move {
                loop {
                    pump.wait(mirror.due).await;
                    pump.feed(&mut mirror);
                    mirror.advance(pump.now());
                    pump.act(&mut mirror);
                    pump.send(&mut mirror);
                }
            });
            Ok(Self { node: identity.node(), addr })
        })
    }
}
