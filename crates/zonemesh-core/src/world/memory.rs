//! What a zone remembers of past ticks: recent events, who sleeps, how things moved, which
//! entities are ghosts, and the avatars that are put away.
//!
//! An owner and a standby each build it from every tick's ledger and grid, so it travels only
//! in a snapshot.

use super::ledger::Bulletin;
use super::vault::Vault;
use super::{EntityId, Game, TickNo, World, ticks_in};
use crate::Replicated;
use crate::codec::Motion;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// Events are kept this much longer than the seat of a player who has dropped.
const EVENT_MARGIN: Duration = Duration::from_secs(5);
const MAX_KEPT_EVENTS: usize = 1 << 18;

#[derive(Clone, Replicated)]
pub(crate) struct Memory<V> {
    /// Their numbers are consecutive.
    bulletins: VecDeque<Bulletin<V>>,
    /// Until when each sleeps.
    pub sleepers: BTreeMap<EntityId, TickNo>,
    /// For each recent tick, newest first, what moved in it, in order of id.
    trail: VecDeque<Vec<(EntityId, Motion)>>,
    /// Entities that another zone runs. They can be seen and read here, and do nothing.
    pub ghosts: BTreeSet<EntityId>,
    pub vault: Vault,
}

/// For how many ticks an event can still be delivered.
pub(super) const fn event_life<G: Game>() -> u64 {
    ticks_in::<G>(G::LINGER.saturating_add(EVENT_MARGIN))
}

impl<V> Memory<V> {
    #[inline]
    pub fn bulletins_after(&self, number: u64) -> impl DoubleEndedIterator<Item = &Bulletin<V>> {
        let first = self.bulletins.front().map_or(0, |bulletin| bulletin.number);
        let known = number.saturating_add(1).saturating_sub(first).min(self.bulletins.len() as u64);
        self.bulletins.range(known as usize..)
    }

    /// Puts an entity to sleep, or wakes it. Returns until when it was to sleep.
    pub fn nap(&mut self, id: EntityId, until: Option<TickNo>) -> Option<TickNo> {
        match until {
            Some(until) => self.sleepers.insert(id, until),
            None => self.sleepers.remove(&id),
        }
    }

    /// How many ticks can be undone.
    pub fn depth(&self) -> usize {
        self.trail.len()
    }

    /// How an entity moved in the tick that lies this far before the last.
    pub fn motion(&self, id: EntityId, ticks: usize) -> Option<Motion> {
        let moved = self.trail.get(ticks)?;
        Some(moved[moved.binary_search_by_key(&id, |m| m.0).ok()?].1)
    }
}

impl<G: Game> World<G> {
    /// Takes in the tick that the ledger and the grid now show.
    pub(crate) fn remember(&mut self) {
        self.ledger.naps.iter().for_each(|&(id, until)| _ = self.memory.nap(id, until));
        for &(id, is_ghost) in &self.ledger.hauntings {
            let ghosts = &mut self.memory.ghosts;
            _ = if is_ghost { ghosts.insert(id) } else { ghosts.remove(&id) };
        }
        for change in &self.ledger.vault_changes {
            self.memory.vault.apply(self.ledger.tick, change);
        }
        let (Memory { bulletins, trail, .. }, tick) = (&mut self.memory, self.ledger.tick);
        bulletins.extend(self.ledger.bulletins.iter().cloned());
        let kept_ticks = event_life::<G>();
        while bulletins
            .front()
            .is_some_and(|b| tick - b.tick > kept_ticks || bulletins.len() > MAX_KEPT_EVENTS)
        {
            bulletins.pop_front();
        }
        const { assert!(G::REWIND.as_millis() <= 1000, "REWIND may be at most a second") }
        if !G::REWIND.is_zero() && !self.is_rehearsal {
            let slots =
                self.grid.cells.iter().filter(|cell| !cell.calm).flat_map(|cell| &cell.slots);
            let mut moved: Vec<_> =
                slots.filter(|s| !s.motion.is_rest()).map(|s| (s.id, s.motion)).collect();
            moved.sort_unstable_by_key(|(id, _)| *id);
            trail.push_front(moved);
            trail.truncate(ticks_in::<G>(G::REWIND) as usize);
        }
    }
}
