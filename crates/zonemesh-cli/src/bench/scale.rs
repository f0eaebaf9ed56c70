//! `zonemesh bench scale`: what each server of a simulated fleet costs, without its sockets.

use super::rounded;
use crate::Playable;
use crate::output::{print_json, print_words};
use anyhow::{Context, Result};
use clap::value_parser;
use serde_json::json;
use std::time::Duration;
use zonemesh::sim::Profile;
use zonemesh::sim::fleet::Fleet;

/// All come in through one server, which sends 32 across its borders in a tick.
const JOINS_PER_TICK: u32 = 30;
/// Fewer take as long to, so that worlds of different sizes are measured at the same age.
const LEAST_GATHERING: Duration = Duration::from_secs(27);
const SETTLE: Duration = Duration::from_secs(6);

#[derive(clap::Args)]
pub struct Args<S: clap::Args> {
    /// Servers
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(1..=128))]
    servers: u8,
    /// Bots
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = value_parser!(u32).range(1..=60_000))]
    players: u32,
    /// How much virtual time to measure
    #[arg(long, value_name = "S", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    seconds: u16,
    /// Decides all that is random
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten, next_help_heading = "The world")]
    setup: S,
}

/// Bytes to players, to all servers and across borders, for the whole fleet.
fn totals<G: Playable>(fleet: &Fleet<G>) -> [u64; 3] {
    fleet.servers().fold([0; 3], |[players, servers, borders], server| {
        let (meter, border) =
            (fleet.meter(server), fleet.report(server).map_or(0, |it| it.border_bytes));
        [players + meter.to_players, servers + meter.to_servers, borders + border]
    })
}

pub fn run<G: Playable>(args: &Args<G::Setup>, json: bool) -> Result<()> {
    let mut fleet = Fleet::<G>::new(args.seed)
        .with_setup(args.setup.clone())
        .without_checks()
        .with_tapes()
        .with_bots();
    (0..args.servers).for_each(|_| _ = fleet.add_server());
    fleet.settle()?;
    let pace =
        (Duration::from_secs(1) / G::TICK_HZ / JOINS_PER_TICK).max(LEAST_GATHERING / args.players);
    for _ in 0..args.players {
        fleet.add_player(Profile::default());
        fleet.run_for(pace)?;
    }
    fleet.run_for(SETTLE)?;
    let (before, span) = (totals(&fleet), Duration::from_secs(args.seconds.into()));
    fleet.run_for(span)?;
    let (after, spread) = (totals(&fleet), f64::from(args.seconds) * f64::from(args.servers));
    let [to_players, to_servers, borders] =
        [0, 1, 2].map(|n| (after[n] - before[n]) as f64 / spread);
    let times: Option<Vec<_>> =
        fleet.servers().map(|server| fleet.time_alone(server, span)).collect();
    let times = times.context("a server did something else when it was run again")?;
    let cores = times.iter().sum::<Duration>().as_secs_f64() / spread;
    let most_cores = times.iter().max().map_or(0.0, |most| most.div_duration_f64(span));

    let seats = |server| fleet.report(server).map_or(0, |report| report.players);
    let (seated, busiest) =
        (fleet.servers().map(seats).sum::<usize>(), fleet.servers().map(seats).max());
    let in_view = fleet.players().map(|player| fleet.view(player).entities().len()).sum::<usize>()
        / args.players as usize;
    let (to_standbys, share) = (to_servers - borders, borders / (to_players + to_servers));
    if json {
        return Ok(print_json(&json!({
            "servers": args.servers,
            "players": seated,
            "most_players_on_a_server": busiest,
            "entities_in_view": in_view,
            "cores_per_server": rounded(cores, 4),
            "most_cores_on_a_server": rounded(most_cores, 4),
            "player_bytes_per_server_s": to_players.round(),
            "standby_bytes_per_server_s": to_standbys.round(),
            "border_bytes_per_server_s": borders.round(),
            "border_share": rounded(share, 3),
        }))?);
    }
    let [to_players, to_standbys, borders] =
        [to_players, to_standbys, borders].map(|bytes| bytes / 1e3);
    Ok(print_words(&format!(
        "{seated} players on {} servers each see {in_view} entities. A server takes {cores:.3} of a core.\n\
         It sends {to_players:.0} kB/s to players, {to_standbys:.0} to standbys and {borders:.0} across borders.",
        args.servers
    ))?)
}
