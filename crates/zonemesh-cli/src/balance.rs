//! `zonemesh sim balance`: a movement trace on a simulated fleet, under one strategy or several.
//!
//! The trace's first tick is held while the players come in and the servers share the world out.
//! Load is what each server reckons its zones to cost, so a seed always gives the same figures.

mod plot;

use crate::BadInput;
use crate::bench::puppets::{FIRST_TICK, Puppets, Script};
use crate::bench::trace::{Kind, Row, Trace};
use crate::bench::{quantile, rounded};
use crate::output::{print_json, print_words};
use crate::seeds::Seeds;
use anyhow::Result;
use clap::value_parser;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use zonemesh::server::{Area, Report, Strategy, ZoneId};
use zonemesh::sim::fleet::{Fleet, MachineNo};
use zonemesh::sim::{Profile, Violation};
use zonemesh::{Game, Replicated, Vec2};

const HZ: u32 = Puppets::TICK_HZ;
const HELD_TICKS: u32 = 12 * HZ;
const JOINS_PER_TICK: usize = 30;

#[derive(clap::Args)]
pub struct BalanceArgs {
    /// A CSV file, as for `bench replay`
    #[arg(long, value_name = "FILE")]
    trace: PathBuf,
    /// Servers
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u8).range(1..=128))]
    servers: u8,
    /// A strategy, several with commas between, or `all`
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = strategies)]
    strategy: Strategies,
    /// Has all players drift north-east at this speed too, so that the crowds move
    #[arg(long, value_name = "M/S", default_value_t = 0, value_parser = value_parser!(u8).range(0..=50))]
    march: u8,
    /// Draw the zones at the end, and the balance over time
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Decides all that is random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

#[derive(Clone)]
struct Strategies(Vec<Strategy>);

fn strategies(text: &str) -> Result<Strategies, zonemesh::server::UnknownStrategy> {
    match text {
        "all" => Ok(Strategy::ALL.map(|named| named.0).into()),
        _ => text.split(',').map(|name| name.trim().parse()).collect(),
    }
    .map(Strategies)
}

struct Outcome {
    strategy: Strategy,
    /// The busiest server's load over the mean, twice a second.
    unevenness: Vec<f64>,
    crossings_per_player_min: f64,
    border_bytes_per_s: f64,
    cells_moved: u64,
    /// At the end.
    areas: Vec<Area>,
    players: Vec<(ZoneId, Vec2)>,
}

pub fn run(args: &BalanceArgs, json: bool) -> Result<()> {
    let unusable = |error| BadInput(format!("{}: {error:#}", args.trace.display()));
    let Trace { mut rows, .. } = Trace::load(&args.trace).map_err(unusable)?;
    rows.iter_mut().filter(|row| row.tick > 0).for_each(|row| row.tick += HELD_TICKS);
    let step = Vec2::ONE.normalize() * f32::from(args.march) / HZ as f32;
    Script::install(&rows, (args.march > 0).then_some((HELD_TICKS as usize, step)));
    let ticks = rows.last().map_or(0, |row| row.tick).max(HELD_TICKS) + 1;
    rows.retain(|row| row.state.kind == Kind::Player);

    let Strategies(strategies) = &args.strategy;
    let work = |place: u64| replay(args, strategies[place as usize], &rows, ticks);
    let outcomes = Seeds::new(0, strategies.len() as u32, None)
        .run(json, work, |all| all.collect::<Result<Vec<_>, _>>())?;
    if let Some(path) = &args.plot {
        let unwritable = |error| BadInput(format!("can't write {}: {error}", path.display()));
        std::fs::write(path, plot::draw(&outcomes)?).map_err(unwritable)?;
    }
    if !json {
        print_words(
            "STRATEGY             BUSIEST/MEAN P95  CROSSINGS/PLAYER/MIN  BORDER kB/s  CELLS MOVED",
        )?;
    }
    for it in &outcomes {
        let (p95, crossings, bytes) =
            (quantile(&it.unevenness, 0.95), it.crossings_per_player_min, it.border_bytes_per_s);
        match json {
            true => print_json(&json!({
                "strategy": it.strategy.to_string(),
                "servers": args.servers,
                "busiest_over_mean_p95": rounded(p95, 3),
                "crossings_per_player_min": rounded(crossings, 3),
                "border_bytes_per_s": bytes.round() as u64,
                "cells_moved": it.cells_moved,
            })),
            false => print_words(&format!(
                "{:21}{p95:16.2}{crossings:22.2}{:13.0}{:13}",
                it.strategy,
                bytes / 1e3,
                it.cells_moved
            )),
        }?;
    }
    Ok(())
}

