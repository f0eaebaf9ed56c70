//! A node as a player: it joins an owner, sends a turn for each tick, and holds a view.
//!
//! Invariant: the newest confirmed tick that a player has been told of stays in its history,
//! or its view counts a reset.

mod frames;
mod intent;
mod turns;
mod via;

pub use intent::{Intent, NotSent};
pub(crate) use via::Choice;

use super::wire::{
    Application, Datagram, JOIN_PART_BYTES, MAX_JOIN_PARTS, Message, Pace, RELAY, RELAY_HEADROOM,
    Request, UPLINK,
};
use super::{Lineage, Mark, Outbox, RETRY};
use crate::Time;
use crate::codec::{BitReader, BitWriter, to_bytes};
use crate::stream::{Departure, Lane, MAX_DATAGRAM, Outlook, Receiver, Segment, View};
use crate::world::{
    EntityId, Game, NodeId, Profile, Refusal, SUBTICKS, SetupKey, TickNo, tick_period,
};
use frames::Frames;
use std::sync::Arc;
use std::time::Duration;
use turns::Turns;
use via::Via;

/// A subscription to one owner.
struct Link {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    /// Until the first frame has come.
    application: Option<Vec<u8>>,
    /// When to send the application again, or the next turn.
    send_at: Time,
    /// The owner's last advice, and how many microseconds of it are still to be followed.
    pace: Pace,
    owed_us: i64,
    via: Option<Via>,
    /// The last gateway, whose frames may still be on their way.
    former: Option<NodeId>,
}

/// Plays in a zone.
pub struct Player<G: Game> {
    session: u64,
    attempts: u64,
    profile: Profile,
    link: Option<Link>,
    frames: Frames<G>,
    turns: Turns<G>,
    refusal: Option<Refusal>,
    lost_gateway: Option<NodeId>,
}

impl<G: Game> Player<G> {
    /// `session` must differ each time that the node starts.
    pub fn new(session: u64, profile: Profile) -> Self {
        let (link, frames, turns, refusal, lost_gateway) = Default::default();
        let attempts = session >> 32;
        Self { session, attempts, profile, link, frames, turns, refusal, lost_gateway }
    }

    /// Takes a setup from an earlier [`take_setups`](Self::take_setups), so that it needn't be
    /// sent again. One that is damaged, or from another game, does no harm.
    pub fn preload(&mut self, setup: &[u8]) {
        _ = self.frames.learn_setup(setup);
    }

    /// Joins `owner`, in place of any other.
    pub fn follow(&mut self, now: Time, owner: NodeId, lineage: Lineage) {
        let is_reset = self.mark().is_some_and(|mark| !lineage.includes(mark));
        let mut application = Application {
            profile: self.profile.clone(),
            last_input: self.turns.newest,
            last_event: if is_reset { 0 } else { self.frames.last_event },
            capacity_kb_s: self.frames.head().and_then(|head| head.capacity_kb_s),
            known_setups: self.frames.restart(),
            reset: is_reset.then(|| self.frames.view.avatar().cloned()),
        };
        if to_bytes(&application).len() > JOIN_PART_BYTES * MAX_JOIN_PARTS {
            application.reset = Some(None);
        }
        self.attempts += 1;
        self.turns.change_owner();
        self.link = Some(Link {
            owner,
            request: Request {
                reign: lineage.reign(),
                session: self.session,
                attempt: self.attempts,
            },
            lineage,
            receiver: Receiver::new(self.attempts),
            application: Some(to_bytes(&application)),
            send_at: now,
            pace: Pace::default(),
            owed_us: 0,
            via: None,
            former: None,
        });
    }

    /// Sends nothing more to the owner.
    pub(crate) fn unfollow(&mut self) {
        self.link = None;
    }

    fn rejoin(&mut self, now: Time) {
        if let Some(Link { owner, lineage, .. }) = self.link.take() {
            self.follow(now, owner, lineage);
        }
    }

    /// Goes by this gateway from now on, or straight to the owner.
    pub(crate) fn use_gateway(&mut self, now: Time, choice: Option<Choice>) {
        let Some(link) = self.link.as_mut().filter(|link| link.application.is_none()) else {
            return;
        };
        match link.via.as_mut().zip(choice) {
            Some((via, choice)) if via.choice.gateway == choice.gateway => via.choice = choice,
            _ => {
                let via = choice.map(|choice| Via::new(now, choice, tick_period::<G>()));
                let old = std::mem::replace(&mut link.via, via);
                link.former = old.map(|via| via.choice.gateway).or(link.former);
            }
        }
    }

    /// The gateway that frames come by.
    pub fn gateway(&self) -> Option<NodeId> {
        Some(self.link.as_ref()?.via.as_ref().filter(|via| via.is_proven)?.choice.gateway)
    }

    /// The gateway that the player has left for its silence, if any.
    pub(crate) fn take_lost_gateway(&mut self) -> Option<NodeId> {
        self.lost_gateway.take()
    }

    pub(crate) fn name(&self) -> &str {
        &self.profile.name
    }

