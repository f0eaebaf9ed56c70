//! The owner's players: their joins, their inputs, and a frame for each in every tick.
//!
//! Nothing here outlives the owner. What must is in the ledger's seats, and a new owner builds
//! this again as players join it.

use super::QUIET;
use super::inputs::InputQueue;
use crate::codec::{BitReader, BitWriter, Decoded, Format, Lens, from_bytes};
use crate::stream::{Encoded, FeedId, Lane, Sender, Viewer};
use crate::time::ms;
use crate::world::{Game, NodeId, Notice, Refusal, SeatNo, Step, TickNo, World};
use crate::zone::Outbox;
use crate::zone::wire::{Application, Head, MAX_JOIN_PARTS, Message, Request};
use crate::{Replicated, Time};
use rustc_hash::FxHashMap;
use std::time::Duration;

/// A player who is silent this long has dropped.
const DROP_AFTER: Duration = ms(1000);
/// A node with no seat is forgotten after this much silence.
const FORGET_AFTER: Duration = ms(5000);
/// The most nodes that may be waiting for a seat, or have been refused one.
const MAX_UNSEATED: usize = 4096;
/// A player that is this far behind gets no more frames. When it has caught up, it starts afresh.
const MAX_BACKLOG_S: usize = 2;

enum Stage<I> {
    /// Parts of the application that have come.
    Applying(Vec<Option<Vec<u8>>>),
    /// The next tick will answer.
    Waiting,
    Seated(SeatNo, InputQueue<I>),
    Refused(Refusal),
}

struct Subscriber<G: Game> {
    node: NodeId,
    request: Request,
    heard: Time,
    stage: Stage<G::Input>,
    feed: Sender,
    viewer: Viewer<G::Entity>,
    /// The head of the last frame.
    head: Option<Head>,
}

pub(super) struct Audience<G: Game> {
    pub max_players: usize,
    subscribers: Vec<Subscriber<G>>,
    places: FxHashMap<NodeId, usize>,
    notices: Vec<Notice<G::Entity>>,
    writer: FrameWriter,
}

/// What all frames of a tick share.
struct FrameWriter {
    cells: Encoded,
    bits: BitWriter,
    bytes: Vec<u8>,
}

impl<G: Game> Audience<G> {
    pub fn new(max_players: usize) -> Self {
        let (subscribers, places, notices, bits, bytes) = Default::default();
        let writer = FrameWriter { cells: Encoded::new(Lens::PUBLIC), bits, bytes };
        Self { max_players, subscribers, places, notices, writer }
    }

    pub fn seated(&self) -> impl Iterator<Item = (NodeId, Time)> {
        let seated = self.subscribers.iter().filter(|s| matches!(s.stage, Stage::Seated(..)));
        seated.map(|subscriber| (subscriber.node, subscriber.heard))
    }

    pub fn remove(&mut self, player: NodeId) {
        self.notices.retain(|notice| notice.player() != player);
        self.notices.push(Notice::Leave(player));
        self.retain(|subscriber| subscriber.node != player);
    }

    fn retain(&mut self, keep: impl FnMut(&Subscriber<G>) -> bool) {
        self.subscribers.retain(keep);
        if self.subscribers.len() != self.places.len() {
            self.places =
                self.subscribers.iter().zip(0..).map(|(s, place)| (s.node, place)).collect();
        }
    }

