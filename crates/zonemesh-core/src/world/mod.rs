//! Entities, cells and the tick: a game's rules running, with no thought of a network.
//!
//! Invariant: a tick is a pure function of the [`World`] before it, the inputs in its seats and
//! the notices. All that changes is in the grid and the ledger, so a copy of those can go on.

mod area;
mod game;
mod grid;
mod guard;
mod hooks;
mod ids;
mod ledger;
mod random;
mod run;
mod step;

pub use area::Area;
pub use game::{Game, Refusal};
pub use guard::Fault;
pub use hooks::{Deal, Joining, Tick};
pub use ids::{EntityId, Epoch, NodeId, TickNo};
pub use ledger::{Profile, Seat};
pub use random::Random;

pub(crate) use game::tick_period;
pub(crate) use grid::{CellId, Geometry, Grid, Slot};
pub(crate) use ledger::{Charter, Ledger, SeatNo};
pub(crate) use run::Notice;
pub(crate) use step::{Change, Fate, Step};

use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A host's entities. Each is marked with the seat that controls it, if any.
pub(crate) type HostGrid<E> = Grid<E, Option<SeatNo>>;

/// A game's rules, built from its setup, and the distances that they declare.
pub(crate) struct Rules<G: Game> {
    pub game: G,
    pub charter: Charter<G::Setup>,
    pub geometry: Geometry,
    pub reach_m: f32,
    pub max_players: usize,
}

impl<G: Game> Rules<G> {
    pub fn new(charter: Charter<G::Setup>) -> Result<Arc<Self>, Fault> {
        let build = || {
            let game = G::new(&charter.setup);
            let (view_radius_m, reach_m) = (game.view_radius(), game.reach());
            let geometry = Geometry::new(view_radius_m).unwrap_or_else(|| {
                panic!("view_radius is {view_radius_m}; it must be from 0.001 to 1e9")
            });
            (game.max_players(), game, geometry, reach_m)
        };
        let (max_players, game, geometry, reach_m) = guard::run(build)
            .map_err(|message| Fault { hook: "new", entity: None, tick: 0, message })?;
        Ok(Arc::new(Self { game, charter, geometry, reach_m, max_players }))
    }
}

/// All the state of a zone.
pub struct World<G: Game> {
    pub(crate) rules: Arc<Rules<G>>,
    pub(crate) grid: HostGrid<G::Entity>,
    pub(crate) ledger: Ledger<G::Input, G::Effect>,
    /// Where each entity is. Only an owner keeps this up; see [`World::start_epoch`].
    homes: FxHashMap<EntityId, CellId>,
}

impl<G: Game> World<G> {
    /// A world before its first tick, which populates it.
    pub(crate) fn new(rules: Arc<Rules<G>>) -> Self {
        Self { rules, grid: Grid::default(), ledger: Ledger::default(), homes: Default::default() }
    }

    /// Readies a copy to be run: new ids will name `epoch`.
    pub(crate) fn start_epoch(&mut self, epoch: Epoch) {
        self.ledger.next_id = EntityId::first(epoch);
        self.homes = self.grid.slots().map(|(cell, slot)| (slot.id, cell)).collect();
        for (seat_no, seat) in self.ledger.seats() {
            let home = self.homes.get(&seat.avatar);
            if let Some(slot) = home.and_then(|&cell| self.grid.get_mut(cell, seat.avatar)) {
                slot.note = Some(seat_no);
            }
        }
    }

    pub(crate) fn entity(&self, id: EntityId) -> Option<&G::Entity> {
        Some(&self.grid.get(*self.homes.get(&id)?, id)?.state)
    }

    /// The last tick that ran.
    pub fn tick(&self) -> TickNo {
        self.ledger.tick
    }

    /// Every entity, with its private fields.
    pub fn entities(&self) -> impl Iterator<Item = (EntityId, &G::Entity)> {
        self.grid.slots().map(|(_, slot)| (slot.id, &slot.state))
    }

    /// The players that have an avatar.
    pub fn seats(&self) -> impl Iterator<Item = &Seat<G::Input>> {
        self.ledger.seats().map(|(_, seat)| seat)
    }

    /// The effects that the next tick will deliver.
    pub fn effects(&self) -> impl Iterator<Item = &G::Effect> {
        self.ledger.mail.iter().map(|mail| &mail.effect)
    }

    /// The rules that this world runs.
    pub fn game(&self) -> &G {
        &self.rules.game
    }

    /// A hash of all the state, equal for equal copies.
    pub fn digest(&self) -> u64 {
        let mut out = crate::codec::BitWriter::default();
        out.value(&self.ledger);
        for (id, entity) in self.entities() {
            out.value(&id);
            out.value(entity);
        }
        crate::codec::short_hash(blake3::hash(&out.to_bytes()))
    }
}
