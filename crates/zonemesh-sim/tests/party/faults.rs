//! The seeded storms, and proof that their checks can fail.

use crate::tokens::{Rules, Tokens};
use zonemesh::planted::Bug;
use zonemesh_sim::faults;

fn first_violation(bug: Bug) -> &'static str {
    bug.plant();
    let mut outcomes = (0..300).map(|seed| faults::run::<Tokens>(seed, 8, Rules::default()).1);
    outcomes.find_map(Result::err).expect("a violation").guarantee
}

#[test]
fn the_guarantees_hold_through_storms() {
    for (players, seeds) in [(1, 10), (2, 60), (3, 60), (8, 40), (24, 2)] {
        for seed in 0..seeds {
            if let (_, Err(violation)) = faults::run::<Tokens>(seed, players, Rules::default()) {
                panic!("faults::run::<Tokens>({seed}, {players}, ..) replays this: {violation:?}");
            }
        }
    }
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let run = |seed| faults::run::<Tokens>(seed, 5, Rules::default()).0;
    assert_eq!(run(3), run(3));
    assert_ne!(run(3), run(4));
}

#[test]
fn confirming_too_early_is_caught() {
    assert_eq!(first_violation(Bug::ConfirmEarly), "confirmed is safe");
}

#[test]
fn applying_an_input_twice_is_caught() {
    assert_eq!(first_violation(Bug::ApplyInputTwice), "exactly once");
}

#[test]
fn following_a_stale_owner_is_caught() {
    assert_eq!(first_violation(Bug::FollowStaleOwner), "no stale owner");
}
