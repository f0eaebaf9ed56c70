//! The plain UDP sockets of discovery, by link-local multicast over IPv4 and IPv6.
//!
//! Every node on a machine shares the beacon port for listening. Each sends from a port of its
//! own, so that replies reach the right one. A failure to send or receive on one adapter, or
//! once, never stops discovery.

use crate::Error;
use crate::adapters::Adapter;
use crate::driver::{Inbound, Inlet};
use socket2::{Domain, SockRef, Socket, Type};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::UdpSocket;

const PORT: u16 = 31_341;
const GROUP_V4: Ipv4Addr = Ipv4Addr::new(239, 255, 122, 109);
const GROUP_V6: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x7a6d);
const MAX_BYTES: usize = 512;

/// The sockets of one address family.
struct Family {
    is_ipv4: bool,
    listener: Arc<UdpSocket>,
    sender: Arc<UdpSocket>,
}

#[derive(Default)]
pub(crate) struct Beacons {
    families: Vec<Family>,
    adapters: Vec<Adapter>,
}

impl Beacons {
    pub fn open(only: Option<IpAddr>, inlet: &Inlet) -> Result<Self, Error> {
        let any = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
        let mut beacons = Self::default();
        for (nth, ip) in only.map_or(any.into(), |ip| vec![ip]).into_iter().enumerate() {
            match Family::open(ip, inlet) {
                Ok(family) => beacons.families.push(family),
                // Many machines have IPv6 switched off.
                Err(error) if nth > 0 => tracing::debug!(%error, "no beacons over IPv6"),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    return Err(Error::BeaconPortInUse(PORT));
                }
                Err(error) => {
                    return Err(Error::system("open the sockets that find a party", error));
                }
            }
        }
        Ok(beacons)
    }

    pub fn use_adapters(&mut self, adapters: &[Adapter]) {
        self.adapters = adapters.iter().filter(|adapter| adapter.is_local).cloned().collect();
        for (family, adapter) in self.routes() {
            // It fails if the group is already joined there, which is as good.
            _ = match adapter.ipv4().filter(|_| family.is_ipv4) {
                Some(ip) => family.listener.join_multicast_v4(GROUP_V4, ip),
                None => family.listener.join_multicast_v6(&GROUP_V6, adapter.index),
            };
        }
    }

    /// Each adapter with each family that it has an address in.
    fn routes(&self) -> impl Iterator<Item = (&Family, &Adapter)> {
        let pairs = self.families.iter().flat_map(|f| self.adapters.iter().map(move |a| (f, a)));
        pairs.filter(|(family, adapter)| {
            adapter.addrs.iter().any(|ip| ip.is_ipv4() == family.is_ipv4)
        })
    }

    pub fn broadcast(&self, bytes: &[u8]) {
        for (family, adapter) in self.routes() {
            let socket = SockRef::from(&family.sender);
            let group = match adapter.ipv4().filter(|_| family.is_ipv4) {
                Some(ip) => {
                    socket.set_multicast_if_v4(&ip).map(|()| SocketAddr::from((GROUP_V4, PORT)))
                }
                None => Ok(SocketAddrV6::new(GROUP_V6, PORT, 0, adapter.index).into()),
            };
            if let Err(error) = group.and_then(|group| socket.send_to(bytes, &group.into())) {
                tracing::trace!(%error, adapter = adapter.index, "beacon not sent");
            }
        }
    }

    pub fn reply(&self, to: SocketAddr, bytes: &[u8]) {
        let family = self.families.iter().find(|family| family.is_ipv4 == to.is_ipv4());
        if let Some(Err(error)) =
            family.map(|f| SockRef::from(&f.sender).send_to(bytes, &to.into()))
        {
            tracing::trace!(%error, %to, "reply not sent");
        }
    }
}

impl Family {
    fn open(ip: IpAddr, inlet: &Inlet) -> io::Result<Self> {
        let (listener, sender) = (socket(ip)?, socket(ip)?);
        listener.set_reuse_address(true)?;
        #[cfg(all(unix, not(target_os = "linux")))]
        listener.set_reuse_port(true)?;
        // Otherwise Linux passes on the group's traffic from adapters that only others joined.
        #[cfg(target_os = "linux")]
        match ip {
            IpAddr::V4(_) => listener.set_multicast_all_v4(false)?,
            IpAddr::V6(_) => listener.set_multicast_all_v6(false)?,
        }
        // Bound to the group, the listener takes no unicast. Windows doesn't allow that.
        let listen_on: IpAddr = match ip {
            IpAddr::V4(_) if cfg!(unix) => GROUP_V4.into(),
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        listener.bind(&SocketAddr::new(listen_on, PORT).into())?;
        sender.bind(&SocketAddr::new(ip, 0).into())?;
        Ok(Self {
            is_ipv4: ip.is_ipv4(),
            listener: serve(listener, inlet)?,
            sender: serve(sender, inlet)?,
        })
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

fn serve(socket: Socket, inlet: &Inlet) -> io::Result<Arc<UdpSocket>> {
    let socket = Arc::new(UdpSocket::from_std(socket.into())?);
    tokio::spawn(listen(socket.clone(), inlet.clone()));
    Ok(socket)
}

async fn listen(socket: Arc<UdpSocket>, inlet: Inlet) {
    let mut buffer = [0; MAX_BYTES];
    while !inlet.is_closed() {
        match socket.recv_from(&mut buffer).await {
            Ok((length, source)) => {
                _ = inlet.try_send(Inbound::Beacon(source, buffer[..length].to_vec()))
            }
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
        tokio::spawn(listen(socket, inlet));
        let received = tokio::time::timeout(Duration::from_secs(30), inbound.recv()).await;
        assert!(matches!(received, Ok(Some(Inbound::Beacon(_, bytes))) if bytes == b"back"));
    }
}
