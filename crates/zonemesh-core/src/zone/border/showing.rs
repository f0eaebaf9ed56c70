//! Shows other zones the entities that they have asked for, as changes from what they hold.
//!
//! Each change is encoded once, however many zones take it.

use super::link::Link;
use super::trail::Trail;
use super::{Zones, bit};
use crate::Replicated;
use crate::codec::{BitReader, BitWriter, Decoded, Lens, Malformed};
use crate::world::{Audience, CellId, EntityId, Game, SpaceId, Whereabouts, World, ZoneId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// What one zone has shown of its entities.
pub(super) type Mirror<E> = FxHashMap<EntityId, (SpaceId, E)>;

/// Opens each record, after its entity's id.
#[derive(Clone, Copy, Replicated)]
pub(super) enum News {
    /// Followed by the change.
    Changed {
        has_jumped: bool,
    },
    /// Followed by the entity.
    Seen(SpaceId),
    OutOfSight,
    /// It has crossed to that zone, or is destroyed.
    Gone(Option<ZoneId>),
}

/// The records for one zone's next letter.
#[derive(Default)]
pub(super) struct Records {
    pub bits: BitWriter,
    last: EntityId,
}

struct Shown<E> {
    to: Zones,
    space: SpaceId,
    state: E,
}

pub(super) struct Showing<E> {
    shown: FxHashMap<EntityId, Shown<E>>,
    /// The zones that want each cell.
    cells: FxHashMap<(SpaceId, CellId), Zones>,
    /// Zones that hold nothing, whatever `shown` says; and those that are too far behind.
    fresh: Zones,
    lagging: Zones,
    is_reviewed: bool,
    /// The zones that have wanted a square with an entity in it.
    pub audience: Zones,
}

impl<E> Default for Showing<E> {
    fn default() -> Self {
        let (shown, cells, fresh, lagging, is_reviewed, audience) = Default::default();
        Self { shown, cells, fresh, lagging, is_reviewed, audience }
    }
}

type Links<G> = BTreeMap<ZoneId, Link<G>>;

fn zones_that<G: Game>(links: &Links<G>, fits: impl Fn(&Link<G>) -> bool) -> Zones {
    links.iter().filter(|(_, link)| fits(link)).fold(0, |all, (&zone, _)| all | bit(zone))
}

fn write<G: Game>(
    links: &mut Links<G>,
    mut to: Zones,
    id: EntityId,
    body: impl FnOnce(&mut BitWriter),
) {
    if to == 0 {
        return;
    }
    let mut bits = BitWriter::default();
    body(&mut bits);
    while to != 0 {
        if let Some(Link { records, .. }) = links.get_mut(&ZoneId(to.trailing_zeros() as u16)) {
            records.bits.flag(true);
            id.write_after(std::mem::replace(&mut records.last, id), &mut records.bits);
            records.bits.append(&bits);
        }
        to &= to - 1;
    }
}

impl<E: Replicated> Showing<E> {
    /// Has the next tick look at every entity, since what some zone wants has changed.
    pub fn review(&mut self) {
        self.is_reviewed = false;
    }

    pub fn start_afresh(&mut self, zone: ZoneId) {
        self.fresh |= bit(zone);
        self.review();
    }

    /// `touched` has every entity of this zone's that has changed, come or gone in the last tick.
    pub fn show<G: Game<Entity = E>>(
        &mut self,
        world: &World<G>,
        (mut touched, immigrants): (Vec<EntityId>, &BTreeSet<EntityId>),
        trail: &Trail,
        links: &mut Links<G>,
    ) {
        let lagging = zones_that(links, Link::is_lagging);
        // Cells that nothing is in any more are forgotten now and then.
        let is_cluttered = self.cells.len() > 4 * world.grid.ids.len() + 64;
        if !self.is_reviewed || lagging != self.lagging || is_cluttered {
            (self.is_reviewed, self.lagging, self.audience) = (true, lagging, 0);
            self.cells.clear();
            touched.retain(|&id| !world.runs(id));
            touched.extend(world.own_slots().map(|(_, slot)| slot.id));
        }
        let has_watchers = links.values().flat_map(|l| &l.wants).any(|w| !w.watched.is_empty());
        for id in touched {
            let own = world.find(id).filter(|(_, slot)| !slot.note.ghost);
            let own =
                own.and_then(|(cell, s)| Some((world.space(cell.realm().space())?.0, cell, s)));
            let Some((space, cell, slot)) = own else {
                let zone = match trail.get(id) {
                    Some(Whereabouts::In(zone)) if world.find(id).is_some() => Some(zone),
                    _ => None,
                };
                // One that is gone in the tick of its arrival has ghosts that wait to hear of it.
                let waiting =
                    if immigrants.contains(&id) { zones_that(links, |_| true) } else { 0 };
                let to = self.shown.remove(&id).map_or(waiting, |shown| shown.to & !self.fresh);
                write(links, to, id, |bits| bits.value(&News::Gone(zone)));
                continue;
            };
            let mut to = self.cell_audience((space, cell), links);
            let entry = slot.note.special.then(|| world.index.specials.get(id)).flatten();
            let is_far_seen =
                entry.is_some_and(|e| e.special.visibility.shown_to != Audience::Nobody);
            if is_far_seen || has_watchers {
                to |= zones_that(links, |link| {
                    link.wants.as_ref().is_some_and(|wants| {
                        wants.watched.contains(&id)
                            || (is_far_seen && wants.spaces.contains_key(&space))
                    })
                });
            }
            self.update(links, (id, space, &slot.state), to & !lagging, slot.motion.is_rest());
        }
        self.fresh = 0;
    }

    fn cell_audience<G: Game>(
        &mut self,
        (space, cell): (SpaceId, CellId),
        links: &Links<G>,
    ) -> Zones {
        *self.cells.entry((space, cell)).or_insert_with(|| {
            // An entity that has no position can be read from any space.
            let zones = zones_that(links, |link| {
                link.wants.as_ref().is_some_and(|wants| match cell.square() {
                    Some(_) => wants.has_cell(space, cell),
                    None => !wants.spaces.is_empty(),
                })
            });
            self.audience |= cell.square().map_or(0, |_| zones);
            zones
        })
    }

    fn update<G: Game>(
        &mut self,
        links: &mut Links<G>,
        (id, space, state): (EntityId, SpaceId, &E),
        to: Zones,
        is_at_rest: bool,
    ) {
        let mut holders = 0;
        if let Some(old) = self.shown.get_mut(&id) {
            write(links, old.to & !self.fresh & !to, id, |bits| bits.value(&News::OutOfSight));
            holders = if old.space == space { old.to & !self.fresh & to } else { 0 };
            if !state.same(&old.state, Lens::ALL) {
                write(links, holders, id, |bits| {
                    let has_jumped = is_at_rest && state.pose() != old.state.pose();
                    bits.value(&News::Changed { has_jumped });
                    bits.change(state, &old.state);
                });
                old.state.clone_from(state);
            }
            (old.to, old.space) = (to, space);
            if to == 0 {
                self.shown.remove(&id);
            }
        } else if to != 0 {
            self.shown.insert(id, Shown { to, space, state: state.clone() });
        }
        write(links, to & !holders, id, |bits| {
            bits.value(&News::Seen(space));
            bits.value(state);
        });
    }
}

/// Reads a letter's records into the mirror of its sender.
pub(super) fn read<E: Replicated>(
    mirror: &mut Mirror<E>,
    bits: &mut BitReader,
    mut on_news: impl FnMut(EntityId, News),
) -> Decoded<()> {
    let mut id = EntityId::NONE;
    while bits.flag()? {
        id = EntityId::read_after(id, bits)?;
        let news = bits.value()?;
        match news {
            News::Changed { .. } => bits.change(&mut mirror.get_mut(&id).ok_or(Malformed)?.1)?,
            News::Seen(space) => _ = mirror.insert(id, (space, bits.value()?)),
            News::OutOfSight | News::Gone(_) => _ = mirror.remove(&id),
        }
        on_news(id, news);
    }
    Ok(())
}
