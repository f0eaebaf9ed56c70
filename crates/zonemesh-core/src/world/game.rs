//! The trait that a game's author implements.

use super::{Area, Bodies, Deal, Joining, Tick, Visibility};
use crate::Replicated;
use crate::codec::Value;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A game's rules. They are written once, and run by whichever node owns the world.
///
/// All that changes lives in entities: the `Game` value is built from the setup on each host
/// and never changes. An entity writes only itself, and acts on others through effects and
/// exchanges. Take randomness and time from the hook's argument, never from the machine.
///
/// A panic in a hook undoes that call and is reported as a [`Fault`](super::Fault).
#[allow(unused_variables)]
pub trait Game: Sized + Send + Sync + 'static {
    /// Nodes play together only if this, [`VERSION`](Self::VERSION), the tick rate and the
    /// types are the same.
    const NAME: &'static str;

    /// Change it when the rules change, so that old builds are turned away. A build refuses a save
    /// whose version has higher numbers in it than its own.
    const VERSION: &'static str = "0";

    /// Ticks a second, from 10 to 60.
    const TICK_HZ: u32 = 20;

    /// How long the avatar of a player who dropped waits for that player.
    const LINGER: Duration = Duration::from_secs(10);

    /// Where the avatar of a player who leaves is put away until the player returns. That needs
    /// a player who can: one with a data folder, a password or a token.
    const KEEP: Keep = Keep::Always;

    /// How far back [`Tick::as_seen`] may look, up to a second. It must cover a player's round
    /// trip and about 150 ms more. At zero, no history is kept.
    const REWIND: Duration = Duration::ZERO;

    /// Everything in the world, avatars included. Use an enum for different kinds.
    type Entity: Replicated;

    /// What a player does in one tick. The default is doing nothing.
    type Input: Replicated + Default;

    /// What one entity does to another.
    type Effect: Replicated;

    /// What a player asks for once, such as to buy or to say something. Commands are reliable
    /// and in order.
    type Command: Replicated;

    /// What players are told once, such as a line of chat or a sound. Events are reliable and in
    /// order.
    type Event: Replicated;

    /// What is chosen when a space opens: its size, its mode, its static map. A player receives
    /// it once, apart from its private fields, and caches it by its hash.
    type Setup: Replicated + Default;

    /// Builds the rules. It must give the same value on every node.
    fn new(setup: &Self::Setup) -> Self;

    /// Fills a new space.
    fn populate(&self, area: &mut Area<Self>) {}

    /// Makes an avatar for a player who has none: on arrival, and after the last one despawned.
    fn join(&self, player: &mut Joining<Self>) -> Result<Self::Entity, Refusal>;

    /// Advances one entity by one tick.
    fn think(&self, me: &mut Self::Entity, tick: &mut Tick<Self>);

    /// Settles a [`Tick::exchange`], with both entities writable. Returning `false` undoes
    /// everything that this call did, and the offer goes back to `me`.
    fn exchange(
        &self,
        me: &mut Self::Entity,
        other: &mut Self::Entity,
        deal: &mut Deal<Self>,
    ) -> bool {
        false
    }

    /// Moves a space's entities all together, after they have thought: the place for a physics
    /// engine. It must keep nothing from one call to the next that isn't in entities.
    fn physics(&self, bodies: &mut Bodies<Self>) {}

    /// Who sees an entity, and who its private fields. It must depend on nothing else, and is
    /// asked again when the entity changes.
    fn visibility(&self, entity: &Self::Entity) -> Visibility {
        Visibility::NEAR
    }

    /// The groups that an avatar's player is in, such as its team.
    fn groups(&self, avatar: &Self::Entity) -> impl IntoIterator<Item = u32> {
        []
    }

    /// The avatar's space has closed, and it is being moved to the first space.
    fn evicted(&self, avatar: &mut Self::Entity, area: &mut Area<Self>) {}

    /// The avatar's player has been silent for a second. Its input is the default from now on.
    fn dropped(&self, avatar: &mut Self::Entity, area: &mut Area<Self>) {}

    /// The avatar's player is back: after dropping, after a restart, after the avatar was put
    /// away, or from a world that lost a merge.
    fn returned(&self, avatar: &mut Self::Entity, player: &mut Joining<Self>) {}

    /// The player quit, or stayed away for [`LINGER`](Self::LINGER), and is gone for good. This
    /// runs once, and then the avatar is removed.
    fn left(&self, avatar: &Self::Entity, area: &mut Area<Self>) {}

    /// Runs in place of [`left`](Self::left) for an avatar that is [kept](Self::KEEP). Then it
    /// leaves the world, with what is attached to it.
    fn put_away(&self, avatar: &mut Self::Entity, area: &mut Area<Self>) {}

    /// Brings a value up to date that was saved by another version, or with other types.
    ///
    /// Fields are matched by name: a new one starts blank, and one that is gone is dropped. The
    /// hook is for the rest, such as a renaming or a new field that shouldn't be zero.
    fn migrate(old: &mut Old) {}

    /// An effect could neither arrive nor go back, because its target and its sender are gone.
    fn undelivered(&self, effect: &Self::Effect, area: &mut Area<Self>) {}

    /// How far a player sees from its avatar.
    fn view_radius(&self) -> f32 {
        100.0
    }

    /// How far an entity may look for others, and exchange with them.
    fn reach(&self) -> f32 {
        self.view_radius()
    }

    /// How many players fit. A party holds at most 128, whatever this says.
    fn max_players(&self) -> usize {
        usize::MAX
    }
}

