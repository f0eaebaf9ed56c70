//! The owner's feeds to gateways. Each carries one bundle a tick. A gateway may name another as its
//! parent, and then its bundles go within the parent's; so trunks form a tree. Acknowledgements and
//! repairs always go straight.
//!
//! Invariant: a trunk is only a cheaper way for segments that a player's own feed still keeps. So
//! one can end at any moment and nothing is lost.

use super::QUIET;
use super::checkpoints::Checkpoints;
use crate::Time;
use crate::codec::{BitWriter, Lens};
use crate::stream::{Ack, Encoded, FeedId, Lane, Quote, Recipe, Repairs, Sender};
use crate::time::ms;
use crate::world::{Game, NodeId, SetupKey, TickNo, World, tick_period};
use crate::zone::Outbox;
use crate::zone::bundle::{Branch, Bundle, MAX_BRANCHES, MAX_CLIENTS, Order, Sequel, Slot};
use crate::zone::wire::{Message, Request};
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_TRUNKS: usize = 256;
/// The most gateways that a bundle passes through.
const MAX_DEPTH: usize = 4;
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
    branches: Vec<Branch>,
    /// The gateway that this one has asked to be fed by.
    parent: Option<NodeId>,
    /// For each place among its branches, what it expects next there, and when that was last used.
    sequels: Vec<(Sequel, Time)>,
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

    /// Whether what goes within it would come in time.
    fn is_prompt(&self, now: Time) -> bool {
        let due = self.calm.map(|calm| calm + tick_period::<G>() + QUEUE);
        due.is_some_and(|due| self.feed.waiting_since().is_none_or(|since| now - since <= due))
    }

    /// The place for a child's branch in this tick, if there is one.
    fn place_for(&self, now: Time, child: NodeId) -> Option<usize> {
        let own = self.sequels.iter().position(|(sequel, _)| sequel.0 == child);
        let lapsed = || self.sequels.iter().position(|(_, used_at)| now - *used_at > CLOSE_AFTER);
        own.or_else(lapsed).or(Some(self.sequels.len()).filter(|&place| place < MAX_BRANCHES))
    }

    /// Takes a child's bundle, which lies between these two sequels.
    fn carry(&mut self, now: Time, place: usize, [first, next]: [Sequel; 2], recipe: Recipe) {
        let expected = self.sequels.get(place).map(|it| it.0);
        self.sequels.resize(self.sequels.len().max(place + 1), (next, now));
        self.sequels[place] = (next, now);
        let sequel = Some(first).filter(|_| expected != Some(first));
        self.branches.push(Branch { place, sequel, recipe });
    }

    /// This tick's bundle and its quotes of `cells`, unless there is no need for one.
    fn bundle(
        &mut self,
        now: Time,
        (world, confirmed, cells): (&World<G>, TickNo, &Encoded),
        wholes: Option<&mut Encoded>,
    ) -> Option<(BitWriter, Vec<Quote>)> {
        let (mut orders, mut branches) =
            (std::mem::take(&mut self.orders), std::mem::take(&mut self.branches));
        let recipes = orders.iter_mut().map(|order| &mut order.recipe);
        let (pool, mut quotes) =
            Recipe::pool(recipes.chain(branches.iter_mut().map(|it| &mut it.recipe)), cells);
        let is_full =
            self.is_queueing(now) || self.lag() > self.feed.rtt.limit() + tick_period::<G>();
        let checkpoint = wholes.and_then(|wholes| {
            self.checkpoints.next_slice(now, (world, confirmed), wholes, is_full)
        });
        if orders.is_empty()
            && branches.is_empty()
            && checkpoint.is_none()
            && now - self.pushed_at < IDLE
        {
            return None;
        }
        self.pushed_at = now;
        let (bits, pool_at) = Bundle { pool, orders, branches, checkpoint }.write();
        quotes.iter_mut().for_each(|quote| quote.at += pool_at);
        Some((bits, quotes))
    }

    fn lag(&self) -> Duration {
        tick_period::<G>() * self.feed.backlog() as u32
    }
}

pub(super) struct Trunks<G: Game> {
    all: BTreeMap<NodeId, Trunk<G>>,
    /// A late copy of a request must not open a second feed with the same numbers.
    closed: BTreeMap<NodeId, (Request, FeedId)>,
    wholes: Encoded,
}

impl<G: Game> Default for Trunks<G> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), closed: BTreeMap::new(), wholes: Encoded::new(Lens::ALL) }
    }
}

