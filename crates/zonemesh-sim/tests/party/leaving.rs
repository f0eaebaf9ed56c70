//! Players and hosts who quit or drop out.

use crate::tokens::Keys;
use crate::*;
use zonemesh::hosting::{Notice, Phase, Role};

#[test]
fn what_the_host_made_stays_when_it_quits_and_only_its_avatar_goes() -> Outcome {
    let (mut sim, [host, guest]) = gather(Sim::new(1), [50, 40]);
    sim.input(host, &Keys { plant: true, ..Keys::default() });
    sim.run_for(ms(200))?;
    let (avatar, before) = (sim.view(host).me().unwrap(), sim.world().unwrap().entities().count());
    sim.leave(host);
    sim.run_for(ms(500))?;
    assert_eq!((sim.owner(), count(&sim, &Kind::Flag), graves(&sim, host)), (Some(guest), 1, 1));
    let world = sim.world().unwrap();
    assert!(world.entities().all(|(id, _)| id != avatar) && world.entities().count() == before);
    Ok(())
}

#[test]
fn the_leave_hook_reads_the_avatar_and_runs_once_for_any_role_and_any_way_out() -> Outcome {
    for (leaver, crashes) in (0..4).flat_map(|n| [(PlayerNo(n), false), (PlayerNo(n), true)]) {
        let (mut sim, _) = party(1, [50, 45, 40, 0]);
        if crashes {
            sim.crash(leaver)
        } else {
            sim.leave(leaver)
        }
        sim.run_for(ms(9800))?;
        assert_eq!(graves(&sim, leaver), usize::from(!crashes), "an avatar waits for 10 s");
        sim.run_for(ms(500))?;
        assert_eq!(graves(&sim, leaver), 1);
    }
    Ok(())
}

#[test]
fn when_one_of_two_quits_the_other_owns_the_world_says_so_and_can_be_joined() -> Outcome {
    let (mut sim, [first, second]) = party(1, [50, 40]);
    sim.leave(first);
    assert!(longest_wait(&mut sim, &[second], ms(500)) <= ms(55));
    assert_eq!((&sim.status(first).phase, sim.status(second).role), (&Phase::Left, Role::Owner));
    let third = sim.add_player(30);
    sim.settle()?;
    assert_eq!(hosts(&sim, third), [second, third]);
    Ok(())
}

#[test]
fn the_world_survives_all_its_hosts_quitting_together() -> Outcome {
    for seed in 0..10 {
        let (mut sim, [a, b, c, d, e]) = party(seed, [50, 45, 40, 5, 0]);
        [a, b, c].into_iter().for_each(|host| sim.leave(host));
        sim.run_for(ms(1000))?;
        assert_eq!((sim.owner(), sim.view(e).resets()), (Some(d), 0));
        assert_eq!([a, b, c].map(|host| graves(&sim, host)), [1; 3]);
    }
    Ok(())
}

#[test]
fn nothing_of_a_long_match_remains_in_the_next() -> Outcome {
    let (mut sim, [host, guest]) = gather(Sim::new(1), [50, 0]);
    sim.input(guest, &Keys { plant: true, ..Keys::default() });
    sim.run_for(ms(60_000))?;
    let late_tick = sim.view(guest).tick();
    sim.leave(host);
    sim.run_for(ms(2000))?;
    assert_eq!(sim.status(guest).phase, Phase::NoHost);

    sim.add_player(50);
    sim.settle()?;
    let view = sim.view(guest);
    assert!(view.tick() < late_tick && view.confirmed() <= view.tick() && view.resets() == 1);
    assert!(view.entities().all(|(_, thing)| !matches!(thing.kind, Kind::Flag | Kind::Grave(_))));
    assert!(sim.take_notices(guest).contains(&Notice::Reset));
    assert_eq!(count(&sim, &Kind::Flag), 0);
    Ok(())
}

#[test]
fn an_owner_that_quits_just_after_its_standbys_died_still_hands_over() -> Outcome {
    for (dead, delay_ms) in [(1, 0), (1, 30), (2, 0), (2, 30), (2, 300)] {
        let (mut sim, [owner, first, second, player]) = party(1, [50, 45, 40, 30]);
        [first, second][..dead].iter().for_each(|&standby| sim.crash(standby));
        sim.run_for(ms(delay_ms))?;
        sim.leave(owner);
        assert!(
            longest_wait(&mut sim, &[player], ms(3000)) <= ms(100),
            "{dead} dead for {delay_ms} ms"
        );
        assert_eq!((graves(&sim, owner), sim.view(player).resets()), (1, 0));
    }
    Ok(())
}
