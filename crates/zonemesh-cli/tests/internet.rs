//! Players in two homes, each behind a NAT, with a relay between them.
//!
//! All of it is network namespaces, so these need root, iproute2 and nftables, and run only with
//! `--ignored`. Nothing here touches the real machine's own network.

#![cfg(target_os = "linux")]

mod common;

use common::{Player, ZONEMESH, ip, settle, wait_until};
use serde_json::Value;
use std::process::Command;
use tempfile::TempDir;

const HOMES: [&str; 2] = ["east", "west"];
const PLACES: [&str; 6] = ["net", "relay", "east", "west", "east-router", "west-router"];

struct Internet {
    name: String,
    relay_dir: TempDir,
}

impl Internet {
    /// Both homes use the same private addresses, as homes do.
    fn new(test: &str) -> Self {
        let name = format!("zm-{test}-{}", std::process::id());
        let internet = Self { name: name.clone(), relay_dir: tempfile::tempdir().unwrap() };
        for place in PLACES {
            ip(&format!("netns add {name}-{place}"));
            internet.ip(place, "link set lo up");
        }
        internet.ip("net", "link add core up type bridge");
        for (number, place) in (1..).zip(["relay", "east-router", "west-router"]) {
            let link = format!("link add port{number} master core up type veth peer wan netns");
            internet.ip("net", &format!("{link} {name}-{place}"));
            internet.ip(place, &format!("addr add 198.51.100.{number}/24 dev wan"));
            internet.ip(place, "link set wan up");
        }
        for (number, home) in (2..).zip(HOMES) {
            let router = &format!("{home}-router");
            internet
                .ip(router, &format!("link add lan up type veth peer wlan netns {name}-{home}"));
            internet.ip(router, "addr add 192.168.1.1/24 dev lan");
            internet.ip(home, &format!("addr add 192.168.1.{number}/24 dev wlan"));
            internet.ip(home, "link set wlan up");
            internet.ip(home, "route add default via 192.168.1.1");
            let mut forward = internet.inside(router, "sh");
            forward.args(["-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"]);
            assert!(forward.status().unwrap().success());
            internet.filter(router, "nat hook postrouting", "oif wan masquerade");
            internet.filter(router, "filter hook input", "iif wan drop");
        }
        internet
    }

    fn ip(&self, place: &str, command: &str) {
        ip(&format!("-n {}-{place} {command}", self.name));
    }

    fn filter(&self, place: &str, kind: &str, rule: &str) {
        let chain = kind.replace(' ', "_");
        ip(&format!(
            "netns exec {}-{place} nft add table ip t ; \
             add chain ip t {chain} {{ type {kind} priority 0 ; }} ; add rule ip t {chain} {rule}",
            self.name
        ));
    }

    fn inside(&self, place: &str, program: &str) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &format!("{}-{place}", self.name), program]);
        command.env("ZONEMESH_RUN_DIR", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    fn relay(&self) -> Player {
        let mut command = self.inside("relay", ZONEMESH);
        command.args(["relay", "--json", "--host", "198.51.100.1", "--data-dir"]);
        command.arg(self.relay_dir.path());
        Player::follow(command)
    }

    fn play(&self, home: &str, flags: &str) -> Player {
        Player::start(self.inside(home, ZONEMESH), &format!("--bot {flags}"))
    }

    /// The owner and one more in the east, and the two standbys in the west.
    fn party(&self, relay: &Player) -> Vec<Player> {
        let first = self.play("east", &format!("--weight 90 --relay {}", relay.ready("relay")));
        let ticket = first.ready("ticket");
        let others = [("west", 80), ("west", 70), ("east", 10)]
            .map(|(home, weight)| self.play(home, &format!("--weight {weight} --join {ticket}")));
        let players: Vec<_> = [first].into_iter().chain(others).collect();
        assert_eq!(settle(&players), 0);
        players
    }

    /// Whether the link from a player in the east to one in the west goes through the relay.
    fn is_relayed(&self, from: &Player, to: &Player) -> Value {
        let mut command = self.inside("east", ZONEMESH);
        command.args(["status", "--json", &from.ready("node")]);
        let status: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
        let mut members = status["members"].as_array().unwrap().iter();
        let member = members.find(|member| member["node"] == to.ready("node"));
        member.map(|member| member["relayed"].clone()).unwrap_or_default()
    }

    /// The owner dies, and a newcomer gets in by a ticket that names it and others.
    fn survive_the_owners_death(&self, players: &mut Vec<Player>) {
        let ticket = players[0].last("ticket")["ticket"].as_str().unwrap().to_owned();
        players.remove(0).assert_every_view_has_coins(60);
        settle(players);
        players.push(self.play("east", &format!("--weight 0 --join {ticket}")));
        settle(players);
        for player in players {
            player.assert_plays_on();
            player.assert_every_view_has_coins(60);
        }
    }
}

impl Drop for Internet {
    fn drop(&mut self) {
        for place in PLACES {
            _ = Command::new("ip")
                .args(["netns", "del", &format!("{}-{place}", self.name)])
                .status();
        }
    }
}

#[test]
#[ignore = "needs root"]
fn players_behind_two_nats_punch_a_hole_and_outlive_the_owner_and_the_relay() {
    let internet = Internet::new("punch");
    let relay = internet.relay();
    let mut players = internet.party(&relay);
    internet.survive_the_owners_death(&mut players);
    wait_until(|| internet.is_relayed(&players[2], &players[0]) == false);
    drop(relay);
    let tick = players[2].tick();
    wait_until(|| players[2].tick() > tick + 60);
    assert!(players[2].all("reset").is_empty());
}

#[test]
#[ignore = "needs root"]
fn with_direct_traffic_blocked_players_go_through_the_relay_and_outlive_the_owner() {
    let internet = Internet::new("blocked");
    for home in HOMES {
        internet.filter(&format!("{home}-router"), "filter hook forward", "meta l4proto udp drop");
    }
    let relay = internet.relay();
    let mut players = internet.party(&relay);
    internet.survive_the_owners_death(&mut players);
    wait_until(|| internet.is_relayed(&players[2], &players[0]) == true);

    let address = relay.ready("relay");
    drop(relay);
    let relay = internet.relay();
    assert_eq!(relay.ready("relay"), address);
    players.push(internet.play("west", &format!("--join {}", players[2].ready("ticket"))));
    settle(&players);
}

#[test]
#[ignore = "needs root"]
fn a_relay_serves_nobody_with_a_wrong_token_and_is_not_trusted_with_a_wrong_certificate() {
    let internet = Internet::new("wrong");
    let relay = internet.relay();
    let address = relay.ready("relay");
    let players = [address.find('#').unwrap() + 1, address.len() - 1].map(|place| {
        let other = if address[place..].starts_with('0') { "1" } else { "0" };
        let wrong = [&address[..place], other, &address[place + 1..]].concat();
        internet.play("east", &format!("--relay {wrong}"))
    });
    for player in &players {
        wait_until(|| !player.last("no_relay").is_null());
        player.assert_plays_on();
    }
}
