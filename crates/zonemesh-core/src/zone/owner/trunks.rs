//! The owner's feeds to gateways. Each carries one bundle a tick.
//!
//! Invariant: a trunk is only a cheaper way for segments that a player's own feed still keeps. So
//! one can end at any moment and nothing is lost.

use super::QUIET;
use super::checkpoints::Checkpoints;
use crate::Time;
use crate::codec::Lens;
use crate::stream::{Ack, Encoded, FeedId, Lane, Recipe, Repairs, Sender};
use crate::time::ms;
use crate::world::{Game, NodeId, SetupKey, TickNo, World, tick_period};
use crate::zone::Outbox;
use crate::zone::bundle::{Bundle, MAX_CLIENTS, Order, Slot};
use crate::zone::wire::Request;
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_TRUNKS: usize = 256;
/// A trunk is closed when its gateway has been silent this long, or is this far behind.
const CLOSE_AFTER: Duration = ms(2000);
/// A gateway with no players gets an empty bundle this often.
const IDLE: Duration = ms(500);
/// A segment that is this much later than on a calm trunk, beyond the tick that its
/// acknowledgement may wait, is in a queue.
const QUEUE: Duration = ms(20);
/// When one is this much later than two repairs would make it, frames go straight to their players.
const JAM: Duration = ms(400);

pub(super) struct Trunk<G: Game> {
    request: Request,
    feed: Sender,
    heard: Time,
    pushed_at: Time,
    /// The mean round trip when there is no queue.
    calm: Option<Duration>,
    pub slots: BTreeMap<Slot, NodeId>,
    /// This tick's, until it is sent.
    pub orders: Vec<Order>,
    checkpoints: Checkpoints<G>,
}

impl<G: Game> Trunk<G> {
    pub fn assign(&mut self, slot: Slot, player: NodeId) {
        self.slots.retain(|_, &mut other| other != player);
        if self.slots.len() >= MAX_CLIENTS {
            self.slots.pop_first();
        }
        self.slots.insert(slot, player);
    }

    pub fn is_jammed(&self, now: Time) -> bool {
        let calm = self.calm.unwrap_or(self.feed.rtt.mean());
        self.feed.waiting_since().is_some_and(|since| now - since > 3 * calm + JAM)
    }

    /// Whether what is sent has to wait. It is asked once a tick.
    fn is_queueing(&mut self, now: Time) -> bool {
        let (period, mean) = (tick_period::<G>(), self.feed.rtt.mean());
        if self.feed.gauge.quickest.take().is_some() {
            self.calm = Some(self.calm.map_or(mean, |calm| calm.min(mean)));
        }
        let Some((calm, since)) = self.calm.as_mut().zip(self.feed.waiting_since()) else {
            return false;
        };
        let is_late = now - since > *calm + period + QUEUE;
        // A delay that lasts may be a longer route.
        if is_late {
            *calm += period / 50;
        }
        is_late
    }

    fn lag(&self) -> Duration {
        tick_period::<G>() * self.feed.backlog() as u32
    }
}

pub(super) struct Trunks<G: Game> {
    all: BTreeMap<NodeId, Trunk<G>>,
    wholes: Encoded,
}

impl<G: Game> Default for Trunks<G> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), wholes: Encoded::new(Lens::ALL) }
    }
}

impl<G: Game> Trunks<G> {
    pub fn open(&mut self, now: Time, gateway: NodeId, request: Request, known: &[SetupKey]) {
        let is_new = match self.all.get(&gateway) {
            Some(Trunk { request: old, .. }) => {
                old.session != request.session || old.attempt < request.attempt
            }
            None => self.all.len() < MAX_TRUNKS,
        };
        if is_new {
            let feed = Sender::new(Lane::Trunk, request.attempt);
            let ((slots, orders), checkpoints) = (Default::default(), Checkpoints::new(known));
            self.all.insert(
                gateway,
                Trunk {
                    request,
                    feed,
                    heard: now,
                    pushed_at: Time::LONG_AGO,
                    calm: None,
                    slots,
                    orders,
                    checkpoints,
                },
            );
        }
    }

    pub fn get(&mut self, gateway: NodeId, id: FeedId) -> Option<&mut Trunk<G>> {
        self.all.get_mut(&gateway).filter(|trunk| trunk.feed.id == id)
    }

    /// The trunk, unless the owner doesn't know it.
    pub fn on_ack(
        &mut self,
        now: Time,
        gateway: NodeId,
        (id, ack): (FeedId, Ack),
        out: &mut Outbox,
    ) -> Option<&mut Trunk<G>> {
        let trunk = self.get(gateway, id)?;
        trunk.heard = now;
        trunk.feed.on_ack(now, ack);
        trunk.feed.transmit(now, |datagram| out.send(gateway, datagram));
        Some(trunk)
    }

    /// Sends the tick's bundles. `is_host` tells the gateways that have a better copy than a
    /// checkpoint.
    pub fn send(
        &mut self,
        now: Time,
        (world, confirmed, cells): (&World<G>, TickNo, &Encoded),
        is_host: impl Fn(NodeId) -> bool,
        out: &mut Outbox,
    ) {
        self.all.retain(|_, trunk| (now - trunk.heard).max(trunk.lag()) < CLOSE_AFTER);
        self.wholes.forget();
        for (&gateway, trunk) in &mut self.all {
            let mut orders = std::mem::take(&mut trunk.orders);
            let pool = Recipe::pool(orders.iter_mut().map(|order| &mut order.recipe), cells);
            let is_full =
                trunk.is_queueing(now) || trunk.lag() > trunk.feed.rtt.limit() + tick_period::<G>();
            let checkpoint = (!is_host(gateway)).then(|| {
                trunk.checkpoints.next_slice(now, (world, confirmed), &mut self.wholes, is_full)
            });
            let mut bundle = Bundle { pool, orders, checkpoint: checkpoint.flatten() };
            let is_empty = bundle.orders.is_empty() && bundle.checkpoint.is_none();
            if !is_empty || now - trunk.pushed_at >= IDLE {
                trunk.feed.push(&bundle.write());
                trunk.pushed_at = now;
            }
            if now - trunk.heard < IDLE + QUIET + trunk.feed.rtt.limit() {
                let repairs = Repairs::Insured(tick_period::<G>());
                trunk.feed.repair(now, repairs, |datagram| out.send(gateway, datagram));
                trunk.feed.transmit(now, |datagram| out.send(gateway, datagram));
            }
        }
    }
}
