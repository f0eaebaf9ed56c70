//! One guest's WebSocket, from its hello to the end of its node.
//!
//! Any origin may connect, since a page goes on at other members' doors. That gives other sites
//! nothing: there are no cookies, and all that counts is the secret in the first message.

use super::Host;
use super::address::DoorUrl;
use super::hello::{Hello, Refused};
use super::lobby::Pass;
use super::places::{Claim, Places, kept_until};
use crate::Playable;
use crate::page::{FRAME, Hub, Page, converse, limited};
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{ConnectInfo, State};
use axum::response::Response;
use serde_json::json;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use zonemesh::__guests::{Guesses, Source};
use zonemesh::{Error, Hosting, Node, Phase};

/// How long a guest may take to say hello, or to answer a ping.
const PATIENCE: Duration = Duration::from_secs(5);
/// The list of doors is also the page's sign that this one is alive.
const DOORS_EVERY: Duration = Duration::from_millis(500);
/// Time for a last input to reach the owner.
const LAST_INPUT: Duration = Duration::from_millis(150);
const FAREWELL: Duration = Duration::from_secs(1);
/// Beyond this many at once, those who are refused aren't told why.
const MAX_FAREWELLS: usize = 256;

pub struct Reception {
    host: Box<dyn Host>,
    /// Hashes compare in constant time.
    secret: blake3::Hash,
    url: DoorUrl,
    bind: Option<IpAddr>,
    guesses: Mutex<Guesses<Source, Instant>>,
    places: Mutex<Places>,
    farewells: Semaphore,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub async fn upgrade<G: Playable>(
    State(reception): State<Arc<Reception>>,
    ConnectInfo(pass): ConnectInfo<Pass>,
    socket: WebSocketUpgrade,
) -> Response {
    limited(socket).on_upgrade(async move |mut socket| {
        let Err(refused) = visit::<G>(&reception, &pass, &mut socket).await else { return };
        let Ok(_permit) = reception.farewells.try_acquire() else { return };
        let farewell = async {
            let text = serde_json::to_string(&refused).unwrap_or_default();
            _ = socket.send(Message::text(text)).await;
            _ = socket.send(Message::Close(None)).await;
            // Closing with input unread would reset the connection, and might lose the reason.
            while let Some(Ok(_)) = socket.recv().await {}
        };
        _ = timeout(FAREWELL, farewell).await;
    })
}

async fn visit<G: Playable>(
    reception: &Arc<Reception>,
    pass: &Pass,
    socket: &mut WebSocket,
) -> Result<(), Refused> {
    let Ok(Some(Ok(first))) = timeout(PATIENCE, socket.recv()).await else { return Ok(()) };
    let hello: Hello = serde_json::from_slice(&first.into_data()).unwrap_or_default();
    let (key, Claim { turn, mut ousted }) = reception.admit(pass, &hello)?;
    pass.admit();
    let replaced = || Refused::for_good("you are now playing in another tab");
    let mut kept = tokio::select! {
        biased;
        _ = &mut ousted => return Err(replaced()),
        kept = turn.lock() => kept,
    };
    let hosting = hello.introduce(reception.hosting(key)?);
    let started = spawn_blocking(|| Node::<G>::start(hosting)).await;
    let node = Arc::new(started.map_err(|_| Refused::out_of_reach())??);
    tracing::info!(node = %node.id(), from = ?pass, "a guest has come");

    let (hub, weak) = (Arc::new(Hub::default()), Arc::downgrade(&node));
    let (feed, page) = (hub.subscribe(), Page::for_guest(hub.clone()));
    let mut showing = spawn_blocking({
        let reception = reception.clone();
        move || show(node, page, &reception)
    });
    let mut shown = None;
    let outcome = tokio::select! {
        () = converse(socket, (&hub, feed), &weak, PATIENCE) => Ok(()),
        _ = ousted => Err(replaced()),
        ended = &mut showing => {
            shown = Some(ended);
            Err(Refused::out_of_reach())
        }
    };
    let shown = match shown {
        Some(shown) => shown,
        None => showing.await,
    };
    let (has_played, phase) = shown.map_err(|_| Refused::out_of_reach())?;
    if has_played {
        *kept = kept_until();
    }
    let refused = match phase {
        Phase::Failed(failure) => Some(Refused::from(Error::from(failure))),
        _ => None,
    };
    // The game's server sees only this machine's address, so guests are told apart here. One who
    // hangs up before the answer has guessed too, since the delay tells it enough.
    if hello.has_credentials() && !has_played && refused.as_ref().is_none_or(|it| it.login) {
        lock(&reception.guesses).note_wrong(Instant::now(), pass.source);
    }
    refused.map_or(outcome, Err)
}

impl Reception {
    pub fn new(
        host: impl Host,
        secret: &str,
        url: DoorUrl,
        bind: Option<IpAddr>,
        max_guests: usize,
    ) -> Self {
        let (secret, places) = (blake3::hash(secret.as_bytes()), Places::new(max_guests).into());
        let (guesses, farewells) = (Mutex::default(), Semaphore::new(MAX_FAREWELLS));
        Self { host: Box::new(host), secret, url, bind, guesses, places, farewells }
    }

