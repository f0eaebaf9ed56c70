//! A type's shape, in enough detail to read its values without the type.
//!
//! Layouts are stored in saves, so their serde form may only gain variants at the end.

use super::{Format, Replicated, short_hash};
use serde::{Deserialize, Serialize};

/// How a [`Replicated`] type is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Layout {
    Bool,
    Char,
    Text,
    Integer {
        signed: bool,
        bits: u32,
    },
    Float {
        bits: u32,
        format: Format,
    },
    Maybe(Box<Layout>),
    Array(usize, Box<Layout>),
    List(Box<Layout>),
    Set(Box<Layout>),
    Map(Box<Layout>, Box<Layout>),
    Tuple(Vec<Layout>),
    /// A struct is one variant with an empty name.
    Variants(Vec<(String, Vec<FieldLayout>)>),
}

/// One field of a struct or of a variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldLayout {
    pub(super) name: String,
    /// The attributes that don't show in the layout. Two builds must agree on them too.
    marks: String,
    pub(super) layout: Layout,
}

impl FieldLayout {
    /// The field of this name and type.
    pub fn of<T: Replicated>(name: &str, marks: &str, format: Format) -> Self {
        Self { name: name.into(), marks: marks.into(), layout: T::layout(format) }
    }
}

impl Layout {
    /// A struct or an enum.
    pub fn variants<const N: usize>(variants: [(&str, Vec<FieldLayout>); N]) -> Self {
        Self::Variants(variants.into_iter().map(|(name, fields)| (name.into(), fields)).collect())
    }

    pub(crate) fn of<T: Replicated>() -> Self {
        T::layout(Format::Exact)
    }
}

/// A hash of a type's layout.
pub(crate) fn layout_hash<T: Replicated>() -> u64 {
    let bytes = postcard::to_stdvec(&Layout::of::<T>()).expect("a vector takes any layout");
    short_hash(blake3::hash(&bytes))
}
