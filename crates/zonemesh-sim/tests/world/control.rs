//! Players who watch and steer entities other than their avatars.

use crate::*;

#[test]
fn a_player_can_watch_and_steer_another_entity() {
    struct Drone;
    impl Script for Drone {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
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
fn an_entity_can_be_controlled_from_its_spawning_until_it_is_let_go() {
    struct Pilot;
    impl Script for Pilot {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            let is_driven = me.role == 1 && tick.input().is_some();
            if is_driven || tick.controlled().is_some_and(|id| Some(id) == find(tick, 1)) {
                me.notes.push(tick.number() as u32);
            }
            match (me.role, tick.number()) {
                (0, 5) => {
                    let drone = tick.spawn(Prop::new(1, 0.0, 0.0));
                    tick.control(Some(drone));
                }
                (0, 8) => tick.control(None),
                _ => {}
            }
        }
    }
    let (rig, _) = stage::<Pilot>(12);
    assert_eq!([0, 1].map(|role| with_role(&rig, role).remove(0).1.notes), [[6, 7, 8]; 2]);
}

#[test]
fn a_vehicle_that_dozes_off_as_it_is_boarded_gets_the_input() {
    struct Cart;
    impl Script for Cart {
        fn populate(area: &mut Area<Stage>) {
            // Its cell comes after the avatar's, and so does its order to sleep.
            area.spawn(Prop::new(1, 0.0, 30.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            match (me.role, tick.number()) {
                (0, 5) => {
                    let cart = find(tick, 1);
                    tick.control(cart);
                }
                (1, 5) => tick.sleep(),
                (1, now) => me.notes.extend(tick.input().map(|_| now as u32)),
                _ => {}
            }
        }
    }
    assert_eq!(with_role(&stage::<Cart>(8).0, 1)[0].1.notes, [6, 7, 8]);
}

#[test]
fn control_ends_when_a_closing_space_destroys_the_vehicle() {
    struct Wreck;
    impl Script for Wreck {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            let here = tick.space();
            match (me.role, tick.number()) {
                (0, 5) => {
                    let cave = tick.open_space(Vec::new());
                    tick.enter(cave);
                }
                (0, 6) => _ = tick.spawn(Prop::new(1, 0.0, 0.0)),
                (0, 7) => {
                    let cart = find(tick, 1);
                    tick.control(cart);
                }
                (0, 9) => tick.close_space(here),
                _ => {}
            }
            me.notes.extend(tick.controlled().map(|_| tick.number() as u32));
        }
    }
    assert_eq!(with_role(&stage::<Wreck>(14).0, 0)[0].1.notes, [8, 9, 10]);
}

#[test]
fn a_newcomer_doesnt_inherit_the_camera_of_a_player_who_leaves_in_the_same_tick() {
    struct Voyeur;
    impl Script for Voyeur {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, 0.0, 0.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if me.secret == 1 {
                let prop = find(tick, 1);
                tick.watch(prop);
            }
        }
    }
    for gap in 0..4 {
        let (mut rig, _) = stage::<Voyeur>(0);
        let watcher = join_with(&mut rig, 1);
        run(&mut rig, 6);
        assert_ne!(rig.view(watcher).eye(), rig.view(watcher).me());
        let newcomer = join_with(&mut rig, 0);
        run(&mut rig, gap);
        rig.leave(watcher);
        run(&mut rig, 6);
        let view = rig.view(newcomer);
        assert!(view.me().is_some() && view.eye() == view.me(), "gap {gap}");
    }
}
