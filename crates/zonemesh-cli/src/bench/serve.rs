//! `zonemesh bench serve`: what one `serve` costs with bots on real connections, and then what an
//! echo server costs that sends as much to as many.

use super::processes::{PATIENCE, start, wait_for, world};
use super::rounded;
use crate::Playable;
use crate::children::Bot;
use crate::output::{print_json, print_words};
use crate::session::drive_bot;
use crate::signals::Signals;
use crate::troupe::{POLL, Troupe};
use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};
use zonemesh::server::Echo;
use zonemesh::{Hosting, SharedThread};

const SETTLE: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// Bots on the server
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u16).range(1..))]
    players: u16,
    /// How long to measure each server
    #[arg(long, value_name = "S", default_value_t = 15, value_parser = value_parser!(u16).range(1..))]
    seconds: u16,
    /// Flags for `serve`, such as the game's own
    #[arg(last = true, value_name = "FLAGS")]
    world: Vec<String>,
}

/// A server's metrics, by name with labels.
pub struct Metrics(BTreeMap<String, f64>);

impl Metrics {
    pub fn of(ready: &Value) -> Result<Self> {
        let port = ready["status"]
            .as_str()
            .and_then(|url| url.strip_suffix("/status")?.rsplit(':').next()?.parse().ok());
        let text = crate::status::get(port.context("a server has no status port")?, "/metrics")?;
        let sample = |line: &str| {
            let (name, value) = line.strip_prefix("zonemesh_")?.rsplit_once(' ')?;
            Some((name.into(), value.parse().ok()?))
        };
        Ok(Self(text.lines().filter_map(sample).collect()))
    }

    pub fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn since(mut self, before: &Self) -> Self {
        self.0.iter_mut().for_each(|(name, value)| *value -= before.get(name));
        self
    }

    /// The top of the bucket that the 99th percentile of ticks is in.
    fn p99_tick_ms(&self) -> f64 {
        let enough =
            self.0.iter().filter(|(_, count)| **count >= 0.99 * self.get("tick_seconds_count"));
        let top = |name: &str| {
            name.strip_prefix("tick_seconds_bucket{le=\"")?.strip_suffix("\"}")?.parse::<f64>().ok()
        };
        enough.filter_map(|(name, _)| top(name)).fold(f64::INFINITY, f64::min) * 1e3
    }
}

/// The share of a core that a process takes during `work`.
fn cores(process: &Bot, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let cpu = || process.cpu_time().context("this benchmark needs Linux");
    let (before, started) = (cpu()?, Instant::now());
    work()?;
    Ok((cpu()? - before).div_duration_f64(started.elapsed()))
}

/// Returns how many views came, and how many entities they had in all.
fn play<G: Playable>(troupe: &mut Troupe<G>, span: Duration) -> Result<(usize, usize)> {
    let (started, mut counts) = (Instant::now(), (0, 0));
    while started.elapsed() < span {
        troupe.step(|_, node, view, random| {
            counts = (counts.0 + 1, counts.1 + view.entities().len());
            drive_bot(node, view, random);
        })?;
        std::thread::sleep(POLL);
    }
    Ok(counts)
}

/// Has bots join until all play.
pub fn gather<G: Playable>(ready: &Value, players: usize) -> Result<Troupe<G>> {
    let hosting = Hosting::join(ready["ticket"].as_str().unwrap_or_default());
    let (mut troupe, started) =
        (Troupe::new(hosting.bind((Ipv4Addr::LOCALHOST, 0)), players, 0), Instant::now());
    while troupe.playing()? < players {
        ensure!(started.elapsed() < 3 * PATIENCE, "only {} bots got in", troupe.playing()?);
        play(&mut troupe, POLL)?;
    }
    play(&mut troupe, SETTLE)?;
    Ok(troupe)
}

pub fn run<G: Playable>(args: &Args, json: bool) -> Result<()> {
    let (folder, players) = (tempfile::tempdir()?, usize::from(args.players));
    let (path, capacity) = (folder.path().to_string_lossy(), players.to_string());
    let own = [
        "serve",
        "--data-dir",
        &path,
        "--capacity",
        &capacity,
        "--store",
        &format!("{path}/world.db"),
    ];
    let (server, lines) = start(&[&own[..], &world::<G>(&args.world)].concat())?;
    let ready = wait_for(&lines, |line| line["event"] == "ready")?;
    let mut troupe = gather::<G>(&ready, players)?;

    let (span, before, mut seen) =
        (Duration::from_secs(args.seconds.into()), Metrics::of(&ready)?, (0, 0));
    let server_cores = cores(&server, || play(&mut troupe, span).map(|counts| seen = counts))?;
    let (metrics, rss) =
        (Metrics::of(&ready)?.since(&before), server.peak_rss_mb().unwrap_or(f64::NAN));
    ensure!(troupe.playing()? == players, "not all bots went on playing");
    drop((troupe, server));
    let ticks = metrics.get("tick_seconds_count");
    let bytes = (metrics.get("sent_bytes_total") / ticks / players as f64).round();
    let echo_cores = measure_echo(players, bytes, span)?;

    let (p99, in_view) = (metrics.p99_tick_ms(), seen.1 / seen.0.max(1));
    let views_per_s = seen.0 as f64 / players as f64 / span.as_secs_f64();
    if json {
        return Ok(print_json(&json!({
            "players": players,
            "entities_in_view": in_view,
            "views_per_player_s": rounded(views_per_s, 1),
            "bytes_per_player_tick": bytes,
            "server_cores": rounded(server_cores, 3),
            "echo_cores": rounded(echo_cores, 3),
            "peak_rss_mb": rss,
            "p99_tick_ms_at_most": p99,
        }))?);
    }
    Ok(print_words(&format!(
        "{players} players each get {views_per_s:.1} views a second, of {in_view} entities and {bytes} bytes.\n\
         The server takes {server_cores:.3} of a core and {rss} MB, and 99% of ticks take at most {p99} ms.\n\
         An echo server takes {echo_cores:.3} of a core."
    ))?)
}

fn measure_echo(players: usize, bytes: f64, span: Duration) -> Result<f64> {
    let (lines, printed) = std::sync::mpsc::channel();
    let configure = |command: &mut std::process::Command| {
        _ = command.args(["bench", "echo", &bytes.to_string()])
    };
    let process = Bot::spawn(configure, move |line| _ = lines.send(line))?;
    let line = printed.recv_timeout(PATIENCE)?;
    let parsed = line
        .split_once(' ')
        .and_then(|(node, addr)| Some(Echo { node: node.parse().ok()?, addr: addr.parse().ok()? }));
    let (server, thread) = (parsed.context("the echo server did not start")?, SharedThread::new()?);
    for _ in 0..players {
        server.client(&thread)?;
        std::thread::sleep(POLL);
    }
    std::thread::sleep(SETTLE);
    cores(&process, || {
        std::thread::sleep(span);
        Ok(())
    })
}

/// The echo server's process.
pub fn echo(bytes: usize) -> Result<()> {
    let (signals, thread) = (Signals::watch()?, SharedThread::new()?);
    signals.tether();
    let Echo { node, addr } = Echo::server(&thread, bytes)?;
    print_words(&format!("{node} {addr}"))?;
    signals.runtime.block_on(signals.wait());
    Ok(())
}
