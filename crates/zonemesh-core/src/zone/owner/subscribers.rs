//! The owner's players: their joins, their turns, and a frame for each in every tick.
//!
//! Nothing here outlives the owner. What must is in the ledger's seats, and a new owner builds
//! this again as players join it.

use super::frames::Press;
use super::subscriber::{Stage, Subscriber};
use super::trunks::Trunks;
use crate::Time;
use crate::cache::prefetch;
use crate::codec::BitReader;
use crate::stream::{Ack, FeedId};
use crate::time::ms;
use crate::world::{
    DROP_AFTER, Game, News, NodeId, Outcome, Refusal, SeatOf, Step, TickNo, Turn, World, ZoneId,
    ticks_in,
};
use crate::zone::wire::{Application, MAX_JOIN_PARTS, Message, Relayed, Request};
use crate::zone::{Border, Outbox, Voucher};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::time::Duration;

/// A node with no seat is forgotten after this much silence.
const FORGET_AFTER: Duration = ms(5000);
/// The most nodes that may be waiting for a seat, or have been refused one.
const MAX_UNSEATED: usize = 1 << 16;
const SORT_EVERY: u64 = 16;

pub(super) struct Subscribers<G: Game> {
    pub max_players: usize,
    all: Vec<Subscriber<G>>,
    /// Places in `all`, by node. Without the keys it is small enough to stay in the cache.
    places: HashTable<u32>,
    /// Every place in `all`, roughly in the order of the grid, so that each frame is copied from
    /// cells that the one before has brought into the cache.
    order: Vec<usize>,
    /// For each place, the one whose uplink came next the last time; and the last that came.
    followers: Vec<usize>,
    last_heard: usize,
    news: Vec<News<G::Entity>>,
    /// Those who have been given a view since the last tick, which they get only once.
    served: BTreeSet<NodeId>,
    press: Press,
    pub trunks: Trunks<G>,
}

impl<G: Game> Subscribers<G> {
    pub fn new(max_players: usize) -> Self {
        let (all, places, order, followers, last_heard, news, press, trunks) = Default::default();
        let served = BTreeSet::new();
        Self { max_players, all, places, order, followers, last_heard, news, served, press, trunks }
    }

    pub fn seated(&self) -> impl Iterator<Item = (NodeId, Time)> {
        let seated = self.all.iter().filter(|s| matches!(s.stage, Stage::Seated(..)));
        seated.map(|subscriber| (subscriber.node, subscriber.heard))
    }

    pub fn get(&self, player: NodeId) -> Option<&Subscriber<G>> {
        self.place_of(player).map(|place| &self.all[place])
    }

    pub fn remove(&mut self, player: NodeId) {
        self.news.retain(|item| item.player() != player);
        self.news.push(News::Leave(player));
        self.retain(|subscriber| subscriber.node != player);
    }

    fn retain(&mut self, keep: impl FnMut(&Subscriber<G>) -> bool) {
        self.all.retain(keep);
        if self.all.len() != self.places.len() {
            self.places.clear();
            (0..self.all.len()).for_each(|place| self.index(place));
        }
    }

    fn index(&mut self, place: usize) {
        let hash = |&place: &u32| FxBuildHasher.hash_one(self.all[place as usize].node);
        self.places.insert_unique(hash(&(place as u32)), place as u32, hash);
    }

    #[inline]
    fn place_of(&self, node: NodeId) -> Option<usize> {
        let is_node = |&place: &u32| self.all[place as usize].node == node;
        self.places.find(FxBuildHasher.hash_one(node), is_node).map(|&place| place as usize)
    }

    /// Like [`place_of`](Self::place_of), for an uplink. Players keep their timing from tick to
    /// tick, so those who are likely to be heard next can be fetched already.
    #[inline]
    fn hear(&mut self, node: NodeId) -> Option<usize> {
        self.followers.resize(self.all.len(), 0);
        let after = |place: usize| self.followers.get(place).copied().unwrap_or(0);
        let expected = Some(after(self.last_heard));
        let expected =
            expected.filter(|&place| self.all.get(place).is_some_and(|s| s.node == node));
        let place = expected.or_else(|| self.place_of(node))?;
        self.all.get(after(after(after(place)))).inspect(|&later| prefetch(later));
        let last = std::mem::replace(&mut self.last_heard, place);
        self.followers.get_mut(last).into_iter().for_each(|follower| *follower = place);
        Some(place)
    }

