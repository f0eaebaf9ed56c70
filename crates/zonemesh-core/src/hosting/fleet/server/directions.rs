//! Tells players where their seats are, and which other servers to keep in touch with.

use super::Server;
use crate::Time;
use crate::hosting::fleet::Account;
use crate::hosting::fleet::words::{Answer, Directions};
use crate::time::ms;
use crate::world::{Game, NodeId, Rect, Refusal, SeatOf, ZoneId};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::time::Duration;

const REVIEW_EVERY: Duration = ms(200);
/// A player connects to the owner of a zone that is this many cells away.
const NEAR_CELLS: i32 = 1;
const MAX_NEIGHBOURS: usize = 2;
const MAX_STANDBYS: usize = 3;
/// A player whose seat has left is told so after each of this many ticks.
const REFER_TICKS: u64 = 4;

impl<G: Game> Server<G> {
    pub(super) fn seat_of(&self, account: NodeId) -> Option<(ZoneId, &SeatOf<G>)> {
        let mut domains = self.domains.iter();
        domains.find_map(|(&zone, domain)| {
            Some((zone, domain.owner.world().ledger.seat_of(account)?.1))
        })
    }

    /// A referral to a zone's owner, unless that is this server.
    pub(super) fn referral(&self, zone: ZoneId) -> Answer {
        let owner = self.owners.get(&zone).and_then(|owner| self.address_of(owner.0));
        owner.map_or(Answer::Wait(None), Answer::Ask)
    }

    pub(super) fn refer(&mut self, account: NodeId, zone: ZoneId) {
        self.tell(account, self.referral(zone));
    }

    /// What to tell a player who has knocked with a pass.
    pub(super) fn guide(
        &mut self,
        now: Time,
        caller: (NodeId, u64),
        account: &Account,
        is_lost: bool,
    ) -> Answer {
        match self.seat_of(account.id) {
            Some((_, seat)) if seat.profile.login > account.login && seat.session != caller.1 => {
                Answer::Refused(Refusal::Replaced)
            }
            Some((zone, seat)) => self.here(zone, Some(seat), account.login),
            None if !is_lost => Answer::Wait(None),
            None => {
                match self.domains.values().find_map(|domain| domain.owner.destination(account.id))
                {
                    Some(zone) if self.office.is_none() => self.referral(zone),
                    _ => self.admit(now, caller, account),
                }
            }
        }
    }

    /// Without a seat, it is for a player who is to be given one.
    pub(super) fn here(&self, zone: ZoneId, seat: Option<&SeatOf<G>>, login: u64) -> Answer {
        let Some(domain) = self.domains.get(&zone) else { return Answer::Wait(None) };
        let contacts = |nodes: &[NodeId]| -> Vec<_> {
            nodes.iter().filter_map(|&node| self.address_of(node)).collect()
        };
        let (standbys, neighbours, gateway) = self.circle(zone, seat);
        let others = self.colleagues.all.values().map(|colleague| colleague.pulse.players);
        Answer::Here(Directions {
            zone,
            lineage: domain.owner.lineage().clone(),
            // A later login gets a new seat, which has been nowhere.
            crossings: seat
                .filter(|seat| seat.profile.login == login)
                .map_or(0, |seat| seat.crossings()),
            login,
            players: self.players() as u32 + others.sum::<u32>(),
            standbys: contacts(&standbys),
            neighbours: contacts(&neighbours),
            gateway: contacts(gateway.as_slice()).pop(),
        })
    }

    /// A zone's standbys, the owners of the zones near a seat's avatar, and its gateway.
    fn circle(
        &self,
        zone: ZoneId,
        seat: Option<&SeatOf<G>>,
    ) -> (Vec<NodeId>, Vec<NodeId>, Option<NodeId>) {
        let Some(domain) = self.domains.get(&zone) else { return Default::default() };
        let (world, backers) = (domain.owner.world(), domain.owner.standbys.backers());
        let standbys: Vec<_> =
            backers.iter().map(|backer| backer.node).take(MAX_STANDBYS).collect();
        let mut neighbours = Vec::new();
        if let Some((cell, _)) = seat.and_then(|seat| world.find(seat.avatar))
            && let Some((at, division)) = cell.square().zip(world.division(cell.realm().space()))
        {
            let near = Rect::square(at, 1).grown(NEAR_CELLS);
            let others = division.parts().filter(|(rect, _)| rect.overlap(near).is_some());
            for other in [division.zone_of(cell)].into_iter().chain(others.map(|part| part.1)) {
                let owner = self.owners.get(&other).map(|owner| owner.0);
                let is_new = |node: &NodeId| {
                    *node != self.me.node && !standbys.contains(node) && !neighbours.contains(node)
                };
                neighbours.extend(owner.filter(is_new));
            }
            neighbours.truncate(MAX_NEIGHBOURS);
        }
        (standbys, neighbours, seat.and_then(|seat| domain.crowd.gateway_for(seat.player)))
    }

    /// Tells a player that its seat is here, if it has called.
    pub(super) fn direct(&mut self, zone: ZoneId, account: NodeId) {
        let caller = self.door.devices.get(&account).and_then(|node| self.door.callers.get(node));
        let seat = self.domains.get(&zone).and_then(|d| d.owner.world().ledger.seat_of(account));
        match caller.zip(seat) {
            Some((caller, _)) if caller.refusal.is_some() => {
                self.domains
                    .get_mut(&zone)
                    .into_iter()
                    .for_each(|d| d.owner.remove_player(account));
            }
            Some((caller, (_, seat))) if seat.profile.login <= caller.account.login => {
                self.tell(account, self.here(zone, Some(seat), caller.account.login));
            }
            _ => {}
        }
    }

    /// After a zone's tick: sees to the seats that have come and gone.
    pub(super) fn direct_crossers(&mut self, zone: ZoneId) {
        let Some(owner) = self.domains.get_mut(&zone).map(|domain| &mut domain.owner) else {
            return;
        };
        let tick = owner.world().tick();
        let Some(border) = &mut owner.border else { return };
        border.leaving.retain(|(_, left_at)| tick - *left_at < REFER_TICKS);
        let (arrived, leaving) = (std::mem::take(&mut border.arrived), border.leaving.clone());
        let gone = leaving
            .into_iter()
            .filter_map(|(account, _)| Some((account, owner.destination(account)?)));
        gone.collect::<Vec<_>>().into_iter().for_each(|(account, zone)| self.refer(account, zone));
        arrived.into_iter().for_each(|account| self.direct(zone, account));
    }

    /// Tells the players whose circles have changed. A lost word is made good by the next knock.
    pub(super) fn review_directions(&mut self, now: Time) {
        if now < self.door.directions_at || self.colleagues.all.is_empty() {
            return;
        }
        self.door.directions_at = now + REVIEW_EVERY;
        let mut news = Vec::new();
        for (&zone, domain) in &self.domains {
            for seat in domain.owner.world().seats() {
                let Some(&node) = self.door.devices.get(&seat.player) else { continue };
                let circle = FxBuildHasher.hash_one(self.circle(zone, Some(seat)));
                if self.door.callers.get(&node).is_some_and(|caller| caller.told != circle) {
                    news.push((zone, seat.player, node, circle));
                }
            }
        }
        for (zone, account, node, circle) in news {
            self.door.callers.get_mut(&node).into_iter().for_each(|caller| caller.told = circle);
            self.direct(zone, account);
        }
    }
}
