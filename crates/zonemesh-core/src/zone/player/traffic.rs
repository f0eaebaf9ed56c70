//! A player's datagrams: the uplinks that it sends, and the segments and casts that it takes.

use super::{Link, Player};
use crate::Time;
use crate::codec::{BitReader, BitWriter};
use crate::stream::{Lane, MAX_DATAGRAM, Segment};
use crate::world::{Game, NodeId, SUBTICKS, tick_period};
use crate::zone::wire::{Datagram, JOIN_PART_BYTES, Message, RELAY, RELAY_HEADROOM, UPLINK};
use crate::zone::{Outbox, RETRY};
use std::time::Duration;

impl<G: Game> Player<G> {
    /// When [`advance`](Self::advance) is next due.
    pub fn deadline(&self) -> Time {
        let via = self.link.as_ref().and_then(|link| link.via.as_ref());
        let apply_at = self.link.as_ref().map_or(Time::NEVER, |link| link.apply_at);
        self.next_turn()
            .min(apply_at)
            .min(via.map_or(Time::NEVER, |via| via.next_question().min(via.lost_at())))
    }

    /// Sends the application, or this tick's turn, if it is due; and watches the gateway.
    pub fn advance(&mut self, now: Time, out: &mut Outbox) {
        if now < self.deadline() {
            return;
        }
        let via = self.link.as_ref().and_then(|link| link.via.as_ref());
        if let Some(via) = via.filter(|via| now >= via.lost_at()) {
            self.lost_gateway = Some(via.choice.gateway);
            self.use_gateway(now, None);
        }
        self.apply(now, out);
        self.take_turn(now);
        self.send_uplink(now, out);
    }

    fn apply(&mut self, now: Time, out: &mut Outbox) {
        let Some(link) = self.link.as_mut().filter(|link| now >= link.apply_at) else { return };
        let Some(application) = &link.application else { return };
        let parts = application.len().div_ceil(JOIN_PART_BYTES) as u8;
        for (part, bytes) in (0..).zip(application.chunks(JOIN_PART_BYTES)) {
            Message::Join { request: link.request, part, parts, bytes }.send(link.owner, out);
        }
        link.apply_at = now + RETRY * u32::from(parts).min(8);
    }

    fn take_turn(&mut self, now: Time) {
        let Some(link) = self.link.as_mut().filter(|link| now >= link.send_at) else { return };
        // The owner's advice is followed a little in each tick, so that no motion jerks.
        let period_us = tick_period::<G>().as_micros() as i64;
        let shift_us = link.owed_us.clamp(-period_us / 4, period_us / 4);
        let length = Duration::from_micros((period_us + shift_us) as u64);
        link.owed_us -= shift_us;
        link.send_at =
            if link.send_at + length > now { link.send_at + length } else { now + length };
        self.turns.make(now, self.frames.view.tick.saturating_mul(SUBTICKS));
    }

    fn send_uplink(&mut self, now: Time, out: &mut Outbox) {
        let Some(link) = self.link.as_mut().filter(|link| link.receiver.has_begun()) else {
            return;
        };
        // Until the owner has said which turns it has read, none are sent.
        let last_read = self.frames.head().map_or(u64::MAX, |head| head.last_input);
        let (feed, ack) = (link.receiver.id, link.receiver.ack());
        let mut send = |to, opening: &[u8], gateway: Option<NodeId>, max_bytes: usize| {
            let mut bits = BitWriter::default();
            opening.iter().for_each(|byte| bits.value(byte));
            bits.value(&(feed, ack, gateway));
            self.turns.write(last_read, max_bytes * 8, &mut bits);
            out.send(to, &bits.to_bytes());
        };
        if link.via.as_ref().is_none_or(|via| !via.is_proven) {
            let gateway = link.via.as_ref().map(|via| via.choice.gateway);
            send(link.owner, &[UPLINK], gateway, MAX_DATAGRAM);
        }
        if let Some(via) = &mut link.via {
            let (hearing, asks) = via.wishes(now);
            let opening = [RELAY, hearing.with_question(asks)];
            send(via.choice.gateway, &opening, None, MAX_DATAGRAM - RELAY_HEADROOM);
        }
    }

    /// Takes a datagram from `from`.
    pub fn handle(&mut self, now: Time, from: NodeId, bytes: &[u8], out: &mut Outbox) {
        if let Some(datagram) = Datagram::parse(bytes) {
            self.receive(now, from, &datagram, out);
        }
    }

