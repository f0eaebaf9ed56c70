//! Many entities, large entities and slow links.

use crate::*;
use zonemesh_sim::Conditions;

const SLOW: Option<u32> = Some(64_000);

/// `COUNT` props of role 1 that mill about within `SPREAD` metres, and note the tick as they do.
/// With `GIANT`, role 2 grows to 40 kB in tick 50; role 3 is far and important.
struct Crowd<const COUNT: u32, const SPREAD: u8, const GIANT: bool = false>;

impl<const COUNT: u32, const SPREAD: u8, const GIANT: bool> Script for Crowd<COUNT, SPREAD, GIANT> {
    fn populate(area: &mut Area<Stage>) {
        for _ in 0..COUNT {
            let at = area.random().direction()
                * area.random().range(0.0..1.0).sqrt()
                * f32::from(SPREAD);
            area.spawn(Prop::new(1, at.x + 5.0, at.y + 5.0));
        }
        _ = [(2, 1.0), (3, 35.0)].map(|(role, x)| area.spawn(Prop::new(role, x, 1.0)));
    }

    fn visibility(prop: &Prop) -> Visibility {
        if prop.role == 3 { Visibility::NEAR.important() } else { Visibility::NEAR }
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
        match me.role {
            1 | 3 => me.go(me.position().unwrap() + tick.random().point(-0.04..0.04)),
            2 if GIANT && tick.number() == 50 => {
                me.notes = (0..10_000).map(|_| tick.random().bits() as u32).collect()
            }
            _ => {}
        }
    }
}

/// How many ticks a player's view is behind the owner.
fn lag(rig: &Rig<Stage>, player: PlayerNo) -> u64 {
    rig.world().tick().0 - rig.view(player).tick()
}

#[test]
fn a_thousand_entities_in_one_cell_arrive_exactly() {
    let (rig, player) = stage::<Crowd<1000, 2>>(30);
    let view = rig.view(player);
    assert!(
        view.entities().len() == 1003
            && rig.world().entities().all(|(id, prop)| view.get(id) == Some(prop))
    );
}

#[test]
fn thirty_players_join_two_thousand_objects_at_once_and_one_who_plays_notices_nothing() {
    let (mut rig, first) = stage::<Crowd<2000, 25>>(20);
    let others = [(); 30].map(|()| rig.join(Profile::default()));
    for _ in 0..5 {
        rig.step();
        assert!(lag(&rig, first) == 0 && rig.view(first).is_complete());
    }
    assert!(others.iter().all(|&player| rig.view(player).entities().len() == 2000 + 2 + 31));
}

#[test]
fn an_entity_larger_than_a_packet_arrives_whole_while_the_rest_keeps_moving() {
    for (bits_per_s, within_ticks, most_lag) in [(None, 60, 0), (SLOW, 500, 8)] {
        let (mut rig, player) = stage::<Crowd<20, 3, true>>(0);
        rig.set_link(player, Conditions { bits_per_s, ..Conditions::default() });
        run(&mut rig, 49);
        let mut lengths = Vec::new();
        for _ in 0..within_ticks {
            rig.step();
            let view = rig.view(player);
            let mut others = view.entities().filter(|(_, prop)| prop.role == 1);
            assert!(
                lag(&rig, player) <= most_lag && others.all(|(id, _)| view.age(id) == Some(0)),
                "{}",
                lag(&rig, player)
            );
            lengths.push(seen(&rig, player, 2)[0].notes.len());
        }
        lengths.dedup();
        assert_eq!(
            (lengths, &seen(&rig, player, 2)[0]),
            (vec![0, 10_000], &with_role(&rig, 2)[0].1)
        );
    }
}

#[test]
fn on_a_slow_link_near_and_important_things_come_first_nothing_starves_and_nobody_else_waits() {
    let (mut rig, slow) = stage::<Crowd<600, 30>>(0);
    let fast = rig.join(Profile::default());
    rig.set_link(slow, Conditions { bits_per_s: SLOW, ..Conditions::default() });
    run(&mut rig, 300);
    let mut oldest = 0;
    for _ in 0..600 {
        rig.step();
        let view = rig.view(slow);
        for (id, prop) in view.entities() {
            let age = lag(&rig, slow) + u64::from(view.age(id).unwrap());
            let is_first = prop.role == 3 || prop.position().unwrap().length() < 0.2 * RADIUS;
            assert!(!is_first || age <= 5, "{age} ticks, {} by lag: {prop:?}", lag(&rig, slow));
            oldest = oldest.max(age);
        }
        // One that steps to and fro between two stale cells can be missed by both.
        assert!((598..=604).contains(&view.entities().len()), "{}", view.entities().len());
        assert!(lag(&rig, fast) == 0 && rig.view(fast).is_complete());
    }
    assert!((10..400).contains(&oldest), "{oldest}");

    rig.set_link(slow, Conditions::default());
    run(&mut rig, 300);
    assert!(rig.view(slow).is_complete() && lag(&rig, slow) == 0);
}
