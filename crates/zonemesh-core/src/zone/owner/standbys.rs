//! The owner's standbys: the log that they get, and the confirming of ticks.
//!
//! Invariant: every listed standby holds every confirmed tick. After one is struck off, nothing
//! more is confirmed until the others hold a record that says so; that lets them outrank it.

use super::QUIET;
use crate::Time;
use crate::codec::{BitWriter, Lens};
use crate::planted::Bug;
use crate::stream::{Ack, Encoded, FeedId, Lane, Repairs, Sender, write_step};
use crate::time::ms;
use crate::world::{Game, LedgerOf, NodeId, SetupKey, Step, TickNo, World};
use crate::zone::Outbox;
use crate::zone::copy::write_setups;
use crate::zone::ledger_step;
use crate::zone::wire::{Message, Request, Roll};
use std::time::Duration;

/// A standby that takes in nothing for this long, and two round trips, is struck off.
const STRIKE_AFTER: Duration = ms(600);
/// So is one that falls this many seconds behind. One that is loading a snapshot gets longer.
const MAX_BACKLOG_S: usize = 3;
const MAX_LOADING_S: usize = 60;

/// A standby, or a node on its way to being one.
pub(crate) struct Backer {
    pub node: NodeId,
    listed: bool,
    /// The newest tick that it holds. Confirming waits for any backer that has one.
    held: Option<TickNo>,
    log: Option<(Request, Sender)>,
    progress_at: Time,
}

impl Backer {
    pub fn is_listed(&self) -> bool {
        self.listed
    }

    /// Listed, and taking this owner's log.
    pub fn is_ready(&self) -> bool {
        self.listed && self.held.is_some()
    }

    /// Ready, and has taken in something within the last `span` and a round trip.
    pub fn is_prompt(&self, now: Time, span: Duration) -> bool {
        self.is_ready() && now - self.progress_at < span + self.round_trip()
    }

    pub fn round_trip(&self) -> Duration {
        self.log.as_ref().map(|(_, log)| log.rtt).unwrap_or_default().limit()
    }

    pub fn holds(&self, tick: TickNo) -> bool {
        self.held >= Some(tick)
    }
}

pub(crate) struct Standbys<G: Game> {
    /// In order of succession.
    backers: Vec<Backer>,
    confirmed: TickNo,
    since: TickNo,
    /// Set while another owner may be running the zone.
    pub withhold: bool,
    /// The standbys that an arbiter lists, or may by now. Nothing is confirmed without them.
    pub bound: Vec<NodeId>,
    struck: Vec<NodeId>,
    /// The roll and the ledger as the last record left them. There is a ledger if there is a log.
    roll: Roll,
    ledger: Option<LedgerOf<G>>,
    /// For snapshots.
    cells: Encoded,
    step: BitWriter,
}

impl<G: Game> Standbys<G> {
    /// Two standbys, and one that is about to replace either. Those inherited from the last owner
    /// count only once they answer, or the dead would keep out the living.
    const MAX_BACKERS: usize = 3;

    pub(super) fn new(now: Time, roll: Roll) -> Self {
        let inherited =
            |&node| Backer { node, listed: true, held: None, log: None, progress_at: now };
        Self {
            backers: roll.standbys.iter().map(inherited).collect(),
            confirmed: roll.confirmed,
            since: roll.since,
            withhold: false,
            bound: Vec::new(),
            struck: Vec::new(),
            roll,
            ledger: None,
            cells: Encoded::new(Lens::ALL),
            step: BitWriter::default(),
        }
    }

    pub(super) fn into_roll(self) -> Roll {
        Roll { confirmed: self.confirmed, ..self.roll }
    }

    pub fn backers(&self) -> &[Backer] {
        &self.backers
    }

    pub fn confirmed(&self) -> TickNo {
        self.confirmed
    }

    /// Whether every standby that an arbiter lists is at least on its way to being one.
    pub fn are_all_bound_here(&self) -> bool {
        self.bound.iter().all(|&node| self.backers.iter().any(|backer| backer.node == node))
    }

    /// The standby that the last record names first.
    pub fn heir(&self) -> Option<&Backer> {
        self.backers.iter().find(|backer| Some(&backer.node) == self.roll.standbys.first())
    }

    /// Lets a node ask for the log, if there is room.
    pub fn recruit(&mut self, now: Time, node: NodeId) {
        let active = self.backers.iter().filter(|backer| !backer.listed || backer.log.is_some());
        if active.count() < Self::MAX_BACKERS && self.backers.iter().all(|b| b.node != node) {
            self.backers.push(Backer {
                node,
                listed: false,
                held: None,
                log: None,
                progress_at: now,
            });
        }
    }

    /// Strikes a node off. `tick` is the last that ran.
    pub fn dismiss(&mut self, node: NodeId, tick: TickNo) {
        if self.backers.extract_if(.., |backer| backer.node == node).any(|backer| backer.listed) {
            self.since = tick + 1;
        }
    }

    pub fn rank_by<K: Ord>(&mut self, key: impl Fn(&Backer) -> K) {
        self.backers.sort_by_key(key);
    }

    /// The nodes that were struck off for failing, since the last call.
    pub fn take_struck(&mut self) -> Vec<NodeId> {
        std::mem::take(&mut self.struck)
    }

