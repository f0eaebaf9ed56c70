//! Serves the page's files, and the member's own WebSocket.

use super::hub::{Hub, converse, limited};
use crate::session::Session;
use crate::{Playable, loopback};
use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::extract::ws::WebSocketUpgrade;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;
use std::net::TcpListener;
use std::sync::{Arc, Weak};
use std::time::Duration;
use zonemesh::Node;

const MAX_PAGES: usize = 16;
/// Long, since the page's author may have stopped it in a debugger.
const PATIENCE: Duration = Duration::from_secs(600);
const CLIENT: &str = include_str!("../../page/zonemesh.js");

pub fn serve<G: Playable>(listener: TcpListener, session: &Session<G>) -> Result<Arc<Hub>> {
    let hub = Arc::new(Hub::default());
    let app = files::<G, _>()
        .route("/ws", get(upgrade::<G>))
        .with_state((hub.clone(), Arc::downgrade(&session.node)));
    loopback::serve(listener, app, &session.signals.runtime)?;
    Ok(hub)
}

/// The game's page, and the client that any game's page can import.
pub fn files<G: Playable, S: Clone + Send + Sync + 'static>() -> Router<S> {
    let client = ([(header::CONTENT_TYPE, "text/javascript")], CLIENT);
    Router::new().route("/zonemesh.js", get(client)).fallback(get(file::<G::Page>))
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
    if hub.pages() >= MAX_PAGES {
        return (StatusCode::SERVICE_UNAVAILABLE, "too many pages are open").into_response();
    }
    limited(socket).on_upgrade(async move |mut socket| {
        converse(&mut socket, (&hub, hub.subscribe()), &node, PATIENCE).await;
        // A page that closes with a key down must not leave the avatar running.
        node.upgrade().inspect(|node| node.input(G::Input::default()));
    })
}
