//! Encrypted datagrams between keys, over iroh. This is all that the protocol asks of a network.
//!
//! It keeps no state that matters: the protocol notices silence and asks for a new dial, and any
//! connection to a node is as good as any other.

mod gate;

use crate::inbox::{Inbound, Inlet};
use crate::relay::tls_config;
use crate::{Error, Relay};
use bytes::Bytes;
use gate::Gate;
pub(crate) use gate::Origin;
use iroh::dns::DnsResolver;
use iroh::endpoint::{
    BindError, Connection, NetReportConfig, PortmapperConfig, QuicTransportConfig, VarInt, presets,
};
use iroh::{Endpoint, EndpointAddr, PublicKey, RelayMode, SecretKey, TransportAddr, Watcher};
use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tokio::time::timeout;
use zonemesh_core::NodeId;
use zonemesh_core::hosting::{Contact, Ticket};

const ALPN: &[u8] = b"zonemesh";
const HANDSHAKE: Duration = Duration::from_secs(4);
/// Nodes that have yet to prove their right have places of their own, so they crowd out nobody.
const MAX_STRANGERS: usize = 512;
/// What one of them may send, in all and in a row.
const MAX_STRANGERS_WORDS: u32 = 512;
const MAX_WORDS_AT_ONCE: u32 = 16;
const WORD_EVERY: Duration = Duration::from_millis(10);
/// Both ends may dial at once, and then each may send on a different connection.
const CONNECTIONS_PER_LINK: usize = 2;
/// A node that has connected gets this long to prove that it is a member.
const PROBATION: Duration = Duration::from_secs(3);
/// Datagrams kept for a node that is being dialled.
const MAX_WAITING: usize = 2;
/// Room for a feed's whole window and a little more. A longer queue would only hold stale state.
const SEND_BUFFER: usize = 96 * 1024;

/// A connection, and whether its node has proved itself, which the task that reads it goes by.
#[derive(Clone)]
pub(crate) struct Line {
    connection: Connection,
    is_known: Arc<AtomicBool>,
    /// Unless this end has dialled.
    origin: Option<Origin>,
}

struct Link {
    /// Newest last.
    lines: Vec<Line>,
    waiting: VecDeque<Bytes>,
    since: Instant,
    /// It has guessed wrong, and is only kept until it has been told.
    is_rebuffed: bool,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            lines: Vec::new(),
            waiting: VecDeque::new(),
            since: Instant::now(),
            is_rebuffed: false,
        }
    }
}

impl Link {
    /// Where it has come from, if it has yet to prove itself.
    fn stranger(&self) -> Option<Origin> {
        self.lines.iter().find(|line| !line.is_known.load(Ordering::Relaxed))?.origin
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.lines.iter().for_each(close);
    }
}

fn close(line: &Line) {
    line.connection.close(VarInt::from_u32(0), b"");
}

pub(crate) struct Transport {
    endpoint: Endpoint,
    pub relays: Vec<Relay>,
    links: HashMap<NodeId, Link>,
    /// The nodes in `links` that were strangers when last looked at, oldest first.
    strangers: Vec<(NodeId, Origin)>,
    gate: Gate,
    inlet: Inlet,
}

impl Transport {
    /// `port` is the one to take unless `bind` names one.
    pub async fn open(
        key: SecretKey,
        (bind, port): (Option<SocketAddr>, Option<u16>),
        relays: Vec<Relay>,
        inlet: Inlet,
    ) -> Result<Self, Error> {
        // iroh's presets reach for public relays, DNS and the router. None of that may happen unasked.
        let mut builder = Endpoint::builder(presets::Minimal)
            .relay_mode(RelayMode::Disabled)
            .clear_address_lookup()
            .portmapper_config(PortmapperConfig::Disabled)
            .net_report_config(NetReportConfig::minimal())
            .dns_resolver(DnsResolver::builder().disable_fallback().build())
            .secret_key(key)
            .alpns(vec![ALPN.to_vec()])
            .transport_config(tuning());
        if !relays.is_empty() {
            // Without these probes, a node whose UDP is blocked would settle on no relay.
            let mut probes = NetReportConfig::minimal();
            probes.https_probes = true;
            builder = builder
                .relay_mode(RelayMode::Custom(relays.iter().map(Relay::config).collect()))
                .ca_tls_config(tls_config(&relays))
                .net_report_config(probes);
        }
        let unusable = |error| Error::system("use the address to bind", error);
        let port = bind.map(|addr| addr.port()).filter(|&port| port > 0).or(port);
        builder = match (bind, port) {
            (Some(addr), _) => {
                let addr = SocketAddr::new(addr.ip(), port.unwrap_or(0));
                builder.clear_ip_transports().bind_addr(addr).map_err(unusable)?
            }
            (None, Some(port)) => {
                builder.bind_addr((Ipv4Addr::UNSPECIFIED, port)).map_err(unusable)?
            }
            (None, None) => builder,
        };
        let endpoint = builder.bind().await.map_err(|error| match (&error, bind) {
            (BindError::Sockets { source, .. }, Some(addr)) => match source.kind() {
                ErrorKind::AddrInUse => Error::PortInUse(addr),
                ErrorKind::AddrNotAvailable => Error::NoSuchAddress(addr),
                _ => Error::system("bind the socket", source),
            },
            _ => Error::system("open the network", error),
        })?;
        let gate = Gate::default();
        tokio::spawn(accept(endpoint.clone(), gate.clone(), inlet.clone()));
        Ok(Self { endpoint, relays, links: HashMap::new(), strangers: Vec::new(), gate, inlet })
    }

