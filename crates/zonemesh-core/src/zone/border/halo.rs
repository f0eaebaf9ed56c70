//! What a zone asks to be shown: all that its entities can see or reach.
//!
//! It follows the atlas, so a zone has ghosts in the cells that it is given before their entities
//! cross; and it follows the entities, so it doesn't go blind in the cells that it has lost.

use crate::Replicated;
use crate::world::{CellId, EntityId, Game, Rect, SeatOf, SpaceId, World};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// A view reaches four cells and a little; and an entity may be a little beyond its zone.
const VIEW_CELLS: i32 = 4;
const SPARE_CELLS: i32 = 1;
/// Entities that are far from their zone's cells are looked after in squares of this side.
const OUTPOST_CELLS: i32 = 4;
/// What is asked for after one tick is in the grid this many later.
const DELAY_TICKS: usize = 2;

#[derive(Clone, PartialEq, Replicated)]
pub(super) struct Wants {
    /// The version of the asker's atlas.
    pub atlas: (u32, u32),
    pub spaces: BTreeMap<SpaceId, Vec<Rect>>,
    /// Entities that players see from, wherever they are.
    pub watched: BTreeSet<EntityId>,
}

impl Wants {
    pub fn has_cell(&self, space: SpaceId, cell: CellId) -> bool {
        match cell.square() {
            Some(at) => {
                self.spaces.get(&space).is_some_and(|all| all.iter().any(|r| r.contains(at)))
            }
            None => self.spaces.contains_key(&space),
        }
    }
}

#[derive(Default)]
pub(super) struct Halo {
    /// Those of the last ticks, newest first.
    recent: VecDeque<Wants>,
    /// Rises with each change.
    pub version: u64,
}

impl Halo {
    pub fn wants(&self) -> Option<&Wants> {
        self.recent.front()
    }

    pub fn update<G: Game>(&mut self, world: &World<G>, mut outposts: BTreeSet<CellId>) {
        let Some(post) = world.post() else { return };
        let watched: BTreeSet<_> = world.seats().filter_map(|seat| seat.watches).collect();
        outposts.extend(watched.iter().filter_map(|&id| Some(world.find(id)?.0)));
        let mut spaces = BTreeMap::<_, Vec<_>>::new();
        let reach = |place| {
            let (space, rules) = world.space(place)?;
            let cells = (rules.reach_m / rules.geometry.cell_m()).ceil().min(1e7) as i32;
            Some((space, cells.max(VIEW_CELLS) + SPARE_CELLS))
        };
        for place in (0..=u16::MAX).take(world.ledger.spaces.len()) {
            let Some(((space, cells), division)) = reach(place).zip(world.division(place)) else {
                continue;
            };
            let own: Vec<_> = division.rects_of(post.me).map(|rect| rect.grown(cells)).collect();
            if !own.is_empty() || division.home == post.me {
                spaces.insert(space, own);
            }
        }
        for cell in outposts {
            let Some((space, cells)) = reach(cell.realm().space()) else { continue };
            let rects = spaces.entry(space).or_default();
            let Some(at) = cell.square() else { continue };
            let seen = Rect::square(at, 1).grown(cells - SPARE_CELLS);
            if rects.iter().all(|rect| rect.overlap(seen) != Some(seen)) {
                let low = at.map(|line| line - line.rem_euclid(OUTPOST_CELLS));
                rects.push(Rect::square(low, OUTPOST_CELLS).grown(cells));
            }
        }
        let wants = Wants { atlas: post.atlas.version, spaces, watched };
        self.version += u64::from(self.wants() != Some(&wants));
        self.recent.push_front(wants);
        self.recent.truncate(DELAY_TICKS + 1);
    }

    /// Whether what a player sees was asked for long enough ago.
    pub fn covers<G: Game>(&self, world: &World<G>, seat: &SeatOf<G>) -> bool {
        let eye = seat.watches.and_then(|id| world.find(id)).or_else(|| world.find(seat.avatar));
        let (Some(asked), Some((cell, _))) = (self.recent.get(DELAY_TICKS), eye) else {
            return true;
        };
        let Some((at, (space, _))) = cell.square().zip(world.space(cell.realm().space())) else {
            return true;
        };
        // A space that this zone has all of needs nothing from others, even if it has just opened.
        let me = world.post().map(|post| post.me);
        let division = world.division(cell.realm().space());
        let seen = Rect::square(at, 1).grown(VIEW_CELLS);
        division.is_some_and(|division| division.parts().all(|(_, zone)| Some(zone) == me))
            || asked.spaces.get(&space).into_iter().flatten().any(|r| r.overlap(seen) == Some(seen))
    }
}
