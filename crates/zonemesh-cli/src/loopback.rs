//! Serves HTTP to this machine only.
//!
//! The page steers a player and shows the party's ticket, so a request is refused unless its
//! `Host` is this listener (against DNS rebinding) and its `Origin`, if any, is the listener too.

use crate::BadInput;
use anyhow::Result;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use std::net::{Ipv4Addr, TcpListener};
use tokio::runtime::Handle;

const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'";

/// `what` is to be served, and `--WHAT-port` chooses the port.
pub fn listen(what: &str, port: Option<u16>) -> Result<TcpListener> {
    let port = port.unwrap_or(0);
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        let problem = match error.kind() {
            std::io::ErrorKind::AddrInUse => "it is in use".into(),
            _ => error.to_string(),
        };
        let advice = format!("choose another --{what}-port, or leave it out");
        BadInput(format!("can't serve the {what} on TCP port {port}: {problem}; {advice}")).into()
    })
}

pub fn serve(listener: TcpListener, app: Router, runtime: &Handle) -> Result<()> {
    let app = app.layer(middleware::from_fn_with_state(listener.local_addr()?.port(), guard));
    listener.set_nonblocking(true)?;
    let _context = runtime.enter();
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    runtime.spawn(axum::serve(listener, app).into_future());
    Ok(())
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
        return (StatusCode::FORBIDDEN, format!("ask for this at http://127.0.0.1:{port}/"))
            .into_response();
    }
    restrict(next.run(request).await, POLICY)
}

/// Adds the headers that every page gets, with `policy` as its content security policy.
pub fn restrict(mut response: Response, policy: &'static str) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
