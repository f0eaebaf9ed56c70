//! Times a server as if it had a machine to itself.
//!
//! In a fleet's simulation it shares the caches with every other machine, and the more of those
//! there are, the slower it seems. So all that it is given is recorded, and given again to a twin.

use std::time::{Duration, Instant};
use zonemesh_core::hosting::Endpoint;
use zonemesh_core::hosting::fleet::{Reply, Server};
use zonemesh_core::{Game, NodeId, Time};

/// One call into an end of the protocol.
pub(super) enum Call<G: Game> {
    Datagram(NodeId, Vec<u8>),
    Advance,
    Reply(Box<Reply<G>>),
}

impl<G: Game> Call<G> {
    pub fn make(self, now: Time, server: &mut Server<G>) {
        match self {
            Self::Datagram(from, bytes) => server.handle_datagram(now, from, &bytes),
            Self::Advance => server.advance(now),
            Self::Reply(reply) => server.handle_reply(now, *reply),
        }
    }

    /// A world from the store can't be copied, so the twin of a server that opens one goes astray.
    fn copy(&self) -> Self {
        let reply = match self {
            Self::Datagram(from, bytes) => return Self::Datagram(*from, bytes.clone()),
            Self::Advance => return Self::Advance,
            Self::Reply(reply) => &**reply,
        };
        Self::Reply(Box::new(match reply {
            Reply::Petition(outcome) => Reply::Petition(outcome.clone()),
            Reply::Load(_) => Reply::Load(Ok(Ok(Box::new(None)))),
            &Reply::Save { epoch, cut, ref outcome } => {
                Reply::Save { epoch, cut, outcome: outcome.clone() }
            }
            Reply::Shelf(epoch, outcome) => Reply::Shelf(*epoch, outcome.clone()),
            Reply::Fetch(epoch, account, outcome) => {
                Reply::Fetch(*epoch, *account, outcome.clone())
            }
            Reply::Login(node, outcome) => Reply::Login(*node, outcome.clone()),
            Reply::Vet(outcome) => Reply::Vet(outcome.clone()),
        }))
    }
}

pub(super) struct Tape<G: Game> {
    twin: Server<G>,
    calls: Vec<(Time, Call<G>)>,
}

impl<G: Game> Tape<G> {
    pub fn new(twin: Server<G>) -> Self {
        Self { twin, calls: Vec::new() }
    }

    pub fn record(&mut self, now: Time, call: &Call<G>) {
        self.calls.push((now, call.copy()));
    }

    /// Returns how long the calls from `since` on took, and the twin as they have left it.
    pub fn play(self, since: Time) -> (Duration, Server<G>) {
        let (Self { mut twin, calls }, mut started) = (self, None);
        for (now, call) in calls {
            started = started.or_else(|| (now >= since).then(Instant::now));
            call.make(now, &mut twin);
            twin.outbox().clear();
            while twin.poll_action().is_some()
                || twin.poll_errand().is_some()
                || twin.poll_notice().is_some()
            {}
        }
        (started.map(|at| at.elapsed()).unwrap_or_default(), twin)
    }
}
