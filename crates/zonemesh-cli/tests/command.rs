//! The command, on loopback.

mod common;

use common::{Player, ZONEMESH, assert_fails, settle, wait_until};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Command, Output, Stdio};

fn play(flags: &str) -> Player {
    Player::start(Command::new(ZONEMESH), &format!("--bind 127.0.0.1 {flags}"))
}

fn run(args: &str) -> Output {
    Command::new(ZONEMESH).args(args.split_whitespace()).output().unwrap()
}

#[test]
fn one_process_brings_several_bots() {
    let host = play("--bot --weight 50 --size 20");
    let flags = ["bots", "--count", "5", "--bind", "127.0.0.1", "--join", &host.ready("ticket")];
    let mut bots = Command::new(ZONEMESH).args(flags).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| host.sees_players() == 6 || bots.try_wait().unwrap().is_some());
    assert_eq!(bots.try_wait().unwrap(), None);
    bots.kill().and_then(|()| bots.wait()).unwrap();
    wait_until(|| host.sees_players() == 1);
}

#[test]
fn more_bots_than_a_party_holds_are_refused_before_any_starts() {
    assert_fails(
        &run("bots --count 128 --bind 127.0.0.1 --join zm-0000-0000-0000-0000"),
        2,
        "at most 127",
    );
}

#[cfg(unix)]
#[test]
fn bots_play_through_a_kill_and_a_graceful_exit_and_no_coin_is_made_or_lost() {
    let mut players = vec![play("--bot --weight 50 --coins 25 --size 20")];
    let (code, ticket) = (players[0].ready("code"), players[0].ready("ticket"));
    players.extend(
        [format!("--party {code}"), format!("--join {ticket}"), format!("--join {code}")]
            .map(|way| play(&format!("--bot --weight 45 {way}"))),
    );

    players.remove(settle(&players));
    let mut leaver = players.remove(settle(&players));
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(leaver.child.id() as i32),
        nix::sys::signal::SIGTERM,
    )
    .unwrap();
    assert!(leaver.child.wait().unwrap().success());
    settle(&players);
    for player in &players {
        player.assert_plays_on();
        player.assert_every_view_has_coins(25);
    }
}

