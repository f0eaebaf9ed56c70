//! A standby's watch on the owner, and its decision to take over.
//!
//! Silence alone decides nothing. After two missed beats the standby asks the owner and some
//! witnesses, again and again, for as long as the link's round trip, jitter and past false
//! alarms call for. Only if none has heard the owner, and no standby with a stronger claim
//! answers, does it go on from its copy.

use super::card::Claim;
use super::{MAX_PLAYERS, Party};
use crate::Time;
use crate::codec::short_hash;
use crate::time::ms;
use crate::world::{Game, NodeId};
use crate::zone::{BEAT, Owner};
use std::time::Duration;

const SUSPECT: Duration = ms(BEAT.as_millis() as u64 * 2 - 5);
/// How long and how often the owner is asked, beyond a round trip.
const ASK_FOR: Duration = ms(35);
const ASK_EVERY: Duration = ms(10);
/// A standby with a stronger claim gets this much more to show itself.
const DEFERENCE: Duration = ms(50);
/// One that answers but does nothing is waited for this long, as is the winner of a merge.
const MAX_DEFERENCE: Duration = ms(1500);
const WITNESSES: usize = 2;
/// The round trip to the owner is measured this often, unless all that it and past false alarms
/// add to a takeover is below `QUICK`. Then more samples could gain next to nothing, and a link
/// that gets worse raises an alarm.
const MEASURE_EVERY: Duration = ms(200);
const QUICK: Duration = ms(8);
const MAX_CAUTION: Duration = ms(250);

pub(super) struct Watch {
    /// The last sign of life that came by way of a witness.
    witnessed: Time,
    asking_since: Option<Time>,
    /// Extra time, which grows with each false alarm and fades.
    caution: Duration,
    faded_at: Time,
}

impl Default for Watch {
    fn default() -> Self {
        let long_ago = Time::LONG_AGO;
        Self {
            witnessed: long_ago,
            asking_since: None,
            caution: Duration::ZERO,
            faded_at: long_ago,
        }
    }
}

impl Watch {
    fn all_clear(&mut self, now: Time) {
        if let Some(since) = self.asking_since.take() {
            self.caution = (self.caution + ms(5).max((now - since) / 2)).min(MAX_CAUTION);
        }
        if now - self.faded_at > ms(500) {
            (self.caution, self.faded_at) = (self.caution * 7 / 8, now);
        }
    }
}

impl<G: Game> Party<G> {
    /// This node's right to take over, if it has one.
    pub(super) fn claim(&self) -> Option<Claim> {
        let copy = self.copy().filter(|copy| copy.entitles(self.me.node))?;
        let reign = copy.lineage().reign();
        let (listed_since, rank) = (copy.listed_since(), copy.rank(self.me.node));
        Some(Claim { reign, listed_since, rank, last_resort: self.yielded == Some(reign) })
    }

    pub(super) fn review_takeover(&mut self, now: Time) {
        let Some(claim) = self.claim().filter(|_| !self.has_departed()) else { return };
        let Some((asking_since, wait)) = self.suspect_owner(now) else { return };
        self.ask_around(now);
        self.review_within(now, ASK_EVERY / 2);

        let asked_for = now - asking_since.max(self.awake_since);
        let patient = asked_for < MAX_DEFERENCE;
        let wait = wait + if claim.rank > 0 { DEFERENCE } else { Duration::ZERO };
        // The winner's own standbys must have their chance before a world that lost comes back.
        let wait = if claim.last_resort { wait.max(MAX_DEFERENCE) } else { wait };
        if asked_for >= wait
            && !(patient && (self.heir().is_some() || self.is_outranked(now, &claim)))
        {
            self.take_over(now);
        }
    }

    /// If the owner may be dead: since when it has been asked, and how long to go on asking.
    fn suspect_owner(&mut self, now: Time) -> Option<(Time, Duration)> {
        let following = self.following.as_mut()?;
        let rtt = self.peers.get(following.owner).map(|peer| peer.rtt).unwrap_or_default();
        let watch = &mut following.watch;
        if rtt.limit() + watch.caution >= QUICK {
            self.peers.probe(now, following.owner, MEASURE_EVERY);
        }
        if let Some(deposed_at) = following.deposed_at {
            return Some((deposed_at, Duration::ZERO));
        }
        let witnesses = self.peers.live(now).filter(|(.., card)| card.follows(following.reign));
        for (_, witness, _) in witnesses {
            // The same last beat, heard by another, is no news.
            let known = following.heard.max(watch.witnessed) + BEAT / 2 + witness.rtt.jitter();
            if witness.witnessed > known {
                watch.witnessed = witness.witnessed;
            }
        }
        let last_sign = following.heard.max(watch.witnessed);
        following.patience = following.patience.min(SUSPECT + rtt.jitter() / 2);
        let suspect_at = last_sign + following.patience;
        if now < suspect_at || watch.asking_since.is_some_and(|since| last_sign > since) {
            watch.all_clear(now);
        }
        if now < suspect_at {
            following.alarm = suspect_at;
            return None;
        }
        // Until the log flows there are no beats, and answers to questions are the only signs.
        let settling = if self.standby.is_loaded() { Duration::ZERO } else { 2 * DEFERENCE };
        Some((
            *watch.asking_since.get_or_insert(now),
            ASK_FOR + rtt.limit() + watch.caution + settling,
        ))
    }

    fn ask_around(&mut self, now: Time) {
        let Some(following) = &self.following else { return };
        let players = self
            .peers
            .live(now)
            .filter(|(.., card)| card.follows(following.reign) && card.claim.is_none());
        let mut asked: Vec<NodeId> = players.map(|(node, ..)| node).take(WITNESSES).collect();
        asked.extend(
            self.copy().into_iter().flat_map(|copy| copy.holders()).chain([following.owner]),
        );
        asked.into_iter().for_each(|node| self.peers.probe(now, node, ASK_EVERY));
    }

    /// Whether a node that answers has a stronger claim to the same world.
    fn is_outranked(&self, now: Time, mine: &Claim) -> bool {
        let caution = self.following.as_ref().map_or(Duration::ZERO, |f| f.watch.caution);
        self.peers.live(now).any(|(node, peer, card)| {
            let shares_history = |theirs: &Claim| {
                theirs.reign == mine.reign
                    || self.copy().is_some_and(|c| c.holders().any(|h| h == node))
            };
            card.claim.is_some_and(|theirs| {
                shares_history(&theirs) && theirs.strength(node) > mine.strength(self.me.node)
            }) && now - peer.answered < ASK_FOR + DEFERENCE + peer.rtt.limit() + caution
        })
    }

    fn take_over(&mut self, now: Time) {
        let Some(copy) = self.standby.copy.take() else { return };
        let random = short_hash(self.draw().into());
        let heir = (self.me.node, copy.next_epoch(self.me.node));
        self.enthrone(now, Owner::take_over(now, copy, heir, random, MAX_PLAYERS));
    }
}
