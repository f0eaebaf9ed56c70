//! Places the players of a graph for drawing, by Fruchterman and Reingold's method: all push each
//! other away, and links pull. A link's natural length is 1.

use zonemesh::Vec2;
use zonemesh::sim::election::Links;

const ROUNDS: usize = 300;
/// Bounds the work, which grows with the square of the players: a large graph gets fewer rounds.
const MAX_PUSHES: usize = 500_000_000;
/// Keeps islands from drifting apart.
const GRAVITY: f32 = 0.5;
/// Successive points at this angle fill a disc evenly.
const GOLDEN_ANGLE: f32 = 2.399_963;

pub fn arrange(players: usize, links: &Links) -> Vec<Vec2> {
    let on_spiral = |nth: usize| Vec2::from_angle(nth as f32 * GOLDEN_ANGLE) * (nth as f32).sqrt();
    let mut places: Vec<_> = (0..players).map(on_spiral).collect();
    let rounds = ROUNDS.min(MAX_PUSHES / (players * players).max(1));
    for round in 0..rounds {
        let cooling = 1.0 - round as f32 / rounds as f32;
        let longest_step = (players as f32).sqrt() / 4.0 * cooling * cooling;
        for player in 0..players {
            let here = places[player];
            let push = |there: &Vec2| (here - *there) / here.distance_squared(*there).max(1e-4);
            let pull = |&other: &usize| (places[other] - here) * here.distance(places[other]);
            let force = places.iter().map(push).sum::<Vec2>()
                + links.of(player).iter().map(pull).sum::<Vec2>()
                - here * GRAVITY;
            places[player] += force.clamp_length_max(longest_step);
        }
    }
    places
}
