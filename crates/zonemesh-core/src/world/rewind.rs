//! Where an entity stood some ticks ago, for lag compensation.
//!
//! Motions are in the zone's memory. Jumps are known only to the owner that ran them, since a
//! standby isn't told where an entity that arrives has come from.

use super::area::Past;
use super::{EntityId, Game, SUBTICKS, Step, World, ticks_in};
use crate::Replicated;
use crate::codec::Pose;
use std::collections::{BTreeMap, VecDeque};

/// For each recent tick, newest first, the entities that jumped in it and their poses before. One
/// that came from another space, or had no position, has none.
pub(super) type Jumps = VecDeque<BTreeMap<EntityId, Option<Pose>>>;

impl<G: Game> World<G> {
    /// Takes in the jumps of a step that is about to be applied.
    pub(super) fn note_jumps(&mut self, step: &Step<G::Entity>) {
        if G::REWIND.is_zero() || self.is_rehearsal {
            return;
        }
        let unmoving = step.arrivals.iter().filter(|(_, slot)| slot.motion.is_rest());
        let jumps = unmoving.filter_map(|(to, slot)| {
            let (from, old) = self.find(slot.id)?;
            let stays = from.realm().space() == to.realm().space();
            Some((slot.id, old.state.pose().filter(|_| stays)))
        });
        self.index.jumps.push_front(jumps.collect());
        self.index.jumps.truncate(ticks_in::<G>(G::REWIND) as usize);
    }
}

impl<G: Game> Past<'_, G> {
    /// Puts an entity where a scene had it at the moment `seen`, or at the oldest that is kept.
    pub fn rewind(&self, id: EntityId, entity: &mut G::Entity, seen: u64) {
        let Some(mut pose) = entity.pose() else { return };
        let back = ((self.tick.0 - 1) * SUBTICKS)
            .saturating_sub(seen)
            .min(self.memory.depth() as u64 * SUBTICKS);
        // The end of the last tick that is undone. A scene doesn't glide through a jump.
        let mut later = pose;
        for ticks in 0..back.div_ceil(SUBTICKS) as usize {
            later = pose;
            match self.index.jumps.get(ticks).and_then(|jumps| jumps.get(&id)) {
                Some(&Some(before)) => (pose, later) = (before, before),
                Some(None) => break,
                None => {
                    pose = pose.after(self.memory.motion(id, ticks).unwrap_or_default().reversed())
                }
            }
        }
        let [earlier, later] = [pose, later].map(|pose| {
            entity.set_pose(&pose);
            entity.placement().unwrap_or_default()
        });
        let share = (back.next_multiple_of(SUBTICKS) - back) as f32 / SUBTICKS as f32;
        entity.set_placement(&earlier.toward(later, share));
    }
}
