//! Hostings decide who owns a zone and who stands by, and find the nodes to choose from.

mod contact;
pub mod party;
mod signature;

pub use contact::Contact;
pub use signature::Mismatch;
