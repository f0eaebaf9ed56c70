//! How a node starts and stops being the owner, and how it leaves a party.
//!
//! An owner hands over by halting, waiting until its first standby holds the last tick, and
//! then no longer showing itself as the owner. That standby takes over at once. A host that
//! quits first waits to be replaced, so the world survives all its hosts quitting together.

use super::card::Card;
use super::chart::Charting;
use super::following::Following;
use super::merge::Contest;
use super::placement::Placement;
use super::resumption::Probation;
use super::{Party, Phase};
use crate::Time;
use crate::time::ms;
use crate::world::{Game, TickNo, tick_period};
use crate::zone::{Owner, Reign};
use std::time::Duration;

/// An owner hands over to a standby whose merit has been this much higher for this long.
const MUCH_FITTER: i16 = 20;
const FITTER_FOR: Duration = ms(2000);
/// How long a host that quits waits for a successor, and a halted owner for the last
/// acknowledgement beyond two round trips.
const FIND_SUCCESSOR: Duration = ms(2000);
const LAST_ACK: Duration = ms(25);
/// How long a node that has gone waits for the others to learn it.
const FAREWELL: Duration = ms(400);
const HURRY: Duration = ms(2);

/// A standby that has acknowledged nothing for this long is no heir.
pub(super) fn prompt<G: Game>() -> Duration {
    tick_period::<G>() * 3 / 2
}

/// The state of a node while it is the owner.
pub(super) struct Throne<G: Game> {
    pub owner: Owner<G>,
    pub since: Time,
    pub is_resumed: bool,
    /// It was opened because another had ended, which that one's other players may do too.
    pub is_sequel: bool,
    pub probation: Option<Probation>,
    pub charting: Charting,
    pub placement: Placement,
    pub contest: Option<Contest>,
    /// When a standby became much fitter.
    outdone_at: Option<Time>,
    /// The tick before the one in which this node's own player leaves.
    leaves_after: Option<TickNo>,
    halted_at: Option<Time>,
    retry_at: Time,
}

pub(super) struct Departure {
    began: Time,
    outcome: Phase,
    /// When the node stopped having any part in the world.
    gone_at: Option<Time>,
    /// The reign that ended with no successor.
    pub ended: Option<Reign>,
}

impl<G: Game> Party<G> {
    pub(super) fn depart(&mut self, now: Time, outcome: Phase) {
        self.departure.get_or_insert(Departure { began: now, outcome, gone_at: None, ended: None });
        self.player.unfollow();
        self.next_review = now;
    }

    pub(super) fn has_departed(&self) -> bool {
        self.departure.as_ref().is_some_and(|departure| departure.gone_at.is_some())
    }

    pub(super) fn enthrone(&mut self, now: Time, mut owner: Owner<G>) {
        owner.me = Some(self.me.node);
        if self.departure.is_none() {
            self.player.follow(now, self.me.node, owner.lineage().clone());
        }
        self.standby.stand_down();
        (self.following, self.standby.copy) = (None, None);
        let (placement, contest, outdone_at, leaves_after, halted_at, retry_at) =
            Default::default();
        self.throne = Some(Throne {
            owner,
            since: now,
            is_resumed: false,
            is_sequel: std::mem::take(&mut self.search.world_ended),
            probation: None,
            charting: Charting::default(),
            placement,
            contest,
            outdone_at,
            leaves_after,
            halted_at,
            retry_at,
        });
    }

    /// Stops being the owner and keeps the world as a copy. Returns the reign that has ended.
    pub(super) fn step_down(&mut self, now: Time) -> Option<Reign> {
        let copy = self.throne.take()?.owner.step_down(now, self.me.node);
        let reign = copy.lineage().reign();
        self.standby.copy = Some(copy);
        self.player.unfollow();
        let following = self.following.insert(Following::new(now, self.me.node, reign));
        following.deposed_at = Some(now);
        Some(reign)
    }

