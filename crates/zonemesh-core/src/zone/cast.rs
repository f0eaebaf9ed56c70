//! A cast: one tick's frames for all of a gateway's neighbours, in one multicast.
//!
//! The pool of public cells is encrypted for the gateway's players. Each recipe is sealed for its
//! own player, and bound to the pool. So a neighbour can read no other's own lane, and can forge
//! nothing for another.

use super::bundle::Slot;
use crate::codec::{BitReader, BitWriter};
use crate::stream::{MAX_DATAGRAM, Recipe};
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{ChaCha20Poly1305, Nonce};
use serde::{Deserialize, Serialize};

/// A cast that needs more datagrams than this is too likely to lose one.
const MAX_PARTS: usize = 8;
/// The group's tag, the cast's number, and a byte for the part and the number of parts.
const HEADER: usize = 9;

type Key = [u8; 32];

/// What one player needs to read a gateway's casts.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Keys {
    pub slot: Slot,
    pub group: Key,
    pub own: Key,
}

#[derive(Serialize, Deserialize)]
struct Body {
    pool: Vec<u8>,
    sealed: Vec<(Slot, Vec<u8>)>,
}

fn nonce(number: u32) -> Nonce {
    let mut nonce = Nonce::default();
    nonce[..4].copy_from_slice(&number.to_le_bytes());
    nonce
}

fn seal(key: &Key, number: u32, msg: &[u8], aad: &[u8]) -> Option<Vec<u8>> {
    ChaCha20Poly1305::new(key.into()).encrypt(&nonce(number), Payload { msg, aad }).ok()
}

fn open(key: &Key, number: u32, msg: &[u8], aad: &[u8]) -> Option<Vec<u8>> {
    ChaCha20Poly1305::new(key.into()).decrypt(&nonce(number), Payload { msg, aad }).ok()
}

fn tag(group: &Key) -> [u8; 4] {
    let hash = blake3::derive_key("zonemesh cast tag", group);
    std::array::from_fn(|i| hash[i])
}

/// The sender's keys for one trunk's casts.
pub(super) struct Group {
    secret: Key,
    key: Key,
    tag: [u8; 4],
}

impl Group {
    /// `secret` must be new.
    pub fn new(secret: Key) -> Self {
        let key = derive(&secret, u64::MAX);
        Self { secret, key, tag: tag(&key) }
    }

    pub fn keys_for(&self, slot: Slot) -> Keys {
        Keys { slot, group: self.key, own: derive(&self.secret, slot.into()) }
    }
}

fn derive(secret: &Key, name: u64) -> Key {
    blake3::keyed_hash(secret, &name.to_le_bytes()).into()
}

/// The datagrams of a cast, unless it is too large. No two casts of a group may share a `number`.
/// Each order has the number of its frame's first segment.
pub(super) fn write<'a>(
    (group, number): (&Group, u32),
    pool: &BitWriter,
    orders: impl Iterator<Item = (Keys, u16, &'a Recipe)>,
) -> Option<Vec<Vec<u8>>> {
    let mut bits = BitWriter::default();
    bits.string(pool);
    let mut body = Body { pool: bits.to_bytes(), sealed: Vec::new() };
    let part_bytes = MAX_DATAGRAM - HEADER;
    (body.pool.len() < MAX_PARTS * part_bytes).then_some(())?;
    for (keys, first, recipe) in orders {
        bits.clear();
        bits.put(first.into(), 16);
        recipe.write(pool, &mut bits);
        body.sealed.push((keys.slot, seal(&keys.own, number, &bits.to_bytes(), &body.pool)?));
    }
    let whole = seal(&group.key, number, &postcard::to_stdvec(&body).ok()?, &[])?;
    let parts = Some(whole.len().div_ceil(part_bytes)).filter(|&parts| parts <= MAX_PARTS)?;
    let datagram = |(part, bytes): (usize, &[u8])| {
        [&group.tag[..], &number.to_le_bytes(), &[(part << 4 | parts) as u8], bytes].concat()
    };
    Some(whole.chunks(part_bytes).enumerate().map(datagram).collect())
}

/// Puts one gateway's casts together, and takes one player's frames out of them.
pub(super) struct Reader {
    pub keys: Keys,
    tag: [u8; 4],
    /// Casts before this one have been read, or missed.
    next: u32,
    /// The cast that is arriving.
    parts: (u32, Vec<Option<Vec<u8>>>),
}

impl Reader {
    pub fn new(keys: Keys) -> Self {
        Self { keys, tag: tag(&keys.group), next: 0, parts: Default::default() }
    }

    /// The frame that this datagram completes, and the number of its first segment.
    pub fn read(&mut self, datagram: &[u8]) -> Option<(u16, Vec<u8>)> {
        let (&number, rest) = datagram.strip_prefix(&self.tag)?.split_first_chunk()?;
        let (number, (&place, bytes)) = (u32::from_le_bytes(number), rest.split_first()?);
        let (part, parts) = (usize::from(place >> 4), usize::from(place & 15));
        (number >= self.next && part < parts && parts <= MAX_PARTS).then_some(())?;
        if (self.parts.0, self.parts.1.len()) != (number, parts) {
            self.parts = (number, vec![None; parts]);
        }
        self.parts.1[part] = Some(bytes.to_vec());
        let whole: Vec<_> = self.parts.1.iter().map(Option::as_deref).collect::<Option<_>>()?;

        let body: Body =
            postcard::from_bytes(&open(&self.keys.group, number, &whole.concat(), &[])?).ok()?;
        let (_, sealed) = body.sealed.iter().find(|(slot, _)| *slot == self.keys.slot)?;
        let order = open(&self.keys.own, number, sealed, &body.pool)?;
        self.next = number.saturating_add(1);
        let (pool, mut bits) = (BitReader::new(&body.pool).string().ok()?, BitReader::new(&order));
        let first = bits.take(16).ok()? as u16;
        Some((first, Recipe::read(&pool, &mut bits).ok()?.cook(&pool).to_bytes()))
    }
}
