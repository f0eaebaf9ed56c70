//! What a node sends outside its connections: beacons, queries and casts, over IPv4 and IPv6.
//!
//! A failure to send or receive on one adapter, or once, stops nothing. A party plays without
//! queries and casts, so only the beacons' sockets must open.

mod port;
mod routes;

use crate::Error;
use crate::adapters::Adapter;
use crate::inbox::{Inbound, Inlets};
use port::{Group, Port, Sink};
use routes::Route;
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use zonemesh_core::zone::Cast;

const BEACONS: Group = Group {
    v4: Ipv4Addr::new(239, 255, 122, 109),
    v6: Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x7a6d),
    port: 31_341,
};
/// A port of their own, so that they can't fill the buffer that beacons wait in.
const CASTS: Group = Group { port: 31_342, ..BEACONS };
/// Site-local scope, in both families.
const QUERIES: Group = Group {
    v4: Ipv4Addr::new(239, 255, 122, 110),
    v6: Ipv6Addr::new(0xff05, 0, 0, 0, 0, 0, 0, 0x7a6d),
    ..BEACONS
};
const QUERY_HOPS: u32 = 8;

/// The sockets of one address family.
struct Family {
    is_ipv4: bool,
    listeners: Vec<(Group, Port)>,
    beacons: Port,
    casts: Port,
}

pub(crate) struct Multicast {
    families: Vec<Family>,
    routes: Vec<Route>,
    /// The ports that queries leave from, by address. Left to choose, a system takes an address
    /// of the adapter, though nobody beyond the link could answer to it.
    askers: BTreeMap<IpAddr, Port>,
    inlets: Inlets,
}

impl Multicast {
    /// It sends and hears nothing until it is opened.
    pub fn new(inlets: Inlets) -> Self {
        Self { families: Vec::new(), routes: Vec::new(), askers: BTreeMap::new(), inlets }
    }

    pub fn open(&mut self, only: Option<IpAddr>) -> Result<(), Error> {
        let any = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
        for (nth, ip) in only.map_or(any.into(), |ip| vec![ip]).into_iter().enumerate() {
            match Family::open(ip, &self.inlets) {
                Ok(family) => self.families.push(family),
                // Many machines have IPv6 switched off.
                Err(error) if nth > 0 => tracing::debug!(%error, "no beacons over IPv6"),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    return Err(Error::BeaconPortInUse(BEACONS.port));
                }
                Err(error) => {
                    return Err(Error::system("open the sockets that find a party", error));
                }
            }
        }
        Ok(())
    }

    pub fn use_adapters(&mut self, adapters: &[Adapter]) {
        let routes = routes::plan(adapters, &self.routes);
        for (family, old) in
            self.ways().filter(|(_, old)| !routes.iter().any(|r| r.is_same_way(old)))
        {
            family.listeners.iter().for_each(|(group, port)| port.leave(*group, old));
        }
        self.askers.retain(|&ip, _| routes.iter().any(|route| route.reply_to == ip));
        self.routes = routes;
        for (family, route) in self.ways() {
            family.listeners.iter().for_each(|(group, port)| port.join(*group, route));
        }
    }

    fn family(&self, ip: IpAddr) -> Option<&Family> {
        self.families.iter().find(|family| family.is_ipv4 == ip.is_ipv4())
    }

    fn ways(&self) -> impl Iterator<Item = (&Family, &Route)> {
        self.routes.iter().filter_map(|route| Some((self.family(route.addr)?, route)))
    }

    pub fn beacon(&self, bytes: &[u8]) {
        self.ways().for_each(|(family, route)| _ = family.beacons.multicast(BEACONS, route, bytes));
    }

    pub fn reply(&self, to: SocketAddr, bytes: &[u8]) {
        self.family(to.ip()).inspect(|family| _ = family.beacons.send(to, bytes));
    }

    pub fn query(&mut self, bytes: &[u8]) {
        for route in self.ways().map(|(_, &route)| route).collect::<Vec<_>>() {
            let ip = route.reply_to;
            if !self.askers.contains_key(&ip) {
                // A link-local IPv6 address can't be bound without its adapter, and needn't be.
                let is_scoped = matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
                let from = if is_scoped { Ipv6Addr::UNSPECIFIED.into() } else { ip };
                let opened = Port::sender(from, QUERY_HOPS, Some(as_beacons(&self.inlets)));
                self.askers.extend(opened.map(|port| (ip, port.urgent())));
            }
            self.askers.get(&ip).inspect(|port| _ = port.multicast(QUERIES, &route, bytes));
        }
    }

    /// Returns how many copies went out.
    pub fn cast(&self, Cast { routes, bytes }: &Cast) -> usize {
        let mut datagram = [&[0], &bytes[..]].concat();
        let chosen = self.ways().filter(|(_, route)| routes >> route.number & 1 == 1);
        let sent = chosen.filter(|(family, route)| {
            datagram[0] = route.number;
            family.casts.multicast(CASTS, route, &datagram)
        });
        sent.count()
    }
}

