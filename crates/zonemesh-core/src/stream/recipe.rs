//! Frames as recipes, so that the bits which they share can travel once.
//!
//! A frame is mostly copies of a tick's public cells. Its recipe is the rest of it, and a quote
//! in place of each copy. A pool holds every bit that a set of recipes quotes.
//!
//! Invariant: a recipe and its pool give back the frame bit for bit, and a pool has nothing but
//! public cells.

use super::Encoded;
use crate::codec::{BitReader, BitWriter, Decoded, Malformed};
use std::ops::Range;

/// Shared bits, and where they go.
#[derive(Clone)]
pub(crate) struct Quote {
    pub at: usize,
    pub range: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Recipe {
    own: BitWriter,
    /// Each `at` counts own bits.
    quotes: Vec<Quote>,
}

impl Recipe {
    /// `quotes` are in order, and each `at` counts the frame's bits.
    pub fn of(frame: &BitWriter, quotes: &[Quote]) -> Self {
        let (mut recipe, mut done) = (Self::default(), 0);
        for Quote { at, range } in quotes.iter().filter(|quote| !quote.range.is_empty()) {
            recipe.own.copy(frame, done..*at);
            match recipe.quotes.last_mut() {
                Some(last) if done == *at && last.range.end == range.start => {
                    last.range.end = range.end;
                }
                _ => recipe.quotes.push(Quote { at: recipe.own.len(), range: range.clone() }),
            }
            done = at + range.len();
        }
        recipe.own.copy(frame, done..frame.len());
        recipe
    }

    /// Gathers what the recipes quote from `cells`, and has them quote the pool instead. It also
    /// gives the pool's own quotes of `cells`.
    pub fn pool<'a>(
        recipes: impl Iterator<Item = &'a mut Self>,
        cells: &Encoded,
    ) -> (BitWriter, Vec<Quote>) {
        let quotes = recipes.flat_map(|recipe| &mut recipe.quotes);
        let mut ranges: Vec<_> = quotes.map(|quote| &mut quote.range).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let (mut pool, mut sources, mut done) = (BitWriter::default(), Vec::new(), 0);
        for range in ranges {
            if range.end > done {
                let fresh = range.start.max(done)..range.end;
                sources.push(Quote { at: pool.len(), range: fresh.clone() });
                cells.copy_quoted(fresh, &mut pool);
                done = range.end;
            }
            let start = pool.len() - (done - range.start);
            *range = start..start + range.len();
        }
        (pool, sources)
    }

    /// The frame.
    pub fn cook(&self, pool: &BitWriter) -> BitWriter {
        let (mut frame, mut done) = (BitWriter::default(), 0);
        for Quote { at, range } in &self.quotes {
            frame.copy(&self.own, done..*at);
            frame.copy(pool, range.clone());
            done = *at;
        }
        frame.copy(&self.own, done..self.own.len());
        frame
    }

    pub fn write(&self, pool: &BitWriter, out: &mut BitWriter) {
        out.string(&self.own);
        let mut done = 0;
        for Quote { at, range } in &self.quotes {
            out.flag(true);
            out.count(at - std::mem::replace(&mut done, *at));
            if !out.flag(range.len() == pool.len()) {
                out.count(range.start);
                out.count(range.len());
            }
        }
        out.flag(false);
    }

    /// No frame has a bit of the pool twice, so none can be much larger than what was sent.
    pub fn read(pool: &BitWriter, bits: &mut BitReader) -> Decoded<Self> {
        let (own, mut quotes) = (bits.string()?, Vec::new());
        let (mut at, mut unquoted) = (0, pool.len());
        while bits.flag()? {
            at += bits.index(own.len() - at + 1)?;
            let range = if bits.flag()? {
                0..pool.len()
            } else {
                let start = bits.index(pool.len())?;
                start..start + bits.index(pool.len() - start + 1)?
            };
            unquoted = unquoted.checked_sub(range.len()).ok_or(Malformed)?;
            quotes.push(Quote { at, range });
        }
        (own.len() > 0).then_some(Self { own, quotes }).ok_or(Malformed)
    }
}
