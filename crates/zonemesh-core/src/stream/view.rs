//! A player's side of the stream: the cells that it holds, and the view that a game draws.

use super::viewer::OWN_LANE;
use super::{Departure, read_cells};
use crate::Replicated;
use crate::codec::{BitReader, Decoded, Format, Lens, read_if_changed};
use crate::world::{CellId, EntityId, Game, Geometry, Grid, Slot};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// What a player holds. Each entity is marked with whether it has come into view.
pub(crate) struct Sight<E> {
    geometry: Geometry,
    grid: Grid<E, bool>,
    /// The avatar with its private fields.
    own: Option<E>,
    /// Entities in view that have left their cells in this frame, and not arrived in another.
    missing: BTreeMap<EntityId, Departure>,
}

impl<E: Replicated> Sight<E> {
    pub fn new(geometry: Geometry) -> Self {
        Self { geometry, grid: Grid::default(), own: None, missing: BTreeMap::new() }
    }

    /// Prepares for the frames of a new `Viewer`.
    pub fn restart(&mut self, geometry: Geometry) {
        let shown = self.grid.slots().filter(|(_, slot)| slot.note);
        self.missing.extend(shown.map(|(_, slot)| (slot.id, Departure::Unknown)));
        (self.geometry, self.grid, self.own) = (geometry, Grid::default(), None);
    }

    /// Reads a frame, and tells `on_gone` of each entity that has left the view.
    pub fn read_frame(
        &mut self,
        me: EntityId,
        bits: &mut BitReader,
        mut on_gone: impl FnMut(EntityId, Departure),
    ) -> Decoded<()> {
        let on_leave = |missing: &mut BTreeMap<_, _>, slot: &Slot<E, bool>, why| {
            if slot.note {
                missing.insert(slot.id, why);
            }
        };
        while bits.flag()? {
            let (column, row) = bits.value()?;
            if let Ok(place) = self.grid.ids.binary_search(&CellId::new(column, row)) {
                for slot in self.grid.cells[place].drain(..) {
                    on_leave(&mut self.missing, &slot, Departure::OutOfView);
                }
            }
        }
        let was_shown = |missing: &mut BTreeMap<_, _>, id| missing.remove(&id).is_some();
        let how = (&self.geometry, Lens::PUBLIC);
        read_cells(&mut self.grid, how, bits, &mut self.missing, on_leave, was_shown)?;
        if E::HAS_PRIVATE {
            match &mut self.own {
                Some(own) => read_if_changed(own, Format::Exact, OWN_LANE, bits)?,
                None => self.own = Some(E::read(Format::Exact, OWN_LANE, bits)?),
            }
        }
        std::mem::take(&mut self.missing).into_iter().for_each(|(id, why)| on_gone(id, why));
        self.show_near(me);
        Ok(())
    }

    fn show_near(&mut self, me: EntityId) {
        let eye = self.public(me).and_then(E::position);
        // A hair more than the radius, so that rounding hides nothing that lies exactly on it.
        let limit = (self.geometry.view_radius_m * 1.001).powi(2);
        for slot in self.grid.cells.iter_mut().flatten().filter(|slot| !slot.note) {
            let distance = slot.state.position().zip(eye).map(|(at, eye)| at.distance_squared(eye));
            slot.note = distance.is_none_or(|squared| squared <= limit);
        }
    }

    fn public(&self, id: EntityId) -> Option<&E> {
        self.grid.cells.iter().flatten().find(|slot| slot.id == id).map(|slot| &slot.state)
    }

    /// The avatar with both lanes put together.
    pub fn avatar(&self, me: EntityId) -> Option<E> {
        self.public(me).map(|public| self.with_own(public))
    }

    fn with_own(&self, public: &E) -> E {
        let mut avatar = self.own.as_ref().unwrap_or(public).clone();
        public.pose().inspect(|pose| avatar.set_pose(pose));
        avatar
    }

    pub fn entities(&self, me: EntityId) -> Vec<(EntityId, E)> {
        let mut shown = Vec::with_capacity(self.grid.cells.iter().map(Vec::len).sum());
        for Slot { id, state, .. } in self.grid.cells.iter().flatten().filter(|slot| slot.note) {
            shown.push((*id, if *id == me { self.with_own(state) } else { state.clone() }));
        }
        shown
    }
}

/// What one player sees of one tick: every entity within the view radius of its avatar, exactly
/// as the owner had it, and those that have no position.
///
/// An entity stays a little beyond the radius once it has been inside, so nothing flickers at
/// the edge. Private fields are blank, except in the player's own avatar.
pub struct View<G: Game> {
    pub(crate) tick: u64,
    pub(crate) confirmed: u64,
    pub(crate) epoch: u32,
    pub(crate) resets: u32,
    pub(crate) me: Option<EntityId>,
    pub(crate) setup: Option<Arc<G::Setup>>,
    pub(crate) entities: Vec<(EntityId, G::Entity)>,
    pub(crate) places: OnceLock<FxHashMap<EntityId, usize>>,
}

/// The view of a player who isn't in a world yet.
impl<G: Game> Default for View<G> {
    fn default() -> Self {
        let (entities, places) = Default::default();
        Self { tick: 0, confirmed: 0, epoch: 0, resets: 0, me: None, setup: None, entities, places }
    }
}

impl<G: Game> View<G> {
    /// The entities in view, in no promised order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = (EntityId, &G::Entity)> {
        self.entities.iter().map(|(id, entity)| (*id, entity))
    }

    /// An entity, if it is in view.
    pub fn get(&self, id: EntityId) -> Option<&G::Entity> {
        let index = || self.entities.iter().enumerate().map(|(i, (id, _))| (*id, i)).collect();
        self.places.get_or_init(index).get(&id).map(|&place| &self.entities[place].1)
    }

    /// The id of this player's avatar. `None` until the player has joined.
    pub fn me(&self) -> Option<EntityId> {
        self.me
    }

    /// This player's avatar, with its private fields.
    pub fn avatar(&self) -> Option<&G::Entity> {
        self.entities().find(|(id, _)| Some(*id) == self.me).map(|(_, entity)| entity)
    }

    /// The setup that the world was opened with.
    pub fn setup(&self) -> Option<&G::Setup> {
        self.setup.as_deref()
    }

    /// The tick that this view shows; 0 before the first. After a takeover it may step back as
    /// far as [`confirmed`](Self::confirmed).
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The newest tick that the standbys are known to hold. A takeover won't undo it.
    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    /// The epoch of the owner that ran the tick. It changes with each owner.
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// How often this player has been moved to another world, as when its side of a split party
    /// lost the merge. When this rises, forget what earlier views showed, ids included.
    pub fn resets(&self) -> u32 {
        self.resets
    }
}
