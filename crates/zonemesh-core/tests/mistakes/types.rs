extern crate zonemesh_core as zonemesh;
use zonemesh::Replicated;

#[derive(Clone)]
struct Forgotten;

#[derive(Clone, Replicated)]
struct Holder(Forgotten);

#[derive(Clone, Replicated)]
struct WholeNumber(#[zone(precision = 0.1)] u32);

#[derive(Clone, Replicated)]
struct Line(#[zone(position)] f32);

#[derive(Clone, Replicated)]
struct Degrees(#[zone(angle)] u16);

fn main() {}
