//! Starting a party, joining one, and who comes to host it.

use crate::tokens::{Rules, Tokens};
use crate::*;
use zonemesh::hosting::{Failure, Phase, Role};
use zonemesh::world::Refusal;

#[test]
fn players_who_start_together_open_one_world_and_the_fittest_host_it() {
    for seed in 0..20 {
        let (sim, [a, b, c, _, e, _]) = party(seed, [40, 35, 50, 0, 45, 10]);
        assert_eq!(hosts(&sim, b), [c, e, a]);
        assert!(sim.players().all(|player| sim.view(player).resets() == 0));
    }
}

#[test]
fn equal_weights_and_degrees_go_by_the_lower_key() {
    let (sim, mut players) = party(1, [50; 6]);
    players.sort_by_key(|&player| sim.node_id(player));
    assert_eq!(hosts(&sim, players[5]), players[..3]);
}

#[test]
fn between_equal_weights_the_higher_degree_stands_by() -> Outcome {
    let (mut sim, [owner, a, b, c, far]) = party(1, [60, 50, 50, 50, 0]);
    let passed_over =
        [a, b, c].into_iter().find(|player| !hosts(&sim, owner).contains(player)).unwrap();
    for other in [a, b, c].into_iter().filter(|&other| other != passed_over) {
        sim.cut(far, other);
    }
    sim.run_until(ms(10_000), |sim| hosts(sim, owner).get(1) == Some(&passed_over)).map(drop)
}

#[test]
fn the_first_player_is_playing_within_a_second_and_a_later_one_within_two_ticks() -> Outcome {
    let mut sim = Sim::<Tokens>::new(1);
    for limit in [1000, 100, 100, 100] {
        let player = sim.add_player(50);
        sim.run_until(ms(limit), |sim| sim.view(player).avatar().is_some())?;
    }
    Ok(())
}

#[test]
fn a_party_with_nobody_to_host_says_so_until_somebody_can() -> Outcome {
    let mut sim = Sim::<Tokens>::new(1);
    let players = [sim.add_player(0), sim.add_player(0)];
    sim.run_for(ms(5000))?;
    assert!(players.iter().all(|&player| sim.status(player).phase == Phase::NoHost));
    let host = sim.add_player(1);
    sim.settle()?;
    assert_eq!(hosts(&sim, players[0]), [host]);
    Ok(())
}

#[test]
fn a_ticket_from_any_member_leads_to_the_owner() {
    for seed in 0..10 {
        let (mut sim, _) = gather(Sim::new(seed).with_tickets(), [50, 0, 0, 40, 30]);
        let late = sim.add_player(0);
        sim.run_until(ms(200), |sim| sim.view(late).avatar().is_some()).unwrap();
    }
}

#[test]
fn a_full_party_refuses_by_name_and_has_room_again_when_somebody_leaves() -> Outcome {
    let rules = Rules { max_players: Some(2), ..Rules::default() };
    let (mut sim, [_, second]) = gather(Sim::new(1).with_setup(rules), [50, 40]);
    let third = sim.add_player(45);
    sim.run_for(ms(1000))?;
    assert_eq!(
        sim.status(third).phase,
        Phase::Failed(Failure::Refused(Refusal::Full { limit: 2 }))
    );
    sim.leave(second);
    sim.run_for(ms(200))?;
    sim.restart(third);
    sim.run_until(ms(200), |sim| sim.view(third).avatar().is_some()).map(drop)
}

#[test]
fn a_party_holds_128_players_and_no_more() -> Outcome {
    let mut sim = Sim::<Tokens>::new(1);
    (0..128).for_each(|n| _ = sim.add_player(n % 60));
    sim.settle()?;
    let extra = sim.add_player(0);
    sim.run_until(ms(1000), |sim| !sim.is_running(extra))?;
    assert_eq!(
        sim.status(extra).phase,
        Phase::Failed(Failure::Refused(Refusal::Full { limit: 128 }))
    );
    sim.crash(sim.owner().unwrap());
    assert!(sim.settle()? < ms(1500));
    Ok(())
}

#[test]
fn a_player_who_restarts_gets_the_same_avatar_back() -> Outcome {
    let (mut sim, players) = party(1, [50, 45, 40, 0]);
    for player in players {
        let before = sim.view(player).me();
        sim.crash(player);
        sim.run_for(ms(3000))?;
        sim.restart(player);
        sim.settle()?;
        assert_eq!(sim.view(player).me(), before);
        assert_eq!((avatar(&sim, player).drops, avatar(&sim, player).returns), (1, 1));
    }
    Ok(())
}

#[test]
fn a_much_fitter_player_is_handed_the_world_and_a_slightly_fitter_one_is_not() -> Outcome {
    let (mut sim, [first, second]) = party(1, [30, 20]);
    let slightly = sim.add_player(45);
    sim.run_for(ms(5000))?;
    assert_eq!(hosts(&sim, second), [first, slightly, second]);
    let much = sim.add_player(90);
    assert!(longest_wait(&mut sim, &[first, second, slightly], ms(5000)) <= ms(60));
    assert_eq!(hosts(&sim, second), [much, slightly, first]);
    Ok(())
}

#[test]
fn a_host_whose_weight_falls_to_zero_stops_hosting() -> Outcome {
    let (mut sim, [owner, standby, other]) = party(1, [50, 45, 40]);
    sim.set_weight(owner, 0);
    sim.set_weight(standby, 0);
    sim.settle()?;
    assert_eq!(hosts(&sim, owner), [other]);
    assert_eq!((sim.status(owner).role, sim.view(owner).resets()), (Role::Player, 0));
    Ok(())
}
