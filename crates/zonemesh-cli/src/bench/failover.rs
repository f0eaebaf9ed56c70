//! `zonemesh bench failover`: how long players wait when the owner's process dies.
//!
//! It runs `play --bot` processes on loopback, and times their printed views as they arrive, as
//! any outside script would. Each victim is replaced by a new player.

use super::{quantile, rounded};
use crate::Playable;
use crate::args::FailoverArgs;
use crate::children::Bot;
use crate::output::{print_json, print_words};
use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use zonemesh::Random;

const PATIENCE: Duration = Duration::from_secs(20);
/// Gaps are watched for this long after each signal.
const AFTERMATH: Duration = Duration::from_millis(1200);

#[derive(Deserialize)]
struct Line {
    event: String,
    role: Option<String>,
    entities: Option<Vec<serde_json::Value>>,
}

struct Process {
    bot: Bot,
    started: Instant,
    role: String,
    last_view: Option<Instant>,
    longest_wait: Duration,
}

/// A process's number, when its line came, and the line.
type Printed = (usize, Instant, String);

struct Party<G> {
    code: String,
    processes: BTreeMap<usize, Process>,
    lines: (Sender<Printed>, Receiver<Printed>),
    spawned: usize,
    /// From each process's start to its first view.
    start_ms: Vec<f64>,
    peak_rss_mb: f64,
    total: Option<u64>,
    views: u64,
    unbalanced_views: u64,
    game: std::marker::PhantomData<G>,
}

pub fn run<G: Playable>(args: &FailoverArgs, json: bool) -> Result<()> {
    let mut party = Party::<G>::new();
    for _ in 0..args.players {
        party.add_player()?;
    }
    let bar =
        if json { ProgressBar::hidden() } else { ProgressBar::new(2 * u64::from(args.kills)) };
    let mut random = Random::new(1);
    let mut gaps = |signal: fn(&mut Bot)| -> Result<Vec<f64>> {
        let rounds = (0..args.kills).inspect(|_| bar.inc(1));
        rounds
            .map(|_| party.lose_owner(signal, Duration::from_micros(random.below(50_000).into())))
            .collect()
    };
    let (killed, terminated) = (gaps(Bot::kill)?, gaps(Bot::terminate)?);
    bar.finish_and_clear();

    let spread = |ms: &[f64]| [0.5, 1.0].map(|share| rounded(quantile(ms, share), 1));
    let (killed, terminated, later) =
        (spread(&killed), spread(&terminated), spread(&party.start_ms[1..]));
    let Party { views, unbalanced_views, peak_rss_mb, .. } = party;
    let first = rounded(party.start_ms[0], 1);
    if json {
        let pair = |[median, worst]: [f64; 2]| json!({"median": median, "worst": worst});
        print_json(&json!({
            "players": args.players,
            "kills": args.kills,
            "sigkill_gap_ms": pair(killed),
            "sigterm_gap_ms": pair(terminated),
            "first_player_start_ms": first,
            "later_player_start_ms": pair(later),
            "peak_rss_mb": peak_rss_mb,
            "views": views,
            "unbalanced_views": unbalanced_views,
        }))?;
    } else {
        let row = |name: &str, [median, worst]: [f64; 2]| {
            format!("{name:<32}{median:>7.0}{worst:>7.0}\n")
        };
        print_words(&format!(
            "{:<32} median  worst\n{}{}{}the first player starts in {first:.0} ms; the largest process has \
             {peak_rss_mb} MB\n{unbalanced_views} of {views} views don't add up",
            "milliseconds",
            row("longest wait after SIGKILL", killed),
            row("longest wait after SIGTERM", terminated),
            row("a later player starts", later),
        ))?;
    }
    ensure!(unbalanced_views == 0, "something was made or lost");
    Ok(())
}

