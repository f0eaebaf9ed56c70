//! Names and counters. None of them wraps in the life of a world.

use crate::Replicated;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, Sub};

/// A node's public key, which is also its player's identity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Replicated)]
pub struct NodeId([u8; 32]);

impl NodeId {
    /// The id of the node with this public key.
    pub const fn from_bytes(key: [u8; 32]) -> Self {
        Self(key)
    }

    /// The public key.
    pub const fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&data_encoding::HEXLOWER.encode(&self.0))
    }
}

/// Reads what `Display` writes, in either letter case.
impl std::str::FromStr for NodeId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = data_encoding::HEXLOWER_PERMISSIVE.decode(text.as_bytes()).ok();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or("a key has 64 hex digits")
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:.8}")
    }
}

/// Counts a zone's owners. Each new owner has a higher epoch than the one that it follows.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Replicated,
)]
pub struct Epoch(pub u32);

/// Names one zone of a fleet. A party has only the first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Replicated,
)]
pub struct ZoneId(pub u16);

impl ZoneId {
    /// The zone that a world opens with. Players come in by it, and it has the first space's
    /// entities that have no position.
    pub const FIRST: Self = Self(0);
}

/// The number of a tick. A new owner may run a number again, under its own epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Replicated,
)]
pub struct TickNo(pub u64);

impl Add<u64> for TickNo {
    type Output = Self;

    fn add(self, ticks: u64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

/// Zero if the right side is later.
impl Sub for TickNo {
    type Output = u64;

    fn sub(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// Names an entity for its whole life, on every node, and is never used again.
///
/// The default id names no entity.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntityId(u64);

const SERIAL_BITS: u32 = 40;

impl EntityId {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn first(epoch: Epoch) -> Self {
        Self(u64::from(epoch.0) << SERIAL_BITS)
    }

    /// Ids for what a player's own machine predicts in one turn. No owner has epoch 0.
    pub(crate) fn provisional(turn: u64) -> Self {
        Self((turn + 1) << 12 & ((1 << SERIAL_BITS) - 1))
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    fn parts(self) -> (u64, u64) {
        (self.0 >> SERIAL_BITS, self.0 & ((1 << SERIAL_BITS) - 1))
    }

    /// The id as one number, for use as a key outside the game.
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The id that [`to_bits`](Self::to_bits) gave this number for.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// Reads what `Display` writes.
impl std::str::FromStr for EntityId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('.').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let id = parts.map(|(epoch, serial): (u64, u64)| Self(epoch << SERIAL_BITS | serial));
        id.filter(|id| Some(id.parts()) == parts).ok_or("an entity's id looks like 1.42")
    }
}

/// The epoch that made the entity, a dot, and its serial number within that epoch.
impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (epoch, serial) = self.parts();
        write!(f, "{epoch}.{serial}")
    }
}

impl fmt::Debug for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

mod wire {
    use super::{EntityId, SERIAL_BITS};
    use crate::codec::{
        BitReader, BitWriter, Decoded, FieldLayout, Format, Layout, Lens, Replicated,
    };

    impl EntityId {
        /// Writes an id in few bits, if it is close to `last`.
        pub(crate) fn write_after(self, last: Self, out: &mut BitWriter) {
            let (new, old) = (self.parts(), last.parts());
            out.signed(new.0 as i64 - old.0 as i64);
            out.signed(new.1 as i64 - old.1 as i64);
        }

        pub(crate) fn read_after(last: Self, bits: &mut BitReader) -> Decoded<Self> {
            let (epoch, serial) = last.parts();
            let epoch = epoch.wrapping_add_signed(bits.signed()?);
            Ok(Self(epoch << SERIAL_BITS | serial.wrapping_add_signed(bits.signed()?)))
        }
    }

    /// The two parts are small numbers, though the whole is a large one.
    impl Replicated for EntityId {
        fn layout(format: Format) -> Layout {
            let part = |name| FieldLayout::of::<u64>(name, "id", format);
            Layout::variants([("", vec![part("epoch"), part("serial")])])
        }

        fn blank() -> Self {
            Self::default()
        }

        #[inline]
        fn same(&self, other: &Self, _: Lens) -> bool {
            self == other
        }

        #[inline]
        fn write(&self, _: Format, _: Lens, out: &mut BitWriter) {
            out.value(&self.parts());
        }

        #[inline]
        fn read(_: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
            Ok(Self(bits.number()? << SERIAL_BITS | bits.number()?))
        }
    }
}
