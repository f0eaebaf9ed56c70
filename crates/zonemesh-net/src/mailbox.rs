//! All that the game's loop and the node's thread share. Either holds the lock only to move a
//! value in or out.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use zonemesh_core::hosting::party::{Event, Status};
use zonemesh_core::stream::View;
use zonemesh_core::{Game, Replicated};

/// A game that doesn't take its events loses the oldest.
const MAX_EVENTS: usize = 16_384;

pub(crate) struct Mailbox<G: Game> {
    contents: Mutex<Contents<G>>,
    pub changed: Condvar,
}

pub(crate) struct Contents<G: Game> {
    /// The inputs that the thread hasn't taken, merged, and the last of them.
    pub input: Option<(G::Input, G::Input)>,
    pub view: Arc<View<G>>,
    pub view_is_unread: bool,
    pub status: Status,
    pub ticket: String,
    pub events: VecDeque<Event>,
}

impl<G: Game> Default for Mailbox<G> {
    fn default() -> Self {
        let (input, view, view_is_unread, status, ticket, events) = Default::default();
        let contents = Contents { input, view, view_is_unread, status, ticket, events };
        Self { contents: Mutex::new(contents), changed: Condvar::new() }
    }
}

impl<G: Game> Mailbox<G> {
    pub fn lock(&self) -> MutexGuard<'_, Contents<G>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<G: Game> Contents<G> {
    pub fn put_input(&mut self, input: G::Input) {
        let mut merged = self.input.take().map_or_else(|| input.clone(), |(merged, _)| merged);
        merged.merge(&input);
        self.input = Some((merged, input));
    }

    pub fn put_event(&mut self, event: Event) {
        if let Event::Status(status) = &event {
            self.status = status.clone();
        }
        if self.events.len() == MAX_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    pub fn take_view(&mut self) -> Arc<View<G>> {
        self.view_is_unread = false;
        self.view.clone()
    }
}
