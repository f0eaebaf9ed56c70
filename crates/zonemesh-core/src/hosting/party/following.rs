//! Which owner a node follows, and whether it stands by for it.
//!
//! Invariant: a node leaves an owner only when it has lost it or been handed over. It goes at
//! once to an owner whose history has all its confirmed ticks, and to any other only after a
//! long wait; so a machine that wakes with an old world draws nobody away.

use super::Party;
use super::card::{Court, Stance};
use super::takeover::Watch;
use crate::Time;
use crate::planted::Bug;
use crate::time::ms;
use crate::world::{Game, NodeId, tick_period};
use crate::zone::{Lineage, Reign};
use std::cmp::Reverse;
use std::time::Duration;

/// A frame that is this late, beyond the link's jitter, may never come.
const LATE: Duration = ms(20);
/// After this much silence a node says that it has no owner.
const CUT_OFF: Duration = ms(1000);
/// After this much it gives up its world for any other.
const GIVE_UP: Duration = ms(8000);
const PROBE: Duration = ms(40);

pub(super) struct Following {
    pub owner: NodeId,
    pub reign: Reign,
    /// The last sign of life that came straight from the owner.
    pub heard: Time,
    /// When the owner was found to have given up the reign.
    pub deposed_at: Option<Time>,
    /// When the owner's card was first seen not to list this node.
    unlisted_since: Option<Time>,
    pub watch: Watch,
    /// When silence calls for a review, and how long after a sign of life that is.
    pub alarm: Time,
    pub patience: Duration,
}

impl Following {
    pub fn new(now: Time, owner: NodeId, reign: Reign) -> Self {
        let (watch, alarm, patience) = (Watch::default(), Time::NEVER, CUT_OFF);
        Self {
            owner,
            reign,
            heard: now,
            deposed_at: None,
            unlisted_since: None,
            watch,
            alarm,
            patience,
        }
    }

    pub fn on_sign(&mut self, at: Time) {
        if at > self.heard {
            self.heard = at;
            self.alarm = at + self.patience;
        }
    }

    pub fn is_cut_off(&self, now: Time) -> bool {
        now - self.heard > CUT_OFF
    }

    /// What this node can tell a standby about the owner.
    pub fn testimony(&self, now: Time) -> Option<u16> {
        u16::try_from((now - self.heard).as_millis()).ok().filter(|_| self.deposed_at.is_none())
    }
}

impl<G: Game> Party<G> {
    /// The owner's own account of the reign that this node follows.
    pub(super) fn followed_court(&self) -> Option<&Court> {
        let following = self.following.as_ref()?;
        let court = self.peers.get(following.owner)?.court()?;
        (court.lineage.reign() == following.reign).then_some(court)
    }

    pub(super) fn review_following(&mut self, now: Time) {
        if self.watch_owner(now) {
            return self.review_standing_by(now);
        }
        if let Some((owner, lineage)) = self.choose_owner(now) {
            return self.follow(now, owner, lineage);
        }
        let owners = self.peers.iter().filter(|(_, peer)| peer.court().is_some());
        let recent =
            owners.filter(|(_, peer)| now - peer.heard < 2 * CUT_OFF).map(|(node, _)| node);
        for node in recent.collect::<Vec<_>>() {
            self.peers.probe(now, node, PROBE);
        }
    }

    /// Returns whether the owner is there.
    fn watch_owner(&mut self, now: Time) -> bool {
        let reigns = self.followed_court().is_some();
        let Some(following) = &mut self.following else { return false };
        let peer = self.peers.get(following.owner);
        following.patience =
            tick_period::<G>() + LATE + peer.map_or(ms(0), |peer| peer.rtt.jitter());
        match peer.and_then(|peer| Some((peer, peer.card()?))) {
            Some((peer, _)) if reigns => following.on_sign(peer.answered),
            Some((_, card)) => {
                following.deposed_at.get_or_insert(now);
                self.search.world_ended |=
                    card.stance == Stance::Gone { ended: Some(following.reign) };
            }
            None => {}
        }
        let overdue_at = following.heard + following.patience;
        let is_there = following.deposed_at.is_none() && now < overdue_at;
        following.alarm = if is_there { overdue_at } else { Time::NEVER };
        is_there
    }

