//! How a player who has no seat comes in: it logs in at the first zone's server, waits its turn if
//! the fleet is full, and has its avatar fetched.
//!
//! None of this outlives the owner. A new one has those who were waiting log in again.

use super::{Server, ServerNotice};
use crate::Time;
use crate::hosting::fleet::words::{Answer, LOGIN_PART_BYTES, Pass};
use crate::hosting::fleet::{Account, Credentials, Errand, Shelved};
use crate::save::Save;
use crate::time::ms;
use crate::world::{Epoch, Game, NodeId, Refusal, ZoneId};
use crate::zone::Memo;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// The most nodes that may be logging in. One more takes the place of the idlest.
const MAX_APPLICANTS: usize = 1024;
const MAX_LOGIN_PARTS: usize = Credentials::MAX_BYTES / LOGIN_PART_BYTES + 1;
/// A player that hasn't knocked for this long has given up.
const PATIENCE: Duration = ms(5000);
const RETRY: Duration = ms(500);

struct Applicant {
    session: u64,
    heard: Time,
    stage: Stage,
}

enum Stage {
    Collecting(Vec<Option<Vec<u8>>>),
    /// With the directory's version of the accounts when that began.
    Checking(u64),
    Passed(Pass),
    Refused(Refusal),
}

struct Newcomer {
    login: u64,
    heard: Time,
    /// Its place in the queue: 0 until it has asked for one, and none once it has been given room.
    place: Option<u32>,
}

#[derive(Default)]
pub(super) struct Admission {
    applicants: BTreeMap<NodeId, Applicant>,
    /// Accounts that have logged in and have no seat yet.
    newcomers: BTreeMap<NodeId, Newcomer>,
    queue: VecDeque<NodeId>,
    /// When each account's avatar may be asked for again.
    fetching: BTreeMap<NodeId, Time>,
    needs_shelf: bool,
}

impl Admission {
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    pub fn is_checking(&self, node: NodeId) -> bool {
        self.applicants.get(&node).is_some_and(|a| matches!(a.stage, Stage::Checking(_)))
    }

    pub fn withdraw(&mut self, account: NodeId) -> bool {
        self.newcomers.remove(&account).is_some()
    }

    pub fn has_room_for(&self, account: &Account) -> bool {
        self.newcomers
            .get(&account.id)
            .is_some_and(|n| n.login == account.login && n.place.is_none())
    }
}

impl<G: Game> Server<G> {
    /// What to tell a node that has the ticket and no pass.
    pub(super) fn invite(&mut self, now: Time, (node, session): (NodeId, u64)) -> Answer {
        let Some(office) = &mut self.office else { return self.referral(ZoneId::FIRST) };
        let applicants = &mut office.admission.applicants;
        applicants
            .extract_if(node..=node, |_, old| {
                old.session != session && !matches!(old.stage, Stage::Checking(_))
            })
            .for_each(drop);
        if applicants.len() >= MAX_APPLICANTS && !applicants.contains_key(&node) {
            let idle = applicants.iter().filter(|(_, a)| !matches!(a.stage, Stage::Checking(_)));
            let Some(idlest) = idle.min_by_key(|(_, a)| a.heard).map(|(&node, _)| node) else {
                return Answer::Wait(None);
            };
            applicants.remove(&idlest);
        }
        let fresh = Applicant { session, heard: now, stage: Stage::Collecting(Vec::new()) };
        let applicant = applicants.entry(node).or_insert(fresh);
        applicant.heard = now;
        match &applicant.stage {
            Stage::Collecting(_) => Answer::LogIn,
            Stage::Checking(_) => Answer::Wait(None),
            Stage::Passed(pass) => Answer::Pass(pass.clone()),
            Stage::Refused(refusal) => Answer::Refused(refusal.clone()),
        }
    }

    pub(super) fn on_credentials(
        &mut self,
        node: NodeId,
        (part, parts, bytes): (usize, usize, &[u8]),
    ) {
        let applicant = self.office.as_mut().and_then(|o| o.admission.applicants.get_mut(&node));
        let Some(Applicant { stage, .. }) =
            applicant.filter(|_| part < parts && parts <= MAX_LOGIN_PARTS)
        else {
            return;
        };
        let Stage::Collecting(collected) = stage else { return };
        collected.resize(parts, None);
        collected[part] = Some(bytes.to_vec());
        let whole: Option<Vec<&[u8]>> = collected.iter().map(Option::as_deref).collect();
        if let Some(credentials) =
            whole.and_then(|whole| postcard::from_bytes(&whole.concat()).ok())
        {
            *stage = Stage::Checking(self.arbiter.directory.accounts_version);
            self.errands.push_back(Errand::Login(node, credentials));
        }
    }

