//! The start of a tick: last tick's effects are delivered, and every waking entity thinks.

use super::{Run, nobody};
use crate::Replicated;
use crate::cache::prefetch;
use crate::codec::Lens;
use crate::world::area::{Actor, Area};
use crate::world::ledger::Mail;
use crate::world::{CellId, EntityId, Game, Note, Rules, Site, Slot, Tick, guard};

/// An entity that keeps panicking is tried about once a minute.
const MAX_BENCH_DOUBLINGS: u8 = 6;

/// Each cell is an allocation of its own, and is fetched this many cells before its turn.
const CELLS_AHEAD: usize = 12;

type Inbox<F> = [(CellId, Mail<F>)];

impl<G: Game> Run<'_, G> {
    #[inline]
    fn is_benched(&self, id: EntityId) -> bool {
        let benched = &self.ledger.benched;
        !benched.is_empty() && benched.get(&id).is_some_and(|bench| self.past.tick < bench.until)
    }

    /// Puts last tick's effects in the order of the grid.
    fn route_mail(&mut self) -> Vec<(CellId, Mail<G::Effect>)> {
        let mut routed = Vec::with_capacity(self.ledger.mail.len());
        for mail in std::mem::take(&mut self.ledger.mail) {
            match self
                .past
                .index
                .homes
                .get(&mail.addressee())
                .filter(|_| !self.is_benched(mail.addressee()) && !self.is_ghost(mail.addressee()))
            {
                Some(&cell) => routed.push((cell, mail)),
                None => {
                    let hook =
                        |game: &G, mut area: Area<G>| game.undelivered(&mail.effect, &mut area);
                    self.call("undelivered", nobody(Site::FIRST), hook);
                }
            }
        }
        routed.sort_by_key(|(cell, mail)| (*cell, mail.addressee(), mail.from));
        routed
    }

    pub(super) fn think_all(&mut self) {
        let (past, mail) = (self.past, self.route_mail());
        let mut mail = &mail[..];
        let mut ahead = past.grid.cells.iter().filter(|cell| !cell.calm);
        ahead.by_ref().take(CELLS_AHEAD).for_each(|cell| prefetch(&cell.slots[..]));
        let cells = past.grid.ids.iter().zip(&past.grid.cells).enumerate();
        for (place, (&id, cell)) in cells.filter(|(_, (_, cell))| !cell.calm) {
            ahead.next().inspect(|cell| prefetch(&cell.slots[..]));
            let Some(Some(rules)) = past.rules.get(usize::from(id.realm().space())) else {
                continue;
            };
            let (space, mut calm) = (self.space_of(id), true);
            for (index, slot) in (0..).zip(&cell.slots) {
                if slot.note.asleep && slot.motion.is_rest() {
                    continue;
                }
                calm = false;
                let inbox;
                (inbox, mail) = mail
                    .split_at(mail.iter().take_while(|(_, m)| m.addressee() == slot.id).count());
                let mut next = slot.state.clone();
                if !slot.note.asleep
                    && !self.is_benched(slot.id)
                    && self.think(rules, space, slot, inbox, &mut next)
                {
                    self.drafts.push((id, index), None);
                    self.note_loss(slot);
                } else if !slot.motion.is_rest() || !next.same(&slot.state, Lens::ALL) {
                    self.drafts.push((id, index), Some(next));
                }
            }
            if calm {
                self.calm.push(place);
            }
        }
    }

    /// Returns whether the entity despawned.
    #[inline]
    fn think(
        &mut self,
        rules: &Rules<G>,
        space: Site,
        slot: &Slot<G::Entity, Note>,
        mail: &Inbox<G::Effect>,
        me: &mut G::Entity,
    ) -> bool {
        let (savepoint, actor) =
            (self.deeds.savepoint(), Actor { id: slot.id, centre: me.position(), space });
        let seat = slot.note.seat.and_then(|no| self.ledger.seat(no));
        let area = Area::new(self.past, rules, &mut self.deeds, actor, 0);
        let mut tick = Tick { area, seat, mail, despawned: false };
        let result = guard::run(|| rules.game.think(me, &mut tick)).map(|()| tick.despawned);
        drop(tick);
        if let Some(no) =
            slot.note.seat.filter(|_| self.deeds.spawns.len() > savepoint[0] && result.is_ok())
        {
            let births = self.deeds.spawns[savepoint[0]..].iter().map(|&(id, ..)| id);
            if let Some(seat) = self.ledger.seat_mut(no) {
                seat.births.extend(births);
            }
        }
        result.unwrap_or_else(|message| {
            me.clone_from(&slot.state);
            self.fail("think", slot.id, savepoint, message);
            self.bench(slot.id, mail);
            false
        })
    }

    /// Rests an entity that panicked. Its effects are posted again, and so turn back.
    #[cold]
    fn bench(&mut self, id: EntityId, unread: &Inbox<G::Effect>) {
        let bench = self.ledger.benched.entry(id).or_default();
        bench.until =
            self.past.tick + (u64::from(G::TICK_HZ) << bench.panics.min(MAX_BENCH_DOUBLINGS));
        bench.panics = bench.panics.saturating_add(1);
        self.deeds.mail.extend(unread.iter().map(|(_, mail)| mail.clone()));
    }
}
