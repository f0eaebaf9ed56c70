//! Cells, and the entities in them.
//!
//! Invariant: cells are in order of their ids, row by row, and a cell's entities are in order of
//! theirs. So two copies of a cell list the same entities in the same places, and the stream
//! needs no ids for them. Only cells with entities exist, which makes empty country free.

use super::{EntityId, Rect};
use crate::Replicated;
use crate::codec::Motion;
use glam::Vec2;
use std::ops::Range;

/// One layer of one space. A space's hidden entities have a layer of their own, which no player
/// subscribes to, so they leave no trace in the bits that players share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Replicated)]
pub(crate) struct Realm(u32);

impl Realm {
    #[inline]
    pub fn new(space: u16, hidden: bool) -> Self {
        Self(u32::from(space) << 1 | u32::from(hidden))
    }

    #[inline]
    pub fn space(self) -> u16 {
        (self.0 >> 1) as u16
    }

    pub fn is_valid(self) -> bool {
        self == Self::new(self.space(), self.is_hidden())
    }

    #[inline]
    pub fn is_hidden(self) -> bool {
        self.0 & 1 == 1
    }

    /// The cell of the entities that have no position.
    #[inline]
    pub fn global(self) -> CellId {
        CellId(u64::from(self.0) << (2 * AXIS_BITS))
    }

    #[inline]
    pub fn cell(self, column: i32, row: i32) -> CellId {
        let biased = |v: i32| (v.clamp(-AXIS_LIMIT, AXIS_LIMIT) + AXIS_LIMIT + 1) as u64;
        CellId(self.global().0 | biased(row) << AXIS_BITS | biased(column))
    }

    /// Every cell of a space, in both layers.
    pub fn whole(space: u16) -> Range<CellId> {
        Self::new(space, false).global()..Self(Self::new(space, true).0 + 1).global()
    }
}

/// A square of the ground plane. Neighbours in a row have consecutive ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Replicated)]
pub(crate) struct CellId(u64);

const AXIS_BITS: u32 = 23;
/// Places farther out than this many cells share the outermost ones.
const AXIS_LIMIT: i32 = (1 << (AXIS_BITS - 1)) - 2;

impl CellId {
    pub const FIRST: Self = Self(0);
    /// Only a global cell has a column below this.
    pub const LEAST_COLUMN: i32 = -AXIS_LIMIT;

    #[inline]
    pub fn realm(self) -> Realm {
        Realm((self.0 >> (2 * AXIS_BITS)) as u32)
    }

    /// The same square in another realm.
    pub fn in_realm(self, realm: Realm) -> Self {
        Self(self.0 - self.realm().global().0 + realm.global().0)
    }

    pub fn alone(self) -> Range<Self> {
        self..self.next()
    }

    pub fn column(self) -> i32 {
        (self.0 & ((1 << AXIS_BITS) - 1)) as i32 - AXIS_LIMIT - 1
    }

    pub fn row(self) -> i32 {
        (self.0 >> AXIS_BITS & ((1 << AXIS_BITS) - 1)) as i32 - AXIS_LIMIT - 1
    }

    /// Its column and row, unless it is the cell of entities that have no position.
    #[inline]
    pub fn square(self) -> Option<[i32; 2]> {
        (self != self.realm().global()).then(|| [self.column(), self.row()])
    }

    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The size of cells, which follows from how far players see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub view_radius_m: f32,
    cell_m: f64,
    cells_per_m: f64,
}

impl Geometry {
    /// Smaller cells cost more crossings and more copies; larger ones send more that is out of
    /// sight.
    const CELLS_PER_RADIUS: f64 = 4.0;

    pub fn new(view_radius_m: f32) -> Option<Self> {
        let cell_m = f64::from(view_radius_m) / Self::CELLS_PER_RADIUS;
        let geometry = Self { view_radius_m, cell_m, cells_per_m: 1.0 / cell_m };
        (1e-3..=1e9).contains(&view_radius_m).then_some(geometry)
    }

    #[inline]
    fn line(&self, metres: f64) -> i32 {
        let cells = metres * self.cells_per_m;
        let toward_zero = cells as i32;
        let floor = toward_zero.saturating_sub((cells < f64::from(toward_zero)).into());
        floor.clamp(-AXIS_LIMIT, AXIS_LIMIT)
    }

