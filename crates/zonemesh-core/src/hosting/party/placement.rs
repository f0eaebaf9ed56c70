//! The owner's choice of standbys: the two fittest players, by merit, then degree, then key.
//!
//! A standby that is passed over stays until its replacement is listed, so the number of copies
//! never dips.

use super::Party;
use super::card::Fitness;
use super::resignation::prompt;
use crate::Time;
use crate::time::ms;
use crate::world::{Game, NodeId};
use std::cmp::Reverse;
use std::time::Duration;

const STANDBYS: usize = 2;
/// A player must have been heard this lately to be asked.
const PRESENT: Duration = ms(500);
/// A healthy standby is replaced only by a player who has been fitter for this long.
const STEADY: Duration = ms(500);
/// A node that was struck off isn't asked again for this long.
const SHUN: Duration = ms(1500);

#[derive(Default)]
pub(super) struct Placement {
    /// The players who should stand by, fittest first, and since when that has been so.
    pub chosen: Vec<NodeId>,
    pub chosen_at: Time,
}

impl<G: Game> Party<G> {
    pub(super) fn review_placement(&mut self, now: Time) {
        let Some(throne) = &mut self.throne else { return };
        let (owner, peers) = (&mut throne.owner, &mut self.peers);
        let tick = owner.world().tick();
        for node in owner.standbys.take_struck() {
            peers.get_mut(node).into_iter().for_each(|peer| peer.shunned_until = now + SHUN);
        }
        for (node, peer) in
            peers.iter().filter(|(_, peer)| peer.card().is_some_and(|card| card.leaving))
        {
            if owner
                .world()
                .seats()
                .any(|seat| seat.player == node && Some(seat.session) == peer.session)
            {
                owner.remove_player(node);
            }
            if peer.is_gone() {
                owner.standbys.dismiss(node, tick);
            }
        }

        let fitness = |node| -> Option<Fitness> {
            let peer = peers.get(node).filter(|peer| now >= peer.shunned_until)?;
            peer.live_card(now).filter(|card| card.can_host()).map(|card| card.fitness(node))
        };
        let is_ready =
            |node| owner.standbys.backers().iter().any(|b| b.node == node && b.is_ready());
        let present =
            owner.players().filter(|&(node, heard)| now - heard < PRESENT || is_ready(node));
        let mut ranked: Vec<_> = present.filter_map(|(node, _)| fitness(node)).collect();
        ranked.sort_unstable_by_key(|&fitness| Reverse(fitness));
        let chosen: Vec<_> =
            ranked.iter().take(STANDBYS).map(|&(.., Reverse(node))| node).collect();
        let placement = &mut throne.placement;
        if chosen != placement.chosen {
            *placement = Placement { chosen, chosen_at: now };
        }

        let backers = owner.standbys.backers();
        let healthy = backers.iter().filter(|b| b.is_ready() && fitness(b.node).is_some()).count();
        let complete = placement.chosen.iter().all(|&node| is_ready(node));
        // Only a standby that has taken this owner's log is let go. One inherited from the last
        // owner must time out, or a mistaken takeover would confirm ticks without it.
        let passed_over =
            backers.iter().rev().filter(|b| b.is_ready() && !placement.chosen.contains(&b.node));
        let crowded = backers.iter().filter(|b| b.is_ready()).count() > STANDBYS;
        let surplus = passed_over.take(if complete { usize::MAX } else { crowded.into() });
        for node in surplus.map(|backer| backer.node).collect::<Vec<_>>() {
            owner.standbys.dismiss(node, tick);
        }
        if healthy < STANDBYS || now - placement.chosen_at >= STEADY {
            // A node must have seen that it was let go, or it wouldn't ask for a new log.
            let informed =
                |&&node: &&NodeId| peers.get(node).is_some_and(|peer| peers.has_seen_card(peer));
            placement
                .chosen
                .iter()
                .filter(informed)
                .for_each(|&node| owner.standbys.recruit(now, node));
        }
        let is_quitting = self.departure.is_some();
        owner.standbys.rank_by(|backer| {
            let fitness = fitness(backer.node);
            let can_follow =
                is_quitting && fitness.is_some() && backer.is_prompt(now, prompt::<G>());
            Reverse((can_follow, backer.is_ready(), fitness))
        });
    }
}