impl<G: Playable> Party<G> {
    fn new() -> Self {
        Self {
            code: format!("failover {} {:?}", std::process::id(), std::time::SystemTime::now()),
            processes: BTreeMap::new(),
            lines: mpsc::channel(),
            spawned: 0,
            start_ms: Vec::new(),
            peak_rss_mb: 0.0,
            total: None,
            views: 0,
            unbalanced_views: 0,
            game: std::marker::PhantomData,
        }
    }

    fn add_player(&mut self) -> Result<()> {
        self.spawned += 1;
        let (number, lines, started) = (self.spawned, self.lines.0.clone(), Instant::now());
        let flags = [
            "play",
            "--bot",
            "--json-entities",
            "--tethered",
            "--bind",
            "127.0.0.1",
            "--party",
            &self.code,
        ];
        let bot = Bot::spawn(
            |command| _ = command.args(flags),
            move |line| _ = lines.send((number, Instant::now(), line)),
        )?;
        let process = Process {
            bot,
            started,
            role: String::new(),
            last_view: None,
            longest_wait: Duration::ZERO,
        };
        self.processes.insert(number, process);
        self.watch_until("a player to start", |party| party.processes[&number].last_view.is_some())
    }

    /// Returns the longest wait between two views at any survivor, in milliseconds.
    fn lose_owner(&mut self, signal: fn(&mut Bot), phase: Duration) -> Result<f64> {
        self.watch_for(Duration::from_secs(1) + phase)?;
        let standbys = self.processes.len().min(3) - 1;
        self.watch_until("the roles to settle", |p| {
            p.with_role("owner").count() == 1 && p.with_role("standby").count() == standbys
        })?;
        for process in self.processes.values_mut() {
            self.peak_rss_mb = self.peak_rss_mb.max(process.bot.peak_rss_mb().unwrap_or(0.0));
            process.longest_wait = Duration::ZERO;
        }
        let owner = self.with_role("owner").next().context("there is no owner")?;
        let mut victim = self.processes.remove(&owner).context("there is no owner")?;
        signal(&mut victim.bot);
        self.watch_for(AFTERMATH)?;
        let now = Instant::now();
        self.watch_until("play to resume", |party| {
            party.processes.values().all(|p| p.last_view > Some(now))
        })?;
        let longest = self.processes.values().map(|process| process.longest_wait).max();
        self.add_player()?;
        Ok(longest.unwrap_or_default().as_secs_f64() * 1e3)
    }

    fn with_role(&self, role: &str) -> impl Iterator<Item = usize> {
        self.processes
            .iter()
            .filter(move |(_, process)| process.role == role)
            .map(|(&number, _)| number)
    }

    fn watch_for(&mut self, span: Duration) -> Result<()> {
        let end = Instant::now() + span;
        self.watch_until("time to pass", |_| Instant::now() >= end)
    }

    fn watch_until(&mut self, what: &str, done: impl Fn(&Self) -> bool) -> Result<()> {
        let start = Instant::now();
        while !done(self) {
            if start.elapsed() > PATIENCE {
                bail!("waited {PATIENCE:?} for {what}");
            }
            if let Ok((number, at, line)) = self.lines.1.recv_timeout(Duration::from_millis(1)) {
                self.note(number, at, serde_json::from_str(&line)?);
            }
        }
        Ok(())
    }

    fn note(&mut self, number: usize, at: Instant, line: Line) {
        let Some(process) = self.processes.get_mut(&number) else { return };
        if let Some(role) = line.role {
            process.role = role;
        }
        if line.event != "view" {
            return;
        }
        match process.last_view.replace(at) {
            Some(last) => process.longest_wait = process.longest_wait.max(at - last),
            None => self.start_ms.push((at - process.started).as_secs_f64() * 1e3),
        }
        let total = G::conserved(&line.entities.unwrap_or_default());
        self.total = self.total.or(total);
        self.views += 1;
        self.unbalanced_views += u64::from(total != self.total);
    }
}
