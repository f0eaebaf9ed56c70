extern crate zonemesh_core as zonemesh;
use zonemesh::Replicated;

#[derive(Clone, Replicated)]
struct Misspelt(#[zone(postion)] zonemesh::Vec2);

#[derive(Clone, Replicated)]
struct NoStep(#[zone(precision = 0.0)] f32);

#[derive(Clone, Replicated)]
struct BitsAlone(#[zone(bits = 8)] f32);

#[derive(Clone, Replicated)]
struct TooManyBits(#[zone(angle, bits = 64)] f32);

#[derive(Clone, Replicated)]
struct SecretPlace(#[zone(position, private)] zonemesh::Vec2);

#[derive(Clone, Replicated)]
struct TwoPlaces(#[zone(position)] zonemesh::Vec2, #[zone(position)] zonemesh::Vec2);

#[derive(Clone, Replicated)]
#[zone(private)]
struct OnTheType(u8);

#[derive(Clone, Replicated)]
struct Tree(Vec<Tree>);

#[derive(Clone, Replicated)]
enum Never {}

fn main() {}
