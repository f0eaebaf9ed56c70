//! One tick's message from an owner to a gateway: the frames of its players, with each public
//! cell once; the bundles of the gateways that it feeds, which share those cells; and perhaps a slice
//! of a checkpoint.

use crate::Replicated;
use crate::codec::{BitReader, BitWriter, Decoded, Malformed};
use crate::stream::{FeedId, Recipe};
use crate::world::NodeId;

/// The most players of one gateway.
pub(super) const MAX_CLIENTS: usize = 256;
/// The most gateways that one feeds.
pub(super) const MAX_BRANCHES: usize = 16;

/// A gateway's name for one of its players' feeds. It is never used again.
pub(super) type Slot = u32;

#[derive(Default)]
pub(super) struct Bundle {
    pub pool: BitWriter,
    pub orders: Vec<Order>,
    pub branches: Vec<Branch>,
    pub checkpoint: Option<Slice>,
}

/// A bundle to pass on.
pub(super) struct Branch {
    /// Below [`MAX_BRANCHES`].
    pub place: usize,
    /// Left out if it follows from the last branch in this place.
    pub sequel: Option<Sequel>,
    pub recipe: Recipe,
}

/// A gateway, its trunk, and the number of that trunk's next segment.
pub(super) type Sequel = (NodeId, FeedId, u16);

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
    /// Also gives where the pool starts.
    pub fn write(&mut self) -> (BitWriter, usize) {
        let mut out = BitWriter::default();
        out.string(&self.pool);
        let pool_at = out.len() - self.pool.len();
        self.orders.sort_unstable_by_key(|order| order.slot);
        let mut next = 0;
        for Order { slot, first, recipe } in &self.orders {
            out.flag(true);
            out.value(&(slot - next, *first));
            next = slot.saturating_add(1);
            recipe.write(&self.pool, &mut out);
        }
        out.flag(false);
        for Branch { place, sequel, recipe } in &self.branches {
            out.flag(true);
            out.count(*place);
            out.value(sequel);
            recipe.write(&self.pool, &mut out);
        }
        out.flag(false);
        out.value(&self.checkpoint);
        (out, pool_at)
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
        let mut branches = Vec::new();
        while bits.flag()? {
            let place = bits.index(MAX_BRANCHES).ok().filter(|_| branches.len() < MAX_BRANCHES);
            let (place, sequel) = (place.ok_or(Malformed)?, bits.value()?);
            branches.push(Branch { place, sequel, recipe: Recipe::read(&pool, bits)? });
        }
        Ok(Self { pool, orders, branches, checkpoint: bits.value()? })
    }
}
