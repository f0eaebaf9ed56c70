//! Finds the zone for an effect whose addressee can't be seen from here.
//!
//! A zone remembers for a while where it has sent entities, and which it has destroyed. About any
//! other it asks every zone. An entity that crosses meanwhile is vouched for by the zone that it
//! left, so one that nobody vouches for is gone. A mistake here only sends an effect round, or back.

use super::{Zones, bit};
use crate::world::{EntityId, Game, Item, ItemOf, TickNo, Whereabouts, World, ZoneId};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

const REMEMBER_S: u64 = 15;
/// Another zone's answer is good for this many ticks.
const HEARSAY_TICKS: u64 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Clue {
    SentTo(ZoneId),
    /// By this zone, or by that one.
    Destroyed(Option<ZoneId>),
    /// A zone has vouched for it, or none has.
    Heard(Option<ZoneId>),
    /// These zones have yet to answer.
    Sought(Zones),
}

#[derive(Default)]
pub(super) struct Trail {
    clues: FxHashMap<EntityId, (Clue, TickNo)>,
    /// Oldest first.
    dates: VecDeque<(TickNo, EntityId)>,
    now: TickNo,
}

impl Trail {
    /// A new owner knows what is still in its outbox.
    pub fn inherited<G: Game>(world: &World<G>) -> Self {
        let mut trail = Self::default();
        for (&(zone, _), parcel) in world.post().iter().flat_map(|post| &post.outbox) {
            for item in parcel.items.open::<Vec<ItemOf<G>>>().unwrap_or_default() {
                let sent = match item {
                    Item::Crossing { company, .. } => company.beings.iter().map(|b| b.id).collect(),
                    Item::Left(_, Some(kept)) => vec![kept.avatar],
                    _ => Vec::new(),
                };
                sent.into_iter().for_each(|id| trail.note_sent(id, zone, world.tick()));
            }
        }
        trail
    }

    fn note(&mut self, id: EntityId, clue: Clue, tick: TickNo) {
        self.clues.insert(id, (clue, tick));
        self.dates.push_back((tick, id));
    }

    pub fn note_sent(&mut self, id: EntityId, zone: ZoneId, tick: TickNo) {
        self.note(id, Clue::SentTo(zone), tick);
    }

    pub fn bury(&mut self, id: EntityId, by: Option<ZoneId>, tick: TickNo) {
        self.note(id, Clue::Destroyed(by), tick);
    }

    pub fn is_buried_after(&self, id: EntityId, tick: TickNo) -> bool {
        matches!(self.clues.get(&id), Some(&(Clue::Destroyed(_), at)) if at > tick)
    }

    pub fn has_sent(&self, id: EntityId) -> bool {
        matches!(self.clues.get(&id), Some((Clue::SentTo(_), _)))
    }

    pub fn get(&self, id: EntityId) -> Option<Whereabouts> {
        let &(clue, at) = self.clues.get(&id)?;
        match clue {
            // It may only have been put away, which that zone knows.
            Clue::SentTo(zone) | Clue::Destroyed(Some(zone)) => Some(Whereabouts::In(zone)),
            Clue::Destroyed(None) => Some(Whereabouts::Gone),
            Clue::Heard(zone) if self.now - at <= HEARSAY_TICKS => {
                Some(zone.map_or(Whereabouts::Gone, Whereabouts::In))
            }
            Clue::Heard(_) | Clue::Sought(_) => None,
        }
    }

    /// Forgets what a zone's last owner has said, and begins every search again.
    pub fn distrust(&mut self, zone: ZoneId) {
        self.clues.retain(|_, (clue, _)| match *clue {
            Clue::Destroyed(by) => by != Some(zone),
            clue => matches!(clue, Clue::SentTo(_)),
        });
    }

    /// The zones to ask now. A question is put again after `patience` ticks.
    pub fn ask(&mut self, id: EntityId, everyone: Zones, tick: TickNo, patience: u64) -> Zones {
        if matches!(self.clues.get(&id), Some(&(Clue::Sought(_), at)) if tick - at < patience) {
            return 0;
        }
        self.note(id, Clue::Sought(everyone), tick);
        everyone
    }

    pub fn on_answer(&mut self, tick: TickNo, zone: ZoneId, (id, has): (EntityId, bool)) {
        let Some((Clue::Sought(waiting), _)) = self.clues.get_mut(&id) else { return };
        *waiting &= !bit(zone);
        if has || *waiting == 0 {
            self.note(id, Clue::Heard(has.then_some(zone)), tick);
        }
    }

    pub fn expire(&mut self, tick: TickNo, hz: u64) {
        self.now = tick;
        while let Some((at, id)) = self.dates.pop_front_if(|(at, _)| tick - *at > REMEMBER_S * hz) {
            if self.clues.get(&id).is_some_and(|&(_, date)| date == at) {
                self.clues.remove(&id);
            }
        }
    }
}
