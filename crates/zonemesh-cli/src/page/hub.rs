//! Where a node's loop meets its open pages, and what passes over their WebSockets.
//!
//! Invariant: at most about a second of views is on its way to a page. One that is slow to answer a
//! ping skips views until it has, so a slow link shows fewer of them, and not older ones.

use crate::Playable;
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tokio::sync::{broadcast, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};
use zonemesh::{Node, Vec2};

const MAX_MESSAGE_BYTES: usize = 4096;
/// A page that falls this many messages behind skips some.
const BACKLOG: usize = 1024;
const BEAT: Duration = Duration::from_millis(250);
/// Any more from a page wait for the next beat.
const MAX_MESSAGES_PER_BEAT: u32 = 64;
const MAX_LAG: Duration = Duration::from_millis(750);

#[derive(Clone)]
enum Item {
    Text(Utf8Bytes),
    /// A page is sent the setup only when it isn't the one that it has.
    View {
        view: Utf8Bytes,
        setup: Utf8Bytes,
    },
}

pub struct Hub {
    items: broadcast::Sender<Item>,
    status: watch::Sender<Utf8Bytes>,
    avatar: watch::Sender<Utf8Bytes>,
    kill: AtomicBool,
    wish: watch::Sender<Option<Wish>>,
}

/// What a page asks of a fleet's demo.
pub enum Wish {
    AddServer,
    /// Calls the bots to a spot, or lets them go.
    Gather(Option<Vec2>),
}

/// One page's end of a [`Hub`].
pub struct Feed(broadcast::Receiver<Item>);

impl Default for Hub {
    fn default() -> Self {
        let (status, avatar, kill, wish) = Default::default();
        Self { items: broadcast::Sender::new(BACKLOG), status, avatar, kill, wish }
    }
}

pub fn text(message: &impl Serialize) -> Utf8Bytes {
    serde_json::to_string(message).unwrap_or_default().into()
}

impl Hub {
    pub fn subscribe(&self) -> Feed {
        Feed(self.items.subscribe())
    }

    pub fn pages(&self) -> usize {
        self.items.receiver_count()
    }

    pub fn is_watched(&self) -> bool {
        self.pages() > 0
    }

    pub fn publish(&self, message: &impl Serialize) {
        _ = self.items.send(Item::Text(text(message)));
    }

    pub fn publish_view(&self, view: &impl Serialize, setup: &Utf8Bytes) {
        _ = self.items.send(Item::View { view: text(view), setup: setup.clone() });
    }

    /// Every page gets the newest status, also one that opens later.
    pub fn set_status(&self, status: &serde_json::Value) {
        self.status.send_replace(text(status));
    }

    /// A page that is busy skips to the newest.
    pub fn set_avatar(&self, avatar: &serde_json::Value) {
        self.avatar.send_replace(text(avatar));
    }

    pub fn take_kill(&self) -> bool {
        self.kill.swap(false, Ordering::Relaxed)
    }

    pub fn take_wish(&self) -> Option<Wish> {
        self.wish.send_replace(None)
    }

    fn obey<G: Playable>(&self, node: &Node<G>, message: &[u8]) {
        match serde_json::from_slice(message) {
            Ok(FromPage::Input { input }) => node.input(input),
            Ok(FromPage::Command { command }) => {
                if let Err(problem) = node.command(command) {
                    self.publish(&json!({"type": "notice", "text": problem.to_string()}));
                }
            }
            Ok(FromPage::Kill) => self.kill.store(true, Ordering::Relaxed),
            Ok(FromPage::AddServer) => _ = self.wish.send_replace(Some(Wish::AddServer)),
            Ok(FromPage::Gather { at }) => {
                _ = self.wish.send_replace(Some(Wish::Gather(at.map(Vec2::from))))
            }
            Err(_) => {}
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum FromPage<I, C> {
    Input { input: I },
    Command { command: C },
    Kill,
    AddServer,
    Gather { at: Option<[f32; 2]> },
}

pub fn limited(socket: WebSocketUpgrade) -> WebSocketUpgrade {
    socket
        .read_buffer_size(MAX_MESSAGE_BYTES)
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
        // Every send is flushed, so this bounds only the pongs to a page that reads nothing.
        .max_write_buffer_size(16 << 20)
}

/// Ends when the page or the node has gone, or the page has not answered for `patience`.
pub async fn converse<G: Playable>(
    socket: &mut WebSocket,
    (hub, Feed(mut items)): (&Hub, Feed),
    node: &Weak<Node<G>>,
    patience: Duration,
) {
    let (mut avatar, mut status) = (hub.avatar.subscribe(), hub.status.subscribe());
    status.mark_changed();
    let mut beats = interval(BEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut allowance, mut pinged_at, mut sent_setup) = (0, None::<Instant>, Utf8Bytes::default());
    loop {
        let lag = pinged_at.map_or(Duration::ZERO, |at| at.elapsed());
        let mut first = None;
        let outgoing = tokio::select! {
            biased;
            incoming = socket.recv(), if allowance > 0 => {
                let (Some(Ok(incoming)), Some(node)) = (incoming, node.upgrade()) else { return };
                allowance -= 1;
                match incoming {
                    Message::Pong(_) => pinged_at = None,
                    message => hub.obey(&node, &message.into_data()),
                }
                continue;
            }
            _ = beats.tick() => {
                allowance = MAX_MESSAGES_PER_BEAT;
                match pinged_at {
                    Some(_) if lag > patience => return,
                    Some(_) => continue,
                    None => pinged_at = Some(Instant::now()),
                }
                Message::Ping(Default::default())
            }
            Ok(()) = status.changed() => Message::Text(status.borrow_and_update().clone()),
            Ok(item) = items.recv() => Message::Text(match item {
                Item::Text(text) => text,
                Item::View { .. } if lag > MAX_LAG => continue,
                Item::View { view, setup } => {
                    if !std::ptr::eq(setup.as_str(), sent_setup.as_str()) {
                        first = Some(Message::Text(setup.clone()));
                        sent_setup = setup;
                    }
                    view
                }
            }),
            Ok(()) = avatar.changed(), if lag <= MAX_LAG => {
                Message::Text(avatar.borrow_and_update().clone())
            }
        };
        for message in first.into_iter().chain([outgoing]) {
            let is_blank = matches!(&message, Message::Text(text) if text.is_empty());
            if !is_blank && !matches!(timeout(patience, socket.send(message)).await, Ok(Ok(()))) {
                return;
            }
        }
    }
}
