//! A node as a player: it joins an owner, sends inputs and holds a view.
//!
//! Invariant: the newest confirmed tick that a player has been told of stays in its history,
//! or its view counts a reset.

mod inputs;

pub use inputs::InputTooLarge;

use super::wire::{
    Application, Datagram, Head, JOIN_PART_BYTES, MAX_JOIN_PARTS, Message, Request, UPLINK,
};
use super::{Lineage, Mark, Outbox, RETRY, Reign};
use crate::Time;
use crate::codec::{BitReader, BitWriter, Decoded, Format, Lens, Malformed, Replicated, to_bytes};
use crate::stream::{Departure, FeedId, Lane, MAX_DATAGRAM, Receiver, Segment, Sight, View};
use crate::world::{EntityId, Game, Geometry, NodeId, Profile, Refusal, tick_period};
use inputs::Inputs;
use std::sync::Arc;

/// A subscription to one owner.
struct Link {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    /// Until the first frame has come.
    application: Option<Vec<u8>>,
    /// When to send the application again, or the next input.
    send_at: Time,
}

/// The world as the last frame left it.
struct Scene<G: Game> {
    reign: Reign,
    head: Head,
    setup: Arc<G::Setup>,
    sight: Sight<G::Entity>,
    /// The newest confirmed tick.
    mark: Mark,
}

/// Plays in a zone.
pub struct Player<G: Game> {
    session: u64,
    attempts: u64,
    profile: Profile,
    link: Option<Link>,
    scene: Option<Scene<G>>,
    inputs: Inputs<G::Input>,
    resets: u32,
    has_new_view: bool,
    gone: Vec<(EntityId, Departure)>,
    refusal: Option<Refusal>,
}

impl<G: Game> Player<G> {
    /// `session` must differ each time that the node starts.
    pub fn new(session: u64, profile: Profile) -> Self {
        Self {
            session,
            attempts: session >> 32,
            profile,
            link: None,
            scene: None,
            inputs: Inputs::default(),
            resets: 0,
            has_new_view: false,
            gone: Vec::new(),
            refusal: None,
        }
    }

