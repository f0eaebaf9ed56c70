//! A player's side of the stream: the cells and tracks that it holds, and the entities in view
//! that follow from them. It reads what `window` and `own_lane` write.

use super::own_lane::{Held, read_tracks};
use super::view::{Seen, Sighted};
use super::{Departure, read_deltas, read_records};
use crate::Replicated;
use crate::codec::{BitReader, Decoded, Lens};
use crate::world::{CellId, EntityId, Geometry, Grid, Realm, Slot, TickNo};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub(crate) struct Sight<E> {
    geometry: Geometry,
    live: Grid<E, ()>,
    /// Each with the tick that it shows.
    paused: BTreeMap<CellId, (TickNo, Vec<Slot<E, ()>>)>,
    tracks: BTreeMap<EntityId, Held<E>>,
    /// The last tick in which no track was behind.
    pub tracks_current_at: TickNo,
    /// Since when each entity in view has been in no cell that this holds.
    lost: FxHashMap<EntityId, TickNo>,
    /// Why entities left their cells or tracks in the last frame.
    departures: FxHashMap<EntityId, Departure>,
}

impl<E: Replicated> Sight<E> {
    pub fn new(geometry: Geometry) -> Self {
        let (live, paused, tracks, tracks_current_at, lost, departures) = Default::default();
        Self { geometry, live, paused, tracks, tracks_current_at, lost, departures }
    }

    /// Reads both lanes of a frame.
    pub fn read(&mut self, tick: TickNo, bits: &mut BitReader) -> Decoded<()> {
        let departures = &mut self.departures;
        departures.clear();
        while bits.flag()? {
            let (column, row, pause) = bits.value()?;
            let cell = if column < CellId::LEAST_COLUMN {
                Realm::default().global()
            } else {
                Realm::default().cell(column, row)
            };
            let slots = self
                .live
                .ids
                .binary_search(&cell)
                .map(|place| std::mem::take(&mut self.live.cells[place].slots));
            self.live.has_gaps = true;
            if pause {
                self.paused
                    .insert(cell, (TickNo(tick.0.saturating_sub(1)), slots.unwrap_or_default()));
            } else {
                departures.extend(
                    slots.into_iter().flatten().map(|slot| (slot.id, Departure::OutOfView)),
                );
                self.paused.remove(&cell);
            }
        }
        let mut on_leave = |id, why| _ = departures.insert(id, why);
        read_deltas(&mut self.live, bits, &mut on_leave)?;
        read_records(&mut self.live, Lens::PUBLIC, |_| Some(&self.geometry), bits)?;
        read_tracks(&mut self.tracks, tick, bits, on_leave)
    }

    /// The entities in view now, given those that were. `on_gone` is told of each that has gone.
    ///
    /// In a frame that isn't `complete`, an entity that vanishes may only have stepped into a cell
    /// that is behind, so it stays as last seen: until every paused cell has been sent again, and
    /// for at least `patience` ticks, since some cells may not have been sent at all.
    pub fn survey(
        &mut self,
        (tick, eye, complete): (TickNo, EntityId, bool),
        (before, patience): (&Sighted<E>, u32),
        mut on_gone: impl FnMut(EntityId, Departure),
    ) -> Sighted<E> {
        let mut now = Sighted::with_capacity(before.all.len() + 16);
        let age = |as_of| (tick - as_of).min(u32::MAX.into()) as u32;
        let track_age = |held: &Held<E>| age(held.as_of.max(self.tracks_current_at));
        for (&id, held) in &self.tracks {
            if let Some((state, Lens { pose: true, .. })) = &held.copy {
                now.add(Seen {
                    id,
                    state: state.clone(),
                    age: track_age(held),
                    moving: held.moving && held.as_of == tick,
                });
            }
        }
        let watcher = now.get(eye).map(|seen| &seen.state);
        let watcher = watcher
            .or_else(|| self.live.slots().map(|(_, s)| s).find(|s| s.id == eye).map(|s| &s.state));
        // A hair more than the radius, so that rounding hides nothing that lies exactly on it.
        let (eye, limit) =
            (watcher.and_then(E::position), (self.geometry.view_radius_m * 1.001).powi(2));
        let is_in_view = |slot: &&Slot<E, ()>| {
            slot.state.position().zip(eye).is_none_or(|(at, eye)| at.distance_squared(eye) <= limit)
                || before.get(slot.id).is_some()
                || self.tracks.contains_key(&slot.id)
        };

        for slot in self.live.cells.iter().flat_map(|cell| &cell.slots).filter(is_in_view) {
            let mut seen = Seen {
                id: slot.id,
                state: slot.state.clone(),
                age: 0,
                moving: !slot.motion.is_rest(),
            };
            if let Some(held @ Held { copy: Some((body, _)), .. }) = self.tracks.get(&slot.id) {
                (seen.state, seen.age) = (body.clone(), track_age(held));
                slot.state.pose().inspect(|pose| seen.state.set_pose(pose));
            }
            now.add(seen);
        }
        let mut paused: Vec<_> = self.paused.values().collect();
        paused.sort_by_key(|(as_of, _)| std::cmp::Reverse(*as_of));
        let stalest = paused.last().map_or(tick, |(as_of, _)| *as_of);
        for (as_of, slots) in paused {
            // An entity that was seen more lately has left this cell, or has been destroyed.
            let is_newest = |slot: &&Slot<E, ()>| {
                before.get(slot.id).map_or(age(*as_of) <= 1, |seen| seen.age + 1 >= age(*as_of))
            };
            for slot in slots.iter().filter(is_in_view).filter(is_newest) {
                if self.departures.get(&slot.id) != Some(&Departure::Destroyed) {
                    now.add(Seen {
                        id: slot.id,
                        state: slot.state.clone(),
                        age: age(*as_of),
                        moving: true,
                    });
                }
            }
        }

        let missing: Vec<_> = before.all.iter().filter(|seen| now.get(seen.id).is_none()).collect();
        let lost = std::mem::take(&mut self.lost);
        for seen in missing {
            let since = lost.get(&seen.id).copied().unwrap_or(tick);
            let may_hide = seen.age < patience || stalest < since;
            let why = self.departures.get(&seen.id).copied().unwrap_or(Departure::Unknown);
            let is_coming = self.tracks.contains_key(&seen.id);
            if is_coming || (!complete && why != Departure::Destroyed && may_hide) {
                self.lost.insert(seen.id, since);
                now.add(Seen { age: seen.age.saturating_add(1), ..seen.clone() });
            } else {
                on_gone(seen.id, why);
            }
        }
        now
    }
}
