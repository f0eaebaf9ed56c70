//! The `auto` strategy. Small spaces go whole to whoever has room. A large one is cut in two again
//! and again, until each of its servers has one rectangle with its share of the work.
//!
//! Each cut weighs three things: how even it is, how much work lies within sight of it, and how
//! much changes hands. A cut that keeps all as it is costs nothing in the last, so borders stay
//! until moving them pays. The whole is drawn with a few weightings, and the best stands.

use super::{Land, Loads, Spot, bounds, busiest, loads, zone_at};
use crate::world::{Plot, Rect, ZoneId};
use std::collections::BTreeMap;

/// How far from a border another zone must be shown what happens.
const HALO_CELLS: i32 = 5;
/// A space with less than this share of a server's load isn't divided.
const SMALL: f64 = 0.5;

#[derive(Clone, Copy)]
struct Weights {
    unevenness: f64,
    border: f64,
    moved: f64,
}

/// By which whole plans are compared.
const JUDGE: Weights = Weights { unevenness: 5.0, border: 1.0, moved: 0.4 };
const TRIED: [Weights; 4] = [
    Weights { unevenness: 30.0, border: 1.0, moved: 2.0 },
    Weights { unevenness: 8.0, border: 1.0, moved: 0.5 },
    Weights { unevenness: 30.0, border: 1.0, moved: 0.0 },
    Weights { unevenness: 8.0, border: 1.0, moved: 0.0 },
];

/// A zone, and the work that it is to get.
type Share = (ZoneId, f64);

fn total(spots: &[Spot]) -> f64 {
    spots.iter().map(|spot| spot.work).sum()
}

pub(super) fn plan(lands: &mut [Land], workers: &[ZoneId]) {
    let mean = lands.iter().map(|land| total(land.spots)).sum::<f64>() / workers.len() as f64;
    let mut room: Loads = workers.iter().map(|&zone| (zone, mean)).collect();
    let mut order: Vec<_> = lands.iter_mut().map(|land| (total(land.spots), land)).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    let is_divisible =
        |land: &Land| bounds(land.spots).is_some_and(|b| b != Rect::square(b.low, 1));
    let (large, small): (Vec<_>, Vec<_>) =
        order.into_iter().partition(|(work, land)| *work > SMALL * mean && is_divisible(land));

    // Each server keeps the small spaces that it has room for, before any of the rest are placed.
    let mut homeless = Vec::new();
    for (work, land) in small {
        let holder = busiest(&loads(std::slice::from_ref(land), &[land.plot[0].1])).0;
        match room.get_mut(&holder).filter(|room| **room >= work.min(mean) * 0.9) {
            Some(room) => (*room, land.plot) = (*room - work, vec![(Rect::ALL, holder)]),
            None => homeless.push((work, land)),
        }
    }
    for (work, land) in homeless {
        let taker = busiest(&room).0;
        *room.entry(taker).or_default() -= work;
        land.plot = vec![(Rect::ALL, taker)];
    }
    for (work, land) in large {
        let shares = take_shares(&mut room, work, &loads(std::slice::from_ref(land), workers));
        let plots =
            TRIED.map(|weights| Carver { old: &land.plot, weights }.carve_all(land.spots, &shares));
        let costs = plots.into_iter().map(|plot| (cost(land, &plot, &shares), plot));
        land.plot = costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1).unwrap_or_default();
    }
}

/// Finds room for a space at as few servers as will do, first at those that have most of it now.
fn take_shares(room: &mut Loads, work: f64, held: &Loads) -> Vec<Share> {
    let mut zones: Vec<_> = room.iter().map(|(&zone, &room)| (zone, room.max(0.0))).collect();
    zones.sort_by(|a, b| (held[&b.0] + b.1).total_cmp(&(held[&a.0] + a.1)));
    let (mut shares, mut left) = (Vec::new(), work);
    for (zone, free) in zones {
        // A sliver isn't worth a border.
        if shares.is_empty()
            || free.min(left) > 0.05 * shares.iter().map(|s: &Share| s.1).fold(0.0, f64::max)
        {
            shares.push((zone, free.min(left).max(1.0)));
            *room.entry(zone).or_default() -= free.min(left);
            left -= free.min(left);
        }
    }
    shares
}

fn cost(land: &Land, plot: &Plot, shares: &[Share]) -> f64 {
    let (mut given, mut border, mut moved) = (Loads::new(), 0.0, 0.0);
    for spot in land.spots {
        let zone = zone_at(plot, spot.at);
        let watchers =
            plot.iter().filter(|part| part.1 != zone && part.0.grown(HALO_CELLS).contains(spot.at));
        border += spot.work * watchers.count() as f64;
        moved += spot.work * f64::from(zone != zone_at(&land.plot, spot.at));
        *given.entry(zone).or_default() += spot.work;
    }
    let largest = shares.iter().map(|share| share.1).fold(0.0, f64::max);
    let over = shares
        .iter()
        .map(|(zone, share)| given.get(zone).unwrap_or(&0.0) - share)
        .fold(0.0, f64::max);
    JUDGE.unevenness * over / largest
        + (JUDGE.border * border + JUDGE.moved * moved) / total(land.spots)
}

struct Carver<'a> {
    old: &'a Plot,
    weights: Weights,
}

/// A spot, and the zone that has it now.
type Held = (Spot, ZoneId);

