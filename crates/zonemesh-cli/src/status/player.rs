//! A player's node, as its status port reports it.

use super::report::{Load, Report, Zone, members};
use super::{Port, Subject};
use crate::output::phase_name;
use anyhow::Result;
use std::net::TcpListener;
use std::sync::{Arc, Weak};
use tokio::runtime::Handle;
use tokio::sync::watch;
use zonemesh::{Game, Node, Traffic, View};

/// How far the game's loop has come. Asking the node for its view would take that from the loop.
#[derive(Clone, Copy, Default)]
struct Progress {
    views: u64,
    tick: u64,
    confirmed: u64,
}

pub struct Reporter {
    port: Port,
    progress: watch::Sender<Progress>,
}

struct Player<G: Game> {
    node: Weak<Node<G>>,
    name: String,
    progress: watch::Receiver<Progress>,
}

impl Reporter {
    pub fn serve<G: Game>(
        listener: TcpListener,
        (node, name): (&Arc<Node<G>>, &str),
        runtime: &Handle,
    ) -> Result<Self> {
        let progress = watch::Sender::default();
        let player = Player {
            node: Arc::downgrade(node),
            name: name.into(),
            progress: progress.subscribe(),
        };
        let port = Port::serve((listener, Default::default()), (player, node.id(), name), runtime)?;
        Ok(Self { port, progress })
    }

    pub fn url(&self) -> &str {
        self.port.url()
    }

    pub fn note<G: Game>(&self, view: &View<G>) {
        let (tick, confirmed) = (view.tick(), view.confirmed());
        self.progress.send_modify(|it| *it = Progress { views: it.views + 1, tick, confirmed });
    }
}

impl<G: Game> Subject for Player<G> {
    fn counters(&self) -> Option<(Traffic, u64)> {
        let node = self.node.upgrade()?;
        // Asking has the node draw it afresh, in time for the report.
        node.mesh();
        Some((node.traffic(), self.progress.borrow().views))
    }

    fn report(&self, load: Load) -> Option<Report> {
        let (node, Progress { tick, confirmed, .. }) =
            (self.node.upgrade()?, *self.progress.borrow());
        let status = node.status();
        let zone = status.owner.as_ref().map(|owner| Zone {
            owner: owner.node.to_string(),
            standbys: status.standbys.iter().map(|standby| standby.node.to_string()).collect(),
            epoch: status.epoch,
            progress: Some(super::report::Progress { tick, confirmed, players: status.players }),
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
