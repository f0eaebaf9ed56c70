//! The end of a tick: what hooks ordered is carried out.

use super::Run;
use crate::world::area::{Actor, Order};
use crate::world::post::{Errand, Scope};
use crate::world::{EntityId, Game, SeatNo, Site, TickNo};

impl<G: Game> Run<'_, G> {
    pub(super) fn carry_out_orders(&mut self) {
        self.obey_all();
        for (place, space) in (0..=u16::MAX).zip(self.past.spaces) {
            space.filter(|space| space.closing).inspect(|s| self.sweep(Site { id: s.id, place }));
        }
        self.obey_all();
        self.follow_parents();
    }

    /// Opening a space runs a hook that may give more orders, up to a depth.
    fn obey_all(&mut self) {
        while !self.deeds.orders.is_empty() {
            self.deeds.depth += 1;
            std::mem::take(&mut self.deeds.orders)
                .into_iter()
                .for_each(|(actor, order)| self.obey(actor, order));
        }
        self.deeds.depth = 0;
    }

    fn obey(&mut self, actor: Actor, order: Order<G>) {
        match order {
            Order::Sleep(until) => self.sleep(actor.id, until),
            Order::Teleport => {
                self.jump(actor.id, self.jumps.get(&actor.id).copied().unwrap_or(actor.space))
            }
            Order::Attach(attachment) => self.attach(actor.id, attachment),
            _ if self.past.is_rehearsal => {}
            Order::Enter(space) => self.jump(actor.id, space),
            Order::Watch(other) => {
                let seat = self.seat_of(actor.id).and_then(|no| self.ledger.seat_mut(no));
                seat.into_iter().for_each(|seat| seat.watches = other);
            }
            Order::Control(other) => {
                self.seat_of(actor.id).into_iter().for_each(|no| self.control(no, other))
            }
            Order::Open(space, Ok(rules)) => self.open(space, rules),
            Order::Open(_, Err(message)) => self.report("new", EntityId::NONE, message),
            Order::Close(id) => self.close(id),
            Order::Emit(audience, event) => self.emit(Scope::To(audience), event),
            Order::EmitNear(radius, event) => self
                .emit(Scope::Near { space: actor.space.id, centre: actor.centre, radius }, event),
        }
    }

    /// The seat whose input an entity gets now. An avatar that despawned in this tick still
    /// speaks for its player.
    pub(super) fn seat_of(&self, id: EntityId) -> Option<SeatNo> {
        let taken = self.step.controls.iter().rfind(|control| control.0 == id);
        let no = match taken {
            Some(&(_, no)) => no?,
            None => self.avatars.get(&id).copied().or_else(|| self.past.find(id)?.2.note.seat)?,
        };
        (self.ledger.seat(no)?.steers(id) || self.fallen.get(&no.0) == Some(&id)).then_some(no)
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
    pub(super) fn touch(&mut self, id: EntityId) {
        self.current(id).into_iter().for_each(|(_, entity)| self.revise(id, Some(entity)));
    }

    pub(super) fn jump(&mut self, id: EntityId, space: Site) {
        self.touch(id);
        self.jumps.insert(id, space);
    }

    pub(super) fn control(&mut self, no: SeatNo, other: Option<EntityId>) {
        let is_taken = |id| self.ledger.seats().any(|(_, seat)| seat.steers(id));
        if other.is_some_and(|id| is_taken(id) || self.living(id).is_none()) {
            return;
        }
        let ghost = other.filter(|&id| self.is_ghost(id));
        let Some(seat) = self.ledger.seat_mut(no) else { return };
        if let Some(other) = ghost {
            let avatar = seat.avatar;
            return self.summon(Errand::Control { avatar, other });
        }
        self.step
            .controls
            .extend(std::mem::replace(&mut seat.controls, other).map(|old| (old, None)));
        self.step.controls.extend(other.map(|new| (new, Some(no))));
        self.ledger.naps.extend(other.map(|new| (new, None)));
    }

    /// Ends the control of an entity that is destroyed after players have been seen to.
    pub(super) fn release(&mut self, id: EntityId) {
        let no = self.seat_of(id);
        if let Some(no) = no.filter(|&no| self.ledger.seat(no).is_some_and(|s| s.avatar != id)) {
            self.control(no, None);
        }
    }
}
