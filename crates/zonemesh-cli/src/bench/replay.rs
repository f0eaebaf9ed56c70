//! `zonemesh bench replay`: the owner's CPU and the bytes to players, for a movement trace.
//!
//! Every player decodes and acknowledges, over a round trip of 100 ms. Views are compared with
//! the trace itself, not with the owner's world.

use super::puppets::{Actor, FIRST_TICK, Puppets, Script};
use super::trace::{Kind, Row, State, Trace};
use super::{quantile, rounded};
use crate::BadInput;
use crate::args::ReplayArgs;
use crate::children::peak_rss_mb;
use crate::output::print_json;
use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use rustc_hash::FxHashMap;
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;
use zonemesh::sim::{Conditions, PlayerNo, Profile, Rig};
use zonemesh::{EntityId, Game};

const WARM_UP_TICKS: u32 = 20;
const SETTLE_TICKS: u32 = 100;
/// Players whose views are checked in each tick; they take turns.
const SAMPLED: usize = 16;
/// A player must hold all within the first of these, and nothing beyond the second.
const NEEDED_CM: i64 = 10_000;
const ALLOWED_CM: i64 = 15_000;

#[derive(Default)]
struct Tally {
    needed: u64,
    exact: u64,
    wrong: u64,
}

struct Replay {
    rig: Rig<Puppets>,
    /// The players of the lives that have begun to connect.
    players: BTreeMap<u32, PlayerNo>,
    truth: FxHashMap<u32, State>,
    lives: FxHashMap<EntityId, u32>,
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
    let mut rig = Rig::new(args.seed, Script(rows.clone()))?;
    let (delay, jitter) = (Duration::ZERO, Duration::ZERO);
    rig.set_conditions(Conditions { loss: args.loss, delay, jitter, ..Conditions::default() });
    let mut replay = Replay {
        rig,
        players: BTreeMap::new(),
        truth: Default::default(),
        lives: Default::default(),
    };

    let Measures { server_ms, players_ms, player_ticks, fresh } = replay.play(&rows);
    let (down, up) = replay.rig.take_traffic();
    (0..SETTLE_TICKS).for_each(|_| replay.rig.step());
    let mut check = Tally { wrong: fresh.wrong, ..Tally::default() };
    replay.audit(usize::MAX, true, &mut check);

    let rate = |total: u64| total as f64 * f64::from(Puppets::TICK_HZ) / player_ticks.max(1) as f64;
    let ok = check.exact == check.needed && check.wrong == 0;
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
        "check": {"ok": ok, "needed": check.needed, "exact": check.exact, "wrong": check.wrong},
    }))?;
    ensure!(ok, "some views differ from the trace");
    Ok(())
}

impl Replay {
    fn play(&mut self, rows: &[Row]) -> Measures {
        let ticks = rows.last().map_or(0, |row| row.tick + 1);
        // A trace too short to warm up in is measured whole.
        let warm_up = if ticks > WARM_UP_TICKS { WARM_UP_TICKS } else { 0 };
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
                measures = Measures { fresh: measures.fresh, ..Measures::default() };
            }
            self.follow_truth(rows_of(tick));
            measures.server_ms.push(cpu_ms(|| self.rig.run_owner()));
            self.connect(rows_of(tick + lead));
            measures.players_ms += cpu_ms(|| self.rig.run_players());
            measures.player_ticks +=
                self.players.keys().filter(|life| self.truth.contains_key(life)).count() as u64;
            self.audit(SAMPLED, false, &mut measures.fresh);
        }
        measures
    }

    fn connect(&mut self, rows: &[Row]) {
        for row in rows.iter().filter(|row| row.state.kind == Kind::Player && row.state.health > 0)
        {
            self.players.entry(row.life).or_insert_with(|| {
                let mut profile = Profile::default();
                profile.bring(&row.life);
                self.rig.join(profile)
            });
        }
    }

    fn follow_truth(&mut self, rows: &[Row]) {
        for row in rows {
            if row.state.health > 0 {
                self.truth.insert(row.life, row.state);
            } else {
                self.truth.remove(&row.life);
                self.players
                    .remove(&row.life)
                    .into_iter()
                    .for_each(|player| self.rig.leave(player));
            }
        }
    }

    /// Compares the views of about `most` players with the trace. A view of an older tick holds
    /// nothing wrong, only late, unless the trace has `settled`.
    fn audit(&mut self, most: usize, settled: bool, tally: &mut Tally) {
        let world = self.rig.world();
        let puppet = |actor: &Actor| {
            if let Actor::Puppet(puppet) = actor { Some(puppet.clone()) } else { None }
        };
        self.lives
            .extend(world.entities().filter_map(|(id, actor)| Some((id, puppet(actor)?.life))));
        let (tick, stride) = (world.tick().0, self.players.len().div_ceil(most).max(1));
        for (life, &player) in self.players.iter().skip(tick as usize % stride).step_by(stride) {
            let Some(eye) = self.truth.get(life) else { continue };
            let is_within = |state: &State, cm: i64| {
                i64::from(state.x_cm - eye.x_cm).pow(2) + i64::from(state.y_cm - eye.y_cm).pow(2)
                    <= cm * cm
            };
            tally.needed +=
                self.truth.values().filter(|state| is_within(state, NEEDED_CM)).count() as u64;
            let view = self.rig.view(player);
            for (id, held) in
                view.entities().filter_map(|(id, actor)| Some((id, puppet(actor)?.state())))
            {
                let is_true =
                    self.lives.get(&id).and_then(|life| self.truth.get(life)) == Some(&held);
                tally.exact += u64::from(is_true && is_within(&held, NEEDED_CM));
                tally.wrong += u64::from(
                    (settled || view.tick() == tick) && !(is_true && is_within(&held, ALLOWED_CM)),
                );
            }
        }
        self.players.values().for_each(|&player| drop(self.rig.take_gone(player)));
    }
}

fn cpu_ms(work: impl FnOnce()) -> f64 {
    let start = ProcessTime::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}
