//! Turns a tick's drafts into its step: each is rounded, held to the limits, and put in its cell.

use super::Run;
use crate::Replicated;
use crate::codec::{BitWriter, Format, Lens, Motion, Pose};
use crate::world::{CellId, EntityId, Fate, Game, Note, Realm, Rules, Slot, Special};

/// An entity whose public fields take more bytes than this travels outside its cell, until it has
/// shrunk to half.
const BULKY_BYTES: usize = 800;
const MAX_BYTES: usize = 1 << 20;
const NOT_A_NUMBER: &str = "its position is not a number";

impl<G: Game> Run<'_, G> {
    pub(super) fn settle(&mut self) {
        let (past, mut place) = (self.past, 0);
        let mut changes = std::mem::take(&mut self.drafts).into_changes();
        for group in changes.chunk_by_mut(|a, b| a.cell == b.cell) {
            let cell = group[0].cell;
            place += past.grid.ids[place..].iter().take_while(|&&other| other < cell).count();
            let Some(Some(rules)) = past.rules.get(usize::from(cell.realm().space())) else {
                continue;
            };
            for change in group {
                let old = &past.grid.cells[place].slots[change.index as usize];
                self.settle_change(rules, cell, old, &mut change.fate);
            }
        }
        self.step.changes = changes;
        std::mem::take(&mut self.deeds.spawns).into_iter().for_each(|(id, space, state)| {
            let space = self.jumps.get(&id).unwrap_or(&space).place;
            self.settle_spawn(id, space, state);
        });
        self.step.arrivals.sort_unstable_by_key(|(cell, slot)| (*cell, slot.id));
        self.ledger.next_id = self.deeds.next_id;
        self.ledger.mail = std::mem::take(&mut self.deeds.mail);
        self.ledger.mail.round(Format::Exact);
    }

    #[inline]
    fn settle_change(
        &mut self,
        rules: &Rules<G>,
        cell: CellId,
        old: &Slot<G::Entity, Note>,
        fate: &mut Fate<G::Entity>,
    ) {
        let Fate::Stays(state, motion) = fate else {
            self.step.specials.extend(old.note.special.then_some((old.id, None)));
            if old.note.ghost && !self.arrived.contains(&old.id) {
                return self.ledger.hauntings.push((old.id, false));
            }
            let may_sleep = old.note.asleep
                || self.ledger.naps.iter().any(|nap| nap.0 == old.id && nap.1.is_some());
            return self.ledger.naps.extend(may_sleep.then_some((old.id, None)));
        };
        if let Some(unrounded) = &mut self.step.unrounded {
            unrounded.push((old.id, state.clone()));
        }
        if !has_finite_position(state) {
            self.report("think", old.id, format!("{NOT_A_NUMBER}, so it stays where it was"));
            old.state.placement().inspect(|before| state.set_placement(before));
        }
        let mut pose = round(state);
        let mut bulky = old.note.bulky;
        if may_be_bulky::<G::Entity>() && !state.same(&old.state, Lens::ALL.without_pose()) {
            match self.weigh(old.id, state, bulky) {
                Some(now) => bulky = now,
                None => (*state, pose) = (old.state.clone(), old.state.pose()),
            }
        }
        let glide = match (pose, old.state.pose()) {
            (Some(pose), Some(before)) if pose.is_like(&before) => Some(pose.since(&before)),
            (None, None) => Some(Motion::default()),
            _ => None,
        };
        let jump = if self.jumps.is_empty() {
            None
        } else {
            self.jumps.get(&old.id).map(|space| space.place)
        };
        let (home, special) = match jump.and_then(|space| Some((space, self.rules_of(space)?))) {
            Some((space, rules)) => self.house(rules, space, state, bulky),
            None => self.house(rules, cell.realm().space(), state, bulky),
        };
        if special.is_some() || old.note.special {
            self.step.specials.push((old.id, special));
        }
        match glide.filter(|_| jump.is_none()) {
            Some(glide) if home == cell => *motion = glide,
            glide => {
                let Fate::Stays(state, _) = std::mem::replace(fate, Fate::Moves) else { return };
                let motion = glide.unwrap_or_default();
                self.step.arrivals.push((home, Slot { id: old.id, state, motion, note: old.note }));
            }
        }
    }

    fn settle_spawn(&mut self, id: EntityId, space: u16, mut state: G::Entity) {
        if !has_finite_position(&state) {
            self.report("spawn", id, format!("{NOT_A_NUMBER}, so it starts at the origin"));
            state.set_placement(&Default::default());
        }
        round(&mut state);
        let seat = self.avatars.get(&id).copied();
        let bulky =
            if may_be_bulky::<G::Entity>() { self.weigh(id, &state, false) } else { Some(false) };
        let Some((rules, bulky)) = self.rules_of(space).zip(bulky) else {
            self.release(id);
            return seat.into_iter().for_each(|no| self.unseat(no, "its avatar is too large"));
        };
        let (home, special) = self.house(rules, space, &state, bulky);
        self.step.specials.extend(special.map(|special| (id, Some(special))));
        let note = Note { seat, ..Note::default() };
        self.step.arrivals.push((home, Slot { id, state, motion: Motion::default(), note }));
    }

    /// An entity's cell, and what sets it apart.
    #[inline]
    fn house(
        &self,
        rules: &Rules<G>,
        space: u16,
        state: &G::Entity,
        bulky: bool,
    ) -> (CellId, Option<Special>) {
        let special =
            Special::new(rules.visibility(state), bulky).filter(|_| !self.past.is_rehearsal);
        let realm = Realm::new(space, special.is_some_and(|special| special.is_out_of_cells()));
        (rules.geometry.cell_of(realm, state), special)
    }

    /// Whether an entity is bulky. `None` if it is too large to exist.
    fn weigh(&mut self, id: EntityId, state: &G::Entity, was_bulky: bool) -> Option<bool> {
        let bytes = |lens| {
            let mut out = BitWriter::default();
            state.write(Format::Exact, lens, &mut out);
            out.len() / 8
        };
        let public = bytes(Lens::PUBLIC);
        let whole = if G::Entity::HAS_PRIVATE { bytes(Lens::ALL) } else { public };
        if whole > MAX_BYTES {
            self.report(
                "think",
                id,
                format!("it would have {whole} bytes, and an entity may have 1 MiB"),
            );
            return None;
        }
        Some(public > if was_bulky { BULKY_BYTES / 2 } else { BULKY_BYTES })
    }
}

/// A type with nothing on the heap is about as large on the wire as in memory, at most.
const fn may_be_bulky<E>() -> bool {
    std::mem::needs_drop::<E>() || size_of::<E>() > BULKY_BYTES / 2
}

#[inline]
fn has_finite_position<E: Replicated>(state: &E) -> bool {
    state.placement().is_none_or(|placement| placement.at.is_finite())
}

/// Rounds every field, and holds the position to the range that a pose has.
#[inline]
fn round<E: Replicated>(state: &mut E) -> Option<Pose> {
    let pose = state.pose();
    state.round(Format::Exact);
    pose.inspect(|pose| state.set_pose(pose))
}