    #[inline]
    pub fn cell_of<E: Replicated>(&self, realm: Realm, entity: &E) -> CellId {
        let cell_at = |at: Vec2| realm.cell(self.line(at.x.into()), self.line(at.y.into()));
        entity.position().map_or(realm.global(), cell_at)
    }

    /// The cells within this many cells' widths of a point.
    pub fn around(&self, at: Vec2, cells: f32) -> Rect {
        let line =
            |metres: f32, cells: f32| self.line(f64::from(metres) + f64::from(cells) * self.cell_m);
        Rect {
            low: at.to_array().map(|v| line(v, -cells)),
            high: at.to_array().map(|v| line(v, cells) + 1),
        }
    }

    pub fn cell_m(&self) -> f32 {
        self.cell_m as f32
    }

    /// How many cells' widths lie between a point and a cell.
    pub fn cells_away(&self, at: Vec2, cell: CellId) -> f32 {
        if cell == cell.realm().global() {
            return 0.0;
        }
        let gap = |metres: f32, line: i32| {
            let from_low = f64::from(metres) * self.cells_per_m - f64::from(line);
            (-from_low).max(from_low - 1.0).max(0.0) as f32
        };
        Vec2::new(gap(at.x, cell.column()), gap(at.y, cell.row())).length()
    }

    /// For each row, in order, the cells that touch a circle.
    pub fn cover(
        self,
        realm: Realm,
        centre: Vec2,
        radius_m: f32,
    ) -> impl Iterator<Item = Range<CellId>> {
        let (x, y, radius) = (f64::from(centre.x), f64::from(centre.y), f64::from(radius_m));
        (self.line(y - radius)..=self.line(y + radius)).map(move |row| {
            let low = f64::from(row) * self.cell_m;
            let away = (low - y).max(y - low - self.cell_m).max(0.0);
            let away = if row.abs() == AXIS_LIMIT { 0.0 } else { away };
            let half = (radius * radius - away * away).max(0.0).sqrt();
            realm.cell(self.line(x - half), row)..realm.cell(self.line(x + half), row).next()
        })
    }
}

#[derive(Clone)]
pub(crate) struct Slot<E, N> {
    pub id: EntityId,
    pub state: E,
    /// How the pose changed in the last tick, which predicts the next.
    pub motion: Motion,
    /// The holder's own mark, which doesn't travel.
    pub note: N,
}

#[derive(Clone)]
pub(crate) struct Cell<E, N> {
    pub slots: Vec<Slot<E, N>>,
    /// All its entities sleep, so a tick passes it by. In a copy, that none of them moves.
    pub calm: bool,
}

#[derive(Clone)]
pub(crate) struct Grid<E, N> {
    pub ids: Vec<CellId>,
    pub cells: Vec<Cell<E, N>>,
    /// Some cell may be empty.
    pub has_gaps: bool,
}

impl<E, N> Default for Grid<E, N> {
    fn default() -> Self {
        Self { ids: Vec::new(), cells: Vec::new(), has_gaps: false }
    }
}

impl<E, N> Grid<E, N> {
    pub fn slots(&self) -> impl Iterator<Item = (CellId, &Slot<E, N>)> {
        self.ids
            .iter()
            .zip(&self.cells)
            .flat_map(|(&id, cell)| cell.slots.iter().map(move |s| (id, s)))
    }

    /// The places of the cells whose ids are in `span`.
    #[inline]
    pub fn places(&self, span: &Range<CellId>) -> Range<usize> {
        let start = self.ids.partition_point(|&id| id < span.start);
        let rest = &self.ids[start..];
        let most = (span.end.0 - span.start.0).min(rest.len() as u64) as usize;
        start..start + rest[..most].partition_point(|&id| id < span.end)
    }

    /// Like [`places`](Self::places), and quicker if `guess` is close.
    #[inline]
    pub fn places_near(&self, span: &Range<CellId>, guess: &Range<usize>) -> Range<usize> {
        self.first_from(span.start, guess.start)..self.first_from(span.end, guess.end)
    }

