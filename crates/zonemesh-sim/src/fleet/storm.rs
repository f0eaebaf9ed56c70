//! Runs a fleet through faults that are all drawn from one seed, as [`faults`](crate::faults) does
//! a party.

use super::{Fleet, MachineNo};
use crate::faults::{Report, share, span};
use crate::{Bot, Conditions, Violation};
use std::time::Duration;
use zonemesh_core::hosting::fleet::{LEASE, ServerNotice, Strategy};
use zonemesh_core::hosting::{Failure, Phase};
use zonemesh_core::world::{Profile, Random, Refusal};

const STORM: Duration = Duration::from_secs(20);
const MAX_SERVERS: usize = 6;

/// Runs one seed with up to six servers and with `players`, who play by [`Bot::play`].
pub fn storm<G: Bot>(
    seed: u64,
    players: usize,
    setup: G::Setup,
) -> (Report, Result<(), Violation>) {
    let mut random = Random::new(!seed);
    let strategy = Strategy::ALL.get(random.below(16) as usize).map(|named| named.0);
    let fleet = Fleet::<G>::new(seed).with_setup(setup).with_strategy(strategy.unwrap_or_default());
    let mut storm = Storm { fleet: fleet.with_bots(), random, report: Report::default() };
    let outcome = storm.start(players).and_then(|()| storm.rage()).and_then(|()| storm.mend());
    storm.fleet.servers().for_each(|server| storm.count(server));
    (Report { simulated: storm.fleet.elapsed(), ..storm.report }, outcome)
}

struct Storm<G: Bot> {
    fleet: Fleet<G>,
    random: Random,
    report: Report,
}

impl<G: Bot> Storm<G> {
    fn conditions(&mut self, scale: f32) -> Conditions {
        let random = &mut self.random;
        Conditions {
            loss: share(random, 0.2 * scale),
            duplication: share(random, 0.2),
            reordering: share(random, 0.1 * scale),
            burst: 1.0 + share(random, 2.0),
            bits_per_s: None,
            delay: span(random, 80.0 * scale),
            jitter: span(random, 40.0 * scale),
        }
    }

    fn wait(&mut self, most_ms: f32) -> Result<(), Violation> {
        self.fleet.run_for(span(&mut self.random, most_ms))
    }

    fn add_server(&mut self) {
        self.fleet.servers.push(MachineNo(self.fleet.machines.len()));
        self.fleet.add(None, self.random.range(-0.002..0.002));
    }

    fn start(&mut self, players: usize) -> Result<(), Violation> {
        let (outside, inside) = (self.conditions(1.0), self.conditions(0.3));
        self.fleet.set_conditions(outside, inside);
        self.fleet.store_delay += span(&mut self.random, 60.0);
        for _ in 0..=self.random.below(4) {
            self.add_server();
            self.wait(300.0)?;
        }
        for number in 0..players {
            let mut profile = Profile::default();
            profile.set_name(format!("player {number}"));
            if self.random.chance(0.7) {
                profile.set_lasting();
            }
            self.fleet.add(Some(profile), self.random.range(-0.005..0.005));
            self.wait(300.0)?;
        }
        Ok(())
    }

    fn rage(&mut self) -> Result<(), Violation> {
        let calm_ms = self.random.range(1000.0..6000.0);
        while self.fleet.elapsed() < STORM {
            self.wait(calm_ms)?;
            self.strike()?;
            self.check_players()?;
        }
        Ok(())
    }

    /// No fault is a reason to turn a player away.
    fn check_players(&self) -> Result<(), Violation> {
        let refusal = |player| match &self.fleet.status(player).phase {
            Phase::Failed(Failure::Unreachable | Failure::Refused(Refusal::Full { .. })) => None,
            Phase::Failed(failure) => Some(format!("player {} failed: {failure}", player.0)),
            _ => None,
        };
        self.fleet
            .players()
            .find_map(refusal)
            .map_or(Ok(()), |why| Err(self.fleet.no_progress(why)))
    }

    fn pick(&mut self, choices: &[MachineNo]) -> Option<MachineNo> {
        choices.get(self.random.below(choices.len() as u32) as usize).copied()
    }

    /// Adds what a server has done since this was last called for it.
    fn count(&mut self, server: MachineNo) {
        if let Some(report) = self.fleet.report(server) {
            self.report.takeovers += report.takeovers;
            self.report.crossings += report.crossings;
            self.report.cells_moved += report.cells_moved;
        }
    }

    fn crash(&mut self, server: MachineNo) {
        self.count(server);
        self.report.crashes += u64::from(self.fleet.is_running(server));
        if self.random.chance(0.3) { self.fleet.restart(server) } else { self.fleet.crash(server) }
    }

