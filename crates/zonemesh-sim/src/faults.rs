//! Runs a party through faults that are all drawn from one seed.
//!
//! A run has two parts. First the network is bad and machines fail, and only the guarantees are
//! demanded. Then all is mended, and the party must come to one world that makes progress.

use crate::{Bot, Conditions, PlayerNo, Sim, Topology, Violation};
use std::time::Duration;
use zonemesh_core::hosting::Role;
use zonemesh_core::world::Random;

const STORM: Duration = Duration::from_secs(20);
const MAX_LOSS: f32 = 0.3;

/// What happened in one or more runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Nodes that were ended without a word.
    pub crashes: u64,
    /// Cuts of the network, one-way or two-way.
    pub partitions: u64,
    /// Changes of owner within a world.
    pub takeovers: u64,
    /// Players sent across a border of a fleet.
    pub crossings: u64,
    /// Cells that a fleet's balancer gave to other zones.
    pub cells_moved: u64,
    /// Virtual time.
    pub simulated: Duration,
}

impl std::ops::AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.crashes += other.crashes;
        self.partitions += other.partitions;
        self.takeovers += other.takeovers;
        self.crossings += other.crossings;
        self.cells_moved += other.cells_moved;
        self.simulated += other.simulated;
    }
}

/// Runs one seed with a party of `players`, who play by [`Bot::play`].
pub fn run<G: Bot>(seed: u64, players: usize, setup: G::Setup) -> (Report, Result<(), Violation>) {
    let mut random = Random::new(!seed);
    let sim = Sim::<G>::new(seed).with_setup(setup).with_bots();
    let (sim, mesh) = match random.below(10) {
        0..3 => (sim.with_tickets(), None),
        3..5 => (sim, Some(players)),
        5 => (sim.with_routed_multicast(), Some(players + players / 2)),
        _ => (sim, None),
    };
    let mut storm = Storm { sim, random, mesh, report: Report::default() };
    let outcome =
        storm.start(players.max(1)).and_then(|()| storm.rage()).and_then(|()| storm.mend());
    let Storm { sim, report, .. } = storm;
    (Report { takeovers: sim.takeovers(), simulated: sim.elapsed(), ..report }, outcome)
}

struct Storm<G: Bot> {
    sim: Sim<G>,
    random: Random,
    /// On a radio mesh: how many nodes it has, with those that only route.
    mesh: Option<usize>,
    report: Report,
}

/// A share up to `most`, or none at all in a quarter of the draws.
pub(crate) fn share(random: &mut Random, most: f32) -> f32 {
    if random.chance(0.25) { 0.0 } else { random.range(0.0..most) }
}

/// A time up to `most_ms`, short ones being the likelier.
pub(crate) fn span(random: &mut Random, most_ms: f32) -> Duration {
    Duration::from_secs_f32(random.range(0.0..1.0).powi(2) * most_ms / 1000.0)
}

impl<G: Bot> Storm<G> {
    /// Draws a mesh in which each link of a tree is there with this chance, and a few more are.
    fn rewire(&mut self, chance: f32) {
        let Some(nodes) = self.mesh else { return };
        let mut order: Vec<_> = (0..nodes).collect();
        order.sort_by_cached_key(|_| self.random.bits());
        let mut links = Vec::new();
        for (place, &node) in order.iter().enumerate().skip(1) {
            for chance in [chance, 0.2] {
                let other = order[self.random.below(place as u32) as usize];
                links.extend(self.random.chance(chance).then_some((node, other)));
            }
        }
        self.sim.note(format_args!("the mesh has the links {links:?}"));
        self.sim.set_topology(Topology::new(links));
    }

    fn start(&mut self, players: usize) -> Result<(), Violation> {
        self.rewire(1.0);
        let conditions = Conditions {
            loss: share(&mut self.random, MAX_LOSS),
            duplication: share(&mut self.random, 0.2),
            reordering: share(&mut self.random, 0.1),
            burst: 1.0 + share(&mut self.random, 2.0),
            bits_per_s: None,
            delay: span(&mut self.random, 80.0),
            jitter: span(&mut self.random, 40.0),
        };
        self.sim.set_conditions(conditions);
        let (stagger_ms, max_drift) =
            (share(&mut self.random, 600.0), share(&mut self.random, 0.01));
        let equal = self.random.chance(0.2);
        for number in 0..players {
            let weight = match () {
                () if number > 0 && self.random.chance(0.15) => 0,
                () if equal => 50,
                () => 1 + self.random.below(99) as u8,
            };
            self.sim.add_drifting_player(weight, self.random.range(-max_drift..max_drift));
            let wait = span(&mut self.random, stagger_ms);
            self.sim.run_for(wait)?;
        }
        Ok(())
    }

