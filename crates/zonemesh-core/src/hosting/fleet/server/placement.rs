//! An owner's choice of standbys, the two least loaded of its neighbours; and of a successor, when
//! it is leaving or has a zone to spare.
//!
//! A standby that is passed over stays until its replacement is listed.

use super::{LEASE, Server};
use crate::Time;
use crate::hosting::fleet::words::{Pulse, Word};
use crate::time::ms;
use crate::world::{Game, NodeId, ZoneId};
use std::collections::BTreeMap;
use std::time::Duration;

const STANDBYS: usize = 2;
/// A server that was struck off isn't asked again for this long.
const SHUN: Duration = ms(1500);
/// A sound standby makes way for a neighbour no more often than this.
const RESHUFFLE: Duration = ms(10_000);
const REMIND_EVERY: Duration = ms(250);
/// Players get this long to connect to a successor.
const WARM_UP: Duration = ms(300);
/// What standing by for one more zone counts as.
const COPY_NS: u64 = 200_000;

#[derive(Default)]
pub(super) struct Placement {
    /// For each backer, a number that is new each time that it is asked.
    terms: BTreeMap<NodeId, u64>,
    shunned: BTreeMap<NodeId, Time>,
    reshuffled_at: Time,
    remind_at: Time,
    /// The successor, and since when it has been listed.
    heir: Option<(NodeId, Time)>,
}

impl<G: Game> Server<G> {
    /// The server that is to take a zone off this one.
    fn heir(&self, now: Time, zone: ZoneId, candidates: &[NodeId]) -> Option<NodeId> {
        if self.drain.is_some() {
            let backers = self.domains.get(&zone)?.owner.standbys.backers();
            let is_backer = |&&node: &&NodeId| backers.iter().any(|backer| backer.node == node);
            return candidates.iter().find(is_backer).or(candidates.first()).copied();
        }
        // Every server works out the same pairs.
        let is_spare = |&(zone, (node, _)): &(&ZoneId, &(NodeId, _))| {
            self.owners.range(..zone).any(|(_, owner)| owner.0 == *node)
        };
        let spare = self.owners.iter().filter(is_spare).map(|(&zone, _)| zone);
        let staying = self.colleagues.staying(now).map(|(node, _)| node);
        let idle = staying.filter(|&node| self.owners.values().all(|owner| owner.0 != node));
        spare.zip(idle).find(|pair| pair.0 == zone).map(|pair| pair.1)
    }

    /// The servers that may stand by, the best first, each with whether it is a neighbour.
    fn candidates(&self, now: Time, zone: ZoneId) -> Vec<(NodeId, bool)> {
        let Some(domain) = self.domains.get(&zone) else { return Vec::new() };
        let mut open: Vec<_> = self.colleagues.staying(now).collect();
        // When all are leaving, the first zone's server stays the longest and saves the world.
        if open.is_empty() && self.drain.is_some() {
            let has_first = |pulse: &Pulse| pulse.zones.iter().any(|own| own.0 == ZoneId::FIRST);
            open.extend(self.colleagues.alive(now).filter(|(_, pulse)| has_first(pulse)));
        }
        open.retain(|(node, _)| {
            domain.placement.shunned.get(node).is_none_or(|&until| now >= until)
        });
        let is_neighbour = |pulse: &Pulse| {
            let border = domain.owner.border.as_ref();
            pulse.zones.iter().any(|own| border.is_some_and(|border| border.is_neighbour(own.0)))
        };
        open.sort_by_key(|(_, p)| (!is_neighbour(p), p.work_ns + COPY_NS * u64::from(p.copies)));
        open.into_iter().map(|(node, pulse)| (node, is_neighbour(pulse))).collect()
    }

    pub(super) fn review_placement(&mut self, now: Time, zone: ZoneId) {
        let Some(domain) = self.domains.get_mut(&zone) else { return };
        domain.owner.standbys.withhold = now - self.arbiter.renewed_at > LEASE;
        domain.placement.shunned.retain(|_, until| now < *until);
        let struck = domain.owner.standbys.take_struck();
        domain.placement.shunned.extend(struck.into_iter().map(|node| (node, now + SHUN)));
        // Without the arbiter no change would count, and an owner waits for whoever it has proposed.
        if self.arbiter.problem.is_none() || !domain.owner.standbys.are_all_bound_here() {
            self.choose_standbys(now, zone);
        }
        self.remind_standbys(now, zone, false);
    }

