//! Spaces, attachments, sleep, cameras, commands and maps.

use crate::*;
use zonemesh::world::{Audience, SpaceId};
use zonemesh::zone::NotSent;

const MAP_BYTES: usize = 30_000;

/// The avatar opens a space and goes in every 20 ticks, and closes it 10 ticks later.
struct Delver;

impl Script for Delver {
    fn populate(area: &mut Area<Stage<Self>>) {
        let role = if area.space() == SpaceId::FIRST { 1 } else { 2 };
        area.spawn(Prop::new(role, 1.0, 1.0));
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage<Self>>) {
        match (me.role, tick.number() % 20, tick.space()) {
            (0, 5, _) => {
                let cave = tick.open_space(vec![7; MAP_BYTES]);
                assert!(tick.enter(cave));
            }
            (0, 15, cave) => tick.close_space(cave),
            (0, ..) => me.notes = tick.near(RADIUS).map(|(_, other)| other.role.into()).collect(),
            _ => tick.sleep(),
        }
    }
}

#[test]
fn a_space_is_a_world_apart_and_leaves_nothing_when_it_closes() {
    let (mut rig, player) = stage::<Delver>(0);
    let mut caves = Vec::new();
    for _ in 0..50 {
        for role in [2, 1] {
            run(&mut rig, 10);
            let view = rig.view(player);
            assert_eq!((view.entities().len(), seen(&rig, player, role).len()), (2, 1));
            assert_eq!(view.avatar().unwrap().notes, [u32::from(role)]);
            assert_eq!(view.setup().unwrap().len(), if role == 2 { MAP_BYTES } else { 0 });
            caves.extend((role == 2).then(|| view.space()));
        }
        assert_eq!((rig.world().spaces().count(), rig.world().entities().count()), (1, 2));
    }
    assert!(caves.is_sorted_by(|a, b| a < b) && rig.take_faults().is_empty());
}

#[test]
fn a_map_is_sent_once() {
    let (mut rig, _) = stage::<Delver>(200);
    assert!((MAP_BYTES..MAP_BYTES * 5 / 4).contains(&(rig.take_traffic().0.bytes as usize)));
}

#[test]
fn attachments_follow_through_turns_teleports_and_spaces_in_the_same_tick() {
    struct Train;
    impl Script for Train {
        fn populate(area: &mut Area<Stage<Self>>) {
            if area.space() == SpaceId::FIRST {
                _ = [1, 2].map(|role| area.spawn(Prop::new(role, 0.0, 0.0)));
            }
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage<Self>>) {
            let ahead = tick.near(RADIUS).find(|(_, other)| other.role + 1 == me.role);
            match (ahead, tick.number()) {
                (Some((parent, _)), _) => {
                    tick.attach(parent, Vec2::NEG_X);
                    tick.sleep();
                }
                (None, 10) => {
                    me.place = Place::Walking(Vec2::new(900.0, 0.0), std::f32::consts::FRAC_PI_2)
                }
                (None, 11) => {
                    let space = tick.open_space(Vec::new());
                    tick.enter(space);
                }
                _ => {}
            }
        }
    }
    let (mut rig, player) = stage::<Train>(9);
    for _ in 10..=11 {
        rig.step();
        assert_eq!(seen(&rig, player, 1)[0].position(), Some(Vec2::new(900.0, -1.0)));
        assert_eq!(seen(&rig, player, 2)[0].position(), Some(Vec2::new(899.0, -1.0)));
    }
    assert_ne!(rig.view(player).space(), SpaceId::FIRST);
}