    fn rage(&mut self) -> Result<(), Violation> {
        let calm_ms = self.random.range(500.0..5000.0);
        while self.sim.elapsed() < STORM {
            let wait = span(&mut self.random, calm_ms);
            self.sim.run_for(wait)?;
            self.strike();
        }
        Ok(())
    }

    /// Any player, but a host more often than not: that is where faults matter.
    fn victim(&mut self) -> PlayerNo {
        let role = match self.random.below(5) {
            0 | 1 => Some(Role::Owner),
            2 => Some(Role::Standby),
            _ => None,
        };
        let has_role =
            |&p: &PlayerNo| self.sim.is_running(p) && Some(self.sim.status(p).role) == role;
        let mut choices: Vec<_> = self.sim.players().filter(has_role).collect();
        if choices.is_empty() {
            choices.extend(self.sim.players());
        }
        choices[self.random.below(choices.len() as u32) as usize]
    }

    fn strike(&mut self) {
        let (victim, span) = (self.victim(), span(&mut self.random, 5000.0));
        match self.random.below(16) {
            0..=2 => {
                self.report.crashes += u64::from(self.sim.is_running(victim));
                if self.random.chance(0.3) {
                    self.sim.restart(victim)
                } else {
                    self.sim.crash(victim)
                }
            }
            3..=5 => self.restart_some(0.6),
            6 => self.sim.leave(victim),
            7 => self.sim.pause(victim, span),
            8 => self.sim.sleep(victim, span),
            9 | 10 => {
                self.report.partitions += 1;
                let share = share(&mut self.random, 0.6);
                let side: Vec<_> = self
                    .sim
                    .players()
                    .filter(|&p| p == victim || self.random.chance(share))
                    .collect();
                self.sim.split(&side);
            }
            11 | 12 => {
                self.report.partitions += 1;
                let (deaf, share) = (self.random.chance(0.5), self.random.range(0.2..1.5));
                for other in
                    self.sim.players().filter(|&p| p != victim && self.random.chance(share))
                {
                    if deaf { self.sim.cut(other, victim) } else { self.sim.cut(victim, other) }
                }
            }
            13 if self.mesh.is_some() => {
                self.report.partitions += 1;
                self.rewire(0.8);
            }
            _ => self.sim.heal(),
        }
    }

    fn restart_some(&mut self, share: f32) {
        for player in self.sim.players() {
            if !self.sim.is_running(player) && self.random.chance(share) {
                self.sim.restart(player);
            }
        }
    }

    fn mend(&mut self) -> Result<(), Violation> {
        self.sim.heal();
        self.rewire(1.0);
        self.sim.set_conditions(Conditions::default());
        // A node that is leaving, or whose ticket names only the dead, stops some time from now.
        for second in 1..=30 {
            self.restart_some(1.0);
            if second % 10 == 0 {
                self.sim.strays().into_iter().for_each(|player| self.sim.crash(player));
            }
            self.sim.run_for(Duration::from_secs(1))?;
            if self.all_play() && self.makes_progress()? {
                return Ok(());
            }
        }
        Err(self.sim.no_progress("the party did not settle on a sound network".into()))
    }

    fn all_play(&self) -> bool {
        self.sim.players().all(|player| self.sim.is_running(player)) && self.sim.is_settled()
    }

    /// Whether, within a second, everyone has inputs read and learns of newly confirmed ticks.
    fn makes_progress(&mut self) -> Result<bool, Violation> {
        let progress = |sim: &Sim<G>| -> Vec<_> {
            let seat = |p| sim.world()?.seats().find(|seat| seat.player == sim.node_id(p));
            sim.players()
                .map(|p| (sim.view(p).confirmed(), seat(p).map(|seat| seat.last_input)))
                .collect()
        };
        let before = progress(&self.sim);
        self.sim.run_for(Duration::from_secs(1))?;
        let mut pairs = before.into_iter().zip(progress(&self.sim));
        Ok(self.all_play() && pairs.all(|(before, after)| after.0 > before.0 && after.1 > before.1))
    }
}
