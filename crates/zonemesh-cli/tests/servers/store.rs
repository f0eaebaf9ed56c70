//! What the store keeps, and what it refuses to open.

use crate::postbox::{Postbox, STAMPS, chest, play, send, serve, stamps};
use crate::{Site, assert_fails, bot, stop, wait_until};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use zonemesh::Hosting;
use zonemesh::server::Server;

on_both! {
    an_avatar_and_the_effects_that_wait_for_it_outlive_a_stop_and_a_crash,
    an_item_put_in_a_chest_just_before_a_reconnect_or_a_change_of_server_is_one_item,
    a_clean_stop_loses_no_tick_and_the_old_ticket_goes_on_working,
    a_store_that_is_damaged_newer_or_of_another_game_is_refused_and_left_untouched,
    servers_that_start_at_once_on_a_new_store_are_one_fleet,
}

fn await_saves(server: &Server, count: u64) {
    let before = server.report().saves;
    wait_until(|| server.report().saves >= before + count);
}

fn an_avatar_and_the_effects_that_wait_for_it_outlive_a_stop_and_a_crash(site: &Site) {
    let mut server = serve(site.serving());
    let as_player = |server: &Server, key| play(Hosting::join(server.ticket()).key([key; 32]));
    let away = as_player(&server, 1).view().me().unwrap();
    for is_crash in [false, true] {
        send(&as_player(&server, 2), away);
        if is_crash {
            await_saves(&server, 2);
            server.abandon();
        } else {
            drop(server);
        }
        server = serve(site.serving());
    }
    for _ in 0..2 {
        let [taker, giver] = [1, 2].map(|key| as_player(&server, key));
        wait_until(|| stamps(&taker) > STAMPS);
        await_saves(&server, 1);
        assert_eq!(
            (taker.view().me(), stamps(&taker), stamps(&giver)),
            (Some(away), STAMPS + 2, STAMPS - 2)
        );
    }
}

fn an_item_put_in_a_chest_just_before_a_reconnect_or_a_change_of_server_is_one_item(site: &Site) {
    let mut servers = vec![serve(site.serving()), serve(site.serving())];
    let hosting = |servers: &[Server]| Hosting::join(servers[0].ticket()).key([1; 32]);
    let mut player = play(hosting(&servers));
    for round in 0..4 {
        wait_until(|| !player.status().standbys.is_empty());
        let owner = player.status().owner.unwrap().node;
        player.command(chest(&player).0).unwrap();
        player.next_view().and_then(|_| player.next_view()).unwrap();
        if round % 2 == 0 {
            player.abandon();
            player = play(hosting(&servers));
        } else {
            servers.extract_if(.., |server| server.id() == owner).for_each(Server::abandon);
            wait_until(|| player.status().owner.is_some_and(|new| new.node != owner));
            servers.push(serve(site.serving()));
        }
        send(&player, chest(&player).0);
        wait_until(|| stamps(&player) + chest(&player).1 == STAMPS);
    }
    assert!((6..=8).contains(&chest(&player).1));
}

fn a_clean_stop_loses_no_tick_and_the_old_ticket_goes_on_working(site: &Site) {
    let server = site.serve("");
    let ticket = server.ready("ticket");
    let player = bot(&ticket, "");
    wait_until(|| player.tick() > 30);
    stop(server);
    let (saved, seen) = (site.saved(), player.last("view"));
    assert!(saved["tick"].as_u64() >= seen["tick"].as_u64() && saved["conserved"] == 60, "{saved}");
    let _server = site.serve("");
    player.assert_plays_on();
    bot(&ticket, "").assert_plays_on();
    assert_eq!((&player.last("view")["me"], player.all("reset").len()), (&seen["me"], 0));
}

fn a_store_that_is_damaged_newer_or_of_another_game_is_refused_and_left_untouched(site: &Site) {
    let server = site.serve("");
    server.ready("ticket");
    stop(server);
    let other = Server::start::<Postbox>(site.serving(), ()).err().unwrap().to_string();
    assert!(other.contains(r#"another game, "coins"; this is "postbox""#), "{other}");
    for (harm, cause) in [
        ("UPDATE zonemesh_checkpoints SET save = substr(save, 1, 200)", "its checksum is wrong"),
        ("DELETE FROM zonemesh_checkpoints", "a zone is missing"),
        ("UPDATE zonemesh_fleet SET directory = secret", "it doesn't start as a save does"),
        ("UPDATE zonemesh_fleet SET game = 'chess'", r#"another game, "chess""#),
        ("UPDATE zonemesh_fleet SET schema_version = 99", "newer release of zonemesh (schema 99"),
    ] {
        site.sql(harm);
        let before = site.contents();
        assert_fails(&site.run("serve --bind 127.0.0.1"), 2, cause);
        assert!(site.contents() == before, "{harm}");
    }
}

fn servers_that_start_at_once_on_a_new_store_are_one_fleet(site: &Site) {
    let servers = [(); 4].map(|()| site.serve("--size 400 --coins 500"));
    wait_until(|| {
        servers.iter().all(|it| it.last("areas")["areas"].as_array().map(Vec::len) == Some(4))
    });
    servers.iter().for_each(|server| crate::signal(server, "-TERM"));
    for mut server in servers {
        assert!(server.child.wait().unwrap().success(), "{}", site.log());
    }
    assert_eq!(
        (site.saved()["conserved"].as_u64(), site.log().matches("a new world").count()),
        (Some(500), 1)
    );
}

#[test]
fn a_file_that_is_no_store_is_refused_and_left_untouched() {
    let site = Site::sqlite();
    std::fs::create_dir(site.path("data")).unwrap();
    std::fs::write(&site.store, "").unwrap();
    site.sql("CREATE TABLE recipes (name TEXT)");
    let mut torn = site.contents();
    torn[100..].fill(0xff);
    for (bytes, cause) in [
        (site.contents(), "another program's database"),
        (b"Dear diary, ".repeat(99), "damaged, or no database"),
        (torn, "damaged, or no database"),
    ] {
        std::fs::write(&site.store, &bytes).unwrap();
        assert_fails(&site.run("serve --bind 127.0.0.1"), 2, cause);
        assert!(site.contents() == bytes);
    }
}

/// Returns how many files there are.
pub fn assert_private(path: &Path) -> usize {
    assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
    let Ok(entries) = std::fs::read_dir(path) else { return 1 };
    entries.map(|entry| assert_private(&entry.unwrap().path())).sum()
}

#[test]
fn only_their_user_can_read_a_servers_key_its_store_and_the_stores_journals() {
    let site = Site::sqlite();
    let server = serve(site.serving());
    await_saves(&server, 1);
    assert_eq!(assert_private(&site.path("data")), 5);
}

#[test]
fn a_file_that_is_taken_away_is_reported_until_it_is_back() {
    let site = Site::sqlite();
    let server = site.serve("");
    server.ready("ticket");
    std::fs::rename(&site.store, site.path("elsewhere")).unwrap();
    wait_until(|| site.log().contains("its file has been moved, replaced or deleted"));
    std::fs::rename(site.path("elsewhere"), &site.store).unwrap();
    stop(server);
    assert_eq!(site.saved()["conserved"], 60);
}

#[test]
fn a_mistyped_url_is_not_taken_for_a_file_and_its_password_is_not_shown() {
    for text in ["postgres:/u:barley@db/w", "host=db password=barley", "~/barley.db"] {
        let refusal = text.parse::<zonemesh::server::Location>().unwrap_err().to_string();
        assert!(refusal.starts_with("the store's") && !refusal.contains("barley"), "{refusal}");
    }
}
