//! The difference that one tick makes, in the order of the grid.
//!
//! The stream encodes a step against the grid that it will change, so no second copy of the
//! world is needed.

use super::vault::VaultChange;
use super::{CellId, EntityId, Game, Note, SeatNo, Slot, Special, World};
use crate::codec::Motion;

pub(crate) struct Step<E> {
    /// Every entity that changed or was moving, in order of cell and place.
    pub changes: Vec<Change<E>>,
    /// Entities that are new to their cells, in order of cell and id.
    pub arrivals: Vec<(CellId, Slot<E, Note>)>,
    /// Entities that changed and are special, or were.
    pub(super) specials: Vec<(EntityId, Option<Special>)>,
    /// Entities that a player has begun or ceased to control.
    pub(super) controls: Vec<(EntityId, Option<SeatNo>)>,
    /// Avatars that have come out of the vault.
    pub(super) unshelved: Vec<EntityId>,
    /// If asked for: the entities that changed, before they were rounded.
    pub(super) unrounded: Option<Vec<(EntityId, E)>>,
}

impl<E> Default for Step<E> {
    fn default() -> Self {
        let (changes, arrivals, specials, controls, unshelved, unrounded) = Default::default();
        Self { changes, arrivals, specials, controls, unshelved, unrounded }
    }
}

pub(crate) struct Change<E> {
    pub cell: CellId,
    pub index: u32,
    pub fate: Fate<E>,
}

pub(crate) enum Fate<E> {
    Stays(E, Motion),
    /// It is among the arrivals, or was a ghost and is out of sight.
    Moves,
    Destroyed,
}

impl<G: Game> World<G> {
    /// Carries out the step that [`World::run`] worked out, and empties it.
    pub(crate) fn apply(&mut self, step: &mut Step<G::Entity>) {
        self.apply_step(step);
        self.remember();
    }

    /// The first half of [`apply`](Self::apply). A fleet's zone [dispatches](Self::dispatch) before
    /// the second.
    pub(crate) fn apply_step(&mut self, step: &mut Step<G::Entity>) {
        self.note_jumps(step);
        self.apply_changes(&mut step.changes);
        self.index.homes.extend(step.arrivals.iter().map(|(cell, slot)| (slot.id, *cell)));
        self.grid.admit(&mut step.arrivals);

        for (id, special) in step.specials.drain(..) {
            self.edit_note(id, |note| {
                (note.special, note.bulky) = (special.is_some(), special.is_some_and(|s| s.bulky))
            });
            self.index.specials.update(
                id,
                special.zip(self.index.homes.get(&id).copied()),
                self.ledger.tick,
            );
        }
        step.controls.drain(..).for_each(|(id, seat)| self.edit_note(id, |note| note.seat = seat));
        for (id, until) in self.ledger.naps.clone() {
            self.edit_note(id, |note| note.asleep = until.is_some());
            // An entity may have several naps in one tick, and each cancels the alarm of the last.
            self.memory.nap(id, until).inspect(|&old| _ = self.index.alarms.remove(&(old, id)));
            self.index.alarms.extend(until.map(|until| (until, id)));
        }
        for place in 0..self.ledger.hauntings.len() {
            let (id, ghost) = self.ledger.hauntings[place];
            let asleep = ghost || self.memory.sleepers.contains_key(&id);
            self.edit_note(id, |note| (note.ghost, note.asleep) = (ghost, asleep));
        }
        for change in &self.ledger.vault_changes {
            if let VaultChange::Keep(_, kept) = change {
                self.index.shelf.entry(kept.avatar).or_default();
            }
        }
        step.unshelved.drain(..).for_each(|avatar| _ = self.index.shelf.remove(&avatar));
    }

    #[inline]
    fn apply_changes(&mut self, changes: &mut Vec<Change<G::Entity>>) {
        let (mut changes, mut place) = (changes.drain(..).peekable(), 0);
        while let Some(&Change { cell: id, .. }) = changes.peek() {
            place += self.grid.ids[place..].iter().take_while(|&&other| other < id).count();
            let (cell, mut vacated) = (&mut self.grid.cells[place], false);
            while let Some(change) = changes.next_if(|change| change.cell == id) {
                let slot = &mut cell.slots[change.index as usize];
                match change.fate {
                    Fate::Stays(state, motion) => (slot.state, slot.motion) = (state, motion),
                    Fate::Moves | Fate::Destroyed => {
                        self.index.homes.remove(&std::mem::take(&mut slot.id));
                        vacated = true;
                    }
                }
            }
            cell.calm = false;
            if vacated {
                cell.slots.retain(|slot| slot.id != EntityId::NONE);
                self.grid.has_gaps |= cell.slots.is_empty();
            }
        }
    }
}
