//! Encodes a tick once for everyone who shares a lens. `replica` reads what this writes.
//!
//! Cells lie end to end in the order of the grid, with no ids or lengths, so a run of cells in a
//! row is one range of bits. An entity at rest costs nothing, and an empty cell nothing.

use super::Quote;
use crate::Replicated;
use crate::codec::{BitWriter, Format, Lens, Motion};
use crate::world::{CellId, Change, Fate, Grid, Slot, Step};
use rustc_hash::FxHashMap;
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
    whole_ranges: FxHashMap<usize, Range<usize>>,
    /// While this is set, each copy is noted in it. Its range counts through `deltas`, `arrivals`
    /// and `wholes` as if they lay end to end.
    pub quotes: Option<Vec<Quote>>,
}

impl Encoded {
    pub fn new(lens: Lens) -> Self {
        let empty = BitWriter::default;
        let (starts, whole_ranges, quotes) = Default::default();
        let (deltas, arrivals, wholes) = (empty(), empty(), empty());
        Self { lens, deltas, arrivals, starts, wholes, whole_ranges, quotes }
    }

    /// Encodes `step` for players. It has not yet been applied to `grid`.
    pub fn encode<E: Replicated, N>(&mut self, grid: &Grid<E, N>, step: &Step<E>) {
        self.forget();
        let (mut changes, mut arrivals) = (&step.changes[..], step.arrivals.iter().peekable());
        for (&id, cell) in grid.ids.iter().zip(&grid.cells) {
            self.starts.push((self.deltas.len(), self.arrivals.len()));
            let own;
            (own, changes) = changes.split_at(changes.iter().take_while(|c| c.cell == id).count());
            if id.realm().is_hidden() {
                while arrivals.next_if(|arrival| arrival.0 == id).is_some() {}
                continue;
            }
            if !cell.slots.is_empty() {
                write_events(&cell.slots, own, self.lens.without_pose(), &mut self.deltas);
                write_motions(&cell.slots, own, &mut self.deltas);
            }
            while let Some((_, slot)) = arrivals.next_if(|arrival| arrival.0 == id) {
                write_record(id, slot, self.lens, &mut self.arrivals);
            }
        }
        self.starts.push((self.deltas.len(), self.arrivals.len()));
    }

    /// Drops the last tick's bits. It stands in for `encode` where only whole cells are taken.
    pub fn forget(&mut self) {
        self.deltas.clear();
        self.arrivals.clear();
        self.starts.clear();
        self.wholes.clear();
        self.whole_ranges.clear();
    }

    /// Appends the deltas of these runs of cells, and then their arrivals.
    #[inline]
    pub fn copy_changes(&mut self, runs: &[Range<usize>], out: &mut BitWriter) {
        let mut has_arrivals = false;
        for run in runs {
            let (start, end) = (self.starts[run.start], self.starts[run.end]);
            self.quote(0, start.0..end.0, out);
            out.copy(&self.deltas, start.0..end.0);
            has_arrivals |= start.1 != end.1;
        }
        for run in runs.iter().filter(|_| has_arrivals) {
            let range = self.starts[run.start].1..self.starts[run.end].1;
            self.quote(self.deltas.len(), range.clone(), out);
            out.copy(&self.arrivals, range);
        }
    }

    #[inline]
    fn quote(&mut self, offset: usize, range: Range<usize>, out: &BitWriter) {
        if let Some(quotes) = &mut self.quotes {
            quotes.push(Quote { at: out.len(), range: offset + range.start..offset + range.end });
        }
    }

    /// Appends the bits that a quote stands for.
    pub fn copy_quoted(&self, range: Range<usize>, out: &mut BitWriter) {
        let mut offset = 0;
        for source in [&self.deltas, &self.arrivals, &self.wholes] {
            let within = |at: usize| at.saturating_sub(offset).min(source.len());
            out.copy(source, within(range.start)..within(range.end));
            offset += source.len();
        }
    }

    /// What [`copy_changes`](Self::copy_changes) would append for one cell.
    pub fn change_bits(&self, place: usize) -> usize {
        let (start, end) = (self.starts[place], self.starts[place + 1]);
        end.0 - start.0 + end.1 - start.1
    }

    /// The bits of a record of each entity in a cell. The step has been applied to `grid`.
    pub fn whole<E: Replicated, N>(&mut self, grid: &Grid<E, N>, place: usize) -> Range<usize> {
        let write = || {
            let (start, slots) = (self.wholes.len(), &grid.cells[place].slots);
            slots
                .iter()
                .for_each(|slot| write_record(grid.ids[place], slot, self.lens, &mut self.wholes));
            start..self.wholes.len()
        };
        self.whole_ranges.entry(place).or_insert_with(write).clone()
    }

    pub fn copy_whole<E: Replicated, N>(
        &mut self,
        grid: &Grid<E, N>,
        place: usize,
        out: &mut BitWriter,
    ) {
        let range = self.whole(grid, place);
        self.quote(self.deltas.len() + self.arrivals.len(), range.clone(), out);
        out.copy(&self.wholes, range);
    }
}

/// All of a step, for a standby. It names the cells that change, so those at rest cost nothing
/// however many there are. The step has not yet been applied to `grid`.
pub(crate) fn write_step<E: Replicated, N>(grid: &Grid<E, N>, step: &Step<E>, out: &mut BitWriter) {
    let mut last = CellId::FIRST;
    for changes in step.changes.chunk_by(|a, b| a.cell == b.cell) {
        let cell = changes[0].cell;
        let slots = &grid.cells[grid.places(&cell.alone()).start].slots;
        out.flag(true);
        out.change(&cell, &std::mem::replace(&mut last, cell.next()));
        write_events(slots, changes, Lens::ALL.without_pose(), out);
        write_motions(slots, changes, out);
    }
    out.flag(false);
    step.arrivals.iter().for_each(|(cell, slot)| write_record(*cell, slot, Lens::ALL, out));
    out.flag(false);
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

/// A whole entity. It names no cell, since its position does; and only hosts hold several realms.
fn write_record<E: Replicated, N>(
    cell: CellId,
    slot: &Slot<E, N>,
    lens: Lens,
    out: &mut BitWriter,
) {
    out.flag(true);
    if lens.private {
        out.value(&cell.realm());
    }
    out.value(&slot.id);
    slot.state.write(Format::Exact, lens, out);
    if let Some(pose) = slot.state.pose()
        && out.flag(!slot.motion.is_rest())
    {
        pose.write_motion(slot.motion, Motion::default(), out);
    }
}
