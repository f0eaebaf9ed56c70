//! The `cover` rule: a server within one hop of every player, and few servers.
//!
//! Uncovered players vote for whoever would cover the most. A server that nobody depends on says
//! that it is leaving, and then retires. A client that could do the work of two servers starts to
//! serve, which leaves those two with no dependants.
//!
//! Invariant: a server of weight above zero retires only while no neighbour says that it depends
//! on it.

mod survey;
mod swap;
mod vote;

use super::{Duty, Figures, Heard, Report, Surroundings, Verdict, fittest};
use crate::Time;
use crate::time::ms;
use crate::world::Random;
use std::time::Duration;
use survey::Survey;
use swap::{Overlaps, Rest};
use vote::{choose, pack_gain};

/// Servers beacon faster, because their clients must notice soon when they are gone.
const SERVER_GAP: Duration = ms(550);
const CLIENT_GAP: Duration = ms(1000);
/// A newcomer meets its neighbours for this long before it votes.
const LISTEN: Duration = ms(600);
/// A candidate with only some of the votes waits this long for a better one to serve.
const PATIENCE: Duration = ms(500);
/// A server is idle for this long before it says that it is leaving.
const HOLD: Duration = ms(700);
/// A server left alone stays for longer, since its players may only be out of range for a moment.
const HOLD_ALONE: Duration = ms(1500);
/// Replacing two servers must look possible for this long.
const SWAP_AFTER: Duration = ms(2500);
/// A server that replaces others stays for this long, so that they are the ones to leave.
const OUTLAST: Duration = ms(3000);
/// Making a server spare is worth as much as covering this many players.
const PLAYERS_PER_SERVER: usize = 4;
const RECRUIT_AFTER: Duration = ms(1000);
/// A group this dense around one server is worth a second.
const BACKUP_DEGREE: usize = 3;
/// How often a node looks again while it waits for any of the above.
const RECHECK: Duration = ms(100);

/// How long a condition has held without a break.
#[derive(Clone, Copy, Default)]
struct Streak(Option<Time>);

impl Streak {
    fn observe(&mut self, now: Time, holds: bool) -> Option<Duration> {
        self.0 = holds.then(|| self.0.unwrap_or(now));
        self.0.map(|since| now - since)
    }
}

#[derive(Default)]
struct Streaks {
    voted_for: Streak,
    could_swap: Streak,
    only_server: Streak,
    idle: Streak,
}

pub struct Cover {
    duty: Duty,
    votes_from: Time,
    /// Until then a server doesn't leave, and a client doesn't swap in.
    rests_until: Time,
    streaks: Streaks,
    overlaps: Overlaps,
    rest: Rest,
    /// Keeps nodes of equal weight from acting at the same moment time after time.
    stagger: Duration,
    random: Random,
}

impl Cover {
    pub fn new(now: Time, mut random: Random) -> Self {
        Self {
            duty: Duty::Client,
            votes_from: now + LISTEN,
            rests_until: now + Rest::default().length,
            rest: Rest::default(),
            streaks: Streaks::default(),
            overlaps: Overlaps::default(),
            stagger: draw_stagger(&mut random),
            random,
        }
    }

    pub fn overhear(&mut self, now: Time, heard: &Heard) {
        self.overlaps.note(now, heard);
    }

    pub(super) fn review(&mut self, around: &Surroundings, beacon_due: bool) -> Verdict {
        let survey = Survey::of(around);
        if around.weight == 0 {
            self.assume(Duty::Client, around.now);
        } else if around.pinned {
            self.assume(Duty::Serving, around.now);
        }
        let was_client = self.duty == Duty::Client;
        let mut report = self.act(around, &survey, beacon_due);
        if was_client != (self.duty == Duty::Client) {
            report = self.act(around, &survey, beacon_due);
        }
        let Streaks { voted_for, could_swap, idle, .. } = self.streaks;
        let review_at = if around.now < self.votes_from {
            self.votes_from
        } else if voted_for.0.or(could_swap.0).or(idle.0).is_some() {
            around.now + RECHECK
        } else {
            Time::NEVER
        };
        Verdict { report, review_at }
    }

    fn act(&mut self, around: &Surroundings, survey: &Survey, beacon_due: bool) -> Report {
        match self.duty {
            Duty::Client => self.act_as_client(around, survey),
            Duty::Leaving | Duty::Serving => self.act_as_server(around, survey, beacon_due),
        }
    }

    fn assume(&mut self, duty: Duty, rests_until: Time) {
        if duty != self.duty {
            (self.duty, self.rests_until, self.streaks) = (duty, rests_until, Streaks::default());
            self.stagger = draw_stagger(&mut self.random);
        }
    }

