//! Entities, cells and the tick: a game's rules running, with no thought of a network.
//!
//! Invariant: a tick is a pure function of the [`World`] before it, the turns in its seats, the
//! news of players and the tidings of other zones. All that changes is in the grid, the ledger and the memory, so a copy of
//! those can go on. It lacks only the recent jumps; see `rewind`.

mod area;
mod atlas;
mod audit;
mod company;
mod dispatch;
mod game;
mod grid;
mod guard;
mod hooks;
mod ids;
mod ledger;
mod memory;
mod portrait;
mod post;
mod random;
mod rehearsal;
mod rewind;
mod run;
mod space;
mod step;
mod vault;
mod visibility;

pub use area::Area;
pub use atlas::{Atlas, Plot, Rect};
pub use audit::Finding;
pub use game::{Game, Keep, Old, OldKind, Refusal};
pub use guard::Fault;
pub use hooks::{Bodies, Deal, Joining, Tick};
pub use ids::{EntityId, Epoch, NodeId, TickNo, ZoneId};
pub use ledger::{Profile, Seat};
pub use random::Random;
pub use space::{SetupKey, SpaceId};
pub use visibility::{Audience, Visibility};

pub(crate) use atlas::Division;
pub(crate) use audit::Auditor;
pub(crate) use company::{Being, Company, CompanyOf};
pub(crate) use dispatch::Crossing;
pub(crate) use game::{tick_period, ticks_in};
pub(crate) use grid::{CellId, Geometry, Grid, Realm, Slot};
pub(crate) use guard::run_hook;
pub(crate) use ledger::{
    Attachment, Charter, LedgerOf, Mail, SUBTICKS, SeatNo, SeatOf, Turn, TurnOf,
};
pub(crate) use memory::Memory;
pub(crate) use portrait::{Portrait, Remains};
pub(crate) use post::{
    Errand, Fetched, Item, ItemOf, Parcel, Post, Sighting, Tidings, Whereabouts,
};
pub(crate) use rehearsal::{Rehearsal, Retinue};
pub(crate) use run::{DROP_AFTER, News, Outcome};
pub(crate) use space::Rules;
pub(crate) use step::{Change, Fate, Step};
pub(crate) use vault::{Kept, Vault};
pub(crate) use visibility::Special;

use crate::Replicated;
use rustc_hash::FxHashMap;
use space::Site;
use std::collections::BTreeSet;
use std::sync::Arc;
use visibility::Specials;

/// What an owner knows of an entity at a glance. It all follows from the rest of the state.
#[derive(Clone, Copy, Default)]
pub(crate) struct Note {
    /// The player whose input it gets.
    pub seat: Option<SeatNo>,
    /// A ghost counts as asleep too.
    pub asleep: bool,
    pub ghost: bool,
    pub special: bool,
    bulky: bool,
}

pub(crate) type HostGrid<E> = Grid<E, Note>;

/// Ways into the state that only an owner keeps up; see [`World::start_epoch`].
#[derive(Clone, Default)]
pub(crate) struct Index {
    homes: FxHashMap<EntityId, CellId>,
    alarms: BTreeSet<(TickNo, EntityId)>,
    jumps: rewind::Jumps,
    pub specials: Specials,
    /// The avatars that are put away, here or in the store, and how many effects wait for each.
    pub shelf: FxHashMap<EntityId, u32>,
    /// Entities that have lately asked for another to be sent over, and when.
    summoners: Vec<(EntityId, TickNo)>,
}

impl Index {
    /// How many entities there are, ghosts included.
    pub fn len(&self) -> usize {
        self.homes.len()
    }

