//! Gateways, casts, checkpoints and far players, on radio meshes.

use crate::herd::Herd;
use crate::tokens::{Rules, Tokens};
use crate::{Outcome, hosts, longest_wait, ms};
use std::time::Duration;
use zonemesh::Game;
use zonemesh::hosting::party::{Delivery, MeshSettings, Rule};
use zonemesh::hosting::{Phase, Role};
use zonemesh_sim::mobility::Scenario;
use zonemesh_sim::outing::Outing;
use zonemesh_sim::{Conditions, PlayerNo, Sim, Topology};

const OWNER: PlayerNo = PlayerNo(0);
const GATEWAY: PlayerNo = PlayerNo(4);
const LEAVES: [PlayerNo; 3] = [PlayerNo(5), PlayerNo(6), PlayerNo(7)];
const TICK: Duration = ms(50);

/// The hosts 0, 1 and 2 hear each other. From them a chain leads by 3 to 4, which has three leaves.
const LINKS: [(usize, usize); 8] = [(0, 1), (0, 2), (1, 2), (0, 3), (3, 4), (4, 5), (4, 6), (4, 7)];
const WEIGHTS: [u8; 8] = [90, 80, 75, 0, 50, 10, 10, 0];

pub fn on_mesh(sim: Sim<Tokens>, links: &[(usize, usize)], weights: &[u8]) -> Sim<Tokens> {
    spread_out(sim.with_bots(), links, weights)
}

fn spread_out<G: Game>(mut sim: Sim<G>, links: &[(usize, usize)], weights: &[u8]) -> Sim<G> {
    sim.set_topology(Topology::new(links.iter().copied()));
    for &weight in weights {
        sim.add_player(weight);
        sim.run_for(ms(900)).unwrap();
    }
    sim.run_for(ms(10_000)).unwrap();
    sim.settle().unwrap();
    sim
}

fn with(seed: u64, settings: MeshSettings) -> Sim<Tokens> {
    on_mesh(Sim::new(seed).with_mesh_settings(settings), &LINKS, &WEIGHTS)
}

fn delivering(seed: u64, delivery: Delivery) -> Sim<Tokens> {
    with(seed, MeshSettings { delivery, ..MeshSettings::default() })
}

fn branch(seed: u64) -> Sim<Tokens> {
    with(seed, MeshSettings::default())
}

fn leaves_use<G: Game>(sim: &Sim<G>, gateway: PlayerNo) -> bool {
    LEAVES.iter().all(|&leaf| sim.gateway_of(leaf) == Some(gateway))
}

fn transmissions(sim: &mut Sim<Tokens>) -> u64 {
    sim.take_airtime();
    sim.run_for(ms(5000)).unwrap();
    sim.take_airtime().transmissions
}

#[test]
fn players_use_the_server_beside_them_under_every_rule_and_everyone_knows_it() {
    for rule in [Rule::Cover, Rule::PAPER, Rule::PAPER_IMPROVED] {
        let mut sim = with(1, MeshSettings { rule, ..MeshSettings::default() });
        sim.run_for(ms(10_000)).unwrap();
        assert!(leaves_use(&sim, GATEWAY), "{rule}");
        assert_eq!(sim.status(GATEWAY).role, Role::Gateway);
        for player in sim.players() {
            let mesh = sim.mesh(player);
            let leaf = mesh.stations.iter().find(|station| station.name == "player 6").unwrap();
            assert_eq!((mesh.stations.len(), leaf.gateway), (8, Some(sim.node_id(GATEWAY))));
        }
        let nearby: Vec<_> = sim.mesh(LEAVES[0]).servers_nearby().map(|s| s.name.clone()).collect();
        assert_eq!(nearby, ["player 4"]);
    }
}

#[test]
fn gateways_save_transmissions_and_casts_save_more() {
    let [direct, unicast, multicast] = [Delivery::Direct, Delivery::Unicast, Delivery::Multicast]
        .map(|delivery| transmissions(&mut delivering(1, delivery)));
    // One cast in place of three unicasts saves 200 in these 100 ticks, less its trials.
    assert!(
        unicast < direct * 85 / 100 && multicast + 150 < unicast,
        "{direct} {unicast} {multicast}"
    );
}

