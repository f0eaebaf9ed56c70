//! Who the players are, and who hears whom at each moment.

use crate::mobility::{Movement, Scenario};
use std::borrow::Cow;
use std::time::Duration;
use zonemesh_core::Vec2;
use zonemesh_core::hosting::party::MAX_WEIGHT;
use zonemesh_core::world::Random;

/// Where an election takes place.
#[derive(Clone, Debug)]
pub enum Mesh {
    /// Each seed gives other paths.
    Scenario(Scenario),
    /// Every node plays.
    Movement {
        /// The same in every run.
        movement: Movement,
        /// Two nodes hear each other up to this far apart.
        range_m: f32,
    },
    /// Nothing moves.
    Graph(Graph),
}

/// Players with fixed links.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// One for each player. Where there is none, it is drawn from the seed.
    pub weights: Vec<Option<u8>>,
    /// For as many players.
    pub links: Links,
}

/// Links that work both ways, between players numbered from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Links(Vec<Vec<usize>>);

impl Links {
    /// Repeated links count once, and one from a player to itself not at all.
    ///
    /// # Panics
    /// If a pair has a number that is no player's.
    pub fn new(players: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut links = Self(vec![Vec::new(); players]);
        pairs.into_iter().filter(|(a, b)| a != b).for_each(|(a, b)| links.add(a, b));
        for neighbours in &mut links.0 {
            neighbours.sort_unstable();
            neighbours.dedup();
        }
        links
    }

    fn add(&mut self, a: usize, b: usize) {
        self.0[a].push(b);
        self.0[b].push(a);
    }

    /// A player's neighbours, in order.
    pub fn of(&self, player: usize) -> &[usize] {
        &self.0[player]
    }

    /// Each link once.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let ends = self.0.iter().enumerate().flat_map(|(a, to)| to.iter().map(move |&b| (a, b)));
        ends.filter(|(a, b)| a < b)
    }
}

impl Mesh {
    /// How many nodes play.
    pub fn players(&self) -> usize {
        match self {
            Self::Scenario(scenario) => scenario.players,
            Self::Movement { movement, .. } => movement.nodes(),
            Self::Graph(graph) => graph.weights.len(),
        }
    }

    pub(super) fn weights(&self, random: &mut Random) -> Vec<u8> {
        let given = |player: usize| match self {
            Self::Graph(graph) => graph.weights[player],
            _ => None,
        };
        let mut draw = || random.below(u32::from(MAX_WEIGHT) + 1) as u8;
        (0..self.players()).map(|player| given(player).unwrap_or_else(&mut draw)).collect()
    }

    pub(super) fn terrain(&self, seed: u64, duration: Duration) -> Terrain<'_> {
        let unlinked = Links::new(self.players(), []);
        let (links, motion) = match self {
            Self::Scenario(it) => {
                (unlinked, Some((Cow::Owned(it.movement(seed, duration)), it.range_m)))
            }
            Self::Movement { movement, range_m } => {
                (unlinked, Some((Cow::Borrowed(movement), *range_m)))
            }
            Self::Graph(graph) => (graph.links.clone(), None),
        };
        Terrain { links, positions: Vec::new(), motion }
    }
}

/// A mesh at one moment of one run.
pub(super) struct Terrain<'a> {
    pub links: Links,
    /// Of the players and then the supporting nodes. A graph has none.
    pub positions: Vec<Vec2>,
    motion: Option<(Cow<'a, Movement>, f32)>,
}

impl Terrain<'_> {
    pub fn move_to(&mut self, at: Duration) {
        let Some((movement, range_m)) = &self.motion else { return };
        self.positions = movement.positions(at);
        self.links.0.iter_mut().for_each(Vec::clear);
        for (a, here) in self.positions[..self.links.0.len()].iter().enumerate() {
            for (b, there) in self.positions[..a].iter().enumerate() {
                if here.distance_squared(*there) <= range_m * range_m {
                    self.links.add(a, b);
                }
            }
        }
    }
}
