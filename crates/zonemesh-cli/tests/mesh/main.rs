//! Players on a radio mesh of network namespaces.
//!
//! These need root, iproute2, nftables and babeld, so they run only with `--ignored`. Nothing here
//! touches the real machine's own network. `benches/mesh.rs` times handoffs on the same mesh.

#![cfg(target_os = "linux")]

mod air;
#[path = "../common/mod.rs"]
mod common;
mod yard;

use air::{Air, BEACON_PORT, CAST_PORT, mac};
use common::{Player, ZONEMESH, settle, wait_until};
use serde_json::Value;
use std::time::{Duration, Instant};
use yard::*;

/// Waits until these play in one world, with one owner and nobody else present.
#[track_caller]
fn assert_one_world(yard: &Yard, side: &[usize]) {
    let players = || side.iter().map(|&player| &yard[player]);
    wait_until(|| {
        let epoch = yard[side[0]].last("view")["epoch"].clone();
        players().filter(|player| player.role() == "owner").count() == 1
            && players().all(|p| p.sees_players() == side.len() && p.last("view")["epoch"] == epoch)
    });
    players().for_each(Player::assert_plays_on);
}

/// The status of the only node on a machine.
fn status(air: &Air, machine: usize) -> Value {
    let output = air.inside(machine, ZONEMESH).args(["status", "--json"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn member(status: &Value, name: &str) -> Value {
    let members = status["members"].as_array().unwrap();
    members.iter().find(|member| member["name"] == name).cloned().unwrap_or_default()
}

#[test]
#[ignore = "needs root"]
fn a_mesh_plays_through_a_move_a_gateways_death_a_split_and_its_healing() {
    let mut yard = Yard::new("yard", "--json-entities");
    assert_one_world(&yard, &[ADA, BO, CLEO, DEX, ESME, FINN, GUS, HANA, IVO]);
    wait_until(|| {
        let far = status(&yard.air, IVO);
        member(&far, "Gus")["gateway"] == yard[DEX].ready("node")
            && ["Dex", "Esme", "Ivo"].map(|name| member(&far, name)["server"].clone())
                == [true, true, false]
    });
    let resets = |yard: &Yard| [FINN, GUS, HANA].map(|player| yard[player].all("reset").len());
    let resets_before = resets(&yard);

    // Gus walks over to Esme, and Finn out of her range.
    yard.air.link((GUS, ESME));
    [(GUS, DEX), (FINN, ESME)].into_iter().for_each(|link| yard.air.unlink(link));
    wait_until(|| yard.uses(GUS, ESME) && yard.uses(FINN, DEX));
    yard[GUS].assert_plays_on();

    // Esme's game dies. Her machine still routes.
    let esme = yard.players.remove(&ESME).unwrap();
    let key = esme.ready("node");
    esme.assert_every_view_has_coins(60);
    drop(esme);
    wait_until(|| [GUS, HANA].iter().all(|&p| yard[p].last("gateway")["gateway"] != key));
    let everyone = [ADA, BO, CLEO, DEX, FINN, GUS, HANA, IVO];
    assert_one_world(&yard, &everyone);
    assert_eq!(resets(&yard), resets_before);

    // The east has no standby, so it goes on from Dex's checkpoint.
    let (bridges, east) = ([(CLEO, DEX), (CLEO, ESME)], [DEX, FINN, GUS, HANA]);
    let (tick, avatar) = (yard[FINN].tick(), yard[FINN].last("view")["me"].clone());
    assert_eq!(yard[DEX].role(), "gateway");
    bridges.into_iter().for_each(|link| yard.air.unlink(link));
    assert_one_world(&yard, &[ADA, BO, CLEO, IVO]);
    assert_one_world(&yard, &east);
    assert_eq!((yard[DEX].role(), &yard[FINN].last("view")["me"]), ("owner".into(), &avatar));
    wait_until(|| yard[FINN].tick() > tick);
    assert!(resets(&yard).iter().zip(resets_before).all(|(&now, before)| now > before));

    bridges.into_iter().for_each(|link| yard.air.link(link));
    let linked_at = Instant::now();
    yard.air.wait_for_routes();
    let routed = linked_at.elapsed();
    assert_one_world(&yard, &everyone);
    println!("routes after {routed:.1?}, one world after {:.1?}", linked_at.elapsed());
    yard.players.values().for_each(|player| player.assert_every_view_has_coins(60));
    assert!(yard[IVO].all("role").iter().all(|event| event["role"] != "gateway"));
}

/// Machines 0 to 2 host. Machine 3 hears 2, and is all that 4 and 5 hear.
fn fork(test: &str, flags: &str) -> (Vec<Player>, Air) {
    let air = Air::new(test, &[(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (3, 5)]);
    let play = |(n, weight)| air.play(n, &format!("--party fork --weight {weight} {flags}"));
    let mut players = vec![play((0, 95))];
    wait_until(|| players[0].role() == "owner");
    players.extend((1..).zip([70, 70, 30, 0, 0]).map(play));
    settle(&players);
    let gateway = players[3].ready("node");
    wait_until(|| players[4..].iter().all(|player| player.last("gateway")["gateway"] == gateway));
    (players, air)
}

fn wait_ticks(player: &Player, ticks: u64) {
    let from = player.tick();
    wait_until(|| player.tick() >= from + ticks);
}

#[test]
#[ignore = "needs root"]
fn multicast_alone_carries_frames_and_unicast_takes_over_when_it_is_lost() {
    let (players, air) = fork("casts", "--delivery multicast");
    let (player, casts) = (&players[4], format!("udp dport {CAST_PORT} counter"));
    // A busy machine delays casts, and then a player does without them for a while.
    wait_until(|| {
        air.filter(4, &[&casts]);
        wait_ticks(player, 20);
        if air.counts(4)[0] < 15 {
            return false;
        }
        air.filter(4, &["ip6 daddr fd77::/64 drop"]);
        let (from, start) = (player.tick(), Instant::now());
        wait_until(|| player.tick() >= from + 8 || start.elapsed() > Duration::from_secs(2));
        player.tick() >= from + 8
    });
    air.filter(4, &[&format!("{casts} drop")]);
    wait_ticks(player, 60);
    wait_until(|| air.counts(4)[0] > 0);
    players.iter().for_each(|player| player.assert_every_view_has_coins(60));
}

#[test]
#[ignore = "needs root"]
fn the_papers_rule_elects_a_gateway_whose_beacons_are_urgent_and_which_can_do_without_casts() {
    let (players, air) = fork("paper", "--rule paper --delivery unicast");
    let beacons = format!("ip6 daddr ff02::7a6d udp dport {BEACON_PORT}");
    let rules = [
        format!("{beacons} ip6 dscp cs6 counter"),
        format!("{beacons} ip6 dscp != cs6 counter"),
        format!("udp dport {CAST_PORT} counter"),
    ];
    air.filter(4, &rules.each_ref().map(String::as_str));
    wait_until(|| air.counts(4)[0] >= 8);
    assert_eq!((players[3].role(), &air.counts(4)[1..]), ("gateway".into(), &[0, 0][..]));
    players[4].assert_plays_on();
}

#[test]
#[ignore = "needs root"]
fn a_query_finds_a_party_beyond_a_router_that_passes_multicast_on() {
    let air = Air::new("query", &[(0, 1), (1, 2)]);
    // This does what a multicast router would, and needs no such routing in the kernel.
    let repeat =
        format!("ip6 daddr ff05::7a6d ip6 hoplimit > 1 ether saddr set {} fwd to wlan", mac(1));
    air.filter(1, &[&repeat]);
    let host = air.play(0, "--party kitchen --weight 50");
    wait_until(|| host.role() == "owner");
    let players = [host, air.play(2, "--join kitchen --weight 0")];
    wait_until(|| players.iter().all(|player| player.sees_players() == 2));
    let far = status(&air, 2);
    assert!(far["members"].as_array().unwrap().iter().all(|member| member["loss"].is_null()));
}

#[test]
#[ignore = "needs root"]
fn a_far_player_who_once_had_a_ticket_comes_back_with_only_the_code() {
    let (air, folder) = (Air::new("memory", &[(0, 1), (1, 2)]), tempfile::tempdir().unwrap());
    let host = air.play(0, "--party kitchen --weight 50");
    let join = |way: &str| {
        let far =
            air.play(2, &format!("--join {way} --weight 0 --data-dir {}", folder.path().display()));
        wait_until(|| far.sees_players() == 2);
        far
    };
    let first = join(&host.ready("ticket"));
    let files = || std::fs::read_dir(folder.path().join("parties")).into_iter().flatten().flatten();
    wait_until(|| files().any(|file| file.path().extension().is_some_and(|end| end == "members")));
    let avatar = first.last("view")["me"].clone();
    drop(first);
    assert_eq!(join("kitchen").last("view")["me"], avatar);
}
