//! The browser page: what it is told about the game, and what it asks for.

mod server;

use crate::Playable;
use crate::output::{entity_json, view_json};
use crate::session::Session;
use crate::status::report::members;
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use server::Hub;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zonemesh::{Member, Node, NodeId, Phase, Status, View};

const MESH_EVERY: Duration = Duration::from_millis(500);

pub struct Page {
    url: String,
    hub: Arc<Hub>,
    can_kill: bool,
    /// What the page was last told.
    shown: Option<(Status, String)>,
    last_view: Option<Sighting>,
    mesh_due: Instant,
}

struct Sighting {
    at: Instant,
    epoch: u32,
    owner: String,
}

impl Page {
    pub fn serve<G: Playable>(
        listener: TcpListener,
        session: &Session<G>,
        can_kill: bool,
    ) -> Result<Self> {
        let url = format!("http://{}/", listener.local_addr()?);
        let hub = server::serve(listener, session)?;
        Ok(Self { url, hub, can_kill, shown: None, last_view: None, mesh_due: Instant::now() })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn notice(&self, text: &str) {
        self.hub.publish(&json!({"type": "notice", "text": text}));
    }

    /// Whether the page has asked for the owner's death, and `is_target` accepts that owner.
    /// An owner without a standby is spared, since the world would die with it.
    pub fn take_kill_if(&mut self, is_target: impl FnOnce(NodeId) -> bool) -> bool {
        let Some((Status { owner: Some(owner), standbys, .. }, _)) = &self.shown else {
            self.hub.take_kill();
            return false;
        };
        is_target(owner.node) && self.hub.take_kill() && !standbys.is_empty()
    }

    pub fn show<G: Playable>(
        &mut self,
        node: &Node<G>,
        status: &Status,
        view: Option<&View<G>>,
        events: &[G::Event],
    ) {
        let now = (status.clone(), node.ticket());
        if self.shown.as_ref() != Some(&now) {
            self.hub.set_status(&self.status_json(node, &now));
            self.shown = Some(now);
        }
        if self.hub.is_watched() && Instant::now() >= self.mesh_due {
            self.mesh_due = Instant::now() + MESH_EVERY;
            let (me, members) = (node.id().to_string(), members(status, &node.mesh()));
            self.hub.publish(&json!({"type": "mesh", "me": me, "members": members}));
        }
        events.iter().for_each(|event| self.hub.publish(&json!({"type": "event", "event": event})));
        let scene = self.hub.is_watched().then(|| node.scene());
        if let Some((me, avatar)) =
            scene.as_ref().and_then(|scene| scene.view().me().zip(scene.avatar()))
        {
            self.hub.set_avatar(&json!({"type": "avatar", "entity": entity_json::<G>(me, avatar)}));
        }
        let Some(view) = view else { return };
        #[derive(Serialize)]
        struct Message<'a, S, V> {
            r#type: &'static str,
            setup: Option<&'a S>,
            #[serde(flatten)]
            view: V,
        }
        if self.hub.is_watched() {
            self.hub.publish(&Message {
                r#type: "view",
                setup: view.setup(),
                view: view_json(view, true),
            });
        }
        self.time_gap(status, view.epoch());
    }

    fn status_json<G: Playable>(
        &self,
        node: &Node<G>,
        (status, ticket): &(Status, String),
    ) -> serde_json::Value {
        let member = |member: &Member| {
            let avatar = member.avatar.map(|id| id.to_string());
            json!({"node": member.node.to_string(), "name": member.name, "avatar": avatar})
        };
        json!({
            "type": "status",
            "role": status.role.to_string(),
            "playing": status.phase == Phase::Playing,
            "text": status.phase.to_string(),
            "owner": status.owner.as_ref().map(member),
            "standbys": status.standbys.iter().map(member).collect::<Vec<_>>(),
            "code": node.code(),
            "ticket": ticket,
            "can_kill": self.can_kill,
        })
    }

    /// Reports the wait between one owner's last view and the next one's first.
    fn time_gap(&mut self, status: &Status, epoch: u32) {
        let last = self.last_view.take();
        let named =
            status.owner.as_ref().filter(|_| status.epoch == epoch).map(|owner| owner.name.clone());
        let owner = named.or_else(|| Some(last.as_ref()?.owner.clone())).unwrap_or_default();
        if let Some(last) = last.filter(|last| last.epoch != epoch) {
            let ms = last.at.elapsed().as_millis() as u64;
            self.hub.publish(&json!({"type": "gap", "ms": ms, "from": last.owner, "to": owner}));
        }
        self.last_view = Some(Sighting { at: Instant::now(), epoch, owner });
    }
}
