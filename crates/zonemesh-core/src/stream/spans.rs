//! Sets of cells, as ranges of ids that are in order and don't overlap.

use crate::world::CellId;
use std::ops::Range;

pub(super) type Span = Range<CellId>;

/// The cells of `set` that are not in `taken`.
pub(super) fn without(set: &[Span], mut taken: &[Span]) -> Vec<Span> {
    let mut rest = Vec::new();
    for span in set {
        let mut from = span.start;
        while let [hole, later @ ..] = taken
            && hole.start < span.end
        {
            if from < hole.start {
                rest.push(from..hole.start);
            }
            from = from.max(hole.end);
            if hole.end > span.end {
                break;
            }
            taken = later;
        }
        if from < span.end {
            rest.push(from..span.end);
        }
    }
    rest
}
