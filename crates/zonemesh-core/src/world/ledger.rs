//! A zone's state apart from its entities: players, effects in flight and counters.
//!
//! It is replicated to standbys by the same codec as entities, so nothing can be left behind.

use super::post::{Journey, Origin, Post};
use super::vault::VaultChange;
use super::{EntityId, Game, NodeId, SetupKey, SpaceId, TickNo, ZoneId};
use crate::Replicated;
use crate::codec::{from_bytes, has_press, layout_hash, to_bytes};
use glam::Vec3;
use std::collections::BTreeMap;

/// What is fixed when a world opens.
#[derive(Clone, Copy, Replicated)]
pub(crate) struct Charter {
    /// Seeds the randomness that players may predict.
    pub seed: u64,
    /// Seeds the randomness that only hosts know.
    pub secret: [u8; 32],
}

pub(crate) type LedgerOf<G> =
    Ledger<<G as Game>::Input, <G as Game>::Command, <G as Game>::Effect, <G as Game>::Event>;

/// It is copied for each tick, so it holds nothing that grows with time or with entities at rest.
/// Such things are in `Memory`, which follows from the ledgers of past ticks.
#[derive(Clone, Replicated)]
pub(crate) struct Ledger<I, C, F, V> {
    pub tick: TickNo,
    pub next_id: EntityId,
    pub seats: Vec<Option<Seat<I, C>>>,
    /// Sent in the last tick, to arrive in the next.
    pub mail: Vec<Mail<F>>,
    /// Entities whose `think` panicked.
    pub benched: BTreeMap<EntityId, Bench>,
    pub spaces: Vec<Option<Space>>,
    /// By child.
    pub attachments: BTreeMap<EntityId, Attachment>,
    /// Entities that fell asleep in the last tick, and until when; or that woke.
    pub naps: Vec<(EntityId, Option<TickNo>)>,
    /// The events of the last tick.
    pub bulletins: Vec<Bulletin<V>>,
    pub last_event: u64,
    pub vault_changes: Vec<VaultChange>,
    /// Entities that became ghosts in the last tick, or ceased to be.
    pub hauntings: Vec<(EntityId, bool)>,
    /// Only a fleet's zones have one.
    pub post: Option<Box<Post>>,
}

#[derive(Clone, Copy, Replicated)]
pub(crate) struct Space {
    pub id: SpaceId,
    pub setup: SetupKey,
    /// The next tick empties it.
    pub closing: bool,
    /// The zone that runs it, unless the atlas says otherwise.
    pub home: ZoneId,
}

#[derive(Clone, Copy, PartialEq, Replicated)]
pub(crate) struct Attachment {
    pub parent: EntityId,
    /// In the parent's frame: `x` is along its heading.
    pub offset: Vec3,
}

/// An event, and the seats that it is for.
#[derive(Clone, Replicated)]
pub(crate) struct Bulletin<V> {
    pub number: u64,
    pub tick: TickNo,
    /// In order. `None` is everyone.
    pub seats: Option<Vec<u32>>,
    pub event: V,
    /// Set if other zones post it too.
    pub origin: Option<Origin>,
}

impl<V> Bulletin<V> {
    #[inline]
    pub fn is_for(&self, no: SeatNo) -> bool {
        self.seats.as_ref().is_none_or(|seats| seats.binary_search(&no.0).is_ok())
    }
}

/// A place in [`Ledger::seats`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SeatNo(pub u32);

impl<I, C, F, V> Ledger<I, C, F, V> {
    pub fn seats(&self) -> impl Iterator<Item = (SeatNo, &Seat<I, C>)> {
        (0..).zip(&self.seats).filter_map(|(no, seat)| Some((SeatNo(no), seat.as_ref()?)))
    }

    #[inline]
    pub fn seat(&self, no: SeatNo) -> Option<&Seat<I, C>> {
        self.seats.get(no.0 as usize)?.as_ref()
    }

    #[inline]
    pub fn seat_mut(&mut self, no: SeatNo) -> Option<&mut Seat<I, C>> {
        self.seats.get_mut(no.0 as usize)?.as_mut()
    }

    /// Guesses the next tick's counters, so that a seat whose player holds its keys is no change.
    pub fn expect_inputs(&mut self) {
        for seat in self.seats.iter_mut().flatten().filter(|s| s.first_input <= s.last_input) {
            seat.last_input = seat.last_input.saturating_add(1);
            seat.first_input = seat.last_input;
        }
    }

