//! `zonemesh bench crowd`: the CPU that one host needs for a full party on real connections.
//!
//! The host is a `play --bot` process, and the other players are one `bots` process. Two of those
//! stand by, as in any party.

use super::rounded;
use crate::args::CrowdArgs;
use crate::children::Bot;
use crate::output::{print_json, print_words};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);
const SETTLE: Duration = Duration::from_secs(3);

fn start(args: &[&str]) -> Result<(Bot, Receiver<Value>)> {
    let (lines, printed) = mpsc::channel();
    let configure = |command: &mut std::process::Command| {
        _ = command.args(args).args(["--json", "--tethered", "--bind", "127.0.0.1"])
    };
    Ok((
        Bot::spawn(configure, move |line| {
            _ = serde_json::from_str(&line).map(|line| lines.send(line))
        })?,
        printed,
    ))
}

fn wait_for(printed: &Receiver<Value>, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
    let deadline = Instant::now() + PATIENCE;
    std::iter::from_fn(|| {
        printed.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
    })
    .find(wanted)
    .context("a process did not get going")
}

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
