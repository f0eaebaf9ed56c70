//! One tick, in this order: effects arrive and entities think, what other zones have sent comes in,
//! exchanges are settled, physics runs, players come and go, hooks' orders are carried out, and what changed is rounded.
//!
//! Invariant: a hook that panics leaves no trace but its [`Fault`].

mod arrivals;
mod attachments;
mod drafts;
mod events;
mod keeping;
mod opening;
mod orders;
mod players;
mod settle;
mod spaces;
mod think;

pub(super) use drafts::Drafts;
pub(crate) use players::{DROP_AFTER, News};

use super::area::{Actor, Area, Deeds, Order, Past, Savepoint};
use super::ledger::Mail;
use super::post::{Errand, Locate};
use super::{
    Bodies, CellId, Deal, EntityId, Fault, Game, Item, ItemOf, LedgerOf, NodeId, Note, Refusal,
    Rules, SeatNo, Site, Slot, Step, Tidings, Whereabouts, World, ZoneId, guard,
};
use crate::Replicated;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const MAX_FAULTS_PER_TICK: usize = 16;

/// What a tick has to tell, besides its step.
pub(crate) struct Outcome<G: Game> {
    /// The answer to each join, and the end of each seat whose avatar couldn't be replaced.
    pub answers: Vec<(NodeId, Result<SeatNo, Refusal>)>,
    /// Joins to bring up again in the next tick, and those of them that wait for the store.
    pub deferred: Vec<News<G::Entity>>,
    pub to_fetch: Vec<NodeId>,
    /// Players who asked to join, and whose seats are for another zone to give.
    pub misdirected: Vec<NodeId>,
    /// Players whose seats have come from another zone.
    pub arrived: Vec<NodeId>,
    /// Entities that have.
    pub immigrants: BTreeSet<EntityId>,
    pub faults: Vec<Fault>,
    /// What hooks have for other zones.
    pub(super) exports: BTreeMap<ZoneId, Vec<ItemOf<G>>>,
    /// The entities that other zones have asked for.
    pub(super) summonses: Vec<(ZoneId, Errand<G::Effect>)>,
}

impl<G: Game> Default for Outcome<G> {
    fn default() -> Self {
        let (
            answers,
            deferred,
            to_fetch,
            misdirected,
            arrived,
            immigrants,
            faults,
            exports,
            summonses,
        ) = Default::default();
        Self {
            answers,
            deferred,
            to_fetch,
            misdirected,
            arrived,
            immigrants,
            faults,
            exports,
            summonses,
        }
    }
}

impl<G: Game> Outcome<G> {
    pub(super) fn export(&mut self, to: ZoneId, item: ItemOf<G>) {
        self.exports.entry(to).or_default().push(item);
    }
}

pub(super) struct Run<'a, G: Game> {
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
    jumps: BTreeMap<EntityId, Site>,
    /// The rules of the spaces that were opened in this tick.
    opened: BTreeMap<u16, Arc<Rules<G>>>,
    /// The places of cells in which all turn out to sleep.
    calm: Vec<usize>,
    /// How many hooks other than `think` have run.
    calls: u64,
    /// Entities that have come from another zone in this tick.
    arrived: BTreeSet<EntityId>,
    /// Players whose seats have ended in this tick, each with its avatar if that is kept.
    vacated: BTreeMap<NodeId, Option<super::Kept>>,
    locate: Locate<'a>,
    outcome: Outcome<G>,
}

impl<G: Game> World<G> {
    /// Runs the next tick. The ledger changes now; entities change in [`World::apply`].
    pub(crate) fn run(
        &mut self,
        news: Vec<News<G::Entity>>,
        max_players: usize,
        step: &mut Step<G::Entity>,
    ) -> Outcome<G> {
        self.run_among((Tidings::default(), &|_| Whereabouts::Gone), news, max_players, step)
    }

    /// Like [`run`](Self::run), for a zone of a fleet.
    pub(crate) fn run_among(
        &mut self,
        (mut tidings, locate): (Tidings<G::Entity>, Locate),
        news: Vec<News<G::Entity>>,
        max_players: usize,
        step: &mut Step<G::Entity>,
    ) -> Outcome<G> {
        let mut outcome = Outcome::default();
        self.begin_tick(tidings.skip_to);
        let items = self.open_post(&mut tidings, &mut outcome);
        let held = self.sort_mail(locate);
        self.with_run((locate, outcome), step, |run| {
            let past = run.past;
            if past.tick.0 == 1 {
                run.populate(Site::FIRST);
            }
            run.think_all();
            run.deeds.mail.splice(..0, held);
            items.into_iter().for_each(|(from, item)| run.take_in(from, item));
            tidings.sightings.into_iter().for_each(|(id, sighting)| run.haunt(id, sighting));
            std::mem::take(&mut run.deeds.offers).into_iter().for_each(|offer| run.exchange(offer));
            for (place, space) in (0..=u16::MAX).zip(past.spaces) {
                space.inspect(|space| run.physics(Site { id: space.id, place }));
            }
            if !past.is_rehearsal {
                run.see_to_players(news, max_players);
            }
            run.carry_out_orders();
        })
    }