#[test]
fn entities_at_rest_add_nothing_to_the_log_or_to_checkpoints() {
    let [bare, scenic] = [0, 2000].map(|landmarks| {
        let sim = Sim::new(1).with_setup(Rules { landmarks, ..Rules::default() });
        let mut sim = on_mesh(sim, &LINKS, &WEIGHTS);
        sim.take_airtime();
        sim.run_for(ms(6000)).unwrap();
        sim.take_airtime().owner_bytes
    });
    assert!(scenic < bare * 11 / 10, "{scenic} against {bare}");
}

#[test]
fn casts_that_an_access_point_holds_back_are_not_relied_on() {
    let mut sim = branch(1);
    sim.delay_casts(ms(120));
    sim.run_for(ms(3000)).unwrap();
    let everyone: Vec<_> = sim.players().collect();
    assert!(longest_wait(&mut sim, &everyone, ms(25_000)) < TICK + ms(10));
    for player in everyone {
        assert!(sim.world().unwrap().tick().0 - sim.view(player).tick() <= 1);
    }
}

#[test]
fn a_gateway_repairs_what_its_casts_lose() {
    let mut waits = [1, 2, 3, 4, 5].map(|seed| {
        let mut sim = branch(seed);
        sim.set_radio_loss(0.1);
        let wait = longest_wait(&mut sim, &LEAVES, ms(20_000));
        assert!(leaves_use(&sim, GATEWAY));
        wait
    });
    waits.sort();
    // In one run in several, a cast and its repair are lost in a row.
    assert!(waits[2] <= 3 * TICK + ms(10) && waits[4] <= 4 * TICK + ms(10), "{waits:?}");
}

#[test]
fn a_gateway_that_crashes_costs_its_players_a_moment_and_the_others_nothing() {
    for seed in 0..8 {
        let mut sim = branch(seed);
        sim.run_for(ms(7 * seed)).unwrap();
        let before = (hosts(&sim, OWNER), sim.status(OWNER).epoch);
        sim.crash(GATEWAY);
        let (waiters, most) = match seed % 2 {
            0 => (&LEAVES[..], ms(250)),
            _ => (&[OWNER, PlayerNo(1), PlayerNo(2)][..], TICK + ms(10)),
        };
        assert!(longest_wait(&mut sim, waiters, ms(3000)) < most, "seed {seed}");
        assert_eq!((hosts(&sim, OWNER), sim.status(OWNER).epoch), before);
        assert!(LEAVES.iter().all(|&leaf| sim.view(leaf).resets() == 0));
    }
}

#[test]
fn commands_apply_once_and_in_order_while_gateways_come_and_go_under_loss() -> Outcome {
    let (mut sim, _) = two_branches(1);
    sim.set_conditions(Conditions { loss: 0.1, duplication: 0.1, ..Conditions::default() });
    let commands: Vec<u32> = (0..60).map(|n| u32::MAX - n).collect();
    for (n, &command) in commands.iter().enumerate() {
        match n % 20 {
            5 => sim.choose_server(LEAVES[0], Some(PlayerNo(8))),
            10 => sim.restart(PlayerNo(8)),
            15 => sim.choose_server(LEAVES[0], None),
            _ => {}
        }
        sim.command(LEAVES[0], command).unwrap();
        sim.run_for(ms(250))?;
    }
    sim.run_for(ms(2000))?;
    let mut echoed = sim.take_events(LEAVES[1]);
    echoed.retain(|event| commands.contains(event));
    assert_eq!(echoed, commands);
    Ok(())
}

#[test]
fn a_gateway_that_quits_leaves_no_gap() {
    let mut sim = branch(1);
    sim.leave(GATEWAY);
    assert!(longest_wait(&mut sim, &LEAVES, ms(3000)) < 2 * TICK);
}

/// Player 8 is a second server, with leaves of its own, beside player 3.
fn two_branches(seed: u64) -> (Sim<Tokens>, Vec<(usize, usize)>) {
    let links = [&LINKS[..], &[(3, 8), (8, 9), (8, 10)]].concat();
    (on_mesh(Sim::new(seed), &links, &[&WEIGHTS[..], &[50, 0, 0]].concat()), links)
}

#[test]
fn a_player_who_walks_to_another_server_is_handed_off_with_no_gap() {
    for seed in 0..4 {
        let (mut sim, mut links) = two_branches(seed);
        links.retain(|&link| link != (4, 7));
        sim.set_topology(Topology::new(links.into_iter().chain([(8, 7)])));
        assert!(longest_wait(&mut sim, &[LEAVES[2]], ms(8000)) <= 2 * TICK + ms(10), "seed {seed}");
        assert_eq!(sim.gateway_of(LEAVES[2]), Some(PlayerNo(8)));
    }
}

