//! Gateways that feed gateways.

use crate::mesh::on_mesh;
use crate::tokens::Tokens;
use crate::{Outcome, longest_wait, ms};
use zonemesh_sim::{PlayerNo, Sim};

const HUBS: [PlayerNo; 3] = [PlayerNo(4), PlayerNo(8), PlayerNo(12)];
const FARTHEST: [PlayerNo; 2] = [PlayerNo(13), PlayerNo(14)];

/// The hosts 0, 1 and 2 hear each other. From them a chain leads through hubs with two leaves each.
fn chain(seed: u64) -> Sim<Tokens> {
    let (mut links, mut weights) = (vec![(0, 1), (0, 2), (1, 2)], vec![90, 80, 75]);
    for PlayerNo(hub) in HUBS {
        links.extend([(hub - 4, hub - 1), (hub - 1, hub), (hub, hub + 1), (hub, hub + 2)]);
        weights.extend([0, 50, 0, 0]);
    }
    let mut sim = on_mesh(Sim::new(seed), &links, &weights);
    sim.run_for(ms(5000)).unwrap();
    sim
}

fn parents(sim: &Sim<Tokens>) -> [Option<PlayerNo>; 3] {
    HUBS.map(|hub| sim.parent_of(hub))
}

#[test]
fn each_gateway_of_a_chain_is_fed_by_the_one_before_and_no_view_is_late() {
    let mut sim = chain(1);
    let everyone: Vec<_> = sim.players().collect();
    for _ in 0..10 {
        assert!(longest_wait(&mut sim, &everyone, ms(2000)) < ms(60));
        assert_eq!(parents(&sim), [None, Some(HUBS[0]), Some(HUBS[1])]);
    }
}

#[test]
fn an_inner_gateway_that_crashes_costs_those_beyond_it_a_moment_and_the_tree_mends() -> Outcome {
    for victim in 0..2 {
        let mut sim = chain(2);
        sim.crash(HUBS[victim]);
        assert!(longest_wait(&mut sim, &FARTHEST, ms(2000)) <= ms(200));
        sim.run_for(ms(12_000))?;
        assert_eq!(sim.parent_of(HUBS[2]), Some(HUBS[1 - victim]));
    }
    Ok(())
}

#[test]
fn a_gateway_leaves_a_parent_that_only_the_owner_still_hears() {
    let mut sim = chain(3);
    sim.cut(HUBS[1], HUBS[2]);
    assert!(longest_wait(&mut sim, &FARTHEST, ms(1000)) <= ms(200));
    assert_ne!(sim.parent_of(HUBS[2]), Some(HUBS[1]));
    assert!(longest_wait(&mut sim, &FARTHEST, ms(5000)) < ms(60));
}
