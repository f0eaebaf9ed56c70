//! Sums up the neighbours' reports for `cover`, in a time that grows only with their number.

use super::super::{Duty, Figures, Report, ShortId, Surroundings, fittest};
use std::time::Duration;

pub(super) struct Survey {
    /// The neighbours that serve and aren't leaving.
    pub servers_heard: usize,
    /// The fittest of those, or else of the ones that are leaving.
    pub server: Option<ShortId>,
    pub second: Option<ShortId>,
    /// The neighbours that have no server, and will vote for one.
    pub uncovered: usize,
    /// The neighbours that vote for this node.
    pub votes: usize,
    /// The neighbours that have no server but this node.
    pub dependants: usize,
    /// Other servers within two hops.
    pub known: Known,
    /// Those, and the ones that neighbouring clients know of.
    pub known_to_clients: Known,
}

/// A few distinct servers. The rule only asks whether there are none, one, two or more.
#[derive(Clone, Copy, Default)]
pub(super) struct Known([Option<ShortId>; 3]);

impl Known {
    /// Hearsay about this node or a neighbour may be stale, so their own word counts instead.
    fn add(&mut self, around: &Surroundings, server: Option<ShortId>) {
        let Some(id) = server.filter(|&id| id != around.me) else { return };
        let Some(slot) = self.0.iter_mut().find(|slot| slot.is_none_or(|it| it == id)) else {
            return;
        };
        if slot.is_none() && around.report_of(id).is_none_or(|it| it.duty == Duty::Serving) {
            *slot = server;
        }
    }

    pub fn count(&self) -> usize {
        self.0.iter().flatten().count()
    }

    pub fn other_than(&self, server: Option<ShortId>) -> Option<ShortId> {
        self.0.into_iter().flatten().find(|&id| Some(id) != server)
    }
}

impl Survey {
    pub fn of(around: &Surroundings) -> Self {
        let servers = || around.with_duty(Duty::Serving);
        let best = fittest(servers());
        let mut survey = Self {
            servers_heard: servers().count(),
            server: best.or_else(|| fittest(around.with_duty(Duty::Leaving))),
            second: fittest(servers().filter(|heard| Some(heard.id) != best)),
            uncovered: 0,
            votes: 0,
            dependants: 0,
            known: Known::default(),
            known_to_clients: Known::default(),
        };
        for heard in around.neighbours {
            let report = &heard.report;
            // Under the paper's rule a player two hops from a server is content.
            survey.uncovered += usize::from(!report.is_covered() && report.degree().is_none());
            survey.votes += usize::from(report.vote == Some(around.me));
            survey.dependants += usize::from(report.depends_on(around.me));
            let is_client = report.duty == Duty::Client;
            survey.known.add(around, if is_client { report.server } else { Some(heard.id) });
        }
        survey.known_to_clients = survey.known;
        for client in around.with_duty(Duty::Client) {
            survey.known_to_clients.add(around, client.report.other);
        }
        survey
    }

    /// A client's report, with no vote.
    pub fn report(&self, around: &Surroundings, gap: Duration, figures: Figures) -> Report {
        Report {
            servers_heard: self.servers_heard.min(Report::MAX_SERVERS_HEARD) as u8,
            server: self.server,
            ..Report::blank(around.weight, gap, figures)
        }
    }
}
