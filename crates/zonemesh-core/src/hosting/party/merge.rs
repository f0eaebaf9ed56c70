//! Two owners meet, and one world stands: the one with more players, then more ticks, then the
//! owner with the lower key.
//!
//! Each owner counts the players who answer a roll call, and freezes that score. The one with
//! the higher key bids, and the other judges. An owner that has a bid open judges nothing, and a
//! verdict counts only for the open bid, so two owners never both yield to each other.

use super::Party;
use super::card::{Bid, Score};
use super::peer::Peer;
use crate::Time;
use crate::time::ms;
use crate::world::{Game, NodeId};
use std::time::Duration;

/// The roll call lasts this long, and two of the slowest player's round trips.
const ROLL_CALL: Duration = ms(200);
const MAX_ROLL_CALL: Duration = ms(1000);
const CALL_EVERY: Duration = ms(25);
/// A score that has settled nothing by then is counted again.
const SCORE_LIFE: Duration = ms(1200);
/// An owner that has answered this lately is a rival.
const RIVAL_LIFE: Duration = ms(1500);

/// How long a new owner with no standby listens for rivals before it confirms. One whose world
/// has already lost a merge knows that others are about, and may still have to dial them.
const TRIAL: Duration = ms(600);
const RETRIAL: Duration = ms(2000);

pub(super) enum Contest {
    Counting { since: Time },
    Frozen { since: Time, at: Time, number: u32, score: Score },
}

impl<G: Game> Party<G> {
    pub(super) fn review_merge(&mut self, now: Time) {
        let owners = self.peers.live(now).filter(|(.., card)| card.court().is_some());
        let rivals: Vec<NodeId> = owners
            .filter(|(_, peer, _)| now - peer.echoed < RIVAL_LIFE)
            .map(|(node, ..)| node)
            .collect();
        self.peers.iter_mut().for_each(|(_, peer)| peer.to_say.bid = None);
        let Some(throne) = &mut self.throne else { return };
        // One of the two worlds is about to be undone, so neither may promise anything.
        // Nor may a new owner that has no standby to vouch for it, before it could have heard a rival.
        let fork = throne.owner.lineage().fork();
        let has_lost = fork.is_some_and(|fork| self.yielded == Some(fork.reign));
        let is_untried = now - throne.since < if has_lost { RETRIAL } else { TRIAL }
            && !throne.owner.standbys.backers().iter().any(|b| b.is_ready());
        let is_in_doubt =
            (is_untried && (fork.is_some() || throne.is_sequel)) || throne.probation.is_some();
        throne.owner.standbys.withhold = !rivals.is_empty() || is_in_doubt;
        if rivals.is_empty() {
            throne.contest = None;
            return;
        }
        let contest = throne.contest.take().unwrap_or(Contest::Counting { since: now });
        rivals.iter().for_each(|&rival| self.peers.probe(now, rival, CALL_EVERY));
        self.review_within(now, CALL_EVERY);
        let next = match contest {
            Contest::Counting { since } => Some(self.call_roll(now, since)),
            Contest::Frozen { at, .. } if now - at > SCORE_LIFE => None,
            Contest::Frozen { since, number, score, .. } => {
                let answering =
                    |&rival: &NodeId| self.peers.get(rival).is_some_and(|p| p.echoed >= since);
                let rivals: Vec<_> = rivals.into_iter().filter(answering).collect();
                let settled = match rivals.first() {
                    Some(&judge) if judge < self.me.node => self.bid(now, judge, number, score),
                    _ => rivals.into_iter().any(|bidder| self.judge(now, bidder, score)),
                };
                (!settled).then_some(contest)
            }
        };
        self.throne.iter_mut().zip(next).for_each(|(throne, next)| throne.contest = Some(next));
    }

    fn call_roll(&mut self, now: Time, since: Time) -> Contest {
        let Some(owner) = self.owner() else { return Contest::Counting { since } };
        let (reign, ticks) = (owner.lineage().reign(), owner.world().tick());
        let seated: Vec<_> = owner.players().map(|(node, _)| node).collect();
        let peers = || seated.iter().filter_map(|&node| self.peers.get(node));
        let slowest = peers().map(|peer| peer.rtt.limit()).max().unwrap_or_default();
        let has_answered =
            |p: &Peer| p.echoed >= since && p.card().is_some_and(|c| c.follows(reign));
        let (answered, silent): (Vec<_>, Vec<_>) =
            seated.iter().partition(|&&node| self.peers.get(node).is_some_and(has_answered));
        let players = answered.len() as u16 + u16::from(self.departure.is_none());
        if self.awake_since > since {
            return Contest::Counting { since: now };
        }
        if now - since < (ROLL_CALL + 2 * slowest).min(MAX_ROLL_CALL) {
            silent.into_iter().for_each(|node| self.peers.probe(now, node, CALL_EVERY));
            return Contest::Counting { since };
        }
        self.draws += 1;
        Contest::Frozen {
            since,
            at: now,
            number: self.draws as u32,
            score: Score { players, ticks },
        }
    }

    /// Returns whether the bid has been lost.
    fn bid(&mut self, now: Time, judge: NodeId, number: u32, score: Score) -> bool {
        let Some(peer) = self.peers.get_mut(judge) else { return false };
        let lost = peer.said.beaten == Some(number);
        if lost {
            self.yield_to(now, judge);
        } else {
            peer.to_say.bid =
                peer.court().map(|court| Bid { number, against: court.lineage.reign(), score });
        }
        lost
    }

    /// Returns whether there was a bid to judge.
    fn judge(&mut self, now: Time, bidder: NodeId, score: Score) -> bool {
        let reign = self.owner().map(|owner| owner.lineage().reign());
        let Some(peer) = self.peers.get_mut(bidder) else { return false };
        let is_open =
            |bid: &Bid| Some(bid.against) == reign && peer.to_say.beaten != Some(bid.number);
        let Some(bid) = peer.said.bid.filter(is_open) else { return false };
        if score >= bid.score {
            (peer.to_say.beaten, peer.owes_reply) = (Some(bid.number), true);
        } else {
            self.yield_to(now, bidder);
        }
        true
    }

    pub(super) fn yield_to(&mut self, now: Time, winner: NodeId) {
        let lineage = self.peers.get(winner).and_then(|peer| Some(peer.court()?.lineage.clone()));
        if let Some(lineage) = lineage {
            self.yielded = self.step_down(now);
            self.follow(now, winner, lineage);
        }
    }
}