    fn choose_standbys(&mut self, now: Time, zone: ZoneId) {
        let ranked = self.candidates(now, zone);
        let candidates: Vec<_> = ranked.iter().map(|&(node, _)| node).collect();
        let heir = self.heir(now, zone, &candidates).filter(|node| candidates.contains(node));
        let Some(domain) = self.domains.get_mut(&zone) else { return };
        let (tick, placement) = (domain.owner.world().tick(), &mut domain.placement);
        let standbys = &mut domain.owner.standbys;
        let rank = |node| {
            (Some(node) != heir, ranked.iter().position(|c| c.0 == node).unwrap_or(usize::MAX))
        };
        let is_leaving = |node| {
            self.colleagues.all.get(&node).is_none_or(|c| c.pulse.is_draining)
                && !candidates.contains(&node)
        };

        let mut backers: Vec<_> =
            standbys.backers().iter().map(|b| (b.node, b.is_ready())).collect();
        backers.sort_by_key(|&(node, _)| rank(node));
        let sound = backers.iter().filter(|&&(node, is_ready)| is_ready && !is_leaving(node));
        let (sound, enough) = (sound.collect::<Vec<_>>(), STANDBYS.min(candidates.len()));
        let surplus = sound.iter().skip(STANDBYS).map(|backer| backer.0);
        let is_replaced = |&node: &NodeId| {
            !self.colleagues.all.contains_key(&node) || (is_leaving(node) && sound.len() >= enough)
        };
        let replaced = backers.iter().map(|backer| backer.0).filter(is_replaced);
        surplus.chain(replaced).for_each(|node| standbys.dismiss(node, tick));

        let is_backer = |node| backers.iter().any(|backer| backer.0 == node);
        let staying = backers.iter().filter(|backer| !is_leaving(backer.0)).count();
        let has_stranger = backers.iter().any(|backer| ranked.contains(&(backer.0, false)));
        let may_reshuffle = has_stranger && now - placement.reshuffled_at > RESHUFFLE;
        let best = ranked.iter().find(|&&(node, _)| !is_backer(node));
        let best = best
            .filter(|&&(_, is_neighbour)| staying < STANDBYS || (is_neighbour && may_reshuffle));
        if let Some(node) = heir.filter(|&node| !is_backer(node)).or(best.map(|best| best.0)) {
            standbys.recruit(now, node);
            (placement.reshuffled_at, placement.remind_at) = (now, now);
            placement.terms.remove(&node);
        }
        let is_listed = |node| standbys.bound.contains(&node) && backers.contains(&(node, true));
        let known = placement.heir.filter(|&(node, _)| Some(node) == heir);
        placement.heir =
            heir.filter(|&node| is_listed(node)).map(|node| known.unwrap_or((node, now)));
    }

    /// A successor is told just after a tick, so that it has the whole of the next to be granted in.
    pub(super) fn remind_standbys(&mut self, now: Time, zone: ZoneId, has_ticked: bool) {
        let Some(domain) = self.domains.get_mut(&zone) else { return };
        let (placement, backers) = (&mut domain.placement, domain.owner.standbys.backers());
        placement.terms.retain(|&node, _| backers.iter().any(|backer| backer.node == node));
        let is_due = now >= placement.remind_at;
        placement.remind_at = if is_due { now + REMIND_EVERY } else { placement.remind_at };
        for backer in backers {
            let is_heir = |(node, since)| node == backer.node && now - since >= WARM_UP;
            let is_handed = has_ticked && placement.heir.is_some_and(is_heir);
            if is_due || is_handed || !backer.is_ready() {
                let term = *placement
                    .terms
                    .entry(backer.node)
                    .or_insert((now - Time::START).as_micros() as u64);
                let lineage = domain.owner.lineage().clone();
                Word::Stand { zone, lineage, term, is_handed }.send(backer.node, &mut self.outbox);
            }
        }
    }
}
