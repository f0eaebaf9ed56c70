//! A value without its type, as a game's migration hook gets it.

use super::conversion::Conversion;
use super::{BitReader, BitWriter, Layout, Replicated, from_bytes, to_bytes};
use std::collections::BTreeMap;

/// A value from an old save, by the names that its fields had then.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A `bool`.
    Bool(bool),
    /// An integer of any width.
    Integer(i128),
    /// An `f32` or an `f64`.
    Float(f64),
    /// A `String` or a `char`.
    Text(String),
    /// An `Option`.
    Maybe(Option<Box<Value>>),
    /// A list, an array, a set, a tuple, a vector or `()`.
    List(Vec<Value>),
    /// A map's keys and values.
    Map(Vec<(Value, Value)>),
    /// A struct, or one variant of an enum.
    Record {
        /// The variant's name. A struct's is empty.
        variant: String,
        /// Those of a tuple struct are named `0`, `1` and so on.
        fields: BTreeMap<String, Value>,
    },
}

/// Why a value doesn't fit a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", if .path.is_empty() { String::new() } else { format!("in `{}`, ", .path) })]
pub struct Misfit {
    pub(super) path: String,
    pub(super) problem: String,
}

impl Value {
    /// A typed value, without its type.
    pub fn of<T: Replicated>(value: &T) -> Self {
        Self::read(&Layout::of::<T>(), &mut BitReader::new(&to_bytes(value)))
            .expect("a value has its type's layout")
    }

    /// The value as a `T`, by the rules that an old save is opened with.
    pub fn to<T: Replicated>(&self) -> Result<T, Misfit> {
        self.fit(&Layout::of::<T>())
    }

    /// `layout` is that of `T`.
    pub(crate) fn fit<T: Replicated>(&self, layout: &Layout) -> Result<T, Misfit> {
        let mut out = BitWriter::default();
        Conversion::new(&mut out).write(Some(self), layout)?;
        Ok(from_bytes(&out.to_bytes()).expect("what is written by a layout reads as its type"))
    }

    /// The value itself, or what is in it if it is `Some`.
    fn inner(&mut self) -> &mut Self {
        match self {
            Self::Maybe(Some(inner)) => inner.inner(),
            other => other,
        }
    }

    /// The name of an enum's variant, which may be changed.
    pub fn variant(&mut self) -> Option<&mut String> {
        if let Self::Record { variant, .. } = self.inner() { Some(variant) } else { None }
    }

    fn fields(&mut self) -> Option<&mut BTreeMap<String, Self>> {
        if let Self::Record { fields, .. } = self.inner() { Some(fields) } else { None }
    }

    /// A field, if this is a record that has it, or `Some` of one.
    pub fn field(&mut self, name: &str) -> Option<&mut Self> {
        self.fields()?.get_mut(name)
    }

    /// Removes a field, and gives its value.
    pub fn take(&mut self, name: &str) -> Option<Self> {
        self.fields()?.remove(name)
    }

    /// Adds or replaces a field. It does nothing to a value that is no record.
    pub fn set<T: Replicated>(&mut self, name: &str, value: &T) {
        self.fields().map(|fields| fields.insert(name.into(), Self::of(value)));
    }

    /// Gives a field another name, if it is there.
    pub fn rename(&mut self, old: &str, new: &str) {
        self.fields()
            .map(|fields| fields.remove(old).map(|value| fields.insert(new.into(), value)));
    }
}
