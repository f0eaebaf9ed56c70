use crate::rules::{Controls, Mode, News, Ping, SOLDIER_RADIUS_M, Shooter, Thing};
use std::time::Duration;
use zonemesh::Random;
use zonemesh::prelude::*;
use zonemesh::sim::{self, Bot, Conditions, PlayerNo, Sim, Violation};

/// A screen of about 72 Hz, which keeps no step with the ticks.
const FRAME: Duration = Duration::from_micros(13_900);

impl Bot for Shooter {
    fn play(view: &View<Self>, random: &mut Random) -> Controls {
        let things = view.entities().map(|(_, thing)| thing);
        view.avatar().map(|me| crate::steer(me, things, view.tick(), random)).unwrap_or_default()
    }

    fn command(_: &View<Self>, random: &mut Random) -> Option<Ping> {
        random.chance(0.01).then_some(Ping(Vec2::ZERO))
    }
}

/// A host, and two enemies who each have a round trip of 150 ms and lose 5% of their datagrams.
fn duel(seed: u64, mode: Mode) -> Result<(Sim<Shooter>, [PlayerNo; 2]), Violation> {
    let mut sim = Sim::new(seed).with_setup(mode);
    sim.add_player_bringing(50, &0_u8);
    let players = [0_u8, 1].map(|team| sim.add_player_bringing(0, &team));
    let (delay, jitter) = (Duration::from_millis(70), Duration::from_millis(10));
    players.iter().for_each(|&player| {
        sim.set_link(player, Conditions { loss: 0.05, delay, jitter, ..Conditions::default() })
    });
    sim.settle()?;
    for _ in 0..200 {
        sim.scene(players[0]);
        sim.run_for(FRAME)?;
    }
    Ok((sim, players))
}

/// The share of shots that hit, of those aimed anywhere across the target as it was drawn. Both
/// players strafe at 6 m/s.
fn hit_rate(lag_compensation: bool) -> Result<f32, Violation> {
    let (mut sim, [shooter, target]) = duel(1, Mode { lag_compensation, rifle_damage: 0 })?;
    let (victim, mut random, mut shots) = (sim.view(target).me().unwrap(), Random::new(1), 0);
    let mut walks = [Vec2::Y; 2];
    for frame in 0..12_000 {
        for (walk, player) in walks.iter_mut().zip([shooter, target]) {
            let side = sim.view(player).avatar().and_then(Thing::position).unwrap().y;
            *walk = if side.abs() > 8.0 {
                Vec2::Y * -side.signum()
            } else if random.chance(0.02) {
                -*walk
            } else {
                *walk
            };
        }
        let scene = sim.scene(shooter);
        let [from, to] = [scene.avatar(), scene.get(victim)]
            .map(|thing| thing.and_then(Thing::position).unwrap());
        let across =
            (to - from).normalize().perp() * random.range(-SOLDIER_RADIUS_M..SOLDIER_RADIUS_M);
        let rifle = (frame % 6 == 0).then_some(to + across);
        shots += u32::from(rifle.is_some());
        sim.input(shooter, &Controls { walk: walks[0], rifle, ..Controls::default() });
        sim.input(target, &Controls { walk: walks[1], ..Controls::default() });
        sim.run_for(FRAME)?;
    }
    sim.run_for(Duration::from_secs(2))?;
    let hits = sim.take_events(shooter).iter().filter(|news| **news == News::Hit).count();
    println!("{hits} of {shots} shots hit, with lag_compensation: {lag_compensation}");
    Ok(hits as f32 / shots as f32)
}

#[test]
fn shots_that_were_on_target_hit_and_without_compensation_most_miss() -> Result<(), Violation> {
    assert!(hit_rate(true)? >= 0.99);
    assert!(hit_rate(false)? < 0.2);
    Ok(())
}

#[test]
fn a_key_moves_the_avatar_in_the_next_frame() -> Result<(), Violation> {
    let (mut sim, [player, _]) = duel(2, Mode::default())?;
    for round in 0..20 {
        let way = if round % 2 == 0 { Vec2::X } else { -Vec2::X };
        let before = sim.scene(player).avatar().and_then(Thing::position).unwrap();
        sim.input(player, &Controls { walk: way, ..Controls::default() });
        sim.run_for(FRAME)?;
        let after = sim.scene(player).avatar().and_then(Thing::position).unwrap();
        assert!((after - before).dot(way) > 0.02, "round {round}: from {before} to {after}");
        sim.input(player, &Controls::default());
        for _ in 0..60 {
            sim.scene(player);
            sim.run_for(FRAME)?;
        }
    }
    Ok(())
}

#[test]
fn a_rocket_appears_at_once_and_flies_on_smoothly_as_the_real_one() -> Result<(), Violation> {
    let (mut sim, [player, _]) = duel(3, Mode::default())?;
    sim.input(player, &Controls { rocket: Some(Vec2::new(-90.0, 0.0)), ..Controls::default() });
    let mut flight = Vec::new();
    for _ in 0..80 {
        let scene = sim.scene(player);
        let rockets: Vec<_> =
            scene.entities().filter(|(_, thing)| matches!(thing, Thing::Rocket(_))).collect();
        let [(id, rocket)] = rockets[..] else { panic!("{} rockets", rockets.len()) };
        flight.push((id, scene.former_id(id), rocket.position().unwrap().x));
        sim.run_for(FRAME)?;
    }
    let ((ghost, ..), (real, former, _)) = (flight[0], flight[79]);
    assert!(real != ghost && former == Some(ghost) && sim.view(player).get(real).is_some());
    assert!(
        flight[3..].windows(2).all(|pair| (0.1..0.5).contains(&(pair[0].2 - pair[1].2))),
        "{flight:?}"
    );
    assert_eq!(
        sim.world().unwrap().entities().filter(|(_, t)| matches!(t, Thing::Rocket(_))).count(),
        1
    );
    Ok(())
}

#[test]
fn the_match_goes_on_through_a_takeover_and_every_kill_is_told_once() -> Result<(), Violation> {
    let mut sim = Sim::<Shooter>::new(1).with_bots();
    let [host, .., witness] = [(50, 0_u8), (45, 1), (40, 0), (0, 1)]
        .map(|(weight, team)| sim.add_player_bringing(weight, &team));
    sim.run_for(Duration::from_secs(15))?;
    let mut news = sim.take_events(witness);
    sim.crash(host);
    sim.run_for(Duration::from_secs(20))?;
    let before = news.len();
    news.extend(sim.take_events(witness));
    let totals = |news: &[News]| -> Vec<u32> {
        news.iter()
            .filter_map(|n| {
                if let News::Kill { score, .. } = n { Some(score[0] + score[1]) } else { None }
            })
            .collect()
    };
    assert!(totals(&news).into_iter().eq(1..=totals(&news).len() as u32));
    assert!(
        !totals(&news[..before]).is_empty()
            && !totals(&news[before..]).is_empty()
            && sim.takeovers() == 1
    );
    Ok(())
}

#[test]
fn the_rules_are_sound_and_hold_through_storms() -> Result<(), Violation> {
    sim::audit::<Shooter>(Mode::default(), 4, 900).unwrap();
    (0..4).try_for_each(|seed| sim::faults::run::<Shooter>(seed, 5, Mode::default()).1)
}
