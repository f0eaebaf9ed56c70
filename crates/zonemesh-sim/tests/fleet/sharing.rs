//! How the work is shared out: cells, spaces, and a crowd in one cell.

use crate::realm::{HALF_M, Kind, Order};
use crate::{Fleet, MachineNo, Outcome, TICK, areas, arrive, fleet, gather, join, longest_waits};
use crate::{middles, ms, order, things};
use zonemesh::Vec2;
use zonemesh::hosting::fleet::Strategy;
use zonemesh::world::{Random, SpaceId};

fn crowd(fleet: &mut Fleet, count: usize, half_m: f32) -> Vec<MachineNo> {
    let mut random = Random::new(1);
    let players = (0..count).map(|_| arrive(fleet, random.point(-half_m..half_m))).collect();
    fleet.settle().unwrap();
    players
}

fn loads(fleet: &Fleet) -> Vec<usize> {
    fleet.servers().filter_map(|server| Some(fleet.report(server)?.players)).collect()
}

#[test]
fn under_every_strategy_new_servers_take_shares_unseen_and_then_cells_stay_put() -> Outcome {
    for (strategy, name) in Strategy::ALL {
        let (mut fleet, [_]) = gather(Fleet::new(1).with_strategy(strategy).with_game_check());
        let players = crowd(&mut fleet, 48, HALF_M);
        (0..2).for_each(|_| _ = fleet.add_server());
        let waits = longest_waits(&mut fleet, &players, ms(8000));
        assert!(waits.iter().all(|&wait| wait <= 2 * TICK), "{name}: {waits:?}");
        assert!(
            loads(&fleet).iter().all(|load| (6..=24).contains(load)),
            "{name}: {:?}",
            loads(&fleet)
        );
        let settled = areas(&fleet);
        fleet.run_for(ms(5000))?;
        assert_eq!(areas(&fleet), settled, "{name}");
    }
    Ok(())
}

#[test]
fn borders_follow_a_crowd_that_moves_to_a_corner() -> Outcome {
    let (mut fleet, [_, _, _]) = fleet(2);
    let mut random = Random::new(2);
    for player in crowd(&mut fleet, 60, HALF_M) {
        order(&mut fleet, player, Order::Teleport(random.point(40.0..HALF_M)));
    }
    fleet.run_for(ms(6000))?;
    assert!(loads(&fleet).iter().all(|load| (14..=26).contains(load)), "{:?}", loads(&fleet));
    Ok(())
}

#[test]
fn spaces_that_open_at_one_server_are_spread_over_all() -> Outcome {
    let (mut fleet, servers) = fleet::<4>(3);
    let gate = middles(&fleet)[0];
    let players: Vec<_> = (0..40).map(|_| arrive(&mut fleet, gate)).collect();
    fleet.settle()?;
    players.iter().for_each(|&player| order(&mut fleet, player, Order::Delve(1000)));
    fleet.run_for(ms(6000))?;
    assert!(players.iter().all(|&player| fleet.view(player).space() != SpaceId::FIRST));
    let wardens = things(&fleet, |kind| matches!(kind, Kind::Warden(_)));
    let shares = servers.map(|server| wardens.iter().filter(|it| it.0 == server).count());
    assert!(shares.iter().all(|share| (4..=16).contains(share)), "{shares:?}");
    Ok(())
}

#[test]
fn two_hundred_dungeons_open_and_close_across_four_servers_and_leak_nothing() {
    let (mut fleet, [_, _, _, _]) = gather(Fleet::new(4).without_checks());
    let places = middles(&fleet).into_iter().cycle().take(8);
    let players: Vec<_> = places.map(|at| join(&mut fleet, at)).collect();
    let census = |fleet: &Fleet| {
        let plots = fleet.zones().map(|(.., world)| world.atlas().unwrap().plots.len());
        let spaces = fleet.zones().map(|(.., world)| world.spaces().count());
        (things(fleet, |_| true).len(), spaces.sum::<usize>(), plots.sum::<usize>())
    };
    let before = census(&fleet);
    let mut delve = || {
        for round in 0..25 {
            players.iter().for_each(|&it| order(&mut fleet, it, Order::Delve(20 + round)));
            fleet.run_for(ms(700)).unwrap();
            assert_eq!(things(&fleet, |kind| matches!(kind, Kind::Warden(_))).len(), 8);
            fleet.run_for(ms(2500)).unwrap();
        }
        // A zone remembers for two minutes that a space has closed.
        fleet.run_for(ms(130_000)).unwrap();
        assert_eq!(census(&fleet), before);
    };
    // The first two hundred give every buffer its size.
    delve();
    let grown = allocation_counter::measure(delve).bytes_current;
    assert!(grown < 200 * 64, "{grown} bytes more are in use");
}

#[test]
fn idle_servers_relay_for_a_crowd_in_one_cell_and_one_that_dies_costs_a_moment() -> Outcome {
    let (mut fleet, servers) = gather::<3>(Fleet::new(5).without_checks());
    let spot = (middles(&fleet)[0] / 5.0).floor() * 5.0 + Vec2::splat(2.5);
    let players: Vec<_> = (0..120).map(|_| arrive(&mut fleet, spot)).collect();
    fleet.run_for(ms(12_000))?;
    let before = servers.map(|server| fleet.meter(server).to_players);
    fleet.run_for(ms(2000))?;
    let sent = [0, 1, 2].map(|n| fleet.meter(servers[n]).to_players - before[n]);
    assert!(sent.iter().all(|&share| 2 * share < sent.iter().sum()), "{sent:?}");
    let gateway = servers.into_iter().find(|&it| Some(it) != fleet.server_of(players[0]));
    fleet.crash(gateway.unwrap());
    let waits = longest_waits(&mut fleet, &players, ms(2000));
    assert!(waits.iter().all(|&wait| wait <= ms(300)), "{waits:?}");
    Ok(())
}