fn reports(fleet: &Fleet<Puppets>) -> Vec<(MachineNo, Report)> {
    fleet.servers().filter_map(|server| Some((server, fleet.report(server)?))).collect()
}

fn counts(fleet: &Fleet<Puppets>) -> [u64; 3] {
    reports(fleet).iter().fold([0; 3], |[crossings, bytes, cells], (_, it)| {
        [crossings + it.crossings, bytes + it.border_bytes, cells + it.cells_moved]
    })
}

fn unevenness(fleet: &Fleet<Puppets>) -> f64 {
    let own = |(server, report): (MachineNo, Report)| {
        report
            .servers
            .iter()
            .find(|it| it.node == fleet.node_id(server))
            .map(|it| it.work.as_secs_f64())
    };
    let loads: Vec<_> = reports(fleet).into_iter().filter_map(own).collect();
    (quantile(&loads, 1.0) * loads.len() as f64 / loads.iter().sum::<f64>()).max(1.0)
}

/// `rows` are those of players.
fn replay(
    args: &BalanceArgs,
    strategy: Strategy,
    rows: &[Row],
    ticks: u32,
) -> Result<Outcome, Violation> {
    let mut fleet = Fleet::<Puppets>::new(args.seed).with_strategy(strategy).without_checks();
    (0..args.servers).for_each(|_| _ = fleet.add_server());
    fleet.run_for(Duration::from_secs(FIRST_TICK + 1) / HZ)?;
    let (mut rows, mut players) = (rows.iter().peekable(), BTreeMap::new());
    let (mut before, mut samples, mut player_ticks) = ([0; 3], Vec::new(), 0);
    for tick in 0..ticks {
        let most = if tick < HELD_TICKS { JOINS_PER_TICK } else { usize::MAX };
        for row in std::iter::from_fn(|| rows.next_if(|row| row.tick <= tick)).take(most) {
            if row.state.health == 0 {
                players.remove(&row.life).into_iter().for_each(|player| fleet.leave(player));
                continue;
            }
            players.entry(row.life).or_insert_with(|| {
                let mut profile = Profile::default();
                profile.bring(&row.life);
                fleet.add_player(profile)
            });
        }
        before = if tick == HELD_TICKS { counts(&fleet) } else { before };
        fleet.run_for(Duration::from_secs(1) / HZ)?;
        if tick >= HELD_TICKS {
            player_ticks += players.len();
            samples.extend(tick.is_multiple_of(HZ / 2).then(|| unevenness(&fleet)));
        }
    }
    let (after, seconds) = (counts(&fleet), f64::from(ticks - HELD_TICKS) / f64::from(HZ));
    let mut dots = Vec::new();
    for (_, zone, world) in fleet.zones() {
        let avatars: std::collections::BTreeSet<_> =
            world.seats().map(|seat| seat.avatar).collect();
        let own = world.entities().filter(|(id, _)| avatars.contains(id));
        dots.extend(own.filter_map(|(_, actor)| Some((zone, actor.position()?))));
    }
    Ok(Outcome {
        strategy,
        unevenness: samples,
        crossings_per_player_min: (after[0] - before[0]) as f64 * f64::from(60 * HZ)
            / player_ticks.max(1) as f64,
        border_bytes_per_s: (after[1] - before[1]) as f64 / seconds,
        cells_moved: after[2] - before[2],
        areas: reports(&fleet)
            .into_iter()
            .next()
            .map(|(_, report)| report.areas)
            .unwrap_or_default(),
        players: dots,
    })
}
