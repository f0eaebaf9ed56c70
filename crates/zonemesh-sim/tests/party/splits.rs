//! A party splits, plays on, and meets again.

use crate::tokens::Keys;
use crate::*;
use zonemesh::hosting::Phase;

fn resets<const N: usize>(sim: &Sim<Tokens>, players: [PlayerNo; N]) -> [u32; N] {
    players.map(|player| sim.view(player).resets())
}

#[test]
fn both_sides_play_on_and_the_one_with_more_players_stands_whole() -> Outcome {
    for sim in [Sim::new(1), Sim::new(1).with_tickets()] {
        let (mut sim, [a, b, c, d, e]) = gather(sim, [50, 45, 40, 0, 0]);
        let avatar_id = sim.view(d).me();
        sim.split(&[a, d]);
        sim.run_for(ms(1000))?;
        sim.input(d, &Keys { press: Some(1), plant: true, ..Keys::default() });
        sim.input(e, &Keys { press: Some(2), ..Keys::default() });
        assert!(longest_wait(&mut sim, &[a, b, c, d, e], ms(3000)) <= ms(55));
        assert_eq!(avatar(&sim, d).presses, [1]);

        sim.heal();
        assert!(sim.settle()? < ms(2000));
        assert_eq!((sim.owner(), resets(&sim, [a, b, c, d, e])), (Some(b), [1, 0, 0, 1, 0]));
        assert_eq!((count(&sim, &Kind::Flag), &avatar(&sim, e).presses[..]), (0, &[2][..]));
        assert_eq!((sim.view(d).me(), avatar(&sim, d).presses.len()), (avatar_id, 0));
        assert_eq!(avatar(&sim, d).lost_presses, Some(1), "the hook reads the losing copy");
    }
    Ok(())
}

#[test]
fn between_equal_sides_the_one_that_ran_more_ticks_stands() -> Outcome {
    for idle in [0, 1] {
        let (mut sim, players) = party(1, [50, 45]);
        sim.split(&players[..1]);
        sim.run_for(ms(1000))?;
        sim.sleep(players[idle], ms(2000));
        sim.run_for(ms(3000))?;
        sim.heal();
        sim.settle()?;
        assert_eq!(sim.owner(), Some(players[1 - idle]));
    }
    Ok(())
}

#[test]
fn three_worlds_merge_into_the_largest() -> Outcome {
    for seed in 0..10 {
        let (mut sim, [a, b, c, d, e, f]) = party(seed, [50, 45, 40, 0, 0, 0]);
        sim.split(&[a]);
        sim.split(&[b, d]);
        sim.run_for(ms(3000))?;
        assert!([a, b, c].iter().all(|&host| sim.world_of(host).is_some()));
        sim.heal();
        sim.settle()?;
        // Worlds merge a pair at a time, so the two smaller ones may join forces first.
        let winner = sim.owner().unwrap();
        assert!(winner == c || winner == b);
        assert_eq!(resets(&sim, [e, f]), [u32::from(winner != c); 2]);
    }
    Ok(())
}

#[test]
fn a_side_without_a_copy_waits_says_so_and_comes_back_with_nothing_reset() -> Outcome {
    let (mut sim, [_, _, _, d, e]) = party(1, [50, 45, 40, 35, 30]);
    sim.split(&[d, e]);
    sim.run_for(ms(5000))?;
    assert!(
        [d, e].iter().all(|&p| sim.status(p).phase == Phase::CutOff && sim.world_of(p).is_none())
    );
    sim.heal();
    sim.settle()?;
    assert_eq!((resets(&sim, [d, e]), sim.takeovers()), ([0, 0], 0));
    Ok(())
}

#[test]
fn a_host_that_wakes_with_old_state_cannot_roll_the_party_back() -> Outcome {
    for (sleeper, span_ms, deaf) in
        [(0, 300, false), (0, 30_000, false), (0, 30_000, true), (1, 30_000, true)]
    {
        let (mut sim, players) = party(1, [50, 45, 40, 0, 0]);
        let others: Vec<_> = players.into_iter().filter(|player| player.0 != sleeper).collect();
        if deaf {
            sim.sleep(players[sleeper], ms(span_ms))
        } else {
            sim.pause(players[sleeper], ms(span_ms))
        }
        sim.run_for(ms(span_ms - 50))?;
        let owner = hosts(&sim, others[3])[0];
        assert!(longest_wait(&mut sim, &others, ms(4000)) <= ms(55));
        assert_eq!(sim.owner(), Some(owner));
        assert!(others.iter().all(|&player| sim.view(player).resets() == 0) && sim.is_settled());
    }
    Ok(())
}

#[test]
fn without_beacons_a_sleeper_finds_the_party_after_every_host_has_gone() -> Outcome {
    let (mut sim, [a, b, c, _, sleeper]) = gather(Sim::new(1).with_tickets(), [50, 45, 40, 35, 0]);
    sim.sleep(sleeper, ms(5000));
    [a, b, c].into_iter().for_each(|host| sim.leave(host));
    sim.run_for(ms(5000))?;
    assert!(sim.settle()? < ms(4000));
    assert_eq!(sim.view(sleeper).resets(), 0);
    Ok(())
}

#[test]
fn neither_a_newcomer_nor_a_stale_standby_replaces_a_world_whose_owner_stalls() -> Outcome {
    for is_newcomer in [true, false] {
        let (mut sim, [owner, standby, a, b]) = party(1, [50, 45, 0, 0]);
        if is_newcomer {
            sim.crash(standby)
        } else {
            sim.sleep(standby, ms(8500))
        }
        sim.run_for(ms(8000))?;
        sim.pause(owner, ms(4000));
        if is_newcomer {
            sim.add_player(10);
        }
        sim.run_for(ms(8000))?;
        assert_eq!((sim.owner(), resets(&sim, [owner, a, b])), (Some(owner), [0; 3]));
    }
    Ok(())
}