    pub(super) fn on_login(
        &mut self,
        now: Time,
        node: NodeId,
        outcome: Result<Result<Account, Refusal>, String>,
    ) {
        let applicant =
            self.office.as_ref().and_then(|office| office.admission.applicants.get(&node));
        let Some(&Applicant { session, stage: Stage::Checking(version), .. }) = applicant else {
            return;
        };
        let caller = (node, session);
        let stage = match outcome {
            Ok(Ok(account)) => {
                // Epochs only rise, so this is above any that an earlier owner has given.
                let epoch = self.domains.get(&ZoneId::FIRST).map_or(0, |first| first.epoch.0);
                self.tally.logins += 1;
                let account =
                    Account { login: u64::from(epoch) << 40 | self.tally.logins, ..account };
                self.notices.push_back(ServerNotice::LoggedIn {
                    account: account.id,
                    name: account.name.clone(),
                });
                Stage::Passed(self.issue_pass(caller, account, version))
            }
            Ok(Err(refusal)) => {
                self.notices
                    .push_back(ServerNotice::Refused { account: None, refusal: refusal.clone() });
                Stage::Refused(refusal.shortened())
            }
            Err(_) => Stage::Collecting(Vec::new()),
        };
        let Some(admission) = self.office.as_mut().map(|office| &mut office.admission) else {
            return;
        };
        if let Stage::Passed(Pass { account: Account { id, login, .. }, .. }) = stage {
            let place = admission.newcomers.get(&id).map_or(Some(0), |earlier| earlier.place);
            admission.newcomers.insert(id, Newcomer { login, heard: now, place });
        }
        let is_answered = !matches!(stage, Stage::Collecting(_));
        admission.applicants.insert(node, Applicant { session: caller.1, heard: now, stage });
        if is_answered {
            let answer = self.invite(now, caller);
            self.answer(caller, answer);
        }
    }

    /// What to tell a player who has a pass, and no seat at this server.
    pub(super) fn admit(&mut self, now: Time, caller: (NodeId, u64), account: &Account) -> Answer {
        let newcomer = self.office.as_ref().and_then(|it| it.admission.newcomers.get(&account.id));
        let is_new = newcomer.is_some_and(|newcomer| newcomer.place == Some(0));
        let (room, limit) = if is_new { self.room(now) } else { (0, 0) };
        let Some((office, first)) = self.office.as_mut().zip(self.domains.get_mut(&ZoneId::FIRST))
        else {
            return self.referral(ZoneId::FIRST);
        };
        if first.owner.world().memory.vault.abroad.contains(&account.id) {
            for &zone in self.owners.keys() {
                first.owner.border.iter_mut().for_each(|b| b.tell(zone, Memo::WhoHas(account.id)));
            }
            return Answer::Wait(None);
        }
        let Admission { newcomers, queue, applicants, .. } = &mut office.admission;
        let Some(newcomer) = newcomers.get_mut(&account.id).filter(|n| n.login == account.login)
        else {
            let is_spent = |a: &mut Applicant| matches!(&a.stage, Stage::Passed(pass) if pass.account.login <= account.login);
            applicants
                .extract_if(caller.0..=caller.0, |_, applicant| is_spent(applicant))
                .for_each(drop);
            return self.invite(now, caller);
        };
        newcomer.heard = now;
        if newcomer.place == Some(0) {
            if room == 0 && queue.len() >= self.queue as usize {
                return Answer::Refused(Refusal::Full { limit });
            }
            newcomer.place = (room == 0 || !queue.is_empty()).then(|| queue.len() as u32 + 1);
            queue.extend(newcomer.place.map(|_| account.id));
        }
        match newcomer.place {
            Some(place) => Answer::Wait(Some(place)),
            None => self.here(ZoneId::FIRST, None, account.login),
        }
    }

