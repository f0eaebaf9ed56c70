//! Who is heard as a player. A zone knows players only by their accounts, and the door translates.
//!
//! Invariants: nothing is remembered of a node until it has shown the ticket's secret or a pass; and
//! an account's datagrams come from, and go to, only the node with its latest login.

use super::Server;
use crate::Time;
use crate::hosting::Action;
use crate::hosting::fleet::words::{Answer, Ground, Knock, Pass, Word};
use crate::hosting::fleet::{Account, Errand};
use crate::time::ms;
use crate::world::{Game, NodeId, Refusal, ZoneId};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const FORGET_AFTER: Duration = ms(10_000);
/// A directory that is no older is taken to be current.
const FRESH: Duration = ms(1500);
const TIDY_EVERY: Duration = ms(1000);

/// A node that has logged in.
pub(super) struct Caller {
    pub account: Account,
    pub session: u64,
    /// The zone that its datagrams are for.
    pub zone: ZoneId,
    pub heard: Time,
    /// Set once it may play no longer.
    pub refusal: Option<Refusal>,
    /// A hash of the servers that it was last told to keep in touch with.
    pub told: u64,
}

#[derive(Default)]
pub(super) struct Door {
    pub callers: BTreeMap<NodeId, Caller>,
    /// By account.
    pub devices: BTreeMap<NodeId, NodeId>,
    pub needs_vetting: bool,
    /// Accounts that have come with passes from before the last ban.
    unvetted: BTreeSet<NodeId>,
    is_vetting: bool,
    tidy_at: Time,
    pub directions_at: Time,
}

impl Door {
    /// The passes of an earlier generation are void.
    pub fn close_all(&mut self) {
        (self.callers, self.devices) = Default::default();
    }
}

fn signed_part(caller: (NodeId, u64), pass: &Pass) -> Vec<u8> {
    let part = (caller, pass.generation, pass.accounts_version, &pass.account);
    postcard::to_stdvec(&part).expect("a vector takes it")
}

impl<G: Game> Server<G> {
    pub(super) fn answer(&mut self, (node, session): (NodeId, u64), answer: Answer) {
        Word::Answer(session, answer).send(node, &mut self.outbox);
    }

    /// Answers whichever node an account is playing at, if it has called here.
    pub(super) fn tell(&mut self, account: NodeId, answer: Answer) {
        let node = self.door.devices.get(&account).copied();
        if let Some(caller) =
            node.and_then(|node| Some((node, self.door.callers.get(&node)?.session)))
        {
            self.answer(caller, answer);
        }
    }

    pub(super) fn issue_pass(
        &self,
        caller: (NodeId, u64),
        account: Account,
        accounts_version: u64,
    ) -> Pass {
        let pass = Pass { generation: self.generation(), accounts_version, account, mac: [0; 16] };
        Pass { mac: self.pass_key.sign(&[&signed_part(caller, &pass)]), ..pass }
    }

    pub(super) fn on_knock(&mut self, now: Time, node: NodeId, knock: Knock) {
        let caller = (node, knock.session);
        let answer = match knock.ground {
            Ground::Ticket(proof, _)
                if !self
                    .knock_key
                    .verifies(&[node.as_bytes(), self.me.node.as_bytes()], &proof) =>
            {
                self.actions.push_back(Action::Rebuff(node));
                Answer::Denied
            }
            Ground::Ticket(_, signature) => match self.signature.compare(&signature) {
                Ok(()) => self.invite(now, caller),
                Err(_) => Answer::Mismatch(self.signature.clone()),
            },
            Ground::Pass(pass)
                if !self.pass_key.verifies(&[&signed_part(caller, &pass)], &pass.mac) =>
            {
                Answer::Expired
            }
            // A later generation is news, unless the store has been put back from a backup.
            Ground::Pass(pass)
                if pass.generation > self.generation() && now - self.arbiter.renewed_at > FRESH =>
            {
                Answer::Wait(None)
            }
            Ground::Pass(pass) if pass.generation != self.generation() => Answer::Expired,
            Ground::Pass(pass) => match self.let_in(now, caller, &pass, knock.zone) {
                Ok(()) => self.guide(now, caller, &pass.account, knock.is_lost),
                Err(refusal) => Answer::Refused(refusal),
            },
        };
        self.answer(caller, answer);
    }

