//! `zonemesh bench fleet`: the gaps that bots see between views while real servers are killed,
//! drained and started again.
//!
//! A view's time is when the bots' loop finds it, which is every two milliseconds.

use super::processes::{PATIENCE, start, wait_for, world};
use super::serve::{Metrics, gather};
use super::{quantile, rounded};
use crate::Playable;
use crate::children::Bot;
use crate::output::{print_json, print_words};
use crate::session::drive_bot;
use crate::troupe::Troupe;
use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(2);
const AFTERMATH: Duration = Duration::from_millis(1200);
const RECOVERY: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Args {
    /// Server processes
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(2..=16))]
    servers: u8,
    /// Bots
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u16).range(1..))]
    players: u16,
    /// How often a server gets SIGKILL, and how often SIGTERM
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..))]
    kills: u16,
    /// A new PostgreSQL database to use [default: a SQLite file]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Flags for `serve`, such as the game's own
    #[arg(last = true, value_name = "FLAGS")]
    world: Vec<String>,
}

/// A bot's last view.
#[derive(Clone)]
struct Sighting {
    at: Instant,
    tick: u64,
    epoch: u32,
}

/// What one bot saw in one spell.
#[derive(Clone, Default)]
struct Spell {
    longest_ms: f64,
    /// The waits that ended in a view from another epoch.
    switches_ms: Vec<f64>,
    /// Ticks that it had no view of, while its owner stayed the same.
    missed: u64,
}

struct Trial<G: Playable> {
    flags: Vec<String>,
    /// Each with its `ready` event.
    servers: Vec<(Bot, Value)>,
    troupe: Troupe<G>,
    last: Vec<Option<Sighting>>,
    samples: BTreeMap<&'static str, Vec<f64>>,
}

