//! What is to happen, in order of time, and among equals in the order that it was planned.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use zonemesh_core::Time;

pub(crate) struct Queue<T> {
    /// When, in what order among equals, and the place in `happenings`.
    heap: BinaryHeap<Reverse<(Time, u64, usize)>>,
    happenings: Vec<Option<T>>,
    free: Vec<usize>,
    pushed: u64,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), happenings: Vec::new(), free: Vec::new(), pushed: 0 }
    }
}

impl<T> Queue<T> {
    pub fn push(&mut self, at: Time, happening: T) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.happenings.push(None);
            self.happenings.len() - 1
        });
        self.happenings[place] = Some(happening);
        self.pushed += 1;
        self.heap.push(Reverse((at, self.pushed, place)));
    }

    pub fn pop(&mut self, until: Time) -> Option<(Time, T)> {
        self.heap.peek().filter(|next| next.0.0 <= until)?;
        let Reverse((at, _, place)) = self.heap.pop()?;
        self.free.push(place);
        Some((at, self.happenings[place].take()?))
    }
}
