//! The node that runs a zone's ticks and streams them to players, standbys and gateways.

mod census;
mod checkpoints;
mod fleet;
mod frames;
mod inputs;
mod route;
mod standbys;
mod subscriber;
mod subscribers;
mod trunks;

pub(crate) use census::{Census, Tile};
pub(crate) use fleet::Voucher;

use super::wire::{Datagram, Message, Request, Roll};
use super::{BEAT, Border, Lineage, Outbox, ZoneCopy};
use crate::Time;
use crate::planted::Bug;
use crate::save::{Restored, Snapshot};
use crate::time::ms;
use crate::world::{
    Auditor, Charter, Epoch, Fault, Finding, Game, NodeId, Rules, Step, TickNo, World, tick_period,
};
use standbys::Standbys;
use std::time::Duration;
use subscribers::Subscribers;

/// Nothing is sent to a node that has been silent this long. So an owner that has gone deaf
/// falls silent too, and is replaced.
const QUIET: Duration = ms(400);
/// A tick this late means that the owner itself was stalled, and others' silence tells nothing.
const STALL: Duration = ms(150);

/// Runs a zone.
pub struct Owner<G: Game> {
    world: World<G>,
    lineage: Lineage,
    step: Step<G::Entity>,
    subscribers: Subscribers<G>,
    pub(crate) standbys: Standbys<G>,
    /// The node that runs it, if that may be a gateway too.
    pub(crate) me: Option<NodeId>,
    /// Only a fleet's zones have one.
    pub(crate) border: Option<Box<Border<G>>>,
    next_tick: Time,
    /// It runs no ticks, but goes on delivering those that it ran.
    pub(crate) halted: bool,
    next_beat: Time,
    awake_since: Time,
    faults: Vec<Fault>,
    auditor: Option<Auditor>,
}

impl<G: Game> Owner<G> {
    /// Opens a new world. `seed` must be unpredictable.
    pub fn found(
        now: Time,
        (setup, epoch): (G::Setup, Epoch),
        seed: [u8; 32],
        max_players: usize,
    ) -> Result<Self, Fault> {
        let derive = |purpose| blake3::derive_key(purpose, &seed);
        let word = |purpose| crate::codec::short_hash(derive(purpose).into());
        let (seed, secret) = (word("zonemesh world seed"), derive("zonemesh world secret"));
        let world = World::new(Charter { seed, secret }, Rules::of(setup, [])?);
        let lineage = Lineage::found(epoch, word("zonemesh first reign"));
        Ok(Self::new(now, now, world, lineage, Roll::default(), max_players))
    }

    /// Continues from a save.
    pub(crate) fn restore(
        now: Time,
        Restored { remains, lineage }: Restored<G>,
        (epoch, random): (Epoch, u64),
        max_players: usize,
    ) -> Self {
        let world = World::restore(remains, epoch);
        let lineage = lineage.continued(world.tick(), epoch, random);
        let roll = Roll { confirmed: world.tick(), ..Roll::default() };
        Self::new(now, now, world, lineage, roll, max_players)
    }

    /// Continues from a copy. The old owner and its other standbys stay listed until they are
    /// struck off, so a takeover that was a mistake is found out before it confirms anything.
    pub(crate) fn take_over(
        now: Time,
        copy: ZoneCopy<G>,
        (me, epoch): (NodeId, Epoch),
        random: u64,
        max_players: usize,
    ) -> Self {
        let ZoneCopy { mut world, lineage, mut roll, owner, received_at } = copy;
        roll.standbys.retain(|&node| node != me && node != owner);
        roll.standbys.truncate(2);
        roll.standbys.extend((owner != me).then_some(owner));
        roll.since = world.tick();
        if Bug::ApplyInputTwice.is_planted() {
            let seats = world.ledger.seats.iter_mut().flatten();
            seats.for_each(|seat| seat.last_input = seat.last_input.saturating_sub(2));
        }
        let lineage = lineage.continued(world.tick(), epoch, random);
        let first_tick = now.max(received_at + tick_period::<G>());
        Self::new(now, first_tick, world, lineage, roll, max_players)
    }

