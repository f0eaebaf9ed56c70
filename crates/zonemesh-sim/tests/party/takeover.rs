//! The owner dies, or only seems to.

use crate::tokens::Keys;
use crate::*;
use zonemesh::hosting::Phase;
use zonemesh_sim::Conditions;

#[test]
fn the_first_standby_takes_over_within_150_ms_at_any_moment_of_a_tick() -> Outcome {
    for phase_ms in (0..50).step_by(5) {
        let (mut sim, [owner, rest @ ..]) = party(phase_ms, [50, 45, 40, 35, 0]);
        let tick = sim.view(owner).tick();
        sim.run_until(ms(60), |sim| sim.view(owner).tick() > tick)?;
        sim.run_for(ms(phase_ms))?;
        sim.crash(owner);
        assert!(ms(phase_ms) + longest_wait(&mut sim, &rest, ms(1500)) <= ms(150));
        assert_eq!((hosts(&sim, rest[3]), sim.takeovers()), (rest[..3].to_vec(), 1));
        assert!(rest.iter().all(|&player| sim.view(player).resets() == 0));
    }
    Ok(())
}

#[test]
fn the_second_standby_takes_over_when_the_first_dies_with_the_owner() {
    let (mut sim, [owner, first, second, player]) = party(1, [50, 45, 40, 0]);
    sim.crash(owner);
    sim.crash(first);
    assert!(longest_wait(&mut sim, &[second, player], ms(1000)) <= ms(200));
    assert_eq!((sim.owner(), sim.view(player).resets()), (Some(second), 0));
}

#[test]
fn ten_minutes_of_loss_and_jitter_see_no_takeover() -> Outcome {
    for weights in [&[50, 45, 40, 35, 30, 25, 0, 0][..], &[50, 45]] {
        let mut sim = Sim::<Tokens>::new(1).with_bots();
        sim.set_conditions(Conditions { loss: 0.05, jitter: ms(30), ..Conditions::default() });
        weights.iter().for_each(|&weight| _ = sim.add_player(weight));
        sim.run_for(ms(600_000))?;
        assert_eq!(sim.takeovers(), 0);
        assert!(sim.players().all(|player| sim.view(player).confirmed() > 11_900));
    }
    Ok(())
}

#[test]
fn every_press_counts_once_through_takeovers_on_a_bad_network() -> Outcome {
    for seed in 0..20 {
        let mut sim = Sim::new(seed);
        let (delay, jitter) = (ms(40), ms(20));
        sim.set_conditions(Conditions {
            loss: 0.1,
            duplication: 0.1,
            reordering: 0.05,
            burst: 2.0,
            bits_per_s: None,
            delay,
            jitter,
        });
        let (mut sim, [.., player]) = gather(sim, [50, 49, 48, 47, 46, 0]);
        for press in 0..12 {
            sim.input(player, &Keys { press: Some(press), ..Keys::default() });
            if press % 4 == 0 {
                sim.run_for(ms(10 * seed))?;
                sim.crash(sim.owner().unwrap());
            }
            sim.run_for(ms(1500))?;
        }
        assert_eq!(avatar(&sim, player).presses, Vec::from_iter(0..12), "seed {seed}");
    }
    Ok(())
}

#[test]
fn every_command_becomes_one_event_for_everyone_in_order_through_takeovers() -> Outcome {
    for seed in 0..10 {
        let mut sim = Sim::new(seed);
        sim.set_conditions(Conditions {
            loss: 0.1,
            duplication: 0.1,
            delay: ms(30),
            jitter: ms(20),
            ..Conditions::default()
        });
        let (mut sim, [.., speaker, listener]) = gather(sim, [50, 49, 48, 47, 0, 0]);
        for number in 0..300 {
            sim.command(speaker, number).unwrap();
            sim.run_for(ms(30))?;
            if number % 100 == 50 {
                sim.crash(sim.owner().unwrap());
            }
        }
        sim.run_for(ms(3000))?;
        assert!(
            [speaker, listener]
                .into_iter()
                .all(|player| sim.take_events(player).into_iter().eq(0..300)),
            "seed {seed}"
        );
    }
    Ok(())
}

