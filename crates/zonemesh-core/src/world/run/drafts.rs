//! Entities' next states while a tick runs, by their place in the grid.

use std::collections::BTreeMap;

/// The place of a cell, and of an entity in it.
type At = (usize, usize);

/// `None` stands for an entity that is destroyed.
pub(super) struct Drafts<E> {
    /// From `think`, which runs in the order of the grid.
    thought: Vec<(At, Option<E>)>,
    /// From later hooks, for entities that `think` left alone.
    late: BTreeMap<At, Option<E>>,
}

impl<E> Drafts<E> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { thought: Vec::with_capacity(capacity), late: BTreeMap::new() }
    }

    /// Adds a draft that comes after all the others.
    #[inline]
    pub fn push(&mut self, at: At, next: Option<E>) {
        self.thought.push((at, next));
    }

    fn find(&self, at: At) -> Option<usize> {
        self.thought.binary_search_by_key(&at, |draft| draft.0).ok()
    }

    pub fn get(&self, at: At) -> Option<&Option<E>> {
        self.find(at).map(|index| &self.thought[index].1).or_else(|| self.late.get(&at))
    }

    pub fn set(&mut self, at: At, next: Option<E>) {
        match self.find(at) {
            Some(index) => self.thought[index].1 = next,
            None => drop(self.late.insert(at, next)),
        }
    }

    pub fn destroyed(&self) -> impl Iterator<Item = At> {
        let thought = self.thought.iter().map(|(at, next)| (at, next));
        thought.chain(&self.late).filter(|(_, next)| next.is_none()).map(|(at, _)| *at)
    }

    pub fn take_in_order(&mut self) -> Vec<(At, Option<E>)> {
        let mut all = std::mem::take(&mut self.thought);
        if !self.late.is_empty() {
            all.extend(std::mem::take(&mut self.late));
            all.sort_by_key(|draft| draft.0);
        }
        all
    }
}
