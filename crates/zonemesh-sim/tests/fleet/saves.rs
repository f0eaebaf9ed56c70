//! What outlives a player's visit and a server's run, and who gets in.

use crate::realm::{Keys, Kind, Order, PURSE};
use crate::{Fleet, Outcome, arrive, avatar, fleet, gather, hero, join, longest_waits, me};
use crate::{MachineNo, TICK, middles, ms, order, place, things};
use zonemesh::Vec2;
use zonemesh::hosting::fleet::{LEASE, ServerNotice};
use zonemesh::hosting::{Failure, Phase};
use zonemesh::world::Refusal;

fn leave(fleet: &mut Fleet, machine: MachineNo) -> Outcome {
    fleet.leave(machine);
    fleet.run_until(ms(10_000), |fleet| !fleet.is_running(machine)).map(drop)
}

fn come_back(fleet: &mut Fleet, machine: MachineNo) -> Outcome {
    fleet.restart(machine);
    fleet.settle()?;
    fleet.run_for(ms(600))
}

#[test]
fn a_player_who_returns_finds_the_avatar_as_it_was_with_what_it_carried() -> Outcome {
    let (mut fleet, [_, _]) = fleet(1);
    for at in middles(&fleet) {
        let player = join(&mut fleet, at);
        order(&mut fleet, player, Order::Saddle);
        fleet.run_for(ms(500))?;
        let lanterns = |fleet: &Fleet| things(fleet, |it| matches!(it, Kind::Lantern(_))).len();
        let (before, with) = ((me(&fleet, player), place(&fleet, player)), lanterns(&fleet));
        for away in [0, 200, 2100, 6000] {
            leave(&mut fleet, player)?;
            fleet.run_for(ms(away))?;
            assert!(away == 0 || lanterns(&fleet) == with - 1);
            come_back(&mut fleet, player)?;
            assert_eq!((me(&fleet, player), place(&fleet, player)), before);
            assert_eq!((avatar(&fleet, player).gold, lanterns(&fleet)), (PURSE, with));
        }
    }
    Ok(())
}

#[test]
fn gifts_wait_for_a_player_who_is_away_through_a_restart_of_every_server() -> Outcome {
    let (mut fleet, servers) = fleet::<2>(2);
    let [giver, taker] = [0, 1].map(|n| middles(&fleet)[n]).map(|at| join(&mut fleet, at));
    let addressee = me(&fleet, taker);
    leave(&mut fleet, taker)?;
    for round in 0..3 {
        order(&mut fleet, giver, Order::Give(addressee));
        fleet.run_for(ms(5000))?;
        if round == 1 {
            servers.into_iter().for_each(|server| fleet.restart(server));
            fleet.settle()?;
        }
    }
    come_back(&mut fleet, taker)?;
    assert_eq!([giver, taker].map(|it| avatar(&fleet, it).gold), [PURSE - 3, PURSE + 3]);
    Ok(())
}

#[test]
fn no_gift_is_lost_whenever_its_player_returns_relative_to_a_checkpoint() -> Outcome {
    let (mut fleet, [_]) = fleet(6);
    let [giver, taker] = [0.0, 9.0].map(|m| join(&mut fleet, Vec2::splat(m)));
    let (ids, saves) =
        ([giver, taker].map(|it| me(&fleet, it)), |fleet: &Fleet| fleet.saved().unwrap().tick());
    for wait in (1880..2000).step_by(2) {
        leave(&mut fleet, taker)?;
        for _ in 0..2 {
            let last = saves(&fleet);
            fleet.run_until(ms(3000), |fleet| saves(fleet) > last)?;
        }
        order(&mut fleet, giver, Order::Give(ids[1]));
        fleet.run_for(ms(wait))?;
        come_back(&mut fleet, taker)?;
        assert_eq!(avatar(&fleet, taker).gold, PURSE + 1, "after {wait} ms");
        order(&mut fleet, taker, Order::Give(ids[0]));
        fleet.run_for(ms(300))?;
    }
    Ok(())
}

#[test]
fn an_item_put_in_a_chest_just_before_a_change_of_server_or_a_reconnect_is_one_item() -> Outcome {
    for (seed, wait) in (0..).zip((0..200).step_by(20)) {
        let (mut fleet, [_, _, _]) = fleet(seed);
        let [here, there] = [0, 2].map(|n| middles(&fleet)[n]);
        let player = join(&mut fleet, here);
        order(&mut fleet, player, Order::Build(Kind::Chest, here));
        for mishap in 0..4 {
            order(&mut fleet, player, Order::Teleport(here));
            fleet.run_for(ms(1000))?;
            order(&mut fleet, player, Order::Stash);
            fleet.run_for(ms(wait))?;
            match mishap {
                0 => order(&mut fleet, player, Order::Teleport(there)),
                1 => fleet.restart(player),
                2 => leave(&mut fleet, player).map(|()| fleet.restart(player))?,
                _ => fleet.restart(fleet.server_of(player).unwrap()),
            }
            fleet.run_for(ms(1000))?;
            fleet.settle()?;
            let stashed = things(&fleet, |kind| *kind == Kind::Chest)[0].1.gold;
            assert_eq!(stashed + avatar(&fleet, player).gold, PURSE, "{wait} ms, mishap {mishap}");
            assert!(stashed > mishap || wait < 100);
        }
    }
    Ok(())
}

