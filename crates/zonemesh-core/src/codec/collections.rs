//! Arrays, lists, maps and sets. A change names only the items that differ.
//!
//! Every item of a list takes at least a bit, so a claimed length is bounded by the message.

use super::{BitReader, BitWriter, Decoded, Format, Layout, Lens, Malformed, Replicated, Visitor};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::IndexMut;

fn write_item<T: Replicated>(item: &T, format: Format, lens: Lens, out: &mut BitWriter) {
    let start = out.len();
    item.write(format, lens.with_pose(), out);
    if out.len() == start {
        out.flag(false);
    }
}

fn read_item<T: Replicated>(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<T> {
    let before = bits.remaining();
    let item = T::read(format, lens.with_pose(), bits)?;
    if bits.remaining() == before {
        bits.flag()?;
    }
    Ok(item)
}

/// For each item that differs: a one, how many were passed over, and its change. Then a zero.
fn write_edits<'a, T: Replicated>(
    pairs: impl Iterator<Item = (&'a T, &'a T)>,
    format: Format,
    lens: Lens,
    out: &mut BitWriter,
) {
    let (lens, mut next) = (lens.with_pose(), 0);
    for (index, (new, old)) in pairs.enumerate().filter(|(_, (new, old))| !new.same(old, lens)) {
        out.flag(true);
        out.count(index - next);
        new.write_change(old, format, lens, out);
        next = index + 1;
    }
    out.flag(false);
}

fn read_edits<T: Replicated>(
    items: &mut impl IndexMut<usize, Output = T>,
    len: usize,
    format: Format,
    lens: Lens,
    bits: &mut BitReader,
) -> Decoded<()> {
    let mut next = 0;
    while bits.flag()? {
        let index = next + bits.index(len - next)?;
        items[index].read_change(format, lens.with_pose(), bits)?;
        next = index + 1;
    }
    Ok(())
}

/// The methods that are alike for everything that iterates over items of `T`.
macro_rules! items {
    ($layout:expr) => {
        const HAS_PRIVATE: bool = T::HAS_PRIVATE;

        fn layout(format: Format) -> Layout {
            $layout(Box::new(T::layout(format)))
        }

        #[inline]
        fn round(&mut self, format: Format) {
            self.iter_mut().for_each(|item| item.round(format));
        }

        #[inline]
        fn same(&self, other: &Self, lens: Lens) -> bool {
            self.len() == other.len()
                && self.iter().zip(other).all(|(a, b)| a.same(b, lens.with_pose()))
        }

        fn visit(&mut self, format: Format, visitor: &mut Visitor) {
            for (index, item) in self.iter_mut().enumerate() {
                visitor.within(&index, |visitor| item.visit(format, visitor));
            }
        }

        fn release(&mut self) {
            self.iter_mut().for_each(T::release);
        }
    };
}

impl<T: Replicated, const N: usize> Replicated for [T; N] {
    items!(|item| Layout::Array(N, item));

    fn blank() -> Self {
        std::array::from_fn(|_| T::blank())
    }

    #[inline]
    fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
        self.iter().for_each(|item| item.write(format, lens.with_pose(), out));
    }

    #[inline]
    fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
        let mut items = Self::blank();
        for item in &mut items {
            *item = T::read(format, lens.with_pose(), bits)?;
        }
        Ok(items)
    }

    fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
        write_edits(self.iter().zip(old), format, lens, out);
    }

    fn read_change(&mut self, format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<()> {
        read_edits(self, N, format, lens, bits)
    }

    fn merge(&mut self, later: &Self) {
        self.iter_mut().zip(later).for_each(|(item, later)| item.merge(later));
    }
}

macro_rules! lists {
    ($($list:ident),*) => {$(
        impl<T: Replicated> Replicated for $list<T> {
            items!(Layout::List);

            fn blank() -> Self {
                Self::new()
            }

            fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
                out.count(self.len());
                self.iter().for_each(|item| write_item(item, format, lens, out));
            }

            fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
                (0..bits.count()?).map(|_| read_item(format, lens, bits)).collect()
            }

            fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
                out.count(old.len().saturating_sub(self.len()));
                write_edits(self.iter().zip(old), format, lens, out);
                out.count(self.len().saturating_sub(old.len()));
                self.iter().skip(old.len()).for_each(|item| write_item(item, format, lens, out));
            }

            fn read_change(
                &mut self,
                format: Format,
                lens: Lens,
                bits: &mut BitReader,
            ) -> Decoded<()> {
                let kept = self.len() - bits.index(self.len() + 1)?;
                self.truncate(kept);
                read_edits(self, kept, format, lens, bits)?;
                self.extend(Self::read(format, lens, bits)?);
                Ok(())
            }
        }
    )*};
}

