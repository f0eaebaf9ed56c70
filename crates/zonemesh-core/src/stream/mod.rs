//! How entities travel: each changed cell is encoded once a tick, and a subscriber's frame is a
//! copy of the cells that it takes.
//!
//! Invariant: frames are decoded in the order written, and none is left out (the feed sees to
//! that), so a delta always meets the state that it was made against. After each frame a
//! subscriber holds its cells exactly as one tick left them.

mod cells;
mod feed;
mod replica;
mod rtt;
mod spans;
#[cfg(test)]
mod tests;
mod view;
mod viewer;

pub use replica::Departure;
pub use view::View;

pub(crate) use cells::Encoded;
pub(crate) use feed::{Ack, FeedId, Lane, Receiver, Segment, Sender};
pub(crate) use replica::read_cells;
pub(crate) use rtt::Rtt;
pub(crate) use view::Sight;
pub(crate) use viewer::Viewer;

/// The most bytes in a datagram. With QUIC's own headers it fits a path MTU of 1,280.
pub const MAX_DATAGRAM: usize = 1150;
