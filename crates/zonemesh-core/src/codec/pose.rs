//! An entity's position and heading as whole numbers, and their change from tick to tick.
//!
//! The pose is what changes on most ticks, so it is coded apart from the other fields: as the
//! error against the motion of the tick before.

use super::bits::{low_bits, unzigzag, zigzag};
use super::floats::{Angle, Steps, shortest_turn};
use super::{BitReader, BitWriter, Decoded, Format};
use glam::{Vec2, Vec3};
use std::f32::consts::{PI, TAU};

/// A position and a heading, in steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// The two ground coordinates, the height and the heading.
    steps: [i32; 4],
    layout: Layout,
}

/// It is a constant of the entity's type, or of its variant.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Layout {
    format: Format,
    has_height: bool,
    /// Zero if there is no heading.
    heading_bits: u8,
}

/// How a pose changed in one tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, crate::Replicated)]
pub struct Motion([i32; 4]);

impl Motion {
    #[inline]
    pub(crate) fn is_rest(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn reversed(self) -> Self {
        Self(self.0.map(i32::wrapping_neg))
    }
}

/// A position and a heading that need not lie on whole steps, as between two ticks. A position on
/// a plane has its `y` in `z`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    pub(crate) at: Vec3,
    pub(crate) heading: f32,
}

impl Placement {
    /// Adds the angle that stands beside the position.
    pub fn with_heading<T: Angle>(self, angle: &T) -> Self {
        Self { heading: (*angle).into(), ..self }
    }

    /// Writes the heading back into its field.
    pub fn put_heading<T: Angle>(&self, angle: &mut T) {
        *angle = self.heading.rem_euclid(TAU).into();
    }

    /// What must be added to `other` to get here, turning the short way round.
    pub(crate) fn minus(self, other: Self) -> Self {
        Self {
            at: self.at - other.at,
            heading: (self.heading - other.heading + PI).rem_euclid(TAU) - PI,
        }
    }

    pub(crate) fn plus(self, offset: Self, share: f32) -> Self {
        Self { at: self.at + offset.at * share, heading: self.heading + offset.heading * share }
    }

    pub(crate) fn toward(self, other: Self, share: f32) -> Self {
        self.plus(other.minus(self), share)
    }
}

impl Pose {
    #[inline]
    fn new(at: [f32; 3], format: Format, has_height: bool) -> Self {
        let steps = |v: f32| v.to_steps(format).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        Self {
            steps: [steps(at[0]), steps(at[1]), steps(at[2]), 0],
            layout: Layout { format, has_height, heading_bits: 0 },
        }
    }

    #[inline]
    fn coordinate(&self, index: usize) -> f32 {
        f32::from_steps(self.steps[index].into(), self.layout.format)
    }

    /// Adds the angle that stands beside the position.
    #[inline]
    pub fn with_heading<T: Angle>(mut self, angle: &T, bits: u8) -> Self {
        self.steps[3] = (*angle).into().to_steps(Format::Angle(bits)) as i32;
        self.layout.heading_bits = bits;
        self
    }

    /// Writes the heading back into its field.
    #[inline]
    pub fn put_heading<T: Angle>(&self, angle: &mut T) {
        let format = Format::Angle(self.layout.heading_bits);
        *angle = f32::from_steps(self.steps[3].into(), format).into();
    }

    /// Whether both poses count in the same steps. Two variants of an entity may not.
    #[inline]
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.layout == other.layout
    }

    #[inline]
    pub(crate) fn since(&self, before: &Self) -> Motion {
        let mut change: [i32; 4] =
            std::array::from_fn(|i| self.steps[i].wrapping_sub(before.steps[i]));
        change[3] = shortest_turn(change[3].into(), self.layout.heading_bits) as i32;
        Motion(change)
    }

    #[inline]
    pub(crate) fn after(mut self, motion: Motion) -> Self {
        self.steps = std::array::from_fn(|i| self.steps[i].wrapping_add(motion.0[i]));
        self.steps[3] &= low_bits(self.layout.heading_bits.into()) as i32;
        self
    }

    /// The parts that this pose has.
    #[inline]
    fn parts(&self) -> [bool; 4] {
        [true, true, self.layout.has_height, self.layout.heading_bits > 0]
    }

    #[inline]
    pub(crate) fn write_motion(&self, motion: Motion, predicted: Motion, out: &mut BitWriter) {
        for (i, present) in self.parts().into_iter().enumerate() {
            if present {
                out.small(zigzag(motion.0[i].wrapping_sub(predicted.0[i]).into()) as u32);
            }
        }
    }

    #[inline]
    pub(crate) fn read_motion(&self, predicted: Motion, bits: &mut BitReader) -> Decoded<Motion> {
        let mut motion = predicted;
        for (i, present) in self.parts().into_iter().enumerate() {
            if present {
                motion.0[i] = motion.0[i].wrapping_add(unzigzag(bits.small()?.into()) as i32);
            }
        }
        Ok(motion)
    }
}

/// The types that `position` applies to.
#[diagnostic::on_unimplemented(
    message = "a `position` is a `Vec2` or a `Vec3`, not `{Self}`",
    label = "change this to `zonemesh::Vec2` or `zonemesh::Vec3`",
    note = "for an entity that only sometimes has a place, put the position in one variant of an enum"
)]
pub trait Place: Sized {
    /// The point on the ground plane.
    fn ground(&self) -> Vec2;
    /// The point in steps.
    fn pose(&self, format: Format) -> Pose;
    /// The point that `pose` stands for.
    fn from_pose(pose: &Pose) -> Self;
    /// The point in space.
    fn placement(&self) -> Placement;
    /// The point that `placement` stands for.
    fn from_placement(placement: &Placement) -> Self;
}

impl Place for Vec2 {
    #[inline]
    fn ground(&self) -> Vec2 {
        *self
    }

    #[inline]
    fn pose(&self, format: Format) -> Pose {
        Pose::new([self.x, self.y, 0.0], format, false)
    }

    #[inline]
    fn from_pose(pose: &Pose) -> Self {
        Self::new(pose.coordinate(0), pose.coordinate(1))
    }

    fn placement(&self) -> Placement {
        Vec3::new(self.x, 0.0, self.y).placement()
    }

    fn from_placement(placement: &Placement) -> Self {
        placement.at.ground()
    }
}

impl Place for Vec3 {
    #[inline]
    fn ground(&self) -> Vec2 {
        Vec2::new(self.x, self.z)
    }

    #[inline]
    fn pose(&self, format: Format) -> Pose {
        Pose::new([self.x, self.z, self.y], format, true)
    }

    #[inline]
    fn from_pose(pose: &Pose) -> Self {
        Self::new(pose.coordinate(0), pose.coordinate(2), pose.coordinate(1))
    }

    fn placement(&self) -> Placement {
        Placement { at: *self, heading: 0.0 }
    }

    fn from_placement(placement: &Placement) -> Self {
        placement.at
    }
}
