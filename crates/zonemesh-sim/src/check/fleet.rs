//! What must hold of a fleet.
//!
//! Each zone has one history that only grows, and exact copies. Each cut that the store completes is
//! opened as a restore would open it, and must hold everything once.

use super::history::{History, Ran, Record};
use super::hosts::{check_inputs, mark_of};
use super::players::check_view;
use super::{CONFIRMED_IS_SAFE, Checked, EXACT_COPIES, EXACTLY_ONCE, GAME_RULE, ONE_OWNER};
use std::collections::{BTreeMap, BTreeSet};
use zonemesh_core::hosting::fleet::Server;
use zonemesh_core::save::Save;
use zonemesh_core::stream::View;
use zonemesh_core::world::{TickNo, World, ZoneId};
use zonemesh_core::zone::{Mark, Owner, Reign};
use zonemesh_core::{Game, Time};

/// One zone in one generation.
struct Line {
    newest: Reign,
    /// The last tick that any of its owners has confirmed.
    safe: Option<Mark>,
}

pub(crate) struct Checker<G: Game> {
    history: History<G>,
    lines: BTreeMap<(u32, ZoneId), Line>,
    holds: BTreeMap<(usize, ZoneId), Mark>,
    /// The places of the reigns whose servers have been expelled, each with the last tick it had run.
    fenced: BTreeMap<usize, TickNo>,
    pub game_rule: fn(&World<G>) -> Result<(), String>,
}

impl<G: Game> Default for Checker<G> {
    fn default() -> Self {
        let (history, lines, holds, fenced) = Default::default();
        Self { history, lines, holds, fenced, game_rule: |_| Ok(()) }
    }
}

impl<G: Game> Checker<G> {
    pub fn check_server(&mut self, now: Time, number: usize, server: &Server<G>) -> Checked {
        let in_zone =
            |zone: ZoneId| move |(name, what)| (name, format!("{what}, in zone {}", zone.0));
        for (zone, owner) in server.owners() {
            self.check_owner(now, number, (server.generation(), zone), owner)
                .map_err(in_zone(zone))?;
        }
        for (zone, copy) in server.copies() {
            let mark = mark_of(copy);
            if self.holds.insert((number, zone), mark) != Some(mark) {
                let unknown = (EXACT_COPIES, "holds a copy from an owner that never was".into());
                let place = self.history.place(mark.reign).ok_or(unknown)?;
                self.history.0[place].check_copy(number, copy.world()).map_err(in_zone(zone))?;
            }
        }
        Ok(())
    }

    pub fn on_expelled(&mut self, server: &Server<G>) {
        for (_, owner) in server.owners() {
            let place = self.history.place(owner.lineage().reign());
            self.fenced.extend(place.map(|place| (place, owner.world().tick())));
        }
    }

    fn check_owner(
        &mut self,
        now: Time,
        number: usize,
        key: (u32, ZoneId),
        owner: &Owner<G>,
    ) -> Checked {
        let (reign, world) = (owner.lineage().reign(), owner.world());
        let place = match self.history.place(reign) {
            Some(place) => place,
            None => self.check_accession(now, number, key, owner)?,
        };
        let record = &mut self.history.0[place];
        if let Some(last) = record.ticks.back().filter(|last| last.tick != world.tick()) {
            check_inputs(&last.inputs_read, world)?;
            check_avatars(world)?;
            record.push(Ran::of(world));
        }
        let tick = owner.confirmed();
        if tick < record.confirmed {
            return Err((
                CONFIRMED_IS_SAFE,
                format!("took back the confirming of tick {}", record.confirmed.0),
            ));
        }
        if tick == std::mem::replace(&mut record.confirmed, tick) {
            return Ok(());
        }
        if self.fenced.get(&place).is_some_and(|&last| tick > last) {
            return Err((ONE_OWNER, format!("confirmed tick {} after it was expelled", tick.0)));
        }
        let (mark, line) = (Mark { reign, tick }, self.lines.get_mut(&key));
        let Some(line) = line.filter(|line| self.history.has_one_root(line.newest, reign)) else {
            return Ok(());
        };
        if !self.history.includes(line.newest, mark) {
            let epoch = line.newest.epoch.0;
            return Err((
                ONE_OWNER,
                format!("confirmed tick {}, which the owner of epoch {epoch} lacks", tick.0),
            ));
        }
        line.safe = line.safe.filter(|safe| safe.tick > tick).or(Some(mark));
        Ok(())
    }