    /// The place of the first cell that isn't before `id`.
    #[inline]
    fn first_from(&self, id: CellId, guess: usize) -> usize {
        const NEAR: usize = 4;
        let is_after = |place: usize| self.ids.get(place).is_none_or(|&other| other >= id);
        if is_after(guess) && guess.checked_sub(1).is_none_or(|before| !is_after(before)) {
            return guess;
        }
        let around = guess
            .checked_sub(NEAR)
            .and_then(|from| self.ids.get(from..)?.first_chunk::<{ 2 * NEAR }>());
        match around.map(|around| around.iter().filter(|&&other| other < id).count()) {
            Some(below) if 0 < below && below < 2 * NEAR => guess - NEAR + below,
            _ => self.ids.partition_point(|&other| other < id),
        }
    }

    /// Like [`get`](Self::get), and quicker if `guess` is close to what [`locate`](Self::locate)
    /// would say, which it becomes.
    #[inline]
    pub fn get_near(
        &self,
        cell: CellId,
        id: EntityId,
        guess: &mut (usize, usize),
    ) -> Option<&Slot<E, N>> {
        let (place, index) = guess;
        *place = self.first_from(cell, *place);
        let slots = &self.cells.get(*place).filter(|_| self.ids[*place] == cell)?.slots;
        if slots.get(*index).is_none_or(|slot| slot.id != id) {
            *index = slots.binary_search_by_key(&id, |slot| slot.id).ok()?;
        }
        slots.get(*index)
    }

    /// The entities in a span of cells.
    #[inline]
    pub fn within(&self, span: Range<CellId>) -> impl Iterator<Item = &Slot<E, N>> {
        self.cells[self.places(&span)].iter().flat_map(|cell| &cell.slots)
    }

    /// The place of an entity's cell, and the entity's place in it.
    pub fn locate(&self, cell: CellId, id: EntityId) -> Option<(usize, usize)> {
        let place = self.ids.binary_search(&cell).ok()?;
        Some((place, self.cells[place].slots.binary_search_by_key(&id, |slot| slot.id).ok()?))
    }

    pub fn get(&self, cell: CellId, id: EntityId) -> Option<&Slot<E, N>> {
        self.locate(cell, id).map(|(place, index)| &self.cells[place].slots[index])
    }

    /// The entity at a place in a cell that exists.
    pub fn at(&self, cell: CellId, index: u32) -> &Slot<E, N> {
        &self.cells[self.ids.partition_point(|&id| id < cell)].slots[index as usize]
    }

    pub fn get_mut(&mut self, cell: CellId, id: EntityId) -> Option<&mut Slot<E, N>> {
        self.locate(cell, id).map(|(place, index)| &mut self.cells[place].slots[index])
    }

    /// Makes the cells that `arrivals` need, which are in order of cell.
    pub fn open(&mut self, arrivals: &[(CellId, Slot<E, N>)]) {
        let wanted = arrivals.chunk_by(|a, b| a.0 == b.0).map(|group| group[0].0);
        let missing: Vec<_> = wanted.filter(|id| self.ids.binary_search(id).is_err()).collect();
        // One merge from the back, so that many new cells cost no more than one.
        let mut unmoved = self.ids.len();
        self.ids.extend(&missing);
        self.cells.resize_with(self.ids.len(), || Cell { slots: Vec::new(), calm: false });
        for (before, &id) in missing.iter().enumerate().rev() {
            while unmoved > 0 && self.ids[unmoved - 1] > id {
                unmoved -= 1;
                self.ids[unmoved + before + 1] = self.ids[unmoved];
                self.cells.swap(unmoved, unmoved + before + 1);
            }
            self.ids[unmoved + before] = id;
        }
    }

    /// Puts entities into cells that are open. They are in order of cell, then id.
    pub fn admit(&mut self, arrivals: &mut Vec<(CellId, Slot<E, N>)>) {
        let mut arrivals = arrivals.drain(..).peekable();
        while let Some(&(id, _)) = arrivals.peek() {
            let cell = &mut self.cells[self.ids.binary_search(&id).expect("the cell is open")];
            while let Some((_, slot)) = arrivals.next_if(|arrival| arrival.0 == id) {
                cell.slots.push(slot);
            }
            cell.slots.sort_by_key(|slot| slot.id);
            cell.calm = false;
        }
    }

    /// Forgets the cells that are empty.
    pub fn prune(&mut self) {
        if !std::mem::take(&mut self.has_gaps) {
            return;
        }
        let mut cells = self.cells.iter();
        self.ids.retain(|_| cells.next().is_some_and(|cell| !cell.slots.is_empty()));
        self.cells.retain(|cell| !cell.slots.is_empty());
    }
}
