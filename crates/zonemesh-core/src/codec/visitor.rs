//! Walks a value field by field, for tools that must name a field to a game's author.

use super::{Format, Replicated};
use std::collections::BTreeMap;
use std::fmt::{Display, Write};

#[derive(Clone, Debug)]
pub(crate) enum Leaf {
    Float(f64),
    Other(Vec<u8>),
}

impl PartialEq for Leaf {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Other(a), Self::Other(b)) => a == b,
            _ => false,
        }
    }
}

/// Collects a value's fields by their paths, such as `body.at.x`.
#[derive(Default)]
pub struct Visitor {
    path: String,
    found: BTreeMap<String, Leaf>,
    /// Floats to put into the value.
    replacements: BTreeMap<String, f64>,
}

impl Visitor {
    /// Visits one field or item.
    pub fn within(&mut self, name: &dyn Display, visit: impl FnOnce(&mut Self)) {
        let outer = self.path.len();
        _ = write!(self.path, "{}{name}", if outer == 0 { "" } else { "." });
        visit(self);
        self.path.truncate(outer);
    }

    /// Notes which variant an enum has.
    pub fn variant(&mut self, name: &str) {
        self.other(name.into());
    }

    pub(super) fn other(&mut self, bytes: Vec<u8>) {
        self.found.insert(self.path.clone(), Leaf::Other(bytes));
    }

    /// Returns what the float should become, if anything.
    pub(super) fn float(&mut self, value: f64) -> Option<f64> {
        self.found.insert(self.path.clone(), Leaf::Float(value));
        self.replacements.get(&self.path).copied()
    }

    /// Sets the floats at these paths.
    pub(crate) fn replace<T: Replicated>(value: &mut T, replacements: BTreeMap<String, f64>) {
        value.visit(Format::Exact, &mut Self { replacements, ..Self::default() });
    }
}

pub(crate) fn fields_of<T: Replicated>(value: &T) -> BTreeMap<String, Leaf> {
    let mut visitor = Visitor::default();
    value.clone().visit(Format::Exact, &mut visitor);
    visitor.found
}
