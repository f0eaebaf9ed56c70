//! Runs a simulation for many seeds, on every core.

use crate::output::print_error;
use indicatif::{ProgressBar, ProgressStyle};
use std::num::NonZeroUsize;
use std::sync::mpsc;
use zonemesh::sim::Violation;

const MAX_SHOWN: usize = 10;

pub struct Seeds {
    first: u64,
    runs: u32,
    pub threads: usize,
}

impl Seeds {
    pub fn new(first: u64, runs: u32, threads: Option<u16>) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self { first, runs, threads: threads.map_or_else(cores, usize::from).min(runs as usize) }
    }

    /// `gather` gets the outcomes in the order of their seeds, so its result doesn't depend on the
    /// threads.
    pub fn run<T: Send, R>(
        &self,
        quiet: bool,
        work: impl Fn(u64) -> T + Sync,
        gather: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
    ) -> R {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left");
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(self.runs.into()) };
        let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.tick();
        let result = std::thread::scope(|scope| {
            let start_worker = |first: u64| {
                let ((done, outcomes), work) = (mpsc::sync_channel(16), &work);
                let seeds = (first..self.runs.into()).step_by(self.threads);
                let mut results = seeds.map(move |n| work(self.first.wrapping_add(n)));
                scope.spawn(move || results.try_for_each(|result| done.send(result).ok()));
                outcomes
            };
            let workers: Vec<_> = (0..self.threads as u64).map(start_worker).collect();
            let in_order = workers.iter().cycle().map_while(|outcomes| outcomes.recv().ok());
            gather(&mut in_order.inspect(|_| bar.inc(1)))
        });
        bar.finish_and_clear();
        result
    }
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

/// Prints the first few violations, each with the command that replays it; for a single run, with
/// all that led up to it.
pub fn show_violations(violations: &[(u64, Violation)], runs: u32) {
    for (seed, violation) in violations.iter().take(MAX_SHOWN) {
        if runs == 1 {
            print_error(&violation.journal.join("\n"));
        }
        print_error(&format!("seed {seed}: {violation}\n  replay: {}", replay_command(*seed)));
    }
}
