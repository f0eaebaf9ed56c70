//! How entities travel: each changed cell is encoded once a tick, and a subscriber's frame is a
//! copy of the cells that it takes.
//!
//! Invariant: frames are decoded in the order written, and none is left out (the feed sees to
//! that), so a delta always meets the state that it was made against. After a frame that says it
//! is complete, a subscriber holds its cells exactly as one tick left them.

mod budget;
mod cells;
mod feed;
mod own_lane;
mod present;
mod recipe;
mod replica;
mod rtt;
mod sight;
mod spans;
#[cfg(test)]
mod tests;
mod view;
mod window;

pub use present::{Outlook, Presenter, Scene};
pub use replica::Departure;
pub use view::View;

pub(crate) use budget::{Allowance, Budget};
pub(crate) use cells::{Encoded, write_step};
pub(crate) use feed::{Ack, FeedId, Lane, MAX_MESSAGE, Receiver, Repairs, Segment, Sender, WINDOW};
pub(crate) use own_lane::OwnLane;
pub(crate) use recipe::{Quote, Recipe};
pub(crate) use replica::{read_deltas, read_named_deltas, read_records};
pub(crate) use rtt::Rtt;
pub(crate) use sight::Sight;
pub(crate) use view::Stage;
pub(crate) use window::{Lookout, Window};

/// The most bytes in a datagram. With QUIC's own headers it fits a path MTU of 1,280.
pub const MAX_DATAGRAM: usize = 1150;
/// About what IP, UDP and QUIC add to each datagram.
pub const TRANSPORT_OVERHEAD: usize = 60;
