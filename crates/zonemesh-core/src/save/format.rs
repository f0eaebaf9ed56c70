//! The parts of a save, as format 1 has them. `docs/saves.md` lays them out.
//!
//! These types are apart from the world's own so that those can change. The game's values are in
//! the codec's bits, and each part carries the layouts that they were written with.

use crate::codec::{Layout, to_bytes};
use crate::world::{
    Attachment, Being, CompanyOf, EntityId, Game, Mail, NodeId, SeatOf, SetupKey, TickNo, ZoneId,
};
use crate::zone::Lineage;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Part<T> {
    pub head: Head,
    pub body: T,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub game: String,
    pub version: String,
    pub entity: Layout,
    pub effect: Layout,
    pub setup: Layout,
}

impl Head {
    pub fn of<G: Game>() -> Self {
        Self {
            game: G::NAME.into(),
            version: G::VERSION.into(),
            entity: Layout::of::<G::Entity>(),
            effect: Layout::of::<G::Effect>(),
            setup: Layout::of::<G::Setup>(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Zone {
    pub zone: ZoneId,
    pub seed: u64,
    pub secret: [u8; 32],
    pub tick: TickNo,
    pub last_event: u64,
    pub lineage: Lineage,
    pub spaces: Vec<(EntityId, SetupKey)>,
    pub closed: Vec<EntityId>,
    pub contents: Contents,
    /// What it has sent and may not have arrived, by addressee and number.
    pub outbox: Vec<(ZoneId, u64, Contents)>,
    /// The number of the last parcel from each zone.
    pub received: Vec<(ZoneId, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Contents {
    pub company: Company,
    pub seats: Vec<Seat>,
    /// Avatars on their way to being put away.
    pub kept: Vec<(NodeId, EntityId, Company)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Company {
    pub entities: Vec<Entity>,
    /// Child, parent and offset.
    pub attachments: Vec<(EntityId, EntityId, [f32; 3])>,
    pub mail: Vec<Effect>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entity {
    pub id: EntityId,
    pub space: EntityId,
    pub sleeps_until: Option<TickNo>,
    pub state: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Effect {
    pub from: EntityId,
    pub to: EntityId,
    pub returning: bool,
    pub effect: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Seat {
    pub player: NodeId,
    pub session: u64,
    pub last_input: u64,
    pub avatar: EntityId,
    pub controls: Option<EntityId>,
    pub watches: Option<EntityId>,
    pub is_away: bool,
    pub name: String,
    pub brought: Option<(u64, Vec<u8>)>,
    pub is_lasting: bool,
}

impl Company {
    pub fn add_beings<E: crate::Replicated>(&mut self, beings: &[Being<E>]) {
        self.entities.extend(beings.iter().map(|&Being { id, space, sleeps_until, ref state }| {
            Entity { id, space: space.0, sleeps_until, state: to_bytes(state) }
        }));
    }

    pub fn add_attachments(&mut self, all: impl Iterator<Item = (EntityId, Attachment)>) {
        self.attachments.extend(all.map(|(child, a)| (child, a.parent, a.offset.to_array())));
    }

    pub fn add<G: Game>(&mut self, company: &CompanyOf<G>) {
        self.add_beings(&company.beings);
        self.add_attachments(company.attachments.iter().copied());
        self.mail.extend(company.mail.iter().map(Effect::of));
    }

    pub fn of<G: Game>(company: &CompanyOf<G>) -> Self {
        let mut saved = Self::default();
        saved.add::<G>(company);
        saved
    }
}

impl Effect {
    pub fn of<F: crate::Replicated>(&Mail { from, to, returning, ref effect }: &Mail<F>) -> Self {
        Self { from, to, returning, effect: to_bytes(effect) }
    }
}

impl Seat {
    pub fn of<G: Game>(seat: &SeatOf<G>) -> Self {
        Self {
            player: seat.player,
            session: seat.session,
            last_input: seat.last_input,
            avatar: seat.avatar,
            controls: seat.controls,
            watches: seat.watches,
            is_away: seat.away_since.is_some(),
            name: seat.profile.name.clone(),
            brought: seat.profile.brought.clone(),
            is_lasting: seat.profile.is_lasting,
        }
    }
}
