//! Decides which zone is to run which cells, from where the work is.
//!
//! Every strategy gets the same survey, and is asked only when the load has been uneven for two
//! rounds, by more than a few players come to. A plan counts only if it is clearly better, and a
//! few rounds pass before the next; so cells don't move back and forth.

mod carving;
mod microcells;
mod splits;
#[cfg(test)]
mod tests;

use crate::world::{Plot, Rect, SpaceId, ZoneId};
use crate::zone::Tile;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The busiest server may have this much of the mean,
const TOLERANCE: f64 = 1.12;
/// or this many nanoseconds a tick over it, which is about six players.
const NOISE_NS: f64 = 220_000.0;
const PATIENCE_ROUNDS: u32 = 2;
const REST_ROUNDS: u32 = 2;

/// How a fleet shares out its world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// One rectangle for each server, with borders that are short, clear of crowds and slow to move.
    #[default]
    Auto,
    /// A crowded area is split horizontally through its centre.
    SplitCenter,
    /// Through its centre, whichever way leaves the players farther from the border.
    MaxDistToBorders,
    /// Through its centre, whichever way lets fewer players see across.
    IntelliDistance,
    /// Through its centre, whichever way divides the players more evenly.
    EqualNumbers,
    /// Through the players' centroid, whichever way divides them more evenly.
    VarAreas,
    /// Through the players' median, across the area's longer side.
    Median,
    /// Small squares are traded between adjacent servers.
    Microcells,
}

impl Strategy {
    /// Every strategy, with its name.
    pub const ALL: [(Self, &'static str); 8] = [
        (Self::Auto, "auto"),
        (Self::SplitCenter, "split-center"),
        (Self::MaxDistToBorders, "max-dist-to-borders"),
        (Self::IntelliDistance, "intelli-distance"),
        (Self::EqualNumbers, "equal-numbers"),
        (Self::VarAreas, "var-areas"),
        (Self::Median, "median"),
        (Self::Microcells, "microcells"),
    ];
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(Self::ALL.iter().find(|(strategy, _)| strategy == self).map_or("", |named| named.1))
    }
}

/// A name that no [`Strategy`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the strategies are {}", Strategy::ALL.map(|named| named.1).join(", "))]
pub struct UnknownStrategy;

impl FromStr for Strategy {
    type Err = UnknownStrategy;

    fn from_str(text: &str) -> Result<Self, UnknownStrategy> {
        let named = Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map(|named| named.0).ok_or(UnknownStrategy)
    }
}

pub(super) struct Survey {
    /// Every open space, as it is divided now.
    pub plots: BTreeMap<SpaceId, Plot>,
    pub tiles: Vec<Tile>,
    /// One zone for each server. The others are to be emptied.
    pub workers: Vec<ZoneId>,
}

pub(super) struct Plan {
    /// Only those that change.
    pub plots: BTreeMap<SpaceId, Plot>,
    pub cells_moved: u64,
}

/// A tile of one space. That of the entities with no position counts as lying in the corner, whose
/// zone has them.
#[derive(Clone, Copy)]
struct Spot {
    at: [i32; 2],
    work: f64,
    players: f64,
    is_placed: bool,
}

type Loads = BTreeMap<ZoneId, f64>;

/// One space: its spots, and its division.
#[derive(Clone)]
struct Land<'a> {
    spots: &'a [Spot],
    plot: Plot,
}

fn zone_at(plot: &Plot, at: [i32; 2]) -> ZoneId {
    plot.iter().find(|part| part.0.contains(at)).map_or(ZoneId::FIRST, |part| part.1)
}

fn work_in(spots: &[Spot], rect: Rect) -> f64 {
    spots.iter().filter(|spot| rect.contains(spot.at)).map(|spot| spot.work).sum()
}

/// The smallest rectangle around the spots that have a place.
fn bounds<'a>(spots: impl IntoIterator<Item = &'a Spot>) -> Option<Rect> {
    let squares =
        spots.into_iter().filter(|spot| spot.is_placed).map(|spot| Rect::square(spot.at, 1));
    squares.reduce(Rect::around)
}

fn loads(lands: &[Land], workers: &[ZoneId]) -> Loads {
    let mut loads: Loads = workers.iter().map(|&zone| (zone, 0.0)).collect();
    for Land { spots, plot } in lands {
        spots
            .iter()
            .for_each(|spot| *loads.entry(zone_at(plot, spot.at)).or_default() += spot.work);
    }
    loads
}

fn busiest(loads: &Loads) -> (ZoneId, f64) {
    let most = loads.iter().max_by(|a, b| a.1.total_cmp(b.1));
    most.map_or((ZoneId::FIRST, 0.0), |(&zone, &load)| (zone, load))
}

