//! Players on separate machines, which are network namespaces joined by a bridge.
//!
//! These need root, iproute2 and nftables, so they run only with `--ignored`. Nothing here touches
//! the real machine's own network.

#![cfg(target_os = "linux")]

mod common;

use common::{Player, ZONEMESH, ip, settle, wait_until};
use std::process::Command;

/// Machine `n` has the address 10.77.0.`n+1` on its `wlan`.
struct Lan {
    name: String,
    machines: usize,
}

impl Lan {
    fn new(test: &str, machines: usize) -> Self {
        let lan = Self { name: format!("zm-{test}-{}", std::process::id()), machines };
        let hub = &lan.name;
        ip(&format!("netns add {hub}"));
        for room in ["room", "elsewhere"] {
            ip(&format!("-n {hub} link add {room} up type bridge mcast_snooping 0"));
        }
        for n in 0..machines {
            ip(&format!("netns add {hub}-{n}"));
            ip(&format!(
                "-n {hub} link add port{n} master room up type veth peer wlan netns {hub}-{n}"
            ));
            lan.configure(
                n,
                &[
                    "link set lo up",
                    &format!("addr add 10.77.0.{}/24 dev wlan", n + 1),
                    "link set wlan up",
                ],
            );
        }
        lan
    }

    fn configure(&self, machine: usize, commands: &[&str]) {
        commands
            .iter()
            .for_each(|command| _ = ip(&format!("-n {}-{machine} {command}", self.name)));
    }

    fn firewall(&self, machine: usize, hook: &str, rule: &str) {
        let chain = format!(
            "add table inet t ; add chain inet t {hook} {{ type filter hook {hook} priority 0 ; }}"
        );
        ip(&format!(
            "netns exec {}-{machine} nft {chain} ; add rule inet t {hook} {rule}",
            self.name
        ));
    }

    fn inside(&self, machine: usize, program: &str) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &format!("{}-{machine}", self.name), program]);
        command
    }

    fn play(&self, machine: usize, flags: &str) -> Player {
        Player::start(self.inside(machine, ZONEMESH), &format!("--bot {flags}"))
    }

    /// One player on each machine, the first the fittest, all started at once.
    fn party(&self) -> Vec<Player> {
        (0..self.machines)
            .map(|n| self.play(n, &format!("--party kitchen --weight {}", 60 - n)))
            .collect()
    }

    fn move_to(&self, machine: usize, room: &str) {
        ip(&format!("-n {} link set port{machine} master {room}", self.name));
    }
}

impl Drop for Lan {
    fn drop(&mut self) {
        for suffix in (0..self.machines).map(|n| format!("-{n}")).chain([String::new()]) {
            _ = Command::new("ip")
                .args(["netns", "del", &format!("{}{suffix}", self.name)])
                .status();
        }
    }
}

fn assert_sound(players: &[Player]) {
    settle(players);
    for player in players {
        player.assert_plays_on();
        player.assert_every_view_has_coins(60);
    }
}

#[test]
#[ignore = "needs root"]
fn players_find_each_other_by_code_and_survive_two_owners_dying() {
    let lan = Lan::new("takeover", 5);
    let mut players = lan.party();
    for _ in 0..2 {
        players.remove(settle(&players));
    }
    assert_sound(&players);
}

#[test]
#[ignore = "needs root"]
fn a_split_party_plays_on_and_heals_into_the_larger_world() {
    let lan = Lan::new("split", 5);
    let mut players = lan.party();
    let owner = settle(&players);
    let plain = players.iter().position(|player| player.role() == "player").unwrap();
    [owner, plain].into_iter().for_each(|machine| lan.move_to(machine, "elsewhere"));
    let mut cut_off: Vec<_> =
        [owner.max(plain), owner.min(plain)].map(|n| players.remove(n)).into();
    assert_sound(&players);
    assert_sound(&cut_off);
    let resets_before: Vec<_> = players.iter().map(|player| player.last("reset")).collect();

    [owner, plain].into_iter().for_each(|machine| lan.move_to(machine, "room"));
    wait_until(|| cut_off.iter().all(|player| !player.last("reset").is_null()));
    players.append(&mut cut_off);
    assert_sound(&players);
    assert!(
        players.iter().zip(resets_before).all(|(player, before)| player.last("reset") == before)
    );
}