    /// Returns whether the datagram shows that the owner is alive.
    pub(crate) fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        datagram: &Datagram,
        out: &mut Outbox,
    ) -> bool {
        if let (Datagram::Segment(segment), Some(parting)) = (datagram, &mut self.parting)
            && (from, segment.feed) == (parting.owner, parting.receiver.id)
        {
            let read = |frame: &[u8]| {
                self.frames.read(&parting.lineage, &mut BitReader::new(frame)).map(drop)
            };
            return parting.receiver.receive(segment, read) == Ok(true);
        }
        let Some(link) = &mut self.link else { return false };
        let (own, is_owner) = (link.receiver.id, from == link.owner);
        let via = link.via.as_mut().filter(|via| via.choice.gateway == from);
        match (datagram, via) {
            (Datagram::Segment(segment), via) if segment.feed == own => {
                let is_gateway = via.is_some();
                let is_expected = match segment.lane {
                    Lane::Frames => is_owner,
                    Lane::Relayed => {
                        let former = link.former.as_ref().filter(|(_, until)| now < *until);
                        is_gateway || former.is_some_and(|(via, _)| via.choice.gateway == from)
                    }
                    Lane::Log | Lane::Trunk => false,
                };
                return is_expected && self.on_segment(now, segment, is_gateway, out);
            }
            (Datagram::Message(Message::Relaying { feed }), Some(via)) if *feed == own => {
                via.on_sign(now);
            }
            (Datagram::Message(Message::Tune { feed, keys }), Some(via)) if *feed == own => {
                via.tune(*keys);
            }
            (Datagram::Message(Message::Refused { feed, refusal }), _)
                if is_owner && *feed == own =>
            {
                (self.refusal, self.link) = (Some(refusal.clone()), None);
            }
            (Datagram::Message(Message::Forgotten { feed }), _) if is_owner && *feed == own => {
                self.rejoin(now)
            }
            _ => {}
        }
        false
    }

    /// Takes a multicast datagram. Returns whether it brought a new frame.
    pub(crate) fn on_cast(
        &mut self,
        now: Time,
        route: u8,
        datagram: &[u8],
        out: &mut Outbox,
    ) -> bool {
        let Some(Link { via, former, receiver, .. }) = &mut self.link else { return false };
        let (feed, gateway) = (receiver.id, via.as_ref().map(|via| via.choice.gateway));
        let read = via.as_mut().and_then(|via| via.read_cast(datagram));
        let is_gateway = read.is_some();
        // Frames come the old way until the owner has heard of a handoff.
        let former = former.as_mut().map(|(via, _)| via);
        let former = former.filter(|f| now < f.lost_at() && Some(f.choice.gateway) != gateway);
        let Some((first, frame)) = read.or_else(|| former?.read_cast(datagram)) else {
            return false;
        };
        let segments = || Segment::cut(feed, first, &frame);
        let is_new =
            segments().fold(false, |is_new, s| self.on_segment(now, &s, is_gateway, out) | is_new);
        if is_gateway && let Some(Link { via: Some(via), receiver, .. }) = &mut self.link {
            via.on_cast(now, route, segments().any(|segment| receiver.is_newest(&segment)));
        }
        is_new
    }

    fn on_segment(
        &mut self,
        now: Time,
        segment: &Segment,
        is_gateway: bool,
        out: &mut Outbox,
    ) -> bool {
        let Some(link) = self.link.as_mut().filter(|link| link.receiver.id == segment.feed) else {
            return false;
        };
        let mut has_crossed = false;
        let outcome = link.receiver.receive(segment, |frame| {
            if std::mem::take(&mut self.frames.is_crossing) {
                self.frames.marks = None;
                has_crossed = self.parting.take().is_some();
            }
            let head = self.frames.read(&link.lineage, &mut BitReader::new(frame))?;
            self.turns.on_frame(head.tick, head.last_input, head.confirmed());
            if link.application.take().is_some() {
                link.apply_at = Time::NEVER;
                link.send_at = if has_crossed { link.send_at } else { now };
            }
            if head.pace != std::mem::replace(&mut link.pace, head.pace) {
                link.owed_us = i64::from(head.pace.delay_ms) * 1000;
            }
            Ok(())
        });
        match link.via.as_mut().filter(|_| outcome == Ok(true)) {
            Some(via) if segment.lane == Lane::Relayed && is_gateway => {
                via.on_new_segment(now, segment.is_repeat());
            }
            // The owner has stopped using the gateway, so it must be named again.
            Some(via) if segment.lane == Lane::Frames && !segment.is_repeat() => {
                via.is_proven = false
            }
            _ => {}
        }
        if outcome.is_err() {
            // Not at once: the same tick would give the same frame.
            self.rejoin(now + RETRY);
        } else if has_crossed || link.receiver.owes_ack() {
            self.send_uplink(now, out);
        }
        outcome == Ok(true)
    }
}