fn start_server(flags: &[String]) -> Result<(Bot, std::sync::mpsc::Receiver<Value>)> {
    start(&flags.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn run<G: Playable>(args: &Args, json: bool) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().to_string_lossy();
    let store = args.store.clone().unwrap_or(format!("{path}/world.db"));
    let flags =
        [&["serve", "--data-dir", &path, "--store", &store][..], &world::<G>(&args.world)].concat();
    let flags: Vec<String> = flags.into_iter().map(String::from).collect();
    let ready =
        |(process, lines)| Ok((process, wait_for(&lines, |line| line["event"] == "ready")?));
    let servers: Vec<_> =
        (0..args.servers).map(|_| start_server(&flags).and_then(ready)).collect::<Result<_>>()?;
    let troupe = gather::<G>(&servers[0].1, args.players.into())?;
    let mut trial = Trial {
        flags,
        servers,
        troupe,
        last: vec![None; args.players.into()],
        samples: BTreeMap::new(),
    };

    trial.watch(AFTERMATH)?;
    let crossings = trial.watch(5 * RECOVERY)?.into_iter().flat_map(|spell| spell.switches_ms);
    trial.samples.insert("crossing_gap_ms", crossings.collect());
    let counted =
        trial.servers.iter().map(|(_, ready)| Ok(Metrics::of(ready)?.get("cells_moved_total")));
    let cells_moved = counted.sum::<Result<f64>>()?;
    for round in 0..2 * usize::from(args.kills) {
        trial.replace(round % trial.servers.len(), round < args.kills.into())?;
    }
    let Trial { troupe, mut servers, samples, .. } = trial;
    drop(troupe);
    servers.iter_mut().for_each(|(process, _)| process.terminate());
    let deadline = Instant::now() + PATIENCE;
    while !servers.iter_mut().all(|(process, _)| process.has_ended()) {
        ensure!(Instant::now() < deadline, "a server did not drain");
        std::thread::sleep(POLL);
    }
    let shown = std::process::Command::new(std::env::current_exe()?)
        .args(["store", "--json", "--data-dir", &path, "--store", &store])
        .output()?;
    let saved: Value =
        serde_json::from_slice(&shown.stdout).context("the store can't be opened")?;
    report(&samples, json!({"cells_moved": cells_moved, "conserved": saved["conserved"]}), json)
}

fn report(samples: &BTreeMap<&str, Vec<f64>>, mut summary: Value, json: bool) -> Result<()> {
    let mut lines = vec![format!("{:26}{:>8}{:>8}{:>8}{:>8}", "", "count", "median", "p99", "max")];
    for (name, values) in samples {
        let [median, p99, max] = [0.5, 0.99, 1.0].map(|share| rounded(quantile(values, share), 0));
        summary[*name] = json!({"count": values.len(), "median": median, "p99": p99, "max": max});
        lines.push(format!("{name:26}{:>8}{median:>8}{p99:>8}{max:>8}", values.len()));
    }
    lines.push(format!("The saved world adds up to {}.", summary["conserved"]));
    Ok(if json { print_json(&summary) } else { print_words(&lines.join("\n")) }?)
}

impl<G: Playable> Trial<G> {
    fn watch(&mut self, span: Duration) -> Result<Vec<Spell>> {
        let (started, mut spells) = (Instant::now(), vec![Spell::default(); self.last.len()]);
        while started.elapsed() < span {
            self.troupe.step(|number, node, view, random| {
                let (now, spell) = (
                    Sighting { at: Instant::now(), tick: view.tick(), epoch: view.epoch() },
                    &mut spells[number],
                );
                if let Some(last) = self.last[number].replace(now.clone()) {
                    let wait_ms = (now.at - last.at).as_secs_f64() * 1e3;
                    spell.longest_ms = spell.longest_ms.max(wait_ms);
                    match now.epoch == last.epoch {
                        true => spell.missed += now.tick.saturating_sub(last.tick + 1),
                        false => spell.switches_ms.push(wait_ms),
                    }
                }
                drive_bot(node, view, random);
            })?;
            std::thread::sleep(POLL);
        }
        for (spell, last) in spells.iter_mut().zip(self.last.iter().flatten()) {
            spell.longest_ms = spell.longest_ms.max(last.at.elapsed().as_secs_f64() * 1e3);
        }
        Ok(spells)
    }

    /// Ends a server, notes what the bots see, and starts it again.
    fn replace(&mut self, number: usize, is_killed: bool) -> Result<()> {
        let (process, ready) = &mut self.servers[number];
        let is_its = |node: &zonemesh::Node<G>| {
            node.status().owner.is_some_and(|owner| ready["node"] == owner.node.to_string())
        };
        let are_its: Vec<_> = self.troupe.nodes().map(is_its).collect();
        if is_killed {
            process.kill()
        } else {
            process.terminate()
        }
        for (spell, is_its) in self.watch(AFTERMATH)?.into_iter().zip(are_its) {
            let mut note = |name, value| self.samples.entry(name).or_default().push(value);
            match (is_killed, is_its) {
                (true, true) => note("kill_gap_ms", spell.longest_ms),
                (false, true) => note("drain_gap_ms", spell.longest_ms),
                (true, false) if spell.switches_ms.is_empty() => {
                    note("others_gap_ms", spell.longest_ms);
                    note("others_missed_views", spell.missed as f64);
                }
                _ => {}
            }
        }
        let deadline = Instant::now() + PATIENCE;
        while !self.servers[number].0.has_ended() {
            ensure!(Instant::now() < deadline, "a server did not drain");
            self.watch(POLL)?;
        }
        let (process, lines) = start_server(&self.flags)?;
        let switches = self.watch(RECOVERY)?.into_iter().flat_map(|spell| spell.switches_ms);
        self.samples.entry("rebalancing_gap_ms").or_default().extend(switches);
        self.servers[number] = (process, wait_for(&lines, |line| line["event"] == "ready")?);
        ensure!(self.troupe.playing()? == self.last.len(), "not all bots went on playing");
        Ok(())
    }
}
