//! A zone's state apart from its entities: players, effects in flight and counters.
//!
//! It is replicated to standbys by the same codec as entities, so nothing can be left behind.

use super::{EntityId, NodeId, TickNo};
use crate::Replicated;
use crate::codec::{from_bytes, layout_hash, to_bytes};
use std::collections::BTreeMap;

/// What is fixed when a world opens.
#[derive(Clone, Replicated)]
pub(crate) struct Charter<S> {
    pub setup: S,
    /// Seeds the randomness that players may predict.
    pub seed: u64,
    /// Seeds the randomness that only hosts know.
    #[zone(private)]
    pub secret: [u8; 32],
}

#[derive(Clone, Replicated)]
pub(crate) struct Ledger<I, F> {
    pub tick: TickNo,
    pub next_id: EntityId,
    pub seats: Vec<Option<Seat<I>>>,
    /// Sent in the last tick, to arrive in the next.
    pub mail: Vec<Mail<F>>,
    /// Entities whose `think` panicked.
    pub benched: BTreeMap<EntityId, Bench>,
}

impl<I: Replicated, F: Replicated> Default for Ledger<I, F> {
    fn default() -> Self {
        Self::blank()
    }
}

/// A place in [`Ledger::seats`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SeatNo(pub u32);

impl<I, F> Ledger<I, F> {
    pub fn seats(&self) -> impl Iterator<Item = (SeatNo, &Seat<I>)> {
        (0..).zip(&self.seats).filter_map(|(no, seat)| Some((SeatNo(no), seat.as_ref()?)))
    }

    #[inline]
    pub fn seat(&self, no: SeatNo) -> Option<&Seat<I>> {
        self.seats.get(no.0 as usize)?.as_ref()
    }

    pub fn seat_mut(&mut self, no: SeatNo) -> Option<&mut Seat<I>> {
        self.seats.get_mut(no.0 as usize)?.as_mut()
    }

    pub fn seat_of(&self, player: NodeId) -> Option<(SeatNo, &Seat<I>)> {
        self.seats().find(|(_, seat)| seat.player == player)
    }
}

/// One player's place in a world.
#[derive(Clone, Replicated)]
pub struct Seat<I> {
    /// The player's key.
    pub player: NodeId,
    /// Differs each time that the player's node starts.
    pub session: u64,
    /// The entity that gets the player's input.
    pub avatar: EntityId,
    /// The number of the first input that the last tick read. It is past `last_input` if that
    /// tick read none.
    pub first_input: u64,
    /// The number of the last input that any tick has read.
    pub last_input: u64,
    pub(crate) input: I,
    pub(crate) away_since: Option<TickNo>,
    pub(crate) profile: Profile,
}

/// What a player brings to a game: a name, and perhaps one value of the game's choosing.
#[derive(Clone, Debug, Default, Replicated)]
pub struct Profile {
    pub(crate) name: String,
    /// The hash of the value's layout, and its bytes.
    brought: Option<(u64, Vec<u8>)>,
}

impl Profile {
    /// The longest name, in bytes.
    pub const MAX_NAME_BYTES: usize = 32;
    /// The largest value that a player may bring, in encoded bytes.
    pub const MAX_BROUGHT_BYTES: usize = 16 * 1024;

    /// Sets the name.
    pub fn set_name(&mut self, name: impl Into<String>) {
        self.name = name.into();
    }

    /// Sets the value that [`Joining::brought`](super::Joining::brought) gives the game.
    pub fn bring<T: Replicated>(&mut self, value: &T) {
        self.brought = Some((layout_hash::<T>(), to_bytes(value)));
    }

    /// What is wrong with the profile, if anything. Owners refuse such a one.
    pub fn problem(&self) -> Option<&'static str> {
        if self.name.len() > Self::MAX_NAME_BYTES {
            Some("a name may have at most 32 bytes")
        } else if self.name.contains(char::is_control) {
            Some("a name may not contain control characters")
        } else if self.brought.as_ref().is_some_and(|(_, b)| b.len() > Self::MAX_BROUGHT_BYTES) {
            Some("a player may bring at most 16 KiB")
        } else {
            None
        }
    }

    pub(crate) fn brought<T: Replicated>(&self) -> Option<T> {
        let (_, bytes) = self.brought.as_ref().filter(|(hash, _)| *hash == layout_hash::<T>())?;
        from_bytes(bytes).ok()
    }
}

#[derive(Clone, Replicated)]
pub(crate) struct Mail<F> {
    pub from: EntityId,
    pub to: EntityId,
    pub effect: F,
    /// It is on its way back to `from`.
    pub returning: bool,
}

impl<F> Mail<F> {
    pub fn addressee(&self) -> EntityId {
        if self.returning { self.from } else { self.to }
    }
}

/// An entity that panicked rests, for twice as long each time, so that a bug which strikes on
/// every tick costs almost nothing.
#[derive(Clone, Default, Replicated)]
pub(crate) struct Bench {
    pub until: TickNo,
    pub panics: u8,
}
