//! Brings what a server runs into line with what it has been granted.
//!
//! Invariant: an owner waits for every standby that the arbiter lists, or may list by now. A standby
//! goes on acknowledging the old owner until it has been granted the zone, and then goes on from
//! its newest tick. So whoever is granted a zone has every tick that was confirmed.

use super::watch::Watch;
use super::{Domain, Office, Server, ServerFailure, ServerNotice, ServerPhase};
use crate::Time;
use crate::hosting::fleet::{Directory, Errand, Grant, Petition};
use crate::world::{Epoch, Game, NodeId, ZoneId};
use crate::zone::Owner;

impl<G: Game> Server<G> {
    pub(super) fn adopt(&mut self, now: Time, directory: Directory) {
        let old = std::mem::replace(&mut self.arbiter.directory, directory);
        let Directory { generation, accounts_version, ref zones, .. } = self.arbiter.directory;
        let grants = zones.clone();
        if generation != old.generation {
            self.drop_zones();
            self.door.close_all();
        }
        self.door.needs_vetting |= accounts_version != old.accounts_version;
        self.colleagues.follow(now, self.me.node, &self.arbiter.directory, &mut self.actions);
        // A zone that was lost before it was charted is struck out, and its number used again.
        let newest = grants.iter().map(|grant| grant.epoch).max().unwrap_or_default();
        let is_granted = |zone: ZoneId| grants.iter().any(|grant| grant.zone == zone);
        self.owners.retain(|&zone, &mut (_, epoch)| is_granted(zone) || epoch > newest);
        self.domains.retain(|&zone, _| is_granted(zone));
        self.office.take_if(|_| !is_granted(ZoneId::FIRST));
        for grant in &grants {
            self.note_owner(now, grant.zone, (grant.owner.node, grant.epoch));
            let is_newest =
                self.owners.get(&grant.zone).is_some_and(|known| known.1 == grant.epoch);
            if grant.owner == self.host() && is_newest && !self.domains.contains_key(&grant.zone) {
                self.take_up(now, grant);
            }
            let standbys = self.standbys_of(grant);
            if let Some(domain) = self.domains.get_mut(&grant.zone) {
                domain.owner.standbys.bound = standbys;
                domain.owner.confirm(now);
                self.flush(now, grant.zone);
            }
        }
    }

    /// Those that could take over.
    pub(super) fn standbys_of(&self, grant: &Grant) -> Vec<NodeId> {
        let enrolled = grant.standbys.iter().filter(|&&host| self.directory().is_enrolled(host));
        enrolled.map(|host| host.node).collect()
    }

    /// From the moment that a standby is proposed, the arbiter may list it.
    pub(super) fn bind_standbys(&mut self, petition: &Petition) {
        if let Petition::Amend { epoch, standbys } = petition {
            let domain = self.domains.values_mut().find(|domain| domain.epoch == *epoch);
            domain.into_iter().for_each(|domain| domain.owner.standbys.bound.extend(standbys));
        }
    }

    pub(super) fn amendment(&self) -> Option<Petition> {
        self.domains.iter().find_map(|(&zone, &Domain { ref owner, epoch, .. })| {
            let grant = self.directory().grant(zone).filter(|grant| grant.epoch == epoch)?;
            let is_enrolled = |&node: &NodeId| self.directory().server(node).is_some();
            let standbys: Vec<_> = owner.listed().filter(is_enrolled).collect();
            (standbys != self.standbys_of(grant)).then_some(Petition::Amend { epoch, standbys })
        })
    }

    /// A host with nothing to go on from must not keep the fleet from its checkpoint.
    pub(super) fn forfeiture(&self) -> Option<Petition> {
        let is_empty_handed = |grant: &&Grant| {
            let has_copy = self.copies().any(|(zone, _)| zone == grant.zone);
            let is_heir =
                grant.standbys.contains(&self.host()) && !self.directory().is_enrolled(grant.owner);
            let is_newest =
                self.owners.get(&grant.zone).is_some_and(|known| known.1 == grant.epoch);
            let is_owner = grant.owner == self.host() && is_newest;
            (is_heir && !has_copy) || (is_owner && !self.domains.contains_key(&grant.zone))
        };
        self.directory()
            .zones
            .iter()
            .find(is_empty_handed)
            .map(|grant| Petition::Forfeit(grant.zone))
    }

