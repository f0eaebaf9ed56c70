//! Runs one node until it stops: prints what happens, feeds the page or the bot, and leaves in
//! good order on a signal.

use crate::Playable;
use crate::output::{Printer, Style};
use crate::page::Page;
use anyhow::Result;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;
use tokio::runtime::Runtime;
use zonemesh::{Hosting, Node, Phase, Random};

pub struct Session<G: Playable> {
    pub node: Arc<Node<G>>,
    /// Serves the signals and the page, on a thread of its own.
    pub runtime: tokio::runtime::Handle,
    pub printer: Printer,
}

impl<G: Playable> Session<G> {
    pub fn start(hosting: Hosting, setup: G::Setup, style: Style) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let started = Arc::new(OnceLock::new());
        let handle = runtime.handle().clone();
        watch_signals::<G>(runtime, started.clone())?;
        let node = Arc::new(Node::start_with(hosting, setup)?);
        started.get_or_init(|| Arc::downgrade(&node));
        Ok(Self { node, runtime: handle, printer: Printer::new(style) })
    }

    /// Leaves when standard input closes, so that a child never outlives its parent.
    pub fn tether(&self) {
        let node = Arc::downgrade(&self.node);
        std::thread::spawn(move || {
            _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            node.upgrade().inspect(|node| node.leave());
        });
    }

    /// Without a page, the game's bot plays. `each_turn` runs at least ten times a second.
    pub fn run(
        mut self,
        mut page: Option<&mut Page>,
        mut each_turn: impl FnMut(&Node<G>, Option<&mut Page>) -> Result<()>,
    ) -> Result<()> {
        let node = &self.node;
        let mut random =
            Random::new(u64::from_le_bytes(std::array::from_fn(|i| node.id().as_bytes()[i])));
        loop {
            let view = node.wait(Duration::from_millis(100));
            let status = node.status();
            let mut printed = node.events().try_for_each(|event| self.printer.event(&event));
            if let Some(view) = &view {
                printed = printed.and_then(|()| self.printer.view(view));
            }
            match (&mut page, &view) {
                (Some(page), _) => page.show(node, &status, view.as_deref()),
                (None, Some(view)) => node.input(G::play(view, &mut random)),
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

/// The first SIGINT or SIGTERM has the node leave. A second ends the process at once.
fn watch_signals<G: Playable>(
    runtime: Runtime,
    started: Arc<OnceLock<Weak<Node<G>>>>,
) -> Result<()> {
    let _context = runtime.handle().enter();
    #[cfg(unix)]
    let mut next_signal = {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        async move || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
    };
    #[cfg(not(unix))]
    let next_signal = async || drop(tokio::signal::ctrl_c().await);

    std::thread::spawn(move || {
        runtime.block_on(async {
            next_signal().await;
            started.wait().upgrade().inspect(|node| node.leave());
            next_signal().await;
            std::process::exit(130);
        })
    });
    Ok(())
}
