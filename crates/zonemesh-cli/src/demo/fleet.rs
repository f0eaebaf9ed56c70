//! Server processes on one store, a troupe of bots, and a page with a map of the zones.

use super::{PART, spawn};
use crate::args::DemoArgs;
use crate::children::Bot;
use crate::output::{Style, print_json};
use crate::page::{Page, Wish};
use crate::serve::{Endpoints, attend};
use crate::session::{Session, drive_bot};
use crate::signals::Signals;
use crate::troupe::Troupe;
use crate::{Playable, loopback};
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use zonemesh::server::{Server, Serving};
use zonemesh::{Hosting, Node, NodeId, Replicated, Vec2};

const FIRST_SERVERS: usize = 3;
const MAX_SERVERS: usize = 8;
const MAP_EVERY: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(30);

struct Host {
    process: Bot,
    lines: Receiver<Value>,
    node: String,
    areas: Value,
}

struct Stage<G: Playable> {
    folder: PathBuf,
    hosts: Vec<Host>,
    troupe: Troupe<G>,
    /// Where the crowd is called to.
    spot: Option<Vec2>,
    map_due: Instant,
}

pub fn run<G: Playable>(args: DemoArgs<G::Setup>, json: bool) -> Result<()> {
    if let Ok(part) = std::env::var(PART) {
        return serve::<G>(serde_json::from_str(&part)?, args.setup);
    }
    let (listener, folder) = (loopback::listen("page", args.page_port)?, tempfile::tempdir()?);
    let mut first = Host::start(folder.path())?;
    let ready = first.lines.recv_timeout(PATIENCE).context("the first server did not start")?;
    first.hear(&ready);
    let others = (1..FIRST_SERVERS).map(|_| Host::start(folder.path()));
    let hosts = [Ok(first)].into_iter().chain(others).collect::<Result<_>>()?;

    let hosting =
        Hosting::join(ready["ticket"].as_str().unwrap_or_default()).bind((Ipv4Addr::LOCALHOST, 0));
    let troupe = Troupe::new(hosting.clone(), args.bots.unwrap_or(80).into(), 0);
    let style = if json { Style::Json } else { Style::Words };
    let session = Session::<G>::start((hosting, "You"), args.setup, style, None)?;
    let mut page = Page::serve(listener, &session, true)?;
    session.announce(Some(page.url()), false)?;
    let mut stage = Stage::<G> {
        folder: folder.path().into(),
        hosts,
        troupe,
        spot: None,
        map_due: Instant::now(),
    };
    let outcome = session
        .run(Some(&mut page), |node, page| page.map_or(Ok(()), |page| stage.act(node, page)));
    // The bots leave while there are servers to hear them.
    drop(stage.troupe);
    outcome
}

/// Servers that run at once in one folder each get a key of their own.
fn serve<G: Playable>(folder: PathBuf, setup: G::Setup) -> Result<()> {
    let signals = Signals::watch()?;
    signals.tether();
    let serving = Serving::new(folder).bind((Ipv4Addr::LOCALHOST, 0));
    let server = signals.on_signal(Server::start::<G>(serving, setup)?, Server::drain);
    print_json(
        &json!({"event": "ready", "node": server.id().to_string(), "ticket": server.ticket()}),
    )?;
    attend(&server, &Endpoints::new(Default::default()), true)
}

impl Host {
    fn start(folder: &Path) -> Result<Self> {
        let (printed, lines) = mpsc::channel();
        let process = spawn(&folder, move |line| {
            _ = serde_json::from_str(&line).map(|line| printed.send(line))
        })?;
        Ok(Self { process, lines, node: String::new(), areas: json!([]) })
    }

    fn hear(&mut self, line: &Value) {
        match line["event"].as_str() {
            Some("ready") => self.node = line["node"].as_str().unwrap_or_default().into(),
            Some("areas") => self.areas = line["areas"].clone(),
            _ => {}
        }
    }
}

impl<G: Playable> Stage<G> {
    fn act(&mut self, node: &Node<G>, page: &mut Page) -> Result<()> {
        self.hosts.retain_mut(|host| {
            while let Ok(line) = host.lines.try_recv() {
                host.hear(&line);
            }
            !(page.take_kill_if(|owner| owner.to_string() == host.node) || host.process.has_ended())
        });
        match page.hub().take_wish() {
            Some(Wish::AddServer) if self.hosts.len() < MAX_SERVERS => {
                self.hosts.push(Host::start(&self.folder)?)
            }
            Some(Wish::AddServer) => {
                page.notice(&format!("The demo runs at most {MAX_SERVERS} servers"))
            }
            Some(Wish::Gather(spot)) => self.spot = spot.filter(|spot| spot.is_finite()),
            None => {}
        }
        self.troupe.step(|_, bot, view, random| {
            match self.spot.and_then(|spot| G::head_for(view, spot)) {
                Some(input) => bot.input(input),
                None => drive_bot(bot, view, random),
            }
        })?;
        if Instant::now() >= self.map_due && page.hub().is_watched() {
            self.map_due = Instant::now() + MAP_EVERY;
            page.hub().publish(&self.map(node));
        }
        Ok(())
    }

    fn map(&self, node: &Node<G>) -> Value {
        let owner =
            |node: &Node<G>| node.status().owner.map(|owner| NodeId::to_string(&owner.node));
        let rank = |node: &Node<G>| {
            owner(node).and_then(|owner| self.hosts.iter().position(|host| host.node == owner))
        };
        let dot = |bot: &Node<G>| {
            let at = bot.view().avatar()?.position()?;
            Some(json!({"x": at.x.round(), "y": at.y.round(), "server": rank(bot)}))
        };
        json!({
            "type": "fleet",
            "servers": self.hosts.iter().map(|host| &host.node).collect::<Vec<_>>(),
            "areas": rank(node).map(|rank| &self.hosts[rank].areas).unwrap_or(&json!([])),
            "bots": self.troupe.nodes().filter_map(dot).collect::<Vec<_>>(),
            "spot": self.spot.map(|spot| spot.to_array()),
        })
    }
}