    /// Takes in who owns a zone, unless a later owner is known.
    pub(super) fn note_owner(&mut self, now: Time, zone: ZoneId, (node, epoch): (NodeId, Epoch)) {
        if self.owners.get(&zone).is_some_and(|known| known.1 >= epoch) {
            return;
        }
        self.owners.insert(zone, (node, epoch));
        self.arbiter.is_curious |=
            self.directory().grant(zone).is_none_or(|grant| grant.epoch < epoch);
        self.watches.get_mut(&zone).into_iter().for_each(|watch| watch.on_new_owner(now));
        self.gateways.remove(&zone);
        if let Some(Domain { owner, .. }) = self.domains.remove(&zone) {
            let players: Vec<_> = owner.players().map(|(account, _)| account).collect();
            players.into_iter().for_each(|account| self.refer(account, zone));
            self.office.take_if(|_| zone == ZoneId::FIRST);
            let (copy, session) = (owner.step_down(now, self.me.node), self.session);
            self.watches.insert(zone, Watch::new(now, session, Some(copy)));
            self.notices.push_back(ServerNotice::Lost { zone, to: node });
        }
        let borders = self.domains.values_mut().flat_map(|domain| &mut domain.owner.border);
        borders.for_each(|border| border.connect(zone, epoch));
        self.hurry(now);
    }

    fn take_up(&mut self, now: Time, grant: &Grant) {
        let (zone, epoch, random) = (grant.zone, grant.epoch, self.draw_word());
        let copy = self.watches.remove(&zone).and_then(|watch| watch.standby.copy);
        let owner = match (copy, self.domains.get(&ZoneId::FIRST)) {
            (Some(copy), _) if grant.is_charted => {
                self.tally.takeovers += 1;
                Some(Owner::succeed(now, copy, (epoch, random), self.standbys_of(grant)))
            }
            (_, Some(first)) if !grant.is_charted => {
                first.owner.offshoot(now, zone, (epoch, random))
            }
            _ if zone == ZoneId::FIRST => self.open_world(now, epoch, random),
            _ => None,
        };
        let Some(mut owner) = owner else { return };
        for (&other, &(_, epoch)) in self.owners.iter().filter(|(other, _)| **other != zone) {
            owner.border.iter_mut().for_each(|border| border.connect(other, epoch));
        }
        if zone == ZoneId::FIRST {
            let (admission, charting) = Default::default();
            self.office = Some(Office { cuts: Default::default(), admission, charting });
            self.errands.push_back(Errand::Shelf(epoch));
        }
        let seated: Vec<_> = owner.world().seats().map(|seat| seat.player).collect();
        let (seen, (placement, crowd, census, is_saving)) =
            (owner.world().tick(), Default::default());
        self.domains
            .insert(zone, Domain { owner, epoch, seen, placement, crowd, census, is_saving });
        self.notices.push_back(ServerNotice::Owns { zone, epoch: epoch.0 });
        seated.into_iter().for_each(|account| self.direct(zone, account));
    }

    fn open_world(&mut self, now: Time, epoch: Epoch, random: u64) -> Option<Owner<G>> {
        let owner = match self.arbiter.loaded.take()? {
            Some((_, restored)) => {
                self.notices.push_back(ServerNotice::Restored { tick: restored.tick() });
                Owner::restore(now, restored, (epoch, random), usize::MAX)
            }
            None => match Owner::found(now, (self.setup.clone(), epoch), self.draw(), usize::MAX) {
                Ok(owner) => {
                    self.notices.push_back(ServerNotice::Opened);
                    owner
                }
                Err(fault) => {
                    self.end(ServerPhase::Failed(ServerFailure::Fault(fault)));
                    return None;
                }
            },
        };
        Some(owner.into_first_zone(u64::from(self.generation()) << 32))
    }

    pub(super) fn drop_zones(&mut self) {
        (self.domains, self.office, self.watches, self.gateways, self.owners) = Default::default();
    }
}