impl<G: Game> Trunks<G> {
    pub fn open(
        &mut self,
        now: Time,
        gateway: NodeId,
        (request, known): (Request, &[SetupKey]),
        out: &mut Outbox,
    ) {
        let follows =
            |old: &Request| old.session != request.session || old.attempt < request.attempt;
        let is_new = match (self.all.get(&gateway), self.closed.get(&gateway)) {
            (Some(trunk), _) => follows(&trunk.request),
            (None, Some(&(old, feed))) if !follows(&old) => {
                return Message::Closed { feed }.send(gateway, out);
            }
            (None, _) => self.all.len() < MAX_TRUNKS,
        };
        if is_new {
            let feed = Sender::new(Lane::Trunk, request.attempt);
            let (slots, orders, branches, parent, sequels) = Default::default();
            let checkpoints = Checkpoints::new(known);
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
                    branches,
                    parent,
                    sequels,
                    checkpoints,
                },
            );
        }
    }

    pub fn get(&mut self, gateway: NodeId, id: FeedId) -> Option<&mut Trunk<G>> {
        self.all.get_mut(&gateway).filter(|trunk| trunk.feed.id == id)
    }

    /// Takes a gateway's word on its parent.
    pub fn graft(
        &mut self,
        now: Time,
        (gateway, id): (NodeId, FeedId),
        parent: Option<NodeId>,
        out: &mut Outbox,
    ) {
        let Some(trunk) = self.get(gateway, id) else { return };
        if std::mem::replace(&mut trunk.parent, parent).is_some() && parent.is_none() {
            trunk.feed.resend(now, |datagram| out.send(gateway, datagram));
        }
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
        shown: (&World<G>, TickNo, &Encoded),
        is_host: impl Fn(NodeId) -> bool,
        out: &mut Outbox,
    ) {
        let is_over =
            |_: &NodeId, trunk: &mut Trunk<G>| (now - trunk.heard).max(trunk.lag()) >= CLOSE_AFTER;
        for (gateway, trunk) in self.all.extract_if(.., is_over) {
            if self.closed.len() >= MAX_TRUNKS {
                self.closed.pop_first();
            }
            self.closed.insert(gateway, (trunk.request, trunk.feed.id));
        }
        self.wholes.forget();
        for (gateway, parent) in self.leaves_first(now) {
            let way = parent.and_then(|it| Some((it, self.all.get(&it)?.place_for(now, gateway)?)));
            let Some(trunk) = self.all.get_mut(&gateway) else { continue };
            let mut branch = None;
            if let Some((bits, quotes)) =
                trunk.bundle(now, shown, (!is_host(gateway)).then_some(&mut self.wholes))
            {
                let (first, way) =
                    (trunk.feed.next_number(), way.filter(|_| trunk.feed.has_room_for(&bits)));
                trunk.feed.push(&bits);
                let sequels =
                    [first, trunk.feed.next_number()].map(|n| (gateway, trunk.feed.id, n));
                branch = way.map(|way| (way, sequels, Recipe::of(&bits, &quotes)));
                branch.iter().for_each(|_| trunk.feed.transmit(now, |_| {}));
            }
            if now - trunk.heard < IDLE + QUIET + trunk.feed.rtt.limit() {
                let repairs = Repairs::Insured(tick_period::<G>());
                trunk.feed.repair(now, repairs, |datagram| out.send(gateway, datagram));
                trunk.feed.transmit(now, |datagram| out.send(gateway, datagram));
            }
            if let Some(((parent, place), sequels, recipe)) = branch
                && let Some(parent) = self.all.get_mut(&parent)
            {
                parent.carry(now, place, sequels, recipe);
            }
        }
    }

    /// Each gateway, with the parent to use, and before that parent. Those in a loop have none.
    fn leaves_first(&self, now: Time) -> Vec<(NodeId, Option<NodeId>)> {
        let parent = |gateway: &NodeId| {
            let is_prompt =
                |parent: &NodeId| self.all.get(parent).is_some_and(|it| it.is_prompt(now));
            self.all.get(gateway)?.parent.filter(is_prompt)
        };
        let depth =
            |gateway| std::iter::successors(parent(gateway), parent).take(MAX_DEPTH + 1).count();
        let mut all: Vec<_> = self.all.keys().map(|gateway| (depth(gateway), *gateway)).collect();
        all.sort_unstable_by(|a, b| b.cmp(a));
        all.into_iter()
            .map(|(depth, it)| (it, parent(&it).filter(|_| depth <= MAX_DEPTH)))
            .collect()
    }
}
