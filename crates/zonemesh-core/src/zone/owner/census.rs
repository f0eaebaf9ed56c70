//! Where in a zone its work is, for the balancer.

use super::Owner;
use crate::Replicated;
use crate::world::{Game, SpaceId};
use std::collections::BTreeMap;

/// What a tick costs in nanoseconds: a player's datagrams, each byte of them, and a sleeper.
const PLAYER_NS: u64 = 35_000;
const BYTE_NS: u64 = 10;
const SLEEPER_NS: u64 = 5;
/// Cells are counted together, in ever larger squares, until there are no more than this.
const MAX_TILES: usize = 1024;

#[derive(Clone, Default, Replicated)]
pub(crate) struct Census {
    pub tiles: Vec<Tile>,
}

#[derive(Clone, Copy, Debug, Replicated)]
pub(crate) struct Tile {
    pub space: SpaceId,
    /// The cell at its centre, unless it is for entities that have no position.
    pub at: Option<[i32; 2]>,
    /// For each tick.
    pub work_ns: u64,
    pub players: u32,
}

impl Census {
    pub fn work_ns(&self) -> u64 {
        self.tiles.iter().map(|tile| tile.work_ns).sum()
    }
}

impl<G: Game> Owner<G> {
    /// How many entities think in each tick.
    pub(crate) fn thinkers(&self) -> usize {
        let memory = &self.world.memory;
        self.world.index.len().saturating_sub(memory.ghosts.len() + memory.sleepers.len())
    }

    /// `thinker_ns` is what an entity that is awake has been found to cost.
    pub(crate) fn census(&self, thinker_ns: u64) -> Census {
        let (world, mut tiles) = (&self.world, Vec::new());
        for (&cell, contents) in world.grid.ids.iter().zip(&world.grid.cells) {
            let Some((space, _)) = world.space(cell.realm().space()) else { continue };
            let mut tile = Tile { space, at: cell.square(), work_ns: 0, players: 0 };
            for slot in contents.slots.iter().filter(|slot| !slot.note.ghost) {
                tile.work_ns += if slot.note.asleep { SLEEPER_NS } else { thinker_ns };
                let seat = slot.note.seat.and_then(|no| world.ledger.seat(no));
                if let Some(seat) = seat.filter(|seat| seat.avatar == slot.id) {
                    let bits = self.subscribers.get(seat.player).map_or(0, |s| s.frame_bits);
                    tile.work_ns += PLAYER_NS + BYTE_NS * u64::from(bits / 8);
                    tile.players += 1;
                }
            }
            tiles.extend((tile.work_ns > 0).then_some(tile));
        }
        for shift in 1..24 {
            if tiles.len() <= MAX_TILES.max(2 * world.ledger.spaces.len()) {
                break;
            }
            let mut merged = BTreeMap::new();
            for tile in tiles {
                let at =
                    tile.at.map(|at| at.map(|line| (line >> shift << shift) + (1 << shift >> 1)));
                let sum = merged.entry((tile.space, at));
                let sum = sum.or_insert(Tile { at, work_ns: 0, players: 0, ..tile });
                (sum.work_ns, sum.players) =
                    (sum.work_ns + tile.work_ns, sum.players + tile.players);
            }
            tiles = merged.into_values().collect();
        }
        Census { tiles }
    }
}
