//! Floats and glam's vectors. A float travels as a whole number of steps, as its `Format` says.

use super::bits::low_bits;
use super::{BitReader, BitWriter, Decoded, Format, Layout, Lens, Replicated, Visitor};
use glam::{IVec2, IVec3, Quat, UVec2, Vec2, Vec3, Vec4};
use std::collections::{BTreeMap, VecDeque};
use std::f64::consts::TAU;

/// Rounds half away from zero, saturates, and takes NaN to zero, without a call into libm.
#[inline]
fn nearest(value: f64) -> i64 {
    (value + 0.5_f64.copysign(value)) as i64
}

/// A float's place among all floats of its width, so that near values have near numbers.
/// It is its own inverse.
#[inline]
fn ordered(bits: i64, width: u32) -> i64 {
    bits ^ (bits >> 63 & low_bits(width - 1) as i64)
}

/// A float as the whole number that is sent for it.
pub(super) trait Steps: Copy {
    fn to_steps(self, format: Format) -> i64;
    fn from_steps(steps: i64, format: Format) -> Self;
}

macro_rules! floats {
    ($($ty:ty, $signed:ty);*) => {$(
        impl Steps for $ty {
            #[inline]
            fn to_steps(self, format: Format) -> i64 {
                // Beyond this, multiplying back by the step would lose the number.
                const LIMIT: i64 = 1 << 50;
                match format {
                    Format::Exact => ordered((self.to_bits() as $signed).into(), <$signed>::BITS),
                    Format::Step(step) => {
                        nearest(f64::from(self) * (1.0 / step)).clamp(-LIMIT, LIMIT)
                    }
                    Format::Angle(bits) => {
                        let steps = nearest(f64::from(self) * (f64::from(1 << bits) / TAU));
                        steps & low_bits(bits.into()) as i64
                    }
                }
            }

            #[inline]
            fn from_steps(steps: i64, format: Format) -> Self {
                match format {
                    Format::Exact => Self::from_bits(ordered(steps, <$signed>::BITS) as _),
                    Format::Step(step) => (steps as f64 * step) as Self,
                    Format::Angle(bits) => {
                        let steps = steps & low_bits(bits.into()) as i64;
                        (steps as f64 * (TAU / f64::from(1 << bits))) as Self
                    }
                }
            }
        }

        impl Replicated for $ty {
            fn layout(format: Format) -> Layout {
                Layout::Float { bits: <$signed>::BITS, format }
            }

            #[inline]
            fn blank() -> Self {
                0.0
            }

            #[inline]
            fn round(&mut self, format: Format) {
                if format != Format::Exact {
                    *self = Self::from_steps(self.to_steps(format), format);
                }
            }

            #[inline]
            fn same(&self, other: &Self, _: Lens) -> bool {
                self.to_bits() == other.to_bits()
            }

            #[inline]
            fn write(&self, format: Format, _: Lens, out: &mut BitWriter) {
                match format {
                    Format::Exact if out.flag(self.to_bits() == 0) => {}
                    Format::Exact => out.put(self.to_bits().into(), <$signed>::BITS),
                    Format::Step(_) => out.signed(self.to_steps(format)),
                    Format::Angle(bits) => out.put(self.to_steps(format) as u64, bits.into()),
                }
            }

            #[inline]
            fn read(format: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
                Ok(match format {
                    Format::Exact if bits.flag()? => 0.0,
                    Format::Exact => Self::from_bits(bits.take(<$signed>::BITS)? as _),
                    Format::Step(_) => Self::from_steps(bits.signed()?, format),
                    Format::Angle(count) => {
                        Self::from_steps(bits.take(count.into())? as i64, format)
                    }
                })
            }

            #[inline]
            fn write_change(&self, old: &Self, format: Format, _: Lens, out: &mut BitWriter) {
                let change = self.to_steps(format).wrapping_sub(old.to_steps(format));
                out.signed(match format {
                    Format::Angle(bits) => shortest_turn(change, bits),
                    _ => change,
                });
            }

            #[inline]
            fn read_change(
                &mut self,
                format: Format,
                _: Lens,
                bits: &mut BitReader,
            ) -> Decoded<()> {
                let steps = self.to_steps(format).wrapping_add(bits.signed()?);
                *self = Self::from_steps(steps, format);
                Ok(())
            }

            fn visit(&mut self, _: Format, visitor: &mut Visitor) {
                if let Some(value) = visitor.float(f64::from(*self)) {
                    *self = value as Self;
                }
            }
        }

        impl Floats for $ty {}
    )*};
}

