//! `zonemesh sim mesh`: the whole game on a moving radio mesh, with each way of delivering frames.

use crate::Playable;
use crate::args::share;
use crate::output::{print_json, print_words};
use crate::seeds::{Seeds, show_violations};
use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use serde::Serialize;
use std::time::Duration;
use zonemesh::sim::Violation;
use zonemesh::sim::mobility::Scenario;
use zonemesh::sim::outing::{Outing, Report};
use zonemesh::{Delivery, MeshSettings, Rule};

#[derive(Args)]
pub struct OutingArgs<S: Args> {
    /// school15, train15, stress10, school35, train35 or stress25
    #[arg(long, value_name = "NAME")]
    scenario: Scenario,
    /// How servers are elected: cover, paper or paper-improved
    #[arg(long, default_value_t)]
    rule: Rule,
    /// The share of transmissions that a receiver misses
    #[arg(long, value_name = "F", default_value_t = 0.0, value_parser = share)]
    loss: f32,
    /// Simulated seconds in each run, after 15 of warming up
    #[arg(long, value_name = "S", default_value_t = 120, value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// How many seeds to run with each way of delivery
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    setup: S,
}

#[derive(Serialize)]
struct Figures {
    transmissions_per_tick: f64,
    airtime_ms_per_tick: f64,
    owner_bytes_per_s: f64,
    whole: f64,
    /// Not a number if the party was never whole.
    owner_bytes_per_s_whole: f64,
    playing: f64,
    splits: u64,
    merges: u64,
    handoffs_per_player_min: f64,
}

#[derive(Serialize)]
struct Summary {
    runs: u32,
    violations: usize,
    direct: Figures,
    unicast: Figures,
    multicast: Figures,
}

pub fn run<G: Playable>(args: &OutingArgs<G::Setup>, json: bool) -> Result<()> {
    let mut violations = Vec::new();
    let [direct, unicast, multicast] = [Delivery::Direct, Delivery::Unicast, Delivery::Multicast]
        .map(|delivery| measure::<G>(args, delivery, json, &mut violations));
    show_violations(&violations, args.runs);
    let summary =
        Summary { runs: args.runs, violations: violations.len(), direct, unicast, multicast };
    if json {
        print_json(&serde_json::to_value(&summary)?)?;
    } else {
        print_words(&table(&summary))?;
    }
    ensure!(violations.is_empty(), "{} runs broke a guarantee", violations.len());
    Ok(())
}

fn measure<G: Playable>(
    args: &OutingArgs<G::Setup>,
    delivery: Delivery,
    quiet: bool,
    violations: &mut Vec<(u64, Violation)>,
) -> Figures {
    let &OutingArgs { scenario, rule, loss, .. } = args;
    let settings = MeshSettings { rule, delivery, ..MeshSettings::default() };
    let outing =
        Outing { scenario, duration: Duration::from_secs(args.seconds.into()), loss, settings };
    let mut total = Report::default();
    Seeds::new(args.seed, args.runs, args.threads).run(
        quiet,
        |seed| outing.run::<G>(seed, args.setup.clone()).map_err(|violation| (seed, violation)),
        |outcomes| {
            outcomes.for_each(|run| run.map_or_else(|bad| violations.push(bad), |r| total += r))
        },
    );
    let seconds = total.measured.as_secs_f64().max(f64::MIN_POSITIVE);
    let ticks = seconds * f64::from(G::TICK_HZ);
    Figures {
        transmissions_per_tick: total.airtime.transmissions as f64 / ticks,
        airtime_ms_per_tick: total.airtime.on_air.as_secs_f64() * 1e3 / ticks,
        owner_bytes_per_s: total.airtime.owner_bytes as f64 / seconds,
        whole: total.whole.0.as_secs_f64() / seconds,
        owner_bytes_per_s_whole: total.whole.1 as f64 / total.whole.0.as_secs_f64(),
        playing: total.fresh_looks as f64 / total.looks.max(1) as f64,
        splits: total.splits,
        merges: total.merges,
        handoffs_per_player_min: total.handoffs as f64 * 60.0 / seconds / scenario.players as f64,
    }
}

fn table(summary: &Summary) -> String {
    let row = |name: &str, decimals: usize, figure: fn(&Figures) -> f64| {
        let [a, b, c] = [&summary.direct, &summary.unicast, &summary.multicast].map(figure);
        format!("{name:28}{a:10.decimals$}{b:10.decimals$}{c:10.decimals$}")
    };
    [
        format!("{:28}{:>10}{:>10}{:>10}", "", "direct", "unicast", "multicast"),
        row("transmissions a tick", 1, |f| f.transmissions_per_tick),
        row("airtime a tick, ms", 1, |f| f.airtime_ms_per_tick),
        row("owners' bytes a second", 0, |f| f.owner_bytes_per_s),
        row("  while in one piece", 0, |f| f.owner_bytes_per_s_whole),
        row("time in one piece, %", 1, |f| 100.0 * f.whole),
        row("time playing, %", 1, |f| 100.0 * f.playing),
        row("splits", 0, |f| f.splits as f64),
        row("merges", 0, |f| f.merges as f64),
        row("handoffs a player a minute", 1, |f| f.handoffs_per_player_min),
        format!("{} runs of each, {} violations", summary.runs, summary.violations),
    ]
    .join("\n")
}
