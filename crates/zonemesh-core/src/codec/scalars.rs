//! Integers, `bool`, `char` and `String`. An integer's change is its difference.

use super::{BitReader, BitWriter, Decoded, Format, Layout, Lens, Malformed, Replicated};

/// The methods that are alike for every type compared with `==`.
macro_rules! plain {
    ($layout:expr) => {
        fn layout(_: Format) -> Layout {
            $layout
        }

        #[inline]
        fn blank() -> Self {
            Self::default()
        }

        #[inline]
        fn same(&self, other: &Self, _: Lens) -> bool {
            self == other
        }
    };
}

macro_rules! integers {
    ($code:ident as $wide:ty: $($ty:ty),*) => {$(
        impl Replicated for $ty {
            plain!(Layout::Integer { signed: Self::MIN != 0, bits: Self::BITS });

            #[inline]
            fn write(&self, _: Format, _: Lens, out: &mut BitWriter) {
                if Self::BITS == 8 {
                    out.put(*self as u64 & 0xff, 8);
                } else {
                    out.$code(*self as $wide);
                }
            }

            #[inline]
            fn read(_: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
                if Self::BITS == 8 {
                    Ok(bits.take(8)? as Self)
                } else {
                    Self::try_from(bits.$code()?).map_err(|_| Malformed)
                }
            }

            #[inline]
            fn write_change(&self, old: &Self, _: Format, _: Lens, out: &mut BitWriter) {
                out.signed((*self as i64).wrapping_sub(*old as i64));
            }

            #[inline]
            fn read_change(&mut self, _: Format, _: Lens, bits: &mut BitReader) -> Decoded<()> {
                *self = (*self as i64).wrapping_add(bits.signed()?) as Self;
                Ok(())
            }
        }
    )*};
}

integers!(number as u64: u8, u16, u32, u64, usize);
integers!(signed as i64: i8, i16, i32, i64, isize);

impl Replicated for () {
    plain!(Layout::Tuple(Vec::new()));

    fn write(&self, _: Format, _: Lens, _: &mut BitWriter) {}

    fn read(_: Format, _: Lens, _: &mut BitReader) -> Decoded<Self> {
        Ok(())
    }
}

impl Replicated for bool {
    plain!(Layout::Bool);

    #[inline]
    fn write(&self, _: Format, _: Lens, out: &mut BitWriter) {
        out.flag(*self);
    }

    #[inline]
    fn read(_: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
        bits.flag()
    }

    #[inline]
    fn write_change(&self, _: &Self, _: Format, _: Lens, _: &mut BitWriter) {}

    #[inline]
    fn read_change(&mut self, _: Format, _: Lens, _: &mut BitReader) -> Decoded<()> {
        *self = !*self;
        Ok(())
    }

    /// A key that was down at any time in a tick counts for that tick.
    fn merge(&mut self, later: &Self) {
        *self |= later;
    }
}

impl Replicated for char {
    plain!(Layout::Char);

    fn write(&self, _: Format, _: Lens, out: &mut BitWriter) {
        out.number((*self).into());
    }

    fn read(_: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
        Self::from_u32(bits.value()?).ok_or(Malformed)
    }
}

impl Replicated for String {
    plain!(Layout::Text);

    fn write(&self, _: Format, _: Lens, out: &mut BitWriter) {
        out.count(self.len());
        self.bytes().for_each(|byte| out.put(byte.into(), 8));
    }

    fn read(_: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
        Self::from_utf8(bits.value()?).map_err(|_| Malformed)
    }
}
