//! A party of bot processes on loopback, and a page from which to kill its owner.
//!
//! The page's player has weight 0, so the owner is always a bot.

use super::{PART, spawn};
use crate::args::DemoArgs;
use crate::children::Bot;
use crate::output::{Style, print_words};
use crate::page::Page;
use crate::session::Session;
use crate::{BadInput, Playable, loopback};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use zonemesh::{Hosting, Node};

const MAX_BOTS: u8 = 24;
const NAMES: [&str; 12] =
    ["Ada", "Bo", "Cleo", "Dex", "Esme", "Finn", "Gus", "Hana", "Ivo", "Juno", "Kit", "Lux"];
/// A killed bot is back well before its avatar would be removed.
const AWAY: Duration = Duration::from_secs(3);

#[derive(Clone, Serialize, Deserialize)]
struct Part {
    name: String,
    weight: u8,
    folder: PathBuf,
    ticket: String,
}

struct Actor {
    part: Part,
    process: Option<Bot>,
    /// Its key, from the first line that it prints.
    node: Arc<OnceLock<String>>,
    start_at: Instant,
}

pub fn run<G: Playable>(args: DemoArgs<G::Setup>, json: bool) -> Result<()> {
    let on_loopback = |hosting: Hosting| args.mesh.apply(hosting).bind((Ipv4Addr::LOCALHOST, 0));
    let too_many = || BadInput(format!("a party's demo has at most {MAX_BOTS} bots"));
    let bots = u8::try_from(args.bots.unwrap_or(5))
        .ok()
        .filter(|&bots| bots <= MAX_BOTS)
        .ok_or_else(too_many)?;
    if let Ok(part) = std::env::var(PART) {
        let Part { name, weight, folder, ticket } = serde_json::from_str(&part)?;
        let hosting = on_loopback(Hosting::join(ticket)).weight(weight).data_dir(folder);
        let session = Session::<G>::start((hosting, &name), args.setup, Style::Words, None)?;
        session.signals.tether();
        print_words(&session.node.id().to_string())?;
        return session.run(None, |_, _| Ok(()));
    }

    let listener = loopback::listen("page", args.page_port)?;
    let hosting = on_loopback(Hosting::new_party()).weight(0);
    let style = if json { Style::Json } else { Style::Words };
    let session = Session::<G>::start((hosting, "You"), args.setup, style, None)?;
    let mut page = Page::serve(listener, &session, true)?;
    session.announce(Some(page.url()), false)?;

    let folder = tempfile::tempdir()?;
    let mut cast: Vec<_> = (0..bots).map(|number| Actor::new(number, folder.path())).collect();
    session.run(Some(&mut page), |node, page| {
        page.map_or(Ok(()), |page| cast.iter_mut().try_for_each(|actor| actor.act(node, page)))
    })
}

impl Actor {
    fn new(number: u8, folder: &std::path::Path) -> Self {
        let (round, name) =
            (usize::from(number) / NAMES.len(), NAMES[usize::from(number) % NAMES.len()]);
        let name = if round == 0 { name.into() } else { format!("{name} {}", round + 1) };
        // None is so much fitter that it would take the world back when it returns.
        let weight = 60 - number.min(15);
        let part = Part { folder: folder.join(&name), name, weight, ticket: String::new() };
        // The fittest goes first, and so opens the world.
        let start_at = Instant::now() + Duration::from_millis(if number == 0 { 0 } else { 100 });
        Self { part, process: None, node: Arc::default(), start_at }
    }

    fn act<G: Playable>(&mut self, node: &Node<G>, page: &mut Page) -> Result<()> {
        let is_this = |owner: zonemesh::NodeId| self.node.get() == Some(&owner.to_string());
        if page.take_kill_if(is_this) || self.process.as_mut().is_some_and(Bot::has_ended) {
            (self.process, self.start_at) = (None, Instant::now() + AWAY);
        }
        if self.process.is_some() || Instant::now() < self.start_at {
            return Ok(());
        }
        if self.node.get().is_some() {
            page.notice(&format!("{} is back", self.part.name));
        }
        self.part.ticket = node.ticket();
        let key = self.node.clone();
        self.process = Some(spawn(&self.part, move |line| _ = key.set(line))?);
        Ok(())
    }
}