#[test]
fn a_player_between_two_equal_servers_does_not_flap() {
    let (mut sim, links) = two_branches(1);
    sim.set_topology(Topology::new(links.into_iter().chain([(8, 7)])));
    sim.set_radio_loss(0.1);
    let mut gateways = Vec::new();
    for _ in 0..1200 {
        sim.run_for(ms(100)).unwrap();
        gateways.push(sim.gateway_of(LEAVES[2]));
    }
    gateways.dedup();
    assert!(gateways.len() <= 3, "{gateways:?}");
}

#[test]
fn a_game_can_choose_a_server_and_let_go_of_it() -> Outcome {
    let (mut sim, _) = two_branches(1);
    sim.choose_server(LEAVES[0], Some(PlayerNo(8)));
    assert!(longest_wait(&mut sim, &[LEAVES[0]], ms(2000)) < 2 * TICK);
    assert_eq!(sim.gateway_of(LEAVES[0]), Some(PlayerNo(8)));
    sim.choose_server(LEAVES[0], None);
    sim.run_until(ms(2000), |sim| leaves_use(sim, GATEWAY)).map(drop)
}

#[test]
fn the_owner_keeps_a_least_number_of_servers() -> Outcome {
    let settings = MeshSettings { least_servers: 4, ..MeshSettings::default() };
    let (mut sim, players) =
        crate::gather(Sim::new(1).with_mesh_settings(settings), [90, 80, 70, 60, 50, 40, 0]);
    for victim in [players[3], players[0]] {
        sim.run_until(ms(20_000), |sim| sim.servers().count() == 4)?;
        sim.crash(victim);
    }
    sim.run_for(ms(20_000))?;
    assert_eq!(sim.servers().count(), 4);
    Ok(())
}

#[test]
fn a_part_with_no_standby_plays_on_from_a_checkpoint_and_merges_again() -> Outcome {
    let mut sim = branch(1);
    let split_at = sim.view(GATEWAY).tick();
    sim.set_topology(Topology::new(LINKS.into_iter().filter(|&link| link != (3, 4))));
    let is_back = |sim: &Sim<Tokens>| LEAVES.iter().all(|&leaf| sim.view(leaf).epoch() > 8);
    assert!(sim.run_until(ms(4000), is_back)? > ms(3000));
    assert_eq!(sim.status(GATEWAY).role, Role::Owner);
    assert!(split_at - sim.view(LEAVES[0]).tick().min(split_at) <= 70);
    sim.run_for(ms(60_000))?;

    sim.set_topology(Topology::new(LINKS));
    sim.settle()?;
    assert_eq!(sim.world().unwrap().seats().count(), 8);
    Ok(())
}

#[test]
fn a_checkpoint_gives_way_to_hosts_that_are_back_within_seconds() -> Outcome {
    for (seed, span) in (0..).zip([3500, 3500, 6000, 6000].map(ms)) {
        let mut sim = branch(seed);
        let hosts = hosts(&sim, OWNER);
        match seed % 2 {
            0 => sim.split(&hosts),
            _ => hosts.iter().for_each(|&host| sim.pause(host, span)),
        }
        sim.run_for(span)?;
        assert_eq!(sim.status(GATEWAY).role, Role::Owner);
        sim.heal();
        sim.settle()?;
        assert!(sim.view(OWNER).epoch() < 8, "seed {seed}");
    }
    Ok(())
}

#[test]
fn a_checkpoint_does_not_give_way_to_a_standby_that_wakes_with_an_older_copy() -> Outcome {
    // Player 3 takes the sleeper's place, so the server never stands by.
    let mut sim = on_mesh(Sim::new(1), &LINKS, &[90, 80, 75, 70, 50, 10, 10, 0]);
    sim.sleep(PlayerNo(1), ms(14_000));
    sim.run_for(ms(10_000))?;
    [0, 2, 3].into_iter().for_each(|host| sim.crash(PlayerNo(host)));
    sim.run_for(ms(5000))?;
    sim.settle()?;
    assert!(sim.view(GATEWAY).epoch() > 8);
    Ok(())
}

