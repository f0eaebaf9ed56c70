//! Clocks that drift, loops that freeze, and what a player sees between ticks.

use crate::tokens::Keys;
use crate::*;
use zonemesh::{Replicated, Vec2};
use zonemesh_sim::Conditions;

/// A host, and a player whose clock drifts and whose round trip is 60 ms.
fn pair(drift: f32) -> (Sim<Tokens>, [PlayerNo; 2]) {
    let mut sim = Sim::new(1);
    sim.set_conditions(Conditions { delay: ms(30), ..Conditions::default() });
    let players = [sim.add_player(50), sim.add_drifting_player(0, drift)];
    sim.settle().unwrap();
    sim.run_for(ms(5000)).unwrap();
    (sim, players)
}

/// The longest time from a press to the view that shows it, over a few presses.
fn input_delay(sim: &mut Sim<Tokens>, player: PlayerNo) -> Duration {
    let mut press = |wait| {
        sim.run_for(ms(wait)).unwrap();
        let before = avatar(sim, player).presses.len();
        sim.input(player, &Keys { press: Some(before as u32), ..Keys::default() });
        sim.run_until(ms(5000), |sim| avatar(sim, player).presses.len() > before).unwrap()
    };
    (0..10).map(|n| press(7 * n)).max().unwrap()
}

/// A round trip, the wait for the next turn, and a little slack.
const NORMAL: Duration = ms(60 + 50 + 45);

#[test]
fn a_clock_that_is_one_percent_fast_or_slow_brings_no_lasting_lag_and_no_missed_turn() -> Outcome {
    for drift in [-0.01, 0.0, 0.01] {
        let (mut sim, [_, player]) = pair(drift);
        let read = |sim: &Sim<Tokens>| {
            let world = sim.world().unwrap();
            world.tick().0
                - world.seats().find(|seat| seat.player == sim.node_id(player)).unwrap().last_input
        };
        let before = read(&sim);
        sim.run_for(ms(120_000))?;
        assert_eq!(read(&sim), before, "one turn for each tick, at a drift of {drift}");
        assert!(input_delay(&mut sim, player) <= NORMAL);
    }
    Ok(())
}

#[test]
fn after_a_freeze_of_three_seconds_there_is_no_burst_of_old_inputs_and_no_lasting_lag() -> Outcome {
    for whole_process in [true, false] {
        let (mut sim, [host, player]) = pair(0.0);
        let place =
            |sim: &Sim<Tokens>| sim.view(host).get(sim.view(player).me().unwrap()).unwrap().at.x;
        sim.input(player, &Keys { walk: Vec2::X * 0.1, ..Keys::default() });
        if whole_process {
            sim.pause(player, ms(3000))
        } else {
            sim.cut(player, host)
        }
        for tick in 0..100 {
            let before = place(&sim);
            sim.run_for(ms(50))?;
            assert!(place(&sim) - before < 0.11);
            if tick == 60 {
                sim.heal();
            }
        }
        assert!(input_delay(&mut sim, player) <= NORMAL);
    }
    Ok(())
}

/// The steps of the other player, who walks steadily, from frame to frame; and how far the scene
/// is behind the newest view, in ticks.
fn watch_walker(jitter_ms: u64) -> (Vec<f32>, f64) {
    let (mut sim, [walker, watcher]) = pair(0.0);
    sim.set_link(
        watcher,
        Conditions { delay: ms(30), jitter: ms(jitter_ms), ..Conditions::default() },
    );
    sim.input(walker, &Keys { walk: Vec2::X * -1.0, ..Keys::default() });
    sim.run_for(ms(2000)).unwrap();
    sim.input(walker, &Keys { walk: Vec2::X * 0.1, ..Keys::default() });
    let (id, mut places, mut behind) = (sim.view(walker).me().unwrap(), Vec::new(), 0.0);
    for frame in 0..1500 {
        let scene = sim.scene(watcher);
        if frame >= 1000 {
            places.push(scene.get(id).and_then(Replicated::position).unwrap().x);
            behind += (sim.world().unwrap().tick().0 as f64 - scene.moment()) / 500.0;
        }
        sim.run_for(ms(10)).unwrap();
    }
    (places.windows(2).map(|pair| pair[1] - pair[0]).collect(), behind)
}

#[test]
fn others_move_evenly_with_a_delay_that_follows_the_jitter() {
    let [(calm, calm_delay), (rough, rough_delay)] = [0, 100].map(watch_walker);
    let even = |steps: &[f32]| steps.iter().filter(|&&step| (step - 0.02).abs() < 0.004).count();
    assert!(even(&calm) == calm.len() && even(&rough) * 100 >= rough.len() * 97);
    assert!(calm_delay < 1.5 && rough_delay > calm_delay + 1.0, "{calm_delay} and {rough_delay}");
}

#[test]
fn a_prediction_repeats_no_event_and_a_takeover_causes_no_jerk() -> Outcome {
    let mut sim = Sim::new(1);
    sim.set_conditions(Conditions { delay: ms(40), ..Conditions::default() });
    let (mut sim, [owner, _, player]) = gather(sim, [50, 45, 0]);
    sim.input(player, &Keys { walk: Vec2::X * 0.1, ..Keys::default() });
    sim.command(player, 7).unwrap();
    let mut places = Vec::new();
    for frame in 0..400 {
        places.extend(sim.scene(player).avatar().map(|me| me.at.x));
        sim.run_for(ms(10))?;
        if frame == 200 {
            sim.crash(owner);
        }
    }
    let steps: Vec<_> = places[50..].windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(steps.iter().all(|step| step.abs() < 0.1), "{steps:?}");
    assert_eq!((sim.take_events(player), sim.takeovers()), (vec![7], 1));
    Ok(())
}

#[test]
fn a_route_that_grows_longer_is_not_taken_for_a_full_link() -> Outcome {
    let (mut sim, [.., far]) = crate::party(1, [50, 45, 40, 0, 0, 0, 0, 0]);
    sim.set_link(far, Conditions { delay: ms(90), ..Conditions::default() });
    sim.run_for(ms(2000))?;
    for _ in 0..200 {
        sim.run_for(ms(50))?;
        assert!(sim.view(far).is_complete(), "after {:?}", sim.elapsed());
    }
    Ok(())
}

#[test]
fn an_outage_is_not_taken_for_a_full_link() -> Outcome {
    for outage_ms in [900, 2000, 5000] {
        let (mut sim, [.., cut]) = crate::party(1, [50, 45, 40, 0, 0, 0, 0, 0]);
        sim.set_link(cut, Conditions { delay: ms(20), loss: 0.1, ..Conditions::default() });
        sim.run_for(ms(2000))?;
        sim.split(&[cut]);
        sim.run_for(ms(outage_ms))?;
        sim.heal();
        for _ in 0..100 {
            sim.run_for(ms(50))?;
            assert!(sim.view(cut).is_complete(), "after {outage_ms} ms");
        }
    }
    Ok(())
}
