//! One tick, in this order: effects arrive and entities think, exchanges are settled, physics
//! runs, players come and go, hooks' orders are carried out, and what changed is rounded.
//!
//! Invariant: a hook that panics leaves no trace but its [`Fault`].

mod attachments;
mod drafts;
mod events;
mod orders;
mod players;
mod settle;
mod spaces;
mod think;

pub(super) use drafts::Drafts;
pub(crate) use players::{DROP_AFTER, News};

use super::area::{Actor, Area, Deeds, Order, Past, Savepoint};
use super::ledger::Mail;
use super::{
    Bodies, CellId, Deal, EntityId, Fault, Game, LedgerOf, NodeId, Note, Refusal, Rules, SeatNo,
    Slot, SpaceId, Step, World, guard,
};
use crate::Replicated;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const MAX_FAULTS_PER_TICK: usize = 16;
const PRUNE_EVERY: u64 = 128;

/// What a tick has to tell, besides its step.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The answer to each join, and the end of each seat whose avatar couldn't be replaced.
    pub answers: Vec<(NodeId, Result<SeatNo, Refusal>)>,
    pub faults: Vec<Fault>,
}

struct Run<'a, G: Game> {
    past: &'a Past<'a, G>,
    ledger: &'a mut LedgerOf<G>,
    step: &'a mut Step<G::Entity>,
    deeds: Deeds<G>,
    drafts: Drafts<G::Entity>,
    /// The avatars made in this tick.
    avatars: BTreeMap<EntityId, SeatNo>,
    /// For each seat's number, the avatar that one of those has replaced.
    fallen: BTreeMap<u32, EntityId>,
    /// The ledger's attachments as parent and child, made when first needed.
    children: Option<BTreeSet<(EntityId, EntityId)>>,
    /// Entities that got a player's input, and were destroyed in this tick.
    bereft: Vec<(EntityId, SeatNo)>,
    /// Entities that jump in this tick, each with the space that it jumps to.
    jumps: BTreeMap<EntityId, SpaceId>,
    /// The rules of the spaces that were opened in this tick.
    opened: BTreeMap<u16, Arc<Rules<G>>>,
    /// The places of cells in which all turn out to sleep.
    calm: Vec<usize>,
    /// How many hooks other than `think` have run.
    calls: u64,
    outcome: Outcome,
}

impl<G: Game> World<G> {
    /// Runs the next tick. The ledger changes now; entities change in [`World::apply`].
    pub(crate) fn run(
        &mut self,
        news: Vec<News<G::Entity>>,
        max_players: usize,
        step: &mut Step<G::Entity>,
    ) -> Outcome {
        self.begin_tick();
        let Self { charter, rules, grid, ledger, memory, index, is_rehearsal } = self;
        let (spaces, has_hidden) = (&ledger.spaces.clone(), !index.specials.is_empty());
        let (is_rehearsal, tick) = (*is_rehearsal, ledger.tick);
        let past =
            Past { charter, spaces, rules, grid, index, memory, has_hidden, is_rehearsal, tick };
        let mut run = Run {
            past: &past,
            deeds: Deeds::new(ledger.next_id, ledger.spaces_opened),
            drafts: Drafts::new(std::mem::take(&mut step.changes)),
            ledger,
            step,
            avatars: BTreeMap::new(),
            fallen: BTreeMap::new(),
            children: None,
            bereft: Vec::new(),
            jumps: BTreeMap::new(),
            opened: BTreeMap::new(),
            calm: Vec::new(),
            calls: 0,
            outcome: Outcome::default(),
        };
        if tick.0 == 1 {
            run.populate(SpaceId::FIRST);
        }
        run.think_all();
        std::mem::take(&mut run.deeds.offers).into_iter().for_each(|offer| run.exchange(offer));
        spaces.iter().flatten().for_each(|space| run.physics(space.id));
        if !is_rehearsal {
            run.see_to_players(news, max_players);
        }
        run.carry_out_orders();
        run.settle();

        let Run { opened, calm, outcome, .. } = run;
        calm.into_iter().for_each(|place| self.grid.cells[place].calm = true);
        self.match_rules(&opened.into_values().collect::<Vec<_>>());
        self.grid.open(&step.arrivals);
        outcome
    }

    /// Clears what held for the last tick only, and wakes those whose time or mail has come.
    fn begin_tick(&mut self) {
        // A cell that empties is often filled again soon, and each change to the list of cells
        // makes every player's frame look up its runs anew.
        if self.ledger.tick.0.is_multiple_of(PRUNE_EVERY) {
            self.grid.prune();
        }
        let (ledger, homes) = (&mut self.ledger, &self.index.homes);
        ledger.tick = ledger.tick + 1;
        ledger.benched.retain(|id, _| homes.contains_key(id));
        ledger.naps.clear();
        ledger.bulletins.clear();
        ledger.seats.iter_mut().flatten().for_each(|seat| seat.births.clear());
        for mail in &mut ledger.mail {
            let benched =
                ledger.benched.get(&mail.to).is_some_and(|bench| ledger.tick < bench.until);
            mail.returning |= benched || !homes.contains_key(&mail.to);
        }
        if self.memory.sleepers.is_empty() {
            return;
        }
        let due = self
            .index
            .alarms
            .iter()
            .take_while(|(until, _)| *until <= ledger.tick)
            .map(|&(_, id)| id);
        let called = ledger
            .mail
            .iter()
            .map(Mail::addressee)
            .filter(|id| self.memory.sleepers.contains_key(id));
        for id in due.chain(called).collect::<Vec<_>>() {
            self.edit_note(id, |note| note.asleep = false);
            self.ledger.naps.push((id, None));
        }
    }
}