    fn choose_owner(&self, now: Time) -> Option<(NodeId, Lineage)> {
        let following = self.following.as_ref();
        let lost_at = following.map_or(Time::LONG_AGO, |following| following.heard);
        let owners = self.peers.live(now).filter(|(_, peer, _)| peer.heard >= lost_at);
        let owners = owners.filter_map(|(node, peer, card)| Some((node, peer, card.court()?)));
        let owners =
            owners.filter(|(.., court)| following.is_none_or(|f| f.reign != court.lineage.reign()));

        let claim = self.claim();
        let copy = self.copy().filter(|_| claim.is_some_and(|claim| !claim.last_resort));
        let marks = [self.player.mark(), copy.map(|copy| copy.safe_from())];
        let continues =
            |court: &Court| marks.iter().flatten().all(|&mark| court.lineage.includes(mark));
        let heir = self.heir();
        let given_up = claim.is_none() && (self.is_fresh() || self.has_given_up(now));
        let will_do = |court| {
            given_up
                || (claim.is_none() && self.may_fall_back_to(now, court))
                || Bug::FollowStaleOwner.is_planted()
        };

        let owners = owners.filter(|&(node, peer, court)| {
            Some(node) == heir || !self.is_wary_of(now, peer, court)
        });
        let ranked =
            owners.map(|(node, _, court)| ((Some(node) == heir, continues(court)), node, court));
        ranked
            .filter(|&((is_heir, continues), _, court)| is_heir || continues || will_do(court))
            .max_by_key(|&(right, node, court)| {
                (right, court.players, court.lineage.reign().epoch, Reverse(node))
            })
            .map(|(_, node, court)| (node, court.lineage.clone()))
    }

    /// Whether this node has waited so long for its world that any other will do.
    pub(super) fn has_given_up(&self, now: Time) -> bool {
        self.following
            .as_ref()
            .is_none_or(|following| now - following.heard.max(self.awake_since) > GIVE_UP)
    }

    /// The owner that this node's own has handed its players to, after losing a merge.
    pub(super) fn heir(&self) -> Option<NodeId> {
        let following = self.following.as_ref()?;
        let card = self.peers.get(following.owner)?.card()?;
        match &card.stance {
            Stance::Following { owner, .. } if card.yielded == Some(following.reign) => {
                Some(owner.node)
            }
            _ => None,
        }
    }

    pub(super) fn follow(&mut self, now: Time, owner: NodeId, lineage: Lineage) {
        self.following = Some(Following::new(now, owner, lineage.reign()));
        self.search.world_ended = false;
        self.standby.stand_down();
        if self.departure.is_none() {
            self.player.follow(now, owner, lineage);
        }
        self.review_standing_by(now);
    }

    /// Takes the owner's log while its card asks for that.
    fn review_standing_by(&mut self, now: Time) {
        let me = self.me.node;
        let listing = self
            .followed_court()
            .filter(|court| court.backers.iter().any(|b| b.contact.node == me));
        let lineage = listing.map(|court| court.lineage.clone());
        let Some(following) = &mut self.following else { return };
        if let Some(lineage) = lineage {
            following.unlisted_since = None;
            return self.standby.stand_by(now, following.owner, &lineage);
        }
        self.standby.stand_down();
        // An owner that has gone deaf strikes everyone off, and then the copy is needed. So it is
        // kept until the owner has answered something that was said after the news came.
        let since = *following.unlisted_since.get_or_insert(now);
        let owner = following.owner;
        if self.peers.get(owner).is_some_and(|peer| peer.echoed >= since) {
            let copy = self.standby.copy.take().filter(|_| self.departure.is_some());
            self.keepsake = copy.map(|copy| copy.snapshot()).or(self.keepsake.take());
        } else if self.standby.copy.is_some() {
            self.peers.probe(now, owner, PROBE);
        }
    }
}