    /// An entity and its cell.
    #[inline]
    fn find<'a, E>(
        &self,
        grid: &'a HostGrid<E>,
        id: EntityId,
    ) -> Option<(CellId, &'a Slot<E, Note>)> {
        let &cell = self.homes.get(&id)?;
        Some((cell, grid.get(cell, id)?))
    }

    fn find_mut<'a, E>(
        &self,
        grid: &'a mut HostGrid<E>,
        id: EntityId,
    ) -> Option<&'a mut Slot<E, Note>> {
        grid.get_mut(*self.homes.get(&id)?, id)
    }

    /// An entity's cell, the place of that cell in `grid`, and the entity's place in the cell.
    #[inline]
    fn locate<E>(&self, grid: &HostGrid<E>, id: EntityId) -> Option<(CellId, usize, usize)> {
        let &cell = self.homes.get(&id)?;
        let (place, index) = grid.locate(cell, id)?;
        Some((cell, place, index))
    }
}

/// All the state of a zone.
pub struct World<G: Game> {
    pub(crate) charter: Charter,
    /// The rules of each of the ledger's spaces.
    pub(crate) rules: Vec<Option<Arc<Rules<G>>>>,
    pub(crate) grid: HostGrid<G::Entity>,
    pub(crate) ledger: LedgerOf<G>,
    pub(crate) memory: Memory<G::Event>,
    pub(crate) index: Index,
    /// A player's machine is predicting, from its own view.
    is_rehearsal: bool,
}

impl<G: Game> Clone for World<G> {
    fn clone(&self) -> Self {
        let Self { rules, grid, ledger, memory, index, .. } = self;
        let (rules, grid, ledger) = (rules.clone(), grid.clone(), ledger.clone());
        Self { rules, grid, ledger, memory: memory.clone(), index: index.clone(), ..*self }
    }
}

impl<G: Game> World<G> {
    /// A world with nothing in it, not even a space.
    pub(crate) fn empty(charter: Charter) -> Self {
        let (rules, grid, index) = Default::default();
        Self {
            charter,
            rules,
            grid,
            ledger: Replicated::blank(),
            memory: Memory::blank(),
            index,
            is_rehearsal: false,
        }
    }

    /// A world before its first tick, which populates it.
    pub(crate) fn new(charter: Charter, first: Arc<Rules<G>>) -> Self {
        let mut world = Self::empty(charter);
        world.add_space(SpaceId::FIRST, ZoneId::FIRST, first);
        world
    }

    /// An empty zone of the same fleet, as of the same tick.
    pub(crate) fn offshoot(&self, zone: ZoneId) -> Option<Self> {
        let (mut world, post) = (Self::new(self.charter, self.space(0)?.1.clone()), self.post()?);
        world.ledger.tick = self.tick();
        world.ledger.post = Some(Post::new(zone, post.atlas.clone(), post.cut));
        Some(world)
    }

    /// Readies a copy to be run: new ids will name `epoch`.
    pub(crate) fn start_epoch(&mut self, epoch: Epoch) {
        self.ledger.next_id = self.ledger.next_id.max(EntityId::first(epoch));
        self.index = Index::default();
        for (&cell, contents) in self.grid.ids.iter().zip(&mut self.grid.cells) {
            let Some(Some(rules)) = self.rules.get(usize::from(cell.realm().space())) else {
                continue;
            };
            contents.calm = false;
            for Slot { id, state, note, .. } in &mut contents.slots {
                let visibility = rules.visibility(state);
                let special = Special::new(visibility, visibility.near && cell.realm().is_hidden());
                let ghost = self.memory.ghosts.contains(id);
                let asleep = ghost || self.memory.sleepers.contains_key(id);
                *note = Note {
                    seat: None,
                    asleep,
                    ghost,
                    special: special.is_some(),
                    bulky: special.is_some_and(|s| s.bulky),
                };
                self.index.homes.insert(*id, cell);
                self.index.specials.update(
                    *id,
                    special.map(|special| (special, cell)),
                    self.ledger.tick,
                );
            }
        }
        self.index.alarms.extend(self.memory.sleepers.iter().map(|(&id, &until)| (until, id)));
        let vault = &self.memory.vault;
        self.index.shelf.extend(vault.avatars.values().map(|(_, kept)| (kept.avatar, 0)));
        vault.mail.keys().for_each(|key| *self.index.shelf.entry(key.0).or_default() += 1);
        let seated =
            self.ledger.seats().flat_map(|(no, s)| [(Some(s.avatar), no), (s.controls, no)]);
        for (id, no) in seated.filter_map(|(id, no)| Some((id?, no))).collect::<Vec<_>>() {
            self.edit_note(id, |note| note.seat = Some(no));
        }
    }