    /// The place of the subscriber that a request is for, unless it is out of date.
    fn admit(&mut self, now: Time, node: NodeId, request: Request, parts: usize) -> Option<usize> {
        let fresh = || Subscriber::new(now, node, request, parts);
        let Some(place) = self.place_of(node) else {
            self.all.push(fresh());
            self.index(self.all.len() - 1);
            return Some(self.all.len() - 1);
        };
        let known = self.all[place].request;
        if request.session != known.session || request.attempt > known.attempt {
            self.all[place] = fresh();
            self.news.retain(|item| !(matches!(item, News::Join { .. }) && item.player() == node));
        }
        (request.attempt == self.all[place].request.attempt).then_some(place)
    }

    /// Takes one part of an application. Returns true if that seats the player at once.
    pub fn on_join(
        &mut self,
        now: Time,
        (node, request, voucher): (NodeId, Request, Option<&Voucher>),
        (part, parts, bytes): (usize, usize, &[u8]),
        world: &World<G>,
        out: &mut Outbox,
    ) -> bool {
        let has_room =
            parts <= MAX_JOIN_PARTS && self.all.len() < world.ledger.seats.len() + MAX_UNSEATED;
        let Some(place) = has_room.then(|| self.admit(now, node, request, parts)).flatten() else {
            return false;
        };
        let (subscriber, session) = (&mut self.all[place], request.session);
        subscriber.heard = now;
        let Some(Application { mut profile, last_input, reset, .. }) =
            subscriber.collect(part, bytes, out)
        else {
            return false;
        };
        profile.login = voucher.map_or(0, |voucher| voucher.login);
        voucher.and_then(|voucher| voucher.name.as_ref()).inspect(|&name| profile.set_name(name));
        let is_leaving =
            || self.news.iter().any(|item| matches!(item, News::Leave(player) if *player == node));
        match (profile.problem(), world.ledger.seat_of(node)) {
            (Some(problem), _) => subscriber.refuse(Refusal::because(problem), out),
            (_, Some((no, seat)))
                if (seat.session, seat.profile.login) == (session, profile.login)
                    && seat.away_since.is_none()
                    && reset.is_none()
                    && !is_leaving() =>
            {
                subscriber.seat(now, no, world);
                return true;
            }
            _ => {
                subscriber.stage = Stage::Waiting;
                self.news.push(News::Join { player: node, session, last_input, profile, reset });
            }
        }
        false
    }

    #[inline]
    pub fn on_uplink(&mut self, now: Time, from: NodeId, bytes: &[u8], out: &mut Outbox) {
        let mut bits = BitReader::new(bytes);
        let Ok((feed, ack, gateway)) = bits.value() else { return };
        match self.hear(from).map(|place| &mut self.all[place]) {
            Some(subscriber) if subscriber.feed.id == feed => {
                subscriber.on_uplink(now, ack, &mut bits, out);
                subscriber.reroute(now, gateway, out);
            }
            Some(_) => {}
            None => Message::Forgotten { feed }.send(from, out),
        }
    }

    /// Takes the uplinks of the players who have named `gateway`.
    pub fn on_relayed(
        &mut self,
        now: Time,
        gateway: NodeId,
        (id, ack): (FeedId, Ack),
        uplinks: &[Relayed],
        out: &mut Outbox,
    ) {
        if self.trunks.on_ack(now, gateway, (id, ack), out).is_none() {
            return Message::Closed { feed: id }.send(gateway, out);
        }
        uplinks.iter().for_each(|relayed| _ = self.take_relayed(now, (gateway, id), relayed, out));
    }

    fn take_relayed(
        &mut self,
        now: Time,
        (gateway, id): (NodeId, FeedId),
        &Relayed { slot, player, uplink }: &Relayed,
        out: &mut Outbox,
    ) -> Option<()> {
        let known = self.trunks.get(gateway, id)?.slots.get(&slot).copied();
        let place = self.place_of(known.or(player)?)?;
        let (subscriber, mut bits) = (&mut self.all[place], BitReader::new(uplink));
        let (feed, ack, _): (FeedId, _, Option<NodeId>) = bits.value().ok()?;
        let route = subscriber.route.as_mut().filter(|route| route.gateway == gateway);
        route.filter(|_| feed == subscriber.feed.id)?.on_uplink(now, id, slot);
        if known.is_none() {
            self.trunks.get(gateway, id)?.assign(slot, subscriber.node);
        }
        subscriber.on_uplink(now, ack, &mut bits, out);
        Some(())
    }

