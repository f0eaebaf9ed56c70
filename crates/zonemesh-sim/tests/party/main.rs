//! The party's behaviour, in virtual time. Every step of every test is also checked against the
//! guarantees.

extern crate zonemesh_core as zonemesh;

mod clocks;
mod faults;
mod herd;
mod joining;
mod leaving;
mod mesh;
mod mishaps;
mod splits;
mod takeover;
mod tokens;
mod trees;

use std::time::Duration;
use tokens::{Avatar, Kind, Tokens};
use zonemesh_sim::{PlayerNo, Sim, Violation};

type Outcome = Result<(), Violation>;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Players of these weights, who start together and have been playing for two seconds.
fn party<const N: usize>(seed: u64, weights: [u8; N]) -> (Sim<Tokens>, [PlayerNo; N]) {
    gather(Sim::new(seed).with_bots(), weights)
}

fn gather<const N: usize>(mut sim: Sim<Tokens>, weights: [u8; N]) -> (Sim<Tokens>, [PlayerNo; N]) {
    let players = weights.map(|weight| sim.add_player(weight));
    sim.settle().unwrap();
    sim.run_for(ms(2000)).unwrap();
    (sim, players)
}

fn avatar(sim: &Sim<Tokens>, player: PlayerNo) -> &Avatar {
    sim.view(player).avatar().and_then(|thing| thing.avatar()).expect("an avatar")
}

fn count(sim: &Sim<Tokens>, kind: &Kind) -> usize {
    sim.world().expect("one world").entities().filter(|(_, thing)| thing.kind == *kind).count()
}

fn graves(sim: &Sim<Tokens>, player: PlayerNo) -> usize {
    count(sim, &Kind::Grave(format!("player {}", player.0)))
}

/// The owner, then the standbys in order of succession, as `player` knows them.
fn hosts(sim: &Sim<Tokens>, player: PlayerNo) -> Vec<PlayerNo> {
    let status = sim.status(player);
    let number = |node| sim.players().find(|&player| sim.node_id(player) == node);
    status.owner.iter().chain(&status.standbys).filter_map(|member| number(member.node)).collect()
}

/// Lets `span` pass, and returns the longest that any of `players` waited for a fresh view.
fn longest_wait(sim: &mut Sim<Tokens>, players: &[PlayerNo], span: Duration) -> Duration {
    let seen = |sim: &Sim<Tokens>, player| (sim.view(player).epoch(), sim.view(player).tick());
    let mut last: Vec<_> =
        players.iter().map(|&player| (seen(sim, player), sim.elapsed())).collect();
    let mut longest = Duration::ZERO;
    for _ in 0..span.as_millis() {
        sim.run_for(ms(1)).unwrap();
        for (&player, last) in players.iter().zip(&mut last) {
            longest = longest.max(sim.elapsed() - last.1);
            if seen(sim, player) != last.0 {
                *last = (seen(sim, player), sim.elapsed());
            }
        }
    }
    longest
}
