//! Serves the page's files and its WebSocket, to this machine only.
//!
//! The page steers a player and shows the party's ticket, so a request is refused unless its
//! `Host` is this listener (against DNS rebinding) and its `Origin`, if any, is the page itself.

use crate::session::Session;
use crate::{BadInput, Playable};
use anyhow::Result;
use axum::Router;
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;
use serde::{Deserialize, Serialize};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use tokio::sync::{broadcast, watch};
use zonemesh::Node;

const MAX_PAGES: usize = 16;
const MAX_MESSAGE_BYTES: usize = 4096;
/// A page that falls this many messages behind skips some.
const BACKLOG: usize = 128;
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'";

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

pub fn listen(port: Option<u16>) -> Result<TcpListener> {
    let port = port.unwrap_or(0);
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        let problem = match error.kind() {
            std::io::ErrorKind::AddrInUse => "it is in use".into(),
            _ => error.to_string(),
        };
        BadInput(format!("can't serve the page on TCP port {port}: {problem}; choose another --page-port, or leave it out")).into()
    })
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
        .with_state((hub.clone(), Arc::downgrade(&session.node)))
        .layer(middleware::from_fn_with_state(listener.local_addr()?.port(), guard));
    listener.set_nonblocking(true)?;
    let _context = session.signals.runtime.enter();
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    session.signals.runtime.spawn(axum::serve(listener, app).into_future());
    Ok(hub)
}

fn is_from_own_page(headers: &HeaderMap, port: u16) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = |host: &str| {
        let name = host.strip_suffix(&format!(":{port}")).or(Some(host).filter(|_| port == 80));
        matches!(name, Some("127.0.0.1" | "localhost"))
    };
    text(header::HOST).is_some_and(is_own)
        && text(header::ORIGIN)
            .is_none_or(|origin| origin.strip_prefix("http://").is_some_and(is_own))
}

async fn guard(State(port): State<u16>, request: Request, next: Next) -> Response {
    if !is_from_own_page(request.headers(), port) {
        return (StatusCode::FORBIDDEN, format!("open this page as http://127.0.0.1:{port}/"))
            .into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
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
