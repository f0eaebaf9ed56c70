//! What must hold of players: whom they follow (guarantee 5), and what they see.

use super::history::Ran;
use super::{CONFIRMED_IS_SAFE, Checked, Checker, EXACT_COPIES, NO_ROLLBACK};
use std::time::Duration;
use zonemesh_core::codec::Lens;
use zonemesh_core::hosting::party::Party;
use zonemesh_core::stream::View;
use zonemesh_core::world::TickNo;
use zonemesh_core::zone::{Mark, Reign};
use zonemesh_core::{Game, Replicated, Time};

/// A player gives up its confirmed ticks unasked only after this long without its owner.
const GIVES_UP_AFTER: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub(super) struct Watched {
    follows: Option<Reign>,
    /// The reign and time of its last view.
    viewed: Option<(Reign, Time)>,
    confirmed: Option<Mark>,
    resets: u32,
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
        record.at(seen.tick).map_or(Ok(()), |ran| check_view(view, ran, record.view_radius))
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
        match watched.confirmed {
            Some(mark) if silence < GIVES_UP_AFTER && !self.history.includes(joined, mark) => {
                Err((
                    NO_ROLLBACK,
                    format!(
                        "went to an owner without confirmed tick {} after {silence:?}",
                        mark.tick.0
                    ),
                ))
            }
            _ => Ok(()),
        }
    }
}

/// A view holds nothing that differs from the tick that it shows, and all that is in range.
fn check_view<G: Game>(view: &View<G>, ran: &Ran<G>, radius: f32) -> Checked {
    let wrong = |what: &str, id| {
        Err((EXACT_COPIES, format!("{what} entity {id} in its view of tick {}", ran.tick.0)))
    };
    for (id, entity) in view.entities() {
        let lens = if Some(id) == view.me() { Lens::ALL } else { Lens::PUBLIC };
        if !ran.entity(id).is_some_and(|truth| truth.same(entity, lens)) {
            return wrong("has a false", id);
        }
    }
    if view.entities().len() == ran.entities.len() {
        return Ok(());
    }
    let eye = view.me().and_then(|me| ran.entity(me)?.position());
    let in_range = |entity: &G::Entity| {
        entity.position().is_none_or(|at| eye.is_some_and(|eye| at.distance(eye) <= radius))
    };
    let missing =
        ran.entities.iter().find(|(id, entity)| in_range(entity) && view.get(*id).is_none());
    missing.map_or(Ok(()), |(id, _)| wrong("lacks", *id))
}
