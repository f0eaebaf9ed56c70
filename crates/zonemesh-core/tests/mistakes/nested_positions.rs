extern crate zonemesh_core as zonemesh;
use zonemesh::Replicated;

#[derive(Clone, Replicated)]
struct Body(#[zone(position)] zonemesh::Vec2);

#[derive(Clone, Replicated)]
struct Twins(Body, Body);

fn main() {}