    pub(super) fn strike_silent(&mut self, now: Time, awake_since: Time, world: &World<G>) {
        let has_failed = |backer: &&Backer| {
            let log = backer.log.as_ref().map(|(_, log)| log);
            let patience = STRIKE_AFTER + 2 * backer.round_trip();
            let seconds = if backer.held.is_some() { MAX_BACKLOG_S } else { MAX_LOADING_S };
            now - backer.progress_at.max(awake_since) > patience
                || log.is_some_and(|log| log.backlog() > seconds * G::TICK_HZ as usize)
        };
        for node in self.backers.iter().filter(has_failed).map(|b| b.node).collect::<Vec<_>>() {
            self.dismiss(node, world.tick());
            self.struck.push(node);
        }
    }

    /// Starts a log with a snapshot of the whole zone.
    pub(super) fn on_stand(
        &mut self,
        now: Time,
        from: NodeId,
        (request, known_setups): (Request, &[SetupKey]),
        world: &World<G>,
        out: &mut Outbox,
    ) {
        let Some(backer) = self.backers.iter_mut().find(|backer| backer.node == from) else {
            return;
        };
        match &backer.log {
            Some((old, _)) if old.session != request.session => {
                return self.dismiss(from, world.tick());
            }
            Some((old, _)) if old.attempt >= request.attempt => return,
            _ => {}
        }
        let mut bits = BitWriter::default();
        bits.value(&world.charter);
        bits.value(&world.memory);
        write_setups(world, known_setups.iter().copied(), &mut bits);
        bits.value(&self.roll);
        bits.value(self.ledger.get_or_insert_with(|| world.ledger.clone()));
        (0..world.grid.cells.len())
            .for_each(|place| self.cells.copy_whole(&world.grid, place, &mut bits));
        bits.flag(false);

        let mut log = Sender::new(Lane::Log, request.attempt);
        log.push(&bits);
        log.transmit(now, |datagram| out.send(from, datagram));
        (backer.log, backer.held, backer.progress_at) = (Some((request, log)), None, now);
    }

    pub(super) fn on_held(
        &mut self,
        now: Time,
        from: NodeId,
        (feed, ack): (FeedId, Ack),
        tick: Option<TickNo>,
        out: &mut Outbox,
    ) {
        let Some(backer) = self.backers.iter_mut().find(|backer| backer.node == from) else {
            return;
        };
        let Some((_, log)) = backer.log.as_mut().filter(|(_, log)| log.id == feed) else { return };
        if log.on_ack(now, ack) {
            backer.progress_at = now;
        }
        log.transmit(now, |datagram| out.send(from, datagram));
        backer.held = backer.held.max(tick);
        backer.listed |= backer.holds(self.confirmed);
    }

    pub(super) fn confirm(&mut self, tick: TickNo) {
        let is_missing =
            |&node: &NodeId| !self.backers.iter().any(|b| b.node == node && b.is_ready());
        if self.bound.iter().any(is_missing) && !Bug::StrikeWithoutArbiter.is_planted() {
            return;
        }
        let awaited = self.backers.iter().filter(|b| b.listed || b.held.is_some()).map(|b| b.held);
        let held = if Bug::ConfirmEarly.is_planted() { awaited.max() } else { awaited.min() };
        if let Some(held) =
            held.unwrap_or(Some(tick)).filter(|&held| held >= self.since && !self.withhold)
        {
            self.confirmed = self.confirmed.max(held.min(tick));
        }
    }

    fn has_log(&self) -> bool {
        self.backers.iter().any(|backer| backer.log.is_some())
    }

    pub(super) fn encode(&mut self, world: &World<G>, step: &Step<G::Entity>) {
        self.cells.forget();
        self.step.clear();
        if self.has_log() {
            write_step(&world.grid, step, &mut self.step);
        }
    }

    /// Sends the record of the tick that has just run.
    pub(super) fn log(&mut self, now: Time, world: &World<G>, out: &mut Outbox) {
        let standbys = self.backers.iter().filter(|b| b.listed).map(|b| b.node).collect();
        let roll = Roll { standbys, since: self.since, confirmed: self.confirmed };
        let old_roll = std::mem::replace(&mut self.roll, roll);
        let Some(old_ledger) = self.ledger.take().filter(|_| self.has_log()) else { return };

        let mut bits = BitWriter::default();
        write_setups(world, old_ledger.spaces.iter().flatten().map(|space| space.setup), &mut bits);
        bits.change(&self.roll, &old_roll);
        ledger_step::write::<G>(&world.ledger, old_ledger, &mut bits);
        bits.append(&self.step);
        self.ledger = Some(world.ledger.clone());

        for Backer { node, log, progress_at, .. } in &mut self.backers {
            let Some((_, log)) = log else { continue };
            log.push(&bits);
            if is_answering(now, *progress_at, log) {
                log.transmit(now, |datagram| out.send(*node, datagram));
            }
        }
    }

    /// Repairs the logs, and between ticks shows that the owner is alive.
    pub(super) fn keep_up(&mut self, now: Time, ticked: bool, out: &mut Outbox) {
        for Backer { node, log, progress_at, .. } in &mut self.backers {
            let Some((_, log)) = log else { continue };
            if is_answering(now, *progress_at, log) {
                log.repair(now, Repairs::Prompt, |datagram| out.send(*node, datagram));
                log.transmit(now, |datagram| out.send(*node, datagram));
                if !ticked {
                    Message::Beat { feed: log.id }.send(*node, out);
                }
            }
        }
    }
}

/// Whether a standby has acknowledged something lately enough to be sent more.
fn is_answering(now: Time, progress_at: Time, log: &Sender) -> bool {
    now - progress_at < QUIET + log.rtt.limit()
}