    /// The guest's key, and its place.
    fn admit(&self, pass: &Pass, hello: &Hello) -> Result<([u8; 32], Claim), Refused> {
        let (now, mut guesses) = (Instant::now(), lock(&self.guesses));
        if hello.secret.is_empty() {
            return Err(Refused::for_good("scan the QR code, or open the whole of its link"));
        }
        if !guesses.allows(now, pass.source) {
            return Err(Refused::for_good("too many wrong tries: wait ten seconds"));
        }
        if blake3::hash(hello.secret.as_bytes()) != self.secret {
            guesses.note_wrong(now, pass.source);
            tracing::info!(from = ?pass, "a guest has a wrong secret");
            return Err(Refused::for_good("this link is for another game: scan the QR code again"));
        }
        let no_key = || Refused::for_good("the hello needs a `device` of 32 random hex digits");
        let key = hello.key().ok_or_else(no_key)?;
        let full = || Refused::for_now("every place for a guest is taken: waiting for one");
        Ok((key, lock(&self.places).claim(now, key).ok_or_else(full)?))
    }

    fn hosting(&self, key: [u8; 32]) -> Result<Hosting, Refused> {
        let ticket = self.host.ticket().ok_or_else(Refused::out_of_reach)?;
        let hosting = Hosting::join(ticket).key(key).weight(0).without_beacons();
        Ok(self.bind.into_iter().fold(hosting, |hosting, ip| hosting.bind((ip, 0))))
    }
}

/// Feeds the page until it has gone or the node has stopped. Returns whether the guest got to play,
/// and the node's last phase.
fn show<G: Playable>(node: Arc<Node<G>>, mut page: Page, reception: &Reception) -> (bool, Phase) {
    let (mut has_played, mut phase, mut doors_due) = (false, Phase::default(), Instant::now());
    while page.hub().is_watched() {
        let (view, status) = (node.wait(FRAME), node.status());
        if status.phase.is_over() {
            return (has_played, status.phase);
        }
        _ = node.notices();
        page.show(&node, &status, view.as_deref(), &node.events().collect::<Vec<_>>());
        (has_played, phase) = (has_played || view.is_some(), status.phase);
        if Instant::now() >= doors_due {
            doors_due = Instant::now() + DOORS_EVERY;
            let doors = reception.url.neighbours(&reception.host.doors());
            page.hub().publish(&json!({"type": "doors", "doors": doors}));
        }
    }
    node.input(G::Input::default());
    std::thread::sleep(LAST_INPUT);
    // To leave would give up the avatar, and the guest may be on its way to another door.
    Arc::into_inner(node).into_iter().for_each(Node::abandon);
    (has_played, phase)
}
