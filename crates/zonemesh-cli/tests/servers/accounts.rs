//! Who gets in, and who doesn't.

use crate::postbox::{Postbox, failure, play, serve, try_from};
use crate::site::PASSWORD;
use crate::{Player, Site, ZONEMESH, assert_fails, stop, wait_until};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use std::net::{Ipv4Addr, UdpSocket};
use std::process::Command;
use std::time::Instant;
use zonemesh::server::{Echo, Login, Server, Store, TokenKey};
use zonemesh::{Failure, Hosting, SharedThread};

on_both! {
    a_password_is_one_account_on_any_device_with_one_session_at_a_time,
    a_ban_or_a_place_lost_on_the_allow_list_turns_a_player_out_and_keeps_its_avatar,
    no_secret_reaches_the_log_and_names_stay_text,
}

fn with_store(site: &Site, work: impl AsyncFnOnce(&Store)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let store = Store::open(site.store.parse().unwrap(), "postbox").await.unwrap();
        work(&store).await;
        store.close().await;
    });
}

/// Why a player from 127.0.0.`host` is refused.
fn refusal(host: u8, hosting: Hosting) -> String {
    try_from(host, hosting).err().expect("a refusal").to_string()
}

fn a_password_is_one_account_on_any_device_with_one_session_at_a_time(site: &Site) {
    let server = serve(site.serving().login(Login::Password { registration: true }));
    let (join, name) = (|| Hosting::join(server.ticket()), "Bobby'); DROP TABLE x;--");
    assert!(refusal(2, join()).contains("needs a name and a password"));
    assert!(refusal(3, join().password(name, "short")).contains("at least 8 characters"));
    let first = play(join().password(name, "correct horse").name("Somebody else"));
    let me = first.view().me();
    assert!(refusal(4, join().password(name, "correct house")).contains("the password is wrong"));
    let second = play(join().password(name.to_uppercase(), "correct horse"));
    assert!(failure(&first).contains("playing somewhere else"));
    assert_eq!((second.view().me(), &*second.view().avatar().unwrap().name), (me, name));
    assert!(!String::from_utf8_lossy(&site.contents()).contains("correct horse"));
}

fn a_ban_or_a_place_lost_on_the_allow_list_turns_a_player_out_and_keeps_its_avatar(site: &Site) {
    let server = serve(site.serving().allow_list());
    let join = || Hosting::join(server.ticket()).key([1; 32]);
    let refused = refusal(2, join());
    let account = refused.rsplit(' ').next().unwrap().parse().unwrap();
    let allow = |is_allowed| {
        with_store(site, async |it| it.set_allowed(&account, is_allowed).await.unwrap())
    };
    let ban = |reason| with_store(site, async |it| it.set_ban(&account, reason).await.unwrap());
    allow(true);
    let player = play(join());
    let me = player.view().me();
    ban(Some("for spitting"));
    assert!(
        failure(&player).contains("for spitting") && refusal(3, join()).contains("for spitting")
    );
    ban(None);
    let player = play(join());
    assert_eq!(player.view().me(), me);
    allow(false);
    assert!(failure(&player).contains("allow list"));
}

fn no_secret_reaches_the_log_and_names_stay_text(site: &Site) {
    let (name, password) = ("\u{202e}\"'<b>", "open-sesame-1001");
    let set =
        site.command("account password").arg(name).env("ZONEMESH_PASSWORD", password).output();
    assert!(set.unwrap().status.success());
    let mut command = site.command("serve --json --bind 127.0.0.1 --login password");
    command.env("ZONEMESH_LOG", "trace");
    let server = site.follow(command);
    let ticket = server.ready("ticket");
    let login = |password| {
        let mut command = Command::new(ZONEMESH);
        command.args([
            "play",
            "--bot",
            "--json",
            "--bind",
            "127.0.0.1",
            "--login",
            "--join",
            &ticket,
        ]);
        command
            .args(["--name", name])
            .env("ZONEMESH_PASSWORD", password)
            .env("ZONEMESH_LOG", "trace");
        site.follow(command)
    };
    assert_eq!(login("open-barley-1001").child.wait().unwrap().code(), Some(2));
    let mut player = login(password);
    player.assert_plays_on();
    site.command("account ban").arg("--reason").arg("\x1b[2J\nfake").arg(name).output().unwrap();
    assert_eq!(player.child.wait().unwrap().code(), Some(1));
    stop(server);
    let log = site.log() + &String::from_utf8_lossy(&site.run("account list").stdout);
    assert!(log.contains("a player logged in") && log.contains("is banned"));
    for secret in [password, "open-barley", PASSWORD, &ticket[8..40], "$argon2", "\x1b", "\nfake"] {
        assert!(!log.contains(secret), "{secret:?} is in the log");
    }
}

#[test]
fn a_token_counts_only_if_the_studio_signed_it_for_this_game_and_it_is_current() {
    let [studio, forger] =
        [(); 2].map(|()| rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap());
    assert!(TokenKey::new(studio.serialize_pem().as_bytes(), "postbox").is_err());
    let (site, key) =
        (Site::sqlite(), TokenKey::new(studio.public_key_pem().as_bytes(), "postbox"));
    let server = serve(site.serving().login(Login::Token(Box::new(key.unwrap()))));
    let join = |signer: &rcgen::KeyPair, audience: &str, seconds: i64| {
        let expiry = jsonwebtoken::get_current_timestamp().saturating_add_signed(seconds);
        let claims = json!({"sub": "42", "name": "Ada", "aud": audience, "exp": expiry, "more": "x".repeat(3000)});
        let key = EncodingKey::from_ed_pem(signer.serialize_pem().as_bytes()).unwrap();
        let token = jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &key);
        Hosting::join(server.ticket()).token(token.unwrap())
    };
    assert_eq!(play(join(&studio, "postbox", 600)).view().avatar().unwrap().name, "Ada");
    assert!(refusal(2, join(&forger, "postbox", 600)).contains("isn't signed by"));
    assert!(refusal(3, join(&studio, "chess", 600)).contains("another audience"));
    assert!(refusal(4, join(&studio, "postbox", -600)).contains("has expired"));
}

