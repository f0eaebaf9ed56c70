//! How a server leaves: it hands its zones to others, waits to be replaced as a standby, and
//! resigns. The last one halts its zones and writes them all in one cut, so nothing is lost.

use super::{Server, ServerFailure, ServerPhase};
use crate::Time;
use crate::hosting::fleet::{Checkpoint, Cut, Errand, Petition};
use crate::time::ms;
use crate::world::{Game, ZoneId};
use std::time::Duration;

/// A server gives up after this long, which is within what most supervisors allow.
const GIVE_UP: Duration = ms(25_000);
/// It waits this long to be replaced as a standby.
const RELIEF: Duration = ms(5000);
const RETRY: Duration = ms(500);

pub(super) struct Drain {
    began: Time,
    is_overdue: bool,
    /// The number of the last cut, once the zones are halted; and when to write it.
    last_cut: Option<u64>,
    write_at: Time,
}

impl<G: Game> Server<G> {
    /// Begins to leave the fleet. Keep driving the server until its phase is over.
    pub fn drain(&mut self, now: Time) {
        self.drain.get_or_insert(Drain {
            began: now,
            is_overdue: false,
            last_cut: None,
            write_at: now,
        });
        self.hurry(now);
    }

    pub(super) fn review_drain(&mut self, now: Time) {
        let (by, is_last) = (self.host(), self.colleagues.staying(now).next().is_none());
        let Some(drain) = &mut self.drain else { return };
        drain.is_overdue = now - drain.began > RELIEF;
        if (!self.arbiter.is_enrolled() && self.arbiter.problem.is_some())
            || self.arbiter.kept_out_since().is_some()
        {
            return self.end(ServerPhase::Stopped);
        }
        if now - drain.began > GIVE_UP {
            let problem = self.tally.save_problem.clone().or(self.arbiter.problem.clone());
            return self.end(match self.domains.is_empty() {
                true => ServerPhase::Stopped,
                false => ServerPhase::Failed(ServerFailure::NotDrained(
                    problem.unwrap_or("another server doesn't answer".into()),
                )),
            });
        }
        let zones: Vec<_> = self.arbiter.directory.charted().map(|grant| grant.zone).collect();
        let has_all = zones.iter().all(|zone| self.domains.contains_key(zone));
        let Some(first) = self
            .domains
            .get(&ZoneId::FIRST)
            .filter(|_| has_all && (is_last || drain.last_cut.is_some()))
        else {
            // Another server has come, or has taken a zone after all.
            if drain.last_cut.take().is_some() {
                drain.write_at = now + RETRY;
                self.domains.values_mut().for_each(|domain| domain.owner.halted = false);
            }
            return;
        };
        if now < drain.write_at {
            return;
        }
        // No zone is ahead of the first by more than the cut that is about to begin.
        let (epoch, own) = (first.epoch, first.owner.world().post().map_or(0, |post| post.cut));
        let cut = *drain.last_cut.insert(own + 2);
        drain.write_at = Time::NEVER;
        self.domains.values_mut().for_each(|domain| domain.owner.halted = true);
        let snapshots = zones.iter().map(|zone| self.domains[zone].owner.snapshot()).collect();
        let completes =
            Some(Petition::Complete { cut: Cut { number: cut, zones }, epoch, is_last: true });
        self.errands.push_back(Errand::Save(Box::new(Checkpoint {
            by,
            epoch,
            cut,
            snapshots,
            completes,
        })));
    }

    /// Returns whether the cut was the last.
    pub(super) fn on_last_cut(&mut self, now: Time, cut: u64, is_saved: bool) -> bool {
        let Some(drain) = self.drain.as_mut().filter(|drain| drain.last_cut == Some(cut)) else {
            return false;
        };
        (drain.write_at, self.arbiter.is_curious) = (now + RETRY, true);
        if is_saved {
            self.end(ServerPhase::Stopped);
        }
        true
    }

    pub(super) fn resignation(&self) -> Option<Petition> {
        let drain = self.drain.as_ref()?;
        let is_listed =
            self.directory().zones.iter().any(|grant| grant.standbys.contains(&self.host()));
        let runs_any =
            self.directory().charted().any(|grant| self.domains.contains_key(&grant.zone));
        (!runs_any && (!is_listed || drain.is_overdue)).then_some(Petition::Resign)
    }
}
