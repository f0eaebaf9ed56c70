//! What the node's thread puts in the mailbox for the game.

use super::Driver;
use std::sync::Arc;
use std::time::Duration;
use zonemesh_core::Game;
use zonemesh_core::hosting::Notice;

/// The mesh is drawn often only for a game that has lately asked for it.
const MESH_EVERY: Duration = Duration::from_millis(250);
const IDLE_MESH_EVERY: Duration = Duration::from_secs(2);
/// A relay may take this many surveys to answer.
const RELAY_PATIENCE: u32 = 3;

impl<G: Game> Driver<G> {
    fn ticket(&mut self) -> String {
        self.pump.transport.ticket(self.part.get().ticket())
    }

    pub(super) fn publish_ticket(&mut self) {
        let ticket = self.ticket();
        self.mailbox.lock().ticket = ticket;
    }

    pub(super) fn notify(&mut self, notice: Notice) {
        self.complaints.consider(self.pump.now(), &notice);
        self.mailbox.lock().put_notice(notice);
    }

    /// Once for each outage.
    pub(super) fn publish_relay_problem(&mut self) {
        let problem = self.pump.transport.relay_problem();
        let surveys = &mut self.surveys_without_relay;
        *surveys = if problem.is_some() { surveys.saturating_add(1) } else { 0 };
        if let Some(notice) = problem.filter(|_| *surveys == RELAY_PATIENCE).map(Notice::NoRelay) {
            self.notify(notice);
        }
    }

    pub(super) fn publish(&mut self) {
        self.publish_mesh();
        let now = self.pump.now();
        let notices: Vec<_> = std::iter::from_fn(|| self.part.get().poll_notice()).collect();
        notices.iter().for_each(|notice| self.complaints.consider(now, notice));
        let hosts_changed = notices.iter().any(|notice| matches!(notice, Notice::Status(_)));
        let ticket = hosts_changed.then(|| self.ticket());
        let player = self.part.get().player_mut();
        let views: Vec<_> = player.take_views().collect();
        let has_news = !(views.is_empty() && notices.is_empty());
        if player.turns_made() == std::mem::replace(&mut self.turns_made, player.turns_made())
            && !has_news
        {
            return;
        }
        for (key, bytes) in player.take_setups() {
            if let Some(cache) = &self.setups {
                cache.store(key, bytes);
            }
        }
        let mut contents = self.mailbox.lock();
        notices.into_iter().for_each(|notice| contents.put_notice(notice));
        player.take_events().into_iter().for_each(|event| contents.put_event(event));
        views.into_iter().for_each(|view| contents.put_view(now, view));
        ticket.into_iter().for_each(|ticket| contents.ticket = ticket);
        contents.outlook = contents.draws_scenes.then(|| player.outlook());
        (contents.gateway, contents.traffic) = (player.gateway(), self.pump.traffic);
        drop(contents);
        if has_news {
            self.mailbox.changed.notify_all();
        }
    }

    fn publish_mesh(&mut self) {
        let now = self.pump.now();
        if now < self.next_mesh {
            return;
        }
        self.next_mesh = now + MESH_EVERY;
        let mut contents = self.mailbox.lock();
        contents.traffic = self.pump.traffic;
        let was_asked_for = std::mem::take(&mut contents.mesh_was_asked_for);
        drop(contents);
        let is_due = was_asked_for || now - self.mesh_drawn_at >= IDLE_MESH_EVERY;
        if let Some(member) = self.part.member().filter(|_| is_due) {
            self.mesh_drawn_at = now;
            let mesh = Arc::new(member.party.mesh(now));
            self.mailbox.lock().mesh = mesh;
        }
    }
}