    /// How many more players fit, and how many in all.
    fn room(&self, now: Time) -> (usize, usize) {
        let Some((office, first)) = self.office.as_ref().zip(self.domains.get(&ZoneId::FIRST))
        else {
            return (0, 0);
        };
        let others =
            self.colleagues.staying(now).filter_map(|(node, _)| self.directory().server(node));
        let capacity =
            others.fold(self.capacity as usize, |sum, server| sum + server.capacity as usize);
        let world = first.owner.world();
        let limit = capacity.min(world.space(0).map_or(0, |(_, rules)| rules.max_players));
        let coming =
            office.admission.newcomers.values().filter(|newcomer| newcomer.place.is_none());
        let taken = world.seats().count() + world.memory.vault.abroad.len() + coming.count();
        (limit.saturating_sub(taken), limit)
    }

    pub(super) fn review_admission(&mut self, now: Time) {
        let Some((office, first)) = self.office.as_mut().zip(self.domains.get_mut(&ZoneId::FIRST))
        else {
            return;
        };
        let Admission { applicants, newcomers, queue, fetching, needs_shelf } =
            &mut office.admission;
        let (world, since) = (first.owner.world(), now - PATIENCE);
        let is_recent = |heard: Time| heard.max(self.awake_since) > since;
        applicants.retain(|_, a| is_recent(a.heard) || matches!(a.stage, Stage::Checking(_)));
        if !newcomers.is_empty() {
            for account in world.seats().map(|seat| seat.player) {
                newcomers.remove(&account);
            }
            newcomers.retain(|account, n| {
                is_recent(n.heard) && !world.memory.vault.abroad.contains(account)
            });
        }
        queue.retain(|account| newcomers.get(account).is_some_and(|n| n.place > Some(0)));
        fetching.retain(|_, again_at| now < *again_at);
        self.errands.extend(std::mem::take(needs_shelf).then_some(Errand::Shelf(first.epoch)));
        if queue.is_empty() {
            return;
        }
        let (room, _) = self.room(now);
        let Some(Admission { newcomers, queue, .. }) =
            self.office.as_mut().map(|o| &mut o.admission)
        else {
            return;
        };
        for (place, account) in (1..).zip(queue.iter()) {
            let place = u32::saturating_sub(place, room.try_into().unwrap_or(u32::MAX));
            newcomers
                .get_mut(account)
                .into_iter()
                .for_each(|n| n.place = Some(place).filter(|&p| p > 0));
        }
        queue.drain(..room.min(queue.len()));
    }

    /// After the first zone's tick: asks for the avatars that its joins wait for.
    pub(super) fn fetch_avatars(&mut self) {
        let Some((office, first)) = self.office.as_mut().zip(self.domains.get_mut(&ZoneId::FIRST))
        else {
            return;
        };
        let Some(border) = &mut first.owner.border else { return };
        for account in border.to_fetch.drain(..) {
            if let std::collections::btree_map::Entry::Vacant(place) =
                office.admission.fetching.entry(account)
            {
                place.insert(Time::NEVER);
                self.errands.push_back(Errand::Fetch(first.epoch, account));
            }
        }
    }

    pub(super) fn on_fetched(
        &mut self,
        now: Time,
        (epoch, account): (Epoch, NodeId),
        outcome: Result<Save, String>,
    ) {
        let first = self.domains.get_mut(&ZoneId::FIRST).filter(|first| first.epoch == epoch);
        let Some((office, first)) = self.office.as_mut().zip(first) else { return };
        office.admission.fetching.insert(account, now + RETRY);
        match outcome.map(|save| save.fetched::<G>(account)) {
            Ok(Ok(fetched)) => first
                .owner
                .border
                .iter_mut()
                .zip([fetched])
                .for_each(|(b, f)| b.tidings.fetched.push(f)),
            Ok(Err(error)) => self.turn_out(account, Refusal::Save(error.to_string())),
            Err(_) => {}
        }
    }

    pub(super) fn on_shelf(&mut self, epoch: Epoch, outcome: Result<Vec<Shelved>, String>) {
        let first = self.domains.get_mut(&ZoneId::FIRST).filter(|first| first.epoch == epoch);
        let Some((office, first)) = self.office.as_mut().zip(first) else { return };
        match outcome {
            Ok(shelved) => first.owner.stock_shelf(shelved),
            Err(_) => office.admission.needs_shelf = true,
        }
    }
}
