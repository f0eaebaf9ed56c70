//! Counts what a node sends and receives.

/// What a node has sent and received since it started. Bytes are the protocol's own, without
/// beacons and without the transport's headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Sent over connections.
    pub sent_bytes: u64,
    /// Received over connections.
    pub received_bytes: u64,
    /// Sent by multicast, counted once for each adapter and address family.
    pub cast_bytes: u64,
}
