//! Who is sent what.

use crate::*;
use zonemesh::world::Audience;
use zonemesh_sim::Conditions;

/// Role 1 is hidden while its secret is odd.
fn hide_odd(prop: &Prop) -> Visibility {
    if prop.role == 1 && prop.secret % 2 == 1 { Visibility::HIDDEN } else { Visibility::NEAR }
}

#[test]
fn a_player_is_sent_nothing_about_a_hidden_entity_that_changes_or_is_destroyed() {
    struct Lurker<const BUSY: bool>;
    impl<const BUSY: bool> Script for Lurker<BUSY> {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop { secret: 1, ..Prop::new(1, 2.0, 2.0) });
        }

        fn visibility(prop: &Prop) -> Visibility {
            hide_odd(prop)
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if BUSY && me.role == 1 {
                me.go(tick.random().point(-30.0..30.0));
                me.notes.push(1);
                if tick.number() == 15 {
                    tick.despawn();
                }
            }
        }
    }
    let ((mut idle, player), (mut busy, _)) = (stage::<Lurker<false>>(0), stage::<Lurker<true>>(0));
    assert_eq!(sent_in(&mut idle, player, 20), sent_in(&mut busy, player, 20));
    assert_eq!(
        (idle.view(player).entities().len(), with_role(&idle, 1).len(), with_role(&busy, 1).len()),
        (1, 1, 0)
    );
}

#[test]
fn an_entity_that_is_hidden_and_shown_within_a_round_trip_ends_present_once_and_current() {
    struct Blinker;
    impl Script for Blinker {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, 2.0, 2.0));
        }

        fn visibility(prop: &Prop) -> Visibility {
            hide_odd(prop)
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if me.role == 1 && (20..60).contains(&tick.number()) {
                me.secret += 1;
                me.notes.push(tick.number() as u32);
            }
        }
    }
    for seed in 0..20 {
        let mut rig = crate::rig::<Blinker>(seed);
        rig.set_conditions(Conditions {
            loss: 0.25,
            duplication: 0.2,
            reordering: 0.2,
            ..Conditions::default()
        });
        let player = rig.join(Profile::default());
        run(&mut rig, 120);
        assert_eq!(seen(&rig, player, 1), [Prop { secret: 0, ..with_role(&rig, 1)[0].1.clone() }]);
    }
}

#[test]
fn a_group_sees_its_own_at_any_distance_and_gets_their_private_fields() {
    struct Beacons;
    impl Script for Beacons {
        fn populate(area: &mut Area<Stage>) {
            _ = [(1, 9000.0), (2, 5.0)]
                .map(|(role, x)| area.spawn(Prop { secret: 99, ..Prop::new(role, x, 0.0) }));
        }

        fn visibility(prop: &Prop) -> Visibility {
            match prop.role {
                1 => Visibility::HIDDEN.shown_to(Audience::Group(7)),
                2 => Visibility::NEAR.private_to(Audience::Group(7)),
                _ => Visibility::NEAR,
            }
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.go(me.position().unwrap() + Vec2::Y * 0.25);
            if me.role == 0 && tick.number() == 20 {
                me.secret ^= 7;
            }
            if me.role == 2 && tick.number().is_multiple_of(10) {
                let number = tick.number() as u32;
                tick.emit(Audience::Group(7), number);
            }
        }
    }
    let (mut rig, outsider) = stage::<Beacons>(0);
    let member = join_with(&mut rig, 7);
    // In tick 20 the two swap groups.
    for (inside, outside, events) in [(member, outsider, &[10][..]), (outsider, member, &[20, 30])]
    {
        run(&mut rig, 16);
        let [far, near] = [1, 2].map(|role| with_role(&rig, role).remove(0).1);
        let blank = |prop: &Prop| vec![Prop { secret: 0, ..prop.clone() }];
        assert_eq!([1, 2].map(|role| seen(&rig, inside, role)), [blank(&far), vec![near.clone()]]);
        assert_eq!([1, 2].map(|role| seen(&rig, outside, role)), [vec![], blank(&near)]);
        assert_eq!((&rig.take_events(inside)[..], rig.take_events(outside).len()), (events, 0));
    }
}

#[test]
fn an_id_resolves_again_when_its_entity_returns_and_two_that_name_each_other_appear_together() {
    struct Twins;
    impl Script for Twins {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            match (me.role, tick.number()) {
                (0, 5) => {
                    _ = [(1, -30.0), (2, 30.0)].map(|(role, x)| tick.spawn(Prop::new(role, x, 0.0)))
                }
                (2, 40) => me.go(Vec2::new(500.0, 0.0)),
                (2, 80) => me.go(Vec2::new(30.0, 0.0)),
                _ => {}
            }
        }
    }
    for seed in 0..10 {
        let mut rig = crate::rig::<Twins>(seed);
        let player = rig.join(Profile::default());
        run(&mut rig, 4);
        rig.set_conditions(Conditions { loss: 0.2, ..Conditions::default() });
        let mut states = Vec::new();
        for _ in 0..120 {
            rig.step();
            let ids = [1, 2].map(|role| with_role(&rig, role)[0].0);
            states.push(ids.map(|id| rig.view(player).get(id).is_some()));
        }
        states.retain(|state| *state != [false; 2]);
        states.dedup();
        assert_eq!(states, [[true, true], [true, false], [true, true]]);
    }
}
