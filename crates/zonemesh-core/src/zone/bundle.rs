//! One tick's message from an owner to a gateway: the frames of its players, with each public
//! cell once, and perhaps a slice of a checkpoint.

use crate::Replicated;
use crate::codec::{BitReader, BitWriter, Decoded, Malformed};
use crate::stream::Recipe;

/// The most players of one gateway.
pub(super) const MAX_CLIENTS: usize = 256;

/// A gateway's name for one of its players' feeds. It is never used again.
pub(super) type Slot = u32;

#[derive(Default)]
pub(super) struct Bundle {
    pub pool: BitWriter,
    pub orders: Vec<Order>,
    pub checkpoint: Option<Slice>,
}

pub(super) struct Order {
    pub slot: Slot,
    /// The number of the frame's first segment, unless it follows the last order's.
    pub first: Option<u16>,
    pub recipe: Recipe,
}

#[derive(Clone, Replicated)]
pub(super) struct Slice {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

impl Bundle {
    pub fn write(&mut self) -> BitWriter {
        let mut out = BitWriter::default();
        out.string(&self.pool);
        self.orders.sort_unstable_by_key(|order| order.slot);
        let mut next = 0;
        for Order { slot, first, recipe } in &self.orders {
            out.flag(true);
            out.value(&(slot - next, *first));
            next = slot.saturating_add(1);
            recipe.write(&self.pool, &mut out);
        }
        out.flag(false);
        out.value(&self.checkpoint);
        out
    }

    pub fn read(bits: &mut BitReader) -> Decoded<Self> {
        let (pool, mut orders, mut next) = (bits.string()?, Vec::new(), 0);
        while bits.flag()? {
            let (skipped, first): (Slot, _) = bits.value()?;
            let slot = skipped.checked_add(next).filter(|_| orders.len() < MAX_CLIENTS);
            let slot = slot.ok_or(Malformed)?;
            next = slot.saturating_add(1);
            orders.push(Order { slot, first, recipe: Recipe::read(&pool, bits)? });
        }
        Ok(Self { pool, orders, checkpoint: bits.value()? })
    }
}
