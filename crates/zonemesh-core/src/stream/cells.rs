//! Encodes a tick once for everyone who shares a lens. `replica` reads what this writes.
//!
//! Cells lie end to end in the order of the grid, with no ids or lengths, so a run of cells in a
//! row is one range of bits. An entity at rest costs nothing, and an empty cell nothing.

use crate::Replicated;
use crate::codec::{BitWriter, Format, Lens, Motion};
use crate::world::{Change, Fate, Grid, Slot, Step};
use std::ops::Range;

/// One tick of a grid, as bits.
pub(crate) struct Encoded {
    lens: Lens,
    /// For each cell that had entities: its events, then the motion of those that move.
    deltas: BitWriter,
    /// A record for each entity that is new to its cell.
    arrivals: BitWriter,
    /// Where each cell starts in `deltas` and in `arrivals`, and where the last one ends.
    starts: Vec<(usize, usize)>,
    /// Records of whole cells, written when a subscriber first needs them.
    wholes: BitWriter,
    whole_ranges: Vec<Option<Range<usize>>>,
}

impl Encoded {
    pub fn new(lens: Lens) -> Self {
        let empty = BitWriter::default;
        let (starts, whole_ranges) = (Vec::new(), Vec::new());
        Self { lens, deltas: empty(), arrivals: empty(), starts, wholes: empty(), whole_ranges }
    }

    /// Encodes `step`, which has not yet been applied to `grid`.
    pub fn encode<E: Replicated, N>(&mut self, grid: &Grid<E, N>, step: &Step<E>) {
        self.forget();
        let (mut changes, mut arrivals) = (&step.changes[..], step.arrivals.iter().peekable());
        for (&id, cell) in grid.ids.iter().zip(&grid.cells) {
            self.starts.push((self.deltas.len(), self.arrivals.len()));
            if !cell.is_empty() {
                let own;
                (own, changes) =
                    changes.split_at(changes.iter().take_while(|c| c.cell == id).count());
                write_events(cell, own, self.lens.without_pose(), &mut self.deltas);
                write_motions(cell, own, &mut self.deltas);
            }
            while let Some((_, slot)) = arrivals.next_if(|arrival| arrival.0 == id) {
                write_record(slot, self.lens, &mut self.arrivals);
            }
        }
        self.starts.push((self.deltas.len(), self.arrivals.len()));
    }

    /// Drops the last tick's bits. It stands in for `encode` while nobody takes deltas.
    pub fn forget(&mut self) {
        self.deltas.clear();
        self.arrivals.clear();
        self.starts.clear();
        self.wholes.clear();
        self.whole_ranges.clear();
    }

    #[inline]
    pub fn copy_deltas(&self, cells: &Range<usize>, out: &mut BitWriter) {
        out.copy(&self.deltas, self.starts[cells.start].0..self.starts[cells.end].0);
    }

    #[inline]
    pub fn copy_arrivals(&self, cells: &Range<usize>, out: &mut BitWriter) {
        out.copy(&self.arrivals, self.starts[cells.start].1..self.starts[cells.end].1);
    }

    /// Appends a record of each entity in a cell. The step has been applied to `grid`.
    pub fn copy_whole<E: Replicated, N>(
        &mut self,
        grid: &Grid<E, N>,
        place: usize,
        out: &mut BitWriter,
    ) {
        self.whole_ranges.resize(grid.cells.len(), None);
        let range = self.whole_ranges[place].get_or_insert_with(|| {
            let start = self.wholes.len();
            grid.cells[place]
                .iter()
                .for_each(|slot| write_record(slot, self.lens, &mut self.wholes));
            start..self.wholes.len()
        });
        out.copy(&self.wholes, range.clone());
    }
}

/// Everything but steady motion: entities that leave, start to move, or change another field.
#[inline]
fn write_events<E: Replicated, N>(
    cell: &[Slot<E, N>],
    changes: &[Change<E>],
    body: Lens,
    out: &mut BitWriter,
) {
    let mut next = 0;
    for change in changes {
        let old = &cell[change.index as usize];
        let (wakes, edited) = match &change.fate {
            Fate::Stays(state, motion) => {
                let wakes = old.motion.is_rest() && !motion.is_rest();
                let edited = Some(state).filter(|state| !state.same(&old.state, body));
                if !wakes && edited.is_none() {
                    continue;
                }
                (wakes, edited)
            }
            Fate::Moves | Fate::Destroyed => (false, None),
        };
        out.flag(true);
        out.small(change.index - next);
        next = change.index + 1;
        if out.flag(!wakes && edited.is_none()) {
            out.flag(matches!(change.fate, Fate::Destroyed));
            continue;
        }
        if old.motion.is_rest() && out.flag(wakes) {
            out.flag(edited.is_some());
        }
        if let Some(state) = edited {
            state.write_change(&old.state, Format::Exact, body, out);
        }
    }
    out.flag(false);
}

#[inline]
fn write_motions<E: Replicated, N>(
    cell: &[Slot<E, N>],
    changes: &[Change<E>],
    out: &mut BitWriter,
) {
    for change in changes {
        let predicted = cell[change.index as usize].motion;
        if let Fate::Stays(state, motion) = &change.fate
            && !(predicted.is_rest() && motion.is_rest())
            && let Some(pose) = state.pose()
        {
            pose.write_motion(*motion, predicted, out);
        }
    }
}

/// A whole entity. It names no cell, since its position does.
fn write_record<E: Replicated, N>(slot: &Slot<E, N>, lens: Lens, out: &mut BitWriter) {
    out.flag(true);
    out.value(&slot.id);
    slot.state.write(Format::Exact, lens, out);
    if let Some(pose) = slot.state.pose()
        && out.flag(!slot.motion.is_rest())
    {
        pose.write_motion(slot.motion, Motion::default(), out);
    }
}
