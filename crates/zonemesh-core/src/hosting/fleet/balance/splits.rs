//! The published splits (Thüs 5.1), and the median: the busiest server's most crowded area is cut in
//! two, and the least loaded server gets one part. Adjacent areas with few players are merged.
//!
//! The plane has no bounds, so an area's centre is that of the part that has entities in it.

use super::{
    Land, Loads, Spot, Strategy, TOLERANCE, adopt_orphans, bounds, busiest, idlest, work_in,
};
use crate::world::{Rect, ZoneId};

/// How many cells a player sees.
const VIEW_CELLS: f64 = 4.0;
/// Two areas are merged if together they have less than this share of a server's mean load.
const QUIET: f64 = 0.1;
const SPLITS_PER_SERVER: usize = 4;

pub(super) fn plan(strategy: Strategy, lands: &mut [Land], workers: &[ZoneId]) {
    let mut loads = adopt_orphans(lands, workers);
    let mean = loads.values().sum::<f64>() / workers.len() as f64;
    lands.iter_mut().for_each(|land| while merge(land, &mut loads, QUIET * mean) {});
    for _ in 0..SPLITS_PER_SERVER * workers.len() {
        if busiest(&loads).1 <= TOLERANCE * mean || !relieve(strategy, lands, &mut loads) {
            break;
        }
    }
}

/// Merges one pair of quiet areas, if there is one.
fn merge(Land { spots, plot }: &mut Land, loads: &mut Loads, quiet: f64) -> bool {
    let works: Vec<_> = plot.iter().map(|part| work_in(spots, part.0)).collect();
    let mut pairs = (0..plot.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let found = pairs.find_map(|(a, b)| {
        Some((a, b, plot[a].0.joined(plot[b].0).filter(|_| works[a] + works[b] < quiet)?))
    });
    let Some((a, b, joined)) = found else { return false };
    let (keeper, giver) = if loads[&plot[a].1] < loads[&plot[b].1] { (a, b) } else { (b, a) };
    shift(loads, (plot[giver].1, plot[keeper].1), works[giver]);
    plot[keeper].0 = joined;
    plot.remove(giver);
    true
}

fn shift(loads: &mut Loads, (from, to): (ZoneId, ZoneId), work: f64) {
    *loads.entry(from).or_default() -= work;
    *loads.entry(to).or_default() += work;
}

/// Moves or splits one of the busiest server's areas. Returns whether it could.
fn relieve(strategy: Strategy, lands: &mut [Land], loads: &mut Loads) -> bool {
    let ((from, most), (to, least)) = (busiest(loads), idlest(loads));
    let mut areas = Vec::new();
    for (land, Land { spots, plot }) in lands.iter().enumerate() {
        let own = plot.iter().enumerate().filter(|(_, part)| part.1 == from);
        areas.extend(own.map(|(place, part)| (work_in(spots, part.0), land, place)));
    }
    areas.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (work, land, place) in areas {
        let Land { spots, plot } = &mut lands[land];
        // A whole area that evens the two out well enough, such as a small space, needs no split.
        if work > 0.0 && work <= (most - least) / 2.0 {
            plot[place].1 = to;
            shift(loads, (from, to), work);
            return true;
        }
        let inside: Vec<_> =
            spots.iter().filter(|s| s.is_placed && plot[place].0.contains(s.at)).copied().collect();
        let Some((axis, line)) = cut(strategy, &inside) else { continue };
        let mut parts = plot[place].0.split(axis, line).map(|rect| (work_in(spots, rect), rect));
        parts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [(lighter, given), (_, kept)] = parts;
        // If even the lighter part would overload the other, it stays, to be split again.
        let taker = if lighter < most - least { to } else { from };
        plot[place].0 = kept;
        plot.push((given, taker));
        shift(loads, (from, taker), lighter);
        return true;
    }
    false
}

/// The axis and the line at which a strategy splits an area with these spots.
pub(super) fn cut(strategy: Strategy, spots: &[Spot]) -> Option<(usize, i32)> {
    let Rect { low, high } = bounds(spots)?;
    // Where nobody plays, the work stands in for players.
    let has_players = spots.iter().any(|spot| spot.players > 0.0);
    let weight = |spot: &Spot| if has_players { spot.players } else { spot.work };
    let sum =
        |of: &dyn Fn(&Spot) -> f64| spots.iter().map(|spot| weight(spot) * of(spot)).sum::<f64>();
    let offset = |spot: &Spot, (axis, line): (usize, i32)| f64::from(spot.at[axis] - line) + 0.5;
    let unevenness = |cut| sum(&|spot| offset(spot, cut).signum()).abs();

    let line = |axis: usize| {
        let line = match strategy {
            Strategy::VarAreas => {
                (sum(&|spot| offset(spot, (axis, 0))) / sum(&|_| 1.0)).round() as i32
            }
            Strategy::Median => {
                let lines = spots
                    .iter()
                    .map(|spot| spot.at[axis])
                    .collect::<std::collections::BTreeSet<_>>();
                lines
                    .into_iter()
                    .min_by(|&a, &b| unevenness((axis, a)).total_cmp(&unevenness((axis, b))))?
            }
            _ => low[axis].midpoint(high[axis]),
        };
        (high[axis] - low[axis] > 1).then(|| (axis, line.clamp(low[axis] + 1, high[axis] - 1)))
    };
    let cost = |cut: &(usize, i32)| match strategy {
        Strategy::MaxDistToBorders => -sum(&|spot| offset(spot, *cut).abs()),
        Strategy::IntelliDistance => sum(&|spot| f64::from(offset(spot, *cut).abs() <= VIEW_CELLS)),
        Strategy::Median => f64::from(low[cut.0] - high[cut.0]),
        _ => unevenness(*cut),
    };
    let axes = if strategy == Strategy::SplitCenter { 1..2 } else { 0..2 };
    axes.filter_map(line).min_by(|a, b| cost(a).total_cmp(&cost(b)))
}