#[test]
fn a_server_that_crashes_goes_on_from_a_checkpoint_at_most_five_seconds_old() -> Outcome {
    let (mut fleet, [server]) = fleet(3);
    let player = join(&mut fleet, Vec2::ZERO);
    let id = me(&fleet, player);
    for round in 0..12 {
        fleet.run_for(ms(5000 + 170 * round))?;
        let last = fleet.view(player).tick();
        fleet.restart(server);
        fleet.settle()?;
        let restored = fleet.take_notices(server).into_iter().find_map(|notice| match notice {
            ServerNotice::Restored { tick } => Some(tick),
            _ => None,
        });
        assert!(restored.unwrap() + 100 >= last && me(&fleet, player) == id);
    }
    Ok(())
}

#[test]
fn a_clean_stop_of_one_server_or_of_all_at_once_loses_nothing() -> Outcome {
    for count in 1..=4 {
        let mut fleet = Fleet::new(count).with_game_check();
        let servers: Vec<_> = (0..count).map(|_| fleet.add_server()).collect();
        fleet.run_for(ms(8000))?;
        let players: Vec<_> = middles(&fleet).into_iter().map(|at| join(&mut fleet, at)).collect();
        players.iter().for_each(|&it| fleet.input(it, Keys { walk: Vec2::ZERO, press: Some(7) }));
        fleet
            .run_until(ms(500), |fleet| players.iter().all(|&it| hero(fleet, it).presses == [7]))?;
        servers.iter().for_each(|&server| fleet.leave(server));
        fleet.run_until(ms(10_000), |fleet| servers.iter().all(|&it| !fleet.is_running(it)))?;
        let seen = players.iter().map(|&player| fleet.view(player).confirmed()).max();
        assert!(fleet.saved().map(|saved| saved.tick()) >= seen);
        come_back(&mut fleet, servers[0])?;
        assert!(players.iter().all(|&player| hero(&fleet, player).presses == [7]));
    }
    Ok(())
}

#[test]
fn a_full_server_lets_those_who_wait_in_by_turns_and_refuses_when_its_queue_is_full() -> Outcome {
    let (mut fleet, [_]) = gather(Fleet::new(4).with_room(2, 2));
    let players = [(); 5].map(|()| {
        let player = arrive(&mut fleet, Vec2::ZERO);
        fleet.run_for(ms(1000)).map(|()| player).unwrap()
    });
    let phases = |fleet: &Fleet| players.map(|player| fleet.status(player).phase.clone());
    let (queued, full) = (|place| Phase::Queued { place }, Refusal::Full { limit: 2 });
    let refused = Phase::Failed(Failure::Refused(full));
    fleet.run_for(ms(20_000))?;
    assert_eq!(phases(&fleet), [Phase::Playing, Phase::Playing, queued(1), queued(2), refused]);
    fleet.leave(players[0]);
    fleet.run_for(ms(1000))?;
    assert_eq!(phases(&fleet)[2..4], [Phase::Playing, queued(1)]);
    fleet.add_server();
    fleet.settle().map(drop)
}

#[test]
fn without_the_store_play_goes_on_joins_wait_and_confirming_stops_with_the_lease() -> Outcome {
    let (mut fleet, servers) = fleet::<3>(5);
    let players: Vec<_> = middles(&fleet).into_iter().map(|at| join(&mut fleet, at)).collect();
    servers.into_iter().for_each(|server| fleet.cut_from_store(server));
    let newcomer = arrive(&mut fleet, Vec2::ZERO);
    let lag = |fleet: &Fleet| fleet.view(players[0]).tick() - fleet.view(players[0]).confirmed();
    for (span, is_confirming) in [(LEASE - ms(2000), true), (ms(10_000), false)] {
        let waits = longest_waits(&mut fleet, &players, span);
        assert!(waits.iter().all(|&wait| wait < TICK + ms(5)), "{waits:?}");
        assert_eq!(
            (lag(&fleet) < 3, &fleet.status(newcomer).phase),
            (is_confirming, &Phase::Joining)
        );
    }
    fleet.heal();
    fleet.settle()?;
    assert!(players.iter().all(|&player| fleet.view(player).resets() == 0));
    let notices = fleet.take_notices(servers[0]);
    assert!(notices.contains(&ServerNotice::StoreRecovered), "{notices:?}");
    Ok(())
}
