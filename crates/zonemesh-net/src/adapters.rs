//! The machine's network adapters: where to send beacons, and which addresses to give out.

use crate::driver::SURVEY_EVERY;
use crate::inbox::{Inbound, Inlet};
use netdev::Interface;
use std::net::{IpAddr, SocketAddr};

#[derive(Clone, PartialEq)]
pub(crate) struct Adapter {
    pub index: u32,
    pub addrs: Vec<IpAddr>,
    /// A tunnel, as of a VPN, leads off the local network, so it gets no beacons.
    pub is_local: bool,
}

/// Whether a router would carry a packet to `ip`.
pub(crate) fn is_routable(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => !ip.is_loopback() && !ip.is_link_local(),
        IpAddr::V6(ip) => !ip.is_loopback() && !ip.is_unicast_link_local(),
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

/// Watches adapters come and go, and the battery drain if there is a `weight` to keep up. That can
/// block, so it is done on another thread.
pub(crate) async fn watch(only: Option<IpAddr>, mut weight: Option<u8>, inlet: Inlet) {
    /// The machine is weighed in one survey of this many.
    const WEIGH_EVERY: u32 = 5;
    for round in 1.. {
        tokio::time::sleep(SURVEY_EVERY).await;
        let look = move || {
            let is_due = round % WEIGH_EVERY == 0;
            (
                survey(only),
                weight.map(|old| if is_due { crate::weight::measure(Some(old)) } else { old }),
            )
        };
        let Ok((adapters, measured)) = tokio::task::spawn_blocking(look).await else { return };
        weight = measured;
        if inlet.send(Inbound::Survey(adapters, weight)).await.is_err() {
            return;
        }
    }
}

/// Where others can reach the sockets in `bound`. Every adapter's first address comes before any
/// adapter's second, since only the first few are given out. The address that a routed mesh puts
/// on the loopback adapter counts as a first one.
pub(crate) fn addresses(adapters: &[Adapter], bound: &[SocketAddr]) -> Vec<SocketAddr> {
    let port_for = |ip: IpAddr| {
        bound.iter().find(|socket| socket.is_ipv4() == ip.is_ipv4()).map(SocketAddr::port)
    };
    // A link-local IPv6 address means nothing without an adapter's number, which only holds here.
    let travels = |ip: &&IpAddr| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let mut ranked = Vec::new();
    for adapter in adapters {
        let (own, others): (Vec<&IpAddr>, Vec<_>) =
            adapter.addrs.iter().filter(travels).partition(|ip| ip.is_loopback());
        ranked.extend(others.into_iter().enumerate().chain(own.into_iter().enumerate()));
    }
    ranked.sort_by_key(|&(nth, _)| nth);
    ranked.into_iter().filter_map(|(_, &ip)| Some(SocketAddr::new(ip, port_for(ip)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_meshs_address_on_loopback_is_given_out_ahead_of_second_addresses() {
        let adapters =
            ["fe80::1", "10.0.0.1 fd00::1 fd00::2", "127.0.0.1 ::1 fd77::1"].map(|ips| {
                let addrs = ips.split(' ').map(|ip| ip.parse().unwrap()).collect();
                Adapter { index: 0, addrs, is_local: true }
            });
        let bound = ["0.0.0.0:4", "[::]:6"].map(|addr| addr.parse().unwrap());
        let given: Vec<_> = addresses(&adapters, &bound).iter().map(|a| a.to_string()).collect();
        assert_eq!(given[..3], ["10.0.0.1:4", "[fd77::1]:6", "127.0.0.1:4"]);
    }
}