struct Cut {
    cost: f64,
    axis: usize,
    line: i32,
    /// In order along the axis; the first `count` get what is before the line.
    shares: Vec<Share>,
    count: usize,
}

impl Carver<'_> {
    fn carve_all(&self, spots: &[Spot], shares: &[Share]) -> Plot {
        let placed = spots.iter().filter(|spot| spot.is_placed);
        let (held, mut plot) =
            (placed.map(|&spot| (spot, zone_at(self.old, spot.at))), Plot::new());
        self.carve(Rect::ALL, held.collect(), shares, &mut plot);
        plot
    }

    fn carve(&self, rect: Rect, spots: Vec<Held>, shares: &[Share], plot: &mut Plot) {
        let cuts = (0..2).filter_map(|axis| self.best_cut(axis, &spots, shares));
        let Some(cut) = cuts.min_by(|a, b| a.cost.total_cmp(&b.cost)) else {
            let held = |zone| {
                spots.iter().filter(|spot| spot.1 == zone).map(|spot| spot.0.work).sum::<f64>()
            };
            let keeper = shares.iter().max_by(|a, b| held(a.0).total_cmp(&held(b.0)));
            return plot.extend(keeper.map(|share| (rect, share.0)));
        };
        let (before, after) = spots.into_iter().partition(|(spot, _)| spot.at[cut.axis] < cut.line);
        let [low, high] = rect.split(cut.axis, cut.line);
        self.carve(low, before, &cut.shares[..cut.count], plot);
        self.carve(high, after, &cut.shares[cut.count..], plot);
    }

    fn best_cut(&self, axis: usize, spots: &[Held], shares: &[Share]) -> Option<Cut> {
        if shares.len() < 2 {
            return None;
        }
        let shares = in_order(axis, spots, shares);
        // For each line that has spots, the work on it by the rank of its present zone.
        let (ranks, mut lines) = (shares.len(), BTreeMap::<i32, Vec<f64>>::new());
        let rank_of: BTreeMap<_, _> = shares.iter().map(|share| share.0).zip(0..).collect();
        for (spot, zone) in spots {
            let works = lines.entry(spot.at[axis]).or_insert_with(|| vec![0.0; ranks + 1]);
            works[rank_of.get(zone).copied().unwrap_or(ranks)] += spot.work;
        }
        let at: Vec<_> = lines.keys().copied().collect();
        let sums = running_sums(lines.values().map(|works| works.iter().sum()));
        let (all, all_shares) = (sums[at.len()], shares.iter().map(|share| share.1).sum::<f64>());
        let before = |line: i32| sums[at.partition_point(|&other| other < line)];

        let (mut best, mut of_first) = (None::<(f64, i32, usize)>, vec![0.0; at.len()]);
        for count in 1..ranks {
            of_first
                .iter_mut()
                .zip(lines.values())
                .for_each(|(sum, works)| *sum += works[count - 1]);
            let kept = running_sums(of_first.iter().copied());
            let part = shares[..count].iter().map(|share| share.1).sum::<f64>() / all_shares;
            for place in 1..at.len() {
                let line = self.line_between(axis, at[place - 1], at[place]);
                let over = (sums[place] / part).max((all - sums[place]) / (1.0 - part)) / all - 1.0;
                // A cut that only peels off a little leaves the other borders still to be drawn.
                let near = (before(line + HALO_CELLS) - before(line - HALO_CELLS))
                    / (4.0 * part * (1.0 - part));
                let moved = (sums[place] - kept[place]) + (kept[at.len()] - kept[place]);
                let Weights { unevenness, border, moved: upheaval } = self.weights;
                let cost = unevenness * over * (over + 0.05) * 10.0
                    + (border * near + upheaval * moved) / all;
                if best.is_none_or(|best| cost < best.0) {
                    best = Some((cost, line, count));
                }
            }
        }
        best.map(|(cost, line, count)| Cut { cost, axis, line, shares, count })
    }

    /// A line with the first of two cells before it and the second not: a present border, if there
    /// is one, and otherwise the middle.
    fn line_between(&self, axis: usize, before: i32, after: i32) -> i32 {
        let mut borders =
            self.old.iter().map(|part| part.0.low[axis]).filter(|_| after - before > 1);
        borders.find(|&line| before < line && line <= after).unwrap_or((before + 1).midpoint(after))
    }
}

/// The shares in the order of their zones' present work along an axis. Those with none go last.
fn in_order(axis: usize, spots: &[Held], shares: &[Share]) -> Vec<Share> {
    let mut moments = BTreeMap::<ZoneId, (f64, f64)>::new();
    for (spot, zone) in spots {
        let (moment, work) = moments.entry(*zone).or_default();
        (*moment, *work) = (*moment + spot.work * f64::from(spot.at[axis]), *work + spot.work);
    }
    let centre =
        |share: &Share| moments.get(&share.0).map_or(f64::MAX, |(moment, work)| moment / work);
    let mut shares = shares.to_vec();
    shares.sort_by(|a, b| centre(a).total_cmp(&centre(b)));
    shares
}

/// The sum of all before each, and then of all.
fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let sums = values.scan(0.0, |sum, value| Some(*sum + value).inspect(|&next| *sum = next));
    std::iter::once(0.0).chain(sums).collect()
}
