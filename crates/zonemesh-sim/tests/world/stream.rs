//! What players see, and what is sent for it.

use crate::*;
use std::collections::BTreeMap;
use std::time::Duration;
use zonemesh::stream::Departure;
use zonemesh_sim::Conditions;

/// Everything that can happen to an entity, at random.
struct Bedlam;

impl Script for Bedlam {
    fn populate(area: &mut Area<Stage>) {
        for _ in 0..300 {
            let at = area.random().point(-90.0..90.0);
            area.spawn(Prop::new(1, at.x, at.y));
        }
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
        let (at, random) = (me.position().unwrap_or_default(), tick.random());
        let (near, angle) =
            (at + random.direction() * random.range(0.0..3.0), random.range(-9.0..9.0));
        match random.below(200) {
            0 => me.go(random.point(-90.0..90.0)),
            1 => me.place = Place::Everywhere,
            2..=9 => me.place = Place::Flying(Vec3::new(near.x, angle, near.y)),
            10..=29 => me.place = Place::Limping(near, angle),
            30..=99 => me.place = Place::Walking(near, angle),
            100..=104 => me.notes.push(random.below(1000)),
            105..=109 => me.notes.clear(),
            110..=119 => me.secret = random.bits(),
            120 => tick.despawn(),
            121 if me.role == 1 => _ = tick.spawn(me.clone()),
            _ => {}
        }
    }
}

#[test]
fn every_view_is_one_tick_exactly_under_loss_duplication_and_reordering() {
    for seed in 0..8 {
        let mut rig = crate::rig::<Bedlam>(seed);
        let (share, jitter) = (seed as f32 / 20.0, Duration::from_millis(30 * seed));
        rig.set_conditions(Conditions {
            loss: share,
            duplication: share,
            reordering: share,
            jitter,
            ..Conditions::default()
        });
        let players = [(); 4].map(|()| rig.join(Profile::default()));
        let mut history = vec![BTreeMap::new()];
        for _ in 0..300 {
            rig.step();
            history.push(rig.world().entities().map(|(id, prop)| (id, prop.clone())).collect());
            for view in players.map(|player| rig.view(player)) {
                if !view.is_complete() {
                    continue;
                }
                let truth = &history[view.tick() as usize];
                let eye = view.avatar().and_then(Prop::position);
                let distance = |prop: &Prop| {
                    prop.position().map_or(0.0, |at| eye.map_or(f32::MAX, |eye| eye.distance(at)))
                };
                for (id, prop) in view.entities() {
                    let secret = if Some(id) == view.me() { truth[&id].secret } else { 0 };
                    assert_eq!(*prop, Prop { secret, ..truth[&id].clone() }, "seed {seed}");
                    assert!(distance(prop) <= 1.5 * RADIUS);
                }
                assert!(
                    truth
                        .iter()
                        .all(|(id, prop)| distance(prop) > RADIUS || view.get(*id).is_some())
                );
            }
        }
        assert!(players.iter().all(|&player| rig.view(player).tick() > 230), "seed {seed}");
    }
}

struct Still;

impl Script for Still {
    fn think(me: &mut Prop, _: &mut Tick<Stage>) {
        me.secret = me.secret.wrapping_mul(31);
    }
}

/// All that is sent to a player who shares the world with one whose secret is `secret`.
fn sent_beside(secret: u64) -> Vec<Vec<u8>> {
    let (mut rig, watcher) = stage::<Still>(3);
    let keeper = join_with(&mut rig, secret);
    let sent = sent_in(&mut rig, watcher, 6);
    assert_eq!(rig.view(keeper).avatar().unwrap().secret != 0, secret != 0);
    sent
}

#[test]
fn what_a_player_is_sent_does_not_depend_on_anothers_private_fields() {
    assert_eq!(sent_beside(0), sent_beside(0xdead_beef));
}

#[test]
fn frames_keep_their_bytes() {
    let hex = |bytes: &Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    assert_eq!(
        sent_beside(0).iter().map(hex).collect::<Vec<_>>().join(" "),
        "2900d8ff520002 2900d9ff80 2900daff506a008010 2900dbff80 2900dcff80 2900ddff80"
    );
}

#[test]
fn an_entity_that_hovers_at_the_edge_of_a_view_does_not_flicker() {
    struct Moth;
    impl Script for Moth {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, RADIUS + 0.3, 0.0));
        }

        /// The edge of the view is also the border of a cell, and both sides sway across it.
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            let sway = tick.random().point(-0.25..0.25);
            me.go(Vec2::new(f32::from(me.role) * RADIUS, 0.0) + sway);
        }
    }
    let (mut rig, player) = stage::<Moth>(2);
    let mut seen = Vec::new();
    for _ in 0..200 {
        rig.step();
        seen.push(rig.view(player).entities().len() == 2);
    }
    assert!(seen.is_sorted() && seen[20] && rig.take_gone(player).is_empty());
}

#[test]
fn a_view_tells_leaving_from_being_destroyed() {
    struct Exits;
    impl Script for Exits {
        fn populate(area: &mut Area<Stage>) {
            _ = [1, 2, 3].map(|role| area.spawn(Prop::new(role, 0.0, 0.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            match (tick.number(), me.role) {
                (6, 1) => me.go(Vec2::new(500.0, 0.0)),
                (6, 2) => tick.despawn(),
                (6, 3) => me.go(Vec2::new(-30.0, 0.0)),
                _ => {}
            }
        }
    }
    let (mut rig, player) = stage::<Exits>(5);
    let [walker, victim] = [1, 2].map(|role| with_role(&rig, role)[0].0);
    rig.step();
    assert_eq!(
        rig.take_gone(player),
        [(walker, Departure::OutOfView), (victim, Departure::Destroyed)]
    );
}

#[test]
fn steady_motion_costs_a_few_bits_and_rest_none() {
    struct Parade;
    impl Script for Parade {
        fn populate(area: &mut Area<Stage>) {
            (0..200).for_each(|n| _ = area.spawn(Prop::new(1 + n % 2, 1.0, f32::from(n) / 25.0)));
        }

        fn think(me: &mut Prop, _: &mut Tick<Stage>) {
            let pace = if me.role == 1 { 0.25 } else { 0.0 };
            me.go(me.position().unwrap() + Vec2::X * pace);
        }
    }
    let (mut rig, _) = stage::<Parade>(10);
    rig.take_traffic();
    rig.step();
    assert!(rig.take_traffic().0.bytes <= 100 * 3 / 8 + 8);
}

#[test]
fn a_player_that_was_cut_off_for_a_while_starts_afresh() {
    let (mut rig, player) = stage::<Bedlam>(10);
    for (loss, ticks) in [(1.0, 100), (0.0, 12)] {
        rig.set_conditions(Conditions { loss, ..Conditions::default() });
        (0..ticks).for_each(|_| rig.step());
    }
    assert_eq!(rig.view(player).tick(), rig.world().tick().0);
}
