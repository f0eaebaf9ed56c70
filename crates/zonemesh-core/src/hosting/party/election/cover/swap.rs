//! Whether one client could do the work of two servers.
//!
//! It could if it is next to every player that would lose its cover without them: those that
//! depend on either, and those that have just these two. Servers tell both counts, and the client
//! compares them with the players that it hears. A wrong guess costs a spare server for a while,
//! never cover, because the two still retire only if nobody depends on them.

use super::super::{Duty, Figures, Heard, Report, ShortId, Surroundings};
use super::survey::Survey;
use super::{BACKUP_DEGREE, saturate};
use crate::Time;
use crate::time::ms;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::time::Duration;

/// A count that no server has repeated for this long has fallen to zero.
const REMEMBER: Duration = ms(5000);
const MAX_OVERLAPS: usize = 256;
/// Bounds the pairs that a review tries.
const MAX_REPLACEABLE: usize = 8;

const LEAST_REST: Duration = ms(8000);
const MOST_REST: Duration = ms(3_600_000);

/// How long a node that has just started or retired doesn't swap in. In a few meshes two nodes
/// could undo each other's swaps for ever, so it grows while swaps follow closely on each other.
pub(super) struct Rest {
    pub length: Duration,
    swapped: Time,
}

impl Default for Rest {
    fn default() -> Self {
        Self { length: LEAST_REST, swapped: Time::LONG_AGO }
    }
}

impl Rest {
    pub fn note_swap(&mut self, now: Time) {
        let is_close = now - self.swapped < self.length * 8;
        self.length = if is_close { MOST_REST.min(self.length * 2) } else { LEAST_REST };
        self.swapped = now;
    }
}

/// The servers that cover a player, if they are few.
#[derive(Clone, Copy, PartialEq)]
enum Covering {
    One(ShortId),
    Two(Pair),
    Otherwise,
}

/// The lower id is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair(ShortId, ShortId);

impl Pair {
    fn of(a: ShortId, b: ShortId) -> Self {
        Self(a.min(b), a.max(b))
    }

    fn partner_of(self, id: ShortId) -> Option<ShortId> {
        (self.0 == id).then_some(self.1).or((self.1 == id).then_some(self.0))
    }
}

fn covering(Heard { id, report }: &Heard) -> Covering {
    match (report.duty, report.servers_heard, report.server, report.other) {
        (Duty::Client, 1, Some(server), _) => Covering::One(server),
        (Duty::Client, 2, Some(a), Some(b)) => Covering::Two(Pair::of(a, b)),
        (Duty::Client, ..) => Covering::Otherwise,
        (_, 0, ..) => Covering::One(*id),
        (_, 1, Some(server), _) => Covering::Two(Pair::of(*id, server)),
        _ => Covering::Otherwise,
    }
}

/// How many players depend on the sender, or on its only server, if that is known exactly.
pub(super) fn dependants_told(report: &Report) -> Option<u8> {
    match report.figures {
        Figures::Candidate { dependants, .. } | Figures::Load { dependants, .. } => {
            (dependants < u8::MAX).then_some(dependants)
        }
        Figures::Paper { .. } => None,
    }
}

/// The servers whose dependants are all this client or its neighbours.
pub(super) fn replaceable(around: &Surroundings, survey: &Survey) -> Vec<ShortId> {
    let mut near = SmallVec::<[(ShortId, Option<u8>); 32]>::new();
    for heard in around.neighbours {
        if let Covering::One(server) = covering(heard) {
            near.push((server, dependants_told(&heard.report)));
        }
    }
    if let Some(server) = survey.server.filter(|_| survey.servers_heard == 1) {
        near.push((server, around.report_of(server).and_then(dependants_told)));
    }
    near.sort_unstable();
    let all_near = near.chunk_by(|a, b| a.0 == b.0).filter_map(|dependants| {
        let &(server, most_told) = dependants.last()?;
        (1..=dependants.len()).contains(&most_told?.into()).then_some(server)
    });
    all_near.filter(|&server| server != around.me).take(MAX_REPLACEABLE).collect()
}

/// For pairs of servers, how many players have only those two.
#[derive(Default)]
pub(super) struct Overlaps {
    told: BTreeMap<Pair, (u8, Time)>,
    /// A beacon has room for one overlap, so a server goes through its own in turn.
    telling: Option<ShortId>,
}

impl Overlaps {
    pub fn note(&mut self, now: Time, Heard { id, report }: &Heard) {
        if let (Figures::Load { shared: shared @ 1.., .. }, Some(other)) =
            (report.figures, report.other)
        {
            if self.told.len() >= MAX_OVERLAPS {
                self.told.retain(|_, (_, at)| now - *at < REMEMBER);
            }
            if self.told.len() < MAX_OVERLAPS {
                self.told.insert(Pair::of(*id, other), (shared, now));
            }
        }
    }

    /// The server that this one names in its report, and the players that they share.
    pub fn tell(
        &mut self,
        around: &Surroundings,
        survey: &Survey,
        rotate: bool,
    ) -> Option<(ShortId, u8)> {
        let shared = around.neighbours.iter().filter_map(|heard| match covering(heard) {
            Covering::Two(pair) => pair.partner_of(around.me),
            _ => None,
        });
        let partners = shared.chain(survey.server.filter(|_| survey.servers_heard == 1));
        let is_ahead = |id| if rotate { Some(id) > self.telling } else { Some(id) >= self.telling };
        let next = partners.clone().min_by_key(|&id| (!is_ahead(id), id))?;
        self.telling = Some(next);
        Some((next, saturate(partners.filter(|&id| id == next).count())))
    }

    pub fn can_replace_two(
        &self,
        around: &Surroundings,
        survey: &Survey,
        replaceable: &[ShortId],
    ) -> bool {
        // One server in place of a group's only two would recruit a second at once.
        if survey.known.count() <= 2 && around.neighbours.len() >= BACKUP_DEGREE {
            return false;
        }
        let mut pairs = (replaceable.iter().enumerate())
            .flat_map(|(at, &a)| replaceable[..at].iter().map(move |&b| Pair::of(a, b)));
        pairs.any(|pair| self.hears_all_shared(around, survey, pair))
    }

    fn hears_all_shared(&self, around: &Surroundings, survey: &Survey, pair: Pair) -> bool {
        if around.report_of(pair.0).or(around.report_of(pair.1)).is_none() {
            return false;
        }
        let Some(&(told, _)) = self.told.get(&pair).filter(|(_, at)| around.now - *at < REMEMBER)
        else {
            return true;
        };
        let own = survey.server.zip(survey.second).map(|(a, b)| Pair::of(a, b));
        let near = around.neighbours.iter().filter(|&it| covering(it) == Covering::Two(pair));
        near.count() + usize::from(survey.servers_heard == 2 && own == Some(pair)) >= told.into()
    }
}
