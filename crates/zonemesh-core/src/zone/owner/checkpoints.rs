//! Writes one gateway's checkpoints. `copy.rs` reads them.
//!
//! Each has only the cells that differ from the one before, so a world at rest costs nothing. It
//! goes in slices beside the frames, and only as fast as the trunk has room, so that it never
//! holds them up.

use crate::codec::{BitWriter, short_hash};
use crate::stream::Encoded;
use crate::time::ms;
use crate::world::{CellId, EntityId, Game, LedgerOf, SetupKey, TickNo, Vault, World};
use crate::zone::bundle::Slice;
use crate::zone::copy::write_setups;
use crate::{Replicated, Time};
use std::collections::BTreeMap;
use std::time::Duration;

const EVERY: Duration = ms(3000);
/// A checkpoint is spread over a second of ticks, in slices within these bounds.
const SLICE_BYTES: std::ops::RangeInclusive<usize> = 256..=8192;
/// Bytes a second that a new trunk is taken to have room for, and that any has.
const FIRST_RATE: f32 = 2000.0;
const LEAST_RATE: f32 = 500.0;
/// The share by which the rate grows in a second in which it holds slices back, and shrinks in a
/// second with a queue.
const GROWTH: f32 = 0.5;
const DECAY: f32 = 2.0;

/// What the owner knows of the checkpoint that a gateway has.
pub(super) struct Checkpoints<G: Game> {
    has_begun: bool,
    setups: Vec<SetupKey>,
    ledger: LedgerOf<G>,
    sleepers: BTreeMap<EntityId, TickNo>,
    vault: Vault,
    /// A hash of each cell's records.
    cells: BTreeMap<CellId, u64>,
    unsent: std::vec::IntoIter<u8>,
    slice_bytes: usize,
    rate: f32,
    due: Time,
}

impl<G: Game> Checkpoints<G> {
    pub fn new(known_setups: &[SetupKey]) -> Self {
        Self {
            has_begun: false,
            setups: known_setups.to_vec(),
            ledger: Replicated::blank(),
            sleepers: BTreeMap::new(),
            vault: Replicated::blank(),
            cells: BTreeMap::new(),
            unsent: Default::default(),
            slice_bytes: 0,
            rate: FIRST_RATE,
            due: Time::LONG_AGO,
        }
    }

    /// What to send with this tick. `wholes` has the private lens, and nothing of an earlier tick.
    pub fn next_slice(
        &mut self,
        now: Time,
        (world, confirmed): (&World<G>, TickNo),
        wholes: &mut Encoded,
        is_queueing: bool,
    ) -> Option<Slice> {
        let hz = G::TICK_HZ as f32;
        if is_queueing {
            self.rate = (self.rate * (1.0 - DECAY / hz)).max(LEAST_RATE);
            return None;
        }
        if self.unsent.len() == 0 && now >= self.due {
            let bytes = self.write(world, confirmed, wholes).to_bytes();
            self.slice_bytes =
                (bytes.len() / G::TICK_HZ as usize).clamp(*SLICE_BYTES.start(), *SLICE_BYTES.end());
            (self.unsent, self.due) = (bytes.into_iter(), now + EVERY);
        }
        let room = (self.rate / hz) as usize;
        if room < self.slice_bytes.min(self.unsent.len()) {
            self.rate *= 1.0 + GROWTH / hz;
        }
        let bytes: Vec<u8> = self.unsent.by_ref().take(self.slice_bytes.min(room)).collect();
        (!bytes.is_empty()).then(|| Slice { bytes, is_last: self.unsent.len() == 0 })
    }

    fn write(&mut self, world: &World<G>, confirmed: TickNo, wholes: &mut Encoded) -> BitWriter {
        let mut out = BitWriter::default();
        if !std::mem::replace(&mut self.has_begun, true) {
            out.value(&world.charter);
        }
        write_setups(world, self.setups.drain(..), &mut out);
        self.setups.extend(world.all_rules().map(|rules| rules.key));
        out.value(&confirmed);
        out.change(&world.ledger, &self.ledger);
        out.change(&world.memory.sleepers, &self.sleepers);
        out.change(&world.memory.vault, &self.vault);
        self.vault = world.memory.vault.clone();
        (self.ledger, self.sleepers) = (world.ledger.clone(), world.memory.sleepers.clone());

        let mut stale = std::mem::take(&mut self.cells);
        let (mut records, mut one) = (BitWriter::default(), BitWriter::default());
        for (place, &cell) in world.grid.ids.iter().enumerate() {
            one.clear();
            wholes.copy_whole(&world.grid, place, &mut one);
            if one.len() == 0 {
                continue;
            }
            let hash = short_hash(blake3::hash(&one.to_bytes()));
            self.cells.insert(cell, hash);
            if stale.get(&cell) == Some(&hash) {
                stale.remove(&cell);
            } else {
                records.append(&one);
            }
        }
        let mut last = CellId::FIRST;
        for cell in stale.into_keys() {
            out.flag(true);
            out.change(&cell, &std::mem::replace(&mut last, cell));
        }
        out.flag(false);
        out.append(&records);
        out.flag(false);
        out
    }
}
