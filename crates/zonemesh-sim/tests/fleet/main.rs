//! Dedicated servers in virtual time. Every step of every test is also checked against the
//! guarantees, and every checkpoint against the game's own rule.

extern crate zonemesh_core as zonemesh;

mod borders;
mod failure;
mod realm;
mod saves;
mod sharing;
mod storms;

use realm::{Hero, Kind, Order, Realm, Thing};
use std::time::Duration;
use zonemesh::hosting::fleet::Area;
use zonemesh::world::Profile;
use zonemesh::{EntityId, Replicated, Vec2};
use zonemesh_sim::Violation;
use zonemesh_sim::fleet::MachineNo;

type Fleet = zonemesh_sim::fleet::Fleet<Realm>;
type Outcome = Result<(), Violation>;

const TICK: Duration = ms(50);

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Servers that have shared the world out, and no players.
fn fleet<const N: usize>(seed: u64) -> (Fleet, [MachineNo; N]) {
    gather(Fleet::new(seed).with_game_check())
}

fn gather<const N: usize>(mut fleet: Fleet) -> (Fleet, [MachineNo; N]) {
    let servers = [(); N].map(|()| fleet.add_server());
    fleet.settle().unwrap();
    fleet.run_for(ms(6000)).unwrap();
    (fleet, servers)
}

/// A player whose avatar is kept when it leaves. It is playing at `at` when this returns.
fn join(fleet: &mut Fleet, at: Vec2) -> MachineNo {
    let player = arrive(fleet, at);
    fleet.settle().unwrap();
    fleet.run_for(ms(600)).unwrap();
    player
}

fn arrive(fleet: &mut Fleet, at: Vec2) -> MachineNo {
    let mut profile = Profile::default();
    profile.set_lasting();
    profile.bring(&at);
    fleet.add_player(profile)
}

fn order(fleet: &mut Fleet, player: MachineNo, order: Order) {
    fleet.command(player, order).unwrap();
}

fn me(fleet: &Fleet, player: MachineNo) -> EntityId {
    fleet.view(player).me().expect("an avatar")
}

fn avatar(fleet: &Fleet, player: MachineNo) -> &Thing {
    fleet.view(player).avatar().expect("an avatar")
}

fn hero(fleet: &Fleet, player: MachineNo) -> &Hero {
    avatar(fleet, player).hero().expect("a hero")
}

fn place(fleet: &Fleet, player: MachineNo) -> Vec2 {
    avatar(fleet, player).position().expect("a position")
}

/// The things that fit, each with the server that runs it.
fn things(fleet: &Fleet, fits: impl Fn(&Kind) -> bool) -> Vec<(MachineNo, &Thing)> {
    let zones = fleet.zones();
    let all = zones.flat_map(|(server, _, world)| world.entities().map(move |it| (server, it.1)));
    all.filter(|(_, thing)| fits(&thing.kind)).collect()
}

fn areas(fleet: &Fleet) -> Vec<Area> {
    let mut all = fleet.servers().filter_map(|server| fleet.report(server)).map(|it| it.areas);
    all.find(|areas| !areas.is_empty()).unwrap_or_default()
}

/// A point well inside each area.
fn middles(fleet: &Fleet) -> Vec<Vec2> {
    let edge = Vec2::splat(realm::HALF_M);
    areas(fleet).iter().map(|area| area.min.max(-edge).midpoint(area.max.min(edge))).collect()
}

/// For two servers: a point on their border, and the way across it.
fn border(fleet: &Fleet) -> (Vec2, Vec2) {
    let [first, _] = areas(fleet)[..] else { panic!("the world isn't in two") };
    let across = if first.max.x < realm::HALF_M { Vec2::X } else { Vec2::Y };
    (first.max * across, across)
}

/// Lets `span` pass, and returns the longest that each of `players` waited for a fresh view.
fn longest_waits(fleet: &mut Fleet, players: &[MachineNo], span: Duration) -> Vec<Duration> {
    let seen = |fleet: &Fleet, player| (fleet.view(player).epoch(), fleet.view(player).tick());
    let start = |&player| (seen(fleet, player), fleet.elapsed(), Duration::ZERO);
    let mut waits: Vec<_> = players.iter().map(start).collect();
    for _ in 0..span.as_millis() {
        fleet.run_for(ms(1)).unwrap();
        for (&player, (last, since, longest)) in players.iter().zip(&mut waits) {
            *longest = Duration::max(*longest, fleet.elapsed() - *since);
            if std::mem::replace(last, seen(fleet, player)) != *last {
                *since = fleet.elapsed();
            }
        }
    }
    waits.into_iter().map(|wait| wait.2).collect()
}
