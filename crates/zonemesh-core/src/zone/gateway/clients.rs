//! A gateway's players: it passes their frames on, by unicast or in a cast, and repairs what the
//! last hop loses.

use crate::Time;
use crate::codec::BitWriter;
use crate::stream::{Ack, FeedId, Lane, Recipe, Repairs, Sender, WINDOW};
use crate::time::ms;
use crate::world::NodeId;
use crate::zone::Outbox;
use crate::zone::bundle::{MAX_CLIENTS, Order, Slot};
use crate::zone::cast::{self, Group, Keys};
use crate::zone::wire::{Hearing, Message};
use std::collections::BTreeMap;
use std::time::Duration;

/// A player that has been silent this long has gone to another gateway.
const FORGET_AFTER: Duration = ms(1000);
/// The gateway vouches for a player's frames for this long after the last.
const VOUCH_FOR: Duration = ms(400);
/// A cast is tried out by sending its frames by unicast too: soon again for a newcomer, and now
/// and then for all, so that a player can tell when casts have become slow.
const QUICK_TRIAL: Duration = ms(250);
const QUICK_TRIALS: u32 = 8;
const TRIAL: Duration = ms(2000);
/// One listener is better served by unicast, which radios send faster and repeat by themselves.
const LEAST_LISTENERS: usize = 2;

pub(super) struct Client {
    pub node: NodeId,
    pub slot: Slot,
    feed: FeedId,
    /// Once the owner has sent a frame for the slot.
    sender: Option<Sender>,
    pub heard: Time,
    served: Time,
    hearing: Hearing,
    /// If the gateway casts.
    keys: Option<Keys>,
    trials: u32,
    /// Its newest uplink, until that is passed on.
    pub uplink: Option<Vec<u8>>,
}

impl Client {
    pub fn is_known_to_owner(&self) -> bool {
        self.sender.is_some()
    }

    fn repair(&mut self, now: Time, period: Duration, out: &mut Outbox) {
        let Some(sender) = &mut self.sender else { return };
        // A cast that is lost says nothing about unicast, which radios repeat by themselves.
        let is_cast = matches!(self.hearing, Hearing::On(_));
        let repairs = if is_cast { Repairs::Prompt } else { Repairs::Insured(period) };
        sender.repair(now, repairs, |datagram| out.send(self.node, datagram));
    }
}

pub(super) struct Clients {
    /// In order of slot.
    pub all: Vec<Client>,
    slot_of: BTreeMap<NodeId, Slot>,
    group: Option<Group>,
    period: Duration,
    slots: Slot,
    casts: u32,
    /// When newcomers, and all listeners, were last sent a trial.
    tried_at: [Time; 2],
}

impl Clients {
    /// `secret` must be new. Without one there are no casts.
    pub fn new(secret: Option<[u8; 32]>, period: Duration) -> Self {
        let (all, slot_of, slots, casts) = Default::default();
        let (group, tried_at) = (secret.map(Group::new), [Time::LONG_AGO; 2]);
        Self { all, slot_of, group, period, slots, casts, tried_at }
    }

    fn place(&self, slot: Slot) -> Option<usize> {
        self.all.binary_search_by_key(&slot, |client| client.slot).ok()
    }

    /// The place of a player's feed. A new one replaces the player's last, if there is room.
    fn admit(&mut self, now: Time, node: NodeId, feed: FeedId) -> Option<usize> {
        if let Some(place) = self.slot_of.get(&node).and_then(|&slot| self.place(slot)) {
            if self.all[place].feed == feed {
                return Some(place);
            }
            self.all.remove(place);
            self.slot_of.remove(&node);
        }
        let next = self.slots.checked_add(1).filter(|_| self.all.len() < MAX_CLIENTS)?;
        let slot = std::mem::replace(&mut self.slots, next);
        self.slot_of.insert(node, slot);
        self.all.push(Client {
            node,
            slot,
            feed,
            sender: None,
            heard: now,
            served: Time::LONG_AGO,
            hearing: Hearing::Off,
            keys: self.group.as_ref().map(|group| group.keys_for(slot)),
            trials: 0,
            uplink: None,
        });
        Some(self.all.len() - 1)
    }

