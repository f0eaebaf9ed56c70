//! Entities that are fixed to others.

use crate::*;
use zonemesh::world::SpaceId;

/// Attaches a prop one metre ahead of the one that has this role.
fn hang(tick: &mut Tick<Stage>, role: u8) {
    let parent = find(tick, role).unwrap();
    tick.attach(parent, Vec2::X);
}

#[test]
fn attachments_follow_through_turns_teleports_and_spaces_in_the_same_tick() {
    struct Train;
    impl Script for Train {
        fn populate(area: &mut Area<Stage>) {
            if area.space() == SpaceId::FIRST {
                _ = [1, 2].map(|role| area.spawn(Prop::new(role, 0.0, 0.0)));
            }
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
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
fn a_detached_entity_stays_behind() {
    struct Dropper;
    impl Script for Dropper {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, 0.0, 0.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            match (me.role, tick.number()) {
                (0, now) => me.go(Vec2::X * now as f32),
                (_, 5) => hang(tick, 0),
                (_, 10) => tick.detach(),
                _ => {}
            }
        }
    }
    assert_eq!(with_role(&stage::<Dropper>(20).0, 1)[0].1.position(), Some(Vec2::X * 10.0));
}

#[test]
fn an_entity_takes_its_place_at_once_on_a_parent_that_it_has_just_spawned() {
    struct Rider;
    impl Script for Rider {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if (me.role, tick.number()) == (0, 5) {
                let horse = tick.spawn(Prop::new(1, 3.0, 0.0));
                tick.attach(horse, Vec2::Y);
            }
        }
    }
    assert_eq!(with_role(&stage::<Rider>(5).0, 0)[0].1.position(), Some(Vec2::new(3.0, 1.0)));
}

#[test]
fn a_chain_that_grows_at_its_root_stops_at_eight_parents() {
    struct Chain;
    impl Script for Chain {
        fn populate(area: &mut Area<Stage>) {
            (1..=10).for_each(|role| _ = area.spawn(Prop::new(role, 0.0, 0.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if (1..10).contains(&me.role) && tick.number() == u64::from(me.role) + 1 {
                hang(tick, me.role + 1);
            }
        }
    }
    let (mut rig, _) = stage::<Chain>(15);
    let ninth = with_role(&rig, 9)[0].0;
    assert!(matches!(&rig.take_faults()[..], [fault] if fault.entity == Some(ninth)));
    assert_eq!(with_role(&rig, 1)[0].1.position(), Some(Vec2::X * 8.0));
}

/// The avatar goes into a cave, where it rides on role 1 and carries role 2, which carries role 3.
/// The cave closes in tick 16, and in that tick the prop with role `LEAVER` walks out.
struct Caver<const LEAVER: u8>;

impl<const LEAVER: u8> Script for Caver<LEAVER> {
    fn populate(area: &mut Area<Stage>) {
        if area.space() != SpaceId::FIRST {
            (1..=4).for_each(|role| _ = area.spawn(Prop::new(role, 0.0, 0.0)));
        }
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
        match (me.role, tick.number()) {
            (0, 5) => {
                let cave = tick.open_space(Vec::new());
                tick.enter(cave);
            }
            (0, 8) => hang(tick, 1),
            (2, 8) => hang(tick, 0),
            (3, 8) => hang(tick, 2),
            (0, 15) => {
                let cave = tick.space();
                tick.close_space(cave);
            }
            (role, 16) if role == LEAVER => _ = tick.enter(SpaceId::FIRST),
            _ => {}
        }
    }
}

fn survivors<S: Script>() -> Vec<u8> {
    let (rig, player) = stage::<S>(20);
    let mut roles: Vec<_> = rig.view(player).entities().map(|(_, prop)| prop.role).collect();
    assert_eq!(roles.len(), rig.world().entities().count());
    roles.sort();
    roles
}

#[test]
fn an_evicted_avatar_keeps_what_it_carries_and_loses_what_it_rides() {
    assert_eq!(survivors::<Caver<9>>(), [0, 2, 3]);
}

#[test]
fn a_parent_that_leaves_a_space_as_it_closes_takes_its_children() {
    assert_eq!(survivors::<Caver<1>>(), [0, 1, 2, 3]);
}

#[test]
fn nothing_follows_a_parent_into_a_space_as_it_closes() {
    struct Latecomer;
    impl Script for Latecomer {
        fn populate(area: &mut Area<Stage>) {
            if area.space() != SpaceId::FIRST {
                area.spawn(Prop { place: Place::Everywhere, ..Prop::new(1, 0.0, 0.0) });
            }
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            match (me.role, tick.number()) {
                (0, 5) => {
                    let cave = tick.open_space(Vec::new());
                    tick.enter(cave);
                }
                (0, 6) => {
                    let (parent, _) = tick.globals().next().unwrap();
                    tick.send(parent, 0);
                    tick.enter(SpaceId::FIRST);
                }
                (1, 7) => {
                    let ((avatar, _), cave) = (tick.effects().next().unwrap(), tick.space());
                    me.go(Vec2::X);
                    tick.send(avatar, 0);
                    tick.close_space(cave);
                }
                (0, 8) => tick.effects().for_each(|(parent, _)| tick.attach(parent, Vec2::X)),
                _ => {}
            }
        }
    }
    assert_eq!(survivors::<Latecomer>(), [0]);
}
