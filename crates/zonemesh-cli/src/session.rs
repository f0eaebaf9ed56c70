//! Runs one node until it stops: prints what happens, and feeds the page or the bot.

use crate::Playable;
use crate::guests::Invitation;
use crate::output::{Printer, Style};
use crate::page::{FRAME, Page};
use crate::signals::Signals;
use crate::status::{self, Reporter};
use anyhow::Result;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zonemesh::{Hosting, Node, Phase, Random, View};

/// A ticket changes with the hosts, of which a notice tells, and otherwise only with the adapters.
const TICKET_EVERY: Duration = Duration::from_secs(1);

pub struct Session<G: Playable> {
    pub node: Arc<Node<G>>,
    pub signals: Signals,
    /// Set if this process takes guests.
    pub guests: Option<Invitation>,
    printer: Printer,
    reporter: Option<Reporter>,
}

pub fn drive_bot<G: Playable>(node: &Node<G>, view: &View<G>, random: &mut Random) {
    node.input(G::play(view, random));
    // A bot that talks too much loses a line.
    _ = G::command(view, random).map(|command| node.command(command));
}

impl<G: Playable> Session<G> {
    pub fn start(
        (hosting, name): (Hosting, &str),
        setup: G::Setup,
        style: Style,
        status_port: Option<u16>,
    ) -> Result<Self> {
        let listener = status::listen(status_port)?;
        let signals = Signals::watch()?;
        let node = signals.on_signal(Node::start_with(hosting.name(name), setup)?, Node::leave);
        let serve = |listener| Reporter::serve(listener, (&node, name), &signals.runtime);
        let reporter = listener.map(serve).transpose()?;
        Ok(Self { node, signals, guests: None, printer: Printer::new(style), reporter })
    }

    /// `invite` is false for a party that only this machine can reach.
    pub fn announce(&self, page: Option<&str>, invite: bool) -> std::io::Result<()> {
        let status = self.reporter.as_ref().map(Reporter::url);
        self.printer.ready(&self.node, (page, status), invite, self.guests.as_ref())
    }

    /// Without a page, the game's bot plays. `each_turn` runs many times a second.
    pub fn run(
        mut self,
        mut page: Option<&mut Page>,
        mut each_turn: impl FnMut(&Node<G>, Option<&mut Page>) -> Result<()>,
    ) -> Result<()> {
        let node = &self.node;
        let mut random =
            Random::new(u64::from_le_bytes(std::array::from_fn(|i| node.id().as_bytes()[i])));
        let (mut ticket, mut ticket_due) = (String::new(), Instant::now());
        loop {
            let view = node.wait(if page.is_some() { FRAME } else { Duration::from_secs(1) });
            let (status, events) = (node.status(), node.events().collect::<Vec<_>>());
            let notices: Vec<_> = node.notices().collect();
            let mut printed = notices.iter().try_for_each(|notice| self.printer.notice(notice));
            printed =
                printed.and_then(|()| view.iter().try_for_each(|view| self.printer.view(view)));
            printed = printed
                .and_then(|()| events.iter().try_for_each(|event| self.printer.event(event)));
            printed = printed.and_then(|()| self.printer.gateway(node.gateway()));
            if !notices.is_empty() || Instant::now() >= ticket_due {
                ticket_due = Instant::now() + TICKET_EVERY;
                if std::mem::replace(&mut ticket, node.ticket()) != ticket {
                    printed = printed.and_then(|()| self.printer.ticket(&ticket));
                    page.iter_mut().for_each(|page| page.set_ticket(&ticket));
                }
            }
            if let (Some(reporter), Some(view)) = (&self.reporter, &view) {
                reporter.note(view);
            }
            match (&mut page, &view) {
                (Some(page), _) => page.show(node, &status, view.as_deref(), &events),
                (None, Some(view)) => drive_bot(node, view, &mut random),
                (None, None) => {}
            }
            // Nobody reads the output any more, as after `| head`.
            if printed.is_err() {
                node.leave();
            }
            match status.phase {
                Phase::Left => return Ok(()),
                Phase::Failed(failure) => return Err(zonemesh::Error::from(failure).into()),
                _ => each_turn(node, page.as_deref_mut())?,
            }
        }
    }
}
