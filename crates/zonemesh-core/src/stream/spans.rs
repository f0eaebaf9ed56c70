//! Sets of cells, as ranges of ids that are in order and don't overlap.

use crate::world::CellId;
use std::ops::Range;

pub(super) type Span = Range<CellId>;

/// A window has a span for each of at most eleven rows, and one for the global cell.
pub(super) type Spans = smallvec::SmallVec<[Span; 12]>;

/// The cells of `set` that are not in `taken`.
pub(super) fn without(set: &[Span], mut taken: &[Span]) -> Spans {
    let mut rest = Spans::new();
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
