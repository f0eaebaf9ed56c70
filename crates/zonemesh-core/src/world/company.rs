//! Entities outside any grid: on their way across a border, put away with an avatar, or in a save.

use super::ledger::{Attachment, Mail};
use super::{EntityId, Game, SpaceId, TickNo};
use crate::Replicated;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) type CompanyOf<G> = Company<<G as Game>::Entity, <G as Game>::Effect>;

#[derive(Clone, Replicated)]
pub(crate) struct Company<E, F> {
    pub beings: Vec<Being<E>>,
    /// By child. A parent may be elsewhere.
    pub attachments: Vec<(EntityId, Attachment)>,
    /// Effects to deliver once they are in.
    pub mail: Vec<Mail<F>>,
}

#[derive(Clone, Replicated)]
pub(crate) struct Being<E> {
    pub id: EntityId,
    pub space: SpaceId,
    pub sleeps_until: Option<TickNo>,
    pub state: E,
}

impl<E, F> Default for Company<E, F> {
    fn default() -> Self {
        Self { beings: Vec::new(), attachments: Vec::new(), mail: Vec::new() }
    }
}

impl<E, F> Company<E, F> {
    pub fn absorb(&mut self, other: Self) {
        self.beings.extend(other.beings);
        self.attachments.extend(other.attachments);
        self.mail.extend(other.mail);
    }
}

/// Links between entities, for finding those that go together.
#[derive(Default)]
pub(super) struct Ties(BTreeMap<EntityId, Vec<EntityId>>);

impl Ties {
    /// Where `from` goes, `to` goes too.
    pub fn add(&mut self, from: EntityId, to: EntityId) {
        self.0.entry(from).or_default().push(to);
    }

    /// `first`, and all that goes with it.
    pub fn reach(&self, first: impl IntoIterator<Item = EntityId>) -> BTreeSet<EntityId> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(first));
        while let Some(id) = open.pop() {
            if found.insert(id) {
                open.extend(self.0.get(&id).into_iter().flatten());
            }
        }
        found
    }
}
