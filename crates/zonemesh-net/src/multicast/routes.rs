//! The ways to multicast: each local adapter, in each family that it has an address in.
//!
//! Invariant: a route keeps its number for as long as it exists, since players name the route by
//! which they hear a gateway.

use crate::adapters::{Adapter, is_routable};
use std::net::IpAddr;

/// A cast names its routes in the bits of a `u64`.
const MAX_ROUTES: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Route {
    pub number: u8,
    pub adapter: u32,
    /// The adapter's first address in the route's family.
    pub addr: IpAddr,
    /// Where an answer from several hops away can be sent. On a routed mesh that is often an
    /// address of the loopback adapter, and the radio has only a link-local one.
    pub reply_to: IpAddr,
}

impl Route {
    pub fn is_same_way(&self, other: &Self) -> bool {
        (self.adapter, self.addr.is_ipv4()) == (other.adapter, other.addr.is_ipv4())
    }
}

/// The routes over `adapters`, numbered as they were `before`.
pub(super) fn plan(adapters: &[Adapter], before: &[Route]) -> Vec<Route> {
    let local = || adapters.iter().filter(|adapter| adapter.is_local);
    let route = |adapter: &Adapter, is_ipv4: bool| {
        let in_family = |ip: &IpAddr| ip.is_ipv4() == is_ipv4;
        let addr = adapter.addrs.iter().copied().find(in_family)?;
        // The loopback adapter comes last in a survey, and is where a mesh puts its address.
        let borrowed = local().rev().filter(|_| !addr.is_loopback()).flat_map(|a| a.addrs.clone());
        let candidates = adapter.addrs.iter().copied().chain(borrowed);
        let reply_to = candidates.filter(in_family).find(|&ip| is_routable(ip)).unwrap_or(addr);
        Some(Route { number: 0, adapter: adapter.index, addr, reply_to })
    };
    let wanted = local().flat_map(|adapter| [true, false].map(|v4| route(adapter, v4))).flatten();
    let mut routes: Vec<_> = wanted.take(MAX_ROUTES.into()).collect();

    let kept = |route: &Route| Some(before.iter().find(|old| old.is_same_way(route))?.number);
    let taken: Vec<_> = routes.iter().filter_map(kept).collect();
    let mut free = (0..MAX_ROUTES).filter(|number| !taken.contains(number));
    for route in &mut routes {
        route.number = kept(route).or_else(|| free.next()).expect("each route has a number");
    }
    routes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapter(index: u32, addrs: &str) -> Adapter {
        let addrs = addrs.split(' ').map(|ip| ip.parse().unwrap()).collect();
        Adapter { index, addrs, is_local: true }
    }

    #[test]
    fn a_route_keeps_its_number_while_others_come_and_go() {
        let [cable, radio, dongle] = [2, 3, 4].map(|index| adapter(index, "10.0.0.1 fe80::1"));
        let before = plan(&[cable, radio.clone()], &[]);
        let after = plan(&[radio, dongle], &before);
        assert_eq!(after.iter().map(|route| route.number).collect::<Vec<_>>(), [2, 3, 0, 1]);
    }

    #[test]
    fn a_machine_with_a_hundred_adapters_uses_the_first_sixty_four() {
        let adapters: Vec<_> = (0..100).map(|index| adapter(index, "fe80::1")).collect();
        let routes = plan(&adapters[20..], &plan(&adapters, &[]));
        assert_eq!(routes.iter().fold(0, |bits, route| bits | 1_u64 << route.number), u64::MAX);
        assert_eq!(routes.len(), 64);
    }

    #[test]
    fn a_radio_with_only_a_link_local_address_is_answered_at_the_one_on_loopback() {
        let adapters =
            [adapter(2, "fe80::1"), adapter(3, "fd00::9"), adapter(1, "127.0.0.1 ::1 fd77::1")];
        let routes = plan(&adapters, &[]);
        let replies: Vec<_> = routes.iter().map(|route| route.reply_to.to_string()).collect();
        assert_eq!(replies, ["fd77::1", "fd00::9", "127.0.0.1", "fd77::1"]);
    }
}
