//! The way of one player's frames, when the player has named a gateway.
//!
//! Invariant: only the player's own word, over its own connection, lets a gateway speak for it.

use super::trunks::Trunks;
use crate::Time;
use crate::codec::BitWriter;
use crate::stream::{FeedId, Quote, Recipe, Sender};
use crate::time::ms;
use crate::world::{Game, NodeId};
use crate::zone::bundle::{Order, Slot};
use std::time::Duration;

/// The trunk and the gateway repair their own losses. They get this long to, beyond a round trip.
const LEFT_TO_GATEWAY: Duration = ms(300);

pub(super) struct Route {
    pub gateway: NodeId,
    /// Set once the gateway has passed on an uplink.
    way: Option<(FeedId, Slot)>,
    /// The segment that the gateway expects.
    next: Option<u16>,
    /// Segments first sent after this went by the gateway.
    last_direct: Time,
}

impl Route {
    pub fn new(now: Time, gateway: NodeId) -> Self {
        Self { gateway, way: None, next: None, last_direct: now }
    }

    pub fn on_uplink(&mut self, now: Time, trunk: FeedId, slot: Slot) {
        if self.way.replace((trunk, slot)) != Some((trunk, slot)) {
            (self.next, self.last_direct) = (None, now);
        }
    }

    /// Adds a frame to the feed, and to the gateway's bundle if it can go that way.
    pub fn push<G: Game>(
        &mut self,
        now: Time,
        (player, frame, quotes): (NodeId, &BitWriter, &[Quote]),
        feed: &mut Sender,
        trunks: &mut Trunks<G>,
    ) {
        let first = feed.next_number();
        let way = self.way.filter(|_| feed.has_room_for(frame));
        feed.push(frame);
        match way.and_then(|(id, slot)| Some((trunks.get(self.gateway, id)?, slot))) {
            // A later trunk may have the same id, and another player in the slot.
            Some((trunk, slot))
                if trunk.slots.get(&slot) == Some(&player) && !trunk.is_jammed(now) =>
            {
                let first = Some(first).filter(|&first| Some(first) != self.next);
                trunk.orders.push(Order { slot, first, recipe: Recipe::of(frame, quotes) });
                self.next = Some(feed.next_number());
                feed.transmit(now, |_| {});
            }
            _ => self.last_direct = now,
        }
    }

    /// Whether the owner may leave what isn't acknowledged yet to the gateway.
    pub fn sees_to_repairs(&self, now: Time, feed: &Sender) -> bool {
        let is_in_hand =
            |at| at > self.last_direct && now - at < LEFT_TO_GATEWAY + feed.rtt.limit();
        feed.waiting_since().is_none_or(is_in_hand)
    }
}
