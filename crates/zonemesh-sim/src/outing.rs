//! Runs a whole game on a moving radio mesh, and measures what it costs and how it plays.

use crate::mobility::Scenario;
use crate::{Airtime, Bot, PlayerNo, Sim, Topology, Violation};
use std::time::Duration;
use zonemesh_core::hosting::Role;
use zonemesh_core::hosting::party::MeshSettings;
use zonemesh_core::world::Random;

/// Nodes move, and are looked at, this often.
const STEP: Duration = Duration::from_millis(100);
/// Players start within this time.
const START: Duration = Duration::from_secs(5);
/// The start is left out of the figures.
pub const WARM_UP: Duration = Duration::from_secs(15);

/// Where and how a game is played.
#[derive(Clone, Copy, Debug)]
pub struct Outing {
    /// The nodes and their movement.
    pub scenario: Scenario,
    /// How long it is measured for, after the warm-up.
    pub duration: Duration,
    /// The share of transmissions that a receiver misses.
    pub loss: f32,
    /// Every player's settings.
    pub settings: MeshSettings,
}

/// What happened in one or more runs, after the warm-up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Report {
    /// Virtual time.
    pub measured: Duration,
    /// What was sent.
    pub airtime: Airtime,
    /// The time in which there was one owner and everyone played, and the bytes that it sent then.
    pub whole: (Duration, u64),
    /// Looks at one player, ten a second, and those in which it had a new view.
    pub looks: u64,
    /// See `looks`.
    pub fresh_looks: u64,
    /// How often an owner appeared, and how often one went with no successor.
    pub splits: u64,
    /// See `splits`.
    pub merges: u64,
    /// Changes from one gateway to another, or to or from none, under the same owner.
    pub handoffs: u64,
}

impl std::ops::AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.measured += other.measured;
        self.airtime.transmissions += other.airtime.transmissions;
        self.airtime.on_air += other.airtime.on_air;
        self.airtime.owner_bytes += other.airtime.owner_bytes;
        self.whole = (self.whole.0 + other.whole.0, self.whole.1 + other.whole.1);
        self.looks += other.looks;
        self.fresh_looks += other.fresh_looks;
        self.splits += other.splits;
        self.merges += other.merges;
        self.handoffs += other.handoffs;
    }
}

/// One player at one look.
#[derive(Clone, Copy, Default)]
struct Look {
    is_owner: bool,
    epoch: u32,
    tick: u64,
    gateway: Option<PlayerNo>,
}

impl Outing {
    /// Runs one seed, checking the party's guarantees after every step.
    pub fn run<G: Bot>(&self, seed: u64, setup: G::Setup) -> Result<Report, Violation> {
        let (scenario, mut random) = (self.scenario, Random::new(!seed));
        let end = WARM_UP + self.duration;
        let movement = scenario.movement(seed, end);
        let mut sim =
            Sim::<G>::new(seed).with_setup(setup).with_bots().with_mesh_settings(self.settings);
        sim.set_radio_loss(self.loss);
        let mut starts = Vec::new();
        for _ in 0..scenario.players {
            let player = sim.add_player(random.below(100) as u8);
            sim.crash(player);
            starts.push((START.mul_f32(random.range(0.0..1.0)), player));
        }

        let (mut report, mut before) = (Report::default(), Vec::new());
        while sim.elapsed() < end {
            let now = sim.elapsed();
            sim.set_topology(Topology::in_range(&movement.positions(now), scenario.range_m));
            starts.extract_if(.., |(at, _)| *at <= now).for_each(|(_, player)| sim.restart(player));
            sim.run_for(STEP)?;
            let looks: Vec<_> = sim.players().map(|player| look(&sim, player)).collect();
            let airtime = sim.take_airtime();
            if now >= WARM_UP {
                let step = compare(&before, &looks);
                let is_whole = sim.owner().is_some() && step.fresh_looks == step.looks;
                let whole = if is_whole { (STEP, airtime.owner_bytes) } else { Default::default() };
                report += Report { measured: STEP, airtime, whole, ..step };
            }
            before = looks;
        }
        Ok(report)
    }
}

fn look<G: Bot>(sim: &Sim<G>, player: PlayerNo) -> Look {
    let (view, is_owner) = (sim.view(player), sim.status(player).role == Role::Owner);
    Look { is_owner, epoch: view.epoch(), tick: view.tick(), gateway: sim.gateway_of(player) }
}

fn compare(before: &[Look], now: &[Look]) -> Report {
    let count = |is: fn(&Look, &Look) -> bool| {
        before.iter().zip(now).filter(|(before, now)| is(before, now)).count() as u64
    };
    let owners = (count(|before, _| before.is_owner), count(|_, now| now.is_owner));
    Report {
        looks: now.len() as u64,
        fresh_looks: count(|before, now| (before.epoch, before.tick) != (now.epoch, now.tick)),
        splits: owners.1.saturating_sub(owners.0),
        merges: owners.0.saturating_sub(owners.1),
        handoffs: count(|before, now| before.epoch == now.epoch && before.gateway != now.gateway),
        ..Report::default()
    }
}
