//! One player at the owner: its application, its turns, and its feed of frames.

use super::QUIET;
use super::frames::{Framer, Press};
use super::inputs::InputQueue;
use super::route::Route;
use super::trunks::Trunks;
use crate::Time;
use crate::cache::prefetch;
use crate::codec::{BitReader, from_bytes};
use crate::stream::{Ack, Budget, Lane, Repairs, Sender};
use crate::world::{Game, NodeId, Refusal, SeatNo, SeatOf, TickNo, World, ZoneId, tick_period};
use crate::zone::wire::{Application, Message, Pace, Request};
use crate::zone::{Border, Outbox};

/// A player that is this far behind gets no more frames. When it has caught up, it starts afresh.
const MAX_BACKLOG_S: usize = 3;

/// A player whose seat has left gets this many more frames, in which to follow it.
const PARTING_TICKS: u64 = 10;

pub(super) enum Stage<G: Game> {
    /// Parts of the application that have come.
    Applying(Vec<Option<Vec<u8>>>),
    /// The next tick will answer.
    Waiting,
    Seated(SeatNo, InputQueue<G>),
    /// Its seat left for that zone in that tick. It is shown its ghost until it has followed.
    Parting(Box<SeatOf<G>>, ZoneId, TickNo),
    Refused(Refusal),
}

pub(super) struct Subscriber<G: Game> {
    pub node: NodeId,
    pub request: Request,
    pub heard: Time,
    pub stage: Stage<G>,
    pub feed: Sender,
    pub route: Option<Box<Route>>,
    budget: Budget,
    pub framer: Framer<G>,
    /// The size of its last frame.
    pub frame_bits: u32,
}

impl<G: Game> Subscriber<G> {
    pub fn new(now: Time, node: NodeId, request: Request, parts: usize) -> Self {
        Self {
            node,
            request,
            heard: now,
            stage: Stage::Applying(vec![None; parts]),
            feed: Sender::new(Lane::Frames, request.attempt),
            route: None,
            budget: Budget::new(now),
            framer: Framer::default(),
            frame_bits: 0,
        }
    }

    /// The application, when this part completes it.
    pub fn collect(
        &mut self,
        part: usize,
        bytes: &[u8],
        out: &mut Outbox,
    ) -> Option<Application<G::Entity>> {
        self.repeat_refusal(out);
        let Stage::Applying(parts) = &mut self.stage else { return None };
        *parts.get_mut(part)? = Some(bytes.to_vec());
        let whole: Vec<&[u8]> = parts.iter().map(Option::as_deref).collect::<Option<_>>()?;
        let mut application: Application<_> = from_bytes(&whole.concat()).ok()?;
        self.framer.known_setups = std::mem::take(&mut application.known_setups);
        (self.framer.last_event, self.framer.acked_event) =
            (application.last_event, application.last_event);
        self.budget.start_from(self.heard, application.capacity_kb_s);
        Some(application)
    }

    pub fn seat(&mut self, now: Time, no: SeatNo, world: &World<G>) {
        let last_input = world.ledger.seat(no).map_or(0, |seat| seat.last_input);
        self.stage = Stage::Seated(no, InputQueue::new(now, last_input));
    }

    pub fn refuse(&mut self, refusal: Refusal, out: &mut Outbox) {
        self.stage = Stage::Refused(refusal.shortened());
        self.repeat_refusal(out);
    }

    fn repeat_refusal(&self, out: &mut Outbox) {
        if let Stage::Refused(refusal) = &self.stage {
            Message::Refused { feed: self.feed.id, refusal: refusal.clone() }.send(self.node, out);
        }
    }

    #[inline]
    pub fn on_uplink(&mut self, now: Time, ack: Ack, turns: &mut BitReader, out: &mut Outbox) {
        match &mut self.stage {
            Stage::Seated(_, inputs) => _ = inputs.receive(now, turns),
            _ => self.repeat_refusal(out),
        }
        self.heard = now;
        self.feed.on_ack(now, ack);
        self.feed.transmit(now, |datagram| out.send(self.node, datagram));
    }

    /// Takes the player's word on which gateway it uses.
    #[inline]
    pub fn reroute(&mut self, now: Time, gateway: Option<NodeId>, out: &mut Outbox) {
        if gateway == self.route.as_ref().map(|route| route.gateway) {
            return;
        }
        self.route = gateway.map(|gateway| Box::new(Route::new(now, gateway)));
        self.budget.is_relayed = gateway.is_some();
        if gateway.is_none() {
            self.feed.resend(now, |datagram| out.send(self.node, datagram));
        }
    }

    /// Starts to load what [`serve`](Self::serve) will reach through pointers.
    #[inline]
    pub fn prefetch(&self, world: &World<G>) {
        self.feed.prefetch();
        self.framer.prefetch_cell(world);
        if let Stage::Seated(no, _) = self.stage {
            world.ledger.seats.get(no.0 as usize).inspect(|&seat| prefetch(seat));
        }
    }

    /// Sends the frame of the tick that has just run, and repairs earlier ones.
    #[inline]
    pub fn serve(
        &mut self,
        now: Time,
        (world, confirmed, border): (&World<G>, TickNo, Option<&Border<G>>),
        press: &mut Press,
        trunks: Option<&mut Trunks<G>>,
        out: &mut Outbox,
    ) {
        let (seat, no, pace, confirmed) = match &self.stage {
            Stage::Seated(no, inputs) => {
                (world.ledger.seat(*no), Some(*no), inputs.pace, confirmed)
            }
            Stage::Parting(seat, _, tick)
                if self.framer.is_in_step(world.tick()) && world.tick() - *tick < PARTING_TICKS =>
            {
                (Some(&**seat), None, Pace::default(), confirmed.min(*tick))
            }
            _ => return,
        };
        let seat = seat.filter(|seat| border.is_none_or(|border| border.can_show(world, seat)));
        let period = tick_period::<G>();
        let allowance = self.budget.allow(now, period, &mut self.feed, self.framer.is_behind);
        let room = if self.framer.is_in_step(world.tick()) {
            MAX_BACKLOG_S * G::TICK_HZ as usize
        } else {
            1
        };
        let is_heard = self.heard > now - QUIET;
        let mut relay = self.route.as_mut().zip(trunks).filter(|_| is_heard);
        press.cells.quotes = relay.is_some().then(Vec::new);
        let notes = (confirmed, pace, self.budget.capacity_kb_s());
        self.framer.note_backlog(self.feed.backlog());
        if let Some(seat) = seat.filter(|_| self.feed.backlog() < room)
            && self.framer.write((world, seat, no), notes, allowance, press).is_some()
        {
            self.frame_bits = press.bits.len() as u32;
            match relay.as_mut().zip(press.cells.quotes.as_ref()) {
                Some(((route, trunks), quotes)) => {
                    route.push(now, (self.node, &press.bits, quotes), &mut self.feed, trunks)
                }
                None => self.feed.push(&press.bits),
            }
        }
        if is_heard {
            let repairs =
                if self.budget.is_limited() { Repairs::Sparing } else { Repairs::Insured(period) };
            if relay.is_none_or(|(route, _)| !route.sees_to_repairs(now, &self.feed)) {
                self.feed.repair(now, repairs, |datagram| out.send(self.node, datagram));
            }
            self.feed.transmit(now, |datagram| out.send(self.node, datagram));
        }
    }
}
