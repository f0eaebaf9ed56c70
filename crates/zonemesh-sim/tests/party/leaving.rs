//! Players and hosts who quit or drop out.

use crate::tokens::Keys;
use crate::*;
use zonemesh::hosting::party::{Event, Phase, Role};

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
        sim.run_for(ms(10_000))?;
        assert_eq!(graves(&sim, leaver), usize::from(!crashes), "an avatar waits for 10 s");
        sim.run_for(ms(5000))?;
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
    assert!(sim.take_events(guest).contains(&Event::Reset));
    assert_eq!(count(&sim, &Kind::Flag), 0);
    Ok(())
}
