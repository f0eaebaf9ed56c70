//! What a game draws between ticks: its own entities a little in the future, and everything else
//! a little in the past.
//!
//! This runs on the game's thread, from views and an [`Outlook`] that the node hands over. It
//! changes nothing that any other node sees.

mod prediction;
mod timeline;

use super::View;
use crate::world::{EntityId, Game, SUBTICKS, TurnOf};
use crate::{Replicated, Time};
use prediction::Prediction;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use timeline::Timeline;

/// A player's turns that no view shows yet.
pub struct Outlook<G: Game> {
    /// The number of the last of `turns`.
    pub(crate) newest: u64,
    pub(crate) turns: Vec<TurnOf<G>>,
    /// The turn that is being gathered.
    pub(crate) coming: TurnOf<G>,
    /// Whether the game has given any input for it. If not, it only repeats what is held.
    pub(crate) is_given: bool,
    /// When the last turn was made, and when the next will be.
    pub(crate) made_at: Time,
    pub(crate) next_at: Time,
}

impl<G: Game> Outlook<G> {
    /// Adds an input that the node hasn't taken yet.
    pub fn with_input(&self, input: Option<&G::Input>) -> Self {
        let mut coming = self.coming.clone();
        match input {
            Some(input) if self.is_given => coming.input.merge(input),
            Some(input) => coming.input.clone_from(input),
            None => {}
        }
        coming.round(crate::codec::Format::Exact);
        Self { turns: self.turns.clone(), coming, ..*self }
    }
}

/// Makes scenes.
pub struct Presenter<G: Game> {
    timeline: Timeline<G>,
    prediction: Prediction<G>,
}

impl<G: Game> Default for Presenter<G> {
    fn default() -> Self {
        Self { timeline: Timeline::default(), prediction: Prediction::default() }
    }
}

impl<G: Game> Presenter<G> {
    /// Takes each view, with the time at which it arrived.
    pub fn push(&mut self, at: Time, view: Arc<View<G>>) {
        let last = self.timeline.newest();
        if last.is_some_and(|last| (last.resets, last.space) != (view.resets, view.space)) {
            *self = Self::default();
        }
        self.prediction.on_view(&view, self.timeline.newest().map(Arc::as_ref));
        self.timeline.push(at, view);
    }

    /// The scene for this moment.
    pub fn scene(&mut self, now: Time, outlook: &Outlook<G>) -> Scene<G> {
        let Some((moment, before, after)) = self.timeline.advance(now) else {
            return Scene::default();
        };
        let share =
            ((moment - before.tick as f64) / (after.tick - before.tick).max(1) as f64) as f32;
        let view = self.timeline.newest().cloned().unwrap_or_default();
        let mut entities = self.prediction.advance(now, (&view, &before), outlook);
        for seen in before.sighted.all.iter().filter(|seen| !self.prediction.covers(seen.id)) {
            let mut entity = seen.state.clone();
            let goal = after.get(seen.id).filter(|_| !after.has_jumped(seen.id, &before));
            if let Some((from, to)) = entity.placement().zip(goal.and_then(Replicated::placement)) {
                entity.set_placement(&from.toward(to, share));
            }
            entities.push((seen.id, entity));
        }
        let former_ids = self.prediction.former_ids();
        Scene {
            view,
            between: Some((before, after, share)),
            moment,
            entities,
            former_ids,
            places: OnceLock::new(),
        }
    }
}

/// Two views, and how far a moment lies from the first to the second.
type Between<G> = (Arc<View<G>>, Arc<View<G>>, f32);

/// What to draw at one moment.
///
/// The player's avatar, what it controls or carries, and what it has spawned are predicted: they
/// answer to input at once, and corrections are smoothed. Everything else moves between two views,
/// with a delay that follows the link's jitter.
pub struct Scene<G: Game> {
    view: Arc<View<G>>,
    between: Option<Between<G>>,
    moment: f64,
    entities: Vec<(EntityId, G::Entity)>,
    former_ids: BTreeMap<EntityId, EntityId>,
    places: OnceLock<FxHashMap<EntityId, usize>>,
}

/// The scene of a player who isn't in a world yet.
impl<G: Game> Default for Scene<G> {
    fn default() -> Self {
        let (view, between, moment, entities, former_ids, places) = Default::default();
        Self { view, between, moment, entities, former_ids, places }
    }
}

impl<G: Game> Scene<G> {
    /// The entities to draw, with positions and headings between ticks.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = (EntityId, &G::Entity)> {
        self.entities.iter().map(|(id, entity)| (*id, entity))
    }

    /// One of them.
    pub fn get(&self, id: EntityId) -> Option<&G::Entity> {
        let index = || self.entities.iter().zip(0..).map(|((id, _), place)| (*id, place)).collect();
        self.places.get_or_init(index).get(&id).map(|&place| &self.entities[place].1)
    }

    /// This player's avatar.
    pub fn avatar(&self) -> Option<&G::Entity> {
        self.entities().find(|(id, _)| Some(*id) == self.view.me).map(|(_, entity)| entity)
    }

    /// The newest view, which has the avatar's id and the setup.
    pub fn view(&self) -> &View<G> {
        &self.view
    }

    /// The tick, with a fraction, at which entities that aren't predicted are shown.
    pub fn moment(&self) -> f64 {
        self.moment
    }

    /// An entity in the views before and after that moment, and how far it lies between them: for
    /// blending fields other than the position and the heading.
    pub fn between(&self, id: EntityId) -> Option<(&G::Entity, &G::Entity, f32)> {
        let (before, after, share) = self.between.as_ref()?;
        Some((before.get(id)?, after.get(id)?, *share))
    }

    /// What a player spawns appears at once, under an id that only this machine knows. When the
    /// real entity takes its place, this gives the id that it had.
    pub fn former_id(&self, id: EntityId) -> Option<EntityId> {
        self.former_ids.get(&id).copied()
    }

    /// The moment as inputs report it.
    #[doc(hidden)]
    pub fn seen(&self) -> u64 {
        (self.moment * SUBTICKS as f64).round() as u64
    }
}
