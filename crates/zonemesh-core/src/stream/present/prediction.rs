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
use std::iter::repeat;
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
    /// Those of them that seem to sleep in the newest view.
    idle: Vec<EntityId>,
    shown: BTreeMap<EntityId, Placement>,
    shown_at: Time,
    /// Entities that the owner has made jump since the last scene.
    jumped: Vec<EntityId>,
}

impl<G: Game> Default for Prediction<G> {
    fn default() -> Self {
        let (played, ghosts, offspring, idle, shown, shown_at, jumped) = Default::default();
        Self { played, ghosts, offspring, idle, shown, shown_at, jumped }
    }
}

impl<G: Game> Prediction<G> {
    pub fn on_view(&mut self, view: &View<G>, last: Option<&View<G>>) {
        let answered = self.ghosts.iter().take_while(|(turn, _)| *turn <= view.last_input).count();
        let ghosts = self.ghosts.drain(..answered).map(|(_, id)| Some(id)).chain(repeat(None));
        self.offspring.extend(view.births.iter().copied().zip(ghosts));
        self.offspring.drain(..self.offspring.len().saturating_sub(MAX_OFFSPRING));
        self.jumped.extend(
            self.shown.keys().filter(|&&id| last.is_some_and(|last| view.has_jumped(id, last))),
        );
        if let Some(last) = last.filter(|last| last.tick < view.tick) {
            self.idle = self.find_idle(view, last);
        }
    }

    /// Views don't say who sleeps, and a bomb that thinks too early goes off. So a spawn counts as
    /// asleep if it hasn't changed, or was predicted to fall asleep in a turn that `view` answers.
    fn find_idle(&self, view: &View<G>, last: &View<G>) -> Vec<EntityId> {
        let foreseen = self.played.iter().flat_map(|played| &played.coming).flat_map(|c| &c.1.naps);
        let answered = last.last_input.saturating_add(1)..=view.last_input;
        let dozed: Vec<_> = foreseen.filter(|nap| answered.contains(&nap.0)).map(|n| n.1).collect();
        let is_idle = |&&(id, ghost): &&(EntityId, Option<EntityId>)| {
            let is_unchanged =
                view.get(id).zip(last.get(id)).is_some_and(|(new, old)| new.same(old, Lens::ALL));
            let has_dozed = dozed.iter().any(|&dozer| dozer == id || Some(dozer) == ghost);
            (is_unchanged || has_dozed) && !view.is_own(id)
        };
        self.offspring.iter().filter(is_idle).map(|&(id, _)| id).collect()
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
                let mut past = Rehearsal::new(
                    (view.space, rules, view.seed, TickNo(view.tick)),
                    view.entities(),
                    cast,
                );
                self.idle.iter().for_each(|&id| past.lull(id));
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
