//! What one zone says to another. On the wire, its tick comes before it and the entities that it
//! shows after it.

use super::halo::Wants;
use crate::Replicated;
use crate::world::{Atlas, EntityId, NodeId, Parcel};
use crate::zone::Census;

#[derive(Clone, Default, Replicated)]
pub(super) struct Letter {
    /// The last cut that the sender has confirmed. A zone takes its own checkpoint for it before
    /// it acts on the rest.
    pub cut: u64,
    pub parcels: Vec<(u64, Parcel)>,
    /// The number of the last parcel that the sender has safely taken in.
    pub receipt: Option<u64>,
    pub wants: Option<Wants>,
    pub atlas: Option<Atlas>,
    /// Entities that the sender has effects for, and can't find.
    pub sought: Vec<EntityId>,
    /// Whether the sender has each of those that were sought, or knows where it went.
    pub answers: Vec<(EntityId, bool)>,
    pub memos: Vec<Memo>,
}

/// The hosting's own words between zones.
#[derive(Clone, Replicated)]
pub(crate) enum Memo {
    Census(Census),
    /// The store has the sender's checkpoint for this cut.
    Written(u64),
    /// Asks for an account's seat, and answers.
    WhoHas(NodeId),
    Has(NodeId),
}

impl Letter {
    pub fn is_empty(&self) -> bool {
        (self.parcels.is_empty() && self.sought.is_empty() && self.answers.is_empty())
            && (self.receipt.is_none() && self.wants.is_none() && self.atlas.is_none())
            && self.memos.is_empty()
    }
}
