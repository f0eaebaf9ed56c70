//! The rule of Wellnitz and Wolf, "Assigning Game Server Roles in Mobile Ad-hoc Networks".
//!
//! A node listens (discovery), picks the fittest of itself and its neighbours (determination),
//! and from then on shows a tag (marking). In the game phase it picks again whenever no server is
//! within two hops. A server retires only when its weight falls to zero.

use super::{Duty, Figures, PaperOptions, Report, ShortId, Surroundings, Verdict, fittest};
use crate::Time;
use crate::time::ms;
use std::cmp::Reverse;
use std::time::Duration;

const LEAST_DISCOVERY: Duration = ms(1000);
/// Players who start this soon after the first election are still part of it, and not late.
const UNDER_WAY_AFTER: Duration = ms(10_000);
/// Stands in for the degree of a neighbour under another rule: it neither delays nor is barred.
const UNKNOWN_DEGREE: u16 = 2;

/// A node's mark in the paper's status table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// It has no server in one hop, or has not decided yet.
    Empty,
    /// It is next to a server.
    Neighbour,
    /// It serves.
    Server,
}

impl Report {
    pub fn tag(&self) -> Tag {
        match (self.duty, self.server) {
            (Duty::Client, None) => Tag::Empty,
            (Duty::Client, Some(_)) => Tag::Neighbour,
            _ => Tag::Server,
        }
    }

    pub fn degree(&self) -> Option<u16> {
        match self.figures {
            Figures::Paper { degree, .. } => Some(degree),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Discovery { earliest_end: Time },
    Game { under_way_at: Time },
}

pub struct Paper {
    options: PaperOptions,
    phase: Phase,
    beacons_sent: u32,
    /// As of the last regular beacon, which is how often the paper's nodes tell it.
    told_degree: u16,
    elected: bool,
    /// It is in every beacon until its addressee serves, so it survives loss.
    ticket: Option<ShortId>,
    server_in_two_hops: bool,
    pub first_choice: Option<ShortId>,
}

impl Paper {
    pub fn new(now: Time, options: PaperOptions) -> Self {
        let beacon_gap = options.beacon_gap.clamp(PaperOptions::MIN_GAP, PaperOptions::MAX_GAP);
        Self {
            options: PaperOptions { beacon_gap, ..options },
            phase: Phase::Discovery { earliest_end: now + LEAST_DISCOVERY },
            beacons_sent: 0,
            told_degree: 0,
            elected: false,
            ticket: None,
            server_in_two_hops: false,
            first_choice: None,
        }
    }

    pub fn has_server(&self) -> bool {
        matches!(self.phase, Phase::Game { .. }) && self.server_in_two_hops
    }

    pub(super) fn review(&mut self, around: &Surroundings, beacon_due: bool) -> Verdict {
        if beacon_due {
            self.beacons_sent = self.beacons_sent.saturating_add(1);
            self.told_degree = own_degree(around);
        }
        let has_ticket = around.neighbours.iter().any(|heard| heard.report.vote == Some(around.me));
        self.elected = (self.elected || has_ticket) && around.weight > 0;
        self.ticket = self.ticket.filter(|&to| {
            around.report_of(to).is_some_and(|it| it.duty == Duty::Client && it.weight > 0)
        });

        let sees_tag = around.neighbours.iter().any(|heard| heard.report.tag() != Tag::Empty);
        match self.phase {
            Phase::Discovery { .. } if self.options.late_joining && is_late(around) => {
                self.phase = Phase::Game { under_way_at: around.now };
            }
            Phase::Discovery { earliest_end } => {
                if around.now >= earliest_end && self.has_discovered(around) {
                    self.first_choice = self.determine(around);
                    self.phase = Phase::Game { under_way_at: around.now + UNDER_WAY_AFTER };
                }
            }
            Phase::Game { .. } => {
                if !sees_tag && !self.serves(around) && self.ticket.is_none() {
                    self.determine(around);
                }
            }
        }
        self.server_in_two_hops = sees_tag || self.serves(around) || self.ticket.is_some();

        let review_at = match self.phase {
            Phase::Discovery { earliest_end } if around.now < earliest_end => earliest_end,
            _ => Time::NEVER,
        };
        Verdict { report: self.mark(around), review_at }
    }

    fn serves(&self, around: &Surroundings) -> bool {
        self.elected || around.pinned && around.weight > 0
    }

    /// A neighbour of degree zero has only just started, so more may be about to.
    fn has_discovered(&self, around: &Surroundings) -> bool {
        (!self.options.three_beacons || self.beacons_sent >= 3)
            && !around.neighbours.is_empty()
            && around.neighbours.iter().all(|heard| heard.report.degree() != Some(0))
    }

    /// Picks by weight, then degree, then lowest id, passing over weight zero and degree one.
    fn determine(&mut self, around: &Surroundings) -> Option<ShortId> {
        let me = (around.weight, own_degree(around), Reverse(around.me));
        let others = around.neighbours.iter().map(|heard| {
            let degree = heard.report.degree().unwrap_or(UNKNOWN_DEGREE);
            (heard.report.weight, degree, Reverse(heard.id))
        });
        let candidates = others.chain((!around.neighbours.is_empty()).then_some(me));
        let (.., Reverse(choice)) =
            candidates.filter(|&(weight, degree, _)| weight > 0 && degree != 1).max()?;
        match around.report_of(choice) {
            None => self.elected = true,
            Some(report) => self.ticket = (report.duty == Duty::Client).then_some(choice),
        }
        Some(choice)
    }

    fn mark(&self, around: &Surroundings) -> Report {
        let (decided, under_way) = match self.phase {
            Phase::Discovery { .. } => (false, false),
            Phase::Game { under_way_at } => (true, around.now >= under_way_at),
        };
        let servers = || around.with_duty(Duty::Serving);
        let server = fittest(servers()).or_else(|| fittest(around.with_duty(Duty::Leaving)));
        Report {
            weight: around.weight,
            duty: if self.serves(around) { Duty::Serving } else { Duty::Client },
            servers_heard: servers().take(Report::MAX_SERVERS_HEARD).count() as u8,
            server: server.or(self.ticket).filter(|_| decided),
            other: None,
            vote: self.ticket,
            gap: self.options.beacon_gap,
            figures: Figures::Paper { degree: self.told_degree, under_way },
        }
    }
}

fn own_degree(around: &Surroundings) -> u16 {
    around.neighbours.len().try_into().unwrap_or(u16::MAX)
}

fn is_late(around: &Surroundings) -> bool {
    around.neighbours.iter().any(|heard| {
        heard.report.tag() != Tag::Empty
            && !matches!(heard.report.figures, Figures::Paper { under_way: false, .. })
    })
}