    /// Takes one part of an application. Returns true if that seats the player at once.
    pub fn on_join(
        &mut self,
        now: Time,
        (node, request): (NodeId, Request),
        (part, parts, bytes): (usize, usize, &[u8]),
        world: &World<G>,
        out: &mut Outbox,
    ) -> bool {
        let room = self.subscribers.len() < world.ledger.seats.len() + MAX_UNSEATED;
        let fresh = || Subscriber::new(now, node, request, parts);
        let place = match self.places.get(&node) {
            _ if parts > MAX_JOIN_PARTS => return false,
            Some(&place) => place,
            None if !room => return false,
            None => {
                self.places.insert(node, self.subscribers.len());
                self.subscribers.push(fresh());
                self.subscribers.len() - 1
            }
        };
        let subscriber = &mut self.subscribers[place];
        if request.session != subscriber.request.session
            || request.attempt > subscriber.request.attempt
        {
            *subscriber = fresh();
            self.notices.retain(|n| !(matches!(n, Notice::Join { .. }) && n.player() == node));
        } else if request.attempt < subscriber.request.attempt {
            return false;
        }
        subscriber.heard = now;
        let Some(Ok(Application { profile, last_input, reset })) =
            subscriber.collect(part, bytes, out)
        else {
            return false;
        };
        let leaving = self.notices.iter().any(|n| matches!(n, Notice::Leave(p) if *p == node));
        match (profile.problem(), world.ledger.seat_of(node)) {
            (Some(problem), _) => subscriber.refuse(Refusal::because(problem), out),
            (_, Some((no, seat)))
                if seat.session == request.session
                    && seat.away_since.is_none()
                    && reset.is_none()
                    && !leaving =>
            {
                subscriber.stage = Stage::Seated(no, InputQueue::new(seat.last_input));
                return true;
            }
            _ => {
                subscriber.stage = Stage::Waiting;
                let session = request.session;
                self.notices.push(Notice::Join {
                    player: node,
                    session,
                    last_input,
                    profile,
                    reset,
                });
            }
        }
        false
    }

    #[inline]
    pub fn on_uplink(&mut self, now: Time, from: NodeId, bytes: &[u8], out: &mut Outbox) {
        let mut bits = BitReader::new(bytes);
        let Ok((feed, ack)) = bits.value() else { return };
        let Some(subscriber) = self.places.get(&from).map(|&place| &mut self.subscribers[place])
        else {
            return Message::Forgotten { feed }.send(from, out);
        };
        match &mut subscriber.stage {
            _ if feed != subscriber.feed.id => return,
            Stage::Seated(_, inputs) => drop(inputs.receive(&mut bits)),
            Stage::Refused(refusal) => {
                Message::Refused { feed, refusal: refusal.clone() }.send(from, out)
            }
            Stage::Applying(_) | Stage::Waiting => {}
        }
        subscriber.heard = now;
        subscriber.feed.on_ack(now, ack);
        subscriber.feed.transmit(now, |datagram| out.send(from, datagram));
    }

    /// Puts each player's input in its seat, and returns the news of players for the tick.
    pub fn begin_tick(
        &mut self,
        now: Time,
        awake_since: Time,
        world: &mut World<G>,
    ) -> Vec<Notice<G::Entity>> {
        let mut present = vec![now - awake_since < DROP_AFTER; world.ledger.seats.len()];
        for seat in world.ledger.seats.iter_mut().flatten() {
            seat.first_input = seat.last_input.saturating_add(1);
            seat.input.release();
        }
        let recently = now - DROP_AFTER;
        for subscriber in &mut self.subscribers {
            if let Stage::Seated(no, inputs) = &mut subscriber.stage
                && let Some(seat) = world.ledger.seat_mut(*no)
                && subscriber.heard > recently
            {
                present[no.0 as usize] = true;
                inputs.feed(seat);
                if seat.away_since.is_some() {
                    self.notices.push(Notice::Back(seat.player));
                }
            }
        }
        let mut dropped = Vec::new();
        for (seat, present) in world.ledger.seats.iter_mut().zip(present) {
            if let Some(seat) = seat.as_mut().filter(|seat| !present && seat.away_since.is_none()) {
                seat.input = G::Input::default();
                seat.input.round(Format::Exact);
                dropped.push(Notice::Dropped(seat.player));
            }
        }
        dropped.append(&mut self.notices);
        dropped
    }

    pub fn encode(&mut self, world: &World<G>, step: &Step<G::Entity>) {
        self.writer.cells.encode(&world.grid, step);
    }

    /// Seats or refuses those whom the tick has answered.
    pub fn answer(
        &mut self,
        answers: Vec<(NodeId, Result<SeatNo, Refusal>)>,
        world: &World<G>,
        out: &mut Outbox,
    ) {
        for (player, answer) in answers {
            let Some(&place) = self.places.get(&player) else { continue };
            let subscriber = &mut self.subscribers[place];
            match answer {
                Ok(no) => {
                    let last_input = world.ledger.seat(no).map_or(0, |seat| seat.last_input);
                    subscriber.stage = Stage::Seated(no, InputQueue::new(last_input));
                }
                Err(refusal) => subscriber.refuse(refusal, out),
            }
        }
    }

