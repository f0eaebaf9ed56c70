//! SIGINT and SIGTERM have this process's nodes leave in good order. A second signal ends the
//! process at once, and so does a wait that has gone on too long, as for a full pipe.

use anyhow::Result;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::watch;

/// Longer than any node takes to leave.
const GRACE: Duration = Duration::from_secs(4);

pub struct Signals {
    /// A runtime on a thread of its own, which can serve other things too.
    pub runtime: Handle,
    stop: watch::Sender<bool>,
}

impl Signals {
    pub fn watch() -> Result<Self> {
        Self::with_grace(GRACE)
    }

    pub fn with_grace(grace: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let signals = Self { runtime: runtime.handle().clone(), stop: watch::Sender::new(false) };
        let _context = runtime.enter();
        #[cfg(unix)]
        let mut next_signal = {
            use tokio::signal::unix::{SignalKind, signal};
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            async move || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () }
        };
        #[cfg(not(unix))]
        let next_signal = async || drop(tokio::signal::ctrl_c().await);

        let (stop, mut stopped) = (signals.stop.clone(), signals.stop.subscribe());
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! { () = next_signal() => { stop.send_replace(true); } _ = stopped.changed() => {} }
                let is_impatient = tokio::time::timeout(grace, next_signal()).await.is_ok();
                std::process::exit(if is_impatient { 130 } else { 0 });
            })
        });
        Ok(signals)
    }

    /// Counts the end of standard input as a signal, so that a child never outlives its parent.
    pub fn tether(&self) {
        let stop = self.stop.clone();
        std::thread::spawn(move || {
            _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            _ = stop.send(true);
        });
    }

    pub async fn wait(&self) {
        _ = self.stop.subscribe().wait_for(|&stop| stop).await;
    }

    pub fn has_come(&self) -> bool {
        *self.stop.borrow()
    }

    /// Calls `stop` when a signal comes, unless `subject` is gone by then.
    pub fn on_signal<T: Send + Sync + 'static>(&self, subject: T, stop: fn(&T)) -> Arc<T> {
        let subject = Arc::new(subject);
        let (weak, mut has_come) = (Arc::downgrade(&subject), self.stop.subscribe());
        self.runtime.spawn(async move {
            _ = has_come.wait_for(|&has_come| has_come).await;
            weak.upgrade().inspect(|subject| stop(subject));
        });
        subject
    }
}
