//! How far a node is from the other players, as points off its weight.
//!
//! Each node measures its own, and shows it on its card. A host has a link to everyone, so its
//! measure is the true one; any other node can only go by its links to the hosts.

use super::Party;
use super::chart::Part;
use crate::Time;
use crate::time::ms;
use crate::world::{Game, NodeId};
use std::collections::BTreeSet;
use std::time::Duration;

/// The median round trip costs a point for each of these, beyond what any local network has.
const FREE_TRIP: Duration = ms(20);
const TRIP_PER_POINT: Duration = ms(3);
/// For having every link go through a relay, and for reaching nobody.
const RELAYED_POINTS: f32 = 10.0;
const UNREACHED_POINTS: f32 = 100.0;

/// A new measure counts when it has differed this much for this long, so roles don't follow noise.
const SIGNIFICANT: u8 = 5;
const STEADY: Duration = ms(3000);
const MEASURE_EVERY: Duration = ms(500);
/// Players need a moment to dial a new host.
const DIALLED_BY: Duration = ms(5000);
/// A node keeps what it measured as a host, or one that was let go for it would be asked back.
const KEPT_FOR: Duration = ms(300_000);

#[derive(Default)]
pub(super) struct Remoteness {
    /// None until there has been a link to measure.
    pub points: Option<u8>,
    pub relayed: BTreeSet<NodeId>,
    measured_at: Time,
    differs_since: Option<Time>,
    host_since: Option<Time>,
    kept_until: Time,
}

impl<G: Game> Party<G> {
    /// Tells the party which members this node reaches only through a relay.
    pub fn set_relayed(&mut self, members: impl IntoIterator<Item = NodeId>) {
        self.remoteness.relayed = members.into_iter().collect();
    }

    pub(super) fn review_remoteness(&mut self, now: Time) {
        if now - self.remoteness.measured_at < MEASURE_EVERY || !self.player.is_playing() {
            return;
        }
        let is_host = self.throne.is_some() || self.standby.is_loaded();
        let since = is_host.then(|| self.remoteness.host_since.unwrap_or(now));
        let is_dialled = since.is_some_and(|since| now - since >= DIALLED_BY);
        let measure = self.measure_remoteness(now, is_dialled);
        let state = &mut self.remoteness;
        (state.measured_at, state.host_since) = (now, since);
        if is_dialled {
            state.kept_until = now + KEPT_FOR;
        } else if now < state.kept_until {
            return;
        }
        let change = state.points.zip(measure).map(|(old, new)| old.abs_diff(new));
        let differs = change.is_some_and(|change| change >= SIGNIFICANT);
        state.differs_since = differs.then(|| state.differs_since.unwrap_or(now));
        if state.points.is_none() || state.differs_since.is_some_and(|at| now - at >= STEADY) {
            (state.points, state.differs_since) = (measure, None);
        }
    }

    fn measure_remoteness(&self, now: Time, is_dialled_by_all: bool) -> Option<u8> {
        let mut trips: Vec<_> = self.peers.live(now).map(|(_, peer, _)| peer.rtt.mean()).collect();
        trips.sort_unstable();
        // A player whose own link is full is far from whoever hosts, so the mean would depose each.
        let (links, median) = (trips.len() as u32, *trips.get(trips.len().checked_sub(1)? / 2)?);
        let relayed =
            self.peers.live(now).filter(|it| self.remoteness.relayed.contains(&it.0)).count();
        let plots = self.chart().into_iter().flat_map(|chart| &chart.plots);
        let others = plots.filter(|plot| plot.part != Part::Away).count().saturating_sub(1) as u32;
        let unreached = if is_dialled_by_all { others.saturating_sub(links) } else { 0 };
        let points = median.saturating_sub(FREE_TRIP).div_duration_f32(TRIP_PER_POINT)
            + RELAYED_POINTS * relayed as f32 / links as f32
            + UNREACHED_POINTS * unreached as f32 / others.max(1) as f32;
        Some(points as u8)
    }
}
