//! Servers that crash, stall, come and go.

use crate::realm::{Keys, Order};
use crate::{Fleet, MachineNo, Outcome, TICK, fleet, hero, join, longest_waits, me, middles, ms};
use crate::{order, place};
use zonemesh::Vec2;
use zonemesh::hosting::fleet::{LEASE, ServerNotice};

/// Four servers, with a player at each.
fn peopled(seed: u64) -> (Fleet, [MachineNo; 4], Vec<MachineNo>) {
    let (mut fleet, servers) = fleet(seed);
    let players = middles(&fleet).into_iter().map(|at| join(&mut fleet, at)).collect();
    (fleet, servers, players)
}

fn assert_plays_on(fleet: &mut Fleet, players: &[MachineNo], resets: u32) -> Outcome {
    fleet.settle()?;
    let press = Some(fleet.elapsed().as_millis() as u32);
    players.iter().for_each(|&player| fleet.input(player, Keys { walk: Vec2::ZERO, press }));
    fleet.run_for(ms(1000))?;
    for &player in players {
        let last = hero(fleet, player).presses.last().copied();
        assert_eq!((last, fleet.view(player).resets()), (press, resets));
    }
    Ok(())
}

#[test]
fn a_crash_costs_its_players_a_moment_and_the_others_nothing() -> Outcome {
    for victim in 0..4 {
        let (mut fleet, _, players) = peopled(victim as u64);
        fleet.crash(fleet.server_of(players[victim]).unwrap());
        let mut waits = longest_waits(&mut fleet, &players, ms(900));
        assert!(waits.remove(victim) <= ms(200));
        assert!(waits.iter().all(|&wait| wait < TICK + ms(5)), "{waits:?}");
        assert_plays_on(&mut fleet, &players, 0)?;
    }
    Ok(())
}

#[test]
fn the_world_outlives_all_its_servers_but_one_if_they_die_in_turn() -> Outcome {
    let (mut fleet, servers, players) = peopled(5);
    for server in &servers[..3] {
        fleet.crash(*server);
        assert_plays_on(&mut fleet, &players, 0)?;
    }
    Ok(())
}

#[test]
fn an_owner_that_was_paused_wakes_as_a_standby_or_to_enrol_again() -> Outcome {
    let (mut fleet, _, players) = peopled(6);
    for (pause, is_expelled) in [(ms(3000), false), (LEASE + ms(6000), true)] {
        let sleeper = fleet.server_of(players[0]).unwrap();
        fleet.pause(sleeper, pause);
        assert!(longest_waits(&mut fleet, &players[..1], ms(1000))[0] <= ms(200));
        fleet.run_for(pause)?;
        assert_plays_on(&mut fleet, &players, 0)?;
        assert_eq!(fleet.take_notices(sleeper).contains(&ServerNotice::Expelled), is_expelled);
    }
    Ok(())
}

#[test]
fn a_rolling_restart_is_unseen() -> Outcome {
    let (mut fleet, servers, players) = peopled(7);
    for server in servers {
        fleet.leave(server);
        let mut waits = longest_waits(&mut fleet, &players, ms(3000));
        assert!(!fleet.is_running(server));
        fleet.restart(server);
        waits.extend(longest_waits(&mut fleet, &players, ms(4000)));
        assert!(waits.iter().all(|&wait| wait <= 2 * TICK), "{waits:?}");
    }
    assert_plays_on(&mut fleet, &players, 0)
}

#[test]
fn losing_every_copy_of_a_zone_returns_the_fleet_to_its_last_cut_after_the_lease() -> Outcome {
    let (mut fleet, servers, players) = peopled(8);
    fleet.run_for(ms(3000))?;
    let (ids, goal) =
        (players.iter().map(|&it| me(&fleet, it)).collect::<Vec<_>>(), place(&fleet, players[0]));
    order(&mut fleet, players[3], Order::Teleport(goal));
    fleet.run_for(ms(120))?;
    let zone = fleet.report(servers[0]).unwrap().zones.remove(1);
    let holds = |it: &MachineNo| {
        zone.standbys.iter().chain([&zone.owner]).any(|&n| n == fleet.node_id(*it))
    };
    let (lost, left): (Vec<_>, Vec<_>) = servers.into_iter().partition(holds);
    lost.into_iter().for_each(|server| fleet.crash(server));
    let is_restored = |fleet: &Fleet| fleet.report(left[0]).unwrap().generation == 2;
    assert!(fleet.run_until(LEASE + ms(10_000), is_restored)? > LEASE);
    assert_plays_on(&mut fleet, &players, 1)?;
    assert!(players.iter().map(|&player| me(&fleet, player)).eq(ids));
    Ok(())
}
