//! A node that carries the traffic of the players near it, and holds a checkpoint.
//!
//! Frames come from the owner in one bundle a tick, and uplinks go back together. Each player's
//! feed still runs from the owner to the player, so a gateway holds nothing that play needs.

mod clients;
mod tree;

use super::bundle::{Bundle, Slice};
use super::copy::Known;
use super::wire::{Datagram, Hearing, Message, RELAY_HEADROOM, Relayed, Request};
use super::{Lineage, Outbox, RETRY, ZoneCopy};
use crate::Time;
use crate::codec::{BitReader, Decoded, Malformed};
use crate::stream::{Lane, MAX_DATAGRAM, MAX_MESSAGE, Receiver, Segment};
use crate::time::ms;
use crate::world::{Game, NodeId, tick_period};
use clients::Clients;
use std::time::Duration;
use tree::Tree;

/// An uplink waits this long for those of the other players. The owner's advice on when to send
/// brings them closer together than that.
const GATHER: Duration = ms(10);

/// A subscription to one owner.
struct Trunk<G: Game> {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    clients: Clients,
    tree: Tree,
    /// When to ask for the trunk again; once it flows, when to send what has gathered.
    send_at: Time,
    sent_at: Time,
    /// The checkpoint that is arriving.
    slices: Vec<u8>,
    /// Until the first checkpoint has come.
    known: Option<Known<G>>,
}

pub(crate) struct Gateway<G: Game> {
    me: NodeId,
    session: u64,
    secret: Option<[u8; 32]>,
    attempts: u64,
    trunk: Option<Trunk<G>>,
    /// It is kept through a change of owner, until the new one's is complete.
    checkpoint: Option<ZoneCopy<G>>,
}

impl<G: Game> Gateway<G> {
    /// `secret` must be unpredictable, and new in each session. Without one it sends no casts.
    pub fn new(me: NodeId, session: u64, secret: Option<[u8; 32]>) -> Self {
        Self { me, session, secret, attempts: session >> 32, trunk: None, checkpoint: None }
    }

    /// Numbers its requests from here on.
    pub fn counting_from(self, attempts: u64) -> Self {
        Self { attempts, ..self }
    }

    /// Asks `owner` for a trunk, unless that is under way.
    pub fn serve(&mut self, now: Time, owner: NodeId, lineage: &Lineage) {
        if self.trunk.as_ref().is_some_and(|trunk| trunk.request.reign == lineage.reign()) {
            return;
        }
        self.attempts += 1;
        let (session, attempt) = (self.session, self.attempts);
        let secret =
            self.secret.map(|secret| blake3::keyed_hash(&secret, &attempt.to_le_bytes()).into());
        self.trunk = Some(Trunk {
            owner,
            lineage: lineage.clone(),
            request: Request { reign: lineage.reign(), session, attempt },
            receiver: Receiver::new(attempt),
            clients: Clients::new(secret, tick_period::<G>()),
            tree: Tree::default(),
            send_at: now,
            sent_at: now,
            slices: Vec::new(),
            known: Some(self.checkpoint.as_ref().map(ZoneCopy::known).unwrap_or_default()),
        });
    }

    /// Lets the trunk lapse. The checkpoint stays.
    pub fn stop(&mut self) {
        self.trunk = None;
    }

    /// Has bundles come by way of another gateway from now on, or straight from the owner.
    pub fn use_parent(&mut self, now: Time, parent: Option<NodeId>) {
        self.trunk.iter_mut().for_each(|trunk| trunk.tree.use_parent(now, parent));
    }

    /// The gateway that bundles come by.
    pub fn fed_by(&self) -> Option<NodeId> {
        self.trunk.as_ref()?.tree.fed_by
    }

    /// The parent that it has left for passing nothing on, if any.
    pub fn take_lost_parent(&mut self) -> Option<NodeId> {
        self.trunk.as_mut()?.tree.lost_parent.take()
    }

    pub fn checkpoint(&self) -> Option<&ZoneCopy<G>> {
        self.checkpoint.as_ref()
    }

    pub fn take_checkpoint(&mut self) -> Option<ZoneCopy<G>> {
        self.stop();
        self.checkpoint.take()
    }

    /// Drops the checkpoint, unless the present trunk is keeping it up to date.
    pub fn forget_checkpoint(&mut self) {
        self.checkpoint.take_if(|_| self.trunk.as_ref().is_none_or(|trunk| trunk.known.is_some()));
    }

    /// Whether bundles have begun to come.
    pub fn is_open(&self) -> bool {
        self.trunk.as_ref().is_some_and(|trunk| trunk.receiver.has_begun())
    }

    /// The players that it has heard lately, its own included.
    pub fn clients(&self, now: Time) -> impl Iterator<Item = NodeId> {
        let all = self.trunk.iter().flat_map(|trunk| &trunk.clients.all);
        let lately = 3 * tick_period::<G>();
        all.filter(move |client| now - client.heard < lately).map(|client| client.node)
    }

    pub fn deadline(&self) -> Time {
        self.trunk.as_ref().map_or(Time::NEVER, |trunk| trunk.send_at.min(trunk.tree.deadline()))
    }

