//! Which zone of a fleet is to run which cells.
//!
//! The atlas is only advice. An entity belongs to the zone that has it, and crosses when it finds
//! itself in another's cells; so no safety rests on two zones having the same atlas.

use super::{CellId, SpaceId, ZoneId};
use crate::Replicated;
use std::collections::BTreeMap;

/// A rectangle of cells: columns, then rows, from `low` up to but not including `high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Replicated)]
pub struct Rect {
    /// The first column and row.
    pub low: [i32; 2],
    /// The first column and row beyond it.
    pub high: [i32; 2],
}

impl Rect {
    /// Every cell of a space.
    pub const ALL: Self = Self { low: [-1 << 23; 2], high: [1 << 23; 2] };

    /// The square of this side whose first cell is `low`.
    pub(crate) fn square(low: [i32; 2], side: i32) -> Self {
        Self { low, high: low.map(|line| line + side) }
    }

    /// Whether a cell is in it.
    #[inline]
    pub fn contains(&self, at: [i32; 2]) -> bool {
        (0..2).all(|axis| self.low[axis] <= at[axis] && at[axis] < self.high[axis])
    }

    pub(crate) fn grown(self, cells: i32) -> Self {
        Self { low: self.low.map(|v| v - cells), high: self.high.map(|v| v + cells) }
    }

    pub(crate) fn overlap(self, other: Self) -> Option<Self> {
        let low = [0, 1].map(|axis| self.low[axis].max(other.low[axis]));
        let high = [0, 1].map(|axis| self.high[axis].min(other.high[axis]));
        (low[0] < high[0] && low[1] < high[1]).then_some(Self { low, high })
    }

    /// The parts before a line, and from it on.
    pub(crate) fn split(self, axis: usize, line: i32) -> [Self; 2] {
        let (mut before, mut after) = (self, self);
        (before.high[axis], after.low[axis]) = (line, line);
        [before, after]
    }

    /// The two as one, if they make a rectangle.
    pub(crate) fn joined(self, other: Self) -> Option<Self> {
        let abuts = |axis: usize| {
            (self.high[axis] == other.low[axis] || other.high[axis] == self.low[axis])
                && (self.low[1 - axis], self.high[1 - axis])
                    == (other.low[1 - axis], other.high[1 - axis])
        };
        (abuts(0) || abuts(1)).then(|| self.around(other))
    }

    /// The smallest that holds both.
    pub(crate) fn around(self, other: Self) -> Self {
        let low = [0, 1].map(|axis| self.low[axis].min(other.low[axis]));
        Self { low, high: [0, 1].map(|axis| self.high[axis].max(other.high[axis])) }
    }
}

/// One space's division: rectangles that cover it once, each with its zone.
pub type Plot = Vec<(Rect, ZoneId)>;

/// A fleet's zones, and how spaces are divided among them.
#[derive(Clone, Debug, PartialEq, Replicated)]
pub struct Atlas {
    /// The first zone's epoch, and a count within it. The later atlas stands.
    pub(crate) version: (u32, u32),
    /// In order.
    pub zones: Vec<ZoneId>,
    /// A space that has none is run by the zone that opened it.
    pub plots: BTreeMap<SpaceId, Plot>,
}

impl Default for Atlas {
    fn default() -> Self {
        Self { version: (0, 0), zones: vec![ZoneId::FIRST], plots: BTreeMap::new() }
    }
}

/// Who runs what of one space.
#[derive(Clone, Copy)]
pub(crate) struct Division<'a> {
    plot: Option<&'a Plot>,
    /// The zone of the entities that have no position.
    pub home: ZoneId,
}

impl Atlas {
    pub(crate) fn division(&self, space: SpaceId, opener: ZoneId) -> Division<'_> {
        let plot = self.plots.get(&space);
        let first = plot.and_then(|plot| plot.first()).filter(|_| space != SpaceId::FIRST);
        Division { plot, home: first.map_or(opener, |part| part.1) }
    }
}

impl<'a> Division<'a> {
    pub fn parts(self) -> impl Iterator<Item = (Rect, ZoneId)> + 'a {
        let whole = self.plot.is_none().then_some((Rect::ALL, self.home));
        self.plot.into_iter().flatten().copied().chain(whole)
    }

    pub fn rects_of(self, zone: ZoneId) -> impl Iterator<Item = Rect> + 'a {
        self.parts().filter(move |part| part.1 == zone).map(|part| part.0)
    }

    #[inline]
    pub fn zone_of(self, cell: CellId) -> ZoneId {
        let part = cell.square().and_then(|at| self.plot?.iter().find(|part| part.0.contains(at)));
        part.map_or(self.home, |part| part.1)
    }
}