    /// What the player is to do in the coming tick.
    pub fn intent(&mut self) -> &mut Intent<G> {
        &mut self.turns.intent
    }

    /// Whether frames have begun to come from the present owner.
    pub fn is_playing(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.application.is_none())
    }

    /// The newest confirmed tick that the player knows of.
    pub fn mark(&self) -> Option<Mark> {
        self.frames.marks.map(|(_, mark)| mark)
    }

    /// The tick that the view shows.
    pub fn seen(&self) -> Option<Mark> {
        self.frames.marks.map(|(reign, _)| Mark { reign, tick: TickNo(self.view().tick) })
    }

    /// The newest view.
    pub fn view(&self) -> &Arc<View<G>> {
        &self.frames.view
    }

    /// What a [`Presenter`](crate::stream::Presenter) predicts from.
    pub fn outlook(&self) -> Outlook<G> {
        self.turns.outlook(self.view().last_input, self.next_turn())
    }

    /// The number of the newest turn.
    pub fn turns_made(&self) -> u64 {
        self.turns.newest
    }

    /// The views that have arrived since the last call, oldest first.
    pub fn take_views(&mut self) -> impl Iterator<Item = Arc<View<G>>> {
        self.frames.fresh_views.drain(..)
    }

    /// The game's events since the last call.
    pub fn take_events(&mut self) -> Vec<G::Event> {
        std::mem::take(&mut self.frames.events)
    }

    /// The setups that have arrived since the last call, for a cache.
    pub fn take_setups(&mut self) -> Vec<(SetupKey, Vec<u8>)> {
        std::mem::take(&mut self.frames.fresh_setups)
    }

    /// The entities that have left the view since the last call.
    pub fn take_gone(&mut self) -> Vec<(EntityId, Departure)> {
        std::mem::take(&mut self.frames.gone)
    }

    /// Why the owner turned this player away, if it did.
    pub fn take_refusal(&mut self) -> Option<Refusal> {
        self.refusal.take()
    }

    /// Why an input was not sent, if one wasn't.
    pub(crate) fn take_problem(&mut self) -> Option<NotSent> {
        self.turns.problem.take()
    }

    /// When the next turn will be made.
    pub fn next_turn(&self) -> Time {
        self.link.as_ref().map_or(Time::NEVER, |link| link.send_at)
    }

    /// When [`advance`](Self::advance) is next due.
    pub fn deadline(&self) -> Time {
        let via = self.link.as_ref().and_then(|link| link.via.as_ref());
        self.next_turn().min(via.map_or(Time::NEVER, |via| via.next_question().min(via.lost_at())))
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
        self.take_turn(now, out);
        self.send_uplink(now, out);
    }

    fn take_turn(&mut self, now: Time, out: &mut Outbox) {
        let Some(link) = self.link.as_mut().filter(|link| now >= link.send_at) else { return };
        if let Some(application) = &link.application {
            let parts = application.len().div_ceil(JOIN_PART_BYTES) as u8;
            for (part, bytes) in (0..).zip(application.chunks(JOIN_PART_BYTES)) {
                Message::Join { request: link.request, part, parts, bytes }.send(link.owner, out);
            }
            link.send_at = now + RETRY * u32::from(parts).min(8);
        } else {
            // The owner's advice is followed a little in each tick, so that no motion jerks.
            let period_us = tick_period::<G>().as_micros() as i64;
            let shift_us = link.owed_us.clamp(-period_us / 4, period_us / 4);
            let length = Duration::from_micros((period_us + shift_us) as u64);
            link.owed_us -= shift_us;
            link.send_at =
                if link.send_at + length > now { link.send_at + length } else { now + length };
            self.turns.make(now, self.frames.view.tick.saturating_mul(SUBTICKS));
        }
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
        let Some(link) = &mut self.link else { return false };
        let (own, is_owner) = (link.receiver.id, from == link.owner);
        let via = link.via.as_mut().filter(|via| via.choice.gateway == from);
        match (datagram, via) {
            (Datagram::Segment(segment), via) if segment.feed == own => {
                let is_gateway = via.is_some();
                let is_expected = match segment.lane {
                    Lane::Frames => is_owner,
                    Lane::Relayed => is_gateway || link.former == Some(from),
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
        let Some(Link { via: Some(via), receiver, .. }) = &mut self.link else { return false };
        let (feed, Some((first, frame))) = (receiver.id, via.read_cast(datagram)) else {
            return false;
        };
        let segments = || Segment::cut(feed, first, &frame);
        let is_new =
            segments().fold(false, |is_new, s| self.on_segment(now, &s, true, out) | is_new);
        if let Some(Link { via: Some(via), receiver, .. }) = &mut self.link {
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
        let outcome = link.receiver.receive(segment, |frame| {
            let head = self.frames.read(&link.lineage, &mut BitReader::new(frame))?;
            self.turns.on_frame(head.tick, head.last_input, head.confirmed());
            if link.application.take().is_some() {
                link.send_at = now;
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
        } else if link.receiver.owes_ack() {
            self.send_uplink(now, out);
        }
        outcome == Ok(true)
    }
}
