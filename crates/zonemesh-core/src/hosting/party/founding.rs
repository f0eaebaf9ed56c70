//! When a node that has found no world opens one, and when it gives up looking.
//!
//! Of the nodes that are looking together, only one opens a world: the one whose save is furthest
//! on, or else the fittest. Should two do so all
//! the same, a merge leaves one.

use super::card::Stance;
use super::resumption::EPOCH_STEP;
use super::{Entry, Failure, MAX_PLAYERS, Notice, Party, Phase};
use crate::Time;
use crate::codec::short_hash;
use crate::time::ms;
use crate::world::{Epoch, Game};
use crate::zone::Owner;
use std::time::Duration;

/// Long enough for five beacons, and for an owner's to be heard.
const SEARCH_FOR: Duration = ms(700);
/// A neighbour that was heard gets this long to show its card.
const INTRODUCTION: Duration = ms(1500);
/// A node that may only join fails if nobody has answered by then.
const JOIN_WITHIN: Duration = ms(8000);

pub(super) struct Search {
    entry: Entry,
    pub started: Time,
    /// Some member has answered.
    answered: bool,
    /// Some node has rejected this one's secret.
    pub denied: bool,
    /// The last owner left, and said that nobody has the world.
    pub world_ended: bool,
}

impl Search {
    pub fn new(now: Time, entry: Entry) -> Self {
        Self { entry, started: now, answered: false, denied: false, world_ended: false }
    }

    pub fn must_join(&self) -> bool {
        matches!(self.entry, Entry::Join(_))
    }

    pub fn has_searched(&self, now: Time) -> bool {
        match self.entry {
            Entry::Open => true,
            Entry::FindOrOpen => now - self.started >= SEARCH_FOR,
            Entry::Join(_) => self.answered && now - self.started >= SEARCH_FOR,
        }
    }
}

impl<G: Game> Party<G> {
    /// Whether this node has no world to wait for. One that has never opens another: if it were
    /// only cut off, the empty world could win the merge.
    pub(super) fn is_fresh(&self) -> bool {
        self.player.mark().is_none() || self.search.world_ended
    }

    pub(super) fn review_founding(&mut self, now: Time) {
        self.search.answered |= self.peers.live(now).next().is_some();
        if let Some(failure) = self.search_failure(now) {
            return self.end(Phase::Failed(failure));
        }
        let has_owner =
            self.following.as_ref().is_some_and(|f| f.deposed_at.is_none() && !f.is_cut_off(now));
        let can_host = self.weight > 0 && self.departure.is_none();
        if self.throne.is_some()
            || has_owner
            || !can_host
            || !self.is_fresh()
            || self.claim().is_some()
        {
            return;
        }
        if self.is_first_to_open(now) {
            let known = self.peers.live(now).filter_map(|(.., card)| match card.stance {
                Stance::Seeking { epoch, .. } => Some(epoch.0),
                _ => None,
            });
            let epoch = Epoch(known.fold(self.status.epoch, u32::max).saturating_add(1));
            self.open_world(now, epoch);
        }
    }

    fn open_world(&mut self, now: Time, epoch: Epoch) {
        let (random, other_party_nearby) = (self.draw(), self.neighbourhood.heard_other_party());
        let Some(saved) = self.saved.take() else {
            return match Owner::found(now, (self.setup.clone(), epoch), random, MAX_PLAYERS) {
                Ok(owner) => {
                    self.notices.push_back(Notice::Opened { other_party_nearby });
                    self.enthrone(now, owner);
                }
                Err(fault) => self.end(Phase::Failed(Failure::Fault(fault))),
            };
        };
        let epoch = epoch.max(Epoch(saved.lineage.reign().epoch.0.saturating_add(EPOCH_STEP)));
        self.notices.push_back(Notice::Resumed { tick: saved.tick() });
        let owner = Owner::restore(now, saved, (epoch, short_hash(random.into())), MAX_PLAYERS);
        self.enthrone(now, owner);
        self.throne.iter_mut().for_each(|throne| throne.is_resumed = true);
    }

    fn is_first_to_open(&self, now: Time) -> bool {
        let own_save = self.saved.as_ref().map_or(0, |saved| saved.tick());
        let mine = (own_save, self.peers.own_card().fitness(self.me.node));
        let mut searched = self.search.has_searched(now);
        for (node, _, card) in self.peers.live(now) {
            match card.stance {
                // A player who waits for its world shows that there is one, whose host may only be slow.
                Stance::Seeking { fresh, searched: done, saved, .. }
                    if card.claim.is_none() && (fresh || done) =>
                {
                    if fresh && card.can_host() && (saved, card.fitness(node)) > mine {
                        return false;
                    }
                    searched |= fresh && done;
                }
                _ => return false,
            }
        }
        let is_unknown = |node| {
            let peer = self.peers.get(node);
            peer.is_none_or(|p| p.card().is_none() && !p.is_foreign())
        };
        let mut neighbours = self.tried_neighbours().into_iter();
        searched
            && !neighbours
                .any(|(contact, _, since)| now - since < INTRODUCTION && is_unknown(contact.node))
    }

    fn search_failure(&self, now: Time) -> Option<Failure> {
        let Search { entry: Entry::Join(members), started, answered: false, denied, .. } =
            &self.search
        else {
            return None;
        };
        let is_foreign = |node| self.peers.get(node).is_some_and(|p| p.is_foreign());
        let timed_out = now - (*started).max(self.awake_since) > JOIN_WITHIN;
        if *denied
            && (timed_out || members.iter().all(|member| is_foreign(member.node)))
            && !members.is_empty()
        {
            Some(Failure::StaleTicket)
        } else if members.is_empty() {
            timed_out.then_some(Failure::WrongCode {
                other_party_nearby: self.neighbourhood.heard_other_party(),
            })
        } else {
            timed_out.then_some(Failure::Unreachable)
        }
    }
}
