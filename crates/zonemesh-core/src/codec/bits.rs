//! Bit strings, least significant bit first, and the two codes for integers.
//!
//! These are on the hottest path: a player's frame is mostly [`BitWriter::copy`] from bits that
//! were encoded once, 64 at a time.

use std::ops::Range;

/// Bytes that no honest node writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed message")]
pub struct Malformed;

/// The outcome of reading bytes from another node.
pub type Decoded<T> = Result<T, Malformed>;

/// A growing bit string.
#[derive(Clone, Default)]
pub struct BitWriter {
    words: Vec<u64>,
    /// The bits after `words`. Those above `used` are zero.
    tail: u64,
    used: u32,
}

impl BitWriter {
    /// Appends the low `count` bits of `value`, whose other bits must be zero.
    #[inline]
    pub fn put(&mut self, value: u64, count: u32) {
        debug_assert!(count == 64 || value >> count == 0);
        self.tail |= value << self.used;
        let total = self.used + count;
        if total >= 64 {
            self.words.push(self.tail);
            self.tail = value >> 1 >> (63 - self.used);
        }
        self.used = total & 63;
    }

    /// Appends one bit and gives it back, to be branched on.
    #[inline]
    pub fn flag(&mut self, set: bool) -> bool {
        self.put(set.into(), 1);
        set
    }

    /// Exp-Golomb: the shortest code for values near zero.
    #[inline]
    pub(crate) fn small(&mut self, value: u32) {
        let value = u64::from(value) + 1;
        let width = value.ilog2();
        let marked = (value ^ 1 << width) << 1 | 1;
        if width < 32 {
            self.put(marked << width, 2 * width + 1);
        } else {
            self.put(0, width);
            self.put(marked, width + 1);
        }
    }

    /// Elias delta: one bit for zero, and little more than its own length for a large value.
    #[inline]
    pub(crate) fn number(&mut self, value: u64) {
        let width = u64::BITS - value.leading_zeros();
        self.small(width);
        if width > 1 {
            self.put(value ^ 1 << (width - 1), width - 1);
        }
    }

    #[inline]
    pub(crate) fn signed(&mut self, value: i64) {
        self.number(zigzag(value));
    }

    #[inline]
    pub(crate) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    /// Appends a range of another string's bits.
    #[inline(always)]
    pub(crate) fn copy(&mut self, source: &Self, range: Range<usize>) {
        // Most rows of a sparse world fit in a word.
        match range.len() {
            0 => {}
            count @ ..=64 => {
                self.put(source.word_at(range.start) & low_bits(count as u32), count as u32)
            }
            _ => self.copy_words(source, range),
        }
    }

    fn copy_words(&mut self, source: &Self, range: Range<usize>) {
        let mut at = range.start;
        let (first, shift, used) = (at / 64, (at % 64) as u32, self.used);
        let whole = (range.len() / 64).min(source.words.len().saturating_sub(first + 1));
        if whole > 0 {
            let mut tail = self.tail;
            self.words.extend(source.words[first..=first + whole].array_windows().map(
                |&[low, high]| {
                    let word = low >> shift | high << 1 << (63 - shift);
                    std::mem::replace(&mut tail, word >> 1 >> (63 - used)) | word << used
                },
            ));
            (self.tail, at) = (tail, at + whole * 64);
        }
        while at < range.end {
            let count = (range.end - at).min(64) as u32;
            self.put(source.word_at(at) & low_bits(count), count);
            at += 64;
        }
    }

    pub(crate) fn append(&mut self, source: &Self) {
        self.copy(source, 0..source.len());
    }

    /// Appends another string with its length.
    pub(crate) fn string(&mut self, source: &Self) {
        self.count(source.len());
        self.append(source);
    }

    #[inline]
    fn word_at(&self, at: usize) -> u64 {
        let word = |index| self.words.get(index).copied().unwrap_or(self.tail);
        word(at / 64) >> (at % 64) | word(at / 64 + 1) << 1 << (63 - at % 64)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.words.len() * 64 + self.used as usize
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        (self.tail, self.used) = (0, 0);
    }

    /// Appends a range of the string's bytes, which starts at a multiple of eight. The last byte
    /// is padded with zeros.
    #[inline]
    pub(crate) fn write_to(&self, range: Range<usize>, bytes: &mut Vec<u8>) {
        let end = bytes.len() + range.len();
        let words = &self.words[range.start / 8..range.end.div_ceil(8).min(self.words.len())];
        bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        bytes.extend_from_slice(&self.tail.to_le_bytes()[..end.saturating_sub(bytes.len())]);
        bytes.truncate(end);
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(0..self.len().div_ceil(8), &mut bytes);
        bytes
    }
}

/// A cursor over bytes from another node.
pub struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> BitReader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.at
    }

    /// At least the next 57 bits, with zeros past the end.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.at / 8..];
        let word = match rest.first_chunk() {
            Some(chunk) => u64::from_le_bytes(*chunk),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.at % 8)
    }

    #[inline]
    fn skip(&mut self, count: u32) -> Decoded<()> {
        if count as usize > self.remaining() {
            return Err(Malformed);
        }
        self.at += count as usize;
        Ok(())
    }

    /// Reads `count` bits, at most 64.
    #[inline]
    pub fn take(&mut self, count: u32) -> Decoded<u64> {
        let mut value = self.peek();
        if count > 56 {
            self.skip(32)?;
            value = value & low_bits(32) | self.peek() << 32;
            self.skip(count - 32)?;
        } else {
            self.skip(count)?;
        }
        Ok(value & low_bits(count))
    }

    /// Reads one bit.
    #[inline]
    pub fn flag(&mut self) -> Decoded<bool> {
        Ok(self.take(1)? == 1)
    }

    #[inline]
    pub(crate) fn small(&mut self) -> Decoded<u32> {
        let width = self.peek().trailing_zeros();
        if width > 32 {
            return Err(Malformed);
        }
        self.skip(width + 1)?;
        u32::try_from((1 << width | self.take(width)?) - 1).map_err(|_| Malformed)
    }

    #[inline]
    pub(crate) fn number(&mut self) -> Decoded<u64> {
        match self.small()? {
            0 => Ok(0),
            width @ 1..=64 => Ok(1 << (width - 1) | self.take(width - 1)?),
            _ => Err(Malformed),
        }
    }

    #[inline]
    pub(crate) fn signed(&mut self) -> Decoded<i64> {
        self.number().map(unzigzag)
    }

    /// A number of things to follow, each of which takes at least a bit.
    pub(crate) fn count(&mut self) -> Decoded<usize> {
        let count = self.number()?;
        if count > self.remaining() as u64 { Err(Malformed) } else { Ok(count as usize) }
    }

    pub(crate) fn string(&mut self) -> Decoded<BitWriter> {
        let (mut string, length) = (BitWriter::default(), self.count()?);
        for done in (0..length).step_by(64) {
            let count = (length - done).min(64) as u32;
            string.put(self.take(count)?, count);
        }
        Ok(string)
    }

    /// A number below `limit`.
    pub(crate) fn index(&mut self, limit: usize) -> Decoded<usize> {
        usize::try_from(self.number()?).ok().filter(|&index| index < limit).ok_or(Malformed)
    }
}

#[inline]
pub(crate) const fn low_bits(count: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - count)
}

#[inline]
pub(crate) const fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[inline]
pub(crate) const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
