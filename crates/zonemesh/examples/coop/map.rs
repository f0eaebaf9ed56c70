//! A space's static map, and the paths through it.

use std::collections::VecDeque;
use zonemesh::{Random, Replicated, Vec2};

/// Tiles are a metre square.
pub const SIDE: usize = 21;
pub const ENTRANCE: Vec2 = Vec2::splat(1.5);
pub const FAR_CORNER: Vec2 = Vec2::splat(SIDE as f32 - 1.5);

/// The setup of a space. The lobby has no walls.
#[derive(Clone, Default, Replicated)]
pub struct Map {
    walls: Vec<bool>,
}

fn tile_at(at: Vec2) -> Option<usize> {
    let inside = at.min_element() >= 0.0 && at.max_element() < SIDE as f32;
    inside.then(|| at.y as usize * SIDE + at.x as usize)
}

fn centre(tile: usize) -> Vec2 {
    Vec2::new((tile % SIDE) as f32, (tile / SIDE) as f32) + 0.5
}

impl Map {
    /// Rows of wall, each with two doors, so every tile of floor can be reached.
    pub fn dungeon(random: &mut Random) -> Self {
        let mut walls = vec![false; SIDE * SIDE];
        for row in walls.chunks_mut(SIDE).skip(4).step_by(4).take(4) {
            row.fill(true);
            (0..2).for_each(|_| row[random.below(SIDE as u32) as usize] = false);
        }
        Self { walls }
    }

    pub fn is_lobby(&self) -> bool {
        self.walls.is_empty()
    }

    pub fn is_floor(&self, at: Vec2) -> bool {
        tile_at(at).is_some_and(|tile| self.walls.get(tile) != Some(&true))
    }

    /// Takes a step, sliding along walls.
    pub fn walk(&self, from: Vec2, step: Vec2) -> Vec2 {
        let tries = [step, step.with_y(0.0), step.with_x(0.0)].map(|step| from + step);
        tries.into_iter().find(|&to| self.is_floor(to)).unwrap_or(from)
    }

    /// For each tile, the neighbour that lies on a shortest path to `goal`.
    fn ways_to(&self, goal: usize) -> Vec<Option<u16>> {
        let (mut ways, mut frontier) = (vec![None; SIDE * SIDE], VecDeque::from([goal]));
        while let Some(tile) = frontier.pop_front() {
            let around = [Vec2::X, -Vec2::X, Vec2::Y, -Vec2::Y].map(|step| centre(tile) + step);
            for next in around.into_iter().filter(|&at| self.is_floor(at)).filter_map(tile_at) {
                if next != goal && ways[next].is_none() {
                    ways[next] = Some(tile as u16);
                    frontier.push_back(next);
                }
            }
        }
        ways
    }

    /// Which way to go, worked out on the spot.
    pub fn heading(&self, from: Vec2, to: Vec2) -> Vec2 {
        tile_at(to).map_or(Vec2::ZERO, |goal| heading(&self.ways_to(goal), from, to))
    }
}

fn heading(ways: &[Option<u16>], from: Vec2, to: Vec2) -> Vec2 {
    let next = tile_at(from).and_then(|tile| ways[tile]).map_or(to, |tile| centre(tile.into()));
    (next - from).normalize_or_zero()
}

/// The way from every tile to every other. Each host works it out once from the map.
pub struct Paths(Vec<Vec<Option<u16>>>);

impl Paths {
    pub fn new(map: &Map) -> Self {
        Self((0..map.walls.len()).map(|goal| map.ways_to(goal)).collect())
    }

    pub fn heading(&self, from: Vec2, to: Vec2) -> Vec2 {
        tile_at(to)
            .and_then(|goal| self.0.get(goal))
            .map_or(Vec2::ZERO, |ways| heading(ways, from, to))
    }
}
