//! What must hold of players: whom they follow (guarantee 5), and what they see.

use super::history::{Ran, Truth};
use super::{CONFIRMED_IS_SAFE, Checked, Checker, EXACT_COPIES, NO_ROLLBACK, RESUMES_AFTER};
use std::time::Duration;
use zonemesh_core::codec::Lens;
use zonemesh_core::hosting::Participant;
use zonemesh_core::hosting::party::Party;
use zonemesh_core::stream::View;
use zonemesh_core::world::{TickNo, Visibility};
use zonemesh_core::zone::{Mark, Reign};
use zonemesh_core::{Game, Replicated, Time};

/// A player gives up its confirmed ticks unasked only after this long without its owner.
const GIVES_UP_AFTER: Duration = Duration::from_secs(7);

#[derive(Default)]
pub(super) struct Watched {
    follows: Option<Reign>,
    /// The reign and time of its last view.
    viewed: Option<(Reign, Time)>,
    confirmed: Option<Mark>,
    resets: u32,
}

impl Watched {
    /// How long it has had no view.
    pub fn silence(&self, now: Time) -> Duration {
        now - self.viewed.map_or(Time::LONG_AGO, |(_, at)| at)
    }
}

impl<G: Game> Checker<G> {
    pub(super) fn check_player(
        &mut self,
        now: Time,
        number: usize,
        party: &Party<G>,
        view: Option<&View<G>>,
    ) -> Checked {
        let follows = party.followed().map(|(_, reign)| reign);
        let left = std::mem::replace(&mut self.seen[number].player.follows, follows);
        if let Some((left, joined)) = left.zip(follows).filter(|(left, joined)| left != joined) {
            self.check_switch(now, number, left, joined)?;
        }
        let Some((view, seen)) = view.zip(party.player().seen()) else { return Ok(()) };

        let watched = &mut self.seen[number].player;
        let was_reset = view.resets() != std::mem::replace(&mut watched.resets, view.resets());
        let confirmed = Mark { reign: seen.reign, tick: TickNo(view.confirmed()) };
        if let Some(old) = watched.confirmed.replace(confirmed).filter(|_| !was_reset)
            && (confirmed.tick < old.tick
                || seen.tick < old.tick
                || !self.history.includes(seen.reign, old))
        {
            return Err((
                CONFIRMED_IS_SAFE,
                format!("lost confirmed tick {}, and saw no reset", old.tick.0),
            ));
        }
        watched.viewed = Some((seen.reign, now));

        let Some(record) = self.history.get(seen.reign) else {
            return Err((EXACT_COPIES, "has a view from an owner that never was".into()));
        };
        let inherited = record.fork.is_some_and(|fork| confirmed.tick <= fork.tick);
        if confirmed.tick > record.confirmed && !inherited {
            return Err((
                CONFIRMED_IS_SAFE,
                format!("takes tick {} for confirmed too soon", confirmed.tick.0),
            ));
        }
        record.at(seen.tick).map_or(Ok(()), |ran| check_view(view, ran))
    }

    fn check_switch(&self, now: Time, number: usize, left: Reign, joined: Reign) -> Checked {
        let watched = &self.seen[number].player;
        let Some((_, viewed_at)) = watched.viewed.filter(|&(reign, _)| reign == left) else {
            return Ok(());
        };
        if self.history.get(left).is_none_or(|record| record.resigned) {
            return Ok(());
        }
        let silence = now - viewed_at;
        let still_reigns = self.seen.iter().any(|seen| seen.owns == self.history.place(left));
        if still_reigns && silence < Duration::from_secs(1) / G::TICK_HZ {
            return Err((
                NO_ROLLBACK,
                format!("left an owner that it had heard {silence:?} before"),
            ));
        }
        let is_resumed = self.history.get(joined).is_some_and(|record| record.is_resumed);
        let least_silence = if is_resumed { RESUMES_AFTER } else { GIVES_UP_AFTER };
        match watched.confirmed {
            Some(mark) if silence < least_silence && !self.history.includes(joined, mark) => Err((
                NO_ROLLBACK,
                format!(
                    "went to an owner without confirmed tick {} after {silence:?}",
                    mark.tick.0
                ),
            )),
            _ => Ok(()),
        }
    }
}

/// A complete view holds nothing that differs from its tick or is hidden, and all that is in range.
pub(super) fn check_view<G: Game>(view: &View<G>, ran: &Ran<G>) -> Checked {
    let wrong = |what: &str, id| {
        Err((EXACT_COPIES, format!("{what} entity {id} in its view of tick {}", ran.tick.0)))
    };
    if !view.is_complete() {
        return Ok(());
    }
    for (id, entity) in view.entities() {
        let lens = if Some(id) == view.me() { Lens::ALL } else { Lens::PUBLIC };
        match ran.entity(id).filter(|truth| truth.state.same(entity, lens)) {
            None => return wrong("has a false", id),
            Some(truth) if truth.visibility == Visibility::HIDDEN && !view.is_own(id) => {
                return wrong("has the hidden", id);
            }
            Some(_) => {}
        }
    }
    if view.entities().len() == ran.entities.len() {
        return Ok(());
    }
    let eye = view.eye().and_then(|eye| ran.entity(eye)?.state.position());
    let is_due = |truth: &Truth<G::Entity>| {
        let in_range =
            |at: zonemesh_core::Vec2| eye.is_some_and(|eye| at.distance(eye) <= truth.view_radius);
        truth.space == view.space()
            && truth.visibility.is_seen_near()
            && truth.state.position().is_none_or(in_range)
    };
    let missing = ran.entities.iter().find(|(id, truth)| is_due(truth) && view.get(*id).is_none());
    missing.map_or(Ok(()), |(id, _)| wrong("lacks", *id))
}
