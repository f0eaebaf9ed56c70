//! What crosses a border, and what is seen across one.

use crate::realm::{Keys, Kind, Order, PURSE, Thing, VIEW_M};
use crate::{Fleet, MachineNo, Outcome, TICK, avatar, border, fleet, hero, join, longest_waits};
use crate::{me, middles, ms, order, place, things};
use zonemesh::world::{Audience, Random};
use zonemesh::{Replicated, Vec2};
use zonemesh_sim::Conditions;

fn walk(fleet: &mut Fleet, player: MachineNo, walk: Vec2) {
    fleet.input(player, Keys { walk, press: None });
}

fn sees(fleet: &Fleet, player: MachineNo, kind: &Kind) -> Option<Thing> {
    fleet.view(player).entities().find(|it| it.1.kind == *kind).map(|it| it.1.clone())
}

#[test]
fn a_crossing_costs_at_most_a_tick_and_nobody_loses_sight_of_the_walker() -> Outcome {
    let (mut fleet, [_, _]) = fleet(1);
    let (line, across) = border(&fleet);
    let [walker, before, beyond] = [-7.0, -8.0, 8.0].map(|m| join(&mut fleet, line + m * across));
    let (id, home) = (me(&fleet, walker), fleet.server_of(walker));
    assert_ne!(fleet.server_of(beyond), home);
    for (way, side) in [(across, beyond), (-across, before)] {
        walk(&mut fleet, walker, 0.3 * way);
        let (mut at, mut tick) = (place(&fleet, walker), fleet.view(walker).tick());
        for _ in 0..45 {
            fleet.run_for(TICK)?;
            assert!([before, beyond].iter().all(|&it| fleet.view(it).get(id).is_some()));
            assert!(
                [before, beyond].iter().all(|&it| fleet.view(walker).get(me(&fleet, it)).is_some())
            );
            let step = (place(&fleet, walker) - at).dot(way);
            assert!((0.0..0.65).contains(&step) && fleet.view(walker).tick() - tick <= 2, "{step}");
            (at, tick) = (place(&fleet, walker), fleet.view(walker).tick());
        }
        assert_eq!(fleet.server_of(walker), fleet.server_of(side));
    }
    walk(&mut fleet, walker, 0.3 * across);
    assert!(longest_waits(&mut fleet, &[walker], ms(2500))[0] <= 2 * TICK);
    assert_eq!((me(&fleet, walker), fleet.view(walker).resets()), (id, 0));
    Ok(())
}

#[test]
fn a_rider_its_mount_and_its_lantern_cross_in_one_tick_and_pace_a_border_without_bouncing()
-> Outcome {
    let (mut fleet, [_, _]) = fleet(2);
    let (line, across) = border(&fleet);
    let rider = join(&mut fleet, line - 10.0 * across);
    order(&mut fleet, rider, Order::Saddle);
    fleet.run_for(ms(500))?;
    // How often the three change servers in a while. They are all at one, or all between two.
    let ride = |fleet: &mut Fleet, step: Vec2, ticks: u32| {
        walk(fleet, rider, step);
        let mut servers = Vec::new();
        for _ in 0..10 * ticks {
            fleet.run_for(TICK / 10).unwrap();
            let all =
                things(fleet, |it| matches!(it, Kind::Hero(_) | Kind::Mount | Kind::Lantern(_)));
            assert!(all.is_empty() || (all.len() == 3 && all.iter().all(|it| it.0 == all[0].0)));
            servers.extend(all.first().map(|it| it.0));
        }
        servers.dedup();
        servers.len() - 1
    };
    assert_eq!(ride(&mut fleet, 0.5 * across, 40) + ride(&mut fleet, Vec2::ZERO, 10), 1);
    // The mount goes back to the line, with the rider on one side and the lantern on the other.
    let beyond =
        (sees(&fleet, rider, &Kind::Mount).unwrap().position().unwrap() - line).dot(across);
    let mut changes = ride(&mut fleet, -0.1 * across, (beyond * 10.0) as u32 + 5);
    for way in [1.0, -1.0].repeat(10) {
        changes += ride(&mut fleet, 0.2 * way * across + 0.3 * across.perp(), 5);
    }
    assert_eq!(changes, 0);
    assert_eq!(ride(&mut fleet, -0.5 * across, 40), 1);
    Ok(())
}

#[test]
fn a_teleport_reaches_any_zone_and_the_first_view_there_has_its_surroundings() -> Outcome {
    let (mut fleet, [_, _, _, _, _, _]) = fleet(3);
    let places = middles(&fleet);
    let residents: Vec<_> = places.iter().map(|&at| join(&mut fleet, at)).collect();
    let traveller = join(&mut fleet, places[0]);
    for goal in [5, 1, 4, 0, 3, 2] {
        order(&mut fleet, traveller, Order::Teleport(places[goal]));
        fleet.run_until(ms(500), |fleet| place(fleet, traveller).distance(places[goal]) < 1.0)?;
        assert!(fleet.view(traveller).get(me(&fleet, residents[goal])).is_some());
        fleet.run_for(ms(1000))?;
        assert_eq!(fleet.server_of(traveller), fleet.server_of(residents[goal]));
    }
    Ok(())
}