#[test]
fn after_the_whole_network_was_down_no_player_goes_to_a_checkpoint() -> Outcome {
    for seed in 0..12 {
        let mut sim = branch(seed);
        sim.players().for_each(|player| sim.split(&[player]));
        sim.run_for(ms([4000, 20_000][seed as usize % 2] + 170 * seed))?;
        sim.heal();
        let has_strayed = |sim: &Sim<Tokens>| LEAVES.iter().any(|&leaf| sim.view(leaf).epoch() > 8);
        sim.run_until(ms(10_000), |sim| sim.is_settled() || has_strayed(sim))?;
        assert!(!has_strayed(&sim), "seed {seed}");
    }
    Ok(())
}

#[test]
fn a_world_outlives_all_its_hosts_crashing_together() -> Outcome {
    let mut sim = branch(1);
    let avatars = |sim: &Sim<Tokens>| LEAVES.map(|leaf| sim.view(leaf).me());
    let before = avatars(&sim);
    sim.run_for(ms(4000))?;
    hosts(&sim, OWNER).into_iter().for_each(|host| sim.crash(host));
    sim.run_for(ms(2500))?;
    assert_eq!(sim.status(LEAVES[0]).phase, Phase::CutOff);
    sim.settle()?;
    assert_eq!(avatars(&sim), before);
    assert!(LEAVES.iter().all(|&leaf| sim.view(leaf).resets() == 1));
    Ok(())
}

#[test]
fn two_worlds_that_touch_only_at_their_edges_merge() -> Outcome {
    let halves = [(0, 1), (1, 2), (3, 4), (4, 5)];
    let mut sim = Sim::<Tokens>::new(1).with_bots();
    sim.set_topology(Topology::new(halves));
    [90, 50, 0, 0, 50, 90].into_iter().for_each(|weight| _ = sim.add_player(weight));
    sim.run_for(ms(10_000))?;
    assert!(sim.owner().is_none());
    sim.set_topology(Topology::new(halves.into_iter().chain([(2, 3)])));
    sim.settle().map(drop)
}

#[test]
fn a_far_player_finds_the_nearest_server_and_does_not_become_one() -> Outcome {
    // Node 9 only routes.
    let links = [&LINKS[..], &[(4, 9), (9, 8)]].concat();
    let (far, weights) = (PlayerNo(8), [&WEIGHTS[..], &[70]].concat());
    let mut sim = on_mesh(Sim::new(1).with_routed_multicast(), &links, &weights);
    sim.run_until(ms(20_000), |sim| sim.gateway_of(far) == Some(GATEWAY))?;
    assert!(sim.servers().all(|server| server != far) && sim.view(far).resets() == 0);
    Ok(())
}

#[test]
fn a_party_joined_by_ticket_elects_servers_over_its_links() -> Outcome {
    let mut sim = Sim::<Tokens>::new(1).with_tickets();
    for weight in [60, 50, 40, 30, 0, 20] {
        sim.add_player(weight);
        sim.settle()?;
    }
    sim.run_for(ms(15_000))?;
    assert!((1..=2).contains(&sim.servers().count()));
    assert!(sim.players().all(|player| sim.mesh(player).servers_nearby().count() > 0
        || sim.servers().any(|s| s == player)));
    Ok(())
}

#[test]
fn the_guarantees_hold_on_a_moving_mesh() -> Outcome {
    let (scenario, settings) = (Scenario::STRESS10, MeshSettings::default());
    let outing = Outing { scenario, duration: ms(120_000), loss: 0.1, settings };
    let mut report = outing.run::<Tokens>(1, Rules::default())?;
    report += outing.run::<Tokens>(2, Rules::default())?;
    assert!(report.splits > 0 && report.merges > 0 && report.handoffs > 0, "{report:?}");
    Ok(())
}

/// Lets `span` pass. Returns the most that a leaf's view lagged, and how often one was incomplete,
/// as a share.
fn watch_leaves<G: Game>(sim: &mut Sim<G>, span: Duration) -> (Duration, f32) {
    let (period, mut lag, mut gaps) = (ms(1000) / G::TICK_HZ, 0, Vec::new());
    for _ in 0..span.as_millis() / 10 {
        sim.run_for(ms(10)).unwrap();
        for view in LEAVES.map(|leaf| sim.view(leaf)) {
            lag = lag.max(sim.world().unwrap().tick().0 - view.tick());
            gaps.push(f32::from(!view.is_complete()));
        }
    }
    (period * lag as u32, gaps.iter().sum::<f32>() / gaps.len() as f32)
}

