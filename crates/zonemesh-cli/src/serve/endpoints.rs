//! Health checks and Prometheus metrics. They hold no name, key or ticket.

use crate::BadInput;
use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use std::net::{SocketAddr, TcpListener};
use std::sync::Weak;
use std::time::Duration;
use tokio::runtime::Handle;
use zonemesh::server::{Server, ServerPhase};

const BUCKETS_MS: [u8; 16] = [1, 2, 4, 6, 8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 100, 250];
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
pub struct Endpoints {
    server: Weak<Server>,
    ticks: Histogram,
}

pub fn listen(addr: SocketAddr) -> Result<TcpListener, BadInput> {
    TcpListener::bind(addr).map_err(|error| {
        BadInput(format!("can't serve HTTP at {addr}: {error}; choose another --http"))
    })
}

impl Endpoints {
    pub fn new(server: Weak<Server>) -> Self {
        Self { server, ticks: Histogram::new(BUCKETS_MS.map(|ms| f64::from(ms) / 1e3)) }
    }

    pub fn note_ticks(&self, times: impl Iterator<Item = Duration>) {
        times.for_each(|time| self.ticks.observe(time.as_secs_f64()));
    }

    pub fn routes(&self) -> Router {
        let check = |passes: fn(&ServerPhase) -> bool| {
            get(async move |State(it): State<Self>| {
                let phase = it
                    .server
                    .upgrade()
                    .map_or(ServerPhase::Stopped, |server| server.report().phase);
                let code =
                    if passes(&phase) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
                (code, format!("{}\n", super::status::phase_name(&phase)))
            })
        };
        Router::new()
            .route("/healthz", check(|phase| !phase.is_over()))
            .route("/readyz", check(|phase| *phase == ServerPhase::Serving))
            .route("/metrics", get(async |State(it): State<Self>| it.metrics()))
            .with_state(self.clone())
    }

    /// Returns its URL.
    pub fn serve(&self, listener: TcpListener, runtime: &Handle) -> Result<String> {
        let (url, _context) = (format!("http://{}", listener.local_addr()?), runtime.enter());
        listener.set_nonblocking(true)?;
        runtime.spawn(
            axum::serve(tokio::net::TcpListener::from_std(listener)?, self.routes()).into_future(),
        );
        Ok(url)
    }

    fn metrics(&self) -> Response {
        let Some(server) = self.server.upgrade() else {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        let (report, traffic, mut registry) =
            (server.report(), server.traffic(), Registry::with_prefix("zonemesh"));
        let loads = || report.zones.iter().filter_map(|zone| zone.load);
        let gauges = [
            ("players", "Players in this server's zones", report.players),
            ("queued_players", "Players who wait for a place", report.queued),
            ("entities", "Entities that this server runs", loads().map(|it| it.entities).sum()),
            ("ghosts", "Entities that other zones show it", loads().map(|it| it.ghosts).sum()),
            ("zones", "Zones that it runs", loads().count()),
            (
                "servers",
                "Servers that it hears, with itself",
                report.servers.iter().filter(|it| it.is_present).count(),
            ),
            ("store_up", "1 while the store works", report.store_problem.is_none().into()),
            (
                "unconfirmed_ticks",
                "Ticks that are run and not yet safe",
                loads().map(|it| it.tick.saturating_sub(it.confirmed) as usize).max().unwrap_or(0),
            ),
        ];
        for (name, help, value) in gauges {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
        let counters = [
            ("takeovers", "Zones taken over", report.takeovers),
            ("restores", "Openings of the world from the store", report.generation.into()),
            ("crossings", "Players sent across a border", report.crossings),
            ("cells_moved", "Cells given to other zones", report.cells_moved),
            ("saves", "Checkpoints written", report.saves),
            ("store_failures", "Errands that the store has failed", report.store_failures),
            ("border_bytes", "Bytes sent to other zones", report.border_bytes),
            ("sent_bytes", "Bytes of datagrams sent", traffic.sent_bytes),
            ("received_bytes", "Bytes of datagrams received", traffic.received_bytes),
        ];
        for (name, help, value) in counters {
            registry.register(name, help, ConstCounter::new(value));
        }
        if let Some(age) = report.since_saved {
            registry.register(
                "save_age_seconds",
                "Time since its last checkpoint",
                ConstGauge::new(age.as_secs_f64()),
            );
        }
        registry.register(
            "tick_seconds",
            "Time from when a tick is due until it is sent",
            self.ticks.clone(),
        );
        let mut text = String::new();
        _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        ([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response()
    }
}
