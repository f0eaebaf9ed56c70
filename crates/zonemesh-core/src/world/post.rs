//! What the zones of a fleet send each other, and the state that makes it arrive exactly once.
//!
//! A tick puts all that it has for another zone in one numbered parcel. The parcel stays in the
//! ledger until that zone has confirmed a tick that took it in, so a standby on either side can go
//! on with it.

use super::company::Company;
use super::ledger::Mail;
use super::vault::{Kept, MailKey};
use super::{Atlas, Audience, EntityId, Game, NodeId, Seat, SpaceId, TickNo, ZoneId};
use crate::Replicated;
use crate::codec::Blob;
use glam::Vec2;
use std::collections::BTreeMap;

/// With this much waiting for a zone, effects for it turn back and events for it are dropped.
const MAX_OUTBOX_BYTES: usize = 64 << 20;

#[derive(Clone, Replicated)]
pub(crate) struct Post {
    pub me: ZoneId,
    pub atlas: Atlas,
    /// The last cut that this zone has taken its checkpoint for.
    pub cut: u64,
    /// By addressee and number.
    pub outbox: BTreeMap<(ZoneId, u64), Parcel>,
    /// The number of the last parcel to each zone, and from it.
    pub sent: BTreeMap<ZoneId, u64>,
    pub received: BTreeMap<ZoneId, u64>,
    /// The number of each zone's last announcement that was posted here.
    pub heard: BTreeMap<ZoneId, u64>,
    /// When spaces closed lately, so that late news of their opening is ignored.
    pub closed: BTreeMap<SpaceId, TickNo>,
}

impl Post {
    pub fn new(me: ZoneId, atlas: Atlas, cut: u64) -> Box<Self> {
        Box::new(Self { me, atlas, cut, ..Self::blank() })
    }

    /// The other zones.
    pub fn others(&self) -> impl Iterator<Item = ZoneId> {
        self.atlas.zones.iter().copied().filter(|&zone| zone != self.me)
    }

    pub fn parcels_for(&self, zone: ZoneId, after: u64) -> impl Iterator<Item = (u64, &Parcel)> {
        let waiting = self.outbox.range((zone, after.saturating_add(1))..=(zone, u64::MAX));
        waiting.map(|(key, parcel)| (key.1, parcel))
    }

    pub fn is_jammed(&self, zone: ZoneId) -> bool {
        let mut waiting = self.outbox.range((zone, 0)..=(zone, u64::MAX)).map(|(_, it)| it);
        let (first, last) = (waiting.next(), waiting.next_back());
        first.is_some_and(|first| last.unwrap_or(first).end() - first.start > MAX_OUTBOX_BYTES)
    }

    pub fn add_parcel(&mut self, zone: ZoneId, tick: TickNo, items: Blob) {
        let number = self.sent.entry(zone).or_default();
        let start = self.outbox.get(&(zone, *number)).map_or(0, Parcel::end);
        *number += 1;
        self.outbox.insert((zone, *number), Parcel { tick, start, items });
    }
}

#[derive(Clone, Replicated)]
pub(crate) struct Parcel {
    pub tick: TickNo,
    /// Where it would start if those in the outbox lay end to end, which saves adding them up.
    start: usize,
    /// A list of [`Item`].
    pub items: Blob,
}

impl Parcel {
    fn end(&self) -> usize {
        self.start + self.items.len()
    }
}

pub(crate) type ItemOf<G> = Item<
    <G as Game>::Entity,
    <G as Game>::Effect,
    <G as Game>::Input,
    <G as Game>::Command,
    <G as Game>::Event,
    <G as Game>::Setup,
>;

#[derive(Clone, Replicated)]
pub(crate) enum Item<E, F, I, C, V, S> {
    Crossing {
        company: Company<E, F>,
        seats: Vec<Seat<I, C>>,
        errand: Option<Errand<F>>,
    },
    Mail(Mail<F>),
    /// Asks for an entity to be sent over.
    Summons(Errand<F>),
    /// For the first zone: a seat has ended.
    Left(NodeId, Option<Kept>),
    Announcement(u64, Scope, V),
    Open(SpaceId, ZoneId, S),
    Close(SpaceId),
}

/// What an entity wants of one that another zone runs. Both must be in one zone for it.
#[derive(Clone, Replicated)]
pub(crate) enum Errand<F> {
    Exchange(Mail<F>),
    Control { avatar: EntityId, other: EntityId },
}

impl<F> Errand<F> {
    /// Who asks, and who is wanted.
    pub fn parties(&self) -> (EntityId, EntityId) {
        match *self {
            Self::Exchange(Mail { from, to, .. }) => (from, to),
            Self::Control { avatar, other } => (avatar, other),
        }
    }

    /// What goes back to the asker if it can't be done.
    pub fn refused(self) -> Option<Mail<F>> {
        if let Self::Exchange(offer) = self {
            Some(Mail { returning: true, ..offer })
        } else {
            None
        }
    }
}

/// Whom an event is for.
#[derive(Clone, Copy, Replicated)]
pub(crate) enum Scope {
    To(Audience),
    /// Without a centre, all in the space.
    Near {
        space: SpaceId,
        centre: Option<Vec2>,
        radius: f32,
    },
}

/// Names an event that several zones post, so that a player who crosses gets it once.
#[derive(Clone, Copy, Replicated)]
pub(crate) struct Origin {
    pub zone: ZoneId,
    pub number: u64,
    pub scope: Scope,
}

/// What a seat brings along from other zones.
#[derive(Clone, Replicated)]
pub(crate) struct Journey {
    pub crossings: u64,
    pub arrived_at: TickNo,
    pub event_offset: u64,
    /// Events that the player may not have had yet, by the numbers that it knows.
    pub events: Vec<(u64, Blob)>,
    /// As [`Post::heard`], for the zones that it has been in.
    pub heard: BTreeMap<ZoneId, u64>,
}

impl Journey {
    pub fn has_heard(&self, origin: &Origin) -> bool {
        self.heard.get(&origin.zone) >= Some(&origin.number)
    }
}

/// What another zone has shown of one of its entities.
pub(crate) enum Sighting<E> {
    Seen { space: SpaceId, state: E, has_jumped: bool },
    OutOfSight,
    Destroyed,
}

/// An account's rows in the store.
pub(crate) struct Fetched {
    pub account: NodeId,
    pub kept: Option<Kept>,
    pub mail: Vec<(MailKey, Blob)>,
}

/// What has come from other zones and from the store since the last tick.
pub(crate) struct Tidings<E> {
    /// The tick to count on from, if the zone has fallen far behind the others.
    pub skip_to: TickNo,
    pub cut: u64,
    pub atlas: Option<Atlas>,
    /// Each with its sender and number.
    pub parcels: Vec<(ZoneId, u64, Parcel)>,
    /// The number of the last parcel that a zone has safely taken in.
    pub receipts: Vec<(ZoneId, u64)>,
    pub sightings: Vec<(EntityId, Sighting<E>)>,
    pub fetched: Vec<Fetched>,
    pub stored: Option<TickNo>,
}

impl<E> Default for Tidings<E> {
    fn default() -> Self {
        let (skip_to, cut, atlas, parcels, receipts, sightings, fetched, stored) =
            Default::default();
        Self { skip_to, cut, atlas, parcels, receipts, sightings, fetched, stored }
    }
}

/// Where an entity is that this zone doesn't run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Whereabouts {
    Gone,
    /// That zone has it, or knows more.
    In(ZoneId),
    Unknown,
}

/// Asked for each effect whose addressee isn't here.
pub(crate) type Locate<'a> = &'a dyn Fn(EntityId) -> Whereabouts;
