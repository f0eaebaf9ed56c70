//! The owner's side of one player's view: which cells it takes, and its frame for each tick.
//! `view` reads what this writes.
//!
//! A frame has two lanes. The public one is copied from bits that all players share. The
//! player's own carries the private fields of its avatar.

use super::Encoded;
use super::spans::{Span, without};
use crate::Replicated;
use crate::codec::{BitWriter, Format, Lens, write_if_changed};
use crate::world::{CellId, Geometry, Grid};
use glam::Vec2;
use std::ops::Range;

/// The window is drawn again once the avatar is this share of the view radius from its centre.
const SLACK: f32 = 0.02;
/// The window always reaches this share beyond the view radius. An entity enters a view at the
/// radius and leaves it only with the window, so one that hovers at the edge doesn't flicker.
const MARGIN: f32 = 0.02;

pub(super) const OWN_LANE: Lens = Lens::ALL.without_pose();

pub(crate) struct Viewer<E> {
    centre: Option<Vec2>,
    /// The cells that the player holds. Empty until the first frame.
    window: Vec<Span>,
    /// The avatar as the own lane last described it.
    own: Option<E>,
    runs: Vec<Range<usize>>,
}

impl<E> Default for Viewer<E> {
    fn default() -> Self {
        Self { centre: None, window: Vec::new(), own: None, runs: Vec::new() }
    }
}

impl<E: Replicated> Viewer<E> {
    /// Writes the frame that follows the last one, which must have been for the tick before.
    /// A new viewer writes every cell whole.
    pub fn write_frame<N>(
        &mut self,
        (grid, geometry): (&Grid<E, N>, &Geometry),
        cells: &mut Encoded,
        avatar: &E,
        out: &mut BitWriter,
    ) {
        let moved = self.move_window(geometry, avatar.position());
        let mut gained = Vec::new();
        if let Some(window) = &moved {
            let lost = without(&self.window, window);
            lost.iter().flat_map(|span| grid.places(span)).for_each(|place| {
                out.flag(true);
                out.value(&(grid.ids[place].column(), grid.ids[place].row()));
            });
            gained = without(window, &self.window);
            if !lost.is_empty() {
                self.window = without(&self.window, &lost);
            }
        }
        out.flag(false);

        self.runs.clear();
        self.runs.extend(self.window.iter().map(|span| grid.places(span)));
        self.runs.iter().for_each(|run| cells.copy_deltas(run, out));
        self.runs.iter().for_each(|run| cells.copy_arrivals(run, out));
        for place in gained.iter().flat_map(|span| grid.places(span)) {
            cells.copy_whole(grid, place, out);
        }
        out.flag(false);
        if let Some(window) = moved {
            self.window = window;
        }
        if E::HAS_PRIVATE {
            self.write_own(avatar, out);
        }
    }

    /// The new window, if the avatar has left the middle of the old one.
    fn move_window(&mut self, geometry: &Geometry, eye: Option<Vec2>) -> Option<Vec<Span>> {
        let radius = geometry.view_radius_m;
        let stays = match (self.centre, eye) {
            (Some(centre), Some(eye)) => centre.distance_squared(eye) <= (radius * SLACK).powi(2),
            (None, None) => !self.window.is_empty(),
            _ => false,
        };
        if stays {
            return None;
        }
        self.centre = eye;
        let mut window = Vec::with_capacity(12);
        window.push(CellId::GLOBAL..CellId::GLOBAL.next());
        window.extend(
            eye.into_iter().flat_map(|eye| geometry.cover(eye, radius * (1.0 + SLACK + MARGIN))),
        );
        Some(window)
    }

    fn write_own(&mut self, avatar: &E, out: &mut BitWriter) {
        match &self.own {
            Some(sent) => write_if_changed(avatar, sent, Format::Exact, OWN_LANE, out),
            None => avatar.write(Format::Exact, OWN_LANE, out),
        }
        if !self.own.as_ref().is_some_and(|sent| avatar.same(sent, OWN_LANE)) {
            self.own = Some(avatar.clone());
        }
    }
}