    pub fn bound(&self) -> Vec<SocketAddr> {
        self.endpoint.bound_sockets()
    }

    /// A ticket as text, with this end's relays in it.
    pub fn ticket(&self, ticket: Ticket) -> String {
        Ticket { relays: self.relays.iter().map(ToString::to_string).collect(), ..ticket }
            .to_string()
    }

    pub fn dial(&mut self, contact: &Contact) {
        let Ok(key) = PublicKey::from_bytes(contact.node.as_bytes()) else { return };
        self.links.entry(contact.node).or_default();
        let direct = contact.addrs.iter().copied().map(TransportAddr::Ip);
        // Every member waits at one of the party's relays.
        let relayed = self.relays.iter().map(|relay| TransportAddr::Relay(relay.url.clone()));
        let addr = EndpointAddr::from_parts(key, direct.chain(relayed));
        let (endpoint, inlet) = (self.endpoint.clone(), self.inlet.clone());
        tokio::spawn(async move {
            match timeout(HANDSHAKE, endpoint.connect(addr, ALPN)).await {
                Ok(Ok(connection)) => read(connection, None, inlet).await,
                Ok(Err(error)) => tracing::debug!(node = %key.fmt_short(), %error, "dial failed"),
                Err(_) => tracing::debug!(node = %key.fmt_short(), "dial timed out"),
            }
        });
    }

    pub fn adopt(&mut self, line: Line) {
        let node = node_of(&line.connection);
        if let Some(origin) = line.origin.filter(|_| !self.links.contains_key(&node)) {
            self.make_room();
            self.strangers.push((node, origin));
        }
        let link = self.links.entry(node).or_default();
        link.waiting.drain(..).for_each(|datagram| _ = line.connection.send_datagram(datagram));
        link.lines.push(line);
        if link.lines.len() > CONNECTIONS_PER_LINK {
            close(&link.lines.remove(0));
        }
    }

    /// If strangers have taken all their places, drops the oldest from the source that has the most.
    fn make_room(&mut self) {
        let links = &self.links;
        self.strangers
            .retain(|(node, _)| links.get(node).is_some_and(|link| link.stranger().is_some()));
        if self.strangers.len() >= MAX_STRANGERS {
            let mut counts = HashMap::<Origin, usize>::new();
            self.strangers.iter().for_each(|(_, origin)| *counts.entry(*origin).or_default() += 1);
            let worst = self.strangers.iter().rev().max_by_key(|(_, origin)| counts[origin]);
            worst.inspect(|(node, _)| drop(self.links.remove(node)));
        }
    }

    /// Whether a stranger's datagram is to be looked at. While its source has no guesses left, it
    /// isn't, on whichever connection it comes.
    pub fn may_speak(&self, node: NodeId) -> bool {
        let link = self.links.get(&node).filter(|link| !link.is_rebuffed);
        link.is_some_and(|link| link.stranger().is_none_or(|origin| self.gate.allows(origin)))
    }

    /// Where a node has called from, unless that source has no guesses left.
    #[cfg(feature = "server")]
    pub fn guesser(&self, node: NodeId) -> Option<Origin> {
        self.links.get(&node)?.lines.last()?.origin.filter(|&origin| self.gate.allows(origin))
    }

    pub fn note_wrong(&self, origin: Origin) {
        self.gate.note_wrong(origin);
    }

    pub fn note_word(&mut self, node: NodeId, is_known: bool) {
        let lines = self.links.get(&node).into_iter().flat_map(|link| &link.lines);
        lines.filter(|_| is_known).for_each(|line| line.is_known.store(true, Ordering::Relaxed));
    }

