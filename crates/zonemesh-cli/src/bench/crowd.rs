//! `zonemesh bench crowd`: the CPU that one host needs for a full party on real connections.
//!
//! The host is a `play --bot` process, and the other players are one `bots` process. Two of those
//! stand by, as in any party.

use super::processes::{start, wait_for};
use super::rounded;
use crate::args::CrowdArgs;
use crate::output::{print_json, print_words};
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::time::{Duration, Instant};

const SETTLE: Duration = Duration::from_secs(3);

pub fn run(args: &CrowdArgs, json: bool) -> Result<()> {
    let (host, host_lines) = start(&["play", "--bot", "--weight", "99"])?;
    let ready = wait_for(&host_lines, |line| line["event"] == "ready")?;
    let (ticket, count) = (ready["ticket"].as_str().unwrap_or_default(), args.players - 1);
    let (_bots, bot_lines) =
        start(&["bots", "--join", ticket, "--weight", "1", "--count", &count.to_string()])?;
    wait_for(&bot_lines, |line| line["playing"] == count)?;
    std::thread::sleep(SETTLE);

    host_lines.try_iter().for_each(drop);
    let cpu = || host.cpu_time().context("this benchmark needs Linux");
    let (before, started) = (cpu()?, Instant::now());
    std::thread::sleep(Duration::from_secs(args.seconds.into()));
    let (cores, seconds) =
        ((cpu()? - before).div_duration_f64(started.elapsed()), started.elapsed().as_secs_f64());
    let lines: Vec<_> = host_lines.try_iter().collect();
    let ticks_per_s = lines.iter().filter(|line| line["event"] == "view").count() as f64 / seconds;
    ensure!(
        !lines.iter().any(|line| line["event"] == "role") && bot_lines.try_recv().is_err(),
        "the party did not stay whole"
    );

    let (players, rss) = (args.players, host.peak_rss_mb().unwrap_or(f64::NAN));
    if json {
        print_json(
            &json!({"players": players, "host_cores": rounded(cores, 3), "ticks_per_s": rounded(ticks_per_s, 1), "peak_rss_mb": rss}),
        )?;
    } else {
        print_words(&format!(
            "{players} players at {ticks_per_s:.1} ticks a second take {cores:.3} of a core and {rss} MB at the host."
        ))?;
    }
    Ok(())
}