    fn new(
        now: Time,
        next_tick: Time,
        mut world: World<G>,
        lineage: Lineage,
        roll: Roll,
        max_players: usize,
    ) -> Self {
        world.start_epoch(lineage.reign().epoch);
        Self {
            standbys: Standbys::new(now, roll),
            subscribers: Subscribers::new(max_players),
            world,
            lineage,
            step: Step::default(),
            me: None,
            border: None,
            next_tick,
            halted: false,
            auditor: None,
            next_beat: now,
            awake_since: now,
            faults: Vec::new(),
        }
    }

    /// Stops being the owner, and keeps the state in case nobody else carries on.
    pub(crate) fn step_down(self, now: Time, me: NodeId) -> ZoneCopy<G> {
        let Self { world, lineage, standbys, .. } = self;
        ZoneCopy { world, lineage, roll: standbys.into_roll(), owner: me, received_at: now }
    }

    /// The zone's state.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// The zone as it is now, for saving.
    pub fn snapshot(&self) -> Snapshot<G> {
        Snapshot::of(&self.world, &self.lineage, self.confirmed())
    }

    /// This reign and those that it continues.
    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// The newest tick that all the standbys hold.
    pub fn confirmed(&self) -> TickNo {
        self.standbys.confirmed()
    }

    /// The standbys that may take over, in order of succession.
    pub fn listed(&self) -> impl Iterator<Item = NodeId> {
        self.standbys.backers().iter().filter(|b| b.is_listed()).map(|backer| backer.node)
    }