/// Where avatars are kept for players who have left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// In parties and on dedicated servers.
    Always,
    /// Only on dedicated servers.
    OnServers,
    /// Nowhere.
    Never,
}

/// A value from an old save, for [`Game::migrate`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Old<'a> {
    /// The [`Game::VERSION`] that saved it.
    pub version: &'a str,
    /// Which of the game's types it is to become.
    pub kind: OldKind,
    /// The value, to be changed in place.
    pub value: Value,
}

/// The types of a game that are saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldKind {
    /// [`Game::Entity`].
    Entity,
    /// [`Game::Effect`].
    Effect,
    /// [`Game::Setup`].
    Setup,
}

pub(crate) const fn tick_period<G: Game>() -> Duration {
    const { assert!(10 <= G::TICK_HZ && G::TICK_HZ <= 60, "TICK_HZ must be from 10 to 60") }
    Duration::from_micros(1_000_000 / G::TICK_HZ as u64)
}

/// How many whole ticks fit in `span`.
pub(crate) const fn ticks_in<G: Game>(span: Duration) -> u64 {
    (span.as_micros() * G::TICK_HZ as u128 / 1_000_000) as u64
}

/// Why a player may not join. The player is told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Every place is taken.
    #[error("the game is full ({limit} players); try again when somebody has left")]
    Full {
        /// How many players fit.
        limit: usize,
    },
    /// The game's own reason, in words for the player.
    #[error("the game refused this player: {0:?}")]
    Game(String),
    /// The server wants a password or a token, or didn't accept the one given.
    #[error("the server refused the login: {}", inert(.0))]
    Login(String),
    /// The account is banned, or not on the allow list.
    #[error("the server doesn't let this account in: {}", inert(.0))]
    Barred(String),
    /// An account has one session at a time, and a later one has begun.
    #[error("this account is now playing somewhere else")]
    Replaced,
    /// The account's saved avatar can't be opened. It is left as it is.
    #[error("the server can't open this player's saved avatar: {}", inert(.0))]
    Save(String),
}

/// A server's words, with nothing in them that a terminal would act on.
fn inert(text: &str) -> String {
    let escaped =
        |c: char| if "'\"\\".contains(c) { c.into() } else { c.escape_debug().to_string() };
    text.chars().map(escaped).collect()
}

impl Refusal {
    const MAX_REASON_BYTES: usize = 500;

    /// A refusal in the game's own words, of which the first 500 bytes are sent.
    pub fn because(reason: impl Into<String>) -> Self {
        Self::Game(reason.into())
    }

    pub(crate) fn shortened(mut self) -> Self {
        if let Self::Game(reason)
        | Self::Login(reason)
        | Self::Barred(reason)
        | Self::Save(reason) = &mut self
        {
            reason.truncate(reason.floor_char_boundary(Self::MAX_REASON_BYTES));
        }
        self
    }
}
