//! The difference that one tick makes, in the order of the grid.
//!
//! The stream encodes a step against the grid that it will change, so no second copy of the
//! world is needed.

use super::{CellId, EntityId, Game, Geometry, SeatNo, Slot, World};
use crate::Replicated;
use crate::codec::{Format, Motion};

type HostSlot<E> = Slot<E, Option<SeatNo>>;

pub(crate) struct Step<E> {
    /// Every entity that changed or was moving, in order of cell and place.
    pub changes: Vec<Change<E>>,
    /// Entities that are new to their cells, in order of cell and id.
    pub arrivals: Vec<(CellId, HostSlot<E>)>,
}

impl<E> Default for Step<E> {
    fn default() -> Self {
        Self { changes: Vec::new(), arrivals: Vec::new() }
    }
}

pub(crate) struct Change<E> {
    pub cell: CellId,
    pub index: u32,
    pub fate: Fate<E>,
}

pub(crate) enum Fate<E> {
    Stays(E, Motion),
    /// It is among the arrivals.
    Moves,
    Destroyed,
}

impl<E: Replicated> Step<E> {
    /// Rounds an entity's next state and works out its fate. An entity whose position is not a
    /// number stays where it was; then this returns false.
    #[inline]
    pub(super) fn settle(
        &mut self,
        geometry: &Geometry,
        (cell, index): (CellId, u32),
        old: &HostSlot<E>,
        next: Option<E>,
    ) -> bool {
        let Some(mut state) = next else {
            self.changes.push(Change { cell, index, fate: Fate::Destroyed });
            return true;
        };
        let finite = has_finite_position(&state);
        let before = old.state.pose();
        if let (false, Some(before)) = (finite, &before)
            && state.pose().is_some_and(|pose| pose.is_like(before))
        {
            state.set_pose(before);
        }
        let motion = match (round(&mut state), before) {
            (Some(pose), Some(before)) if pose.is_like(&before) => Some(pose.since(&before)),
            (None, None) => Some(Motion::default()),
            _ => None,
        };
        let fate = match (geometry.cell_of(&state), motion) {
            (home, Some(motion)) if home == cell => Fate::Stays(state, motion),
            (home, _) => {
                let motion = motion.unwrap_or_default();
                self.arrivals.push((home, Slot { id: old.id, state, motion, note: old.note }));
                Fate::Moves
            }
        };
        self.changes.push(Change { cell, index, fate });
        finite
    }

    pub(super) fn add(
        &mut self,
        geometry: &Geometry,
        id: EntityId,
        mut state: E,
        seat: Option<SeatNo>,
    ) {
        round(&mut state);
        let home = geometry.cell_of(&state);
        self.arrivals.push((home, Slot { id, state, motion: Motion::default(), note: seat }));
    }
}

#[inline]
pub(super) fn has_finite_position<E: Replicated>(state: &E) -> bool {
    state.position().is_none_or(|at| at.is_finite())
}

/// Rounds every field, and holds the position to the range that a pose has.
#[inline]
fn round<E: Replicated>(state: &mut E) -> Option<crate::codec::Pose> {
    let pose = state.pose();
    state.round(Format::Exact);
    pose.inspect(|pose| state.set_pose(pose))
}

impl<G: Game> World<G> {
    /// Carries out the step that [`World::run`] worked out, and empties it.
    pub(crate) fn apply(&mut self, step: &mut Step<G::Entity>) {
        let mut changes = step.changes.drain(..).peekable();
        for (&id, cell) in self.grid.ids.iter().zip(&mut self.grid.cells) {
            let mut vacated = false;
            while let Some(change) = changes.next_if(|change| change.cell == id) {
                let slot = &mut cell[change.index as usize];
                match change.fate {
                    Fate::Stays(state, motion) => (slot.state, slot.motion) = (state, motion),
                    Fate::Moves | Fate::Destroyed => {
                        self.homes.remove(&std::mem::take(&mut slot.id));
                        vacated = true;
                    }
                }
            }
            if vacated {
                cell.retain(|slot| slot.id != EntityId::NONE);
            }
        }
        self.homes.extend(step.arrivals.iter().map(|(cell, slot)| (slot.id, *cell)));
        self.grid.admit(&mut step.arrivals);
    }
}
