//! The thread that a node or a server runs on.

use crate::Error;
use std::sync::Arc;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A thread that several nodes can share, as for hundreds of bots in one process. It ends with the
/// last of them, and of its clones. A node that may host should have a thread to itself.
#[derive(Clone)]
pub struct SharedThread(Arc<Running>);

struct Running {
    runtime: Handle,
    /// Dropping the sender ends the thread.
    parts: Option<(oneshot::Sender<()>, std::thread::JoinHandle<()>)>,
}

impl SharedThread {
    /// Starts one.
    pub fn new() -> Result<Self, Error> {
        Self::named("zonemesh")
    }

    pub(crate) fn named(name: &str) -> Result<Self, Error> {
        let no_thread = |error| Error::system("start a thread", error);
        let runtime = Builder::new_current_thread().enable_all().build().map_err(no_thread)?;
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        let run = move || _ = runtime.block_on(stopped);
        let thread = std::thread::Builder::new().name(name.into()).spawn(run).map_err(no_thread)?;
        Ok(Self(Arc::new(Running { runtime: handle, parts: Some((stop, thread)) })))
    }

    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.runtime.spawn(work);
    }

    /// Does work on the thread, and waits for it.
    pub(crate) fn wait_for<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let (done, outcome) = std::sync::mpsc::channel();
        self.spawn(async move { _ = done.send(work.await) });
        outcome.recv().map_err(|_| Error::system("start", "the thread's work ended at once"))?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.parts.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