    pub fn on_uplink(
        &mut self,
        now: Time,
        (node, feed, ack): (NodeId, FeedId, Ack),
        (hearing, asks): (Hearing, bool),
        uplink: &[u8],
        out: &mut Outbox,
    ) {
        let Some(place) = self.admit(now, node, feed) else { return };
        let client = &mut self.all[place];
        (client.heard, client.hearing, client.uplink) = (now, hearing, Some(uplink.to_vec()));
        client.sender.iter_mut().for_each(|sender| _ = sender.on_ack(now, ack));
        if asks && now - client.served < VOUCH_FOR {
            client.repair(now, self.period, out);
            Message::Relaying { feed }.send(node, out);
        }
    }

    /// Passes on one tick's frames.
    pub fn serve(&mut self, now: Time, pool: &BitWriter, orders: &[Order], out: &mut Outbox) {
        for gone in self.all.extract_if(.., |client| now - client.heard >= FORGET_AFTER) {
            self.slot_of.remove(&gone.node);
        }
        let mut served = Vec::new();
        for Order { slot, first, recipe } in orders {
            let Some(place) = self.place(*slot) else { continue };
            let client = &mut self.all[place];
            let Some(first) = first.or(client.sender.as_ref().map(Sender::next_number)) else {
                continue;
            };
            // The owner never has more than a window of frames on their way.
            client.sender.take_if(|old| old.next_number() != first || old.backlog() > WINDOW);
            client.repair(now, self.period, out);
            let fresh = || Sender::from_number(Lane::Relayed, client.feed, first);
            client.sender.get_or_insert_with(fresh).push(&recipe.cook(pool));
            client.served = now;
            served.push((place, first, recipe));
        }
        let cast_suffices = self.cast(now, pool, &served, out);
        for (place, ..) in served {
            let Client { node, hearing, sender: Some(sender), .. } = &mut self.all[place] else {
                continue;
            };
            let is_reached = cast_suffices && matches!(hearing, Hearing::On(_));
            sender.transmit(now, |datagram| _ = (!is_reached).then(|| out.send(*node, datagram)));
        }
    }

    /// Sends a cast if one is of use. Returns whether those who rely on casts need nothing else.
    fn cast(
        &mut self,
        now: Time,
        pool: &BitWriter,
        served: &[(usize, u16, &Recipe)],
        out: &mut Outbox,
    ) -> bool {
        let Some(group) = &self.group else { return false };
        let listeners = |is_wanted: fn(Hearing) -> bool| -> Vec<_> {
            served.iter().filter(|&&(place, ..)| is_wanted(self.all[place].hearing)).collect()
        };
        let tuned = listeners(|hearing| matches!(hearing, Hearing::On(_)));
        let mut untuned = listeners(|hearing| hearing == Hearing::Listening);
        let all_are_tried = now - self.tried_at[1] >= TRIAL;
        let some_are_tried = now - self.tried_at[0] >= QUICK_TRIAL;
        let is_worth_trying = tuned.len() + untuned.len() >= LEAST_LISTENERS;
        untuned.retain(|&&(place, ..)| {
            all_are_tried || (some_are_tried && self.all[place].trials < QUICK_TRIALS)
        });
        let is_idle = tuned.len() < LEAST_LISTENERS && untuned.is_empty();
        let Some(number) = self.casts.checked_add(1).filter(|_| is_worth_trying && !is_idle) else {
            return false;
        };
        self.casts = number;
        self.tried_at[0] = if untuned.is_empty() { self.tried_at[0] } else { now };
        self.tried_at[1] = if all_are_tried { now } else { self.tried_at[1] };

        for &&(place, ..) in &untuned {
            let Client { node, feed, keys: Some(keys), .. } = self.all[place] else { continue };
            Message::Tune { feed, keys }.send(node, out);
            self.all[place].trials += 1;
        }
        let all = || tuned.iter().chain(&untuned);
        let orders = all()
            .filter_map(|&&(place, first, recipe)| Some((self.all[place].keys?, first, recipe)));
        let Some(datagrams) = cast::write((group, number), pool, orders) else {
            return false;
        };
        let routes =
            all().fold(0, |routes, &&(place, ..)| routes | self.all[place].hearing.routes());
        datagrams.into_iter().for_each(|datagram| out.cast(routes, datagram));
        !all_are_tried
    }
}