    pub fn advance(&mut self, now: Time, out: &mut Outbox) {
        let Some(trunk) = &mut self.trunk else { return };
        trunk.tree.advance(now, (trunk.owner, trunk.receiver.id), out);
        if now < trunk.send_at {
            return;
        }
        if trunk.receiver.has_begun() {
            return trunk.send_uplinks(now, out);
        }
        let known_setups = trunk.known.iter().flatten().map(|rules| rules.key).collect();
        Message::Serve { request: trunk.request, known_setups }.send(trunk.owner, out);
        trunk.send_at = now + RETRY;
    }

    pub fn receive(&mut self, now: Time, from: NodeId, datagram: &Datagram, out: &mut Outbox) {
        let Some(trunk) = &mut self.trunk else { return };
        let is_own = |feed| from == trunk.owner && feed == trunk.receiver.id;
        match *datagram {
            Datagram::Segment(ref segment)
                if (segment.lane, segment.feed) == (Lane::Trunk, trunk.receiver.id)
                    && (from == trunk.owner || trunk.tree.is_fed_by(from)) =>
            {
                let outcome = trunk.on_segment(now, (from, segment), &mut self.checkpoint, out);
                self.trunk.take_if(|_| outcome.is_err());
            }
            Datagram::Message(Message::Closed { feed }) if is_own(feed) => self.stop(),
            Datagram::Relay { hearing, asks, uplink } if trunk.receiver.has_begun() => {
                trunk.on_uplink(now, from, (hearing, asks), uplink, out);
                // The owner is the gateway of its own neighbours, and for them nothing is saved.
                if trunk.owner == self.me {
                    trunk.send_uplinks(now, out);
                }
            }
            _ => {}
        }
    }
}

impl<G: Game> Trunk<G> {
    fn on_segment(
        &mut self,
        now: Time,
        (from, segment): (NodeId, &Segment),
        checkpoint: &mut Option<ZoneCopy<G>>,
        out: &mut Outbox,
    ) -> Decoded<()> {
        let mut bundles = Vec::new();
        let is_new = self.receiver.receive(segment, |message| {
            Bundle::read(&mut BitReader::new(message)).map(|bundle| bundles.push(bundle))
        })?;
        if is_new {
            self.tree.on_segment(now, (from, self.owner), segment, out);
        }
        for Bundle { pool, orders, branches, checkpoint: slice } in bundles {
            let is_busy = !orders.is_empty() || !branches.is_empty();
            self.tree.expect(is_busy.then(|| now + tick_period::<G>()));
            self.tree.pass_on(now, &pool, &branches, out);
            self.clients.serve(now, &pool, &orders, out);
            slice.map_or(Ok(()), |slice| self.on_slice(now, slice, checkpoint))?;
        }
        // Acknowledgements ride with uplinks, where there are any.
        let period = tick_period::<G>();
        let waits =
            !self.receiver.owes_ack() && self.clients.all.iter().any(|c| now - c.heard < period);
        self.send_at = self.send_at.min(if waits { self.sent_at + 2 * period } else { now });
        Ok(())
    }

    fn on_slice(
        &mut self,
        now: Time,
        slice: Slice,
        checkpoint: &mut Option<ZoneCopy<G>>,
    ) -> Decoded<()> {
        self.slices.extend(slice.bytes);
        if !slice.is_last {
            return (self.slices.len() <= MAX_MESSAGE).then_some(()).ok_or(Malformed);
        }
        let (bytes, known) = (std::mem::take(&mut self.slices), self.known.take());
        let mut bits = BitReader::new(&bytes);
        let mut copy = match known {
            Some(_) => ZoneCopy::empty(now, bits.value()?, self.owner, &self.lineage),
            None => checkpoint.take().ok_or(Malformed)?,
        };
        copy.read_checkpoint(&known.unwrap_or_default(), &mut bits)?;
        copy.received_at = now;
        *checkpoint = Some(copy);
        Ok(())
    }

    fn on_uplink(
        &mut self,
        now: Time,
        from: NodeId,
        wishes: (Hearing, bool),
        uplink: &[u8],
        out: &mut Outbox,
    ) {
        let Ok((feed, ack)) = BitReader::new(uplink).value() else { return };
        if uplink.len() <= MAX_DATAGRAM - RELAY_HEADROOM {
            self.clients.on_uplink(now, (from, feed, ack), wishes, uplink, out);
        }
        let mut active = self.clients.all.iter().filter(|c| now - c.heard < 2 * tick_period::<G>());
        let all_are_in = active.all(|client| client.uplink.is_some());
        self.send_at = self.send_at.min(if all_are_in { now } else { now + GATHER });
    }

    fn send_uplinks(&mut self, now: Time, out: &mut Outbox) {
        (self.send_at, self.sent_at) = (Time::NEVER, now);
        let (feed, ack) = (self.receiver.id, self.receiver.ack());
        let mut send = |uplinks| Message::Uplinks { feed, ack, uplinks }.send(self.owner, out);
        let (mut uplinks, mut bytes) = (Vec::new(), 0);
        for client in &self.clients.all {
            let Some(uplink) = &client.uplink else { continue };
            let player = (!client.is_known_to_owner()).then_some(client.node);
            let relayed = Relayed { slot: client.slot, player, uplink };
            if bytes + relayed.max_bytes() > Relayed::ROOM {
                send(std::mem::take(&mut uplinks));
                bytes = 0;
            }
            bytes += relayed.max_bytes();
            uplinks.push(relayed);
        }
        send(uplinks);
        self.clients.all.iter_mut().for_each(|client| client.uplink = None);
    }
}