    /// Joins `owner`, in place of any other.
    pub fn follow(&mut self, now: Time, owner: NodeId, lineage: Lineage) {
        let lost = self.scene.as_ref().filter(|scene| !lineage.includes(scene.mark));
        let mut application = Application {
            profile: self.profile.clone(),
            last_input: self.inputs.newest,
            reset: lost.map(|scene| scene.sight.avatar(scene.head.me)),
        };
        if to_bytes(&application).len() > JOIN_PART_BYTES * MAX_JOIN_PARTS {
            application.reset = Some(None);
        }
        self.attempts += 1;
        self.inputs.change_owner();
        self.link = Some(Link {
            owner,
            request: Request {
                reign: lineage.reign(),
                session: self.session,
                attempt: self.attempts,
            },
            lineage,
            receiver: Receiver::new(FeedId::of_attempt(self.attempts)),
            application: Some(to_bytes(&application)),
            send_at: now,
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

    /// Sets what the player does in the coming tick. Inputs within one tick merge.
    pub fn input(&mut self, input: &G::Input) -> Result<(), InputTooLarge> {
        self.inputs.give(input)
    }

    /// Whether frames have begun to come from the present owner.
    pub fn is_playing(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.application.is_none())
    }

    /// The newest confirmed tick that the player knows of.
    pub fn mark(&self) -> Option<Mark> {
        self.scene.as_ref().map(|scene| scene.mark)
    }

    /// The tick that the view shows.
    pub fn seen(&self) -> Option<Mark> {
        self.scene.as_ref().map(|scene| Mark { reign: scene.reign, tick: scene.head.tick })
    }

    pub(crate) fn resets(&self) -> u32 {
        self.resets
    }

    /// Whether a newer tick has arrived since the last call.
    pub fn take_has_new_view(&mut self) -> bool {
        std::mem::take(&mut self.has_new_view)
    }

    /// The entities that have left the view since the last call.
    pub fn take_gone(&mut self) -> Vec<(EntityId, Departure)> {
        std::mem::take(&mut self.gone)
    }

    /// Why the owner turned this player away, if it did.
    pub fn take_refusal(&mut self) -> Option<Refusal> {
        self.refusal.take()
    }

    /// A copy of what the player sees.
    pub fn view(&self) -> View<G> {
        let Some(Scene { reign, head, setup, sight, mark }) = &self.scene else {
            return View { resets: self.resets, ..View::default() };
        };
        View {
            tick: head.tick.0,
            confirmed: mark.tick.0,
            epoch: reign.epoch.0,
            resets: self.resets,
            me: Some(head.me),
            setup: Some(setup.clone()),
            entities: sight.entities(head.me),
            places: Default::default(),
        }
    }

    /// When [`advance`](Self::advance) is next due.
    pub fn deadline(&self) -> Time {
        self.link.as_ref().map_or(Time::NEVER, |link| link.send_at)
    }

    /// Sends the application, or this tick's input, if it is due.
    pub fn advance(&mut self, now: Time, out: &mut Outbox) {
        let Some(link) = self.link.as_mut().filter(|link| now >= link.send_at) else { return };
        if let Some(application) = &link.application {
            let parts = application.len().div_ceil(JOIN_PART_BYTES) as u8;
            for (part, bytes) in (0..).zip(application.chunks(JOIN_PART_BYTES)) {
                Message::Join { request: link.request, part, parts, bytes }.send(link.owner, out);
            }
            link.send_at = now + RETRY * u32::from(parts).min(8);
        } else {
            let on_time = link.send_at + tick_period::<G>();
            link.send_at = if on_time > now { on_time } else { now + tick_period::<G>() };
            self.inputs.make();
        }
        self.send_uplink(out);
    }

    fn send_uplink(&mut self, out: &mut Outbox) {
        let Some(link) = self.link.as_mut().filter(|link| link.receiver.has_begun()) else {
            return;
        };
        // Until the owner has said which inputs it has read, none are sent.
        let told = self.scene.as_ref().filter(|_| link.application.is_none());
        let last_read = told.map_or(u64::MAX, |scene| scene.head.last_input);
        let mut bits = BitWriter::default();
        bits.value(&UPLINK);
        bits.value(&(link.receiver.id, link.receiver.ack()));
        self.inputs.write(last_read, MAX_DATAGRAM * 8, &mut bits);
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
        let Some(mut link) = self.link.take() else { return false };
        let Link { receiver, application, lineage, send_at, .. } = &mut link;
        let outcome = receiver.receive(segment, |frame| {
            let first = application.take().is_some();
            if first {
                *send_at = now;
            }
            self.read_frame(lineage, first, &mut BitReader::new(frame))
        });
        let owes_ack = receiver.owes_ack();
        self.link = Some(link);
        if outcome.is_err() {
            // Half a frame leaves a view that no tick had.
            self.has_new_view = false;
            self.rejoin(now);
        } else if owes_ack {
            self.send_uplink(out);
        }
        outcome == Ok(true)
    }

    fn read_frame(&mut self, lineage: &Lineage, first: bool, bits: &mut BitReader) -> Decoded<()> {
        let scene = match bits.flag()? {
            true => self.start_scene(lineage, bits)?,
            false => {
                let scene = self.scene.as_mut().filter(|_| !first).ok_or(Malformed)?;
                scene.head = scene.head.expected();
                bits.change(&mut scene.head)?;
                scene
            }
        };
        let (head, mut gone) = (scene.head, Vec::new());
        scene.sight.read_frame(head.me, bits, |id, why| gone.push((id, why)))?;
        if head.confirmed() > scene.mark.tick {
            scene.mark = lineage.mark(head.confirmed());
        }
        self.gone.append(&mut gone);
        self.inputs.on_frame(head.tick, head.last_input, head.confirmed());
        self.has_new_view = true;
        Ok(())
    }

    fn start_scene(&mut self, lineage: &Lineage, bits: &mut BitReader) -> Decoded<&mut Scene<G>> {
        let setup = Arc::new(G::Setup::read(Format::Exact, Lens::PUBLIC, bits)?);
        let (view_radius_m, head): (f32, Head) = bits.value()?;
        let geometry = Geometry::new(view_radius_m).ok_or(Malformed)?;
        let (sight, mark) = match self.scene.take() {
            Some(Scene { mut sight, mark, .. }) if lineage.includes(mark) => {
                sight.restart(geometry);
                (sight, mark)
            }
            other => {
                self.resets += u32::from(other.is_some());
                (Sight::new(geometry), lineage.mark(head.confirmed()))
            }
        };
        Ok(self.scene.insert(Scene { reign: lineage.reign(), head, setup, sight, mark }))
    }
}
