//! A node as a player: it joins an owner, sends a turn for each tick, and holds a view.
//!
//! Invariant: the newest confirmed tick that a player has been told of stays in its history,
//! or its view counts a reset.

mod frames;
mod intent;
mod turns;

pub use intent::{Intent, NotSent};

use super::wire::{
    Application, Datagram, JOIN_PART_BYTES, MAX_JOIN_PARTS, Message, Pace, Request, UPLINK,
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
}

impl<G: Game> Player<G> {
    /// `session` must differ each time that the node starts.
    pub fn new(session: u64, profile: Profile) -> Self {
        let (link, frames, turns, refusal) = Default::default();
        Self { session, attempts: session >> 32, profile, link, frames, turns, refusal }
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
        self.turns.outlook(self.view().last_input, self.deadline())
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

    /// When [`advance`](Self::advance) is next due.
    pub fn deadline(&self) -> Time {
        self.link.as_ref().map_or(Time::NEVER, |link| link.send_at)
    }

    /// Sends the application, or this tick's turn, if it is due.
    pub fn advance(&mut self, now: Time, out: &mut Outbox) {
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
        self.send_uplink(out);
    }

    fn send_uplink(&mut self, out: &mut Outbox) {
        let Some(link) = self.link.as_mut().filter(|link| link.receiver.has_begun()) else {
            return;
        };
        // Until the owner has said which turns it has read, none are sent.
        let last_read = self.frames.head().map_or(u64::MAX, |head| head.last_input);
        let mut bits = BitWriter::default();
        bits.value(&UPLINK);
        bits.value(&(link.receiver.id, link.receiver.ack()));
        self.turns.write(last_read, MAX_DATAGRAM * 8, &mut bits);
        out.send(link.owner, &bits.to_bytes());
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
        let Some(link) = self.link.as_ref().filter(|link| link.owner == from) else { return false };
        let own = link.receiver.id;
        match datagram {
            Datagram::Segment(segment) if (segment.lane, segment.feed) == (Lane::Frames, own) => {
                return self.on_segment(now, segment, out);
            }
            Datagram::Message(Message::Refused { feed, refusal }) if *feed == own => {
                (self.refusal, self.link) = (Some(refusal.clone()), None);
            }
            Datagram::Message(Message::Forgotten { feed }) if *feed == own => self.rejoin(now),
            _ => {}
        }
        false
    }

    fn on_segment(&mut self, now: Time, segment: &Segment, out: &mut Outbox) -> bool {
        let Some(link) = &mut self.link else { return false };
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
        if outcome.is_err() {
            // Not at once: the same tick would give the same frame.
            self.rejoin(now + RETRY);
        } else if link.receiver.owes_ack() {
            self.send_uplink(out);
        }
        outcome == Ok(true)
    }
}
