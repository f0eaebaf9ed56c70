//! A node's status port. Load is measured while a request waits, so nothing is until one comes.

use super::registry::{self, Listing};
use super::report::{Load, Report, Zone, hundredths, members};
use crate::loopback;
use crate::output::phase_name;
use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use std::net::TcpListener;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};
use zonemesh::{Game, Node, Traffic, View};

/// Long enough for the mesh to be drawn anew.
const WINDOW: Duration = Duration::from_millis(500);
const MAX_WAITING: usize = 16;

/// How far the game's loop has come. Asking the node for its view would take that from the loop.
#[derive(Clone, Copy, Default)]
struct Progress {
    views: u64,
    tick: u64,
    confirmed: u64,
}

pub struct Reporter {
    url: String,
    progress: watch::Sender<Progress>,
    _listing: Option<Listing>,
}

struct Subject<G: Game> {
    node: Weak<Node<G>>,
    name: String,
    progress: watch::Receiver<Progress>,
    waiting: Semaphore,
}

struct Reading {
    at: Instant,
    cpu: Duration,
    traffic: Traffic,
    progress: Progress,
}

impl Reporter {
    pub fn serve<G: Game>(
        listener: TcpListener,
        (node, name): (&Arc<Node<G>>, &str),
        runtime: &Handle,
    ) -> Result<Self> {
        let (addr, progress) = (listener.local_addr()?, watch::Sender::default());
        let subject = Subject {
            node: Arc::downgrade(node),
            name: name.into(),
            progress: progress.subscribe(),
            waiting: Semaphore::new(MAX_WAITING),
        };
        let app = Router::new().route("/status", get(answer::<G>)).with_state(Arc::new(subject));
        loopback::serve(listener, app, runtime)?;
        // Where nothing can be written, the node still plays, and `--port` still finds it.
        let listing = registry::enter(node.id().to_string(), name.into(), addr.port()).ok();
        Ok(Self { url: format!("http://{addr}/status"), progress, _listing: listing })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn note<G: Game>(&self, view: &View<G>) {
        let (tick, confirmed) = (view.tick(), view.confirmed());
        self.progress.send_modify(|it| *it = Progress { views: it.views + 1, tick, confirmed });
    }
}

async fn answer<G: Game>(State(subject): State<Arc<Subject<G>>>) -> Response {
    match subject.report().await.and_then(|report| serde_json::to_string(&report).ok()) {
        Some(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        None => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

impl<G: Game> Subject<G> {
    fn read(&self) -> Option<Reading> {
        Some(Reading {
            at: Instant::now(),
            cpu: cpu_time::ProcessTime::try_now().ok()?.as_duration(),
            traffic: self.node.upgrade()?.traffic(),
            progress: *self.progress.borrow(),
        })
    }

    async fn report(&self) -> Option<Report> {
        let (_place, before) = (self.waiting.try_acquire().ok()?, self.read()?);
        // Asking has the node draw it afresh.
        self.node.upgrade()?.mesh();
        tokio::time::sleep(WINDOW).await;
        let (after, node) = (self.read()?, self.node.upgrade()?);
        let seconds = (after.at - before.at).as_secs_f64();
        let rate = |of: fn(&Reading) -> u64| ((of(&after) - of(&before)) as f64 / seconds).round();
        let load = Load {
            cpu_cores: hundredths((after.cpu - before.cpu).as_secs_f64() / seconds),
            views_per_s: rate(|reading| reading.progress.views),
            sent_bytes_per_s: rate(|reading| reading.traffic.sent_bytes),
            received_bytes_per_s: rate(|reading| reading.traffic.received_bytes),
            cast_bytes_per_s: rate(|reading| reading.traffic.cast_bytes),
        };
        let status = node.status();
        let zone = status.owner.as_ref().map(|owner| Zone {
            owner: owner.node.to_string(),
            standbys: status.standbys.iter().map(|standby| standby.node.to_string()).collect(),
            epoch: status.epoch,
            tick: after.progress.tick,
            confirmed: after.progress.confirmed,
            players: status.players,
        });
        Some(Report {
            node: node.id().to_string(),
            name: self.name.clone(),
            role: status.role.to_string(),
            phase: phase_name(&status.phase).into(),
            text: status.phase.to_string(),
            zones: zone.into_iter().collect(),
            load,
            members: members(&status, &node.mesh()),
        })
    }
}