    fn check_accession(
        &mut self,
        now: Time,
        number: usize,
        key: (u32, ZoneId),
        owner: &Owner<G>,
    ) -> Result<usize, (&'static str, String)> {
        let (reign, fork) = (owner.lineage().reign(), owner.lineage().fork());
        // The new owner may have run its first tick in the same step.
        let mut start = Ran::of(owner.world());
        start.tick = fork.map_or_else(Default::default, |fork| fork.tick);
        let before = fork.filter(|_| self.lines.contains_key(&key));
        let before = before.and_then(|fork| self.history.get(fork.reign)?.at(fork.tick));
        start.inputs_read = before.map(|ran| ran.inputs_read.clone()).unwrap_or_default();
        self.history.0.push(Record::new(now, number, owner, start));

        let line = self.lines.entry(key).or_insert(Line { newest: reign, safe: None });
        if reign.epoch > line.newest.epoch {
            // A zone that is lost before it has been given anything is founded again.
            let is_successor =
                key.1 == ZoneId::FIRST || self.history.has_one_root(line.newest, reign);
            (line.newest, line.safe) = (reign, line.safe.filter(|_| is_successor));
            if let Some(safe) = line.safe.filter(|&safe| !self.history.includes(reign, safe)) {
                return Err((
                    CONFIRMED_IS_SAFE,
                    format!("took over without confirmed tick {}", safe.tick.0),
                ));
            }
        }
        Ok(self.history.0.len() - 1)
    }

    pub fn check_view(&self, seen: Mark, view: &View<G>) -> Checked {
        let unknown = || (EXACT_COPIES, "has a view from an owner that never was".into());
        let record = self.history.get(seen.reign).ok_or_else(unknown)?;
        record.at(seen.tick).map_or(Ok(()), |ran| check_view(view, ran))
    }

    /// `save` is all that the store has for a cut.
    pub fn check_cut(&self, save: &Save) -> Checked {
        let unreadable =
            |error| (EXACT_COPIES, format!("completed a cut that can't be opened: {error}"));
        let restored = save.open::<G>().map_err(unreadable)?;
        let twice = |what| Err((EXACTLY_ONCE, format!("completed a cut that has {what} twice")));
        let kept: Vec<_> = restored.kept_entities().map(|(account, id, _)| (account, id)).collect();
        let (mut ids, in_play) = (BTreeSet::new(), restored.entities().map(|(id, _)| id));
        if let Some(id) = in_play.chain(kept.iter().map(|kept| kept.1)).find(|&id| !ids.insert(id))
        {
            return twice(format!("entity {id}"));
        }
        let mut accounts: BTreeSet<_> = kept.iter().map(|kept| kept.0).collect();
        if let Some((account, _)) =
            restored.players().find(|&(account, _)| !accounts.insert(account))
        {
            return twice(format!("account {account:.8}"));
        }
        (self.game_rule)(&restored.into_world())
            .map_err(|why| (GAME_RULE, format!("completed a cut where {why}")))
    }
}

/// A seat and its avatar are never in different zones.
fn check_avatars<G: Game>(world: &World<G>) -> Checked {
    let mut avatars: BTreeSet<_> = world.seats().map(|seat| seat.avatar).collect();
    world.entities().for_each(|(id, _)| _ = avatars.remove(&id));
    avatars
        .first()
        .map_or(Ok(()), |id| Err((EXACTLY_ONCE, format!("has a seat without its avatar {id}"))))
}
