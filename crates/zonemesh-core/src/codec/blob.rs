//! A value that stays encoded while it is held, so that copying its holder costs nothing.

use super::{
    BitReader, BitWriter, Decoded, Format, Layout, Lens, Replicated, from_bytes, to_bytes,
};
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Blob(Arc<[u8]>);

impl Blob {
    pub fn of<T: Replicated>(value: &T) -> Self {
        Self(to_bytes(value).into())
    }

    pub fn open<T: Replicated>(&self) -> Decoded<T> {
        from_bytes(&self.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl Replicated for Blob {
    fn layout(format: Format) -> Layout {
        Vec::<u8>::layout(format)
    }

    fn blank() -> Self {
        Self(Arc::new([]))
    }

    fn same(&self, other: &Self, _: Lens) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }

    fn write(&self, _: Format, _: Lens, out: &mut BitWriter) {
        out.count(self.0.len());
        self.0.iter().for_each(|byte| out.value(byte));
    }

    fn read(_: Format, _: Lens, bits: &mut BitReader) -> Decoded<Self> {
        bits.value::<Vec<u8>>().map(|bytes| Self(bytes.into()))
    }
}
