//! The public lane of one player's frame: which cells it takes, as copies of shared bits.
//! `sight` reads what this writes.
//!
//! A cell in the window is live, and gets a delta in every frame, or it is behind: paused at some
//! tick, or not yet sent. On a link with room, nothing is behind for longer than it takes to write
//! the frame. On a slow one the nearest cells stay live, and the rest are sent whole in turn.

use super::spans::{Span, Spans, without};
use super::{Allowance, Encoded};
use crate::Replicated;
use crate::codec::BitWriter;
use crate::world::{CellId, Geometry, Grid, Realm, TickNo};
use glam::Vec2;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

/// The window is drawn again once the eye is this share of the view radius from its centre.
const SLACK: f32 = 0.02;
/// The window always reaches this share beyond the view radius. An entity enters a view at the
/// radius and leaves it only with the window, so one that hovers at the edge doesn't flicker.
const MARGIN: f32 = 0.02;
/// A cell that was never sent counts as this many ticks old.
const UNSENT_AGE: u64 = 20;

/// Where a player sees from, and what there is to see.
pub(crate) struct Lookout<'a, E, N> {
    pub grid: &'a Grid<E, N>,
    pub geometry: &'a Geometry,
    pub realm: Realm,
    pub eye: Option<Vec2>,
    pub tick: TickNo,
}

impl<E, N> Lookout<'_, E, N> {
    fn cells_away(&self, cell: CellId) -> f32 {
        self.eye.map_or(0.0, |eye| self.geometry.cells_away(eye, cell))
    }
}

#[derive(Clone, Copy)]
struct Behind {
    since: TickNo,
    /// The player has an old copy.
    held: bool,
}

#[derive(Default)]
pub(crate) struct Window {
    centre: Option<Vec2>,
    /// Empty until the first frame.
    spans: Spans,
    behind: BTreeMap<CellId, Behind>,
    /// The places of each span's cells in the grid, in the last frame. They rarely move far.
    runs: SmallVec<[Range<usize>; 12]>,
}

impl Window {
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub fn is_complete(&self) -> bool {
        self.behind.is_empty()
    }

    pub fn contains(&self, cell: CellId) -> bool {
        self.spans.iter().any(|span| span.contains(&cell))
    }

    #[inline]
    pub fn is_live(&self, cell: CellId) -> bool {
        self.contains(cell) && !self.behind.contains_key(&cell)
    }

    /// Writes the lane of the frame that follows the last one, which must have been for the tick
    /// before and the same realm.
    #[inline]
    pub fn write<E: Replicated, N>(
        &mut self,
        at: &Lookout<E, N>,
        cells: &mut Encoded,
        allowance: &mut Allowance,
        out: &mut BitWriter,
    ) {
        if let Some(spans) = self.redraw(at) {
            self.move_to(spans, at, cells, out);
        }
        let mut resumed = Vec::new();
        if allowance.live.is_some() || !self.behind.is_empty() {
            self.pause_farthest(at, cells, allowance, out);
            resumed = self.choose_resumed(at, cells, allowance, out);
        }
        out.flag(false);

        self.runs.resize(self.spans.len(), 0..0);
        self.runs
            .iter_mut()
            .zip(&self.spans)
            .for_each(|(run, span)| *run = at.grid.places_near(span, run));
        if self.behind.is_empty() {
            cells.copy_changes(&self.runs, out);
        } else {
            let behind: Vec<_> = self.behind.keys().map(|cell| cell.alone()).collect();
            let live: Vec<_> =
                without(&self.spans, &behind).iter().map(|span| at.grid.places(span)).collect();
            cells.copy_changes(&live, out);
        }
        for cell in resumed {
            self.behind.remove(&cell);
            at.grid.places(&cell.alone()).for_each(|place| cells.copy_whole(at.grid, place, out));
        }
        out.flag(false);
    }

