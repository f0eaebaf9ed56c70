//! `zonemesh status`, and the flags for servers, on loopback.

mod common;

use common::{Player, ZONEMESH, settle, wait_until};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use tempfile::TempDir;

/// A user whose nodes no other test sees.
struct User(TempDir);

impl User {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(ZONEMESH);
        command.env("ZONEMESH_RUN_DIR", self.0.path());
        command
    }

    fn play(&self, flags: &str) -> Player {
        let player = Player::start(self.command(), &format!("--bot --bind 127.0.0.1 {flags}"));
        wait_until(|| player.sees_players() > 0);
        player
    }

    /// The exit code, and all that was printed.
    fn run(&self, args: &str) -> (i32, String) {
        let output = self.command().args(args.split_whitespace()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    }

    #[track_caller]
    fn assert_says(&self, args: &str, code: i32, words: &str) {
        let (exit, text) = self.run(args);
        assert!(exit == code && text.contains(words), "{exit}: {text}");
    }

    fn status(&self, args: &str) -> Value {
        let (_, text) = self.run(&format!("status --json {args}"));
        serde_json::from_str(&text).expect(&text)
    }
}

#[test]
fn status_finds_the_only_node_and_says_when_there_are_none_or_several() {
    let user = User::new();
    user.assert_says("status", 1, "no node is running");
    let ada = user.play("--name Ada --weight 50");
    user.assert_says("status", 0, "Ada (this node)");
    let bo = user.play(&format!("--name Bo --weight 0 --join {}", ada.ready("ticket")));
    user.assert_says("status", 2, "several nodes are running");
    user.assert_says("status Cleo", 2, "no running node is \"Cleo\"");
    for way in ["Bo", &bo.child.id().to_string(), &bo.ready("node")[..12]] {
        assert_eq!(user.status(way)["node"], bo.ready("node"));
    }
    drop(bo);
    assert_eq!(user.status("")["name"], "Ada");
}

#[test]
fn status_shows_the_zone_the_load_and_as_many_servers_as_were_asked_for() {
    let user = User::new();
    let mut players = vec![user.play("--name 0 --weight 90 --least-servers 4")];
    let ticket = players[0].ready("ticket");
    players.extend(
        (1..5).map(|n| user.play(&format!("--name {n} --weight {} --join {ticket}", 50 - n))),
    );
    let owner = players[settle(&players)].ready("node");
    wait_until(|| {
        let status = user.status("4");
        let members = status["members"].as_array().unwrap();
        members.iter().filter(|member| member["server"] == true).count() == 4
            && status["zones"][0]["owner"] == owner
            && status["load"]["received_bytes_per_s"].as_f64() > Some(0.0)
            && members[0]["round_trip_ms"].is_number()
            && players.iter().any(|player| player.role() == "gateway")
    });
}

#[test]
fn the_status_port_answers_only_to_its_own_host_and_origin_and_gives_no_way_in() {
    let user = User::new();
    let player = user.play("--weight 50");
    let host = player.ready("status").replace("http://", "").replace("/status", "");
    let ask = |headers: String| {
        let (mut stream, mut response) = (TcpStream::connect(&host).unwrap(), String::new());
        write!(stream, "GET /status HTTP/1.0\r\n{headers}\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    let report = ask(format!("Host: {host}"));
    assert!(report.contains(&player.ready("node")));
    assert!(!report.contains(&player.ready("code")) && !report.contains(&player.ready("ticket")));
    assert_eq!(&ask("Host: elsewhere.example".into())[9..12], "403");
    assert_eq!(&ask(format!("Host: {host}\r\nOrigin: http://elsewhere.example"))[9..12], "403");
    let port = host.split(':').next_back().unwrap();
    assert_eq!(User::new().status(&format!("--port {port}"))["role"], "owner");
}

#[test]
fn wrong_ports_and_wrong_flags_for_servers_are_named() {
    let (user, other) = (User::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, play) = (other.local_addr().unwrap().port(), "play --bot --bind 127.0.0.1");
    user.assert_says(&format!("{play} --status-port {port}"), 2, "another --status-port");
    user.assert_says(&format!("{play} --rule best"), 2, "cover, paper or paper-improved");
    user.assert_says(&format!("{play} --delivery post"), 2, "multicast, unicast, direct");
    user.assert_says(&format!("{play} --least-servers 200"), 2, "--least-servers");
    std::thread::spawn(move || other.accept().map(drop));
    user.assert_says(&format!("status --port {port}"), 1, "no node gives its status");
}