    fn edit_note(&mut self, id: EntityId, edit: impl FnOnce(&mut Note)) {
        if let Some((_, place, index)) = self.index.locate(&self.grid, id) {
            let cell = &mut self.grid.cells[place];
            edit(&mut cell.slots[index].note);
            cell.calm = false;
        }
    }

    /// An entity and its cell.
    #[inline]
    pub(crate) fn find(&self, id: EntityId) -> Option<(CellId, &Slot<G::Entity, Note>)> {
        self.index.find(&self.grid, id)
    }

    /// Whether this zone runs an entity.
    #[inline]
    pub(crate) fn runs(&self, id: EntityId) -> bool {
        self.index.homes.contains_key(&id) && !self.memory.ghosts.contains(&id)
    }

    #[inline]
    pub(crate) fn post(&self) -> Option<&Post> {
        self.ledger.post.as_deref()
    }

    /// Who runs what of the space at this place, in a fleet.
    pub(crate) fn division(&self, place: u16) -> Option<Division<'_>> {
        let space = self.ledger.spaces.get(usize::from(place))?.as_ref()?;
        Some(self.post()?.atlas.division(space.id, space.home))
    }

    /// The entities that this zone runs, each with its cell.
    pub(crate) fn own_slots(&self) -> impl Iterator<Item = (CellId, &Slot<G::Entity, Note>)> {
        self.grid.slots().filter(|(_, slot)| !self.memory.ghosts.contains(&slot.id))
    }

    #[inline]
    pub(crate) fn space(&self, place: u16) -> Option<(SpaceId, &Arc<Rules<G>>)> {
        let place = usize::from(place);
        Some((self.ledger.spaces.get(place)?.as_ref()?.id, self.rules.get(place)?.as_ref()?))
    }

    /// The last tick that ran.
    pub fn tick(&self) -> TickNo {
        self.ledger.tick
    }

    /// Every entity that this zone runs, with its private fields.
    pub fn entities(&self) -> impl Iterator<Item = (EntityId, &G::Entity)> {
        self.own_slots().map(|(_, slot)| (slot.id, &slot.state))
    }

    /// Every entity that can be seen here, with its space and that space's rules.
    pub fn placed_entities(&self) -> impl Iterator<Item = (EntityId, &G::Entity, SpaceId, &G)> {
        self.grid.slots().filter_map(|(cell, slot)| {
            let (space, rules) = self.space(cell.realm().space())?;
            Some((slot.id, &slot.state, space, &rules.game))
        })
    }

    /// The spaces that are open.
    pub fn spaces(&self) -> impl Iterator<Item = SpaceId> {
        self.ledger.spaces.iter().flatten().map(|space| space.id)
    }

    /// The players that have an avatar.
    pub fn seats(&self) -> impl Iterator<Item = &Seat<G::Input, G::Command>> {
        self.ledger.seats().map(|(_, seat)| seat)
    }

    /// The effects that the next tick will deliver.
    pub fn effects(&self) -> impl Iterator<Item = &G::Effect> {
        self.ledger.mail.iter().map(|mail| &mail.effect)
    }

    /// How a fleet's spaces are divided.
    pub fn atlas(&self) -> Option<&Atlas> {
        self.post().map(|post| &post.atlas)
    }

    /// The rules of the first space.
    pub fn game(&self) -> &G {
        &self.space(0).expect("the first space never closes").1.game
    }

    /// A hash of all the state, equal for equal copies.
    pub fn digest(&self) -> u64 {
        let mut out = crate::codec::BitWriter::default();
        out.value(&self.ledger);
        out.value(&self.memory);
        for (cell, slot) in self.grid.slots() {
            out.value(&(cell, slot.id, slot.motion));
            out.value(&slot.state);
        }
        crate::codec::short_hash(blake3::hash(&out.to_bytes()))
    }
}