#[test]
fn effects_find_a_target_that_keeps_jumping_and_come_back_when_there_is_none() -> Outcome {
    let (mut fleet, [_, _, _, _]) = fleet(4);
    let places = middles(&fleet);
    let [giver, hare] = [0, 3].map(|n| join(&mut fleet, places[n]));
    let (id, mut random) = (me(&fleet, hare), Random::new(4));
    for _ in 0..PURSE - 1 {
        order(&mut fleet, hare, Order::Teleport(places[random.below(4) as usize]));
        order(&mut fleet, giver, Order::Give(id));
        fleet.run_for(ms(random.below(300).into()))?;
    }
    order(&mut fleet, giver, Order::Give("1.99999".parse().unwrap()));
    fleet.run_for(ms(3000))?;
    assert_eq!([giver, hare].map(|it| avatar(&fleet, it).gold), [1, 2 * PURSE - 1]);
    assert_eq!(hero(&fleet, hare).gifts, PURSE);
    Ok(())
}

#[test]
fn an_exchange_and_taking_control_work_across_a_border() -> Outcome {
    let (mut fleet, [_, _]) = fleet(5);
    let (line, across) = border(&fleet);
    let player = join(&mut fleet, line - 6.0 * across);
    for kind in [Kind::Chest, Kind::Mount] {
        order(&mut fleet, player, Order::Build(kind, line + 6.0 * across));
    }
    for stashed in 1..=3 {
        fleet.run_for(ms(1000))?;
        assert_ne!(Some(things(&fleet, |it| *it == Kind::Chest)[0].0), fleet.server_of(player));
        order(&mut fleet, player, Order::Stash);
        fleet.run_until(ms(500), |fleet| avatar(fleet, player).gold == PURSE - stashed)?;
        assert_eq!(sees(&fleet, player, &Kind::Chest).unwrap().gold, stashed);
    }
    let (mount, _) = fleet.view(player).entities().find(|it| it.1.kind == Kind::Mount).unwrap();
    order(&mut fleet, player, Order::Ride(mount));
    fleet.run_until(ms(500), |fleet| fleet.view(player).is_own(mount)).map(drop)
}

#[test]
fn globals_groups_and_watched_entities_are_seen_from_every_zone() -> Outcome {
    let (mut fleet, [_, _, _, _]) = fleet(6);
    let places = middles(&fleet);
    let players: Vec<_> = places.iter().map(|&at| join(&mut fleet, at)).collect();
    players
        .iter()
        .zip(0..)
        .for_each(|(&player, n)| order(&mut fleet, player, Order::JoinTeam(n % 2)));
    order(&mut fleet, players[3], Order::Build(Kind::Banner(1), places[3]));
    fleet.run_for(ms(1000))?;
    let bank = Kind::Bank(players.iter().rev().map(|&player| me(&fleet, player)).collect());
    for (&player, n) in players.iter().zip(0..) {
        assert!(sees(&fleet, player, &bank).is_some());
        assert_eq!(sees(&fleet, player, &Kind::Banner(1)).is_some(), n % 2 == 1);
    }
    let far = me(&fleet, players[3]);
    order(&mut fleet, players[3], Order::Build(Kind::Chest, places[3] + VIEW_M / 2.0));
    order(&mut fleet, players[0], Order::Watch(far));
    fleet.run_until(ms(1000), |fleet| sees(fleet, players[0], &Kind::Chest).is_some()).map(drop)
}

#[test]
fn chat_reaches_everyone_a_team_those_near_or_one_player_in_other_zones() -> Outcome {
    let (mut fleet, [_, _]) = fleet(7);
    let (line, across) = border(&fleet);
    let players = [-5.0, 5.0, 50.0, 80.0].map(|m| join(&mut fleet, line + m * across));
    order(&mut fleet, players[2], Order::JoinTeam(1));
    fleet.run_for(ms(500))?;
    let audiences =
        [Audience::Everyone, Audience::Group(1), Audience::Player(me(&fleet, players[3]))];
    audiences
        .into_iter()
        .zip(1..)
        .for_each(|(to, n)| order(&mut fleet, players[0], Order::Say(to, n)));
    order(&mut fleet, players[0], Order::SayNear(4));
    fleet.run_for(ms(1000))?;
    assert_eq!(players.map(|it| fleet.take_events(it)), [[1, 4], [1, 4], [1, 2], [1, 3]]);
    Ok(())
}

#[test]
fn each_line_and_press_counts_once_while_players_cross_under_loss_and_servers_crash() -> Outcome {
    for seed in 0..12 {
        let ((mut fleet, servers), mut random) = (fleet::<4>(seed), Random::new(seed));
        let places = middles(&fleet);
        let players = [0, 1, 2].map(|n| join(&mut fleet, places[n]));
        let far =
            Conditions { loss: 0.1, duplication: 0.1, delay: ms(30), ..Conditions::default() };
        fleet.set_conditions(far, Conditions { loss: 0.02, ..Conditions::default() });
        for number in 0..150 {
            let [speaker, jumper] = [number % 3, random.below(3)].map(|n| players[n as usize]);
            order(&mut fleet, speaker, Order::Say(Audience::Everyone, number));
            fleet.input(speaker, Keys { walk: Vec2::ZERO, press: Some(number) });
            if random.chance(0.2) {
                order(&mut fleet, jumper, Order::Teleport(places[random.below(4) as usize]));
            }
            if number % 50 == 25 {
                fleet.restart(servers[random.below(4) as usize]);
            }
            fleet.run_for(ms(80))?;
        }
        fleet.run_for(ms(3000))?;
        for player in players {
            let mut heard = fleet.take_events(player);
            heard.sort_by_key(|number| number % 3);
            let said = (0..3).flat_map(|speaker| (speaker..150).step_by(3));
            assert_eq!(heard, said.collect::<Vec<_>>(), "seed {seed}");
            // Presses that are read in one tick merge.
            let presses = &hero(&fleet, player).presses;
            assert!(presses.is_sorted_by(|a, b| a < b) && presses.len() > 25, "{presses:?}");
        }
    }
    Ok(())
}
