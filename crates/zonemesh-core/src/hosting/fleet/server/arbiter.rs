//! What a server asks of the arbiter: one petition at a time, the most pressing first.
//!
//! A server acts on the directory that comes back and not on the verdict, so a petition whose reply
//! is lost only delays. Each reply is to a write, which rules out any earlier petition that has yet
//! to take effect.

use super::{Server, ServerFailure, ServerNotice, ServerPhase};
use crate::Time;
use crate::hosting::fleet::{Denial, Directory, Enrolment, Errand, Host, Loaded, Petition};
use crate::save::SaveError;
use crate::time::ms;
use crate::world::{Game, NodeId, ZoneId};
use std::collections::BTreeMap;
use std::time::Duration;

/// A server that hasn't reached the store for this long confirms no more ticks.
pub const LEASE: Duration = ms(60_000);
/// Others wait longer, since clocks differ, before they take it for dead.
const EXPEL_AFTER: Duration = ms(62_000);
const RENEW_EVERY: Duration = ms(1000);
const RETRY: Duration = ms(200);
/// If this server hasn't seen the directory for this long, the others may not have either.
const BLIND: Duration = ms(5000);

pub(super) struct Arbiter<G: Game> {
    pub directory: Directory,
    /// The petition that is under way, and when it was made.
    pending: Option<(Petition, Time)>,
    retry_at: Time,
    /// When the last petition that was answered was made, and the last that found it enrolled.
    read_at: Time,
    pub renewed_at: Time,
    /// The directory may be out of date.
    pub is_curious: bool,
    is_enrolled: bool,
    /// Each server's beat, and since when it has stood there.
    beats: BTreeMap<NodeId, (Host, u64, Time)>,
    /// The world to open, once it has been read.
    pub loaded: Option<Loaded<G>>,
    is_loading: bool,
    /// The store's last failure, unless it has worked since.
    pub problem: Option<String>,
}

impl<G: Game> Arbiter<G> {
    pub fn new(loaded: Option<Loaded<G>>) -> Self {
        Self {
            directory: Directory::default(),
            pending: None,
            retry_at: Time::LONG_AGO,
            read_at: Time::LONG_AGO,
            renewed_at: Time::LONG_AGO,
            is_curious: false,
            is_enrolled: false,
            beats: BTreeMap::new(),
            loaded,
            is_loading: false,
            problem: None,
        }
    }

    pub fn is_enrolled(&self) -> bool {
        self.is_enrolled
    }

    /// Unless it is enrolled: since when servers of another build or policy have kept it out, in silence.
    pub fn kept_out_since(&self) -> Option<Time> {
        self.beats.values().map(|beat| beat.2).min().filter(|_| !self.is_enrolled)
    }

    fn dead(&self) -> impl Iterator<Item = (Host, u64)> {
        let dead = self.beats.values().filter(|(.., since)| self.read_at - *since > EXPEL_AFTER);
        dead.map(|&(host, beat, _)| (host, beat))
    }

    /// Takes in the beats of a directory that was asked for `made_at`. Returns whether one has risen.
    fn note_beats(
        &mut self,
        (made_at, now): (Time, Time),
        me: NodeId,
        directory: &Directory,
    ) -> bool {
        let earlier = std::mem::take(&mut self.beats);
        let was_blind = made_at - std::mem::replace(&mut self.read_at, made_at) > BLIND;
        let mut has_risen = false;
        for server in directory.servers.iter().filter(|server| server.contact.node != me) {
            let (host, beat, old) = (server.host(), server.beat, earlier.get(&server.contact.node));
            let same = old.filter(|old| (old.0, old.1) == (host, beat));
            has_risen |= old.is_some() && same.is_none();
            let since = same.filter(|_| !was_blind).map_or(now, |same| same.2);
            self.beats.insert(host.node, (host, beat, since));
        }
        has_risen
    }
}

impl<G: Game> Server<G> {
    pub(super) fn host(&self) -> Host {
        Host { node: self.me.node, session: self.session }
    }

    pub(super) fn review_arbiter(&mut self, now: Time) {
        if self.arbiter.pending.is_some() || now < self.arbiter.retry_at || self.ended.is_some() {
            return;
        }
        let Some(petition) = self.next_petition(now) else { return };
        self.bind_standbys(&petition);
        self.errands.push_back(Errand::Petition(self.host(), petition.clone()));
        (self.arbiter.pending, self.arbiter.is_curious) = (Some((petition, now)), false);
    }

