//! Entities' next states while a tick runs, by their place in the grid. They are not rounded yet,
//! and all that aren't destroyed count as staying.

use crate::codec::Motion;
use crate::world::{CellId, Change, Fate};
use std::collections::BTreeMap;

/// A cell, and an entity's place in it.
type At = (CellId, u32);

pub(in crate::world) struct Drafts<E> {
    /// From `think`, which runs in the order of the grid.
    thought: Vec<Change<E>>,
    /// From later hooks, for entities that `think` left alone.
    late: BTreeMap<At, Fate<E>>,
}

impl<E> Default for Drafts<E> {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

#[inline]
fn fate<E>(next: Option<E>) -> Fate<E> {
    next.map_or(Fate::Destroyed, |state| Fate::Stays(state, Motion::default()))
}

impl<E> Drafts<E> {
    /// `room` is empty, and is taken for its capacity.
    pub fn new(room: Vec<Change<E>>) -> Self {
        Self { thought: room, late: BTreeMap::new() }
    }

    /// Adds a draft that comes after all the others. `None` destroys the entity.
    #[inline]
    pub fn push(&mut self, (cell, index): At, next: Option<E>) {
        self.thought.push(Change { cell, index, fate: fate(next) });
    }

    fn find(&self, at: At) -> Option<usize> {
        self.thought.binary_search_by_key(&at, |draft| (draft.cell, draft.index)).ok()
    }

    pub fn has(&self, at: At) -> bool {
        self.find(at).is_some() || self.late.contains_key(&at)
    }

    /// The draft, or `old` if there is none; nothing if the entity is destroyed.
    pub fn state<'a>(&'a self, at: At, old: &'a E) -> Option<&'a E> {
        match self.find(at).map(|index| &self.thought[index].fate).or_else(|| self.late.get(&at)) {
            Some(Fate::Stays(state, _)) => Some(state),
            Some(_) => None,
            None => Some(old),
        }
    }

    pub fn set(&mut self, at: At, next: Option<E>) {
        self.set_fate(at, fate(next));
    }

    pub fn set_fate(&mut self, at: At, fate: Fate<E>) {
        match self.find(at) {
            Some(index) => self.thought[index].fate = fate,
            None => drop(self.late.insert(at, fate)),
        }
    }

    pub fn into_changes(self) -> Vec<Change<E>> {
        let Self { thought: mut all, late } = self;
        if !late.is_empty() {
            all.extend(late.into_iter().map(|((cell, index), fate)| Change { cell, index, fate }));
            all.sort_by_key(|draft| (draft.cell, draft.index));
        }
        all
    }
}
