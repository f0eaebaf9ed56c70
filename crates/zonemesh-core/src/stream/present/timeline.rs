//! Plays views back at an even pace, just late enough that the next has nearly always arrived.
//!
//! It never runs past the newest view. So whatever is on a screen did happen, and the owner can
//! work out exactly what that was.

use crate::Time;
use crate::stream::View;
use crate::world::Game;
use std::collections::VecDeque;
use std::sync::Arc;

/// The delay is set by the arrivals of this many seconds, so that this share were in time.
const HISTORY_S: usize = 3;
const IN_TIME: f64 = 0.97;
/// The most delay that is added for late views, in seconds.
const MAX_CUSHION_S: f64 = 0.3;
/// Playback runs up to this share fast or slow to reach its place, or jumps if that is this many
/// seconds away.
const MAX_SLEW: f64 = 0.15;
const JUMP_S: f64 = 0.5;
const MAX_VIEWS: usize = 128;

type Between<G> = (f64, Arc<View<G>>, Arc<View<G>>);

pub(super) struct Timeline<G: Game> {
    views: VecDeque<Arc<View<G>>>,
    /// For each recent view, the time at which it came less the time of its tick, in ticks.
    lateness: VecDeque<f64>,
    offset: f64,
    /// The moment that was last shown, in ticks, and when.
    shown: Option<(f64, f64)>,
}

impl<G: Game> Default for Timeline<G> {
    fn default() -> Self {
        Self { views: VecDeque::new(), lateness: VecDeque::new(), offset: 0.0, shown: None }
    }
}

impl<G: Game> Timeline<G> {
    const HZ: f64 = G::TICK_HZ as f64;

    fn ticks(time: Time) -> f64 {
        (time - Time::START).as_secs_f64() * Self::HZ
    }

    pub fn newest(&self) -> Option<&Arc<View<G>>> {
        self.views.back()
    }

    pub fn push(&mut self, at: Time, view: Arc<View<G>>) {
        let lateness = Self::ticks(at) - view.tick as f64;
        // A new owner, or one that stalled, ticks at other times.
        if self.newest().is_some_and(|last| last.epoch != view.epoch)
            || (lateness - self.offset).abs() > Self::HZ
        {
            self.lateness.clear();
        }
        self.views.retain(|old| old.tick < view.tick);
        self.views.drain(..self.views.len().saturating_sub(MAX_VIEWS));
        self.views.push_back(view);
        self.lateness.push_front(lateness);
        self.lateness.truncate(HISTORY_S * G::TICK_HZ as usize);

        let mut sorted = Vec::from(self.lateness.clone());
        sorted.sort_by(f64::total_cmp);
        let in_time = sorted[((sorted.len() - 1) as f64 * IN_TIME).round() as usize];
        self.offset = in_time.min(sorted[0] + MAX_CUSHION_S * Self::HZ) + 0.002 * Self::HZ;
    }

    /// The moment to show, and the views on either side of it.
    pub fn advance(&mut self, now: Time) -> Option<Between<G>> {
        let (oldest, newest) = (self.views.front()?.tick as f64, self.newest()?.tick as f64);
        let now = Self::ticks(now);
        let target = now - self.offset - 1.0;
        let moment = match self.shown {
            Some((moment, at)) if (target - moment).abs() < JUMP_S * Self::HZ => {
                let (step, behind) = (now - at, target - (moment + now - at));
                moment + step + behind.clamp(-MAX_SLEW * step, MAX_SLEW * step)
            }
            _ => target,
        };
        let moment = moment.clamp(oldest, newest);
        self.shown = Some((moment, now));
        while self.views.get(1).is_some_and(|next| next.tick as f64 <= moment) {
            self.views.pop_front();
        }
        let before = self.views.front()?;
        Some((moment, before.clone(), self.views.get(1).unwrap_or(before).clone()))
    }
}
