//! One tick: deliver effects, let every entity think, settle exchanges, then see to players who
//! come and go.
//!
//! Invariant: a hook that panics leaves no trace but its [`Fault`].

mod drafts;
mod players;

pub(crate) use players::Notice;

use super::area::{Deeds, Past, is_in_reach};
use super::ledger::Mail;
use super::step::has_finite_position;
use super::{
    Area, CellId, Deal, EntityId, Fault, Game, Ledger, NodeId, Refusal, SeatNo, Step, Tick, World,
    guard,
};
use crate::Replicated;
use crate::codec::{Format, Lens};
use drafts::Drafts;
use glam::Vec2;

const MAX_FAULTS_PER_TICK: usize = 16;
/// An entity that keeps panicking is tried about once a minute.
const MAX_BENCH_DOUBLINGS: u8 = 6;

/// What a tick has to tell, besides its step.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The answer to each join, and the end of each seat whose avatar couldn't be replaced.
    pub answers: Vec<(NodeId, Result<SeatNo, Refusal>)>,
    pub faults: Vec<Fault>,
}

struct Run<'a, G: Game> {
    past: &'a Past<'a, G>,
    ledger: &'a mut Ledger<G::Input, G::Effect>,
    deeds: Deeds<G>,
    drafts: Drafts<G::Entity>,
    /// The avatars made in this tick, in order of id.
    avatars: Vec<(EntityId, SeatNo)>,
    /// How many hooks other than `think` have run.
    calls: u64,
    outcome: Outcome,
}

impl<G: Game> World<G> {
    /// Runs the next tick. The ledger changes now; entities change in [`World::apply`].
    pub(crate) fn run(
        &mut self,
        notices: Vec<Notice<G::Entity>>,
        max_players: usize,
        step: &mut Step<G::Entity>,
    ) -> Outcome {
        self.grid.prune();
        let ledger = &mut self.ledger;
        ledger.tick = ledger.tick + 1;
        ledger.benched.retain(|id, _| self.homes.contains_key(id));
        let past =
            Past { rules: &self.rules, grid: &self.grid, homes: &self.homes, tick: ledger.tick };
        let mut run = Run {
            past: &past,
            deeds: Deeds { next_id: ledger.next_id, spawns: vec![], mail: vec![], offers: vec![] },
            ledger,
            drafts: Drafts::with_capacity(step.changes.capacity()),
            avatars: Vec::new(),
            calls: 0,
            outcome: Outcome::default(),
        };
        if past.tick.0 == 1 {
            run.call("populate", NOBODY, |game, mut area| game.populate(&mut area));
        }
        let mail = run.route_mail();
        run.think_all(&mail);
        std::mem::take(&mut run.deeds.offers).into_iter().for_each(|offer| run.exchange(offer));
        run.see_to_players(notices, max_players.min(self.rules.max_players));
        let outcome = run.finish(step);
        self.grid.open(&step.arrivals);
        outcome
    }
}

/// The entity that a hook runs for, and where it is.
type Actor = (EntityId, Option<Vec2>);

const NOBODY: Actor = (EntityId::NONE, None);

