//! What an operator sets and watches.

use crate::{Site, ZONEMESH, assert_fails, bot, stop, wait_until};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use zonemesh::prelude::*;
use zonemesh::server::Server;

fn get(url: &str, path: &str) -> String {
    let host = url.trim_start_matches("http://");
    let (mut stream, mut response) = (TcpStream::connect(host).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_server_has_health_checks_metrics_a_status_and_a_log_in_json() {
    let site = Site::sqlite();
    let server = site.serve("--http 127.0.0.1:0");
    let (url, player) = (server.ready("http"), bot(&server.ready("ticket"), ""));
    player.assert_plays_on();
    assert!(["/healthz", "/readyz"].iter().all(|path| get(&url, path).starts_with("HTTP/1.1 200")));
    let wanted = [
        "zonemesh_players 1\n",
        "zonemesh_store_up 1\n",
        "zonemesh_save_age_seconds ",
        "tick_seconds_bucket",
    ];
    wait_until(|| wanted.iter().all(|line| get(&url, "/metrics").contains(line)));
    let mut status = Command::new(ZONEMESH);
    let status =
        status.args(["status", "--json"]).env("ZONEMESH_RUN_DIR", site.path("running")).output();
    let status: Value = serde_json::from_slice(&status.unwrap().stdout).unwrap();
    assert!(status["role"] == "owner" && status["zones"][0]["players"] == 1, "{status}");
    stop(server);
    let log = site.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(lines.filter(|line| line["message"] == "a player logged in").count(), 1);
}

#[test]
fn a_configuration_sets_flags_and_paths_from_its_own_folder_and_typed_flags_win() {
    let site = Site::sqlite();
    let text = "\u{feff}# Ours\r\nBind = '127.0.0.1'\r\n\r\ndata_dir = 'here'\r\n[world]\r\ncoins = 7\r\nsize = 9.5\r\n";
    std::fs::write(site.path("server.toml"), text).unwrap();
    let with_file = |words: &str| {
        let mut command = Command::new(ZONEMESH);
        command.args(words.split(' ')).arg("--config").arg(site.path("server.toml"));
        command
    };
    let server = site.follow(with_file("serve --json --coins 8"));
    bot(&server.ready("ticket"), "").assert_every_view_has_coins(8);
    stop(server);
    assert!(
        site.path("here/world.db").exists()
            && with_file("store").output().unwrap().status.success()
    );
}

#[test]
fn a_mistake_in_a_configuration_is_named_and_no_password_is_repeated() {
    let site = Site::sqlite();
    for (text, cause) in [
        ("capasity = 5", "`capasity` is no setting"),
        ("capacity = 0", "--capacity"),
        ("allow-list = 'yes'", "give true or false"),
        ("queue = 1\n[more]\nQueue = 2", "is set twice"),
        ("\nstore = 'postgres://u:sesame@h/db", "line 2"),
        ("store = 'mysql://u:sesame@h/db'", "a file's path, or a postgres:// URL"),
        ("login = 'token'", "needs --token-key"),
    ] {
        std::fs::write(site.path("server.toml"), text).unwrap();
        let output = site
            .command("serve --bind 127.0.0.1")
            .arg("--config")
            .arg(site.path("server.toml"))
            .output()
            .unwrap();
        assert_fails(&output, 2, cause);
        assert!(!String::from_utf8_lossy(&output.stderr).contains("sesame"));
    }
}

/// Another build of the coin game.
struct Newer;

impl Game for Newer {
    const NAME: &'static str = "coins";
    const VERSION: &'static str = "2";
    type Entity = u8;
    type Input = ();
    type Effect = ();
    type Command = ();
    type Event = ();
    type Setup = ();

    fn new((): &()) -> Self {
        Self
    }

    fn join(&self, _: &mut Joining<Self>) -> Result<u8, Refusal> {
        Ok(0)
    }

    fn think(&self, _: &mut u8, _: &mut Tick<Self>) {}
}

#[test]
fn a_server_or_a_player_with_another_build_is_refused_with_the_reason() {
    let site = Site::sqlite();
    let server = site.serve("");
    let ticket = server.ready("ticket");
    let refusal = Server::start::<Newer>(site.serving(), ()).err().unwrap().to_string();
    assert!(refusal.contains(r#"the version is "1" there and "2" here"#), "{refusal}");
    let refusal = crate::postbox::try_from(1, Hosting::join(&ticket)).err().unwrap().to_string();
    assert!(refusal.contains(r#"the game is "coins" there and "postbox" here"#), "{refusal}");
    bot(&ticket, "").assert_plays_on();
}
