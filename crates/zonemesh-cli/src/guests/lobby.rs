//! Connections that haven't shown the secret.
//!
//! Invariant: a newcomer always gets in. Room is made by closing the oldest connection of the source
//! that has the most, so whoever opens many crowds out only itself.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep};
use zonemesh::__guests::Source;

const MAX_WAITING: usize = 256;
/// A browser opens six, and several may share an address.
const MAX_FROM_ONE_SOURCE: usize = 32;
/// How long a connection may go, and how much it may send, without earning an answer.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_UNANSWERED_BYTES: usize = 64 * 1024;

/// By order of arrival. A connection is admitted by a word on its channel, and closed by its drop.
type Waiting = BTreeMap<u64, (Source, oneshot::Sender<()>)>;

#[derive(Default)]
pub struct Lobby {
    waiting: Arc<Mutex<Waiting>>,
    arrivals: u64,
}

/// A connection's place in the lobby.
#[derive(Clone)]
pub struct Pass {
    pub source: Source,
    number: u64,
    waiting: Arc<Mutex<Waiting>>,
}

impl Lobby {
    pub fn enter<S>(&mut self, source: Source, stream: S) -> (Watched<S>, Pass) {
        self.arrivals += 1;
        let pass = Pass { source, number: self.arrivals, waiting: self.waiting.clone() };
        let (word, verdict) = oneshot::channel();
        let mut waiting = pass.lock();
        waiting.insert(pass.number, (source, word));
        make_room(&mut waiting);
        drop(waiting);
        let alarm = Box::pin(tokio::time::sleep(PATIENCE));
        let standing = Standing::Waiting { verdict, alarm, unanswered: 0 };
        (Watched { stream, standing, pass: pass.clone() }, pass)
    }
}

fn make_room(waiting: &mut Waiting) {
    let mut counts = HashMap::<Source, usize>::new();
    waiting.values().for_each(|(source, _)| *counts.entry(*source).or_default() += 1);
    let most = counts.values().copied().max().unwrap_or(0);
    if most > MAX_FROM_ONE_SOURCE || waiting.len() > MAX_WAITING {
        let oldest = waiting.iter().find(|(_, (source, _))| counts[source] == most).map(|it| *it.0);
        oldest.map(|number| waiting.remove(&number));
    }
}

impl Pass {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Frees the connection from the lobby's limits.
    pub fn admit(&self) {
        if let Some((_, word)) = self.lock().remove(&self.number) {
            _ = word.send(());
        }
    }
}

impl std::fmt::Debug for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.source.fmt(f)
    }
}

enum Standing {
    Waiting { verdict: oneshot::Receiver<()>, alarm: Pin<Box<Sleep>>, unanswered: usize },
    Admitted,
    Closed,
}

/// A stream that fails once the lobby has no more room or patience for it, whoever is using it.
pub struct Watched<S> {
    stream: S,
    standing: Standing,
    pass: Pass,
}

impl<S> Watched<S> {
    fn check(&mut self, cx: &mut Context) -> io::Result<()> {
        if let Standing::Waiting { verdict, alarm, unanswered } = &mut self.standing {
            let is_overdue =
                *unanswered > MAX_UNANSWERED_BYTES || alarm.as_mut().poll(cx).is_ready();
            match Pin::new(verdict).poll(cx) {
                Poll::Ready(Ok(())) => self.standing = Standing::Admitted,
                Poll::Pending if !is_overdue => {}
                _ => self.standing = Standing::Closed,
            }
        }
        match self.standing {
            Standing::Closed => Err(ErrorKind::ConnectionAborted.into()),
            _ => Ok(()),
        }
    }
}

impl<S> Drop for Watched<S> {
    fn drop(&mut self) {
        self.pass.lock().remove(&self.pass.number);
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.check(cx)?;
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if let Standing::Waiting { unanswered, .. } = &mut self.standing {
            *unanswered += buffer.filled().len() - before;
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check(cx)?;
        let written = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes))?;
        // So a large file may take its time over a slow link.
        if let Standing::Waiting { alarm, unanswered, .. } = &mut self.standing {
            alarm.as_mut().reset(Instant::now() + PATIENCE);
            *unanswered = 0;
        }
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::IpAddr;

    #[tokio::test]
    async fn a_flood_from_many_sources_closes_its_own_connections_and_not_an_older_one() {
        let mut lobby = Lobby::default();
        let mut enter = |number| lobby.enter(IpAddr::from([10, 0, 0, number]).into(), ());
        let (_guest, pass) = enter(0);
        let flood: Vec<_> = (0..1000).map(|number| enter(1 + (number % 100) as u8)).collect();
        assert_eq!(pass.lock().len(), MAX_WAITING);
        assert!(pass.lock().contains_key(&pass.number));
        drop(flood);
        assert_eq!(pass.lock().len(), 1);
    }
}