impl<G: Game> Run<'_, G> {
    /// Runs a hook other than `think`.
    fn call<T>(
        &mut self,
        name: &'static str,
        actor: Actor,
        hook: impl FnOnce(&G, Area<G>) -> T,
    ) -> Option<T> {
        self.calls += 1;
        let savepoint = self.deeds.savepoint();
        let area = Area::new(self.past, &mut self.deeds, actor, self.calls);
        let result = guard::run(|| hook(&self.past.rules.game, area));
        result.map_err(|message| self.fail(name, actor.0, savepoint, message)).ok()
    }

    #[cold]
    fn fail(
        &mut self,
        hook: &'static str,
        entity: EntityId,
        savepoint: [usize; 3],
        message: String,
    ) {
        self.deeds.undo_to(savepoint);
        self.report(hook, entity, message);
    }

    fn report(&mut self, hook: &'static str, entity: EntityId, message: String) {
        if self.outcome.faults.len() < MAX_FAULTS_PER_TICK {
            let entity = Some(entity).filter(|&id| id != EntityId::NONE);
            self.outcome.faults.push(Fault { hook, entity, tick: self.past.tick.0, message });
        }
    }

    #[inline]
    fn is_benched(&self, id: EntityId) -> bool {
        let benched = &self.ledger.benched;
        !benched.is_empty() && benched.get(&id).is_some_and(|bench| self.past.tick < bench.until)
    }

    /// Puts last tick's effects in the order of the grid, turning back those with no taker.
    fn route_mail(&mut self) -> Vec<(CellId, Mail<G::Effect>)> {
        let mut routed = Vec::with_capacity(self.ledger.mail.len());
        for mut mail in std::mem::take(&mut self.ledger.mail) {
            let home = |id| self.past.homes.get(&id).filter(|_| !self.is_benched(id));
            mail.returning |= home(mail.to).is_none();
            match home(mail.addressee()) {
                Some(&cell) => routed.push((cell, mail)),
                None => self.give_up(&mail),
            }
        }
        routed.sort_by_key(|(cell, mail)| (*cell, mail.addressee(), mail.from));
        routed
    }

    fn give_up(&mut self, mail: &Mail<G::Effect>) {
        self.call("undelivered", NOBODY, |game, mut area| {
            game.undelivered(&mail.effect, &mut area)
        });
    }

    fn think_all(&mut self, mut mail: &[(CellId, Mail<G::Effect>)]) {
        let past = self.past;
        for (place, cell) in past.grid.cells.iter().enumerate() {
            for (index, slot) in cell.iter().enumerate() {
                let own = mail.iter().take_while(|(_, m)| m.addressee() == slot.id).count();
                let inbox;
                (inbox, mail) = mail.split_at(own);

                let mut next = Some(slot.state.clone());
                if !self.is_benched(slot.id) {
                    self.think(
                        (slot.id, slot.state.position()),
                        slot.note,
                        inbox,
                        &slot.state,
                        &mut next,
                    );
                }
                let same = next.as_ref().is_some_and(|next| next.same(&slot.state, Lens::ALL));
                if !same || !slot.motion.is_rest() {
                    self.drafts.push((place, index), next);
                }
            }
        }
    }

    #[inline]
    fn think(
        &mut self,
        actor: Actor,
        seat: Option<SeatNo>,
        mail: &[(CellId, Mail<G::Effect>)],
        before: &G::Entity,
        next: &mut Option<G::Entity>,
    ) {
        let Some(me) = next else { return };
        let savepoint = self.deeds.savepoint();
        let mut tick = Tick {
            area: Area::new(self.past, &mut self.deeds, actor, 0),
            input: seat.and_then(|no| self.ledger.seat(no)).map(|seat| &seat.input),
            mail,
            despawned: false,
        };
        match guard::run(|| self.past.rules.game.think(me, &mut tick)) {
            Ok(()) if tick.despawned => *next = None,
            Ok(()) => {}
            Err(message) => {
                me.clone_from(before);
                self.fail("think", actor.0, savepoint, message);
                self.bench(actor.0, mail);
            }
        }
    }

    /// Rests an entity that panicked. Its effects are posted again, and so turn back.
    #[cold]
    fn bench(&mut self, id: EntityId, unread: &[(CellId, Mail<G::Effect>)]) {
        let bench = self.ledger.benched.entry(id).or_default();
        bench.until = self.past.tick + (u64::from(G::TICK_HZ) << bench.panics);
        bench.panics = (bench.panics + 1).min(MAX_BENCH_DOUBLINGS);
        self.deeds.mail.extend(unread.iter().map(|(_, mail)| mail.clone()));
    }

    fn exchange(&mut self, offer: Mail<G::Effect>) {
        if self.try_exchange(&offer).is_none() {
            self.deeds.mail.push(Mail { returning: true, ..offer });
        }
    }

    fn try_exchange(&mut self, offer: &Mail<G::Effect>) -> Option<()> {
        let (mut me, mut other) = (self.current(offer.from)?, self.current(offer.to)?);
        if offer.from == offer.to || !is_in_reach(&other, me.position(), self.past.rules.reach_m) {
            return None;
        }
        let savepoint = self.deeds.savepoint();
        let (agreed, [me_gone, other_gone]) =
            self.call("exchange", (offer.from, me.position()), |game, area| {
                let mut deal = Deal { area, offer, despawned: [false; 2] };
                (game.exchange(&mut me, &mut other, &mut deal), deal.despawned)
            })?;
        if !agreed {
            self.deeds.undo_to(savepoint);
            return None;
        }
        self.revise(offer.from, (!me_gone).then_some(me));
        self.revise(offer.to, (!other_gone).then_some(other));
        Some(())
    }

    fn locate(&self, id: EntityId) -> Option<(usize, usize)> {
        self.past.grid.locate(*self.past.homes.get(&id)?, id)
    }

    /// A copy of an entity as this tick has left it so far.
    fn current(&self, id: EntityId) -> Option<G::Entity> {
        let at = self.locate(id)?;
        self.drafts
            .get(at)
            .cloned()
            .unwrap_or_else(|| Some(self.past.grid.cells[at.0][at.1].state.clone()))
    }

    fn revise(&mut self, id: EntityId, next: Option<G::Entity>) {
        if let Some(at) = self.locate(id) {
            self.drafts.set(at, next);
        }
    }

    fn finish(mut self, step: &mut Step<G::Entity>) -> Outcome {
        const NOT_A_NUMBER: &str = "its position is not a number";
        let Past { grid, rules, .. } = *self.past;
        for ((place, index), next) in self.drafts.take_in_order() {
            let old = &grid.cells[place][index];
            if !step.settle(&rules.geometry, (grid.ids[place], index as u32), old, next) {
                self.report("think", old.id, format!("{NOT_A_NUMBER}, so it stays where it was"));
            }
        }
        for (id, state) in std::mem::take(&mut self.deeds.spawns) {
            if !has_finite_position(&state) {
                self.report("spawn", id, NOT_A_NUMBER.into());
            }
            let avatar = self.avatars.binary_search_by_key(&id, |&(id, _)| id);
            step.add(&rules.geometry, id, state, avatar.ok().map(|at| self.avatars[at].1));
        }
        step.arrivals.sort_unstable_by_key(|(cell, slot)| (*cell, slot.id));
        self.ledger.next_id = self.deeds.next_id;
        self.ledger.mail = self.deeds.mail;
        self.ledger.mail.round(Format::Exact);
        self.outcome
    }
}
