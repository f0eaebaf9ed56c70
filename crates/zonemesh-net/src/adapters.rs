//! The machine's network adapters: where to send beacons, and which addresses to give out.

use netdev::Interface;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

#[derive(Clone, PartialEq)]
pub(crate) struct Adapter {
    pub index: u32,
    pub addrs: Vec<IpAddr>,
    /// A tunnel, as of a VPN, leads off the local network, so it gets no beacons.
    pub is_local: bool,
}

impl Adapter {
    pub fn ipv4(&self) -> Option<Ipv4Addr> {
        self.addrs
            .iter()
            .find_map(|addr| if let IpAddr::V4(addr) = addr { Some(*addr) } else { None })
    }
}

/// The adapters that are plugged in, likeliest to reach other players first. With `only`, just
/// the one that has that address.
pub(crate) fn survey(only: Option<IpAddr>) -> Vec<Adapter> {
    let is_tunnel = |i: &Interface| i.is_point_to_point() || i.is_tun();
    let mut interfaces = netdev::get_interfaces();
    interfaces.retain(|i| i.is_up() && (i.is_running() || i.is_loopback()));
    interfaces.sort_by_key(|i| (i.is_loopback(), is_tunnel(i), !i.is_physical(), i.index));
    let adapters = interfaces.iter().map(|interface| Adapter {
        index: interface.index,
        addrs: match only {
            Some(ip) if ip.is_loopback() && interface.is_loopback() => vec![ip],
            _ => interface
                .ip_addrs()
                .into_iter()
                .filter(|&ip| only.is_none_or(|only| ip == only))
                .collect(),
        },
        is_local: interface.is_loopback() || (interface.is_multicast() && !is_tunnel(interface)),
    });
    adapters.filter(|adapter| !adapter.addrs.is_empty()).collect()
}

/// Where others can reach the sockets in `bound`. Every adapter's first address comes before any
/// adapter's second, since only the first few are given out.
pub(crate) fn addresses(adapters: &[Adapter], bound: &[SocketAddr]) -> Vec<SocketAddr> {
    let port_for = |ip: IpAddr| {
        bound.iter().find(|socket| socket.is_ipv4() == ip.is_ipv4()).map(SocketAddr::port)
    };
    // A link-local IPv6 address means nothing without an adapter's number, which only holds here.
    let travels = |ip: &&IpAddr| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let mut ranked: Vec<_> =
        adapters.iter().flat_map(|a| a.addrs.iter().filter(travels).enumerate()).collect();
    ranked.sort_by_key(|&(nth, _)| nth);
    ranked.into_iter().filter_map(|(_, &ip)| Some(SocketAddr::new(ip, port_for(ip)?))).collect()
}