#[test]
fn a_sleeper_thinks_only_when_its_time_or_an_effect_comes() {
    struct Dozy;
    impl Script for Dozy {
        fn populate(area: &mut Area<Stage<Self>>) {
            area.spawn(Prop::new(1, 0.0, 0.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage<Self>>) {
            if me.role == 1 {
                me.notes.push(tick.number() as u32);
                tick.sleep_for(10);
            } else if tick.number() == 15 {
                tick.near(1.0).for_each(|(id, _)| tick.send(id, 0));
            }
        }
    }
    assert_eq!(with_role(&stage::<Dozy>(40).0, 1)[0].1.notes, [2, 12, 16, 26, 36]);
}

#[test]
fn a_player_can_watch_and_steer_another_entity() {
    struct Drone;
    impl Script for Drone {
        fn think(me: &mut Prop, tick: &mut Tick<Stage<Self>>) {
            match (me.role, tick.number()) {
                (0, 4) => {
                    _ = [1, 2]
                        .map(|role| tick.spawn(Prop { secret: 5, ..Prop::new(role, 0.0, 0.0) }))
                }
                (0, 6) => {
                    let drone = tick.near(1.0).find(|(_, other)| other.role == 1).map(|(id, _)| id);
                    tick.control(drone);
                    tick.watch(drone);
                }
                (1, 60) => tick.despawn(),
                (1, _) => {
                    me.go(me.position().unwrap() + Vec2::X * f32::from(*tick.input().unwrap_or(&0)))
                }
                _ => {}
            }
        }
    }
    let (mut rig, player) = stage::<Drone>(8);
    rig.intent(player).unwrap().input(5);
    run(&mut rig, 40);
    let (view, (id, drone)) = (rig.view(player), with_role(&rig, 1).remove(0));
    assert!(
        drone.position().unwrap().x > 150.0
            && view.eye() == Some(id)
            && view.get(id) == Some(&drone)
    );
    assert!(view.avatar().is_some() && seen(&rig, player, 2).is_empty());
    run(&mut rig, 20);
    assert!(rig.view(player).eye() == view.me() && seen(&rig, player, 2).len() == 1);
}

#[test]
fn a_flood_of_commands_is_refused_at_its_source_and_delays_no_other_player() {
    struct Echo;
    impl Script for Echo {
        fn think(me: &mut Prop, tick: &mut Tick<Stage<Self>>) {
            let to = Audience::Player(tick.id());
            tick.commands().for_each(|command| tick.emit(to, command[0].into()));
            me.notes = vec![tick.commands().count() as u32];
        }
    }
    let (mut rig, flooder) = stage::<Echo>(0);
    let quiet = rig.join(Profile::default());
    run(&mut rig, 5);
    assert_eq!(
        rig.intent(flooder).unwrap().command(vec![0; 600]),
        Err(NotSent::TooLarge { bytes: 602 })
    );
    let mut accepted = 0;
    for tick in 0..200 {
        let intent = rig.intent(flooder).unwrap();
        accepted += (0..1000).filter(|_| intent.command(vec![1]).is_ok()).count();
        assert_eq!(intent.command(vec![1]), Err(NotSent::TooMany));
        rig.intent(quiet).unwrap().command(vec![tick]).unwrap();
        rig.step();
        assert!(rig.view(flooder).avatar().unwrap().notes[0] <= 8);
    }
    assert!(rig.take_events(quiet).into_iter().eq(0..198) && accepted <= 256 + 64 * 11);
    run(&mut rig, 100);
    assert_eq!(rig.take_events(flooder).len(), accepted);
}

#[test]
fn a_position_beyond_the_world_is_held_at_its_edge_and_an_oversized_change_is_undone() {
    struct Excess;
    impl Script for Excess {
        fn think(me: &mut Prop, tick: &mut Tick<Stage<Self>>) {
            match (me.secret, tick.number()) {
                (1, 6) => me.go(Vec2::new(1e30, -1e30)),
                (1, 8) => me.notes = vec![u32::MAX; 300_000],
                _ => {}
            }
        }
    }
    let (mut rig, other) = stage::<Excess>(0);
    let player = join_with(&mut rig, 1);
    run(&mut rig, 10);
    let avatar = rig.view(player).avatar().cloned().unwrap();
    assert_eq!(
        (avatar.position(), avatar.notes.len()),
        (Some(Vec2::new(21_474_836.0, -21_474_836.0)), 0)
    );
    assert!(
        matches!(&rig.take_faults()[..], [fault] if fault.tick == 8 && fault.message.contains("1 MiB"))
    );
    assert_eq!((rig.view(other).tick(), rig.view(other).entities().len()), (10, 1));
}
