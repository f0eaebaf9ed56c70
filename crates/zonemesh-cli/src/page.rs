//! The browser page: what it is told about the game, and what it asks for.

mod hub;
mod server;

pub use hub::{Hub, Wish, converse, limited};
pub use server::files;

use crate::Playable;
use crate::output::{entity_json, view_json};
use crate::session::Session;
use crate::status::report::members;
use anyhow::Result;
use axum::extract::ws::Utf8Bytes;
use serde::Serialize;
use serde_json::json;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zonemesh::{Hosting, Member, Node, NodeId, Phase, SpaceId, Status, View};

/// A page gets its predicted avatar this often.
pub const FRAME: Duration = Duration::from_millis(16);
const MESH_EVERY: Duration = Duration::from_millis(500);

pub struct Page {
    hub: Arc<Hub>,
    /// A guest's page has none.
    privileges: Option<Privileges>,
    /// What the page was last told.
    shown: Option<Status>,
    /// The `setup` message, and the space, count of resets and epoch that it was made for.
    setup: Option<((SpaceId, u32, u32), Utf8Bytes)>,
    last_view: Option<Sighting>,
    mesh_due: Instant,
}

/// What only a member's own page may know and do.
struct Privileges {
    url: String,
    code: Option<String>,
    ticket: String,
    guests: Option<serde_json::Value>,
    can_kill: bool,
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
        let privileges = Privileges {
            url: format!("http://{}/", listener.local_addr()?),
            code: session.node.code().map(String::from),
            ticket: session.node.ticket(),
            guests: session.guests.as_ref().map(|it| json!({"url": it.url(), "svg": it.svg()})),
            can_kill,
        };
        let hub = server::serve(listener, session)?;
        Ok(Self { privileges: Some(privileges), ..Self::for_guest(hub) })
    }

    pub fn for_guest(hub: Arc<Hub>) -> Self {
        let (privileges, shown, setup, last_view) = Default::default();
        Self { hub, privileges, shown, setup, last_view, mesh_due: Instant::now() }
    }

    pub fn url(&self) -> &str {
        self.privileges.as_ref().map_or("", |privileges| &privileges.url)
    }

    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    pub fn notice(&self, text: &str) {
        self.hub.publish(&json!({"type": "notice", "text": text}));
    }

    pub fn set_ticket(&mut self, ticket: &str) {
        self.privileges.iter_mut().for_each(|privileges| privileges.ticket = ticket.into());
        self.shown = None;
    }

    /// Whether the page has asked for the owner's death, and `is_target` accepts that owner.
    /// An owner without a standby is spared, since the world would die with it.
    pub fn take_kill_if(&mut self, is_target: impl FnOnce(NodeId) -> bool) -> bool {
        let Some(Status { owner: Some(owner), standbys, .. }) = &self.shown else {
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
        if self.shown.as_ref() != Some(status) {
            let is_dedicated = Hosting::join(node.ticket()).is_dedicated();
            self.hub.set_status(&self.status_json(status, is_dedicated));
            self.shown = Some(status.clone());
        }
        if self.privileges.is_some() && self.hub.is_watched() && Instant::now() >= self.mesh_due {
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
        if self.hub.is_watched() {
            self.show_view(view);
        }
        self.time_gap(status, view.epoch());
    }

    fn show_view<G: Playable>(&mut self, view: &View<G>) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "lowercase")]
        enum Message<S, V> {
            Setup { setup: S },
            View(V),
        }
        let stage = (view.space(), view.resets(), view.epoch());
        self.setup.take_if(|(made_for, _)| *made_for != stage);
        let make = || (stage, hub::text(&Message::<_, ()>::Setup { setup: view.setup() }));
        let (_, setup) = self.setup.get_or_insert_with(make);
        self.hub.publish_view(&Message::<(), _>::View(view_json(view, true)), setup);
    }

    fn status_json(&self, status: &Status, is_dedicated: bool) -> serde_json::Value {
        let member = |member: &Member| {
            let avatar = member.avatar.map(|id| id.to_string());
            json!({"node": member.node.to_string(), "name": member.name, "avatar": avatar})
        };
        let privileges = self.privileges.as_ref();
        json!({
            "type": "status",
            "role": status.role.to_string(),
            "dedicated": is_dedicated,
            "playing": status.phase == Phase::Playing,
            "text": status.phase.to_string(),
            "owner": status.owner.as_ref().map(member),
            "standbys": status.standbys.iter().map(member).collect::<Vec<_>>(),
            "code": privileges.map(|it| &it.code),
            "ticket": privileges.map(|it| &it.ticket),
            "guests": privileges.map(|it| &it.guests),
            "can_kill": privileges.is_some_and(|it| it.can_kill),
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
