//! A status port. Load is measured while a request waits, so nothing is until one comes.

use super::registry::{self, Listing};
use super::report::{Load, Report, hundredths};
use crate::loopback;
use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use zonemesh::{NodeId, Traffic};

/// Long enough for a mesh or a server's report to be drawn anew.
const WINDOW: Duration = Duration::from_millis(500);
const MAX_WAITING: usize = 16;

/// A player or a server. Both methods give `None` once it has gone.
pub trait Subject: Send + Sync + 'static {
    /// Its traffic so far, and how many views it has had or ticks it has run.
    fn counters(&self) -> Option<(Traffic, u64)>;

    fn report(&self, load: Load) -> Option<Report>;
}

pub struct Port {
    url: String,
    _listing: Option<Listing>,
}

/// A machine whose loopback is down can still play, unless the user has asked for a port.
pub fn listen(port: Option<u16>) -> Result<Option<TcpListener>> {
    match loopback::listen("status", port) {
        Err(error) if port.is_some() => Err(error),
        listener => Ok(listener.ok()),
    }
}

impl Port {
    /// Serves `/status` beside `others`.
    pub fn serve<S: Subject>(
        (listener, others): (TcpListener, Router),
        (subject, id, name): (S, NodeId, &str),
        runtime: &Handle,
    ) -> Result<Self> {
        let (addr, state) =
            (listener.local_addr()?, Arc::new((subject, Semaphore::new(MAX_WAITING))));
        let app = Router::new().route("/status", get(answer::<S>)).with_state(state);
        loopback::serve(listener, app.merge(others), runtime)?;
        // Where nothing can be written, the node still plays, and `--port` still finds it.
        let listing = registry::enter(id.to_string(), name.into(), addr.port()).ok();
        Ok(Self { url: format!("http://{addr}/status"), _listing: listing })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

async fn answer<S: Subject>(State(state): State<Arc<(S, Semaphore)>>) -> Response {
    match measure(&state.0, &state.1).await.and_then(|report| serde_json::to_string(&report).ok()) {
        Some(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

async fn measure(subject: &impl Subject, waiting: &Semaphore) -> Option<Report> {
    let read = || Some((cpu_time::ProcessTime::try_now().ok()?.as_duration(), subject.counters()?));
    let (_place, started, (cpu_before, before)) =
        (waiting.try_acquire().ok()?, Instant::now(), read()?);
    tokio::time::sleep(WINDOW).await;
    let ((cpu, after), seconds) = (read()?, started.elapsed().as_secs_f64());
    let rate =
        |of: fn(&(Traffic, u64)) -> u64| ((of(&after) - of(&before)) as f64 / seconds).round();
    subject.report(Load {
        cpu_cores: hundredths((cpu - cpu_before).as_secs_f64() / seconds),
        views_per_s: rate(|counters| counters.1),
        sent_bytes_per_s: rate(|counters| counters.0.sent_bytes),
        received_bytes_per_s: rate(|counters| counters.0.received_bytes),
        cast_bytes_per_s: rate(|counters| counters.0.cast_bytes),
    })
}
