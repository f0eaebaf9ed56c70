//! Who runs which cells. Each zone counts its work and tells the first, whose server keeps the
//! atlas and has the balancer redraw it.

use super::{Server, ServerNotice};
use crate::Time;
use crate::hosting::fleet::balance::{Balancer, Survey};
use crate::time::ms;
use crate::world::{Atlas, Game, NodeId, TickNo, ZoneId};
use crate::zone::{Census, Memo};
use std::collections::BTreeMap;
use std::time::Duration;

const ROUND: Duration = ms(500);
/// A census that is older says that its zone is in trouble, and cells wait until it is over.
const FRESH: Duration = ms(1500);
/// Cells stay as they are for this long after a server has come or gone, as in a rolling restart.
const SETTLE: Duration = ms(1000);

#[derive(Default)]
pub(super) struct Charting {
    /// Each with when it came.
    pub censuses: BTreeMap<ZoneId, (Census, Time)>,
    balancer: Balancer,
    round_at: Time,
}

impl<G: Game> Server<G> {
    /// After a zone's tick.
    pub(super) fn take_census(&mut self, now: Time, zone: ZoneId) {
        let every = u64::from(G::TICK_HZ) / 2;
        if self.domains.get(&zone).is_none_or(|d| !d.owner.world().tick().0.is_multiple_of(every)) {
            return;
        }
        let thinkers = self.domains.values().map(|domain| domain.owner.thinkers()).sum();
        let thinker_ns = self.tally.thinker_ns(thinkers);
        let Some(domain) = self.domains.get_mut(&zone) else { return };
        domain.census = domain.owner.census(thinker_ns);
        match self.office.as_mut().filter(|_| zone == ZoneId::FIRST) {
            Some(office) => _ = office.charting.censuses.insert(zone, (domain.census.clone(), now)),
            None => {
                let memo = Memo::Census(domain.census.clone());
                domain
                    .owner
                    .border
                    .iter_mut()
                    .zip([memo])
                    .for_each(|(b, memo)| b.tell(ZoneId::FIRST, memo));
            }
        }
    }

    /// For each server that is staying, the zone that is to have its share; unless one has none yet.
    fn workers(&self, now: Time) -> Option<Vec<ZoneId>> {
        let staying = self.colleagues.staying(now).map(|(node, _)| node);
        let first_of = |node: NodeId| {
            let mut charted = self.directory().charted().map(|grant| grant.zone);
            charted.find(|zone| self.owners.get(zone).is_some_and(|owner| owner.0 == node))
        };
        let workers: Option<Vec<_>> = staying.chain([self.me.node]).map(first_of).collect();
        let is_any_leaving =
            self.drain.is_some() || self.colleagues.alive(now).any(|(_, p)| p.is_draining);
        workers.filter(|_| !is_any_leaving).map(|mut workers| {
            workers.sort_unstable();
            workers
        })
    }

    pub(super) fn review_charting(&mut self, now: Time) {
        if self.office.as_ref().is_none_or(|office| now < office.charting.round_at) {
            return;
        }
        let workers = self.workers(now).filter(|_| now - self.colleagues.changed_at >= SETTLE);
        let Some((office, first)) = self.office.as_mut().zip(self.domains.get_mut(&ZoneId::FIRST))
        else {
            return;
        };
        let (Charting { censuses, balancer, round_at }, world) =
            (&mut office.charting, first.owner.world());
        let Some(old) = world.atlas().filter(|_| world.tick() > TickNo(0)) else { return };
        *round_at = now + ROUND;
        let zones: Vec<_> = self.arbiter.directory.charted().map(|grant| grant.zone).collect();
        let is_counted = |zone| censuses.get(zone).is_some_and(|(_, at)| now - *at < FRESH);
        let mut plots = old.plots.clone();
        let open: std::collections::BTreeSet<_> = world.spaces().collect();
        plots.retain(|space, _| open.contains(space));

        // Without the arbiter nothing changes hands.
        let is_ready =
            zones == old.zones && zones.iter().all(is_counted) && self.arbiter.problem.is_none();
        if let Some(workers) = workers.filter(|_| is_ready && zones.len() > 1) {
            let spaces = world.ledger.spaces.iter().flatten();
            let current =
                spaces.map(|s| (s.id, old.division(s.id, s.home).parts().collect())).collect();
            let tiles = zones.iter().flat_map(|zone| &censuses[zone].0.tiles).copied().collect();
            if let Some(plan) =
                balancer.plan(self.strategy, Survey { plots: current, tiles, workers })
            {
                self.tally.cells_moved += plan.cells_moved;
                self.notices.push_back(ServerNotice::Balanced { cells: plan.cells_moved });
                plots.extend(plan.plots);
            }
        }
        // A new owner may have an older atlas than others do, and replaces theirs at once.
        if zones != old.zones || plots != old.plots || old.version.0 != first.epoch.0 {
            let atlas = Atlas { version: (first.epoch.0, old.version.1 + 1), zones, plots };
            first
                .owner
                .border
                .iter_mut()
                .zip([atlas])
                .for_each(|(b, atlas)| b.tidings.atlas = Some(atlas));
        }
    }
}
