//! Spaces that open and close.
//!
//! Invariant: when a space has closed, no entity is in it, so its place can be used again.

use super::Run;
use crate::world::ledger::Space;
use crate::world::{EntityId, Game, Realm, Rules, SpaceId};
use std::collections::BTreeSet;
use std::sync::Arc;

impl<G: Game> Run<'_, G> {
    pub(super) fn open(&mut self, id: SpaceId, rules: Arc<Rules<G>>) {
        let (spaces, place) = (&mut self.ledger.spaces, usize::from(id.place));
        spaces.resize(spaces.len().max(place + 1), None);
        spaces[place] = Some(Space { id, setup: rules.key, closing: false });
        self.opened.insert(id.place, rules);
        self.populate(id);
    }

    /// Empties a space that is closing, and frees its place.
    pub(super) fn sweep(&mut self, space: SpaceId) {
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
                self.jump(slot.id, SpaceId::FIRST);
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
        self.jump(avatar, SpaceId::FIRST);
        self.call_on("evicted", avatar, |game, avatar, mut area| game.evicted(avatar, &mut area));
    }
}
