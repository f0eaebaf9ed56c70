//! Who may see what, and the owner's index of the entities for which that isn't simply "those
//! near".

use super::{CellId, EntityId, Realm, TickNo};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Some players, at any distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, crate::Replicated)]
pub enum Audience {
    /// No player.
    Nobody,
    /// Every player.
    Everyone,
    /// The players that [`Game::groups`](super::Game::groups) puts in this group.
    Group(u32),
    /// The player that has this avatar.
    Player(EntityId),
}

/// Who sees an entity, and who its private fields. A player always sees all of its own avatar,
/// and of an entity that it controls.
///
/// ```
/// # use zonemesh_core::world::{Audience, Visibility};
/// # let (team, opener) = (1, Default::default());
/// let teammate = Visibility::NEAR.shown_to(Audience::Group(team));
/// let mine = Visibility::HIDDEN.shown_to(Audience::Group(team));
/// let open_chest = Visibility::NEAR.private_to(Audience::Player(opener));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Visibility {
    pub(crate) near: bool,
    pub(crate) important: bool,
    pub(crate) shown_to: Audience,
    pub(crate) private_to: Audience,
}

impl Visibility {
    /// Players within the view radius see it; all in its space, if it has no position.
    pub const NEAR: Self = Self { near: true, ..Self::HIDDEN };

    /// Players are sent nothing about it, not even its id.
    pub const HIDDEN: Self = Self {
        near: false,
        important: false,
        shown_to: Audience::Nobody,
        private_to: Audience::Nobody,
    };

    /// These players see it too, at any distance in its space; in any space, if it has no position.
    pub const fn shown_to(self, audience: Audience) -> Self {
        Self { shown_to: audience, ..self }
    }

    /// These players get its private fields, while they see it.
    pub const fn private_to(self, audience: Audience) -> Self {
        Self { private_to: audience, ..self }
    }

    /// On a slow link it is kept current even when its surroundings fall behind.
    pub const fn important(self) -> Self {
        Self { important: true, ..self }
    }

    /// Whether every player near the entity sees it.
    pub const fn is_seen_near(self) -> bool {
        self.near
    }

    fn shares_private(self) -> bool {
        self.private_to != Audience::Nobody
    }
}

/// Why an entity may need a player's own lane.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Special {
    pub visibility: Visibility,
    /// It is too large to travel in a cell without holding up the rest.
    pub bulky: bool,
}

impl Special {
    #[inline]
    pub fn new(visibility: Visibility, bulky: bool) -> Option<Self> {
        (bulky || visibility != Visibility::NEAR).then_some(Self { visibility, bulky })
    }

    pub fn is_out_of_cells(&self) -> bool {
        self.bulky || !self.visibility.near
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub special: Special,
    /// Its square, in the layer that players take.
    pub square: CellId,
    pub changed: TickNo,
}

#[derive(Clone, Default)]
pub(crate) struct Specials {
    entries: BTreeMap<EntityId, Entry>,
    by_audience: BTreeSet<(Audience, EntityId)>,
    /// Those that a player may need for being near.
    by_square: BTreeSet<(CellId, EntityId)>,
}

impl Specials {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn update(&mut self, id: EntityId, now: Option<(Special, CellId)>, changed: TickNo) {
        let new = now.map(|(special, cell)| Entry {
            special,
            square: cell.in_realm(Realm::new(cell.realm().space(), false)),
            changed,
        });
        let old = match new {
            Some(entry) => self.entries.insert(id, entry),
            None => self.entries.remove(&id),
        };
        if old.map(|e| (e.special, e.square)) == new.map(|e| (e.special, e.square)) {
            return;
        }
        if let Some(Entry { special, square, .. }) = old {
            self.by_audience.remove(&(special.visibility.shown_to, id));
            self.by_square.remove(&(square, id));
        }
        if let Some(Entry { special: Special { visibility, bulky }, square, .. }) = new {
            self.by_audience.insert((visibility.shown_to, id));
            if visibility.near && (bulky || visibility.important || visibility.shares_private()) {
                self.by_square.insert((square, id));
            }
        }
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<&Entry> {
        self.entries.get(&id)
    }

    pub fn shown_to(&self, audience: Audience) -> impl Iterator<Item = EntityId> {
        let from = self.by_audience.range((audience, EntityId::NONE)..);
        from.take_while(move |entry| entry.0 == audience).map(|entry| entry.1)
    }

    pub fn near(&self, span: &Range<CellId>) -> impl Iterator<Item = EntityId> + use<'_> {
        self.by_square
            .range((span.start, EntityId::NONE)..(span.end, EntityId::NONE))
            .map(|entry| entry.1)
    }
}