    fn act_as_client(&mut self, around: &Surroundings, survey: &Survey) -> Report {
        let now = around.now;
        let can_serve = around.weight > 0 && !around.neighbours.is_empty();
        let uncovered = survey.uncovered + usize::from(survey.server.is_none());
        let replaceable = if can_serve { swap::replaceable(around, survey) } else { Vec::new() };
        let gain = match can_serve && uncovered > 0 {
            true => pack_gain(
                uncovered + PLAYERS_PER_SERVER * replaceable.len(),
                around.neighbours.len(),
            ),
            false => 0,
        };
        let awake = now >= self.votes_from;
        let vote = (awake && survey.server.is_none()).then(|| choose(around, gain)).flatten();
        let votes = survey.votes + usize::from(vote == Some(around.me));

        // The fitter a node is, the sooner it acts, and the others then have no need to.
        let unfitness = u32::from(100u8.saturating_sub(around.weight));
        let voted_for = self.streaks.voted_for.observe(now, can_serve && awake && votes > 0);
        // A vote for a backup is in no hurry, and this node's next report may well withdraw it.
        let is_unanimous = uncovered > 0 && votes >= uncovered;
        let elected =
            voted_for.is_some_and(|waited| is_unanimous || waited > PATIENCE + ms(4) * unfitness);
        let could_swap = uncovered == 0
            && now >= self.rests_until
            && self.overlaps.can_replace_two(around, survey, &replaceable);
        let swaps = (self.streaks.could_swap.observe(now, could_swap))
            .is_some_and(|held| held > SWAP_AFTER + ms(40) * unfitness + self.stagger);
        if swaps {
            self.rest.note_swap(now);
        }
        if elected || swaps {
            self.assume(Duty::Serving, if replaceable.is_empty() { now } else { now + OUTLAST });
        }

        let only_server = survey.server.filter(|_| survey.servers_heard == 1);
        let only_server = only_server.and_then(|id| around.report_of(id));
        let dependants = only_server.and_then(swap::dependants_told).unwrap_or(u8::MAX);
        Report {
            vote,
            other: survey.second.or(survey.known.other_than(survey.server)),
            ..survey.report(around, CLIENT_GAP, Figures::Candidate { gain, dependants })
        }
    }

    fn act_as_server(&mut self, around: &Surroundings, survey: &Survey, rotate: bool) -> Report {
        let now = around.now;
        let wants_backup = around.neighbours.len() >= BACKUP_DEGREE;
        let others = survey.known_to_clients.count();
        let only_server = self.streaks.only_server.observe(now, wants_backup && others == 0);
        let recruit = only_server.filter(|&held| held >= RECRUIT_AFTER).and_then(|_| {
            fittest(around.neighbours.iter().filter(|heard| heard.report.weight > 0))
        });
        // It goes on voting for its only fellow, who would otherwise retire and be recruited again.
        let fellow = survey.server.filter(|_| wants_backup && others == survey.servers_heard);
        let vote = fellow.filter(|_| others <= 1).or(recruit);

        let alone = around.neighbours.is_empty();
        let spare_as_backup = match survey.votes {
            0 => others >= 2 || !wants_backup,
            _ => survey.known.count() >= 2,
        };
        let replaced = survey.servers_heard > 0 && spare_as_backup;
        let idle = survey.dependants == 0 && (replaced || alone) && !around.pinned;
        // The fitter of two idle servers waits longer, and so stays.
        let hold = if alone { HOLD_ALONE } else { HOLD };
        let hold = hold + ms(6) * around.weight.into() + self.stagger;
        // Long enough for the notice to arrive, and an objection to come back.
        let notice = ms(300) * (around.misses + 1);
        match self.streaks.idle.observe(now, idle && now >= self.rests_until) {
            Some(idle) if idle > hold + notice => self.assume(Duty::Client, now + self.rest.length),
            Some(idle) if idle > hold => self.duty = Duty::Leaving,
            _ if self.duty == Duty::Leaving => self.assume(Duty::Serving, now),
            _ => {}
        }

        let (other, shared) = self.overlaps.tell(around, survey, rotate).unzip();
        let dependants = saturate(survey.dependants + usize::from(survey.servers_heard == 0));
        let figures = Figures::Load { shared: shared.unwrap_or(0), dependants };
        Report { duty: self.duty, vote, other, ..survey.report(around, SERVER_GAP, figures) }
    }
}

fn saturate(count: usize) -> u8 {
    count.try_into().unwrap_or(u8::MAX)
}

fn draw_stagger(random: &mut Random) -> Duration {
    ms(random.below(400).into())
}

/// Whether the change bears on a vote, or on whether a server may leave.
pub(super) fn is_news(old: &Report, new: &Report) -> bool {
    let needs =
        |it: &Report| (it.duty == Duty::Client && it.servers_heard <= 1).then_some(it.server);
    needs(old) != needs(new) || old.gain() / 4 != new.gain() / 4
}
