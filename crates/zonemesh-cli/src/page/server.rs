//! Serves the page's files and its WebSocket.

use crate::session::Session;
use crate::{Playable, loopback};
use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;
use serde::{Deserialize, Serialize};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use tokio::sync::{broadcast, watch};
use zonemesh::Node;

const MAX_PAGES: usize = 16;
const MAX_MESSAGE_BYTES: usize = 4096;
/// A page that falls this many messages behind skips some.
const BACKLOG: usize = 128;

/// Where the game's loop meets the open pages.
pub struct Hub {
    messages: broadcast::Sender<Utf8Bytes>,
    status: watch::Sender<Utf8Bytes>,
    avatar: watch::Sender<Utf8Bytes>,
    kill: AtomicBool,
}

impl Hub {
    pub fn is_watched(&self) -> bool {
        self.messages.receiver_count() > 0
    }

    pub fn publish(&self, message: &impl Serialize) {
        _ = serde_json::to_string(message).map(|text| self.messages.send(text.into()));
    }

    /// Every page gets the newest status, also one that opens later.
    pub fn set_status(&self, status: &serde_json::Value) {
        self.status.send_replace(status.to_string().into());
    }

    /// A page that is busy skips to the newest.
    pub fn set_avatar(&self, avatar: &serde_json::Value) {
        self.avatar.send_replace(avatar.to_string().into());
    }

    pub fn take_kill(&self) -> bool {
        self.kill.swap(false, Ordering::Relaxed)
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum FromPage<I, C> {
    Input { input: I },
    Command { command: C },
    Kill,
}

pub fn serve<G: Playable>(listener: TcpListener, session: &Session<G>) -> Result<Arc<Hub>> {
    let (messages, status) = (broadcast::Sender::new(BACKLOG), watch::Sender::default());
    let hub = Arc::new(Hub {
        messages,
        status,
        avatar: watch::Sender::default(),
        kill: AtomicBool::new(false),
    });
    let app = Router::new()
        .route("/ws", get(upgrade::<G>))
        .fallback(get(file::<G::Page>))
        .with_state((hub.clone(), Arc::downgrade(&session.node)));
    loopback::serve(listener, app, &session.signals.runtime)?;
    Ok(hub)
}

async fn file<P: Embed>(uri: Uri) -> Response {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty());
    match P::get(name.unwrap_or("index.html")) {
        Some(file) => ([(header::CONTENT_TYPE, file.metadata.mimetype().to_owned())], file.data)
            .into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn upgrade<G: Playable>(
    State((hub, node)): State<(Arc<Hub>, Weak<Node<G>>)>,
    socket: WebSocketUpgrade,
) -> Response {
    if hub.messages.receiver_count() >= MAX_PAGES {
        return (StatusCode::SERVICE_UNAVAILABLE, "too many pages are open").into_response();
    }
    socket.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES).on_upgrade(
        async move |socket| {
            converse(socket, &hub, &node).await;
            // A page that closes with a key down must not leave the avatar running.
            node.upgrade().inspect(|node| node.input(G::Input::default()));
        },
    )
}

async fn converse<G: Playable>(mut socket: WebSocket, hub: &Hub, node: &Weak<Node<G>>) {
    let mut avatar = hub.avatar.subscribe();
    let (mut messages, mut status) = (hub.messages.subscribe(), hub.status.subscribe());
    status.mark_changed();
    loop {
        let outgoing = tokio::select! {
            biased;
            Ok(()) = status.changed() => status.borrow_and_update().clone(),
            message = messages.recv() => message.unwrap_or_default(),
            Ok(()) = avatar.changed() => avatar.borrow_and_update().clone(),
            incoming = socket.recv() => {
                let (Some(Ok(incoming)), Some(node)) = (incoming, node.upgrade()) else { return };
                match serde_json::from_slice(&incoming.into_data()) {
                    Ok(FromPage::Input { input }) => node.input(input),
                    Ok(FromPage::Command { command }) => {
                        let problem = node.command(command).err().map(|problem| problem.to_string());
                        problem.inspect(|text| hub.publish(&serde_json::json!({"type": "notice", "text": text})));
                    }
                    Ok(FromPage::Kill) => hub.kill.store(true, Ordering::Relaxed),
                    Err(_) => {}
                }
                continue;
            }
        };
        if !outgoing.is_empty() && socket.send(Message::Text(outgoing)).await.is_err() {
            return;
        }
    }
}