    pub fn serve_one(
        &mut self,
        now: Time,
        player: NodeId,
        world: &World<G>,
        confirmed: TickNo,
        out: &mut Outbox,
    ) {
        self.subscribers[self.places[&player]].serve(now, world, confirmed, &mut self.writer, out);
    }

    pub fn serve_all(&mut self, now: Time, world: &World<G>, confirmed: TickNo, out: &mut Outbox) {
        let recently = now - FORGET_AFTER;
        self.retain(|subscriber| match subscriber.stage {
            Stage::Seated(no, _) => {
                world.ledger.seat(no).is_some_and(|seat| seat.player == subscriber.node)
            }
            _ => subscriber.heard > recently,
        });
        for subscriber in &mut self.subscribers {
            subscriber.serve(now, world, confirmed, &mut self.writer, out);
        }
    }
}

impl<G: Game> Subscriber<G> {
    fn new(now: Time, node: NodeId, request: Request, parts: usize) -> Self {
        Self {
            node,
            request,
            heard: now,
            stage: Stage::Applying(vec![None; parts]),
            feed: Sender::new(Lane::Frames, FeedId::of_attempt(request.attempt)),
            viewer: Viewer::default(),
            head: None,
        }
    }

    /// The application, when this part completes it.
    fn collect(
        &mut self,
        part: usize,
        bytes: &[u8],
        out: &mut Outbox,
    ) -> Option<Decoded<Application<G::Entity>>> {
        match &mut self.stage {
            Stage::Applying(parts) => {
                *parts.get_mut(part)? = Some(bytes.to_vec());
                let whole: Vec<&[u8]> =
                    parts.iter().map(Option::as_deref).collect::<Option<_>>()?;
                return Some(from_bytes(&whole.concat()));
            }
            Stage::Refused(refusal) => {
                Message::Refused { feed: self.feed.id, refusal: refusal.clone() }
                    .send(self.node, out);
            }
            Stage::Waiting | Stage::Seated(..) => {}
        }
        None
    }

    fn refuse(&mut self, refusal: Refusal, out: &mut Outbox) {
        let refusal = refusal.shortened();
        Message::Refused { feed: self.feed.id, refusal: refusal.clone() }.send(self.node, out);
        self.stage = Stage::Refused(refusal);
    }

    #[inline]
    fn serve(
        &mut self,
        now: Time,
        world: &World<G>,
        confirmed: TickNo,
        writer: &mut FrameWriter,
        out: &mut Outbox,
    ) {
        let Stage::Seated(no, _) = self.stage else { return };
        let Some(seat) = world.ledger.seat(no) else { return };
        let Some(avatar) = world.entity(seat.avatar) else { return };
        let expected = self.head.map(Head::expected).filter(|head| head.tick == world.tick());
        let room = if expected.is_some() { MAX_BACKLOG_S * G::TICK_HZ as usize } else { 1 };
        if self.feed.backlog() < room {
            let FrameWriter { cells, bits, bytes } = writer;
            let (tick, rules) = (world.tick(), &world.rules);
            let head = Head {
                tick,
                unconfirmed_ticks: tick - confirmed,
                last_input: seat.last_input,
                me: seat.avatar,
            };
            bits.clear();
            bits.flag(expected.is_none());
            match expected {
                Some(expected) => bits.change(&head, &expected),
                None => {
                    rules.charter.setup.write(Format::Exact, Lens::PUBLIC, bits);
                    bits.value(&(rules.geometry.view_radius_m, head));
                    self.viewer = Viewer::default();
                }
            }
            self.viewer.write_frame((&world.grid, &rules.geometry), cells, avatar, bits);
            self.head = Some(head);
            bytes.clear();
            bits.write_to(bytes);
            self.feed.push(bytes);
        }
        if self.heard > now - QUIET {
            self.feed.repair(now, |datagram| out.send(self.node, datagram));
            self.feed.transmit(now, |datagram| out.send(self.node, datagram));
        }
    }
}