impl<'a, G: Game> Run<'a, G> {
    fn rules_of(&self, space: u16) -> Option<&Arc<Rules<G>>> {
        self.opened.get(&space).or_else(|| self.past.rules.get(usize::from(space))?.as_ref())
    }

    fn space_of(&self, cell: CellId) -> SpaceId {
        let space = self.past.spaces.get(usize::from(cell.realm().space())).copied().flatten();
        space.map_or(SpaceId::FIRST, |space| space.id)
    }

    /// Runs a hook other than `think`.
    fn call<T>(
        &mut self,
        name: &'static str,
        actor: Actor,
        hook: impl FnOnce(&G, Area<G>) -> T,
    ) -> Option<T> {
        self.calls += 1;
        let (rules, savepoint) =
            (self.rules_of(actor.space.place)?.clone(), self.deeds.savepoint());
        let area = Area::new(self.past, &rules, &mut self.deeds, actor, self.calls);
        let result = guard::run(|| hook(&rules.game, area));
        result.map_err(|message| self.fail(name, actor.id, savepoint, message)).ok()
    }

    /// Runs a hook that may change one entity.
    fn call_on(
        &mut self,
        name: &'static str,
        id: EntityId,
        hook: impl FnOnce(&G, &mut G::Entity, Area<G>),
    ) {
        let Some((actor, mut entity)) = self.current(id) else { return };
        if self.call(name, actor, |game, area| hook(game, &mut entity, area)).is_some() {
            self.revise(id, Some(entity));
        }
    }

    #[cold]
    fn fail(
        &mut self,
        hook: &'static str,
        entity: EntityId,
        savepoint: Savepoint,
        message: String,
    ) {
        self.deeds.undo_to(savepoint);
        self.report(hook, entity, message);
    }

    #[cold]
    fn report(&mut self, hook: &'static str, entity: EntityId, message: String) {
        if self.outcome.faults.len() < MAX_FAULTS_PER_TICK {
            let entity = Some(entity).filter(|&id| id != EntityId::NONE);
            self.outcome.faults.push(Fault { hook, entity, tick: self.past.tick.0, message });
        }
    }

    fn populate(&mut self, space: SpaceId) {
        self.call("populate", nobody(space), |game, mut area| game.populate(&mut area));
    }

    fn physics(&mut self, space: SpaceId) {
        let drafts = std::mem::take(&mut self.drafts);
        let edits = self.call("physics", nobody(space), |game, area| {
            let mut bodies = Bodies { area, drafts: &drafts, edits: Vec::new() };
            game.physics(&mut bodies);
            bodies.edits
        });
        self.drafts = drafts;
        for (id, entity) in edits.unwrap_or_default() {
            if self.current(id).is_some_and(|(actor, _)| actor.space == space) {
                self.revise(id, Some(entity));
            }
        }
    }

    fn exchange(&mut self, offer: Mail<G::Effect>) {
        if self.try_exchange(&offer).is_none() {
            self.deeds.mail.push(Mail { returning: true, ..offer });
        }
    }

    fn try_exchange(&mut self, offer: &Mail<G::Effect>) -> Option<()> {
        let ((asker, mut me), (asked, mut other)) =
            (self.current(offer.from)?, self.current(offer.to)?);
        let reach = self.rules_of(asker.space.place)?.reach_m;
        if offer.from == offer.to || !asker.reaches(asked.space.place, &other, reach) {
            return None;
        }
        let savepoint = self.deeds.savepoint();
        let (agreed, [me_gone, other_gone]) = self.call("exchange", asker, |game, area| {
            let mut deal = Deal { area, offer, despawned: [false; 2] };
            (game.exchange(&mut me, &mut other, &mut deal), deal.despawned)
        })?;
        if !agreed {
            self.deeds.undo_to(savepoint);
            return None;
        }
        self.revise(offer.from, (!me_gone).then_some(me));
        self.revise(offer.to, (!other_gone).then_some(other));
        if !self.past.is_rehearsal {
            self.deeds.orders.push((asked, Order::Sleep(self.past.tick)));
        }
        Some(())
    }

    /// An entity as this tick has left it so far, unless it is new or destroyed.
    fn peek(&self, id: EntityId) -> Option<(Actor, &G::Entity)> {
        let (cell, index, slot) = self.past.find(id)?;
        let entity = self.drafts.state((cell, index), &slot.state)?;
        let space = self.jumps.get(&id).copied().unwrap_or_else(|| self.space_of(cell));
        Some((Actor { id, centre: entity.position(), space }, entity))
    }

    /// Like [`peek`](Self::peek), and it also finds an entity that is new.
    fn living(&self, id: EntityId) -> Option<(Actor, &G::Entity)> {
        if self.past.index.homes.contains_key(&id) {
            return self.peek(id);
        }
        let (_, space, entity) = self.deeds.spawns.iter().rfind(|spawn| spawn.0 == id)?;
        let space = *self.jumps.get(&id).unwrap_or(space);
        Some((Actor { id, centre: entity.position(), space }, entity))
    }

    fn current(&self, id: EntityId) -> Option<(Actor, G::Entity)> {
        self.peek(id).map(|(actor, entity)| (actor, entity.clone()))
    }

    fn revise(&mut self, id: EntityId, next: Option<G::Entity>) {
        if let Some((cell, index, slot)) = self.past.find(id) {
            if next.is_none() {
                self.note_loss(slot);
            }
            self.drafts.set((cell, index), next);
        }
    }

    fn note_loss(&mut self, slot: &Slot<G::Entity, Note>) {
        self.bereft.extend(slot.note.seat.map(|no| (slot.id, no)));
    }
}

fn nobody(space: SpaceId) -> Actor {
    Actor { id: EntityId::NONE, centre: None, space }
}