floats!(f32, i32; f64, i64);

/// The turn of least size that equals `steps` on a circle of `2^bits` steps.
#[inline]
pub(super) fn shortest_turn(steps: i64, bits: u8) -> i64 {
    let unused = 64 - u32::from(bits);
    steps.unbounded_shl(unused).unbounded_shr(unused)
}

macro_rules! vectors {
    ($($ty:ty = $array:ty),*) => {$(
        impl Replicated for $ty {
            fn layout(format: Format) -> Layout {
                <$array>::layout(format)
            }

            #[inline]
            fn blank() -> Self {
                Self::default()
            }

            #[inline]
            fn round(&mut self, format: Format) {
                *self = Self::from_array(self.to_array().map(|mut part| {
                    Replicated::round(&mut part, format);
                    part
                }));
            }

            #[inline]
            fn same(&self, other: &Self, lens: Lens) -> bool {
                self.to_array().same(&other.to_array(), lens)
            }

            #[inline]
            fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
                self.to_array().write(format, lens, out);
            }

            #[inline]
            fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
                <$array>::read(format, lens, bits).map(Self::from_array)
            }

            // A part that hasn't changed costs one bit, as a difference of zero.
            #[inline]
            fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
                for (new, old) in self.to_array().iter().zip(old.to_array()) {
                    new.write_change(&old, format, lens, out);
                }
            }

            #[inline]
            fn read_change(
                &mut self,
                format: Format,
                lens: Lens,
                bits: &mut BitReader,
            ) -> Decoded<()> {
                let mut parts = self.to_array();
                parts.iter_mut().try_for_each(|part| part.read_change(format, lens, bits))?;
                *self = Self::from_array(parts);
                Ok(())
            }

            fn visit(&mut self, format: Format, visitor: &mut Visitor) {
                let mut parts = self.to_array();
                for (part, axis) in parts.iter_mut().zip(["x", "y", "z", "w"]) {
                    visitor.within(&axis, |visitor| part.visit(format, visitor));
                }
                *self = Self::from_array(parts);
            }
        }
    )*};
}

vectors!(Vec2 = [f32; 2], Vec3 = [f32; 3], Vec4 = [f32; 4], Quat = [f32; 4]);
vectors!(IVec2 = [i32; 2], IVec3 = [i32; 3], UVec2 = [u32; 2]);

/// The types that `precision` applies to.
#[diagnostic::on_unimplemented(
    message = "`precision` rounds floats, and `{Self}` is not one",
    label = "not a float, a vector or a collection of them",
    note = "remove `precision`, or move it to the float fields inside this type"
)]
pub trait Floats {}

impl Floats for Vec2 {}
impl Floats for Vec3 {}
impl Floats for Vec4 {}
impl Floats for Quat {}
impl<T: Floats> Floats for Option<T> {}
impl<T: Floats> Floats for Vec<T> {}
impl<T: Floats> Floats for VecDeque<T> {}
impl<K, T: Floats> Floats for BTreeMap<K, T> {}
impl<T: Floats, const N: usize> Floats for [T; N] {}

/// The type that `angle` applies to.
#[diagnostic::on_unimplemented(
    message = "an `angle` is an `f32` in radians, not `{Self}`",
    label = "change this to `f32`, or remove `angle`"
)]
pub trait Angle: Copy + From<f32> + Into<f32> {}

impl Angle for f32 {}

/// Compiles only if `precision` applies to `T`.
pub fn takes_precision<T: Floats>() {}

/// Compiles only if `angle` applies to `T`.
pub fn takes_angle<T: Angle>() {}