    pub(super) fn review_resignation(&mut self, now: Time) {
        let wants_out = self.wants_to_hand_over(now);
        let Some(throne) = &mut self.throne else { return };
        let owner = &mut throne.owner;
        if wants_out && throne.halted_at.is_none() && now >= throne.retry_at {
            (owner.halted, throne.halted_at) = (true, Some(now));
        }
        let (tick, heir) = (owner.world().tick(), owner.standbys.heir());
        let is_last_chance =
            self.departure.as_ref().is_some_and(|d| now - d.began > FIND_SUCCESSOR);
        let overdue = |at: Time| {
            now - at > LAST_ACK + heir.map_or(Duration::ZERO, |heir| 2 * heir.round_trip())
        };
        match throne.halted_at {
            Some(at)
                if heir.is_none_or(|heir| heir.holds(tick)) || (overdue(at) && is_last_chance) =>
            {
                let world_ended = owner.listed().next().is_none();
                let ended = self.step_down(now).filter(|_| world_ended);
                if let Some(departure) = &mut self.departure {
                    (departure.gone_at, departure.ended) = (Some(now), ended);
                }
                return;
            }
            // The heir may have just died. Play goes on until that is clear.
            Some(at) if overdue(at) => {
                (owner.halted, throne.halted_at, throne.retry_at) =
                    (false, None, now + prompt::<G>())
            }
            _ => {}
        }
        if throne.halted_at.is_some() || self.departure.is_some() {
            self.review_within(now, HURRY);
        }
    }

    fn wants_to_hand_over(&mut self, now: Time) -> bool {
        let Some(throne) = &mut self.throne else { return false };
        let tick = throne.owner.world().tick();
        let heir = throne.owner.standbys.heir().filter(|heir| heir.is_prompt(now, prompt::<G>()));
        let card = heir.and_then(|heir| self.peers.get(heir.node)?.live_card(now));
        let heir_merit = card.filter(|card| card.can_host()).map(Card::merit);

        let Some(departure) = &self.departure else {
            let outdone = heir_merit.is_some_and(|merit| {
                self.weight == 0 || merit >= self.peers.own_card().merit() + MUCH_FITTER
            });
            throne.outdone_at = outdone.then(|| throne.outdone_at.unwrap_or(now));
            let steady =
                throne.outdone_at.is_some_and(|at| self.weight == 0 || now - at >= FITTER_FOR);
            return steady && throne.contest.is_none() && throne.probation.is_none();
        };
        // The leave hook runs here, in one more tick, and reaches the successor with that tick.
        let leaves_after = *throne.leaves_after.get_or_insert_with(|| {
            throne.owner.remove_player(self.me.node);
            tick
        });
        let hopeless = self.peers.live(now).all(|(.., card)| !card.can_host());
        tick > leaves_after
            && (heir_merit.is_some() || hopeless || now - departure.began > FIND_SUCCESSOR)
    }

    pub(super) fn review_departure(&mut self, now: Time) {
        let Some(departure) = &self.departure else { return };
        let following = self.following.as_ref().filter(|following| !following.is_cut_off(now));
        let owner = following.and_then(|following| self.peers.get(following.owner));
        let told = self.peers.own_card().leaving
            && owner.is_none_or(|owner| self.peers.has_seen_card(owner));
        let hopeless = self.peers.live(now).all(|(.., card)| !card.can_host());
        let relieved = told && (self.claim().is_none() || hopeless);
        let gone_at = match departure.gone_at {
            None if self.throne.is_none()
                && (relieved || now - departure.began > FIND_SUCCESSOR) =>
            {
                Some(now)
            }
            gone_at => gone_at,
        };
        let all_know = self.peers.live(now).all(|(_, peer, _)| self.peers.has_seen_card(peer));
        if gone_at.is_some_and(|at| now > at && (all_know || now - at > FAREWELL)) {
            self.end(departure.outcome.clone());
        }
        self.departure.iter_mut().for_each(|departure| departure.gone_at = gone_at);
        self.review_within(now, HURRY);
    }
}