fn as_beacons(inlets: &Inlets) -> Sink<'_> {
    (&inlets.beacons, Inbound::Beacon)
}

impl Family {
    fn open(ip: IpAddr, inlets: &Inlets) -> io::Result<Self> {
        let as_casts: Sink = (&inlets.casts, |_, bytes| Inbound::Cast(bytes));
        let mut listeners = vec![(BEACONS, Port::listener(ip, BEACONS, as_beacons(inlets))?)];
        for (group, sink) in [(QUERIES, as_beacons(inlets)), (CASTS, as_casts)] {
            match Port::listener(ip, group, sink) {
                Ok(port) => listeners.push((group, port)),
                Err(error) => tracing::warn!(%error, port = group.port, "can't hear a group"),
            }
        }
        Ok(Self {
            is_ipv4: ip.is_ipv4(),
            listeners,
            beacons: Port::sender(ip, 1, Some(as_beacons(inlets)))?.urgent(),
            casts: Port::sender(ip, 1, None)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inbox::Inbox;
    use std::time::Duration;

    fn on_loopback() -> (Multicast, Inbox) {
        let ((inlets, inbox), ip) = (Inbox::new(), Some(Ipv4Addr::LOCALHOST.into()));
        let mut multicast = Multicast::new(inlets);
        multicast.open(ip).unwrap();
        multicast.use_adapters(&crate::adapters::survey(ip));
        (multicast, inbox)
    }

    /// Other nodes on this machine may be sending too.
    async fn first<T>(inbox: &mut Inbox, wanted: impl Fn(Inbound) -> Option<T>) -> T {
        let search = async {
            loop {
                if let Some(found) = inbox.next().await.and_then(&wanted) {
                    return found;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(30), search).await.unwrap()
    }

    #[tokio::test]
    async fn a_full_cast_takes_only_its_routes_and_reaches_another_copy_with_the_number() {
        let ((sender, _), (_receiver, mut inbox)) = (on_loopback(), on_loopback());
        let bytes = [&crate::random::<14>().unwrap()[..], &[7; 1136]].concat();
        assert_eq!(sender.cast(&Cast { routes: !1, bytes: bytes.clone() }), 0);
        assert_eq!(sender.cast(&Cast { routes: 1, bytes: bytes.clone() }), 1);
        let route = first(&mut inbox, |inbound| match inbound {
            Inbound::Cast(heard) if heard.get(1..) == Some(&bytes) => Some(heard[0]),
            _ => None,
        });
        assert_eq!(route.await, 0);
    }

    #[tokio::test]
    async fn the_answer_to_a_query_reaches_the_asker() {
        let ((mut asker, mut answers), (member, mut queries)) = (on_loopback(), on_loopback());
        let [query, answer] = [(); 2].map(|()| crate::random::<16>().unwrap());
        let source_of = |wanted: [u8; 16]| {
            move |inbound| match inbound {
                Inbound::Beacon(source, bytes) if bytes == wanted => Some(source),
                _ => None,
            }
        };
        asker.query(&query);
        member.reply(first(&mut queries, source_of(query)).await, &answer);
        assert!(first(&mut answers, source_of(answer)).await.ip().is_loopback());
    }
}