    /// Puts each player's turn in its seat, and returns the news of players for the tick.
    pub fn begin_tick(
        &mut self,
        now: Time,
        awake_since: Time,
        world: &mut World<G>,
    ) -> Vec<News<G::Entity>> {
        let mut present = vec![now - awake_since < DROP_AFTER; world.ledger.seats.len()];
        for seat in world.ledger.seats.iter_mut().flatten() {
            seat.first_input = seat.last_input.saturating_add(1);
            seat.turn.repeat();
        }
        let recently = now - DROP_AFTER;
        for subscriber in &mut self.all {
            if let Stage::Seated(no, inputs) = &mut subscriber.stage
                && let Some(seat) = world.ledger.seat_mut(*no)
                && subscriber.heard > recently
            {
                present[no.0 as usize] = true;
                inputs.feed(now, seat);
                if seat.away_since.is_some() {
                    self.news.push(News::Back(seat.player));
                }
            }
        }
        let mut dropped = Vec::new();
        for (seat, _) in world.ledger.seats.iter_mut().zip(present).filter(|(_, present)| !present)
        {
            let is_overdue = |seat: &&mut SeatOf<G>| {
                let arrived_at = seat.journey.as_ref().map(|journey| journey.arrived_at);
                arrived_at.is_none_or(|at| world.ledger.tick - at > ticks_in::<G>(DROP_AFTER))
            };
            if let Some(seat) = seat.as_mut().filter(|s| s.away_since.is_none() && is_overdue(s)) {
                seat.turn = Turn::idle();
                dropped.push(News::Dropped(seat.player));
            }
        }
        dropped.append(&mut self.news);
        dropped
    }

    pub fn encode(&mut self, world: &World<G>, step: &Step<G::Entity>) {
        self.press.cells.encode(&world.grid, step);
    }

    /// Seats or refuses those whom the tick has answered, and keeps the joins that it has put off.
    pub fn answer(
        &mut self,
        now: Time,
        outcome: &mut Outcome<G>,
        world: &World<G>,
        out: &mut Outbox,
    ) {
        for (player, answer) in outcome.answers.drain(..) {
            match (self.place_of(player).map(|place| &mut self.all[place]), answer) {
                (Some(subscriber), Ok(no)) => subscriber.seat(now, no, world),
                (Some(subscriber), Err(refusal)) => subscriber.refuse(refusal, out),
                (None, _) => {}
            }
        }
        outcome.deferred.retain(|join| self.place_of(join.player()).is_some());
        self.news.append(&mut outcome.deferred);
        if !outcome.misdirected.is_empty() {
            self.retain(|subscriber| !outcome.misdirected.contains(&subscriber.node));
        }
    }

    /// Notes that a seat has left for another zone in this tick.
    pub fn part_with(&mut self, seat: SeatOf<G>, zone: ZoneId, tick: TickNo) {
        if let Some(place) = self.place_of(seat.player) {
            self.all[place].stage = Stage::Parting(Box::new(seat), zone, tick);
        }
    }

    pub fn serve_one(
        &mut self,
        now: Time,
        player: NodeId,
        shown: (&World<G>, TickNo, Option<&Border<G>>),
        out: &mut Outbox,
    ) {
        if let Some(place) = self.place_of(player).filter(|_| self.served.insert(player)) {
            self.all[place].serve(now, shown, &mut self.press, None, out);
        }
    }

    /// `is_host` tells the gateways that need no checkpoint.
    pub fn serve_all(
        &mut self,
        now: Time,
        shown @ (world, confirmed, _): (&World<G>, TickNo, Option<&Border<G>>),
        is_host: impl Fn(NodeId) -> bool,
        out: &mut Outbox,
    ) {
        let recently = now - FORGET_AFTER;
        self.served.clear();
        self.retain(|subscriber| match subscriber.stage {
            Stage::Seated(no, _) => {
                world.ledger.seat(no).is_some_and(|seat| seat.player == subscriber.node)
            }
            _ => subscriber.heard > recently,
        });
        if self.order.len() != self.all.len() || world.tick().0.is_multiple_of(SORT_EVERY) {
            self.order.retain(|&place| place < self.all.len());
            self.order.extend(self.order.len()..self.all.len());
            self.order.sort_by_cached_key(|&place| self.all[place].framer.home);
        }
        for (turn, &place) in self.order.iter().enumerate() {
            // Each step fetches what the one before has found the address of.
            let after = |turns| self.order.get(turn + turns).map(|&place: &usize| &self.all[place]);
            after(3).inspect(|&later| prefetch(later));
            after(2).inspect(|later| later.prefetch(world));
            after(1).inspect(|next| next.framer.prefetch_avatar(world));
            let trunks = Some(&mut self.trunks);
            self.all[place].serve(now, shown, &mut self.press, trunks, out);
        }
        self.trunks.send(now, (world, confirmed, &self.press.cells), is_host, out);
    }
}
