//! Servers that are killed, and stores that fail under them.

use crate::{Player, Site, bot, bots, stop, wait_until};
use std::process::Command;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};
use zonemesh::Random;

on_both! {
    a_fleet_outlives_a_kill_and_a_rolling_restart_with_its_coins,
    a_locked_store_is_reported_and_retried_and_stalls_no_tick,
}

/// Kills a server at random moments. Returns the most ticks that a restart lost.
fn kill_again_and_again(site: &Site, seed: u64, kills: u32) -> u64 {
    let (mut server, mut random, mut worst) = (site.serve(""), Random::new(seed), 0);
    let ticket = server.ready("ticket");
    let (watcher, _bots) = (bot(&ticket, ""), bots(&ticket, 3));
    wait_until(|| watcher.tick() > 0 && !site.saved()["tick"].is_null());
    for _ in 0..kills {
        let before = watcher.last("view");
        sleep(Duration::from_millis(random.below(8000).into()));
        drop(server);
        let saved = site.saved();
        assert_eq!(saved["conserved"], 60, "{saved}");
        if watcher.last("view")["epoch"] != before["epoch"] || worst == 0 {
            worst = worst.max(watcher.tick().saturating_sub(saved["tick"].as_u64().unwrap()));
        }
        server = site.serve("");
    }
    watcher.assert_plays_on();
    watcher.assert_every_view_has_coins(60);
    worst
}

fn kill_a_hundred_times(site: &Site) {
    let sites: Vec<_> = (0..10).map(|n| site.sibling(&format!("world{n}"))).collect();
    let worst = scope(|scope| {
        let runs = sites
            .iter()
            .zip(0..)
            .map(|(site, seed)| scope.spawn(move || kill_again_and_again(site, seed, 10)));
        runs.collect::<Vec<_>>().into_iter().map(|run| run.join().unwrap()).max()
    });
    println!("a restart lost at most {worst:?} ticks");
    assert!(worst <= Some(5 * 20));
}

#[test]
#[ignore = "takes a minute"]
fn after_each_of_a_hundred_kills_sqlite_has_a_whole_world_at_most_five_seconds_old() {
    kill_a_hundred_times(&Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn after_each_of_a_hundred_kills_postgres_has_a_whole_world_at_most_five_seconds_old() {
    kill_a_hundred_times(&Site::postgres());
}

/// Servers that have shared the world out, bots, and a player to watch through.
fn fleet(site: &Site, count: usize) -> (Vec<Player>, Player, Player) {
    let servers: Vec<_> = (0..count).map(|_| site.serve("--size 300 --coins 900")).collect();
    let ticket = servers[0].ready("ticket");
    let (bots, watcher) = (bots(&ticket, 12), bot(&ticket, ""));
    await_shares(&servers);
    watcher.assert_plays_on();
    (servers, bots, watcher)
}

fn await_shares(servers: &[Player]) {
    wait_until(|| {
        let areas = servers[0].last("areas").to_string();
        servers.iter().all(|server| areas.contains(&server.ready("node")))
    });
}

fn assert_nothing_lost(site: &Site, servers: Vec<Player>, watcher: &Player) {
    watcher.assert_plays_on();
    let views = watcher.all("view");
    assert!(
        views.iter().all(|view| view["me"] == views[0]["me"]) && watcher.all("reset").is_empty()
    );
    servers.into_iter().for_each(stop);
    assert_eq!(
        (site.saved()["conserved"].as_u64(), site.saved()["players"].as_u64()),
        (Some(900), Some(13))
    );
}

fn a_fleet_outlives_a_kill_and_a_rolling_restart_with_its_coins(site: &Site) {
    let (mut servers, _bots, watcher) = fleet(site, 3);
    for is_kill in [true, false, false, false] {
        let server = servers.remove(0);
        if is_kill {
            drop(server)
        } else {
            stop(server)
        }
        servers.push(site.serve(""));
        await_shares(&servers);
    }
    assert_nothing_lost(site, servers, &watcher);
}

/// Waits for every server to report the store's failure, and for `ticks` more to be confirmed.
fn assert_plays_through(servers: &[Player], watcher: &Player, ticks: u64) {
    let (since, start) = (Instant::now(), watcher.tick());
    wait_until(|| servers.iter().all(|server| server.last("store")["problem"].is_string()));
    wait_until(|| watcher.last("view")["confirmed"].as_u64() > Some(start + ticks));
    println!("the longest wait for a view was {:?}", watcher.longest_wait_since(since));
    // An errand that is stuck takes two seconds or more, so a tick that waited for one would show.
    assert!(watcher.longest_wait_since(since) < Duration::from_millis(1900));
}

fn assert_recovers(site: &Site, servers: Vec<Player>, watcher: &Player) {
    let tick = watcher.tick();
    wait_until(|| servers.iter().all(|server| server.last("store")["problem"].is_null()));
    wait_until(|| site.saved()["tick"].as_u64() > Some(tick));
    assert!(site.log().contains("play goes on"));
    assert_nothing_lost(site, servers, watcher);
}

fn a_locked_store_is_reported_and_retried_and_stalls_no_tick(site: &Site) {
    let (servers, _bots, watcher) = fleet(site, 1);
    let lock = match site.cluster {
        Some(_) => "BEGIN; LOCK TABLE zonemesh_fleet",
        None => "BEGIN IMMEDIATE",
    };
    site.sql_while(lock, || assert_plays_through(&servers, &watcher, 120));
    assert_recovers(site, servers, &watcher);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn stopping_postgres_for_thirty_seconds_stops_no_play_on_four_servers() {
    let site = Site::postgres();
    let (servers, _bots, watcher) = fleet(&site, 4);
    let cluster = site.cluster.as_ref().unwrap();
    cluster.stop();
    assert_plays_through(&servers, &watcher, 30 * 20);
    cluster.start();
    assert_recovers(&site, servers, &watcher);
}

/// A small file system, which is taken away when this is dropped.
struct Disk(std::path::PathBuf);

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_is_reported_and_retried_and_stalls_no_tick() {
    let site = Site::sqlite();
    let disk = Disk(site.path("data"));
    std::fs::create_dir(&disk.0).unwrap();
    let mount =
        Command::new("mount").args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"]).arg(&disk.0).status();
    assert!(mount.unwrap().success());
    let (servers, _bots, watcher) = fleet(&site, 1);
    std::fs::write(disk.0.join("ballast"), vec![0; 9 << 20]).unwrap_err();
    assert_plays_through(&servers, &watcher, 120);
    assert!(site.log().contains("disk is full"), "{}", site.log());
    std::fs::remove_file(disk.0.join("ballast")).unwrap();
    assert_recovers(&site, servers, &watcher);
}
