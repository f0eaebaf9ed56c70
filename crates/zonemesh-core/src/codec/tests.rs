use super::*;
use crate::world::Random;
use crate::{EntityId, Replicated, Vec3};
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

#[derive(Clone, Debug, PartialEq, Replicated)]
struct Everything {
    body: Body,
    small: (u8, i8, bool, char),
    wide: (u64, i64, i16),
    exact: (f32, f64),
    #[zone(precision = 0.25)]
    trail: VecDeque<Vec2>,
    #[zone(angle)]
    pitch: f32,
    name: String,
    slots: [Option<Item>; 3],
    bag: Vec<Item>,
    prices: BTreeMap<u8, Item>,
    friends: BTreeSet<u16>,
    target: Option<Box<EntityId>>,
}

#[derive(Clone, Debug, PartialEq, Replicated)]
enum Body {
    Nowhere,
    Flying {
        #[zone(position, precision = 0.01)]
        at: Vec3,
        #[zone(angle, bits = 6)]
        yaw: f32,
    },
}

#[derive(Clone, Debug, PartialEq, Replicated)]
enum Item {
    Dust,
    Gem(#[zone(precision = 0.1)] f64, #[zone(private)] u32),
    Pair(Pair<i32>),
}

#[derive(Clone, Debug, PartialEq, Replicated)]
struct Pair<T>(T, T);

/// Often an extreme, and often a value that another draw has too.
fn word(random: &mut Random) -> u64 {
    [0, 1, u64::MAX, 1 << 63, random.bits(), random.bits() >> 50][random.below(6) as usize]
}

fn float(random: &mut Random) -> f32 {
    let odd = [0.0, -0.0, f32::NAN, f32::INFINITY, f32::MIN, f32::from_bits(random.bits() as u32)];
    odd.get(random.below(12) as usize).copied().unwrap_or_else(|| random.range(-99.0..99.0))
}

fn item(random: &mut Random) -> Item {
    match random.below(3) {
        0 => Item::Dust,
        1 => Item::Gem(float(random).into(), word(random) as u32),
        _ => Item::Pair(Pair(word(random) as i32, 7)),
    }
}

fn everything(r: &mut Random) -> Everything {
    let flying = Body::Flying { at: Vec3::new(float(r), float(r), float(r)), yaw: float(r) };
    let mut value = Everything {
        body: if r.chance(0.2) { Body::Nowhere } else { flying },
        small: (
            word(r) as u8,
            word(r) as i8,
            r.chance(0.5),
            ['a', '\u{10ffff}'][r.below(2) as usize],
        ),
        wide: (word(r), word(r) as i64, word(r) as i16),
        exact: (float(r), f64::from_bits(word(r))),
        trail: (0..r.below(4)).map(|_| Vec2::new(float(r), float(r))).collect(),
        pitch: float(r),
        name: "é".repeat(r.below(3) as usize),
        slots: [(); 3].map(|()| r.chance(0.7).then(|| item(r))),
        bag: (0..r.below(5)).map(|_| item(r)).collect(),
        prices: (0..r.below(5)).map(|_| (r.below(5) as u8, item(r))).collect(),
        friends: (0..r.below(5)).map(|_| r.below(6) as u16).collect(),
        target: r.chance(0.5).then(Box::default),
    };
    value.round(Format::Exact);
    value
}

fn change_bits<T: Replicated>(new: &T, old: &T, lens: Lens) -> BitWriter {
    let mut out = BitWriter::default();
    write_if_changed(new, old, Format::Exact, lens, &mut out);
    out
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn a_rounded_value_reads_back_exactly_and_rounds_to_itself(seed: u64) {
        let value = everything(&mut Random::new(seed));
        prop_assert!(from_bytes::<Everything>(&to_bytes(&value)).unwrap().same(&value, Lens::ALL));
    }

    #[test]
    fn a_change_turns_any_value_into_any_other(seed: u64, private: bool) {
        let (mut random, lens) = (Random::new(seed), Lens { private, pose: true });
        let (old, new) = (everything(&mut random), everything(&mut random));
        let (bytes, mut copy) = (change_bits(&new, &old, lens).to_bytes(), old);
        let mut bits = BitReader::new(&bytes);
        read_if_changed(&mut copy, Format::Exact, lens, &mut bits).unwrap();
        prop_assert!(copy.same(&new, lens) && bits.remaining() < 8);
    }

    #[test]
    fn damaged_bytes_never_panic(seed: u64, at: prop::sample::Index, noise: Vec<u8>) {
        let mut value = everything(&mut Random::new(seed));
        let mut bytes = to_bytes(&value);
        bytes.truncate(at.index(bytes.len()));
        prop_assert!(from_bytes::<Everything>(&bytes).is_err());
        bytes.extend(noise);
        _ = from_bytes::<Everything>(&bytes);
        _ = BitReader::new(&bytes).change(&mut value);
    }

    #[test]
    fn bits_are_copied_from_any_place_to_any_place(bits: Vec<bool>, a: prop::sample::Index, b: prop::sample::Index, lead in 0..64_u32) {
        let bits = bits.repeat(4);
        let (a, b) = (a.index(bits.len() + 1), b.index(bits.len() + 1));
        let (mut source, mut copy, mut expected) = Default::default();
        bits.iter().for_each(|&bit| _ = BitWriter::flag(&mut source, bit));
        [&mut copy, &mut expected].into_iter().for_each(|out| BitWriter::put(out, 0, lead));
        copy.copy(&source, a.min(b)..a.max(b));
        bits[a.min(b)..a.max(b)].iter().for_each(|&bit| _ = expected.flag(bit));
        prop_assert_eq!((copy.len(), copy.to_bytes()), (expected.len(), expected.to_bytes()));
    }

    #[test]
    fn small_numbers_read_back(number in prop_oneof![any::<u32>(), 0..9_u32, Just(u32::MAX)]) {
        let mut out = BitWriter::default();
        out.small(number);
        prop_assert_eq!(BitReader::new(&out.to_bytes()).small(), Ok(number));
    }
}

#[test]
fn changing_one_slot_of_two_hundred_sends_one_slot() {
    let old: Vec<u32> = (0..200).map(|n| n * 1000).collect();
    let mut new = old.clone();
    new[137] += 1;
    assert!(change_bits(&new, &old, Lens::ALL).len() <= 32);
}

#[test]
fn a_private_field_leaves_no_trace_in_public_bits() {
    let (poor, rich) = (vec![Item::Gem(1.0, 3)], vec![Item::Gem(1.0, 3_000_000)]);
    assert_eq!(change_bits(&rich, &poor, Lens::PUBLIC).to_bytes(), [0]);
    let whole = |bag| change_bits(bag, &Vec::new(), Lens::PUBLIC).to_bytes();
    assert_eq!(whole(&poor), whole(&rich));
}

#[test]
fn a_claimed_length_is_bounded_by_the_message() {
    let mut out = BitWriter::default();
    out.number(1 << 40);
    assert_eq!(from_bytes::<Vec<()>>(&out.to_bytes()), Err(Malformed));
}

#[test]
fn inputs_merge_without_losing_a_press_and_repeat_without_one() {
    #[derive(Clone, Debug, PartialEq, Replicated)]
    struct Keys(bool, i8, #[zone(press)] Option<u8>);
    let mut keys = Keys(true, 1, Some(4));
    keys.merge(&Keys(false, -1, None));
    assert_eq!(keys, Keys(true, -1, Some(4)));
    keys.release();
    assert_eq!(keys, Keys(true, -1, None));
}

#[test]
fn a_layout_hash_follows_names_types_and_attributes() {
    macro_rules! hash {
        ($($field:tt)*) => {{
            #[derive(Clone, Replicated)]
            struct Sample { $($field)* }
            layout_hash::<Sample>()
        }};
    }
    let hashes = [
        hash!(x: f32),
        hash!(y: f32),
        hash!(x: f64),
        hash!(#[zone(private)] x: f32),
        hash!(#[zone(precision = 0.1)] x: f32),
        hash!(#[zone(precision = 0.2)] x: f32),
    ];
    assert_eq!(BTreeSet::from(hashes).len(), hashes.len());
    assert_eq!(hashes[0], hash!(x: f32));
}