#[test]
fn the_world_survives_one_owner_after_another_dying_within_a_second() -> Outcome {
    let (mut sim, [.., last]) = party(1, [50; 8]);
    for _ in 0..6 {
        let owner = sim.owner().unwrap();
        if owner == last {
            sim.restart(owner)
        } else {
            sim.crash(owner)
        }
        sim.run_for(ms(400))?;
    }
    assert_eq!(sim.takeovers(), 6);
    assert!(sim.players().all(|player| sim.view(player).resets() == 0));
    Ok(())
}

#[test]
fn a_standby_that_alone_cannot_hear_the_owner_is_held_back_by_witnesses() -> Outcome {
    let (mut sim, [owner, deaf, ..]) = party(1, [50, 45, 40, 35]);
    sim.cut(owner, deaf);
    sim.run_for(ms(5000))?;
    assert_eq!((sim.owner(), sim.takeovers()), (Some(owner), 0));
    assert!(!hosts(&sim, owner).contains(&deaf));
    Ok(())
}

#[test]
fn a_standby_that_loses_its_network_for_a_moment_disturbs_nobody() {
    let (mut sim, [owner, flaky, other, player]) = party(1, [50, 45, 40, 0]);
    sim.split(&[flaky]);
    let during = longest_wait(&mut sim, &[other, player], ms(300));
    sim.heal();
    assert!(during.max(longest_wait(&mut sim, &[other, player], ms(3000))) <= ms(55));
    assert_eq!((sim.takeovers(), hosts(&sim, flaky)), (1, vec![owner, flaky, other]));
    assert!(sim.players().all(|player| sim.view(player).resets() == 0));
}

#[test]
fn an_owner_that_goes_deaf_is_replaced() -> Outcome {
    let (mut sim, [owner, rest @ ..]) = party(1, [50, 45, 40, 0]);
    rest.into_iter().for_each(|other| sim.cut(other, owner));
    sim.run_until(ms(1000), |sim| rest.iter().all(|&p| hosts(sim, p).first() == Some(&rest[0])))?;
    assert!(rest.iter().all(|&player| sim.view(player).resets() == 0));
    Ok(())
}

#[test]
fn players_wait_and_say_so_when_every_copy_is_lost() -> Outcome {
    let (mut sim, [a, b, c, player]) = party(1, [50, 45, 40, 35]);
    [a, b, c].into_iter().for_each(|host| sim.crash(host));
    sim.run_for(ms(10_000))?;
    assert_eq!((sim.owner(), &sim.status(player).phase), (None, &Phase::CutOff));
    Ok(())
}

#[test]
fn a_far_node_gives_up_hosting_to_weaker_ones_near_the_players_and_stays_out() -> Outcome {
    let (mut sim, players) = party(1, [60, 55, 50, 50, 50, 0]);
    sim.set_link(players[0], Conditions { delay: ms(70), ..Conditions::default() });
    sim.run_until(ms(30_000), |sim| {
        sim.is_settled() && !hosts(sim, players[5]).contains(&players[0])
    })?;
    let takeovers = sim.takeovers();
    sim.run_for(ms(60_000))?;
    assert_eq!((hosts(&sim, players[5])[0], sim.takeovers()), (players[1], takeovers));
    Ok(())
}

#[test]
fn a_standby_that_some_players_cannot_reach_is_replaced() -> Outcome {
    let (mut sim, players) = party(1, [70, 55, 52, 50, 0, 0]);
    players[4..].iter().for_each(|&player| sim.cut(player, players[1]));
    sim.run_until(ms(30_000), |sim| hosts(sim, players[0]) == [0, 2, 3].map(|n| players[n]))?;
    sim.run_for(ms(30_000))?;
    assert!(!hosts(&sim, players[0]).contains(&players[1]));
    Ok(())
}

#[test]
fn a_standby_soon_learns_that_its_link_to_the_owner_has_become_shorter() -> Outcome {
    let delayed = |delay_ms| Conditions { delay: ms(delay_ms), ..Conditions::default() };
    for seed in 0..8 {
        let mut sim = Sim::new(seed).with_bots();
        sim.set_conditions(delayed(30));
        let (mut sim, [owner, rest @ ..]) = gather(sim, [50, 45, 40, 35, 0]);
        sim.run_for(ms(4000 + 125 * seed))?;
        sim.set_conditions(delayed(1));
        sim.run_for(ms(3000))?;
        sim.crash(owner);
        assert!(longest_wait(&mut sim, &rest, ms(1500)) <= ms(200), "seed {seed}");
    }
    Ok(())
}
