//! Decides which zone's word counts for each ghost.
//!
//! Letters from different zones come in any order. An entity's ticks only rise, even as it crosses,
//! so the word from the latest tick stands. One that is between zones stays as it was last seen.

use super::link::Link;
use super::showing::News;
use super::trail::Trail;
use crate::world::{EntityId, Game, Sighting, TickNo, World, ZoneId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

struct Ghost {
    zone: Option<ZoneId>,
    as_of: TickNo,
}

#[derive(Clone, Copy)]
enum Change {
    Seen { has_jumped: bool },
    OutOfSight,
    Destroyed,
}

#[derive(Default)]
pub(super) struct Ghosts {
    all: FxHashMap<EntityId, Ghost>,
    /// Those that no zone is showing, each with for how many ticks that has been so.
    doubted: BTreeMap<EntityId, u64>,
    /// Since the last tick.
    changes: BTreeMap<EntityId, Change>,
    /// Zones whose ghosts are all to be doubted.
    restarted: Vec<ZoneId>,
}

impl Ghosts {
    /// A new owner doesn't know whose its ghosts are.
    pub fn inherited<G: Game>(world: &World<G>) -> Self {
        let mut ghosts = Self::default();
        for &id in &world.memory.ghosts {
            ghosts.all.insert(id, Ghost { zone: None, as_of: TickNo(0) });
            ghosts.doubted.insert(id, 0);
        }
        ghosts
    }

    pub fn zone_of(&self, id: EntityId) -> Option<ZoneId> {
        self.all.get(&id)?.zone
    }

    /// A zone has a new owner, which may have undone the last ticks.
    pub fn doubt_all_of(&mut self, zone: ZoneId) {
        self.restarted.push(zone);
    }

    fn see_to_restarts<G: Game>(&mut self, world: &World<G>) {
        if self.restarted.is_empty() {
            return;
        }
        for id in &world.memory.ghosts {
            let ghost = self.all.get_mut(id);
            if let Some(ghost) =
                ghost.filter(|g| g.zone.is_some_and(|z| self.restarted.contains(&z)))
            {
                ghost.as_of = TickNo(0);
                self.doubted.entry(*id).or_default();
            }
        }
        self.restarted.clear();
    }

    /// Takes one record of a letter that a zone wrote in a tick.
    pub fn note<G: Game>(
        &mut self,
        (zone, tick): (ZoneId, TickNo),
        (id, news): (EntityId, News),
        world: &World<G>,
        trail: &mut Trail,
    ) {
        self.see_to_restarts(world);
        let ghost = self.all.get_mut(&id);
        let is_its_own = ghost.as_ref().is_some_and(|ghost| ghost.zone == Some(zone));
        let change = match news {
            News::Changed { .. } | News::Seen(_) => {
                let is_stale = match ghost {
                    Some(ghost) => !is_its_own && ghost.as_of > tick,
                    None => world.runs(id) || trail.is_buried_after(id, tick),
                };
                if is_stale {
                    return;
                }
                self.all.insert(id, Ghost { zone: Some(zone), as_of: tick });
                Change::Seen { has_jumped: matches!(news, News::Changed { has_jumped: true }) }
            }
            _ if !is_its_own => return,
            News::Gone(Some(next)) => {
                // Effects for one that is coming here go by the zone that it left, and so after it.
                let next = Some(next).filter(|&next| world.post().is_some_and(|p| p.me != next));
                self.all.insert(id, Ghost { zone: next.or(Some(zone)), as_of: tick });
                self.doubted.insert(id, 0);
                return;
            }
            News::OutOfSight => Change::OutOfSight,
            News::Gone(None) => {
                trail.bury(id, Some(zone), tick);
                Change::Destroyed
            }
        };
        if !matches!(change, Change::Seen { .. }) {
            self.all.remove(&id);
        }
        self.doubted.remove(&id);
        self.changes.insert(id, change);
    }

    /// Gives up the ghosts that nobody has shown for this many ticks.
    pub fn expire<G: Game>(
        &mut self,
        world: &World<G>,
        links: &BTreeMap<ZoneId, Link<G>>,
        patience: u64,
    ) {
        self.see_to_restarts(world);
        for (id, _) in self.doubted.extract_if(.., |_, ticks| {
            *ticks += 1;
            *ticks > patience
        }) {
            let change = match links.iter().find(|(_, link)| link.mirror.contains_key(&id)) {
                Some((&zone, _)) => {
                    self.all.insert(id, Ghost { zone: Some(zone), as_of: TickNo(0) });
                    Change::Seen { has_jumped: false }
                }
                None => {
                    self.all.remove(&id);
                    Change::OutOfSight
                }
            };
            self.changes.insert(id, change);
        }
    }

    pub fn take_sightings<G: Game>(
        &mut self,
        links: &BTreeMap<ZoneId, Link<G>>,
    ) -> Vec<(EntityId, Sighting<G::Entity>)> {
        let sighting = |(id, change)| {
            let sighting = match change {
                Change::Seen { has_jumped } => {
                    let (space, state) =
                        links.get(&self.all.get(&id)?.zone?)?.mirror.get(&id)?.clone();
                    Sighting::Seen { space, state, has_jumped }
                }
                Change::OutOfSight => Sighting::OutOfSight,
                Change::Destroyed => Sighting::Destroyed,
            };
            Some((id, sighting))
        };
        std::mem::take(&mut self.changes).into_iter().filter_map(sighting).collect()
    }

    /// Takes in what the last tick has made a ghost, and what it has made something else.
    pub fn follow<G: Game>(&mut self, world: &World<G>, departed: &[(EntityId, ZoneId)]) {
        for (id, _) in world.ledger.hauntings.iter().filter(|(_, is_ghost)| !is_ghost) {
            self.all.remove(id);
            self.doubted.remove(id);
        }
        for &(id, zone) in departed.iter().filter(|(id, _)| world.memory.ghosts.contains(id)) {
            self.all.insert(id, Ghost { zone: Some(zone), as_of: world.tick() });
            self.doubted.insert(id, 0);
        }
    }
}
