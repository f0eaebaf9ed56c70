//! A dedicated server: the handle that a program holds.
//!
//! It has two threads. One runs the protocol and the sockets, and the other talks to the store.

mod driver;
mod echo;
mod logins;
mod serving;

pub use echo::Echo;
pub use serving::Serving;

use crate::{Error, SharedThread, Traffic};
use driver::{Driver, Order};
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::mpsc;
use zonemesh_core::hosting::fleet::{Report, ServerFailure, ServerNotice, ServerPhase};
use zonemesh_core::{Game, NodeId};

/// What the server's thread has for the program.
#[derive(Default)]
struct Board {
    report: Report,
    ticket: String,
    traffic: Traffic,
    notices: VecDeque<ServerNotice>,
    tick_times: VecDeque<Duration>,
    has_news: bool,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs a game for players who only play. Servers that have the same store are one fleet, and share
/// its world among them.
///
/// Dropping it drains it, and waits for that.
pub struct Server {
    id: NodeId,
    shared: Arc<Shared>,
    orders: mpsc::UnboundedSender<Order>,
    _threads: [SharedThread; 2],
}

impl Server {
    /// Opens the store and the sockets, and joins the fleet. `setup` is for a store with no world.
    ///
    /// It returns once players can come in, or the server [waits](ServerPhase::Waiting) for others.
    pub fn start<G: Game>(serving: Serving, setup: G::Setup) -> Result<Self, Error> {
        let threads = [SharedThread::named("zonemesh")?, SharedThread::named("zonemesh-store")?];
        let (shared, (orders, inbox)) = (Arc::<Shared>::default(), mpsc::unbounded_channel());
        let driver = Driver::<G>::open(serving, setup, &threads, shared.clone())?;
        let (id, epitaph) = (driver.id(), Epitaph(shared.clone()));
        threads[0].spawn(async move {
            driver.run(inbox).await;
            drop(epitaph);
        });
        let server = Self { id, shared, orders, _threads: threads };
        let phase = server
            .wait_while(Duration::MAX, |board| board.report.phase == ServerPhase::Starting)
            .report
            .phase
            .clone();
        if let ServerPhase::Failed(failure) = phase { Err(failure.into()) } else { Ok(server) }
    }

    fn wait_while(
        &self,
        timeout: Duration,
        idle: impl Fn(&Board) -> bool,
    ) -> MutexGuard<'_, Board> {
        let woken = self
            .shared
            .changed
            .wait_timeout_while(self.shared.lock(), timeout, |board| idle(board));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    /// This server's public key.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// A ticket for [`Hosting::join`](crate::Hosting::join). It goes on working after a restart, for
    /// as long as the store, the data folder and the address are the same.
    pub fn ticket(&self) -> String {
        self.shared.lock().ticket.clone()
    }

    /// The server and its fleet. It is drawn anew four times a second, and with each notice.
    pub fn report(&self) -> Report {
        self.shared.lock().report.clone()
    }

    /// What this server has sent and received so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.lock().traffic
    }

    /// What has happened since the last call, oldest first. The newest 16,384 notices are kept.
    pub fn notices(&self) -> impl Iterator<Item = ServerNotice> + use<> {
        std::mem::take(&mut self.shared.lock().notices).into_iter()
    }

    /// How long each tick since the last call took, from when it was due until its last datagram was
    /// with the transport. The newest 16,384 are kept.
    pub fn tick_times(&self) -> impl Iterator<Item = Duration> + use<> {
        std::mem::take(&mut self.shared.lock().tick_times).into_iter()
    }

    /// Waits up to `timeout` for a notice or a change of phase, and returns the phase.
    pub fn wait(&self, timeout: Duration) -> ServerPhase {
        let mut board =
            self.wait_while(timeout, |board| !board.has_news && !board.report.phase.is_over());
        board.has_news = false;
        board.report.phase.clone()
    }

    /// Begins to leave. Other servers take its zones, unseen by players; the last one saves the
    /// world as it is. The phase becomes [`ServerPhase::Stopped`] when that is done.
    pub fn drain(&self) {
        _ = self.orders.send(Order::Drain);
    }

    /// Stops without a word, as a crash would. It is for testing a game.
    pub fn abandon(self) {
        _ = self.orders.send(Order::Abandon);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.drain();
        drop(self.wait_while(Duration::MAX, |board| !board.report.phase.is_over()));
    }
}

/// Makes sure that a task which ends in any way leaves nobody waiting.
struct Epitaph(Arc<Shared>);

impl Drop for Epitaph {
    fn drop(&mut self) {
        let phase = &mut self.0.lock().report.phase;
        if !phase.is_over() {
            *phase = ServerPhase::Failed(ServerFailure::Stopped);
        }
        self.0.changed.notify_all();
    }
}
