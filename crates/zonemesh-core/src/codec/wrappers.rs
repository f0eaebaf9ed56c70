//! `Option`, `Box` and tuples.

use super::{
    BitReader, BitWriter, Decoded, Format, Layout, Lens, Placement, Pose, Replicated, Visitor,
    merge_variant, read_if_changed, write_if_changed,
};
use glam::Vec2;

impl<T: Replicated> Replicated for Option<T> {
    const HAS_PRIVATE: bool = T::HAS_PRIVATE;
    const PLACED: bool = T::PLACED;

    fn layout(format: Format) -> Layout {
        Layout::Maybe(Box::new(T::layout(format)))
    }

    fn blank() -> Self {
        None
    }

    #[inline]
    fn round(&mut self, format: Format) {
        self.iter_mut().for_each(|value| value.round(format));
    }

    #[inline]
    fn same(&self, other: &Self, lens: Lens) -> bool {
        match (self, other) {
            (Some(value), Some(other)) => value.same(other, lens),
            _ => self.is_none() && other.is_none(),
        }
    }

    fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
        out.flag(self.is_some());
        self.iter().for_each(|value| value.write(format, lens, out));
    }

    fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
        bits.flag()?.then(|| T::read(format, lens, bits)).transpose()
    }

    fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
        out.flag(self.is_some());
        match (self, old) {
            (Some(new), Some(old)) => new.write_change(old, format, lens, out),
            (Some(new), None) => new.write(format, lens, out),
            (None, _) => {}
        }
    }

    fn read_change(&mut self, format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<()> {
        match (bits.flag()?, &mut *self) {
            (true, Some(value)) => value.read_change(format, lens, bits)?,
            (true, None) => *self = Some(T::read(format, lens, bits)?),
            (false, _) => *self = None,
        }
        Ok(())
    }

    #[inline]
    fn position(&self) -> Option<Vec2> {
        self.as_ref()?.position()
    }

    #[inline]
    fn pose(&self) -> Option<Pose> {
        self.as_ref()?.pose()
    }

    #[inline]
    fn set_pose(&mut self, pose: &Pose) {
        self.iter_mut().for_each(|value| value.set_pose(pose));
    }

    fn placement(&self) -> Option<Placement> {
        self.as_ref()?.placement()
    }

    fn set_placement(&mut self, placement: &Placement) {
        self.iter_mut().for_each(|value| value.set_placement(placement));
    }

    fn visit(&mut self, format: Format, visitor: &mut Visitor) {
        self.iter_mut().for_each(|value| value.visit(format, visitor));
    }

    fn merge(&mut self, later: &Self) {
        match (self, later) {
            (Some(value), Some(later)) => value.merge(later),
            (this, _) => merge_variant(this, later),
        }
    }

    fn release(&mut self) {
        self.iter_mut().for_each(T::release);
    }
}

impl<T: Replicated> Replicated for Box<T> {
    const HAS_PRIVATE: bool = T::HAS_PRIVATE;
    const PLACED: bool = T::PLACED;

    fn layout(format: Format) -> Layout {
        T::layout(format)
    }

    fn blank() -> Self {
        Self::new(T::blank())
    }

    fn round(&mut self, format: Format) {
        T::round(self, format);
    }

    fn same(&self, other: &Self, lens: Lens) -> bool {
        T::same(self, other, lens)
    }

    fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
        T::write(self, format, lens, out);
    }

    fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
        T::read(format, lens, bits).map(Self::new)
    }

    fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
        T::write_change(self, old, format, lens, out);
    }

    fn read_change(&mut self, format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<()> {
        T::read_change(self, format, lens, bits)
    }

    fn position(&self) -> Option<Vec2> {
        T::position(self)
    }

    fn pose(&self) -> Option<Pose> {
        T::pose(self)
    }

    fn set_pose(&mut self, pose: &Pose) {
        T::set_pose(self, pose);
    }

    fn placement(&self) -> Option<Placement> {
        T::placement(self)
    }

    fn set_placement(&mut self, placement: &Placement) {
        T::set_placement(self, placement);
    }

    fn visit(&mut self, format: Format, visitor: &mut Visitor) {
        T::visit(self, format, visitor);
    }

    fn merge(&mut self, later: &Self) {
        T::merge(self, later);
    }

    fn release(&mut self) {
        T::release(self);
    }
}

/// A position inside a tuple is an ordinary field, as in a collection.
macro_rules! tuples {
    ($(($($ty:ident $at:tt),*))*) => {$(
        impl<$($ty: Replicated),*> Replicated for ($($ty,)*) {
            const HAS_PRIVATE: bool = $($ty::HAS_PRIVATE)|*;

            fn layout(format: Format) -> Layout {
                Layout::Tuple(vec![$($ty::layout(format)),*])
            }

            fn blank() -> Self {
                ($($ty::blank(),)*)
            }

            fn round(&mut self, format: Format) {
                $(self.$at.round(format);)*
            }

            fn same(&self, other: &Self, lens: Lens) -> bool {
                $(self.$at.same(&other.$at, lens.with_pose()))&&*
            }

            fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
                $(self.$at.write(format, lens.with_pose(), out);)*
            }

            fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
                Ok(($($ty::read(format, lens.with_pose(), bits)?,)*))
            }

            fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
                $(write_if_changed(&self.$at, &old.$at, format, lens.with_pose(), out);)*
            }

            fn read_change(
                &mut self,
                format: Format,
                lens: Lens,
                bits: &mut BitReader,
            ) -> Decoded<()> {
                $(read_if_changed(&mut self.$at, format, lens.with_pose(), bits)?;)*
                Ok(())
            }

            fn merge(&mut self, later: &Self) {
                $(self.$at.merge(&later.$at);)*
            }

            fn release(&mut self) {
                $(self.$at.release();)*
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
