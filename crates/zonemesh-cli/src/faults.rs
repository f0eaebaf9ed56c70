//! `zonemesh sim faults`: many seeds of the simulator, on every core.

use crate::Playable;
use crate::args::{FaultsArgs, HostingKind};
use crate::output::{print_json, print_words};
use crate::seeds::{Seeds, show_violations};
use anyhow::{Result, ensure};
use serde_json::json;
use std::time::Instant;
use zonemesh::sim::faults::{self, Report};

pub fn run<G: Playable>(args: &FaultsArgs<G::Setup>, json: bool) -> Result<()> {
    let started = Instant::now();
    let seeds = Seeds::new(args.seed, args.runs, args.threads);
    let (mut report, mut violations, threads) = (Report::default(), Vec::new(), seeds.threads);
    let storm = match args.hosting {
        HostingKind::Party => faults::run::<G>,
        HostingKind::Fleet => zonemesh::sim::fleet::storm::<G>,
    };
    let work = |seed| (seed, storm(seed, args.nodes.into(), args.setup.clone()));
    seeds.run(json, work, |runs| {
        for (seed, (one, outcome)) in runs {
            report += one;
            violations.extend(outcome.err().map(|violation| (seed, violation)));
        }
    });
    let (simulated_s, wall_s) = (report.simulated.as_secs_f64(), started.elapsed().as_secs_f64());

    show_violations(&violations, args.runs);
    let Report { crashes, partitions, takeovers, crossings, cells_moved, .. } = report;
    let borders = match args.hosting {
        HostingKind::Party => String::new(),
        HostingKind::Fleet => format!("crossings   {crossings}\ncells moved {cells_moved}\n"),
    };
    if json {
        print_json(&json!({
            "runs": args.runs,
            "violations": violations.len(),
            "crashes": crashes,
            "partitions": partitions,
            "takeovers": takeovers,
            "crossings": crossings,
            "cells_moved": cells_moved,
            "simulated_s": simulated_s,
            "wall_s": wall_s,
            "threads": threads,
        }))?;
    } else {
        print_words(&format!(
            "runs        {}\nviolations  {}\ncrashes     {crashes}\npartitions  {partitions}\n\
             takeovers   {takeovers}\n{borders}simulated   {simulated_s:.0} s in {wall_s:.1} s \
             on {threads} threads, {:.0} times real time",
            args.runs,
            violations.len(),
            simulated_s / wall_s,
        ))?;
    }
    ensure!(violations.is_empty(), "{} of {} runs broke a guarantee", violations.len(), args.runs);
    Ok(())
}
