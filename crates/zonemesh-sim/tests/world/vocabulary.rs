//! Sleep, commands, and the limits of an entity.

use crate::*;
use zonemesh::world::Audience;
use zonemesh::zone::NotSent;

#[test]
fn a_sleeper_thinks_only_when_its_time_or_an_effect_comes() {
    struct Dozy;
    impl Script for Dozy {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, 0.0, 0.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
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
fn an_alarm_that_an_exchange_cancelled_never_rings() {
    struct Chest;
    impl Script for Chest {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, 0.0, 0.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if me.role == 1 {
                me.notes.push(tick.number() as u32);
                tick.sleep_for(10);
            } else if tick.number() == 12 {
                tick.exchange(find(tick, 1).unwrap(), 0);
            }
        }

        fn exchange(_: &mut Prop, _: &mut Prop, _: &mut Deal<Stage>) -> bool {
            true
        }
    }
    assert_eq!(with_role(&stage::<Chest>(40).0, 1)[0].1.notes, [2, 12, 13, 23, 33]);
}

#[test]
fn a_flood_of_commands_is_refused_at_its_source_and_delays_no_other_player() {
    struct Echo;
    impl Script for Echo {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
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
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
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
