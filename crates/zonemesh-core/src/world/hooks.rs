//! The arguments of `think`, `join`, `exchange` and `physics`. Each is an [`Area`] with something more.

use super::area::Order;
use super::ledger::Mail;
use super::run::Drafts;
use super::{Area, CellId, EntityId, Game, NodeId, Profile, Realm, Seat, TickNo};
use crate::Replicated;
use std::ops::{Deref, DerefMut};

/// What an entity knows and may do while it thinks. All of [`Area`] is available too.
pub struct Tick<'a, G: Game> {
    pub(super) area: Area<'a, G>,
    pub(super) seat: Option<&'a Seat<G::Input, G::Command>>,
    pub(super) mail: &'a [(CellId, Mail<G::Effect>)],
    pub(super) despawned: bool,
}

impl<'a, G: Game> Tick<'a, G> {
    /// What this entity's player does in this tick. `None` if it is no avatar, and no player
    /// controls it.
    #[inline]
    pub fn input(&self) -> Option<&'a G::Input> {
        self.seat.map(|seat| &seat.turn.input)
    }

    /// The commands from this avatar's player that arrive in this tick, in order.
    pub fn commands(&self) -> impl Iterator<Item = &'a G::Command> + use<'a, G> {
        self.seat
            .filter(|seat| seat.avatar == self.id())
            .into_iter()
            .flat_map(|seat| &seat.turn.commands)
    }

    /// The entity that this entity's player controls, besides its avatar.
    pub fn controlled(&self) -> Option<EntityId> {
        self.seat?.controls
    }

    /// An entity within reach, standing and facing as it did on this entity's player's screen
    /// when the player gave this tick's input; but no longer ago than [`Game::REWIND`]. Its other
    /// fields are those of the last tick. The player's avatar and what it controls are drawn
    /// ahead, so they aren't moved back.
    pub fn as_seen(&self, id: EntityId) -> Option<G::Entity> {
        let mut entity = self.get(id)?.clone();
        if let Some(seat) = self.seat.filter(|seat| seat.turn.seen > 0 && !seat.steers(id)) {
            self.area.past.rewind(id, &mut entity, seat.turn.seen);
        }
        Some(entity)
    }

    /// Stops this entity thinking until an effect or an exchange reaches it. Meanwhile it costs
    /// nothing. An entity that gets a player's input doesn't sleep.
    ///
    /// A [prediction](Area::is_prediction) isn't told who sleeps, and may wake what its player
    /// carries or has spawned. So keep a deadline in a field, and check it on waking.
    pub fn sleep(&mut self) {
        self.sleep_for(u64::MAX);
    }

    /// Like [`sleep`](Self::sleep), and it also thinks again this many ticks from now.
    pub fn sleep_for(&mut self, ticks: u64) {
        let until = TickNo(self.number()) + ticks;
        self.order(Order::Sleep(until));
    }

    /// The effects that arrive in this tick, each with its sender. They are in order of sender,
    /// then of sending.
    pub fn effects(&self) -> impl Iterator<Item = (EntityId, &'a G::Effect)> + use<'a, G> {
        self.mail.iter().filter(|(_, m)| !m.returning).map(|(_, m)| (m.from, &m.effect))
    }

    /// This entity's effects and offers that came back, each with the target that it missed.
    pub fn returned(&self) -> impl Iterator<Item = (EntityId, &'a G::Effect)> + use<'a, G> {
        self.mail.iter().filter(|(_, m)| m.returning).map(|(_, m)| (m.to, &m.effect))
    }

    /// Asks for [`Game::exchange`] to run with this entity and another within reach, once all
    /// have thought. If it can't run, or declines, the offer comes back.
    #[track_caller]
    pub fn exchange(&mut self, with: EntityId, offer: G::Effect) {
        let offer = self.area.address(with, offer);
        self.area.deeds.offers.push(offer);
    }

    /// Destroys this entity at the end of the tick.
    pub fn despawn(&mut self) {
        self.despawned = true;
    }
}

/// A player who arrives or returns. All of [`Area`] is available too.
pub struct Joining<'a, G: Game> {
    pub(super) area: Area<'a, G>,
    pub(super) player: NodeId,
    pub(super) profile: &'a Profile,
    pub(super) lost: Option<&'a G::Entity>,
}

impl<'a, G: Game> Joining<'a, G> {
    /// The player's account. It is the key of its node, unless a server knows the player by a
    /// password or a token.
    pub fn player(&self) -> NodeId {
        self.player
    }

    /// The name that the player gave: up to 32 bytes with no control characters. It may be empty.
    pub fn name(&self) -> &'a str {
        &self.profile.name
    }

    /// The value that the player brought, if it is a `T`. It is the player's word, so check it.
    pub fn brought<T: Replicated>(&self) -> Option<T> {
        self.profile.brought()
    }

    /// The avatar that the player had in a world that lost a merge. It is the player's word.
    pub fn lost_avatar(&self) -> Option<&'a G::Entity> {
        self.lost
    }
}

/// An exchange between two entities. All of [`Area`] is available too, for the one that asked.
pub struct Deal<'a, G: Game> {
    pub(super) area: Area<'a, G>,
    pub(super) offer: &'a Mail<G::Effect>,
    pub(super) despawned: [bool; 2],
}

impl<'a, G: Game> Deal<'a, G> {
    /// What was passed to [`Tick::exchange`].
    pub fn offer(&self) -> &'a G::Effect {
        &self.offer.effect
    }

    /// The entity that was asked.
    pub fn other_id(&self) -> EntityId {
        self.offer.to
    }

    /// Destroys the entity that asked, if the exchange goes through.
    pub fn despawn_me(&mut self) {
        self.despawned[0] = true;
    }

    /// Destroys the entity that was asked, if the exchange goes through.
    pub fn despawn_other(&mut self) {
        self.despawned[1] = true;
    }
}

/// A space's entities, for moving all together. All of [`Area`] is available too.
pub struct Bodies<'a, G: Game> {
    pub(super) area: Area<'a, G>,
    pub(super) drafts: &'a Drafts<G::Entity>,
    pub(super) edits: Vec<(EntityId, G::Entity)>,
}

impl<'a, G: Game> Bodies<'a, G> {
    /// The space's entities as they have thought in this tick, in order of id. Those that were
    /// spawned in it come in the next.
    pub fn entities(&self) -> Vec<(EntityId, &'a G::Entity)> {
        let grid = self.area.past.grid;
        let slots = grid.places(&Realm::whole(self.actor.space.place)).flat_map(|place| {
            (0..)
                .zip(&grid.cells[place].slots)
                .map(move |(index, slot)| ((grid.ids[place], index), slot))
        });
        let mut all: Vec<_> =
            slots.filter_map(|(at, s)| Some((s.id, self.drafts.state(at, &s.state)?))).collect();
        all.sort_unstable_by_key(|(id, _)| *id);
        all
    }

    /// Replaces one of them. In a fleet, one that another zone runs stays as it is.
    pub fn set(&mut self, id: EntityId, entity: G::Entity) {
        self.edits.push((id, entity));
    }
}

macro_rules! areas {
    ($($hook:ident),*) => {$(
        impl<'a, G: Game> Deref for $hook<'a, G> {
            type Target = Area<'a, G>;

            fn deref(&self) -> &Self::Target {
                &self.area
            }
        }

        impl<G: Game> DerefMut for $hook<'_, G> {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.area
            }
        }
    )*};
}

areas!(Tick, Joining, Deal, Bodies);
