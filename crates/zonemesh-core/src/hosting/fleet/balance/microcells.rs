//! Microcells (Thüs 5.1, after De Vleeschauwer and others): a space is a grid of small squares, and
//! a busy server gives one at a time to an adjacent one that has less to do.

use super::{Land, Loads, TOLERANCE, adopt_orphans, bounds, busiest, zone_at};
use crate::world::{Rect, ZoneId};

/// The most microcells along a side.
const MAX_SIDE: i32 = 32;
const MAX_TRADES: usize = 512;

struct Board {
    /// The first cell, a microcell's side in cells, and how many there are each way.
    low: [i32; 2],
    side: i32,
    counts: [usize; 2],
    /// Row by row.
    squares: Vec<(ZoneId, f64)>,
}

impl Board {
    fn of(Land { spots, plot }: &Land) -> Self {
        let Rect { low, high } = bounds(*spots).unwrap_or(Rect::square([0; 2], 1));
        let longest = (high[0] - low[0]).max(high[1] - low[1]);
        let side =
            ((longest + MAX_SIDE - 1) / MAX_SIDE).cast_unsigned().next_power_of_two().cast_signed();
        let low = low.map(|line| line - line.rem_euclid(side));
        let counts = [0, 1].map(|axis| ((high[axis] - low[axis] + side - 1) / side) as usize);
        let corner = |place: usize| [place % counts[0], place / counts[0]];
        let cell = |place| [0, 1].map(|axis| low[axis] + corner(place)[axis] as i32 * side);
        let mut squares: Vec<_> =
            (0..counts[0] * counts[1]).map(|p| (zone_at(plot, cell(p)), 0.0)).collect();
        for spot in *spots {
            let [x, y] = [0, 1].map(|axis| ((spot.at[axis] - low[axis]).max(0) / side) as usize);
            squares[y * counts[0] + x].1 += spot.work;
        }
        Self { low, side, counts, squares }
    }

    fn neighbours(&self, place: usize) -> impl Iterator<Item = ZoneId> {
        let (width, x) = (self.counts[0], place % self.counts[0]);
        let places = [
            (x > 0).then(|| place - 1),
            (x + 1 < width).then_some(place + 1),
            place.checked_sub(width),
            Some(place + width),
        ];
        places.into_iter().flatten().filter_map(|place| Some(self.squares.get(place)?.0))
    }

    /// The outermost microcells reach to the ends of the plane.
    fn plot(&self) -> Vec<(Rect, ZoneId)> {
        let line = |axis: usize, n: usize| match n {
            0 => Rect::ALL.low[axis],
            n if n == self.counts[axis] => Rect::ALL.high[axis],
            n => self.low[axis] + n as i32 * self.side,
        };
        let mut plot = Vec::new();
        for (y, row) in self.squares.chunks(self.counts[0]).enumerate() {
            let mut x = 0;
            for run in row.chunk_by(|a, b| a.0 == b.0) {
                let low = [line(0, x), line(1, y)];
                x += run.len();
                plot.push((Rect { low, high: [line(0, x), line(1, y + 1)] }, run[0].0));
            }
        }
        plot
    }
}

pub(super) fn plan(lands: &mut [Land], workers: &[ZoneId]) {
    let mut loads = adopt_orphans(lands, workers);
    let mean = loads.values().sum::<f64>() / workers.len() as f64;
    let mut boards: Vec<_> = lands.iter().map(Board::of).collect();
    for _ in 0..MAX_TRADES {
        let limit = TOLERANCE * mean;
        let Some((board, place, to)) =
            trade(&boards, &loads, limit).filter(|_| busiest(&loads).1 > limit)
        else {
            break;
        };
        let (from, work) = &mut boards[board].squares[place];
        *loads.entry(std::mem::replace(from, to)).or_default() -= *work;
        *loads.entry(to).or_default() += *work;
    }
    lands.iter_mut().zip(boards).for_each(|(land, board)| land.plot = board.plot());
}

/// The trade that evens out the most for the border that it adds: a board, a place, and the taker.
/// A server above `limit` gives empty squares too, or a taker would never get past them.
fn trade(boards: &[Board], loads: &Loads, limit: f64) -> Option<(usize, usize, ZoneId)> {
    let mut best = None;
    for (number, board) in boards.iter().enumerate() {
        // A server that has none of a board, or nothing of worth, has nothing to be adjacent to.
        let absent = loads
            .keys()
            .copied()
            .filter(|&zone| !board.squares.iter().any(|s| s.0 == zone && s.1 > 0.0));
        let stranger = absent.min_by(|a, b| loads[a].total_cmp(&loads[b]));
        for (place, &(from, work)) in board.squares.iter().enumerate() {
            let takers = board.neighbours(place).chain(stranger.filter(|_| work > 0.0));
            for to in takers.filter(|&to| to != from && (work > 0.0 || loads[&from] > limit)) {
                let gap = loads[&from] - loads[&to];
                let kin = board.neighbours(place).filter(|&zone| zone == to).count();
                let worth = (gap - work) * (1 + kin * kin) as f64;
                if work < gap && best.is_none_or(|(most, _)| worth > most) {
                    best = Some((worth, (number, place, to)));
                }
            }
        }
    }
    best.map(|(_, trade)| trade)
}
