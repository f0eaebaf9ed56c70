//! All that the game's loop and the node's thread share. Either holds the lock only to move
//! values in or out.

use crate::Traffic;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use zonemesh_core::hosting::party::Mesh;
use zonemesh_core::hosting::{Notice, Status};
use zonemesh_core::stream::{Outlook, View};
use zonemesh_core::zone::Intent;
use zonemesh_core::{Game, NodeId, Time};

/// A game that doesn't take its notices, its events or its scenes loses the oldest.
const MAX_NOTICES: usize = 16_384;
const MAX_EVENTS: usize = 65_536;
const MAX_UNSHOWN_VIEWS: usize = 64;

pub(crate) struct Mailbox<G: Game> {
    contents: Mutex<Contents<G>>,
    pub changed: Condvar,
    pub started: Instant,
}

pub(crate) struct Contents<G: Game> {
    pub intent: Intent<G>,
    pub view: Arc<View<G>>,
    pub view_is_unread: bool,
    /// Something has come since the game last waited.
    pub has_news: bool,
    pub status: Status,
    pub ticket: String,
    pub notices: VecDeque<Notice>,
    pub events: VecDeque<G::Event>,
    /// What scenes are made from. It is kept up only once the game has asked for one.
    pub draws_scenes: bool,
    pub unshown: VecDeque<(Time, Arc<View<G>>)>,
    pub outlook: Option<Outlook<G>>,
    pub mesh: Arc<Mesh>,
    /// Since the node's thread last looked.
    pub mesh_was_asked_for: bool,
    pub gateway: Option<NodeId>,
    pub traffic: Traffic,
}

impl<G: Game> Default for Mailbox<G> {
    fn default() -> Self {
        let (intent, view, view_is_unread, has_news, status, ticket) = Default::default();
        let (notices, events, draws_scenes, unshown, outlook) = Default::default();
        let (mesh, mesh_was_asked_for, gateway, traffic) = Default::default();
        let contents = Contents {
            intent,
            view,
            view_is_unread,
            has_news,
            status,
            ticket,
            notices,
            events,
            draws_scenes,
            unshown,
            outlook,
            mesh,
            mesh_was_asked_for,
            gateway,
            traffic,
        };
        Self { contents: Mutex::new(contents), changed: Condvar::new(), started: Instant::now() }
    }
}

impl<G: Game> Mailbox<G> {
    pub fn lock(&self) -> MutexGuard<'_, Contents<G>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self) -> Time {
        Time::START + self.started.elapsed()
    }
}

pub(crate) fn push_within<T>(queue: &mut VecDeque<T>, limit: usize, item: T) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl<G: Game> Contents<G> {
    pub fn put_notice(&mut self, notice: Notice) {
        if let Notice::Status(status) = &notice {
            self.status = status.clone();
        }
        push_within(&mut self.notices, MAX_NOTICES, notice);
        self.has_news = true;
    }

    pub fn put_event(&mut self, event: G::Event) {
        push_within(&mut self.events, MAX_EVENTS, event);
    }

    pub fn put_view(&mut self, now: Time, view: Arc<View<G>>) {
        if self.draws_scenes {
            push_within(&mut self.unshown, MAX_UNSHOWN_VIEWS, (now, view.clone()));
        }
        (self.view, self.view_is_unread, self.has_news) = (view, true, true);
    }

    pub fn take_view(&mut self) -> Arc<View<G>> {
        self.view_is_unread = false;
        self.view.clone()
    }
}
