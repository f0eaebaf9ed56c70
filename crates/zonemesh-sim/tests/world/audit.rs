//! The utility that finds flaws in a game's rules.

use crate::*;
use std::sync::atomic::{AtomicU32, Ordering};
use zonemesh::stream::View;
use zonemesh::world::{Finding, Random};
use zonemesh_sim::{Bot, audit};

impl Bot for Stage {
    fn play(_: &View<Self>, random: &mut Random) -> u8 {
        random.bits() as u8
    }
}

fn findings<S: Script>() -> Vec<Finding> {
    crate::cast::<S, _>();
    audit::<Stage>(Vec::new(), 1, 60).err().map_or_else(Vec::new, |flaws| flaws.findings)
}

#[test]
fn a_game_that_keeps_state_outside_its_entities_is_caught_with_the_tick_and_field() {
    struct Leaky;
    impl Script for Leaky {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            static COUNTER: AtomicU32 = AtomicU32::new(0);
            if tick.number() >= 9 {
                me.notes = vec![0, COUNTER.fetch_add(1, Ordering::Relaxed)];
            }
        }
    }
    assert!(
        matches!(&findings::<Leaky>()[..], [Finding::NotDeterministic { tick: 9, entity: Some(_), field }] if field == "notes.1")
    );
}

#[test]
fn a_field_whose_changes_keep_rounding_away_is_named_and_one_that_is_only_set_is_not() {
    struct Snail;
    impl Script for Snail {
        fn think(me: &mut Prop, _: &mut Tick<Stage>) {
            me.place = Place::Walking(Vec2::new(1.234, me.position().unwrap().y + 0.004), 0.123);
        }
    }
    assert!(
        matches!(&findings::<Snail>()[..], [Finding::RoundsAway { field, .. }] if field == "place.Walking.0.y")
    );
}
