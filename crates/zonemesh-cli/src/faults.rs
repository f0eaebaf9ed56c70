//! `zonemesh sim faults`: many seeds of the simulator, on every core.

use crate::Playable;
use crate::args::FaultsArgs;
use crate::output::{print_error, print_json, print_words};
use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use std::sync::Mutex;
use std::time::Instant;
use zonemesh::sim::Violation;
use zonemesh::sim::faults::{self, Report};

const MAX_SHOWN: usize = 10;

pub fn run<G: Playable>(args: &FaultsArgs<G::Setup>, json: bool) -> Result<()> {
    let started = Instant::now();
    let threads = args
        .threads
        .map(usize::from)
        .or(std::thread::available_parallelism().ok().map(usize::from));
    let threads = threads.unwrap_or(1).min(args.runs as usize);
    let (report, violations) = run_all::<G>(args, threads, json);
    let (simulated_s, wall_s) = (report.simulated.as_secs_f64(), started.elapsed().as_secs_f64());

    for (seed, violation) in violations.iter().take(MAX_SHOWN) {
        if args.runs == 1 {
            print_error(&violation.journal.join("\n"));
        }
        print_error(&format!("seed {seed}: {violation}\n  replay: {}", replay_command(*seed)));
    }
    let Report { crashes, partitions, takeovers, .. } = report;
    if json {
        print_json(&json!({
            "runs": args.runs,
            "violations": violations.len(),
            "crashes": crashes,
            "partitions": partitions,
            "takeovers": takeovers,
            "simulated_s": simulated_s,
            "wall_s": wall_s,
            "threads": threads,
        }))?;
    } else {
        print_words(&format!(
            "runs        {}\nviolations  {}\ncrashes     {crashes}\npartitions  {partitions}\n\
             takeovers   {takeovers}\nsimulated   {simulated_s:.0} s in {wall_s:.1} s on {threads} threads, \
             {:.0} times real time",
            args.runs,
            violations.len(),
            simulated_s / wall_s,
        ))?;
    }
    ensure!(violations.is_empty(), "{} of {} runs broke a guarantee", violations.len(), args.runs);
    Ok(())
}

fn run_all<G: Playable>(
    args: &FaultsArgs<G::Setup>,
    threads: usize,
    quiet: bool,
) -> (Report, Vec<(u64, Violation)>) {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left");
    let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(args.runs.into()) };
    let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let found = Mutex::new((Report::default(), Vec::new()));
    let work = |thread: u64| {
        for seed in (thread..args.runs.into()).step_by(threads).map(|n| args.seed.wrapping_add(n)) {
            let (report, outcome) = faults::run::<G>(seed, args.nodes.into(), args.setup.clone());
            let mut found = found.lock().expect("no thread panics while it holds this");
            found.0 += report;
            found.1.extend(outcome.err().map(|violation| (seed, violation)));
            bar.inc(1);
        }
    };
    std::thread::scope(|scope| {
        (0..threads as u64).for_each(|thread| _ = scope.spawn(move || work(thread)))
    });
    bar.finish_and_clear();
    let (report, mut violations) = found.into_inner().expect("every thread has ended");
    violations.sort_by_key(|&(seed, _)| seed);
    (report, violations)
}

/// This command line, for one seed.
fn replay_command(seed: u64) -> String {
    let (mut words, mut args) = (Vec::new(), std::env::args());
    while let Some(arg) = args.next() {
        match arg.split('=').next() {
            Some("--seed" | "--runs") if !arg.contains('=') => drop(args.next()),
            Some("--seed" | "--runs") => {}
            _ => words.push(arg),
        }
    }
    format!("{} --seed {seed} --runs 1", words.join(" "))
}
