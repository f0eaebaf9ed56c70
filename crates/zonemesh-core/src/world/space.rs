//! Spaces, and the rules that each builds from its setup.

use super::ledger::Space;
use super::{EntityId, Fault, Game, Geometry, Visibility, World, ZoneId, guard};
use crate::Replicated;
use crate::codec::{BitWriter, Format, Lens, layout_hash};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Names a space, such as a lobby or one party's dungeon. It is never used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Replicated)]
pub struct SpaceId(pub(crate) EntityId);

impl SpaceId {
    /// The space that a world opens with, and in which players arrive. It never closes.
    pub const FIRST: Self = Self(EntityId::NONE);
}

/// A space, and its place among those of one zone. Places are used again.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Site {
    pub id: SpaceId,
    pub place: u16,
}

impl Site {
    pub const FIRST: Self = Self { id: SpaceId::FIRST, place: 0 };
}

/// The hash that a setup is cached by.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Replicated,
)]
pub struct SetupKey([u8; 16]);

impl SetupKey {
    /// The key as a store has it.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// Its bytes.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    pub(crate) fn of<G: Game>(bytes: &[u8]) -> Self {
        let hash = blake3::Hasher::new()
            .update(&layout_hash::<G::Setup>().to_le_bytes())
            .update(bytes)
            .finalize();
        Self(std::array::from_fn(|i| hash.as_bytes()[i]))
    }
}

impl std::fmt::Display for SetupKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&data_encoding::HEXLOWER.encode(&self.0))
    }
}

/// The largest setup, in encoded bytes.
const MAX_SETUP_BYTES: usize = 64 << 20;

/// A game built from a setup, and the distances that it declares. Spaces with equal setups share
/// one.
pub(crate) struct Rules<G: Game> {
    pub game: G,
    pub setup: G::Setup,
    pub key: SetupKey,
    /// The setup as players get it.
    pub public: (SetupKey, Vec<u8>),
    pub geometry: Geometry,
    pub reach_m: f32,
    pub max_players: usize,
}

impl<G: Game> Rules<G> {
    /// Builds the rules for `setup`, unless they are among `known`.
    pub fn of<'a>(
        mut setup: G::Setup,
        known: impl IntoIterator<Item = &'a Arc<Self>>,
    ) -> Result<Arc<Self>, Fault> {
        guard::prepare();
        setup.round(Format::Exact);
        let [whole, public] = [Lens::ALL, Lens::PUBLIC].map(|lens| {
            let mut out = BitWriter::default();
            setup.write(Format::Exact, lens, &mut out);
            out.to_bytes()
        });
        let key = SetupKey::of::<G>(&whole);
        if let Some(rules) = known.into_iter().find(|rules| rules.key == key) {
            return Ok(rules.clone());
        }
        let build = || {
            assert!(whole.len() <= MAX_SETUP_BYTES, "a setup may have at most 64 MiB");
            let game = G::new(&setup);
            let (view_radius_m, reach_m) = (game.view_radius(), game.reach());
            let geometry = Geometry::new(view_radius_m).unwrap_or_else(|| {
                panic!("view_radius is {view_radius_m}; it must be from 0.001 to 1e9")
            });
            (game.max_players(), game, geometry, reach_m)
        };
        let (max_players, game, geometry, reach_m) = guard::run_nested(build)
            .map_err(|message| Fault { hook: "new", entity: None, tick: 0, message })?;
        let public = (SetupKey::of::<G>(&public), public);
        Ok(Arc::new(Self { game, setup, key, public, geometry, reach_m, max_players }))
    }

    /// If the hook panics, nobody sees the entity: that gives nothing away.
    #[inline]
    pub fn visibility(&self, entity: &G::Entity) -> Visibility {
        guard::run(|| self.game.visibility(entity)).unwrap_or(Visibility::HIDDEN)
    }

    pub fn groups(&self, avatar: &G::Entity) -> Vec<u32> {
        const MAX_GROUPS: usize = 64;
        guard::run(|| self.game.groups(avatar).into_iter().take(MAX_GROUPS).collect())
            .unwrap_or_default()
    }
}

impl<G: Game> World<G> {
    /// Opens a space between ticks, with nothing in it. Returns its place, unless all are taken.
    pub(super) fn add_space(
        &mut self,
        id: SpaceId,
        home: ZoneId,
        rules: Arc<Rules<G>>,
    ) -> Option<u16> {
        let spaces = &mut self.ledger.spaces;
        let free = spaces.iter().position(Option::is_none).unwrap_or(spaces.len());
        let place = u16::try_from(free).ok()?;
        spaces.resize(spaces.len().max(free + 1), None);
        self.rules.resize(spaces.len(), None);
        spaces[free] = Some(Space { id, setup: rules.key, closing: false, home });
        self.rules[free] = Some(rules);
        Some(place)
    }

    pub(crate) fn all_rules(&self) -> impl Iterator<Item = &Arc<Rules<G>>> {
        self.rules.iter().flatten()
    }

    /// Gives each of the ledger's spaces its rules, from those in use or from `offered`. Returns
    /// false if some are missing.
    pub(crate) fn match_rules(&mut self, offered: &[Arc<Rules<G>>]) -> bool {
        let keys = || self.ledger.spaces.iter().map(|space| space.map(|space| space.setup));
        if !keys().eq(self.rules.iter().map(|rules| rules.as_ref().map(|rules| rules.key))) {
            let known: std::collections::BTreeMap<_, _> =
                self.all_rules().chain(offered).map(|r| (r.key, r)).collect();
            self.rules = keys().map(|key| known.get(&key?).copied().cloned()).collect();
        }
        self.space(0).is_some() && self.spaces().count() == self.all_rules().count()
    }
}
