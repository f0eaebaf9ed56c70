//! How values become bits: the [`Replicated`] trait, and its implementations for common types.
//!
//! Invariant: a value that has been rounded reads back bit for bit, whole or as a change, so
//! every copy of it is equal. Reading never panics, and allocates in proportion to its input.

mod bits;
mod blob;
mod collections;
mod conversion;
mod floats;
mod layout;
mod pose;
mod scalars;
#[cfg(test)]
mod tests;
mod value;
mod visitor;
mod wrappers;

pub use bits::{BitReader, BitWriter, Decoded, Malformed};
pub use floats::{takes_angle, takes_precision};
pub use layout::{FieldLayout, Layout};
pub use pose::{Motion, Place, Placement, Pose};
pub use value::{Misfit, Value};
pub use visitor::Visitor;

pub(crate) use blob::Blob;
pub(crate) use layout::layout_hash;
pub(crate) use visitor::{Leaf, fields_of};

use glam::Vec2;
use serde::{Deserialize, Serialize};

/// A value that travels between nodes. Derive it; the methods are not for calling by hand.
///
/// ```
/// # extern crate zonemesh_core as zonemesh;
/// use zonemesh::{EntityId, Replicated, Vec2};
///
/// #[derive(Clone, Replicated)]
/// struct Knight {
///     #[zone(position, precision = 0.01)]
///     at: Vec2,
///     #[zone(angle, bits = 8)]
///     facing: f32,
///     chasing: Option<EntityId>,
///     #[zone(private)]
///     purse: u32,
/// }
/// ```
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `position` | `Vec2`, `Vec3` | Where the entity is. A `Vec3` has `y` up. An entity without a position is seen by everyone. |
/// | `precision = 0.01` | floats, vectors, and collections of them | Rounded to this step after each tick, and cheaper to send. Other floats stay exact. |
/// | `angle`, `bits = 8` | `f32` in radians | Wrapped into one turn of `2^bits` steps (12 bits unless given). |
/// | `private` | any field | Only hosts and the entity's own player get it. Others see zero, empty, `None` or the first variant. |
/// | `press` | a field of an input | Counts for one tick, and isn't repeated when an input is missing. |
///
/// Attributes work at any depth. Fields may be integers, floats, `bool`, `char`, `String`, ids,
/// glam's vectors and `Quat`, other derived types, and `Option`, `Box`, tuples, arrays, `Vec`,
/// `VecDeque`, `BTreeMap` and `BTreeSet` of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be sent to other players",
    label = "not `Replicated`",
    note = "if the type is yours, add `#[derive(Clone, Replicated)]` to it",
    note = "use `BTreeMap` or `BTreeSet` for a hash table, and `String` for `&str`"
)]
pub trait Replicated: Clone + Send + Sync + 'static {
    /// Whether a private field is anywhere inside.
    #[doc(hidden)]
    const HAS_PRIVATE: bool = false;

    /// Whether some value of the type has a position.
    #[doc(hidden)]
    const PLACED: bool = false;

    /// The type's shape, by which two builds are compared and an old save is read.
    #[doc(hidden)]
    fn layout(format: Format) -> Layout;

    /// What stands in for a field that may not be seen.
    #[doc(hidden)]
    fn blank() -> Self;

    #[doc(hidden)]
    fn round(&mut self, _format: Format) {}

    #[doc(hidden)]
    fn same(&self, other: &Self, lens: Lens) -> bool;

    #[doc(hidden)]
    fn write(&self, format: Format, lens: Lens, out: &mut BitWriter);

    #[doc(hidden)]
    fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self>;

    /// Writes what turns `old` into `self`. They must differ through `lens`.
    #[doc(hidden)]
    fn write_change(&self, _old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
        self.write(format, lens, out);
    }

    #[doc(hidden)]
    fn read_change(&mut self, format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<()> {
        *self = Self::read(format, lens, bits)?;
        Ok(())
    }

    /// Where the value's `#[zone(position)]` lies on the ground plane.
    #[inline]
    fn position(&self) -> Option<Vec2> {
        None
    }

    #[doc(hidden)]
    #[inline]
    fn pose(&self) -> Option<Pose> {
        None
    }

    #[doc(hidden)]
    #[inline]
    fn set_pose(&mut self, _pose: &Pose) {}

    #[doc(hidden)]
    #[inline]
    fn placement(&self) -> Option<Placement> {
        None
    }

    #[doc(hidden)]
    #[inline]
    fn set_placement(&mut self, _placement: &Placement) {}

    /// Shows each field to a tool that names them.
    #[doc(hidden)]
    fn visit(&mut self, _format: Format, visitor: &mut Visitor) {
        visitor.other(to_bytes(self));
    }

    /// Folds in an input that came later in the same tick.
    #[doc(hidden)]
    fn merge(&mut self, later: &Self) {
        self.clone_from(later);
    }

    /// Keeps a press unless a later one replaces it.
    #[doc(hidden)]
    fn merge_press(&mut self, later: &Self) {
        if !later.same(&Self::blank(), Lens::ALL) {
            self.clone_from(later);
        }
    }

    /// Clears an input's presses, leaving what is held.
    #[doc(hidden)]
    fn release(&mut self) {}
}

