//! Predicts a player's own entities, by playing its unanswered turns on the newest view.
//!
//! The turn that is still being gathered is played too, and entities move toward its outcome as
//! its time passes; so a key shows in the next frame, not the next tick. Whatever makes the
//! prediction differ from what was last on the screen becomes an offset that dies away.

use super::Outlook;
use crate::codec::{Lens, Placement};
use crate::stream::View;
use crate::time::ms;
use crate::world::{EntityId, Game, Rehearsal, TickNo, TurnOf};
use crate::{Replicated, Time};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

/// An offset falls to a third in about this time.
const SMOOTHING: Duration = ms(80);
/// After a longer pause between scenes there is nothing to be smooth with.
const HITCH: Duration = ms(250);
/// An error beyond this share of the view radius is corrected at once.
const MAX_OFFSET: f32 = 0.1;
/// The most entities that a player has spawned and goes on predicting.
const MAX_OFFSPRING: usize = 64;

struct Played<G: Game> {
    view: Arc<View<G>>,
    /// The number of the last turn in `past`.
    through: u64,
    past: Rehearsal<G>,
    coming: Option<(TurnOf<G>, Rehearsal<G>)>,
}

pub(super) struct Prediction<G: Game> {
    played: Option<Played<G>>,
    /// Predicted spawns that no view has answered, each with the number of its turn.
    ghosts: VecDeque<(u64, EntityId)>,
    /// Real spawns, each with the ghost that it replaced.
    offspring: VecDeque<(EntityId, Option<EntityId>)>,
    shown: BTreeMap<EntityId, Placement>,
    shown_at: Time,
    /// Entities that the owner has made jump since the last scene.
    jumped: Vec<EntityId>,
}

impl<G: Game> Default for Prediction<G> {
    fn default() -> Self {
        let (played, ghosts, offspring, shown, shown_at, jumped) = Default::default();
        Self { played, ghosts, offspring, shown, shown_at, jumped }
    }
}

impl<G: Game> Prediction<G> {
    pub fn on_view(&mut self, view: &View<G>, last: Option<&View<G>>) {
        let answered = self.ghosts.iter().take_while(|(turn, _)| *turn <= view.last_input).count();
        let mut ghosts = self.ghosts.drain(..answered).map(|(_, id)| id);
        self.offspring.extend(view.births.iter().map(|&id| (id, ghosts.next())));
        self.offspring.drain(..self.offspring.len().saturating_sub(MAX_OFFSPRING));
        self.jumped.extend(
            self.shown.keys().filter(|&&id| last.is_some_and(|last| view.has_jumped(id, last))),
        );
    }

    /// Whether an entity is shown from here, or has been and is now gone.
    pub fn covers(&self, id: EntityId) -> bool {
        self.played.as_ref().is_some_and(|played| played.past.cast.contains(&id))
    }

    pub fn former_ids(&self) -> BTreeMap<EntityId, EntityId> {
        self.offspring.iter().filter_map(|&(id, ghost)| Some((id, ghost?))).collect()
    }

    /// The predicted entities. `behind` is the view from which the others are shown.
    pub fn advance(
        &mut self,
        now: Time,
        (view, behind): (&Arc<View<G>>, &View<G>),
        outlook: &Outlook<G>,
    ) -> Vec<(EntityId, G::Entity)> {
        self.offspring.retain(|&(id, _)| view.get(id).is_some() || behind.get(id).is_some());
        self.played = self.play(view, outlook);
        let (was, then) =
            (std::mem::take(&mut self.shown), std::mem::replace(&mut self.shown_at, now));
        let jumped = std::mem::take(&mut self.jumped);
        let Some(Played { past, coming: Some((_, coming)), .. }) = &self.played else {
            return Vec::new();
        };
        self.ghosts = coming.births.iter().copied().collect();

        let length = (outlook.next_at - outlook.made_at).as_secs_f32().max(1e-3);
        let share = |at: Time| {
            let signed =
                (at - outlook.made_at).as_secs_f32() - (outlook.made_at - at).as_secs_f32();
            (signed / length).min(1.0)
        };
        let left = (-(now - then).div_duration_f32(SMOOTHING)).exp();
        let max_offset = view
            .stage
            .as_ref()
            .and_then(|s| s.rules())
            .map_or(0.0, |r| r.geometry.view_radius_m * MAX_OFFSET);
        let former_ids = self.former_ids();
        let mut entities = Vec::new();
        for (id, entity) in coming.cast.iter().filter_map(|&id| Some((id, coming.entity(id)?))) {
            let mut entity = entity.clone();
            if let Some(to) = entity.placement() {
                let glides = !coming.jumped.contains(&id);
                let from = past
                    .entity(id)
                    .and_then(Replicated::placement)
                    .filter(|_| glides)
                    .unwrap_or(to);
                let last = was.get(&id).or_else(|| was.get(former_ids.get(&id)?));
                let last = last.filter(|_| {
                    glides
                        && !past.jumped.contains(&id)
                        && !jumped.contains(&id)
                        && now - then < HITCH
                });
                let offset = last.map(|last| last.minus(from.toward(to, share(then))));
                let offset =
                    offset.filter(|offset| offset.at.length() < max_offset).unwrap_or_default();
                let placement = from.toward(to, share(now)).plus(offset, left);
                entity.set_placement(&placement);
                self.shown.insert(id, placement);
            }
            entities.push((id, entity));
        }
        entities
    }

    /// Plays what hasn't been played yet. It looks at most a second past the view.
    fn play(&mut self, view: &Arc<View<G>>, outlook: &Outlook<G>) -> Option<Played<G>> {
        let mut played = match self.played.take() {
            Some(played) if Arc::ptr_eq(&played.view, view) => played,
            _ => {
                let rules = view.stage.as_ref()?.rules()?.clone();
                let offspring = self.offspring.iter().map(|&(id, _)| id);
                let cast = (
                    view.me.filter(|_| view.me == view.eye || view.retinue.controls == view.eye)?,
                    &view.retinue,
                    offspring,
                );
                let past =
                    Rehearsal::new((rules, view.seed, TickNo(view.tick)), view.entities(), cast);
                Played { view: view.clone(), through: view.last_input, past, coming: None }
            }
        };
        let horizon = view.last_input.saturating_add(G::TICK_HZ.into());
        let numbered = (outlook.newest + 1 - outlook.turns.len() as u64..).zip(&outlook.turns);
        for (number, turn) in numbered.filter(|&(number, _)| number <= horizon) {
            if number > played.through {
                played.past.play(number, turn);
                (played.through, played.coming) = (number, None);
            }
        }
        if !played.coming.as_ref().is_some_and(|(turn, _)| turn.same(&outlook.coming, Lens::ALL)) {
            let mut coming = played.past.clone();
            if played.through < horizon {
                coming.play(played.through + 1, &outlook.coming);
            }
            played.coming = Some((outlook.coming.clone(), coming));
        }
        Some(played)
    }
}