lists!(Vec, VecDeque);

/// Keys are sent whole, private fields included, or two of them could read as one.
impl<K: Replicated + Ord, T: Replicated> Replicated for BTreeMap<K, T> {
    const HAS_PRIVATE: bool = T::HAS_PRIVATE;

    fn layout(format: Format) -> Layout {
        const { assert!(!K::HAS_PRIVATE, "a key can't have private fields: move them to the value") }
        Layout::Map(Box::new(Layout::of::<K>()), Box::new(T::layout(format)))
    }

    fn blank() -> Self {
        Self::new()
    }

    fn round(&mut self, format: Format) {
        self.values_mut().for_each(|value| value.round(format));
    }

    fn same(&self, other: &Self, lens: Lens) -> bool {
        self.len() == other.len()
            && self.iter().zip(other).all(|(a, b)| a.0 == b.0 && a.1.same(b.1, lens.with_pose()))
    }

    fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
        self.write_change(&Self::new(), format, lens, out);
    }

    fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
        let mut map = Self::new();
        map.read_change(format, lens, bits)?;
        Ok(map)
    }

    fn write_change(&self, old: &Self, format: Format, lens: Lens, out: &mut BitWriter) {
        write_missing(old.keys().map(|key| self.contains_key(key)), out);
        let kept = self.iter().filter_map(|(key, value)| Some((value, old.get(key)?)));
        write_edits(kept, format, lens, out);
        for (key, value) in self.iter().filter(|(key, _)| !old.contains_key(key)) {
            out.flag(true);
            out.value(key);
            value.write(format, lens.with_pose(), out);
        }
        out.flag(false);
    }

    fn read_change(&mut self, format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<()> {
        let mut kept = read_missing(self.len(), bits)?.into_iter();
        self.retain(|_, _| kept.next() == Some(true));
        let mut values = self.values_mut();
        while bits.flag()? {
            let value = values.nth(bits.index(usize::MAX)?).ok_or(Malformed)?;
            value.read_change(format, lens.with_pose(), bits)?;
        }
        while bits.flag()? {
            self.insert(bits.value()?, T::read(format, lens.with_pose(), bits)?);
        }
        Ok(())
    }
}

impl<K: Replicated + Ord> Replicated for BTreeSet<K> {
    fn layout(_: Format) -> Layout {
        const { assert!(!K::HAS_PRIVATE, "a set's items can't have private fields") }
        Layout::Set(Box::new(Layout::of::<K>()))
    }

    fn blank() -> Self {
        Self::new()
    }

    fn same(&self, other: &Self, _: Lens) -> bool {
        self == other
    }

    fn write(&self, format: Format, lens: Lens, out: &mut BitWriter) {
        self.write_change(&Self::new(), format, lens, out);
    }

    fn read(format: Format, lens: Lens, bits: &mut BitReader) -> Decoded<Self> {
        let mut set = Self::new();
        set.read_change(format, lens, bits)?;
        Ok(set)
    }

    fn write_change(&self, old: &Self, _: Format, _: Lens, out: &mut BitWriter) {
        write_missing(old.iter().map(|key| self.contains(key)), out);
        out.value(&self.difference(old).cloned().collect::<Vec<_>>());
    }

    fn read_change(&mut self, _: Format, _: Lens, bits: &mut BitReader) -> Decoded<()> {
        let mut kept = read_missing(self.len(), bits)?.into_iter();
        self.retain(|_| kept.next() == Some(true));
        self.extend(bits.value::<Vec<K>>()?);
        Ok(())
    }
}

/// Says which of the old keys are gone, by their places.
fn write_missing(kept: impl Iterator<Item = bool>, out: &mut BitWriter) {
    let pairs = kept.map(|kept| (if kept { &true } else { &false }, &true));
    write_edits(pairs, Format::Exact, Lens::ALL, out);
}

fn read_missing(len: usize, bits: &mut BitReader) -> Decoded<Vec<bool>> {
    let mut kept = vec![true; len];
    read_edits(&mut kept, len, Format::Exact, Lens::ALL, bits)?;
    Ok(kept)
}
