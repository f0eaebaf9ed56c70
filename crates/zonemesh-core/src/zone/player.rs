//! A node as a player: it joins an owner, sends a turn for each tick, and holds a view.
//!
//! Invariant: the newest confirmed tick that a player has been told of stays in its history,
//! or its view counts a reset.

mod frames;
mod intent;
mod traffic;
mod turns;
mod via;

pub use intent::{Intent, NotSent};
pub(crate) use via::Choice;

use super::wire::{Application, JOIN_PART_BYTES, MAX_JOIN_PARTS, Pace, Request};
use super::{Lineage, Mark};
use crate::Time;
use crate::codec::to_bytes;
use crate::stream::{Departure, Outlook, Receiver, View};
use crate::time::ms;
use crate::world::{EntityId, Game, NodeId, Profile, Refusal, SetupKey, TickNo, tick_period};
use frames::Frames;
use std::sync::Arc;
use std::time::Duration;
use turns::Turns;
use via::Via;

/// A gateway that the player has left is believed for this long.
const STRAGGLING: Duration = ms(1000);

/// A subscription to one owner.
struct Link {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    /// Until the first frame has come.
    application: Option<Vec<u8>>,
    /// When to send the application again, and when the next turn.
    apply_at: Time,
    send_at: Time,
    /// The owner's last advice, and how many microseconds of it are still to be followed.
    pace: Pace,
    owed_us: i64,
    via: Option<Via>,
    /// The last gateway, and until when its frames may still be on their way.
    former: Option<(Via, Time)>,
}

/// The owner of a zone that the player's avatar has left. Its frames bridge the crossing.
struct Parting {
    owner: NodeId,
    lineage: Lineage,
    receiver: Receiver,
}

/// Plays in a zone.
pub struct Player<G: Game> {
    session: u64,
    attempts: u64,
    profile: Profile,
    link: Option<Link>,
    parting: Option<Parting>,
    frames: Frames<G>,
    turns: Turns<G>,
    refusal: Option<Refusal>,
    lost_gateway: Option<NodeId>,
}

impl<G: Game> Player<G> {
    /// `session` must differ each time that the node starts.
    pub fn new(session: u64, profile: Profile) -> Self {
        let (link, parting, frames, turns, refusal, lost_gateway) = Default::default();
        let attempts = session >> 32;
        Self { session, attempts, profile, link, parting, frames, turns, refusal, lost_gateway }
    }

    /// Takes a setup from an earlier [`take_setups`](Self::take_setups), so that it needn't be
    /// sent again. One that is damaged, or from another game, does no harm.
    pub fn preload(&mut self, setup: &[u8]) {
        _ = self.frames.learn_setup(setup);
    }

    /// Joins `owner`, in place of any other.
    pub fn follow(&mut self, now: Time, owner: NodeId, lineage: Lineage) {
        let is_reset =
            !self.frames.is_crossing && self.mark().is_some_and(|m| !lineage.includes(m));
        if self.parting.is_none() {
            self.frames.end_feed();
        }
        let mut application = Application {
            profile: self.profile.clone(),
            last_input: self.turns.newest,
            last_event: if is_reset { 0 } else { self.frames.last_event },
            capacity_kb_s: self.frames.head().and_then(|head| head.capacity_kb_s),
            known_setups: self.frames.known_setups(),
            reset: is_reset.then(|| self.frames.view.avatar().cloned()),
        };
        if to_bytes(&application).len() > JOIN_PART_BYTES * MAX_JOIN_PARTS {
            application.reset = Some(None);
        }
        self.attempts += 1;
        self.turns.change_owner();
        let turn_at =
            self.link.as_ref().filter(|_| self.parting.is_some()).map(|link| link.send_at);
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
            apply_at: now,
            send_at: turn_at.unwrap_or(Time::NEVER),
            pace: Pace::default(),
            owed_us: 0,
            via: None,
            former: None,
        });
    }

    /// Joins the owner of another zone of the same world, to which the avatar has crossed.
    pub(crate) fn cross(&mut self, now: Time, owner: NodeId, lineage: Lineage) {
        if let Some(link) = self.link.as_mut().filter(|link| link.application.is_none()) {
            let receiver = std::mem::replace(&mut link.receiver, Receiver::new(0));
            self.parting =
                Some(Parting { owner: link.owner, lineage: link.lineage.clone(), receiver });
        }
        self.frames.is_crossing = true;
        self.follow(now, owner, lineage);
    }

    /// Readies for a seat that counts its events from the start. Unless the world is known to be
    /// the same, the next owner's history decides whether it is.
    pub(crate) fn begin_anew(&mut self, is_same_world: bool) {
        (self.link, self.parting, self.frames.last_event) = (None, None, 0);
        self.frames.is_crossing = is_same_world;
    }

    /// Sends nothing more to the owner.
    pub(crate) fn unfollow(&mut self) {
        (self.link, self.parting) = (None, None);
    }

    fn rejoin(&mut self, now: Time) {
        self.parting = None;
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
                link.former = old.map(|via| (via, now + STRAGGLING)).or(link.former.take());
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
}