    /// Waits a while for cells to move or a player to cross, and a little longer.
    fn await_upheaval(&mut self, is_for_cells: bool) -> Result<(), Violation> {
        let crossings = |fleet: &Fleet<G>| -> Vec<_> {
            fleet
                .servers()
                .map(|server| fleet.report(server).map(|report| report.crossings))
                .collect()
        };
        let before = crossings(&self.fleet);
        self.fleet.servers().for_each(|server| drop(self.fleet.take_notices(server)));
        for _ in 0..150 {
            self.fleet.run_for(Duration::from_millis(20))?;
            let mut notices =
                self.fleet.servers().flat_map(|server| self.fleet.take_notices(server));
            let has_moved = notices.any(|notice| matches!(notice, ServerNotice::Balanced { .. }));
            if if is_for_cells { has_moved } else { crossings(&self.fleet) != before } {
                break;
            }
        }
        self.wait(if is_for_cells { 400.0 } else { 80.0 })
    }

    fn strike(&mut self) -> Result<(), Violation> {
        let (servers, players): (Vec<_>, Vec<_>) =
            (self.fleet.servers().collect(), self.fleet.players().collect());
        let Some(server) = self.pick(&servers) else { return Ok(()) };
        let (player, span) =
            (self.pick(&players).unwrap_or(server), span(&mut self.random, 5000.0));
        match self.random.below(26) {
            0 | 1 => self.crash(server),
            kind @ 2..=6 => {
                // A server that comes splits the world, and one that goes merges it.
                match kind {
                    2 if servers.len() < MAX_SERVERS => self.add_server(),
                    3 => self.pick(&servers).into_iter().for_each(|other| self.fleet.leave(other)),
                    _ => {}
                }
                self.await_upheaval(kind < 4)?;
                self.crash(server);
            }
            7..=10 => self.restart_some(0.7),
            11 => self.fleet.leave(server),
            12 | 13 => self.fleet.pause(server, span),
            14 if self.random.chance(0.15) => {
                self.fleet.pause(server, LEASE + Duration::from_secs(5));
                self.fleet.run_for(LEASE + Duration::from_secs(6))?;
            }
            15 => self.fleet.leave(player),
            16 if player != server => self.fleet.restart(player),
            17 if player != server => self.fleet.crash(player),
            18 => self.fleet.cut_from_store(server),
            19 => servers.iter().for_each(|&server| self.fleet.cut_from_store(server)),
            20 | 21 => self.partition(server, &servers, &players),
            _ => self.fleet.heal(),
        }
        Ok(())
    }

    fn partition(&mut self, server: MachineNo, servers: &[MachineNo], players: &[MachineNo]) {
        self.report.partitions += 1;
        let (ways, share) = (self.random.below(4), self.random.range(0.3..1.5));
        let players = if self.random.chance(0.5) { players } else { &[] };
        for &other in servers.iter().chain(players).filter(|&&other| other != server) {
            if self.random.chance(share) {
                (ways != 0).then(|| self.fleet.cut(server, other));
                (ways != 1).then(|| self.fleet.cut(other, server));
            }
        }
    }

    fn restart_some(&mut self, share: f32) {
        for no in self.fleet.servers().chain(self.fleet.players().collect::<Vec<_>>()) {
            if !self.fleet.is_running(no) && self.random.chance(share) {
                self.fleet.restart(no);
            }
        }
    }

    fn mend(&mut self) -> Result<(), Violation> {
        self.fleet.heal();
        self.fleet.set_conditions(Conditions::default(), Conditions::default());
        // A server that is draining may take 25 seconds to stop.
        for _ in 0..40 {
            self.check_players()?;
            self.restart_some(1.0);
            self.fleet.run_for(Duration::from_secs(1))?;
            if self.all_run() && self.makes_progress()? {
                return Ok(());
            }
        }
        Err(self.fleet.no_progress("the fleet did not settle on a sound network".into()))
    }

    fn all_run(&self) -> bool {
        self.fleet.machines.iter().all(|machine| machine.program.is_some())
            && self.fleet.is_settled()
    }

    /// Whether everyone has inputs read and learns of newly confirmed ticks, and a cut is completed.
    fn makes_progress(&mut self) -> Result<bool, Violation> {
        let progress = |fleet: &Fleet<G>| -> Vec<_> {
            let seats = || fleet.zones().flat_map(|(.., world)| world.seats());
            let read = |player| {
                seats()
                    .find(|seat| seat.player == fleet.node_id(player))
                    .map(|seat| seat.last_input)
            };
            let cut = fleet.store.directory.cut.as_ref().map(|cut| cut.number);
            let players = fleet
                .players()
                .flat_map(|player| [Some(fleet.view(player).confirmed()), read(player)]);
            players.chain([cut]).collect()
        };
        let before = progress(&self.fleet);
        self.fleet.run_for(Duration::from_millis(2500))?;
        Ok(self.all_run()
            && before.into_iter().zip(progress(&self.fleet)).all(|(before, after)| after > before))
    }
}