#[test]
fn a_large_checkpoint_on_a_slow_link_does_not_hold_up_frames_and_still_arrives() -> Outcome {
    let sim = Sim::<Herd<20>>::new(1).with_setup((6000, 400.0));
    let mut sim = spread_out(sim, &LINKS, &WEIGHTS);
    sim.set_link(GATEWAY, Conditions { bits_per_s: Some(200_000), ..Conditions::default() });
    sim.restart(GATEWAY);
    sim.run_until(ms(10_000), |sim| leaves_use(sim, GATEWAY))?;
    let (lag, gaps) = watch_leaves(&mut sim, ms(20_000));
    assert!(lag <= ms(250) && gaps < 0.05 && leaves_use(&sim, GATEWAY), "{lag:?} {gaps}");
    (0..3).for_each(|host| sim.crash(PlayerNo(host)));
    sim.run_until(ms(4000), |sim| sim.owner() == Some(GATEWAY)).map(drop)
}

#[test]
fn jitter_and_loss_on_both_legs_are_not_taken_for_a_full_link() {
    let mut sim = spread_out(Sim::<Herd<20>>::new(1).with_setup((100, 30.0)), &LINKS, &WEIGHTS);
    sim.set_conditions(Conditions { jitter: ms(40), loss: 0.05, ..Conditions::default() });
    let (_, gaps) = watch_leaves(&mut sim, ms(60_000));
    assert!(gaps < 0.05 && leaves_use(&sim, GATEWAY), "{gaps}");
}

#[test]
fn a_gateway_that_is_set_to_unicast_casts_for_nobody() {
    let [unicast, multicast] = [Delivery::Unicast, Delivery::Multicast].map(|delivery| {
        let mut sim = branch(1).with_mesh_settings(MeshSettings { delivery, ..Default::default() });
        sim.restart(GATEWAY);
        sim.run_for(ms(15_000)).unwrap();
        assert!(leaves_use(&sim, GATEWAY));
        transmissions(&mut sim)
    });
    assert!(unicast > multicast + 100, "{unicast} {multicast}");
}

#[test]
fn a_former_gateway_cannot_put_segments_into_a_players_feed() -> Outcome {
    let (mut sim, _) = two_branches(1);
    sim.choose_server(LEAVES[0], Some(PlayerNo(8)));
    sim.run_until(ms(2000), |sim| sim.gateway_of(LEAVES[0]) == Some(PlayerNo(8)))?;
    sim.run_for(ms(2000))?;
    // The end of a relayed frame, for every feed and in every window.
    for feed in 0..2048_u32 {
        for number in (0..1 << 16).step_by(64) {
            let segment = [(number << 16 | feed << 5 | 0b1111).to_le_bytes(), [0xff; 4]];
            sim.inject(sim.node_id(GATEWAY), LEAVES[0], segment.as_flattened());
        }
    }
    for _ in 0..400 {
        sim.run_for(ms(10))?;
        assert_eq!(sim.gateway_of(LEAVES[0]), Some(PlayerNo(8)));
    }
    Ok(())
}

#[test]
fn a_player_who_cannot_carry_the_casts_of_a_gateway_does_without_it() {
    let lag = mean_lag_on_slow_link::<20>(LEAVES[0]);
    assert!(lag < ms(150), "{lag:?}");
}

#[test]
fn a_gateway_that_cannot_carry_its_players_does_not_fall_seconds_behind() {
    let lag = mean_lag_on_slow_link::<20>(GATEWAY);
    assert!(lag < ms(400), "{lag:?}");
}

/// How old the view of `slow` is in the second minute, on a link that takes 400 bytes a tick.
fn mean_lag_on_slow_link<const HZ: u32>(slow: PlayerNo) -> Duration {
    let mut sim = spread_out(Sim::<Herd<HZ>>::new(1).with_setup((600, 30.0)), &LINKS, &WEIGHTS);
    sim.set_link(slow, Conditions { bits_per_s: Some(3200 * HZ), ..Conditions::default() });
    sim.run_for(ms(60_000)).unwrap();
    let mut ticks = 0;
    for _ in 0..1000 {
        sim.run_for(ms(60)).unwrap();
        ticks += sim.world().unwrap().tick().0 - sim.view(slow).tick();
    }
    assert_eq!(sim.status(OWNER).epoch, 1, "one slow player has deposed the owner");
    ms(ticks) / HZ
}
