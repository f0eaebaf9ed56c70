//! The places that guests hold at this door, one for each key.
//!
//! Invariant: no two nodes run here with one key. The newer connection wins, and waits until the
//! older one's node has stopped.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, oneshot};

/// A guest who has played keeps its place about as long as its avatar stays. Otherwise one browser
/// could fill the party with the avatars of one token after another.
const KEPT_FOR: Duration = Duration::from_secs(10);

pub struct Places {
    most: usize,
    held: HashMap<[u8; 32], Place>,
}

struct Place {
    turn: Arc<Mutex<Instant>>,
    _holder: oneshot::Sender<()>,
}

pub struct Claim {
    /// Locked while a node runs. It holds the time until which the place is kept afterwards.
    pub turn: Arc<Mutex<Instant>>,
    /// Ends when a newer connection has claimed the place.
    pub ousted: oneshot::Receiver<()>,
}

pub fn kept_until() -> Instant {
    Instant::now() + KEPT_FOR
}

impl Places {
    pub fn new(most: usize) -> Self {
        Self { most, held: HashMap::new() }
    }

    /// `None` if all are taken by others.
    pub fn claim(&mut self, now: Instant, key: [u8; 32]) -> Option<Claim> {
        self.held.retain(|_, Place { turn, .. }| {
            Arc::strong_count(turn) > 1 || turn.try_lock().is_ok_and(|until| *until > now)
        });
        let turn = match self.held.get(&key) {
            Some(place) => place.turn.clone(),
            None if self.held.len() < self.most => Arc::new(Mutex::new(now)),
            None => return None,
        };
        let (_holder, ousted) = oneshot::channel();
        self.held.insert(key, Place { turn: turn.clone(), _holder });
        Some(Claim { turn, ousted })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_kept_for_a_while_only_for_a_guest_who_has_played() {
        let (mut places, now) = (Places::new(1), Instant::now());
        drop(places.claim(now, [1; 32]).unwrap());
        let played = places.claim(now, [2; 32]).unwrap();
        assert!(places.claim(now + 9 * KEPT_FOR, [1; 32]).is_none());
        *played.turn.try_lock().unwrap() = now + KEPT_FOR;
        drop(played);
        assert!(places.claim(now, [1; 32]).is_none() && places.claim(now, [2; 32]).is_some());
        assert!(places.claim(now + KEPT_FOR, [1; 32]).is_some());
    }
}
