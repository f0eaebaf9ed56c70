//! The election in moving meshes, on a few seeds. `docs/election.md` has the full figures.

mod mobility;

use std::time::Duration;
use zonemesh_sim::election::{Graph, Links, Mesh, Outcome, Rule, Trial};
use zonemesh_sim::mobility::Scenario;

fn run(rule: Rule, loss: f32, mesh: &Mesh, seed: u64) -> Outcome {
    Trial { rule, loss, duration: Duration::from_secs(200) }.run(mesh, seed)
}

#[test]
fn cover_covers_more_of_the_time_than_the_papers_rule_with_fewer_servers() {
    for loss in [0.0, 0.3] {
        let [cover, paper] = [Rule::Cover, Rule::PAPER_IMPROVED].map(|rule| {
            Scenario::ALL.map(|scenario| run(rule, loss, &Mesh::Scenario(scenario), 1))
        });
        let sum = |all: &[Outcome], of: fn(&Outcome) -> f64| all.iter().map(of).sum::<f64>();
        assert!(sum(&cover, |it| it.servers_mean) < 0.9 * sum(&paper, |it| it.servers_mean));
        let one_hop = |all| sum(all, |it| it.one_hop.unwrap()) / 6.0;
        assert!(one_hop(&cover) > one_hop(&paper).max(0.99), "{}", one_hop(&cover));
        assert!(sum(&cover, |it| it.startup_s.unwrap()) / 6.0 < 1.7);
        assert!(cover.iter().all(|it| it.busiest_beacons_per_s <= 2.0));
    }
}

#[test]
fn a_seed_repeats_a_run() {
    let run = |seed| run(Rule::Cover, 0.1, &Mesh::Scenario(Scenario::STRESS10), seed);
    assert_eq!(run(7), run(7));
    assert_ne!(run(7), run(8));
}

#[test]
fn cover_is_measured_over_the_players_that_could_have_a_server() {
    // A row of three, a pair, a pair of weight zero, and a player alone.
    let weights = [10, 20, 30, 40, 50, 0, 0, 60].map(Some).to_vec();
    let links = Links::new(weights.len(), [(0, 1), (1, 2), (3, 4), (5, 6), (1, 0), (7, 7)]);
    let mesh = Mesh::Graph(Graph { weights, links });
    let paper = run(Rule::PAPER_IMPROVED, 0.0, &mesh, 1);
    assert_eq!((paper.servers_start, paper.servers, paper.uncovered), (1, vec![1], vec![3, 4]));
    assert_eq!((paper.one_hop, paper.two_hops), (Some(0.6), Some(0.6)));
    let cover = run(Rule::Cover, 0.0, &mesh, 1);
    assert_eq!((cover.servers, cover.one_hop), (vec![1, 4], Some(1.0)));
}