    /// Works out the step for what `act` does.
    pub(super) fn with_run(
        &mut self,
        (locate, outcome): (Locate, Outcome<G>),
        step: &mut Step<G::Entity>,
        act: impl FnOnce(&mut Run<G>),
    ) -> Outcome<G> {
        let Self { charter, rules, grid, ledger, memory, index, is_rehearsal } = self;
        let (spaces, has_hidden) = (&ledger.spaces.clone(), !index.specials.is_empty());
        let (is_rehearsal, tick, places) = (*is_rehearsal, ledger.tick, Default::default());
        let past = Past {
            charter,
            spaces,
            places,
            rules,
            grid,
            index,
            memory,
            has_hidden,
            is_rehearsal,
            tick,
        };
        let mut run = Run {
            past: &past,
            deeds: Deeds::new(ledger.next_id),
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
            arrived: BTreeSet::new(),
            vacated: BTreeMap::new(),
            locate,
            outcome,
        };
        act(&mut run);
        run.settle();
        run.report_vacated();

        let Run { opened, calm, arrived, mut outcome, .. } = run;
        outcome.immigrants = arrived;
        calm.into_iter().for_each(|place| self.grid.cells[place].calm = true);
        self.match_rules(&opened.into_values().collect::<Vec<_>>());
        self.grid.open(&step.arrivals);
        outcome
    }
}

impl<'a, G: Game> Run<'a, G> {
    fn rules_of(&self, space: u16) -> Option<&Arc<Rules<G>>> {
        self.opened.get(&space).or_else(|| self.past.rules.get(usize::from(space))?.as_ref())
    }

    fn space_of(&self, cell: CellId) -> Site {
        let place = cell.realm().space();
        let space = self.past.spaces.get(usize::from(place)).copied().flatten();
        space.map_or(Site::FIRST, |space| Site { id: space.id, place })
    }

    /// Whether another zone runs an entity that can be seen here.
    fn is_ghost(&self, id: EntityId) -> bool {
        self.past.memory.ghosts.contains(&id) && !self.arrived.contains(&id)
    }

    /// Tells every other zone.
    fn broadcast(&mut self, item: impl Fn() -> ItemOf<G>) {
        let others = self.ledger.post.iter().flat_map(|post| post.others());
        others.for_each(|zone| self.outcome.export(zone, item()));
    }

    /// Asks the zone that runs a ghost to send it over.
    fn summon(&mut self, errand: Errand<G::Effect>) {
        match (self.locate)(errand.parties().1) {
            Whereabouts::In(zone) => self.outcome.export(zone, Item::Summons(errand)),
            _ => self.deeds.mail.extend(errand.refused()),
        }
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

    /// Runs a hook that may change one entity, which may be new.
    fn call_on(
        &mut self,
        name: &'static str,
        id: EntityId,
        hook: impl FnOnce(&G, &mut G::Entity, Area<G>),
    ) {
        let Some((actor, mut entity)) = self.living(id).map(|(a, e)| (a, e.clone())) else {
            return;
        };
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

    fn populate(&mut self, space: Site) {
        self.call("populate", nobody(space), |game, mut area| game.populate(&mut area));
    }

    fn physics(&mut self, space: Site) {
        let drafts = std::mem::take(&mut self.drafts);
        let edits = self.call("physics", nobody(space), |game, area| {
            let mut bodies = Bodies { area, drafts: &drafts, edits: Vec::new() };
            game.physics(&mut bodies);
            bodies.edits
        });
        self.drafts = drafts;
        for (id, entity) in edits.unwrap_or_default() {
            if self.peek(id).is_some_and(|(actor, _)| actor.space == space) && !self.is_ghost(id) {
                self.revise(id, Some(entity));
            }
        }
    }

    fn exchange(&mut self, offer: Mail<G::Effect>) {
        if self.is_ghost(offer.to) && !self.is_ghost(offer.from) && self.can_meet(&offer).is_some()
        {
            self.summon(Errand::Exchange(offer));
        } else if self.is_ghost(offer.from) || self.try_exchange(&offer).is_none() {
            self.deeds.mail.push(Mail { returning: true, ..offer });
        }
    }

    fn can_meet(&self, offer: &Mail<G::Effect>) -> Option<[(Actor, &G::Entity); 2]> {
        let (asker, asked) = (self.peek(offer.from)?, self.peek(offer.to)?);
        let reach = self.rules_of(asker.0.space.place)?.reach_m;
        (offer.from != offer.to && asker.0.reaches(asked.0.space.place, asked.1, reach))
            .then_some([asker, asked])
    }

    fn try_exchange(&mut self, offer: &Mail<G::Effect>) -> Option<()> {
        let [(asker, mut me), (asked, mut other)] =
            self.can_meet(offer)?.map(|(actor, entity)| (actor, entity.clone()));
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
        } else if let Some(place) = self.deeds.spawns.iter().rposition(|spawn| spawn.0 == id) {
            match next {
                Some(next) => self.deeds.spawns[place].2 = next,
                None => drop(self.deeds.spawns.remove(place)),
            }
        }
    }

    fn note_loss(&mut self, slot: &Slot<G::Entity, Note>) {
        let no =
            if self.arrived.contains(&slot.id) { self.seat_of(slot.id) } else { slot.note.seat };
        self.bereft.extend(no.map(|no| (slot.id, no)));
    }
}

fn nobody(space: Site) -> Actor {
    Actor { id: EntityId::NONE, centre: None, space }
}
