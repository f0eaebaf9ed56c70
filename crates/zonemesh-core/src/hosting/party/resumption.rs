//! A part of a party that has lost the owner and every standby goes on from a checkpoint.
//!
//! That takes back some seconds of confirmed play, so it is the last resort: a server waits until
//! any standby would long have taken over, and its players count a reset. It may still be a
//! mistake, so it confirms nothing at first, and is undone if the hosts turn out to be alive.

use super::card::{Court, Stance};
use super::peer::Peer;
use super::{MAX_PLAYERS, Party};
use crate::Time;
use crate::codec::short_hash;
use crate::time::ms;
use crate::world::{Epoch, Game, TickNo, ticks_in};
use crate::zone::{Mark, Owner};
use std::time::Duration;

/// How long a server is without an owner before it resumes, and a player before it follows it.
const RESUME_AFTER: Duration = ms(3000);
/// A fitter server that does nothing is waited for this much longer.
const MAX_DEFERENCE: Duration = ms(2000);
/// A checkpoint that would take back more play than this is of no use.
const MAX_AGE: Duration = ms(30_000);
/// Past the epochs that the standbys, on the other side, may have taken.
pub(super) const EPOCH_STEP: u32 = 8;
/// A player whose link to a resumed world is newer than this may itself have just come back to the
/// network, and dials the hosts first.
const IN_TOUCH_FOR: Duration = ms(1500);
/// With [`RESUME_AFTER`], this gives the hosts as long as any player would wait for them.
const PROBATION: Duration = ms(5000);

/// The first seconds of a world from a checkpoint.
#[derive(Clone, Copy)]
pub(super) struct Probation {
    /// The newest confirmed tick that its owner knew of.
    lost: Mark,
    until: Time,
}

impl<G: Game> Party<G> {
    fn without_owner_for(&self, now: Time) -> Duration {
        let heard = self.following.as_ref().map_or(now, |following| following.heard);
        now - heard.max(self.awake_since)
    }

    fn is_recent(&self, tick: TickNo) -> bool {
        self.player.mark().is_some_and(|mark| mark.tick <= tick + ticks_in::<G>(MAX_AGE))
    }

    pub(super) fn holds_checkpoint(&self) -> bool {
        self.weight > 0
            && self.departure.is_none()
            && self.checkpoint().is_some_and(|copy| self.is_recent(copy.world().tick()))
    }

    /// Whether this player has waited long enough to follow a world from a checkpoint.
    pub(super) fn may_fall_back_to(&self, now: Time, court: &Court) -> bool {
        court.is_resumed
            && self.without_owner_for(now) >= RESUME_AFTER
            && court.lineage.fork().is_some_and(|fork| self.is_recent(fork.tick))
    }

    /// Whether a player that has a world to lose must not follow this owner yet.
    pub(super) fn is_wary_of(&self, now: Time, owner: &Peer, court: &Court) -> bool {
        court.is_resumed && !self.is_fresh() && now - owner.up_since < IN_TOUCH_FOR
    }

    /// Yields to an owner that has the ticks which the checkpoint lacked. It does so at first
    /// sight, before any bid or verdict, so the two never yield to each other.
    pub(super) fn review_probation(&mut self, now: Time) {
        let Some(throne) = &mut self.throne else { return };
        throne.probation.take_if(|probation| now >= probation.until);
        let Some(Probation { lost, .. }) = throne.probation else { return };
        let living = self.peers.live(now).find(|(_, peer, card)| {
            peer.heard > throne.since
                && card.court().is_some_and(|c| !c.is_resumed && c.lineage.includes(lost))
        });
        if let Some((owner, ..)) = living {
            self.yield_to(now, owner);
        }
    }

    pub(super) fn review_resumption(&mut self, now: Time) {
        let waited = self.without_owner_for(now);
        if waited < RESUME_AFTER || self.claim().is_some() || !self.holds_checkpoint() {
            return;
        }
        let mine = self.peers.own_card().fitness(self.me.node);
        let is_patient = waited < RESUME_AFTER + MAX_DEFERENCE;
        let others_lead = self.peers.live(now).any(|(node, _, card)| match card.stance {
            Stance::Seeking { .. } => {
                card.claim.is_some()
                    || (is_patient && card.holds_checkpoint && card.fitness(node) > mine)
            }
            _ => true,
        });
        if others_lead {
            return;
        }
        let Some(copy) = self.gateway.take_checkpoint() else { return };
        let known = self.status.epoch.max(copy.lineage().reign().epoch.0);
        let heir = (self.me.node, Epoch(known.saturating_add(EPOCH_STEP)));
        let random = short_hash(self.draw().into());
        let probation = self.player.mark().map(|lost| Probation { lost, until: now + PROBATION });
        self.enthrone(now, Owner::take_over(now, copy, heir, random, MAX_PLAYERS));
        if let Some(throne) = &mut self.throne {
            (throne.is_resumed, throne.probation) = (true, probation);
        }
    }
}
