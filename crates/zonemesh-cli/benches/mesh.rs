//! Times the longest wait for a fresh view at the players whom a handoff, or a gateway's crash,
//! affects. It runs real processes on the babeld mesh of the system test, so it needs root.
//!
//! `cargo bench -p zonemesh-cli --bench mesh [-- ROUNDS]`

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/mesh/air.rs"]
mod air;
#[path = "../tests/common/mod.rs"]
mod common;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/mesh/yard.rs"]
mod yard;

use air::{BEACON_PORT, mac};
use common::wait_until;
use std::time::{Duration, Instant};
use yard::{DEX, ESME, FINN, GUS, HANA, Yard};

/// Waits count for this long on each side of a change.
const AROUND: Duration = Duration::from_millis(1000);
/// Links to the other gateway are warm by then. It is no multiple of the tick.
const REST: Duration = Duration::from_millis(3017);

fn longest_wait(yard: &Yard, players: &[usize], from: Instant) -> f64 {
    std::thread::sleep(AROUND);
    players.iter().for_each(|&player| yard[player].assert_plays_on());
    let waits = players.iter().map(|&player| yard[player].longest_wait_since(from));
    waits.max().unwrap_or_default().as_secs_f64() * 1e3
}

/// Finn stops hearing his gateway's beacons, as when he walks away, and turns to the other. The
/// route stays, since the time that babeld takes to find another is not the game's.
fn handoff(yard: &Yard) -> f64 {
    let (old, new) = if yard.uses(FINN, DEX) { (DEX, ESME) } else { (ESME, DEX) };
    let from = Instant::now();
    yard.air.filter(FINN, &[&format!("ether saddr {} udp dport {BEACON_PORT} drop", mac(old))]);
    wait_until(|| yard.uses(FINN, new));
    let wait = longest_wait(yard, &[FINN], from);
    yard.air.filter(FINN, &[]);
    wait
}

/// Finn has another server in range, and the gateway's other player has none.
fn crash(yard: &mut Yard) -> f64 {
    let (gateway, dependant) = if yard.uses(FINN, DEX) { (DEX, GUS) } else { (ESME, HANA) };
    let from = Instant::now();
    yard.players.remove(&gateway);
    let wait = longest_wait(yard, &[FINN, dependant], from);
    yard.start(gateway);
    wait
}

fn main() {
    let rounds = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(20_usize).max(1);
    let mut yard = Yard::new("bench", "--json");
    println!("{:<28} median  worst   ({rounds} rounds; a tick is 50)", "longest wait, ms");
    let mut report = |name: &str, round: fn(&mut Yard) -> f64| {
        let rested = |_| {
            std::thread::sleep(REST);
            yard.wait_for_servers();
            round(&mut yard)
        };
        let mut waits: Vec<_> = (0..rounds).map(rested).collect();
        waits.sort_by(f64::total_cmp);
        println!("{name:<28}{:>7.0}{:>7.0}", waits[rounds / 2], waits[rounds - 1]);
    };
    report("nothing happens", |yard| longest_wait(yard, &[FINN], Instant::now()));
    report("a handoff", |yard| handoff(yard));
    report("a gateway gets SIGKILL", crash);
}
