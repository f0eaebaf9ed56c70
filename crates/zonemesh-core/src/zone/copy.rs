//! A zone's state at a node that isn't running it, and the messages that keep it up to date.
//!
//! A standby's copy follows the log (`owner/standbys.rs`). A gateway's is a checkpoint, which
//! moves some seconds at a time (`owner/checkpoints.rs`). After an error either is of no use.

use super::wire::Roll;
use super::{Lineage, Mark, ledger_step};
use crate::Time;
use crate::codec::{BitReader, BitWriter, Decoded, Lens, Malformed};
use crate::save::Snapshot;
use crate::stream::{read_named_deltas, read_records};
use crate::world::{CellId, Charter, Epoch, Game, NodeId, Realm, Rules, SetupKey, TickNo, World};
use std::collections::BTreeSet;
use std::sync::Arc;

/// The most setups that a request for a copy names.
const MAX_KNOWN: usize = 32;

/// Rules that needn't be sent again, since building them may be slow.
pub(super) type Known<G> = Vec<Arc<Rules<G>>>;

/// A whole zone as of one tick, at a node that isn't running it.
pub struct ZoneCopy<G: Game> {
    pub(super) world: World<G>,
    pub(super) lineage: Lineage,
    pub(super) roll: Roll,
    pub(super) owner: NodeId,
    pub(super) received_at: Time,
}

impl<G: Game> ZoneCopy<G> {
    pub(super) fn empty(now: Time, charter: Charter, owner: NodeId, lineage: &Lineage) -> Self {
        let (world, lineage) = (World::empty(charter), lineage.clone());
        Self { world, lineage, roll: Roll::default(), owner, received_at: now }
    }

    /// The zone's state.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// The zone as it is held, for saving.
    pub fn snapshot(&self) -> Snapshot<G> {
        Snapshot::of(&self.world, &self.lineage, self.roll.confirmed)
    }

    /// The history that led to it.
    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// Whether `node`, holding this copy, may take over: it is listed, or it was the owner.
    pub(crate) fn entitles(&self, node: NodeId) -> bool {
        node == self.owner || self.lists(node)
    }

    pub(crate) fn lists(&self, node: NodeId) -> bool {
        self.roll.standbys.contains(&node)
    }

    /// A node's place in the order of succession. The last owner comes after all its standbys.
    pub(crate) fn rank(&self, node: NodeId) -> u32 {
        self.roll.standbys.iter().take_while(|&&standby| standby != node).count() as u32
    }

    /// Two standbys may each take over from the same copy; their new ids must differ.
    pub(crate) fn next_epoch(&self, node: NodeId) -> Epoch {
        Epoch(self.lineage.reign().epoch.0.saturating_add(1 + self.rank(node)))
    }

    /// The others who hold this history.
    pub(crate) fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.roll.standbys.iter().copied().chain([self.owner])
    }

    /// Anyone who continues from this tick or a later one has every confirmed tick.
    pub(crate) fn safe_from(&self) -> Mark {
        self.lineage.mark(self.roll.since.max(self.roll.confirmed))
    }

    /// The first tick since a standby was struck off.
    pub(crate) fn listed_since(&self) -> TickNo {
        self.roll.since
    }

    pub(super) fn known(&self) -> Known<G> {
        self.world.all_rules().take(MAX_KNOWN).cloned().collect()
    }

    /// Reads a standby's first message, after its charter.
    pub(super) fn read_snapshot(&mut self, known: &Known<G>, bits: &mut BitReader) -> Decoded<()> {
        self.world.memory = bits.value()?;
        let offered = read_setups(known, bits)?;
        (self.roll, self.world.ledger) = bits.value()?;
        self.read_arrivals(&offered, bits)?;
        let cells = self.world.grid.cells.iter_mut();
        cells.for_each(|cell| cell.calm = cell.slots.iter().all(|slot| slot.motion.is_rest()));
        Ok(())
    }

    /// Reads one tick of the log.
    pub(super) fn read_tick(&mut self, bits: &mut BitReader) -> Decoded<()> {
        let offered = read_setups(&Known::new(), bits)?;
        bits.change(&mut self.roll)?;
        ledger_step::read::<G>(&mut self.world.ledger, bits)?;
        read_named_deltas(&mut self.world.grid, bits)?;
        self.read_arrivals(&offered, bits)?;
        self.world.remember();
        Ok(())
    }

    /// Reads what differs from the last checkpoint.
    pub(super) fn read_checkpoint(
        &mut self,
        known: &Known<G>,
        bits: &mut BitReader,
    ) -> Decoded<()> {
        let offered = read_setups(known, bits)?;
        self.roll.confirmed = bits.value()?;
        bits.change(&mut self.world.ledger)?;
        bits.change(&mut self.world.memory.sleepers)?;
        bits.change(&mut self.world.memory.vault)?;
        let grid = &mut self.world.grid;
        let mut cell = CellId::FIRST;
        while bits.flag()? {
            bits.change(&mut cell)?;
            let place = grid.ids.binary_search(&cell).map_err(|_| Malformed)?;
            (grid.cells[place].slots, grid.has_gaps) = (Vec::new(), true);
        }
        self.read_arrivals(&offered, bits)
    }

    fn read_arrivals(&mut self, offered: &Known<G>, bits: &mut BitReader) -> Decoded<()> {
        self.world.match_rules(offered).then_some(()).ok_or(Malformed)?;
        let World { grid, rules, .. } = &mut self.world;
        let geometry_of =
            |realm: Realm| Some(&rules.get(usize::from(realm.space()))?.as_ref()?.geometry);
        read_records(grid, Lens::ALL, geometry_of, bits)
    }
}

/// Writes the setups of open spaces that a copy lacks.
pub(super) fn write_setups<G: Game>(
    world: &World<G>,
    known: impl Iterator<Item = SetupKey>,
    out: &mut BitWriter,
) {
    let mut known: BTreeSet<_> = known.collect();
    for rules in world.all_rules().filter(|rules| known.insert(rules.key)) {
        out.flag(true);
        out.value(&rules.setup);
    }
    out.flag(false);
}

fn read_setups<G: Game>(known: &Known<G>, bits: &mut BitReader) -> Decoded<Known<G>> {
    let mut offered = known.clone();
    while bits.flag()? {
        offered.push(Rules::of(bits.value()?, known).map_err(|_| Malformed)?);
    }
    Ok(offered)
}