    /// What went wrong in the game's hooks since the last call.
    pub fn take_faults(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.faults)
    }

    /// The players that have a seat, and when each was last heard.
    pub(crate) fn players(&self) -> impl Iterator<Item = (NodeId, Time)> {
        self.subscribers.seated()
    }

    /// Takes a player out of the world in the next tick, if it is in.
    pub fn remove_player(&mut self, player: NodeId) {
        self.subscribers.remove(player);
    }

    /// Runs every tick from now on again, in search of flaws in the game. It is slow.
    pub fn audit(&mut self) {
        self.auditor.get_or_insert_default();
    }

    /// What the audit has found.
    pub fn findings(&self) -> &[Finding] {
        self.auditor.as_ref().map_or(&[], |auditor| &auditor.findings)
    }

    /// Takes a datagram from `from`, whose present session is `session`.
    pub fn handle(
        &mut self,
        now: Time,
        (from, session): (NodeId, u64),
        bytes: &[u8],
        out: &mut Outbox,
    ) {
        if let Some(datagram) = Datagram::parse(bytes) {
            self.receive(now, (from, session), &datagram, out);
        }
    }

    pub(crate) fn receive(
        &mut self,
        now: Time,
        (from, session): (NodeId, u64),
        datagram: &Datagram,
        out: &mut Outbox,
    ) {
        let reign = self.lineage.reign();
        match *datagram {
            Datagram::Uplink(bytes) => self.subscribers.on_uplink(now, from, bytes, out),
            Datagram::Message(Message::Join { request, part, parts, bytes })
                if request.reign == reign && request.session == session =>
            {
                self.on_join(now, (from, request, None), (part, parts, bytes), out);
            }
            Datagram::Message(Message::Stand { request, ref known_setups })
                if request.reign == reign && request.session == session =>
            {
                self.standbys.on_stand(now, from, (request, known_setups), &self.world, out);
            }
            Datagram::Message(Message::Held { feed, ack, tick }) => {
                self.standbys.on_held(now, from, (feed, ack), tick, out);
                self.confirm(now);
            }
            // A checkpoint shows the whole world, so none goes to a node that the game hasn't let in.
            // In a fleet, only servers can ask.
            Datagram::Message(Message::Serve { request, ref known_setups })
                if request.reign == reign
                    && request.session == session
                    && (self.border.is_some() || self.world.ledger.seat_of(from).is_some()) =>
            {
                self.subscribers.trunks.open(now, from, (request, known_setups), out);
            }
            Datagram::Message(Message::Graft { feed, parent }) => {
                self.subscribers.trunks.graft(now, (from, feed), parent, out);
            }
            Datagram::Message(Message::Uplinks { feed, ack, ref uplinks }) => {
                self.subscribers.on_relayed(now, from, (feed, ack), uplinks, out);
            }
            _ => {}
        }
    }

    /// Takes one part of a player's application.
    pub(crate) fn on_join(
        &mut self,
        now: Time,
        applicant @ (player, ..): (NodeId, Request, Option<&Voucher>),
        (part, parts, bytes): (u8, u8, &[u8]),
        out: &mut Outbox,
    ) {
        // A player who only changes owners has its view at once, not with the next tick.
        if self.subscribers.on_join(
            now,
            applicant,
            (part.into(), parts.into(), bytes),
            &self.world,
            out,
        ) && self.lineage.has_run(self.world.tick())
        {
            let shown = (&self.world, self.standbys.confirmed(), self.border.as_deref());
            self.subscribers.serve_one(now, player, shown, out);
        }
    }

    /// Confirms what can be, and sends other zones what has waited for that.
    pub(crate) fn confirm(&mut self, now: Time) {
        self.standbys.confirm(self.world.tick());
        if let Some(border) = &mut self.border {
            border.send(now, &self.world, self.standbys.confirmed());
        }
    }

    /// When [`advance`](Self::advance) is next due.
    pub fn deadline(&self) -> Time {
        match self.standbys.backers() {
            _ if self.halted => self.next_beat,
            [] => self.next_tick,
            _ => self.next_tick.min(self.next_beat),
        }
    }

    /// Runs a tick if one is due, and keeps the feeds going.
    pub fn advance(&mut self, now: Time, out: &mut Outbox) {
        if now < self.deadline() {
            return;
        }
        if now - self.deadline() > STALL {
            self.awake_since = now;
        }
        let ticked = now >= self.next_tick && !self.halted;
        if ticked {
            // Ticks that were missed are not made up for: a burst would only make play jump.
            let on_time = self.next_tick + tick_period::<G>();
            self.next_tick = if on_time > now { on_time } else { now + tick_period::<G>() };
            self.tick(now, out);
        }
        self.standbys.keep_up(now, ticked, out);
        self.border.iter_mut().for_each(|border| border.repair(now));
        self.next_beat = now + BEAT;
        if self.next_beat + BEAT / 4 > self.next_tick && !self.halted {
            self.next_beat = self.next_tick;
        }
    }

    fn tick(&mut self, now: Time, out: &mut Outbox) {
        self.standbys.strike_silent(now, self.awake_since, &self.world);
        let news = self.subscribers.begin_tick(now, self.awake_since, &mut self.world);
        let before = self.auditor.is_some().then(|| (self.world.clone(), news.clone()));
        let (world, max_players) = (&mut self.world, self.subscribers.max_players);
        let mut outcome = match &mut self.border {
            Some(border) => {
                let tidings = border.begin_tick(world, &self.lineage);
                let locate = |id| border.locate(id);
                world.run_among((tidings, &locate), news, max_players, &mut self.step)
            }
            None => world.run(news, max_players, &mut self.step),
        };
        self.faults.append(&mut outcome.faults);

        self.subscribers.encode(&self.world, &self.step);
        self.standbys.encode(&self.world, &self.step);
        let parting = match &mut self.border {
            Some(border) => {
                let acked =
                    |player| self.subscribers.get(player).map_or(0, |s| s.framer.acked_event);
                border.end_tick(&mut self.world, &mut self.step, &mut outcome, &acked)
            }
            None => {
                self.world.apply(&mut self.step);
                Vec::new()
            }
        };
        if let Some((auditor, (world, news))) = self.auditor.as_mut().zip(before) {
            auditor.check(&world, &news, max_players, &self.world);
        }

        self.standbys.log(now, &self.world, out);
        self.confirm(now);
        self.subscribers.answer(now, &mut outcome, &self.world, out);
        for (seat, zone) in parting {
            self.subscribers.part_with(seat, zone, self.world.tick());
        }
        let (backers, border) = (self.standbys.backers(), self.border.as_deref());
        let is_host = |node| {
            border.is_some() || Some(node) == self.me || backers.iter().any(|b| b.node == node)
        };
        self.subscribers.serve_all(
            now,
            (&self.world, self.standbys.confirmed(), border),
            is_host,
            out,
        );
    }
}