fn idlest(loads: &Loads) -> (ZoneId, f64) {
    let least = loads.iter().min_by(|a, b| a.1.total_cmp(b.1));
    least.map_or((ZoneId::FIRST, 0.0), |(&zone, &load)| (zone, load))
}

/// Joins the rectangles of one zone that make a larger one. The corner's stays the first.
fn tidy(plot: &mut Plot) {
    let mut place = 0;
    while let Some(&(rect, zone)) = plot.get(place) {
        let mut others =
            plot.iter().enumerate().filter(|&(other, part)| other != place && part.1 == zone);
        match others.find_map(|(other, part)| Some((other, rect.joined(part.0)?))) {
            Some((other, joined)) => {
                plot[place].0 = joined;
                plot.remove(other);
                place -= usize::from(other < place);
            }
            None => place += 1,
        }
    }
    plot.sort_unstable();
}

#[derive(Default)]
pub(super) struct Balancer {
    uneven_rounds: u32,
    rest_rounds: u32,
}

impl Balancer {
    /// It is for calling once a round.
    pub fn plan(
        &mut self,
        strategy: Strategy,
        Survey { plots, tiles, workers }: Survey,
    ) -> Option<Plan> {
        let mut spots: BTreeMap<_, Vec<_>> =
            plots.keys().map(|&space| (space, Vec::new())).collect();
        // The first space's entities with no position stay in the first zone, whatever is planned.
        for Tile { space, at, work_ns, players } in
            tiles.into_iter().filter(|t| t.at.is_some() || t.space != SpaceId::FIRST)
        {
            let (work, players) = (work_ns as f64, players.into());
            let spot =
                Spot { at: at.unwrap_or(Rect::ALL.low), work, players, is_placed: at.is_some() };
            spots.get_mut(&space).into_iter().for_each(|spots| spots.push(spot));
        }
        let lands = spots.values().zip(plots.values());
        let old: Vec<_> = lands.map(|(spots, plot)| Land { spots, plot: plot.clone() }).collect();
        let before = loads(&old, &workers);
        let (most, mean) =
            (busiest(&before).1, before.values().sum::<f64>() / workers.len() as f64);

        let has_cells =
            |zone: ZoneId| old.iter().flat_map(|land| &land.plot).any(|part| part.1 == zone);
        let has_orphans =
            old.iter().flat_map(|land| &land.plot).any(|part| !workers.contains(&part.1));
        let has_newcomer = !workers.iter().all(|&zone| has_cells(zone));
        let is_uneven = most > mean * TOLERANCE && (has_newcomer || most > mean + NOISE_NS);
        self.uneven_rounds = if is_uneven { self.uneven_rounds + 1 } else { 0 };
        self.rest_rounds = self.rest_rounds.saturating_sub(1);
        if self.rest_rounds > 0 || !(has_orphans || self.uneven_rounds >= PATIENCE_ROUNDS) {
            return None;
        }

        let mut new = old.clone();
        match strategy {
            Strategy::Auto => carving::plan(&mut new, &workers),
            Strategy::Microcells => microcells::plan(&mut new, &workers),
            strategy => splits::plan(strategy, &mut new, &workers),
        }
        self.rest_rounds = REST_ROUNDS;
        // The second busiest counts too, or two crowded servers would each wait for the other.
        let excess = |loads: &Loads| {
            loads.values().map(|load| (load - mean).max(0.0).powi(2)).sum::<f64>().sqrt()
        };
        let gain = excess(&before) - excess(&loads(&new, &workers));
        let least_gain = if has_newcomer { 0.0 } else { NOISE_NS / 2.0 };
        if !has_orphans && gain <= least_gain.max(0.03 * mean) {
            return None;
        }
        let mut plan = Plan { plots: BTreeMap::new(), cells_moved: 0 };
        for ((&space, old), mut new) in plots.keys().zip(&old).zip(new) {
            tidy(&mut new.plot);
            let has_moved =
                |spot: &&Spot| zone_at(&old.plot, spot.at) != zone_at(&new.plot, spot.at);
            plan.cells_moved += old.spots.iter().filter(has_moved).count() as u64;
            plan.plots.extend((new.plot != old.plot).then_some((space, new.plot)));
        }
        Some(plan)
    }
}

/// Gives each rectangle of a zone that is to be emptied to the least loaded server.
fn adopt_orphans(lands: &mut [Land], workers: &[ZoneId]) -> Loads {
    let mut loads = loads(lands, workers);
    loads.retain(|zone, _| workers.contains(zone));
    for Land { spots, plot } in lands {
        for (rect, zone) in plot.iter_mut().filter(|part| !workers.contains(&part.1)) {
            *zone = idlest(&loads).0;
            *loads.entry(*zone).or_default() += work_in(spots, *rect);
        }
    }
    loads
}