#[test]
fn each_wrong_way_in_gets_an_error_that_names_the_cause() {
    let host = play("--bot --max-players 1");
    let ticket = host.ready("ticket");
    let bot = |flags: String| run(&format!("play --bot --bind 127.0.0.1 {flags}"));
    wait_until(|| host.sees_players() == 1);
    assert_fails(&bot(format!("--join {ticket}")), 1, "the game is full (1 players)");
    assert_fails(&bot(format!("--join {}", &ticket[..60])), 2, "the ticket is damaged");
    assert_fails(&bot(format!("--party {ticket}")), 2, "that is a ticket");
    assert_fails(&bot("--party zm-0000-0000-0000-0000".into()), 2, "mistyped");
    assert_fails(&bot("--weight 100".into()), 2, "--weight");
    assert_fails(&bot("--size NaN".into()), 2, "--size");

    let (udp, tcp) =
        (UdpSocket::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (udp, tcp) = (udp.local_addr().unwrap(), tcp.local_addr().unwrap().port());
    assert_fails(
        &run(&format!("play --bot --bind {udp}")),
        2,
        &format!("UDP port {} is in use", udp.port()),
    );
    assert_fails(
        &run(&format!("demo --page-port {tcp}")),
        2,
        &format!("TCP port {tcp}: it is in use"),
    );
}

#[test]
fn the_page_answers_only_to_its_own_host_and_origin() {
    let folder = tempfile::tempdir().unwrap();
    let player = play(&format!("--data-dir {}", folder.path().display()));
    let host = player.ready("page").replace("http://", "").replace('/', "");
    let status = |path: &str, headers: String| {
        let mut stream = TcpStream::connect(&host).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        let mut line = [0; 12];
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    let socket = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a";
    assert_eq!(status("/", format!("Host: {host}")), "200");
    assert_eq!(status("/../Cargo.toml", format!("Host: {host}")), "404");
    assert_eq!(status("/", "Host: elsewhere.example".into()), "403");
    assert_eq!(status("/ws", format!("Host: {host}\r\nOrigin: http://{host}\r\n{socket}")), "101");
    assert_eq!(
        status("/ws", format!("Host: {host}\r\nOrigin: http://elsewhere.example\r\n{socket}")),
        "403"
    );
}

fn summary(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_simulator_gives_the_same_summary_for_the_same_seed() {
    let [a, b] = [1, 2].map(|threads| {
        summary(&run(&format!("sim faults --hosting party --runs 6 --json --threads {threads}")))
    });
    assert_eq!((&a["runs"], &a["violations"]), (&6.into(), &0.into()));
    assert!(a["takeovers"].as_u64() > Some(0));
    assert!(
        ["crashes", "partitions", "takeovers", "simulated_s"]
            .iter()
            .all(|field| a[field] == b[field])
    );
}

/// Two players who cross cells, one of whom vanishes and comes back, and a thing that is far away.
fn trace() -> String {
    let mut text = String::from("tick,id,kind,x,y,heading,health\n0,9,item,900.00,0.50,0,100\n");
    for tick in 0..60 {
        text += &format!("{tick},1,player,{}.25,3.10,{tick},100\n", 2 * tick);
        if !(31..40).contains(&tick) {
            text += &format!(
                "{tick},2,player,-7.00,{tick}.05,255,{}\n",
                if tick == 30 { 0 } else { 80 }
            );
        }
    }
    text
}

fn replay(text: &str, flags: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Command::new(ZONEMESH)
        .args(["bench", "replay"])
        .arg(file.path())
        .args(flags.split_whitespace())
        .output()
        .unwrap()
}

#[test]
fn a_trace_replays_exactly_with_and_without_loss() {
    let [clean, lossy] = ["", "--loss 0.2"].map(|flags| summary(&replay(&trace(), flags)));
    assert_eq!((&clean["clients"], &clean["fresh"]), (&2.into(), &1.0.into()));
    assert!(
        clean["check"]["ok"] == true
            && lossy["check"]["ok"] == true
            && lossy["fresh"].as_f64() < Some(1.0)
    );
}

#[test]
fn a_trace_as_a_spreadsheet_saves_it_gives_the_same_result() {
    let clean = summary(&replay(&trace(), ""));
    let european = trace().replace(',', ";").replace('.', ",");
    let dressed =
        format!("\u{feff}My trace\r\n\r\n{}", trace().to_uppercase().replace('\n', "\r\n,,,\r\n"));
    for variant in [european, dressed, trace().replace(',', "\t")] {
        let result = summary(&replay(&variant, ""));
        assert!(
            ["down_bytes_per_client_s", "check"].iter().all(|field| result[field] == clean[field])
        );
    }
}

#[test]
fn a_malformed_trace_gets_an_error_with_its_line() {
    for (row, cause) in [
        ("5,3,dragon,0,0,0,9", "line 5: kind is \"dragon\""),
        ("5,3,npc,NaN,0,0,9", "line 5: x is \"NaN\""),
        ("5,3,npc,\"1,234\",0,0,9", "line 5: x is \"1,234\""),
        ("5,3,npc,0,0,256,9", "line 5: heading"),
        ("5,3,npc,0,0", "line 5: heading is \"\""),
        ("0,1,player,1,1,0,9", "lines 3 and 5"),
    ] {
        assert_fails(
            &replay(
                &format!("title\ntick,id,kind,x,y,heading,health\n0,1,player,0,0,0,9\n\n{row}"),
                "",
            ),
            2,
            cause,
        );
    }
    assert_fails(&replay("tick,id,kind,x,y\n", ""), 2, "missing: heading,health");
    assert_fails(&run("bench replay no-such-file"), 2, "no-such-file");
}
