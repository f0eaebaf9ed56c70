//! Guests over real sockets on loopback.

mod common;

use common::{Player, ZONEMESH, settle, wait_until};
use serde_json::{Value, json};
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tungstenite::{Message, WebSocket};

const DEADLINE: Duration = Duration::from_secs(60);

/// A member that takes guests. Its port is never the usual one, which other tests would reuse.
struct Member {
    player: Player,
    addr: SocketAddr,
    secret: String,
}

impl Member {
    fn start(flags: &str) -> Self {
        Self::start_with(Command::new(ZONEMESH), flags)
    }

    fn start_with(command: Command, flags: &str) -> Self {
        let addr = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let flags = format!("--bot --bind 127.0.0.1 --guests --guest-bind {addr} {flags}");
        let player = Player::start(command, &flags);
        let url = player.ready("guests");
        let secret = url.split_once(&format!("://{addr}/#guest=")).unwrap().1.into();
        Self { player, addr, secret }
    }

    /// From 127.0.0.`source`.
    fn connect(&self, source: u8) -> TcpStream {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, source], 0).into()).unwrap();
        let stream = runtime.block_on(socket.connect(self.addr)).unwrap().into_std().unwrap();
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream
    }

    fn hello(&self, device: u8) -> Value {
        let device = format!("{device:032x}");
        json!({"type": "hello", "secret": self.secret, "device": device, "name": "Gwen"})
    }

    fn guest(&self, device: u8) -> Guest<TcpStream> {
        Guest::over(self.connect(1), &self.hello(device))
    }

    fn guess(&self, source: u8, secret: &str) -> Guest<TcpStream> {
        let mut hello = self.hello(1);
        hello["secret"] = secret.into();
        Guest::over(self.connect(source), &hello)
    }
}

struct Guest<S> {
    socket: WebSocket<S>,
    heard: Vec<Value>,
}

impl<S: Read + Write> Guest<S> {
    fn over(stream: S, hello: &Value) -> Self {
        let (socket, _) = tungstenite::client("ws://localhost/ws", stream).ok().unwrap();
        let mut guest = Self { socket, heard: Vec::new() };
        guest.send(hello);
        guest
    }

    fn send(&mut self, message: &Value) {
        self.socket.send(Message::text(message.to_string())).unwrap();
    }

    #[track_caller]
    fn until(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < DEADLINE, "waited in vain");
            let message = self.socket.read();
            assert!(message.is_ok(), "{message:?} after {:?}", self.heard.last());
            let Ok(Message::Text(text)) = message else { continue };
            let message: Value = serde_json::from_str(&text).unwrap();
            self.heard.push(message.clone());
            if wanted(&message) {
                return message;
            }
        }
    }

    #[track_caller]
    fn view(&mut self) -> Value {
        self.until(|message| message["type"] == "view" && message["me"].is_string())
    }

    #[track_caller]
    fn refusal(&mut self) -> String {
        self.until(|message| message["type"] == "refused")["text"].as_str().unwrap().into()
    }
}

fn is_closed(stream: &mut TcpStream) -> bool {
    stream.read(&mut [0]).map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |n| n == 0)
}

#[test]
fn a_guest_needs_the_secret_and_wrong_guesses_run_out_for_their_address_alone() {
    let member = Member::start("");
    assert!(member.guess(1, "").refusal().contains("scan the QR code"));
    let mut rude = Guest::over(member.connect(1), &json!([{"type": "input"}]));
    assert!(rude.refusal().contains("scan the QR code"));
    for _ in 0..5 {
        let mut guest = member.guess(2, &"0".repeat(32));
        assert!(guest.refusal().contains("another game"));
        assert_eq!(guest.heard.len(), 1);
    }
    wait_until(|| member.guess(2, "wrong").refusal().contains("too many"));
    assert!(member.guess(2, &member.secret).refusal().contains("too many"));
    member.guess(3, &member.secret).view();
}

#[test]
fn idle_connections_crowd_out_only_each_other_and_time_out() {
    let member = Member::start("");
    let early = member.connect(1);
    let mut idle: Vec<_> = (0..300).map(|n| member.connect(2 + (n % 10) as u8)).collect();
    let mut early = Guest::over(early, &member.hello(1));
    early.until(|_| true);
    idle.extend((0..40).map(|_| member.connect(1)));
    member.guest(2).view();
    early.view();
    idle.iter().for_each(|stream| stream.set_nonblocking(true).unwrap());
    let mut open = || idle.iter_mut().map(is_closed).filter(|closed| !closed).count();
    assert!(open() <= 256);
    wait_until(|| early.view().is_object() && open() == 0);
    early.view();
}