    fn next_petition(&mut self, now: Time) -> Option<Petition> {
        if !self.arbiter.is_enrolled {
            let enrolment = Enrolment {
                contact: self.me.clone(),
                session: self.session,
                beat: 0,
                capacity: self.capacity,
                door: self.door_url.clone(),
                build: self.signature.clone(),
                policy: self.policy.clone(),
            };
            return Some(Petition::Enrol(Box::new(enrolment), self.arbiter.dead().collect()));
        }
        let is_due = self.arbiter.is_curious || now - self.arbiter.renewed_at >= RENEW_EVERY;
        (self.seizure(now).or_else(|| self.amendment()).or_else(|| self.forfeiture()))
            .or_else(|| self.resignation())
            .or_else(|| self.restoration())
            .or_else(|| self.expulsion())
            .or_else(|| self.founding(now))
            .or_else(|| is_due.then(|| Petition::Renew(self.me.clone(), self.door_url.clone())))
    }

    fn restoration(&mut self) -> Option<Petition> {
        let Arbiter { directory, loaded, is_loading, .. } = &mut self.arbiter;
        if !directory.needs_restoring() || self.drain.is_some() {
            *loaded = None;
            return None;
        }
        let cut = directory.cut.as_ref().map(|cut| cut.number);
        loaded.take_if(|loaded| loaded.as_ref().map(|(cut, _)| cut.number) != cut);
        if loaded.is_none() && !std::mem::replace(is_loading, true) {
            self.errands.push_back(Errand::Load);
        }
        loaded.as_ref().map(|_| Petition::Restore { generation: directory.generation, cut })
    }

    fn expulsion(&self) -> Option<Petition> {
        self.arbiter.dead().next().map(|(host, beat)| Petition::Expel { host, beat })
    }

    /// A zone for each server that is there to run one.
    fn founding(&self, now: Time) -> Option<Petition> {
        let staying = self.colleagues.staying(now).count() + usize::from(self.drain.is_none());
        (self.domains.contains_key(&ZoneId::FIRST) && self.directory().zones.len() < staying)
            .then_some(Petition::Found)
    }

    pub(super) fn note_store(&mut self, problem: Option<&String>) {
        match (std::mem::replace(&mut self.arbiter.problem, problem.cloned()), problem) {
            (Some(_), None) => self.notices.push_back(ServerNotice::StoreRecovered),
            (old, Some(new)) if old.as_ref() != Some(new) => {
                self.notices.push_back(ServerNotice::StoreFailed(new.clone()));
            }
            _ => {}
        }
        self.tally.store_failures += u64::from(problem.is_some());
    }

    pub(super) fn on_ruling(
        &mut self,
        now: Time,
        outcome: Result<(Directory, Result<(), Denial>), String>,
    ) {
        let Some((petition, made_at)) = self.arbiter.pending.take() else { return };
        self.note_store(outcome.as_ref().err());
        let Ok((directory, verdict)) = outcome else {
            (self.arbiter.retry_at, self.arbiter.is_curious) = (now + RETRY, true);
            return;
        };
        let is_any_alive = self.arbiter.note_beats((made_at, now), self.me.node, &directory);
        match verdict {
            // Those that differ may all have died without resigning.
            Err(Denial::Mismatch(_) | Denial::Policy { .. }) if !is_any_alive => {
                return self.arbiter.retry_at = now + RETRY;
            }
            Err(Denial::Outdated) => self.arbiter.retry_at = now + RETRY / 10,
            Err(denial) if matches!(petition, Petition::Enrol(..)) => {
                return self.end(ServerPhase::Failed(ServerFailure::Refused(denial)));
            }
            _ => {}
        }
        if !directory.is_enrolled(self.host()) {
            return self.on_expelled(&directory);
        }
        (self.arbiter.is_enrolled, self.arbiter.renewed_at) = (true, made_at);
        self.adopt(now, directory);
        self.hurry(now);
    }

    fn on_expelled(&mut self, directory: &Directory) {
        if self.drain.is_some() {
            return self.end(ServerPhase::Stopped);
        }
        if directory.server(self.me.node).is_some() {
            return self.end(ServerPhase::Failed(ServerFailure::KeyInUse));
        }
        self.notices.push_back(ServerNotice::Expelled);
        self.drop_zones();
        self.arbiter.beats.clear();
        (self.session, self.arbiter.is_enrolled) = (self.draw_word(), false);
    }

    pub(super) fn on_loaded(
        &mut self,
        now: Time,
        outcome: Result<Result<Box<Loaded<G>>, SaveError>, String>,
    ) {
        self.arbiter.is_loading = false;
        match outcome {
            Ok(Ok(loaded)) => self.arbiter.loaded = Some(*loaded),
            Ok(Err(error)) => return self.end(ServerPhase::Failed(ServerFailure::Save(error))),
            Err(problem) => {
                self.note_store(Some(&problem));
                self.arbiter.retry_at = now + RETRY;
            }
        }
        self.hurry(now);
    }
}