    pub fn rebuff(&mut self, node: NodeId) {
        let Some(link) = self.links.get_mut(&node) else { return };
        link.lines.iter().for_each(|line| line.is_known.store(false, Ordering::Relaxed));
        link.is_rebuffed = true;
        link.stranger().inspect(|&origin| self.note_wrong(origin));
    }

    pub fn send(&mut self, to: NodeId, datagram: &[u8]) {
        let Some(link) = self.links.get_mut(&to) else { return };
        let datagram = Bytes::copy_from_slice(datagram);
        while let Some(line) = link.lines.last() {
            if line.connection.send_datagram(datagram.clone()).is_ok() {
                return;
            }
            link.lines.pop().iter().for_each(close);
        }
        if link.waiting.len() == MAX_WAITING {
            link.waiting.pop_front();
        }
        link.waiting.push_back(datagram);
    }

    pub fn hang_up(&mut self, node: NodeId) {
        self.links.remove(&node);
    }

    /// The nodes whose datagrams go through a relay.
    pub fn relayed(&self) -> impl Iterator<Item = NodeId> {
        let is_relayed = |line: &Line| {
            line.connection.paths().iter().any(|path| path.is_selected() && path.is_relay())
        };
        let links = self.links.iter().filter(|_| !self.relays.is_empty());
        links
            .filter(move |(_, link)| link.lines.last().is_some_and(is_relayed))
            .map(|(&node, _)| node)
    }

    /// Why this node can't be reached through a relay, if it was given any.
    pub fn relay_problem(&self) -> Option<String> {
        let (first, homes) = (self.relays.first()?, self.endpoint.home_relay_status().get());
        let silent = || format!("{} doesn't answer, or has another certificate", first.url);
        let failed = homes.iter().find_map(|home| Some((home.url(), home.last_error()?)));
        let problem = failed.map_or_else(silent, |(url, error)| format!("{url}: {error:#}"));
        homes.iter().all(|home| !home.is_connected()).then_some(problem)
    }

    /// Closes the links of nodes that connected and never became known.
    pub fn drop_strangers(&mut self, is_known: impl Fn(NodeId) -> bool) {
        self.links.retain(|&node, link| {
            !link.is_rebuffed && (link.since.elapsed() < PROBATION || is_known(node))
        });
    }

    /// Lets what was sent go out, then says goodbye without waiting long for the answers.
    pub async fn close(self) {
        tokio::time::sleep(Duration::from_millis(5)).await;
        _ = timeout(Duration::from_millis(50), self.endpoint.close()).await;
    }
}

fn tuning() -> QuicTransportConfig {
    // The ACK frequency extension is left off: noq 1.6 writes its frame without checking for room,
    // and panics when a handshake has nearly filled the packet.
    QuicTransportConfig::builder()
        .max_concurrent_bidi_streams(VarInt::from_u32(0))
        .max_concurrent_uni_streams(VarInt::from_u32(0))
        .max_idle_timeout(Some(VarInt::from_u32(10_000).into()))
        .initial_rtt(Duration::from_millis(30))
        .mtu_discovery_config(None)
        .datagram_send_buffer_size(SEND_BUFFER)
        .datagram_receive_buffer_size(Some(4 * SEND_BUFFER))
        .build()
}

fn node_of(connection: &Connection) -> NodeId {
    NodeId::from_bytes(*connection.remote_id().as_bytes())
}

async fn accept(endpoint: Endpoint, gate: Gate, inlet: Inlet) {
    while let Some(incoming) = endpoint.accept().await {
        let Some((incoming, handshake)) = gate.admit(incoming) else { continue };
        let inlet = inlet.clone();
        tokio::spawn(async move {
            let (accepted, origin) = (timeout(HANDSHAKE, incoming).await, handshake.end());
            if let Ok(Ok(connection)) = accepted {
                read(connection, Some(origin), inlet).await;
            }
        });
    }
}

async fn read(connection: Connection, origin: Option<Origin>, inlet: Inlet) {
    let node = node_of(&connection);
    let line = Line { connection, is_known: Arc::new(AtomicBool::new(origin.is_none())), origin };
    let (mut next, mut words) = (Inbound::Connected(line.clone()), 0);
    while inlet.send(next).await.is_ok() {
        let Ok(datagram) = line.connection.read_datagram().await else { return };
        if !line.is_known.load(Ordering::Relaxed) {
            words += 1;
            if words > MAX_STRANGERS_WORDS {
                return close(&line);
            }
            if words > MAX_WORDS_AT_ONCE {
                tokio::time::sleep(WORD_EVERY).await;
            }
            next = Inbound::Stranger(node, datagram);
        } else {
            next = Inbound::Datagram(node, datagram);
        }
    }
}
