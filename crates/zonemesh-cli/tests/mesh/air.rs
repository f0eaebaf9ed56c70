//! An ad-hoc radio network of namespaces, routed by babeld.
//!
//! Each machine has one `wlan`, with only a link-local address, and `fd77::N` on its loopback. All
//! are on one bridge, and a filter on each lets in only the frames of those in its range. So a
//! link breaks as a radio's does, with no word from the adapter, and multicast goes one hop.

use crate::common::{Player, ZONEMESH, ip, wait_until};
use std::process::{Child, Command};
use tempfile::TempDir;

pub const BEACON_PORT: u16 = 31_341;
pub const CAST_PORT: u16 = 31_342;

pub struct Air {
    name: String,
    machines: usize,
    routers: Vec<Child>,
    folder: TempDir,
}

pub fn mac(machine: usize) -> String {
    format!("02:77:00:00:00:{:02x}", machine + 1)
}

fn address(machine: usize) -> String {
    format!("fd77::{:x}", machine + 1)
}

impl Air {
    /// Returns once every machine has a route to every other.
    pub fn new(test: &str, links: &[(usize, usize)]) -> Self {
        let machines = links.iter().map(|&(a, b)| a.max(b) + 1).max().unwrap();
        let name = format!("zm-{test}-{}", std::process::id());
        let mut air = Self { name, machines, routers: Vec::new(), folder: TempDir::new().unwrap() };
        ip(&format!("netns add {}", air.name));
        ip(&format!("-n {} link add air up type bridge mcast_snooping 0", air.name));
        (0..machines).for_each(|machine| air.add_machine(machine));
        links.iter().for_each(|&link| air.link(link));
        air.wait_for_routes();
        air
    }

    pub fn wait_for_routes(&self) {
        let all = || 0..self.machines;
        for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))).filter(|(a, b)| a != b) {
            wait_until(|| self.routes(a, b));
        }
    }

    fn add_machine(&mut self, n: usize) {
        let (hub, mac) = (&self.name, mac(n));
        ip(&format!("netns add {hub}-{n}"));
        let settings = "cd /proc/sys/net/ipv6/conf && echo 1 >all/forwarding \
            && echo 0 >all/accept_dad && echo 0 >default/accept_dad";
        assert!(self.inside(n, "sh").args(["-c", settings]).status().unwrap().success());
        let wlan = format!("wlan address {mac} netns {hub}-{n}");
        ip(&format!("-n {hub} link add port{n} master air up type veth peer {wlan}"));
        self.nft(
            n,
            "add table netdev radio ; add set netdev radio range { type ether_addr ; } ; \
             add chain netdev radio hear { type filter hook ingress device wlan priority 0 ; } ; \
             add rule netdev radio hear ether saddr != @range drop ; \
             add chain netdev radio test { type filter hook ingress device wlan priority 1 ; }",
        );
        for command in
            ["link set lo up", &format!("addr add {} dev lo", address(n)), "link set wlan up"]
        {
            ip(&format!("-n {hub}-{n} {command}"));
        }
        let mut babeld = self.inside(n, "babeld");
        babeld.args(["-c", "/dev/null", "-I", "", "-w", "-h", "1"]);
        for (flag, file) in [("-S", "state"), ("-L", "log")] {
            babeld.arg(flag).arg(self.folder.path().join(format!("babeld-{n}.{file}")));
        }
        self.routers.push(babeld.arg("wlan").spawn().unwrap());
    }

    pub fn inside(&self, machine: usize, program: &str) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &format!("{}-{machine}", self.name), program]);
        command.env("ZONEMESH_RUN_DIR", self.folder.path());
        command
    }

    fn nft(&self, machine: usize, commands: &str) -> String {
        ip(&format!("netns exec {}-{machine} nft {commands}", self.name))
    }

    fn routes(&self, from: usize, to: usize) -> bool {
        ip(&format!("-n {}-{from} -6 route show {}", self.name, address(to))).contains("via")
    }

    fn change_range(&self, verb: &str, (a, b): (usize, usize)) {
        for (hearer, heard) in [(a, b), (b, a)] {
            self.nft(hearer, &format!("{verb} element netdev radio range {{ {} }}", mac(heard)));
        }
    }

    pub fn link(&self, link: (usize, usize)) {
        self.change_range("add", link);
    }

    pub fn unlink(&self, link: (usize, usize)) {
        self.change_range("delete", link);
    }

    /// Replaces the nftables rules for what a machine hears from those in its range.
    pub fn filter(&self, machine: usize, rules: &[&str]) {
        let rules = rules.iter().map(|rule| format!(" ; add rule netdev radio test {rule}"));
        self.nft(machine, &format!("flush chain netdev radio test{}", rules.collect::<String>()));
    }

    /// The packets that each `counter` in the machine's filter has seen.
    pub fn counts(&self, machine: usize) -> Vec<u64> {
        let rules = self.nft(machine, "list chain netdev radio test");
        let counters = rules.split("counter packets ").skip(1);
        counters.map(|rest| rest.split(' ').next().unwrap().parse().unwrap()).collect()
    }

    pub fn play(&self, machine: usize, flags: &str) -> Player {
        Player::start(self.inside(machine, ZONEMESH), &format!("--bot {flags}"))
    }
}

impl Drop for Air {
    fn drop(&mut self) {
        for router in &mut self.routers {
            _ = router.kill().and_then(|()| router.wait());
        }
        for suffix in (0..self.machines).map(|n| format!("-{n}")).chain([String::new()]) {
            let name = format!("{}{suffix}", self.name);
            _ = Command::new("ip").args(["netns", "del", &name]).status();
        }
    }
}
