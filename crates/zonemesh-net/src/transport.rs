//! Encrypted datagrams between keys, over iroh. This is all that the protocol asks of a network.
//!
//! It keeps no state that matters: the protocol notices silence and asks for a new dial, and any
//! connection to a node is as good as any other.

use crate::inbox::{Inbound, Inlet};
use crate::relay::tls_config;
use crate::{Error, Relay};
use bytes::Bytes;
use iroh::dns::DnsResolver;
use iroh::endpoint::{
    BindError, Connection, NetReportConfig, PortmapperConfig, QuicTransportConfig, VarInt, presets,
};
use iroh::{Endpoint, EndpointAddr, PublicKey, RelayMode, SecretKey, TransportAddr, Watcher};
use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use zonemesh_core::NodeId;
use zonemesh_core::hosting::Contact;

const ALPN: &[u8] = b"zonemesh";
const HANDSHAKE: Duration = Duration::from_secs(4);
const MAX_HANDSHAKES: usize = 256;
const MAX_LINKS: usize = 1024;
/// Both ends may dial at once, and then each may send on a different connection.
const CONNECTIONS_PER_LINK: usize = 2;
/// A node that has connected gets this long to prove that it is a member.
const PROBATION: Duration = Duration::from_secs(3);
/// Datagrams kept for a node that is being dialled.
const MAX_WAITING: usize = 2;
/// Room for a feed's whole window and a little more. A longer queue would only hold stale state.
const SEND_BUFFER: usize = 96 * 1024;

struct Link {
    /// Newest last.
    connections: Vec<Connection>,
    waiting: VecDeque<Bytes>,
    since: Instant,
}

impl Default for Link {
    fn default() -> Self {
        Self { connections: Vec::new(), waiting: VecDeque::new(), since: Instant::now() }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.connections.iter().for_each(close);
    }
}

fn close(connection: &Connection) {
    connection.close(VarInt::from_u32(0), b"");
}

pub(crate) struct Transport {
    endpoint: Endpoint,
    pub relays: Vec<Relay>,
    links: HashMap<NodeId, Link>,
    inlet: Inlet,
}

impl Transport {
    pub async fn open(
        key: SecretKey,
        bind: Option<SocketAddr>,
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
        if let Some(addr) = bind {
            let bound = builder.clear_ip_transports().bind_addr(addr);
            builder = bound.map_err(|error| Error::system("use the address to bind", error))?;
        }
        let endpoint = builder.bind().await.map_err(|error| match (&error, bind) {
            (BindError::Sockets { source, .. }, Some(addr)) => match source.kind() {
                ErrorKind::AddrInUse => Error::PortInUse(addr),
                ErrorKind::AddrNotAvailable => Error::NoSuchAddress(addr),
                _ => Error::system("bind the socket", source),
            },
            _ => Error::system("open the network", error),
        })?;
        tokio::spawn(accept(endpoint.clone(), inlet.clone()));
        Ok(Self { endpoint, relays, links: HashMap::new(), inlet })
    }

    pub fn bound(&self) -> Vec<SocketAddr> {
        self.endpoint.bound_sockets()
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
                Ok(Ok(connection)) => read(connection, inlet).await,
                Ok(Err(error)) => tracing::debug!(node = %key.fmt_short(), %error, "dial failed"),
                Err(_) => tracing::debug!(node = %key.fmt_short(), "dial timed out"),
            }
        });
    }

    pub fn adopt(&mut self, connection: Connection) {
        let node = node_of(&connection);
        if self.links.len() >= MAX_LINKS && !self.links.contains_key(&node) {
            return close(&connection);
        }
        let link = self.links.entry(node).or_default();
        link.waiting.drain(..).for_each(|datagram| _ = connection.send_datagram(datagram));
        link.connections.push(connection);
        if link.connections.len() > CONNECTIONS_PER_LINK {
            close(&link.connections.remove(0));
        }
    }

    pub fn send(&mut self, to: NodeId, datagram: &[u8]) {
        let Some(link) = self.links.get_mut(&to) else { return };
        let datagram = Bytes::copy_from_slice(datagram);
        while let Some(connection) = link.connections.last() {
            if connection.send_datagram(datagram.clone()).is_ok() {
                return;
            }
            link.connections.pop().iter().for_each(close);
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
        let is_relayed = |connection: &Connection| {
            connection.paths().iter().any(|path| path.is_selected() && path.is_relay())
        };
        let links = self.links.iter().filter(|_| !self.relays.is_empty());
        links
            .filter(move |(_, link)| link.connections.last().is_some_and(is_relayed))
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
        self.links.retain(|&node, link| link.since.elapsed() < PROBATION || is_known(node));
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

async fn accept(endpoint: Endpoint, inlet: Inlet) {
    let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
    while let Some(incoming) = endpoint.accept().await {
        let Ok(permit) = handshakes.clone().try_acquire_owned() else {
            incoming.ignore();
            continue;
        };
        let inlet = inlet.clone();
        tokio::spawn(async move {
            let accepted = timeout(HANDSHAKE, incoming).await;
            drop(permit);
            if let Ok(Ok(connection)) = accepted {
                read(connection, inlet).await;
            }
        });
    }
}

async fn read(connection: Connection, inlet: Inlet) {
    let node = node_of(&connection);
    let mut next = Inbound::Connected(connection.clone());
    while inlet.send(next).await.is_ok() {
        let Ok(datagram) = connection.read_datagram().await else { return };
        next = Inbound::Datagram(node, datagram);
    }
}
