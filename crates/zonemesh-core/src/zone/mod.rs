//! The parts that a node can play in a zone: [`Owner`], standby, gateway and [`Player`].
//!
//! None of them decides who plays which part. A hosting does, and tells them.
//!
//! Invariant: a tick is confirmed only when every listed standby holds it, so any of them can
//! take over and lose nothing that was confirmed.

mod border;
mod bundle;
mod cast;
mod copy;
mod gateway;
mod ledger_step;
mod outbox;
mod owner;
mod player;
mod reign;
mod standby;
#[cfg(test)]
mod tests;
mod wire;

pub use copy::ZoneCopy;
pub use outbox::{Cast, Outbox};
pub use owner::Owner;
pub use player::{Intent, NotSent, Player};
pub use reign::{Lineage, Mark, Reign};

pub(crate) use border::{Border, MAX_ZONES, Memo};
pub(crate) use gateway::Gateway;
pub(crate) use owner::{Census, Tile, Voucher};
pub(crate) use player::Choice;
pub(crate) use standby::Standby;
pub(crate) use wire::{Datagram, HOSTING, Message, Request};

use crate::time::ms;
use std::time::Duration;

/// How often a standby hears from a living owner.
pub(crate) const BEAT: Duration = ms(25);
/// How often a request that got no answer is repeated.
const RETRY: Duration = ms(40);
