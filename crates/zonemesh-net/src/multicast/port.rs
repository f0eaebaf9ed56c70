//! One plain UDP socket, and the task that reads it into a queue.

use super::routes::Route;
use crate::inbox::{Inbound, Inlet};
use socket2::{Domain, SockRef, Socket, Type};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::UdpSocket;
use tokio::task::AbortHandle;

/// More than any cast. A longer datagram is cut short, and then fails its check.
const MAX_BYTES: usize = 1280;
/// DSCP class 6, network control, as routing daemons use. Wi-Fi sends it in its voice queue.
const URGENT_CLASS: u32 = 0xc0;
/// The highest place in the kernel's own queue that needs no privilege.
#[cfg(target_os = "linux")]
const URGENT_PRIORITY: u32 = 6;

/// Where what a port receives goes, and as what.
pub(super) type Sink<'a> = (&'a Inlet, fn(SocketAddr, Vec<u8>) -> Inbound);

/// A multicast group in each family, and a port.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub v4: Ipv4Addr,
    pub v6: Ipv6Addr,
    pub port: u16,
}

pub(super) struct Port {
    socket: Arc<UdpSocket>,
    reader: Option<AbortHandle>,
}

impl Port {
    /// A port that every node on this machine shares, to hear `group` in the family of `ip`.
    pub fn listener(ip: IpAddr, group: Group, sink: Sink) -> io::Result<Self> {
        let socket = socket(ip)?;
        socket.set_reuse_address(true)?;
        #[cfg(all(unix, not(target_os = "linux")))]
        socket.set_reuse_port(true)?;
        // Otherwise Linux passes on the group's traffic from adapters that only others joined.
        #[cfg(target_os = "linux")]
        match ip {
            IpAddr::V4(_) => socket.set_multicast_all_v4(false)?,
            IpAddr::V6(_) => socket.set_multicast_all_v6(false)?,
        }
        // Bound to the group, the listener takes no unicast. Windows doesn't allow that.
        let listen_on: IpAddr = match ip {
            IpAddr::V4(_) if cfg!(unix) => group.v4.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        socket.bind(&SocketAddr::new(listen_on, group.port).into())?;
        Self::serve(socket, Some(sink))
    }

    /// A port of this node's own, so that replies reach the right one of a machine's nodes. Its
    /// multicast passes `hops - 1` routers.
    pub fn sender(ip: IpAddr, hops: u32, replies: Option<Sink>) -> io::Result<Self> {
        let socket = socket(ip)?;
        match ip {
            IpAddr::V4(_) => socket.set_multicast_ttl_v4(hops)?,
            IpAddr::V6(_) => socket.set_multicast_hops_v6(hops)?,
        }
        socket.bind(&SocketAddr::new(ip, 0).into())?;
        Self::serve(socket, replies)
    }

    fn serve(socket: Socket, sink: Option<Sink>) -> io::Result<Self> {
        let socket = Arc::new(UdpSocket::from_std(socket.into())?);
        let read = |(inlet, wrap): Sink| tokio::spawn(listen(socket.clone(), inlet.clone(), wrap));
        Ok(Self { reader: sink.map(|sink| read(sink).abort_handle()), socket })
    }

    /// Has what this port sends go ahead of game traffic, as far as the system allows.
    pub fn urgent(self) -> Self {
        let socket = SockRef::from(&self.socket);
        _ = socket.set_tos_v4(URGENT_CLASS);
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        let _ = socket.set_tclass_v6(URGENT_CLASS);
        // Last, since Linux derives a priority from the class.
        #[cfg(target_os = "linux")]
        let _ = socket.set_priority(URGENT_PRIORITY);
        self
    }

    /// It fails if the group is already joined there, which is as good.
    pub fn join(&self, group: Group, route: &Route) {
        _ = match route.addr {
            IpAddr::V4(ip) => self.socket.join_multicast_v4(group.v4, ip),
            IpAddr::V6(_) => self.socket.join_multicast_v6(&group.v6, route.adapter),
        };
    }

    /// A socket can hold only so many memberships, and one outlasts its adapter.
    pub fn leave(&self, group: Group, route: &Route) {
        _ = match route.addr {
            IpAddr::V4(ip) => self.socket.leave_multicast_v4(group.v4, ip),
            IpAddr::V6(_) => self.socket.leave_multicast_v6(&group.v6, route.adapter),
        };
    }

    /// Returns whether it went out.
    pub fn multicast(&self, group: Group, route: &Route, bytes: &[u8]) -> bool {
        let socket = SockRef::from(&self.socket);
        let (chosen, to) = match route.addr {
            IpAddr::V4(ip) => (socket.set_multicast_if_v4(&ip), (group.v4, group.port).into()),
            IpAddr::V6(_) => (
                socket.set_multicast_if_v6(route.adapter),
                SocketAddrV6::new(group.v6, group.port, 0, route.adapter).into(),
            ),
        };
        chosen.is_ok() && self.send(to, bytes)
    }

    /// Returns whether it went out.
    pub fn send(&self, to: SocketAddr, bytes: &[u8]) -> bool {
        let sent = SockRef::from(&self.socket).send_to(bytes, &to.into());
        sent.inspect_err(|error| tracing::trace!(%error, %to, "not sent")).is_ok()
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.reader.iter().for_each(AbortHandle::abort);
    }
}

fn socket(ip: IpAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address((ip, 0).into()), Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    if ip.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    Ok(socket)
}

async fn listen(socket: Arc<UdpSocket>, inlet: Inlet, wrap: fn(SocketAddr, Vec<u8>) -> Inbound) {
    let mut buffer = [0; MAX_BYTES];
    while !inlet.is_closed() {
        match socket.recv_from(&mut buffer).await {
            Ok((length, source)) => _ = inlet.try_send(wrap(source, buffer[..length].to_vec())),
            // Windows reports here that an earlier reply found nobody.
            Err(_) => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A connected socket gets such errors on every system.
    #[tokio::test]
    async fn a_send_to_a_vanished_peer_does_not_stop_receiving() {
        let vanished = UdpSocket::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
        socket.connect(vanished).await.unwrap();
        socket.send(b"anyone?").await.unwrap();
        assert!(socket.ready(tokio::io::Interest::ERROR).await.unwrap().is_error());

        let peer = UdpSocket::bind(vanished).await.unwrap();
        peer.send_to(b"back", socket.local_addr().unwrap()).await.unwrap();
        let (inlet, mut inbound) = tokio::sync::mpsc::channel(1);
        tokio::spawn(listen(socket, inlet, Inbound::Beacon));
        let received = tokio::time::timeout(Duration::from_secs(30), inbound.recv()).await;
        assert!(matches!(received, Ok(Some(Inbound::Beacon(_, bytes))) if bytes == b"back"));
    }
}
