//! The end of a tick: what hooks ordered for spaces, attachments, sleep, cameras and events.

use super::Run;
use crate::Replicated;
use crate::codec::{Format, Placement};
use crate::world::area::{Actor, Order, is_within};
use crate::world::ledger::{Attachment, Bulletin, Space};
use crate::world::{Audience, EntityId, Game, Realm, Rules, SeatNo, SpaceId, TickNo};
use glam::{Vec2, Vec3};

/// The longest chain of attachments, and of spaces that open others in one tick.
const MAX_DEPTH: usize = 8;

impl<G: Game> Run<'_, G> {
    pub(super) fn carry_out_orders(&mut self) {
        self.obey_all();
        for space in self.past.spaces.iter().flatten().filter(|space| space.closing) {
            self.sweep(space.id);
        }
        self.obey_all();
        self.follow_parents();
    }

    /// Carrying out an order may run a hook that gives more.
    fn obey_all(&mut self) {
        for _ in 0..MAX_DEPTH {
            std::mem::take(&mut self.deeds.orders)
                .into_iter()
                .for_each(|(actor, order)| self.obey(actor, order));
        }
        if let Some((actor, _)) = std::mem::take(&mut self.deeds.orders).first() {
            self.report(
                "populate",
                actor.id,
                format!("spaces opened each other more than {MAX_DEPTH} deep"),
            );
        }
    }

    fn obey(&mut self, actor: Actor, order: Order<G>) {
        match order {
            Order::Sleep(until) => self.sleep(actor.id, until),
            Order::Teleport => {
                self.jump(actor.id, self.jumps.get(&actor.id).copied().unwrap_or(actor.space))
            }
            Order::Attach(attachment) => self.attach(actor.id, attachment),
            _ if self.past.is_rehearsal => {}
            Order::Enter(space) if self.rules_of(space.place).is_some() => {
                self.jump(actor.id, space)
            }
            Order::Enter(_) => {}
            Order::Watch(other) => {
                let seat = self.seat_of(actor.id).and_then(|no| self.ledger.seat_mut(no));
                seat.into_iter().for_each(|seat| seat.watches = other);
            }
            Order::Control(other) => {
                self.seat_of(actor.id).into_iter().for_each(|no| self.control(no, other))
            }
            Order::Open(space, setup) => self.open(space, *setup),
            Order::Close(id) => {
                let space =
                    self.ledger.spaces.iter_mut().flatten().skip(1).find(|space| space.id == id);
                space.into_iter().for_each(|space| space.closing = true);
            }
            Order::Emit(audience, event) => self.emit(self.seats_in(audience), event),
            Order::EmitNear(radius, event) => {
                self.emit(Some(self.seats_near(actor, radius)), event)
            }
        }
    }

    fn seat_of(&self, id: EntityId) -> Option<SeatNo> {
        self.avatars.get(&id).copied().or_else(|| self.past.find(id)?.2.note.seat)
    }

    /// An entity that gets a player's input never sleeps. A time that has come wakes it.
    fn sleep(&mut self, id: EntityId, until: TickNo) {
        let until =
            Some(until).filter(|&until| until > self.past.tick && self.seat_of(id).is_none());
        let may_sleep = self.past.memory.sleepers.contains_key(&id) || !self.ledger.naps.is_empty();
        if self.peek(id).is_some() && (until.is_some() || may_sleep) {
            self.ledger.naps.push((id, until));
        }
    }

    /// The draft makes sure that the entity is settled, even if no field has changed.
    fn touch(&mut self, id: EntityId) {
        self.current(id).into_iter().for_each(|(_, entity)| self.revise(id, Some(entity)));
    }

    fn jump(&mut self, id: EntityId, space: SpaceId) {
        self.touch(id);
        self.jumps.insert(id, space);
    }

    pub(super) fn control(&mut self, no: SeatNo, other: Option<EntityId>) {
        let is_taken =
            |id| self.ledger.seats().any(|(_, s)| s.avatar == id || s.controls == Some(id));
        if other.is_some_and(|id| is_taken(id) || self.peek(id).is_none()) {
            return;
        }
        let Some(seat) = self.ledger.seat_mut(no) else { return };
        self.step
            .controls
            .extend(std::mem::replace(&mut seat.controls, other).map(|old| (old, None)));
        self.step.controls.extend(other.map(|new| (new, Some(no))));
        self.ledger.naps.extend(other.map(|new| (new, None)));
    }

    fn open(&mut self, id: SpaceId, setup: G::Setup) {
        match Rules::of(setup, self.past.rules.iter().flatten().chain(self.opened.values())) {
            Ok(rules) => {
                let (spaces, place) = (&mut self.ledger.spaces, usize::from(id.place));
                spaces.resize(spaces.len().max(place + 1), None);
                spaces[place] = Some(Space { id, setup: rules.key, closing: false });
                self.opened.insert(id.place, rules);
                self.populate(id);
            }
            Err(fault) => self.report("new", EntityId::NONE, fault.message),
        }
    }

    /// Empties a space that is closing, and frees its place.
    fn sweep(&mut self, space: SpaceId) {
        for slot in self.past.grid.within(Realm::whole(space.place)) {
            if self.peek(slot.id).is_none_or(|(actor, _)| actor.space != space) {
                continue;
            }
            if self.ledger.seats().any(|(_, seat)| seat.avatar == slot.id) {
                self.jump(slot.id, SpaceId::FIRST);
                self.call_on("evicted", slot.id, |game, avatar, mut area| {
                    game.evicted(avatar, &mut area)
                });
            } else {
                self.revise(slot.id, None);
            }
        }
        self.deeds.spawns.retain(|&(_, home, _)| home != space);
        self.ledger.spaces[usize::from(space.place)] = None;
    }

    fn ancestors(&self, id: EntityId) -> impl Iterator<Item = EntityId> {
        let parent =
            |id: &EntityId| self.ledger.attachments.get(id).map(|attachment| attachment.parent);
        std::iter::successors(Some(id), parent).take(MAX_DEPTH + 1)
    }

    fn attach(&mut self, child: EntityId, attachment: Option<Attachment>) {
        let Some(attachment) = attachment else {
            self.ledger.attachments.remove(&child);
            return;
        };
        let mut above = self.ancestors(attachment.parent).enumerate();
        if above.any(|(depth, id)| id == child || depth == MAX_DEPTH) {
            drop(above);
            return self.report(
                "attach",
                child,
                format!("attachments may form no loop, nor a chain of over {MAX_DEPTH}"),
            );
        }
        drop(above);
        self.ledger.attachments.insert(child, attachment);
        self.touch(child);
    }

    fn follow_parents(&mut self) {
        let attachments = self.ledger.attachments.iter();
        let mut order: Vec<_> =
            attachments.map(|(&child, &a)| (self.ancestors(child).count(), child, a)).collect();
        order.sort_by_key(|&(depth, ..)| depth);
        for (_, child, Attachment { parent, offset }) in order {
            let is_new = |id| {
                !self.past.index.homes.contains_key(&id)
                    && self.deeds.spawns.iter().any(|spawn| spawn.0 == id)
            };
            if [child, parent].into_iter().any(|id| self.peek(id).is_none() && !is_new(id)) {
                self.ledger.attachments.remove(&child);
                continue;
            }
            let has_draft = |id| {
                self.past.find(id).is_some_and(|(cell, index, _)| self.drafts.has((cell, index)))
            };
            let Some((leader, Some(frame))) =
                self.peek(parent).map(|(actor, e)| (actor, e.placement()))
            else {
                continue;
            };
            let Some((follower, mut entity)) =
                (has_draft(child) || has_draft(parent)).then(|| self.current(child)).flatten()
            else {
                continue;
            };
            let ground = Vec2::from_angle(frame.heading).rotate(Vec2::new(offset.x, offset.z));
            let at = frame.at + Vec3::new(ground.x, offset.y, ground.y);
            entity.placement().inspect(|own| entity.set_placement(&Placement { at, ..*own }));
            self.revise(child, Some(entity));
            if self.jumps.contains_key(&parent) || leader.space != follower.space {
                self.jumps.insert(child, leader.space);
            }
        }
    }

    /// `None` is everyone.
    fn seats_in(&self, audience: Audience) -> Option<Vec<u32>> {
        let is_in = |avatar| match audience {
            Audience::Group(group) => self.peek(avatar).is_some_and(|(actor, entity)| {
                self.rules_of(actor.space.place)
                    .is_some_and(|rules| rules.groups(entity).contains(&group))
            }),
            _ => audience == Audience::Player(avatar),
        };
        let seats = self.ledger.seats().filter(|(_, seat)| is_in(seat.avatar));
        (audience != Audience::Everyone).then(|| seats.map(|(no, _)| no.0).collect())
    }

    fn seats_near(&self, source: Actor, radius: f32) -> Vec<u32> {
        let hears = |(ear, entity): (Actor, &G::Entity)| {
            ear.space == source.space
                && source.centre.is_none_or(|centre| is_within(entity, centre, radius))
        };
        let seats = self.ledger.seats();
        let near = seats.filter(|(_, s)| {
            s.watches
                .and_then(|id| self.peek(id))
                .or_else(|| self.peek(s.avatar))
                .is_some_and(hears)
        });
        near.map(|(no, _)| no.0).collect()
    }

    fn emit(&mut self, seats: Option<Vec<u32>>, mut event: G::Event) {
        if seats.as_ref().is_none_or(|seats| !seats.is_empty()) {
            event.round(Format::Exact);
            self.ledger.last_event += 1;
            self.ledger.bulletins.push(Bulletin {
                number: self.ledger.last_event,
                tick: self.past.tick,
                seats,
                event,
            });
        }
    }
}