/// Has twelve try at once, and asserts that no more are answered than the limit allows.
fn assert_limited(guess: impl Fn(u8) -> bool + Sync) {
    let started = Instant::now();
    let answered = std::thread::scope(|scope| {
        let guesses: Vec<_> =
            (0..12).map(|n| (n, &guess)).map(|(n, guess)| scope.spawn(move || guess(n))).collect();
        guesses.into_iter().filter_map(|it| it.join().unwrap().then_some(())).count() as u64
    });
    assert!((1..=5 + started.elapsed().as_secs() / 10).contains(&answered), "{answered}");
}

#[test]
fn guesses_at_a_password_are_limited_from_all_addresses_and_lock_out_no_known_device() {
    let site = Site::sqlite();
    let server = serve(site.serving().login(Login::Password { registration: true }));
    let join = |password: &str| Hosting::join(server.ticket()).password("Ada", password);
    drop(play(join("correct horse").key([1; 32])));
    assert_limited(|n| refusal(10 + n, join(&format!("guess number {n}"))).contains("is wrong"));
    play(join("correct horse").key([1; 32]));
}

#[test]
fn guesses_from_one_address_are_limited_however_many_connections_and_names_they_use() {
    let (site, started) = (Site::sqlite(), Instant::now());
    let server = serve(site.serving().login(Login::Password { registration: false }));
    let guess = |n| Hosting::join(server.ticket()).password(format!("Player {n}"), "password");
    let start =
        |n| zonemesh::Node::<Postbox>::start(guess(n).bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let nodes: Vec<_> = (0..20).map(start).collect();
    let answered =
        || nodes.iter().filter(|it| it.status().phase.to_string().contains("is wrong")).count();
    wait_until(|| answered() >= 6);
    assert!(started.elapsed().as_secs() >= 10);
}

#[test]
fn guesses_at_a_tickets_secret_are_limited_for_their_address_alone() {
    let (site, other) = (Site::sqlite(), Site::sqlite());
    let stale = serve(site.serving().store(other.store.parse().unwrap())).ticket();
    let server = serve(site.serving());
    assert_limited(|_| try_from(2, Hosting::join(&stale)).err() == Some(Failure::StaleTicket));
    play(Hosting::join(server.ticket()));
}

#[test]
#[ignore = "takes both cores"]
fn connections_that_never_log_in_crowd_out_nobody() {
    let files = nix::sys::resource::Resource::RLIMIT_NOFILE;
    let (_, most) = nix::sys::resource::getrlimit(files).unwrap();
    nix::sys::resource::setrlimit(files, most, most).unwrap();
    let (site, addr) =
        (Site::sqlite(), UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let server: Server = serve(site.serving().bind(addr).capacity(4));
    let join = || try_from(2, Hosting::join(server.ticket())).unwrap();
    let (mut players, thread) = (vec![join()], SharedThread::new().unwrap());
    assert_eq!(addr.ip(), Ipv4Addr::LOCALHOST);
    for _ in 0..3 {
        (0..300).for_each(|_| _ = Echo { node: server.id(), addr }.client(&thread).unwrap());
        players.push(join());
    }
    let tick = players[3].view().tick();
    wait_until(|| {
        players.iter().all(|it| it.view().tick() > tick && it.view().entities().len() == 5)
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_without_the_fleets_credentials_is_refused_with_the_reason() {
    let site = Site::postgres();
    let mut command = site.command("serve --bind 127.0.0.1");
    let output = command
        .env("ZONEMESH_STORE", site.store.replace(PASSWORD, "a-near-miss"))
        .output()
        .unwrap();
    assert_fails(&output, 1, "password authentication failed");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("a-near-miss"));
}

#[test]
fn a_player_waits_in_the_queue_of_a_full_server_until_another_leaves() {
    let site = Site::sqlite();
    let server = site.serve("--capacity 1 --queue 1");
    let join = || crate::bot(&server.ready("ticket"), "");
    let first: Player = join();
    first.assert_plays_on();
    let second = join();
    wait_until(|| second.last("phase")["text"] == "waiting for a place, as number 1");
    let words = ["play", "--bot", "--bind", "127.0.0.1", "--join", &server.ready("ticket")];
    assert_fails(&Command::new(ZONEMESH).args(words).output().unwrap(), 1, "the game is full");
    stop(first);
    second.assert_plays_on();
}

#[test]
fn a_server_with_laxer_rules_is_kept_out_of_the_fleet() {
    let site = Site::sqlite();
    let server = site.serve("--login password --allow-list");
    server.ready("ticket");
    let cause = "go by passwords and the allow list, and this one by device keys";
    crate::assert_fails(&site.run("serve --bind 127.0.0.1"), 2, cause);
    crate::assert_fails(&site.run("account ban nobody"), 2, "no account has that name");
}
