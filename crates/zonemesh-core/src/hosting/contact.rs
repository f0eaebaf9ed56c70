//! How to reach a node.

use crate::NodeId;
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

/// A node's key and the addresses that it listens on, likeliest first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contact {
    /// Whoever answers must prove that it has this key.
    pub node: NodeId,
    /// At most [`MAX_ADDRS`](Self::MAX_ADDRS) are used.
    pub addrs: Vec<SocketAddr>,
}

impl Contact {
    /// Few enough that the contacts of all a zone's hosts fit in one datagram.
    pub const MAX_ADDRS: usize = 5;

    pub(crate) fn new(node: NodeId, addrs: &[SocketAddr]) -> Self {
        Self { node, addrs: addrs.iter().copied().take(Self::MAX_ADDRS).collect() }
    }
}