    fn let_in(
        &mut self,
        now: Time,
        (node, session): (NodeId, u64),
        &Pass { ref account, accounts_version, .. }: &Pass,
        zone: ZoneId,
    ) -> Result<(), Refusal> {
        let Door { callers, devices, .. } = &mut self.door;
        let latest =
            devices.get(&account.id).and_then(|device| Some((*device, callers.get_mut(device)?)));
        match latest {
            // A session that has logged in again may still have older knocks on their way.
            Some((_, latest))
                if latest.account.login > account.login && latest.session != session =>
            {
                return Err(Refusal::Replaced);
            }
            Some((_, latest)) if latest.account.login >= account.login => {
                latest.heard = now;
                // An owner goes by where the player has joined, since a knock may be older.
                latest.zone = if self.gateways.contains_key(&zone) { zone } else { latest.zone };
                return latest.refusal.clone().map_or(Ok(()), Err);
            }
            Some((device, earlier)) if (device, earlier.session) != (node, session) => {
                earlier.refusal = Some(Refusal::Replaced);
                self.tell(account.id, Answer::Refused(Refusal::Replaced));
            }
            _ => {}
        }
        let caller =
            Caller { account: account.clone(), session, zone, heard: now, refusal: None, told: 0 };
        // One node is one player, so an account that it had before has no device now.
        if let Some(old) = self.door.callers.insert(node, caller) {
            self.door
                .devices
                .extract_if(old.account.id..=old.account.id, |_, at| *at == node)
                .for_each(drop);
        }
        self.door.devices.insert(account.id, node);
        if accounts_version < self.directory().accounts_version {
            self.door.unvetted.insert(account.id);
        }
        Ok(())
    }

    pub(super) fn on_bye(&mut self, node: NodeId) {
        let Some(caller) = self.door.callers.get(&node).filter(|caller| caller.refusal.is_none())
        else {
            return;
        };
        let (Account { id, login, .. }, session) = (caller.account.clone(), caller.session);
        let was_waiting = self.office.as_mut().is_some_and(|office| office.admission.withdraw(id));
        let seat = self.seat_of(id).map(|(zone, seat)| (zone, seat.profile.login <= login));
        if let Some(domain) =
            seat.filter(|seat| seat.1).and_then(|seat| self.domains.get_mut(&seat.0))
        {
            domain.owner.remove_player(id);
        }
        if was_waiting || seat.is_some() {
            self.answer((node, session), Answer::Farewell);
        }
    }

    /// Ends an account's play.
    pub(super) fn turn_out(&mut self, account: NodeId, refusal: Refusal) {
        let refusal = refusal.shortened();
        self.tell(account, Answer::Refused(refusal.clone()));
        let caller =
            self.door.devices.get(&account).and_then(|node| self.door.callers.get_mut(node));
        caller.into_iter().for_each(|caller| caller.refusal = Some(refusal.clone()));
        self.domains.values_mut().for_each(|domain| domain.owner.remove_player(account));
        self.office.iter_mut().for_each(|office| _ = office.admission.withdraw(account));
        self.notices.push_back(super::ServerNotice::Refused { account: Some(account), refusal });
    }

    pub(super) fn review_door(&mut self, now: Time) {
        let door = &mut self.door;
        if now < door.tidy_at {
            return;
        }
        door.tidy_at = now + TIDY_EVERY;
        let is_silent = |_: &NodeId, caller: &mut Caller| {
            now - caller.heard.max(self.awake_since) > FORGET_AFTER
        };
        for (node, Caller { account, .. }) in door.callers.extract_if(.., is_silent) {
            door.devices.extract_if(account.id..=account.id, |_, at| *at == node).for_each(drop);
            self.actions.push_back(Action::HangUp(node));
        }
        if std::mem::take(&mut door.needs_vetting) {
            let seats = self.domains.values().flat_map(|domain| domain.owner.world().seats());
            door.unvetted.extend(seats.map(|seat| seat.player).chain(door.devices.keys().copied()));
        }
        if !door.unvetted.is_empty() && !std::mem::replace(&mut door.is_vetting, true) {
            let accounts = std::mem::take(&mut door.unvetted).into_iter();
            self.errands.push_back(Errand::Vet(accounts.collect()));
        }
    }

    pub(super) fn on_vetted(&mut self, outcome: Result<Vec<(NodeId, Refusal)>, String>) {
        self.door.is_vetting = false;
        self.door.needs_vetting |= outcome.is_err();
        outcome
            .into_iter()
            .flatten()
            .for_each(|(account, refusal)| self.turn_out(account, refusal));
    }
}
