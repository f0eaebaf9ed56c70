//! Spaces that open and close.
//!
//! Invariant: when a space has closed, no entity is in it, so its place can be used again.

use super::Run;
use crate::world::ledger::Space;
use crate::world::{EntityId, Game, Item, Realm, Rules, Site, SpaceId, ZoneId};
use std::collections::BTreeSet;
use std::sync::Arc;

impl<G: Game> Run<'_, G> {
    pub(super) fn open(&mut self, id: Site, rules: Arc<Rules<G>>) {
        let (spaces, place) = (&mut self.ledger.spaces, usize::from(id.place));
        spaces.resize(spaces.len().max(place + 1), None);
        let home = self.ledger.post.as_ref().map_or(ZoneId::FIRST, |post| post.me);
        spaces[place] = Some(Space { id: id.id, setup: rules.key, closing: false, home });
        self.broadcast(|| Item::Open(id.id, home, rules.setup.clone()));
        self.opened.insert(id.place, rules);
        self.populate(id);
    }

    pub(super) fn close(&mut self, id: SpaceId) {
        let mut spaces = self.ledger.spaces.iter_mut().flatten().skip(1);
        let Some(space) = spaces.find(|space| space.id == id && !space.closing) else { return };
        space.closing = true;
        self.ledger.post.iter_mut().for_each(|post| _ = post.closed.insert(id, self.past.tick));
        self.broadcast(|| Item::Close(id));
    }

    /// Empties a space that is closing, and frees its place.
    pub(super) fn sweep(&mut self, space: Site) {
        // Those who walk out in this tick take their children along.
        self.follow_parents();
        let avatars: BTreeSet<_> = self.ledger.seats().map(|(_, seat)| seat.avatar).collect();
        for slot in self.past.grid.within(Realm::whole(space.place)) {
            if self.peek(slot.id).is_none_or(|(actor, _)| actor.space != space) {
                continue;
            }
            if avatars.contains(&slot.id) {
                self.evict(slot.id);
            } else if self.ancestors(slot.id).any(|id| avatars.contains(&id)) {
                self.jump(slot.id, Site::FIRST);
            } else {
                self.release(slot.id);
                self.revise(slot.id, None);
            }
        }
        let unborn: Vec<_> =
            self.deeds.spawns.extract_if(.., |spawn| spawn.1 == space).map(|s| s.0).collect();
        unborn.into_iter().for_each(|id| self.release(id));
        self.ledger.spaces[usize::from(space.place)] = None;
    }

    fn evict(&mut self, avatar: EntityId) {
        self.jump(avatar, Site::FIRST);
        self.call_on("evicted", avatar, |game, avatar, mut area| game.evicted(avatar, &mut area));
    }
}