/// How the floats in a field are rounded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    /// Not at all.
    Exact,
    /// To multiples of this.
    Step(f64),
    /// To a turn divided into two to the power of this.
    Angle(u8),
}

/// Which fields an operation covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lens {
    /// Private fields.
    pub private: bool,
    /// The position and heading. The stream leaves them out here and codes them as motion.
    pub pose: bool,
}

impl Lens {
    /// Every field.
    pub const ALL: Self = Self { private: true, pose: true };
    /// What any player may see.
    pub const PUBLIC: Self = Self { private: false, pose: true };

    /// For values whose position is not the entity's, such as the items of a list.
    #[inline]
    pub const fn with_pose(self) -> Self {
        Self { pose: true, ..self }
    }

    #[inline]
    pub(crate) const fn without_pose(self) -> Self {
        Self { pose: false, ..self }
    }
}

/// Writes one bit that says whether `new` differs from `old`, then the change if so.
#[inline]
pub(crate) fn write_if_changed<T: Replicated>(
    new: &T,
    old: &T,
    format: Format,
    lens: Lens,
    out: &mut BitWriter,
) {
    if out.flag(!new.same(old, lens)) {
        new.write_change(old, format, lens, out);
    }
}

/// Reads what [`write_if_changed`] wrote.
#[inline]
pub(crate) fn read_if_changed<T: Replicated>(
    value: &mut T,
    format: Format,
    lens: Lens,
    bits: &mut BitReader,
) -> Decoded<()> {
    if bits.flag()? { value.read_change(format, lens, bits) } else { Ok(()) }
}

/// Merges inputs of different variants: the later wins, unless that would lose a press.
pub fn merge_variant<T: Replicated>(input: &mut T, later: &T) {
    if has_press(later) || !has_press(input) {
        input.clone_from(later);
    }
}

/// Whether one of a variant's fields has a position. Two are a compile error.
pub const fn one_position(mut fields: &[bool]) -> bool {
    let mut found = false;
    while let [placed, rest @ ..] = fields {
        assert!(
            !(found && *placed),
            "two fields of this type contain a #[zone(position)]: an entity has one, so give the \
             other only a `precision`"
        );
        found |= *placed;
        fields = rest;
    }
    found
}

/// Whether an input has a press in it.
pub(crate) fn has_press<T: Replicated>(input: &T) -> bool {
    let mut held = input.clone();
    held.release();
    !held.same(input, Lens::ALL)
}

pub(crate) fn short_hash(hash: blake3::Hash) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|i| hash.as_bytes()[i]))
}

/// A rounded copy of `value`, as bytes.
pub(crate) fn to_bytes<T: Replicated>(value: &T) -> Vec<u8> {
    let mut value = value.clone();
    value.round(Format::Exact);
    let mut out = BitWriter::default();
    out.value(&value);
    out.to_bytes()
}

pub(crate) fn from_bytes<T: Replicated>(bytes: &[u8]) -> Decoded<T> {
    BitReader::new(bytes).value()
}

impl BitWriter {
    /// Writes all of a value that is already rounded.
    #[inline]
    pub(crate) fn value<T: Replicated>(&mut self, value: &T) {
        value.write(Format::Exact, Lens::ALL, self);
    }

    /// Writes all that differs between two rounded values, in one bit if nothing does.
    #[inline]
    pub(crate) fn change<T: Replicated>(&mut self, new: &T, old: &T) {
        write_if_changed(new, old, Format::Exact, Lens::ALL, self);
    }
}

impl BitReader<'_> {
    pub(crate) fn value<T: Replicated>(&mut self) -> Decoded<T> {
        T::read(Format::Exact, Lens::ALL, self)
    }

    pub(crate) fn change<T: Replicated>(&mut self, value: &mut T) -> Decoded<()> {
        read_if_changed(value, Format::Exact, Lens::ALL, self)
    }
}
