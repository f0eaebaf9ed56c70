use super::bundle::{Branch, Bundle, Order, Slice};
use super::cast::{self, Group, Keys, Reader};
use crate::codec::{BitReader, BitWriter};
use crate::stream::{Quote, Recipe};
use crate::world::Random;

fn bits(bytes: &[u8]) -> BitWriter {
    let mut bits = BitWriter::default();
    bytes.iter().for_each(|&byte| bits.put(byte.into(), 8));
    bits
}

/// A frame that is all of `pool`, and then `own`.
fn recipe(pool: &[u8], own: &[u8]) -> Recipe {
    Recipe::of(&bits(&[pool, own].concat()), &[Quote { at: 0, range: 0..8 * pool.len() }])
}

fn group() -> Group {
    Group::new([1; 32])
}

fn keys(slot: u32) -> Keys {
    group().keys_for(slot)
}

/// A cast for the players with these keys, whose own lanes say "secret".
fn cast(number: u32, pool: &[u8], players: &[Keys]) -> Option<Vec<Vec<u8>>> {
    let recipe = recipe(pool, b"secret");
    cast::write((&group(), number), &bits(pool), players.iter().map(|&keys| (keys, 7, &recipe)))
}

fn read(reader: &mut Reader, datagrams: &[Vec<u8>]) -> Option<(u16, Vec<u8>)> {
    datagrams.iter().rev().find_map(|datagram| reader.read(datagram))
}

#[test]
fn a_cast_gives_each_player_its_frame_once_and_shows_nothing_in_the_clear() {
    for length in [1, 1000, 5000] {
        let pool = vec![b'p'; length];
        let datagrams = cast(1, &pool, &[keys(0), keys(1)]).unwrap();
        assert!(!datagrams.concat().windows(6).any(|w| w == b"secret" || w == b"pppppp"));
        for mut reader in [0, 1].map(|slot| Reader::new(keys(slot))) {
            assert_eq!(read(&mut reader, &datagrams), Some((7, [&pool[..], b"secret"].concat())));
            assert_eq!(read(&mut reader, &datagrams), None);
        }
    }
    assert!(cast(1, &[0; 10_000], &[keys(0)]).is_none());
}

#[test]
fn a_neighbour_can_neither_read_nor_forge_the_frame_of_another() {
    let genuine = cast(1, b"cells", &[keys(0)]).unwrap();
    let impostor = Keys { slot: 0, ..keys(1) };
    assert_eq!(read(&mut Reader::new(impostor), &genuine), None);

    let mut victim = Reader::new(keys(0));
    assert_eq!(read(&mut victim, &cast(u32::MAX, b"lies", &[impostor]).unwrap()), None);
    for place in 0..genuine[0].len() {
        let mut damaged = genuine[0].clone();
        damaged[place] ^= 1;
        assert_eq!((victim.read(&damaged), victim.read(&genuine[0][..place])), (None, None));
    }
    assert!(read(&mut victim, &genuine).is_some());
}

fn bundle() -> Vec<u8> {
    let order = |slot, first| Order { slot, first, recipe: recipe(b"ab", b"c") };
    let checkpoint = Some(Slice { bytes: vec![9], is_last: true });
    let orders = vec![order(5, None), order(2, Some(300))];
    let branches = vec![Branch { place: 1, sequel: None, recipe: recipe(b"ab", b"d") }];
    Bundle { pool: bits(b"ab"), orders, branches, checkpoint }.write().0.to_bytes()
}

#[test]
fn a_bundle_has_these_bytes() {
    assert_eq!(data_encoding::HEXLOWER.encode(&bundle()), "14c2c45a140bc3d8350c63a730909d4a08");
    let Bundle { pool, orders, .. } = Bundle::read(&mut BitReader::new(&bundle())).unwrap();
    let frames: Vec<_> = orders.iter().map(|o| (o.slot, o.recipe.cook(&pool).to_bytes())).collect();
    assert_eq!(frames, [(2, b"abc".to_vec()), (5, b"abc".to_vec())]);
}

#[test]
fn a_damaged_bundle_makes_no_frame_larger_than_itself() {
    let (mut random, mut readable) = (Random::new(1), 0);
    for _ in 0..50_000 {
        let mut bytes = bundle();
        for _ in 0..=random.below(3) {
            let place = random.below(bytes.len() as u32) as usize;
            bytes[place] ^= 1 << random.below(8);
        }
        let Ok(Bundle { pool, orders, .. }) = Bundle::read(&mut BitReader::new(&bytes)) else {
            continue;
        };
        readable += 1;
        assert!(orders.iter().all(|order| order.recipe.cook(&pool).len() <= 8 * bytes.len()));
    }
    assert!(readable > 1000);
}
