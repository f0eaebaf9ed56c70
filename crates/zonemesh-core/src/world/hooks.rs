//! The arguments of `think`, `join` and `exchange`. Each is an [`Area`] with something more.

use super::ledger::Mail;
use super::{Area, CellId, EntityId, Game, NodeId, Profile};
use crate::Replicated;
use std::ops::{Deref, DerefMut};

/// What an entity knows and may do while it thinks. All of [`Area`] is available too.
pub struct Tick<'a, G: Game> {
    pub(super) area: Area<'a, G>,
    pub(super) input: Option<&'a G::Input>,
    pub(super) mail: &'a [(CellId, Mail<G::Effect>)],
    pub(super) despawned: bool,
}

impl<'a, G: Game> Tick<'a, G> {
    /// What this entity's player does in this tick. `None` if it is no avatar.
    pub fn input(&self) -> Option<&'a G::Input> {
        self.input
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
    /// The player's key, which stays the same if its node keeps its identity.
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

areas!(Tick, Joining, Deal);
