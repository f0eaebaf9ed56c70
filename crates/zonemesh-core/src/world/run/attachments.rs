//! Entities that are fixed to others.
//!
//! Invariant: attachments form no loop, and no entity has more than `MAX_DEPTH` above it.

use super::Run;
use crate::Replicated;
use crate::codec::Placement;
use crate::world::ledger::Attachment;
use crate::world::{EntityId, Game};
use glam::{Vec2, Vec3};
use std::collections::BTreeSet;

const MAX_DEPTH: usize = 8;

/// The longest chain below an entity. `children` holds parent and child.
fn height(children: &BTreeSet<(EntityId, EntityId)>, id: EntityId) -> usize {
    let own = children.range((id, EntityId::NONE)..).take_while(|(parent, _)| *parent == id);
    own.map(|&(_, child)| 1 + height(children, child)).max().unwrap_or(0)
}

impl<G: Game> Run<'_, G> {
    /// An entity, its parent, and so on.
    pub(super) fn ancestors(&self, id: EntityId) -> impl Iterator<Item = EntityId> {
        let parent =
            |id: &EntityId| self.ledger.attachments.get(id).map(|attachment| attachment.parent);
        std::iter::successors(Some(id), parent).take(MAX_DEPTH + 1)
    }

    pub(super) fn attach(&mut self, child: EntityId, attachment: Option<Attachment>) {
        let Some(attachment) = attachment else { return self.detach(child) };
        let parent = attachment.parent;
        if self.ancestors(child).nth(1) != Some(parent) {
            if !self.may_hang(child, parent) {
                let rule = format!("attachments may form no loop, nor a chain of over {MAX_DEPTH}");
                return self.report("attach", child, rule);
            }
            self.detach(child);
            self.children.iter_mut().for_each(|children| _ = children.insert((parent, child)));
        }
        self.ledger.attachments.insert(child, attachment);
        self.touch(child);
    }

    fn detach(&mut self, child: EntityId) {
        if let Some((old, children)) =
            self.ledger.attachments.remove(&child).zip(self.children.as_mut())
        {
            children.remove(&(old.parent, child));
        }
    }

    fn may_hang(&mut self, child: EntityId, parent: EntityId) -> bool {
        let all = self.ledger.attachments.iter().map(|(&child, a)| (a.parent, child));
        let below = height(self.children.get_or_insert_with(|| all.collect()), child);
        self.ancestors(parent).all(|id| id != child)
            && self.ancestors(parent).count() + below <= MAX_DEPTH
    }

    pub(super) fn follow_parents(&mut self) {
        let attachments = self.ledger.attachments.iter();
        let mut order: Vec<_> =
            attachments.map(|(&child, &a)| (self.ancestors(child).count(), child, a)).collect();
        order.sort_by_key(|&(depth, ..)| depth);
        for (_, child, attachment) in order {
            let both = [child, attachment.parent];
            let has_changed = |id| {
                self.past.find(id).is_none_or(|(cell, index, _)| self.drafts.has((cell, index)))
            };
            if both.into_iter().any(|id| self.living(id).is_none()) {
                self.detach(child);
            } else if both.into_iter().any(has_changed) {
                self.follow(child, attachment);
            }
        }
    }

    fn follow(&mut self, child: EntityId, Attachment { parent, offset }: Attachment) -> Option<()> {
        let (leader, frame) = self.living(parent).and_then(|(a, e)| Some((a, e.placement()?)))?;
        let (follower, mut entity) = self.living(child).map(|(a, e)| (a, e.clone()))?;
        let goal = self.past.spaces.get(usize::from(leader.space.place)).copied().flatten();
        if leader.space != follower.space && goal.is_some_and(|space| space.closing) {
            return None;
        }
        let ground = Vec2::from_angle(frame.heading).rotate(Vec2::new(offset.x, offset.z));
        let at = frame.at + Vec3::new(ground.x, offset.y, ground.y);
        entity.placement().inspect(|own| entity.set_placement(&Placement { at, ..*own }));
        self.revise(child, Some(entity));
        if self.jumps.contains_key(&parent) || leader.space != follower.space {
            self.jumps.insert(child, leader.space);
        }
        Some(())
    }
}
