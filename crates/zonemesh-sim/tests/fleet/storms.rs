//! The seeded storms, and proof that their checks can fail.

use crate::realm::{Map, Realm};
use zonemesh::planted::Bug;
use zonemesh_sim::fleet::storm;

fn first_violation(bug: Bug) -> &'static str {
    bug.plant();
    let mut outcomes = (0..300).map(|seed| storm::<Realm>(seed, 8, Map::Overworld).1);
    outcomes.find_map(Result::err).expect("a violation").guarantee
}

#[test]
fn the_guarantees_hold_through_storms() {
    for (players, seeds) in [(1, 10), (3, 20), (8, 30), (24, 2)] {
        for seed in 0..seeds {
            if let (_, Err(violation)) = storm::<Realm>(seed, players, Map::Overworld) {
                panic!("storm::<Realm>({seed}, {players}, ..) replays this: {violation:?}");
            }
        }
    }
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let run = |seed| storm::<Realm>(seed, 5, Map::Overworld).0;
    assert_eq!(run(3), run(3));
    assert_ne!(run(3), run(4));
}

#[test]
fn taking_a_parcel_twice_is_caught() {
    assert!(
        ["exactly once", "the game's own check"].contains(&first_violation(Bug::TakeParcelTwice))
    );
}

#[test]
fn letting_a_parcel_go_before_it_is_confirmed_is_caught() {
    assert!(
        ["exactly once", "the game's own check"].contains(&first_violation(Bug::SendParcelEarly))
    );
}

#[test]
fn confirming_without_a_standby_that_the_store_lists_is_caught() {
    assert!(
        ["one owner", "confirmed is safe"].contains(&first_violation(Bug::StrikeWithoutArbiter))
    );
}
