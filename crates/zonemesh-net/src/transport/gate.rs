//! Decides which handshakes to take part in. No source can take all the places, one that has used up
//! its guesses gets none, and when many are under way a source must first show that it is real.

use iroh::endpoint::{Incoming, IncomingAddr};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use zonemesh_core::hosting::{Guesses, Source};

const MAX_HANDSHAKES: usize = 256;
const MAX_FROM_ONE: usize = 64;
const CROWDED: usize = 32;

/// A relay doesn't say where a node is, so all that come by one are one source.
pub(crate) type Origin = Option<Source>;

#[derive(Default)]
struct Ledger {
    under_way: HashMap<Origin, usize>,
    guesses: Guesses<Origin, Instant>,
}

#[derive(Clone, Default)]
pub(super) struct Gate(Arc<Mutex<Ledger>>);

/// A place among the handshakes that are under way.
pub(super) struct Handshake(Gate, Origin);

impl Gate {
    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allows(&self, origin: Origin) -> bool {
        self.lock().guesses.allows(Instant::now(), origin)
    }

    pub fn note_wrong(&self, origin: Origin) {
        self.lock().guesses.note_wrong(Instant::now(), origin);
    }

    pub fn admit(&self, incoming: Incoming) -> Option<(Incoming, Handshake)> {
        let origin = match incoming.remote_addr() {
            IncomingAddr::Ip(addr) => Some(addr.ip().into()),
            _ => None,
        };
        let (is_allowed, mut ledger) = (self.allows(origin), self.lock());
        let (all, own) = (ledger.under_way.values().sum::<usize>(), ledger.under_way.get(&origin));
        if !is_allowed || all >= MAX_HANDSHAKES || own >= Some(&MAX_FROM_ONE) {
            incoming.ignore();
        } else if all >= CROWDED && origin.is_some() && !incoming.remote_addr_validated() {
            _ = incoming.retry();
        } else {
            *ledger.under_way.entry(origin).or_default() += 1;
            return Some((incoming, Handshake(self.clone(), origin)));
        }
        None
    }
}

impl Handshake {
    pub fn end(self) -> Origin {
        let Self(gate, origin) = self;
        let mut ledger = gate.lock();
        ledger.under_way.entry(origin).and_modify(|count| *count -= 1);
        ledger.under_way.retain(|_, count| *count > 0);
        origin
    }
}