    /// The new spans, if the eye has left the middle of the old ones.
    #[inline]
    fn redraw<E, N>(&mut self, at: &Lookout<E, N>) -> Option<Spans> {
        let radius = at.geometry.view_radius_m;
        let stays = match (self.centre, at.eye) {
            (Some(centre), Some(eye)) => centre.distance_squared(eye) <= (radius * SLACK).powi(2),
            (None, None) => !self.spans.is_empty(),
            _ => false,
        };
        if stays {
            return None;
        }
        self.centre = at.eye;
        let mut spans = Spans::new();
        spans.push(at.realm.global().alone());
        at.eye.inspect(|&eye| {
            spans.extend(at.geometry.cover(at.realm, eye, radius * (1.0 + SLACK + MARGIN)))
        });
        Some(spans).filter(|spans| *spans != self.spans)
    }

    fn move_to<E, N>(
        &mut self,
        spans: Spans,
        at: &Lookout<E, N>,
        cells: &Encoded,
        out: &mut BitWriter,
    ) {
        for span in without(&self.spans, &spans) {
            let held = at.grid.places(&span).filter(|&place| cells.change_bits(place) > 0);
            let live =
                held.map(|place| at.grid.ids[place]).filter(|cell| !self.behind.contains_key(cell));
            live.for_each(|cell| write_op(cell, false, out));
            let behind = self.behind.extract_if(span, |_, _| true);
            behind
                .filter(|(_, behind)| behind.held)
                .for_each(|(cell, _)| write_op(cell, false, out));
        }
        let unsent = Behind { since: TickNo(at.tick.0.saturating_sub(UNSENT_AGE)), held: false };
        for span in without(&spans, &self.spans) {
            // A cell that has just emptied has a delta, which only those who held it can read.
            let filled = at.grid.places(&span).filter(|&place| {
                !at.grid.cells[place].slots.is_empty() || cells.change_bits(place) > 0
            });
            self.behind.extend(filled.map(|place| (at.grid.ids[place], unsent)));
        }
        self.spans = spans;
    }

    fn pause_farthest<E, N>(
        &mut self,
        at: &Lookout<E, N>,
        cells: &Encoded,
        allowance: &mut Allowance,
        out: &mut BitWriter,
    ) {
        let Some(limit) = allowance.live else { return };
        let places = self.spans.iter().flat_map(|span| at.grid.places(span));
        let live = places.filter(|&place| !self.behind.contains_key(&at.grid.ids[place]));
        let mut live: Vec<_> =
            live.map(|place| (at.cells_away(at.grid.ids[place]), place)).collect();
        live.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut used = 0;
        for (_, place) in live {
            let cost = cells.change_bits(place) as isize;
            // A cell in which nothing happens costs one bit, which is less than pausing it.
            if used + cost <= limit * 8 || cost <= 1 {
                used += cost;
            } else {
                let cell = at.grid.ids[place];
                self.behind.insert(cell, Behind { since: TickNo(at.tick.0 - 1), held: true });
                write_op(cell, true, out);
            }
        }
        allowance.spend(used / 8);
    }

    /// The cells to send whole. Age raises every cell's turn in the end, so none starves.
    fn choose_resumed<E: Replicated, N>(
        &self,
        at: &Lookout<E, N>,
        cells: &mut Encoded,
        allowance: &mut Allowance,
        out: &mut BitWriter,
    ) -> Vec<CellId> {
        let urgency = |cell, behind: &Behind| {
            (at.tick - behind.since) as f32 / (0.1 + at.cells_away(cell).powi(2))
        };
        let mut waiting: Vec<_> =
            self.behind.iter().map(|(&cell, b)| (urgency(cell, b), cell, b.held)).collect();
        if allowance.live.is_some() {
            waiting.sort_by(|a, b| b.0.total_cmp(&a.0));
        }
        let mut resumed = Vec::new();
        for (_, cell, held) in waiting {
            if !allowance.has_spare() {
                break;
            }
            at.grid
                .places(&cell.alone())
                .for_each(|place| allowance.spend(cells.whole(at.grid, place).len() as isize / 8));
            if held {
                write_op(cell, false, out);
            }
            resumed.push(cell);
        }
        resumed
    }
}

/// Tells the player to keep a cell as it is, or to forget it.
fn write_op(cell: CellId, pause: bool, out: &mut BitWriter) {
    out.flag(true);
    out.value(&(cell.column(), cell.row(), pause));
}