#[test]
#[ignore = "needs root"]
fn without_multicast_a_ticket_from_any_member_works_and_a_split_heals() {
    let lan = Lan::new("ticket", 3);
    (0..3).for_each(|machine| lan.firewall(machine, "input", "udp dport 31341 drop"));
    let mut players = vec![lan.play(0, "--weight 50")];
    for machine in 1..3 {
        wait_until(|| players[machine - 1].sees_players() == machine);
        let ticket = players[machine - 1].last("ready")["ticket"].clone();
        players
            .push(lan.play(machine, &format!("--weight 45 --join {}", ticket.as_str().unwrap())));
    }
    let owner = settle(&players);
    lan.move_to(owner, "elsewhere");
    // Long enough for the connections to time out and the avatar to be removed.
    let on_the_other_side = &players[(owner + 1) % 3];
    let has_avatar =
        || on_the_other_side.last("view")["entities"].to_string().contains("\"away\":true");
    wait_until(has_avatar);
    wait_until(|| !has_avatar());
    lan.move_to(owner, "room");
    assert_sound(&players);
}

#[test]
#[ignore = "needs root"]
fn a_party_forms_and_survives_its_owner_at_twenty_percent_loss() {
    let lan = Lan::new("lossy", 4);
    (0..4).for_each(|machine| {
        lan.firewall(machine, "input", "meta l4proto udp numgen random mod 100 < 20 drop")
    });
    let mut players = lan.party();
    players.remove(settle(&players));
    assert_sound(&players);
}

#[test]
#[ignore = "needs root"]
fn vpn_container_and_unplugged_adapters_and_an_mtu_of_1280_do_no_harm() {
    let lan = Lan::new("adapters", 3);
    for machine in 0..3 {
        lan.configure(
            machine,
            &[
                "link set wlan mtu 1280",
                "tuntap add vpn mode tun",
                "addr add 10.88.0.2/24 dev vpn",
                "link set vpn up",
                "route add default dev vpn",
                "link add containers up type bridge",
                "addr add 172.17.0.1/16 dev containers",
                "link add guest master containers up type veth peer guest-end",
                "link set guest-end up",
                "link add cable up type veth peer cable-end",
                "addr add 192.168.9.9/24 dev cable",
            ],
        );
        lan.firewall(machine, "output", "ip frag-off & 0x3fff != 0 drop");
    }
    // So many coins that a view takes several full datagrams.
    let mut players: Vec<_> = (0..3).map(|n| lan.play(n, "--party kitchen --coins 600")).collect();
    players.remove(settle(&players));
    settle(&players);
    players.iter().for_each(|player| player.assert_every_view_has_coins(600));
}

#[test]
#[ignore = "needs root"]
fn players_find_each_other_on_a_network_with_only_ipv6() {
    let lan = Lan::new("ipv6", 2);
    for n in 0..2 {
        lan.configure(
            n,
            &["-4 addr flush dev wlan", &format!("addr add fd77::{}/64 dev wlan nodad", n + 1)],
        );
    }
    assert_sound(&lan.party());
}

#[test]
#[ignore = "needs root"]
fn two_copies_with_default_settings_on_one_machine_find_each_other() {
    let (lan, home) = (Lan::new("copies", 1), tempfile::tempdir().unwrap());
    let copy = || {
        let mut command = lan.inside(0, ZONEMESH);
        command.env("XDG_DATA_HOME", home.path());
        Player::start(command, "--party kitchen")
    };
    assert_sound(&[copy(), copy()]);
}

#[test]
#[ignore = "needs root"]
fn a_player_who_changes_from_wifi_to_cable_keeps_its_avatar() {
    let lan = Lan::new("cable", 4);
    let players = lan.party();
    assert_sound(&players);
    change_to_cable(&lan, &players);
    assert_sound(&players);
}

#[test]
#[ignore = "needs root"]
fn a_player_on_a_server_who_changes_from_wifi_to_cable_keeps_its_avatar() {
    let (lan, folder) = (Lan::new("served", 4), tempfile::tempdir().unwrap());
    let mut command = lan.inside(0, ZONEMESH);
    command.args(["serve", "--json", "--data-dir"]).arg(folder.path()).env("ZONEMESH_LOG", "off");
    let server = Player::follow(command);
    let join = |machine| lan.play(machine, &format!("--join {}", server.ready("ticket")));
    let players = [1, 2, 3].map(join);
    wait_until(|| players.iter().all(|player| player.sees_players() == 3));
    change_to_cable(&lan, &players);
}

/// Gives machine 3, which has the last of `players`, another adapter and address.
fn change_to_cable(lan: &Lan, players: &[Player]) {
    let (mover, hub) = (players.last().unwrap(), &lan.name);
    let avatar = mover.last("view")["me"].clone();
    ip(&format!("-n {hub} link add socket master room up type veth peer cable netns {hub}-3"));
    let moved_at = std::time::Instant::now();
    lan.configure(3, &["link del wlan", "addr add 10.77.0.99/24 dev cable", "link set cable up"]);
    let tick = players[0].tick();
    wait_until(|| mover.tick() > tick + 60);
    println!("play resumed after {:?}", mover.longest_wait_since(moved_at));
    assert_eq!((&mover.last("view")["me"], mover.all("reset").len()), (&avatar, 0));
}
