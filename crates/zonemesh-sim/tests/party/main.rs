//! The party's behaviour, in virtual time.

extern crate zonemesh_core as zonemesh;

mod faults;
mod tokens;
