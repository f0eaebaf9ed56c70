//! `zonemesh bench replay`: the owner's CPU and the bytes to players, for a movement trace.
//!
//! Every player decodes and acknowledges, over a round trip of 100 ms unless asked otherwise.
//! Views are compared with the trace itself, not with the owner's world.

use super::puppets::{FIRST_TICK, Puppets, Script};
use super::trace::{Kind, Row, Trace};
use super::truth::{Tally, Truth};
use super::{quantile, rounded};
use crate::BadInput;
use crate::args::ReplayArgs;
use crate::children::peak_rss_mb;
use crate::output::print_json;
use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;
use zonemesh::sim::{Conditions, PlayerNo, Profile, Rig};
use zonemesh::{Game, Random};

const SETTLE_TICKS: u32 = 200;
/// Players whose views are checked in each tick; they take turns.
const SAMPLED: usize = 16;
const TICK_MS: f64 = 1000.0 / Puppets::TICK_HZ as f64;

struct Replay<'a> {
    args: &'a ReplayArgs,
    rig: Rig<Puppets>,
    random: Random,
    /// The players of the lives that have begun to connect.
    players: BTreeMap<u32, PlayerNo>,
    truth: Truth,
}

#[derive(Default)]
struct Measures {
    server_ms: Vec<f64>,
    players_ms: f64,
    player_ticks: u64,
    fresh: Tally,
}

pub fn run(args: &ReplayArgs) -> Result<()> {
    let unusable = |error| BadInput(format!("{}: {error:#}", args.trace.display()));
    let Trace { rows, players } = Trace::load(&args.trace).map_err(unusable)?;
    Script::install(&rows, None);
    let rig = Rig::new(args.seed, ())?;
    let mut replay = Replay {
        args,
        rig,
        random: Random::new(args.seed),
        players: BTreeMap::new(),
        truth: Truth::default(),
    };

    let Measures { server_ms, players_ms, player_ticks, fresh } = replay.play(&rows);
    let (down, up) = replay.rig.take_traffic();
    (0..SETTLE_TICKS).for_each(|_| replay.rig.step());
    let mut check = Tally { wrong: fresh.wrong, ..Tally::default() };
    replay.judge(usize::MAX, true, &mut check);

    let rate = |total: u64| total as f64 * f64::from(Puppets::TICK_HZ) / player_ticks.max(1) as f64;
    let ok = check.exact == check.needed && check.wrong == 0;
    let staleness = |share| quantile(&fresh.near_staleness, share) * TICK_MS;
    print_json(&json!({
        "peer": "zonemesh",
        "loss": rounded(args.loss.into(), 4),
        "clients": players,
        "server_ms_per_tick": {
            "mean": rounded(server_ms.iter().sum::<f64>() / server_ms.len() as f64, 4),
            "p99": rounded(quantile(&server_ms, 0.99), 4),
        },
        "client_ms_per_tick": rounded(players_ms / player_ticks.max(1) as f64, 4),
        "down_bytes_per_client_s": rate(down.bytes).round() as u64,
        "up_bytes_per_client_s": rate(up.bytes).round() as u64,
        "down_datagrams_per_client_s": rounded(rate(down.datagrams), 1),
        "peak_rss_mb": peak_rss_mb(std::process::id()),
        "fresh": rounded(fresh.exact as f64 / fresh.needed as f64, 4),
        "near_stale_ms": {"p99": staleness(0.99), "max": staleness(1.0)},
        "check": {"ok": ok, "needed": check.needed, "exact": check.exact, "wrong": check.wrong},
    }))?;
    ensure!(ok, "some views differ from the trace");
    Ok(())
}

impl Replay<'_> {
    fn play(&mut self, rows: &[Row]) -> Measures {
        let ticks = rows.last().map_or(0, |row| row.tick + 1);
        // A trace too short to warm up in is measured whole.
        let warm_up = if ticks > self.args.warm_up { self.args.warm_up } else { 0 };
        let rows_of = |tick| {
            &rows[rows.partition_point(|r| r.tick < tick)..rows.partition_point(|r| r.tick <= tick)]
        };
        let lead = FIRST_TICK as u32 - 1;
        for tick in 0..lead {
            self.rig.run_owner();
            self.connect(rows_of(tick));
            self.rig.run_players();
        }
        let mut measures = Measures::default();
        for tick in 0..ticks {
            if tick == warm_up {
                self.rig.take_traffic();
                measures = Measures {
                    fresh: Tally { near_staleness: Vec::new(), ..measures.fresh },
                    ..Measures::default()
                };
            }
            self.truth.advance(tick, rows_of(tick));
            let ended = rows_of(tick).iter().filter(|row| row.state.health == 0);
            ended
                .filter_map(|row| self.players.remove(&row.life))
                .for_each(|player| self.rig.leave(player));
            measures.server_ms.push(cpu_ms(|| self.rig.run_owner()));
            self.connect(rows_of(tick + lead));
            measures.players_ms += cpu_ms(|| self.rig.run_players());
            measures.player_ticks +=
                self.players.keys().filter(|&&life| self.truth.is_alive(life)).count() as u64;
            self.judge(SAMPLED, false, &mut measures.fresh);
        }
        measures
    }

    fn connect(&mut self, rows: &[Row]) {
        let &ReplayArgs { loss, burst, jitter_ms, max_round_trip_ms, kbit, .. } = self.args;
        for row in rows.iter().filter(|row| row.state.kind == Kind::Player && row.state.health > 0)
        {
            self.players.entry(row.life).or_insert_with(|| {
                let mut profile = Profile::default();
                profile.bring(&row.life);
                let player = self.rig.join(profile);
                // Delays count in whole ticks, so each way is drawn up to the next whole one.
                let delay =
                    Duration::from_millis(self.random.below(max_round_trip_ms / 2 - 1).into());
                let delay =
                    delay - Duration::from_millis(delay.as_millis() as u64 % TICK_MS as u64);
                let (jitter, bits_per_s) =
                    (Duration::from_millis(jitter_ms.into()), kbit.map(|kbit| kbit * 1000));
                self.rig.set_link(
                    player,
                    Conditions { loss, burst, delay, jitter, bits_per_s, ..Conditions::default() },
                );
                player
            });
        }
    }

    /// Compares the views of about `most` players with the trace.
    fn judge(&mut self, most: usize, settled: bool, tally: &mut Tally) {
        self.truth.learn_ids(self.rig.world());
        let (tick, stride) = (self.rig.world().tick().0, self.players.len().div_ceil(most).max(1));
        for (&life, &player) in self.players.iter().skip(tick as usize % stride).step_by(stride) {
            let view = self.rig.view(player);
            self.truth.judge(
                life,
                &view,
                settled || (view.tick() == tick && view.is_complete()),
                tally,
            );
        }
        self.players.values().for_each(|&player| drop(self.rig.take_gone(player)));
    }
}

fn cpu_ms(work: impl FnOnce()) -> f64 {
    let start = ProcessTime::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}
