//! The node that runs a zone's ticks and streams them to players, standbys and gateways.

mod checkpoints;
mod frames;
mod inputs;
mod route;
mod standbys;
mod subscriber;
mod subscribers;
mod trunks;

use super::wire::{Datagram, Message, Roll};
use super::{BEAT, Lineage, Outbox, ZoneCopy};
use crate::Time;
use crate::planted::Bug;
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
                let part = (usize::from(part), usize::from(parts), bytes);
                // A player who only changes owners has its view at once, not with the next tick.
                if self.subscribers.on_join(now, (from, request), part, &self.world, out)
                    && self.lineage.has_run(self.world.tick())
                {
                    self.subscribers.serve_one(
                        now,
                        from,
                        &self.world,
                        self.standbys.confirmed(),
                        out,
                    );
                }
            }
            Datagram::Message(Message::Stand { request, ref known_setups })
                if request.reign == reign && request.session == session =>
            {
                self.standbys.on_stand(now, from, (request, known_setups), &self.world, out);
            }
            Datagram::Message(Message::Held { feed, ack, tick }) => {
                self.standbys.on_held(now, from, (feed, ack), tick, out);
                self.standbys.confirm(self.world.tick());
            }
            // A checkpoint shows the whole world, so none goes to a node that the game hasn't let in.
            Datagram::Message(Message::Serve { request, ref known_setups })
                if request.reign == reign
                    && request.session == session
                    && self.world.ledger.seat_of(from).is_some() =>
            {
                self.subscribers.trunks.open(now, from, request, known_setups);
            }
            Datagram::Message(Message::Uplinks { feed, ack, ref uplinks }) => {
                self.subscribers.on_relayed(now, from, (feed, ack), uplinks, out);
            }
            _ => {}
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
        self.next_beat = now + BEAT;
        if self.next_beat + BEAT / 4 > self.next_tick && !self.halted {
            self.next_beat = self.next_tick;
        }
    }

    fn tick(&mut self, now: Time, out: &mut Outbox) {
        self.standbys.strike_silent(now, self.awake_since, &self.world);
        let news = self.subscribers.begin_tick(now, self.awake_since, &mut self.world);
        let before = self.auditor.is_some().then(|| (self.world.clone(), news.clone()));
        let outcome = self.world.run(news, self.subscribers.max_players, &mut self.step);
        self.faults.extend(outcome.faults);

        self.subscribers.encode(&self.world, &self.step);
        self.standbys.encode(&self.world, &self.step);
        self.world.apply(&mut self.step);
        if let Some((auditor, (world, news))) = self.auditor.as_mut().zip(before) {
            auditor.check(&world, &news, self.subscribers.max_players, &self.world);
        }

        self.standbys.log(now, &self.world, out);
        self.standbys.confirm(self.world.tick());
        self.subscribers.answer(now, outcome.answers, &self.world, out);
        let (confirmed, backers) = (self.standbys.confirmed(), self.standbys.backers());
        let is_host = |node| Some(node) == self.me || backers.iter().any(|b| b.node == node);
        self.subscribers.serve_all(now, (&self.world, confirmed), is_host, out);
    }
}