    /// A place that no seat has.
    pub fn free_seat(&mut self) -> SeatNo
    where
        Seat<I, C>: Clone,
    {
        let free = self.seats.iter().position(Option::is_none).unwrap_or(self.seats.len());
        self.seats.resize(self.seats.len().max(free + 1), None);
        SeatNo(free as u32)
    }

    pub fn seat_of(&self, player: NodeId) -> Option<(SeatNo, &Seat<I, C>)> {
        self.seats().find(|(_, seat)| seat.player == player)
    }
}

pub(crate) type TurnOf<G> = Turn<<G as Game>::Input, <G as Game>::Command>;

/// All that a player does in one tick.
#[derive(Clone, Replicated)]
pub(crate) struct Turn<I, C> {
    pub input: I,
    pub commands: Vec<C>,
    /// The moment of the world that was on the player's screen, in parts of a tick; or zero.
    pub seen: u64,
}

/// The parts of a tick in [`Turn::seen`].
pub(crate) const SUBTICKS: u64 = 128;

impl<I: Replicated, C: Replicated> Turn<I, C> {
    pub fn of(input: I) -> Self {
        Self { input, commands: Vec::new(), seen: 0 }
    }

    pub fn idle() -> Self
    where
        I: Default,
    {
        let mut turn = Self::of(I::default());
        turn.round(crate::codec::Format::Exact);
        turn
    }

    /// Folds in a later turn. A press keeps the moment at which it was aimed.
    pub fn absorb(&mut self, later: &Self) {
        if self.seen != later.seen && !has_press(&self.input) {
            self.seen = later.seen;
        }
        self.input.merge(&later.input);
        self.commands.extend_from_slice(&later.commands);
    }

    /// Leaves what is held.
    #[inline]
    pub fn repeat(&mut self) {
        self.input.release();
        self.commands.clear();
    }
}

pub(crate) type SeatOf<G> = Seat<<G as Game>::Input, <G as Game>::Command>;

/// One player's place in a world.
#[derive(Clone, Replicated)]
pub struct Seat<I, C> {
    /// The player's account.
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
    pub(crate) turn: Turn<I, C>,
    /// Another entity that gets the input, and the one that the player sees from.
    pub(crate) controls: Option<EntityId>,
    pub(crate) watches: Option<EntityId>,
    /// What the player's entities spawned in the last tick. The player predicts these.
    pub(crate) births: Vec<EntityId>,
    /// Events up to this one were before the player came.
    pub(crate) events_after: u64,
    pub(crate) away_since: Option<TickNo>,
    pub(crate) profile: Profile,
    /// Set once it has crossed a border.
    pub(crate) journey: Option<Box<Journey>>,
}

impl<I: Replicated + Default, C: Replicated> Seat<I, C> {
    /// A seat that has no avatar yet.
    pub(crate) fn new(player: NodeId, session: u64, last_input: u64, profile: Profile) -> Self {
        let (first_input, turn) = (last_input.saturating_add(1), Turn::idle());
        Self { player, session, first_input, last_input, turn, profile, ..Self::blank() }
    }
}

impl<I, C> Seat<I, C> {
    /// The name that the player goes by.
    pub fn name(&self) -> &str {
        &self.profile.name
    }

    /// How often it has crossed a border.
    pub fn crossings(&self) -> u64 {
        self.journey.as_ref().map_or(0, |journey| journey.crossings)
    }

    /// What is added to this zone's numbers for events, to give those that the player knows.
    #[inline]
    pub(crate) fn event_offset(&self) -> u64 {
        self.journey.as_ref().map_or(0, |journey| journey.event_offset)
    }

    /// Whether an entity gets this player's input.
    pub(crate) fn steers(&self, id: EntityId) -> bool {
        self.avatar == id || self.controls == Some(id)
    }
}

/// What a player brings to a game: a name, and perhaps one value of the game's choosing.
#[derive(Clone, Debug, Default, Replicated)]
pub struct Profile {
    pub(crate) name: String,
    /// The hash of the value's layout, and its bytes.
    pub(crate) brought: Option<(u64, Vec<u8>)>,
    pub(crate) is_lasting: bool,
    /// In a fleet, the number of the login that it came by. A later one takes the seat.
    pub(crate) login: u64,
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

    /// Says that the player can come back under the same account, so its avatar is worth keeping.
    pub fn set_lasting(&mut self) {
        self.is_lasting = true;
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