#[test]
fn a_guest_gets_its_own_view_and_no_way_into_the_party() {
    let member = Member::start("--size 40000 --coins 0 --name Hal");
    let mut guest = member.guest(1);
    let first = guest.view();
    guest.send(&json!({"type": "kill"}));
    guest.send(&json!({"type": "command", "command": {"say": "hello"}}));
    assert_eq!(guest.until(|message| message["type"] == "event")["event"]["from"], "Gwen");
    let view = guest.view();
    assert_ne!(view["me"], member.player.last("view")["me"]);
    assert_eq!(view["entities"].as_array().unwrap().len(), 1, "Hal is kilometres away");
    assert_eq!(view["entities"][0]["id"], first["me"]);

    let of_type = |kind: &'static str| guest.heard.iter().filter(move |it| it["type"] == kind);
    assert_eq!((of_type("setup").count(), of_type("mesh").count()), (1, 0));
    assert!(of_type("status").all(|it| it["can_kill"] == false && it["role"] == "player"));
    let all = json!(guest.heard).to_string();
    assert!(!all.contains("zonemesh") && !all.contains(&member.player.ready("code")), "{all}");
    member.player.assert_plays_on();
}

#[test]
fn the_newer_connection_takes_over_the_avatar_and_the_limits_hold() {
    let member = Member::start("--max-guests 2 --max-players 2");
    let mut older = member.guest(1);
    let avatar = older.view()["me"].clone();
    let mut newer = member.guest(1);
    assert!(older.refusal().contains("another tab"));
    assert_eq!(newer.view()["me"], avatar);
    assert!(member.guest(2).refusal().contains("the game is full"));
    let mut hello = member.hello(2);
    hello["name"] = "\u{1b}[2J".into();
    assert!(Guest::over(member.connect(1), &hello).refusal().contains("control characters"));

    let member = Member::start("--max-guests 1");
    let mut first = member.guest(1);
    first.view();
    assert_eq!(member.guest(2).until(|message| message["type"] == "refused")["retry"], true);
    // It answers no more pings, so it loses its place in the end.
    wait_until(|| member.guest(2).until(|_| true)["type"] != "refused");
}

#[test]
fn members_share_the_secret_and_tell_guests_of_each_other_while_they_live() {
    let first = Member::start("--weight 90");
    let join = format!("--join {} --weight 10", first.player.ready("ticket"));
    let (second, third) = (Member::start(&join), Member::start(&join));
    assert_eq!(first.secret, second.secret);
    let doors = [&first, &third].map(|member| json!(format!("http://{}", member.addr)));
    let mut guest = second.guest(1);
    guest.until(|it| {
        it["doors"].as_array().is_some_and(|all| doors.iter().all(|d| all.contains(d)))
    });
    drop(first);
    guest.until(|message| message["doors"] == json!([doors[1]]));
    guest.view();
    drop(guest);
    settle(&[second.player, third.player]);
}

#[test]
fn with_a_certificate_guests_come_by_tls_and_no_secret_is_logged() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key, log] = ["cert.pem", "key.pem", "log"].map(|name| folder.path().join(name));
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    std::fs::write(&cert, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let mut command = Command::new(ZONEMESH);
    command.env("ZONEMESH_LOG", "trace").stderr(std::fs::File::create(&log).unwrap());
    let flags = format!("--guest-cert {} --guest-key {}", cert.display(), key.display());
    let member = Member::start_with(command, &flags);
    assert!(member.player.ready("guests").starts_with("https://"));

    let _stalled = member.connect(1);
    assert!(tungstenite::client("ws://localhost/ws", member.connect(1)).is_err());
    let mut roots = rustls::RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let config = rustls::ClientConfig::builder_with_provider(iroh_relay::tls::default_provider());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
    let tls = rustls::ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();
    let mut hello = member.hello(0xab);
    hello["password"] = "hunter2hunter2".into();
    Guest::over(rustls::StreamOwned::new(tls, member.connect(1)), &hello).view();

    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.contains("a guest has come") && !log.contains("tungstenite::protocol"));
    for secret in ["secret", "device", "password"].map(|field| hello[field].as_str().unwrap()) {
        assert!(!log.contains(secret));
    }
}

#[test]
fn a_wrong_flag_for_guests_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let in_use = format!("--guest-bind {}", taken.local_addr().unwrap());
    for (flags, cause) in [
        (in_use.as_str(), "is in use"),
        ("--guest-url http://example.org", "use https"),
        ("--guest-cert Cargo.toml", "--guest-key"),
        ("--guest-cert Cargo.toml --guest-key Cargo.toml", "not a certificate"),
    ] {
        let all = format!("play --bot --bind 127.0.0.1 --guests {flags}");
        let output = Command::new(ZONEMESH).args(all.split(' ')).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(cause), "{flags}: {said}");
    }
}
