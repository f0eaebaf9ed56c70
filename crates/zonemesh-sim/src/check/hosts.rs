//! What must hold of owners and standbys: guarantees 1 to 3.

use super::history::{InputsRead, Ran, Record};
use super::{
    CONFIRMED_IS_SAFE, Checked, Checker, EXACT_COPIES, EXACTLY_ONCE, GAME_RULE, NO_ROLLBACK,
    ONE_OWNER, RESUMES_AFTER, Scene,
};
use crate::machine::number_of;
use std::time::Duration;
use zonemesh_core::codec::Lens;
use zonemesh_core::world::World;
use zonemesh_core::zone::{Mark, Owner, ZoneCopy};
use zonemesh_core::{Game, Replicated};

/// Over a link that has worked this long, only one of two nodes may confirm ticks.
const SETTLED_LINK: Duration = Duration::from_secs(2);
/// And after this long only one may be an owner at all.
const MERGED_BY: Duration = Duration::from_secs(8);

impl<G: Game> Checker<G> {
    pub(super) fn check_owner(
        &mut self,
        scene: &Scene<G>,
        number: usize,
        owner: Option<&Owner<G>>,
    ) -> Checked {
        let reign = owner.map(|owner| owner.lineage().reign());
        if let Some(ended) =
            self.seen[number].owns.take_if(|place| Some(self.history.0[*place].reign) != reign)
        {
            self.history.0[ended].resigned = true;
        }
        let Some(owner) = owner else { return Ok(()) };
        let place = match self.seen[number].owns {
            Some(place) => place,
            None => self.check_accession(scene, number, owner)?,
        };
        let record = &mut self.history.0[place];
        if let Some(last) = record.ticks.back().filter(|last| last.tick != owner.world().tick()) {
            check_inputs(&last.inputs_read, owner.world())?;
            record.push(Ran::of(owner.world()));
            (self.game_rule)(owner.world())
                .map_err(|why| (GAME_RULE, format!("ran a tick where {why}")))?;
            self.check_merging(scene, number, place)?;
        }
        self.check_listing(place, owner)?;
        self.check_confirming(scene, number, place, owner)
    }

    fn check_accession(
        &mut self,
        scene: &Scene<G>,
        number: usize,
        owner: &Owner<G>,
    ) -> Result<usize, (&'static str, String)> {
        let (fork, world) = (owner.lineage().fork(), owner.world());
        let mut start = Ran::of(world);
        let seen = &self.seen[number];
        let is_resumed = fork.is_some() && fork == seen.checkpoint && fork != seen.holds;
        let silence = seen.player.silence(scene.now);
        if is_resumed && silence < RESUMES_AFTER {
            return Err((NO_ROLLBACK, format!("went on from a checkpoint after {silence:?}")));
        }
        if let Some((fork, before)) =
            fork.and_then(|fork| Some((fork, self.history.get(fork.reign)?)))
        {
            self.takeovers += 1;
            if !is_resumed && before.owner != number && !before.ever_listed.contains(&number) {
                return Err((CONFIRMED_IS_SAFE, "took over, and was never listed".into()));
            }
            if !is_resumed && before.listed.contains(&number) && fork.tick < before.confirmed {
                let (from, confirmed) = (fork.tick.0, before.confirmed.0);
                return Err((
                    CONFIRMED_IS_SAFE,
                    format!("went on from tick {from}, but {confirmed} was confirmed"),
                ));
            }
            // What the old owner had read is what counts, whatever the new one believes.
            start.inputs_read =
                before.at(fork.tick).map_or(start.inputs_read, |ran| ran.inputs_read.clone());
        }
        // The new owner may have run its first tick in the same step.
        start.tick = fork.map_or_else(Default::default, |fork| fork.tick);
        if fork.is_none() {
            start.inputs_read.clear();
        }
        self.history.0.push(Record { is_resumed, ..Record::new(scene.now, number, owner, start) });
        self.seen[number].owns = Some(self.history.0.len() - 1);
        Ok(self.history.0.len() - 1)
    }

    /// Every listed standby holds every tick that this reign has confirmed.
    fn check_listing(&mut self, place: usize, owner: &Owner<G>) -> Checked {
        let record = &mut self.history.0[place];
        record.listed.clear();
        record.listed.extend(owner.listed().map(number_of));
        let confirmed = owner.confirmed();
        let inherited = record.fork.is_some_and(|fork| confirmed <= fork.tick);
        for &standby in &record.listed {
            if !inherited && record.held.get(&standby).is_none_or(|&held| held < confirmed) {
                let tick = confirmed.0;
                return Err((
                    CONFIRMED_IS_SAFE,
                    format!("confirmed tick {tick}, which its standby {standby} lacks"),
                ));
            }
            if !record.ever_listed.contains(&standby) {
                record.ever_listed.push(standby);
            }
        }
        Ok(())
    }

    /// The other owners, each with how long its link to `number` has worked.
    fn rivals(&self, scene: &Scene<G>, number: usize) -> Vec<(usize, Duration)> {
        let owners = self.seen.iter().enumerate().filter(|&(other, _)| other != number);
        let age = |other| scene.now - scene.links.get(number, other).working_since;
        owners.filter_map(|(other, seen)| Some((seen.owns?, age(other)))).collect()
    }

    fn check_confirming(
        &mut self,
        scene: &Scene<G>,
        number: usize,
        place: usize,
        owner: &Owner<G>,
    ) -> Checked {
        let (record, tick) = (&mut self.history.0[place], owner.confirmed());
        if tick < record.confirmed {
            return Err((
                CONFIRMED_IS_SAFE,
                format!("took back the confirming of tick {}", record.confirmed.0),
            ));
        }
        if tick == std::mem::replace(&mut record.confirmed, tick) {
            return Ok(());
        }
        let (mark, outvoiced_by) = (Mark { reign: record.reign, tick }, record.outvoiced_by);
        // Once a merge has unseated the other, or their link is cut, this one may speak again.
        let rivals = self.rivals(scene, number).into_iter();
        let linked = rivals.filter(|&(_, age)| age >= SETTLED_LINK).map(|(rival, _)| rival);
        if let Some(rival) = linked.clone().find(|&rival| Some(rival) == outvoiced_by) {
            let other = self.history.0[rival].owner;
            return Err((
                ONE_OWNER,
                format!("confirmed tick {}, while player {other} confirms its own", tick.0),
            ));
        }
        for rival in linked {
            if !self.history.includes(self.history.0[rival].reign, mark) {
                self.history.0[rival].outvoiced_by = Some(place);
            }
        }
        Ok(())
    }

    fn check_merging(&self, scene: &Scene<G>, number: usize, place: usize) -> Checked {
        for (rival, age) in self.rivals(scene, number) {
            let (mine, theirs) = (&self.history.0[place], &self.history.0[rival]);
            if age.min(scene.now - mine.began.max(theirs.began)) > MERGED_BY {
                return Err((
                    ONE_OWNER,
                    format!("and player {} are both still owners", theirs.owner),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn check_copy(&mut self, number: usize, copy: Option<&ZoneCopy<G>>) -> Checked {
        let mark = copy.map(mark_of);
        if mark == std::mem::replace(&mut self.seen[number].holds, mark) {
            return Ok(());
        }
        let Some((copy, mark)) = copy.zip(mark) else { return Ok(()) };
        let Some(place) = self.history.place(mark.reign) else {
            return Err((EXACT_COPIES, "holds a copy from an owner that never was".into()));
        };
        self.history.0[place].check_copy(number, copy.world())
    }

    /// A checkpoint has every entity and seat as one tick left them.
    pub(super) fn check_checkpoint(
        &mut self,
        number: usize,
        copy: Option<&ZoneCopy<G>>,
    ) -> Checked {
        let mark = copy.map(mark_of);
        let is_new = mark != std::mem::replace(&mut self.seen[number].checkpoint, mark);
        let Some((copy, mark)) = copy.zip(mark).filter(|_| is_new) else { return Ok(()) };
        let Some(ran) = self.history.get(mark.reign).and_then(|record| record.at(mark.tick)) else {
            return Ok(());
        };
        let held = Ran::of(copy.world());
        let mut pairs = held.entities.iter().zip(&ran.entities);
        let is_exact = held.entities.len() == ran.entities.len()
            && held.inputs_read == ran.inputs_read
            && pairs.all(|((id, held), (true_id, truth))| {
                (id, held.space) == (true_id, truth.space)
                    && held.state.same(&truth.state, Lens::ALL)
            });
        is_exact.then_some(()).ok_or_else(|| {
            (EXACT_COPIES, format!("holds a false checkpoint of tick {}", mark.tick.0))
        })
    }
}

pub(super) fn mark_of<G: Game>(copy: &ZoneCopy<G>) -> Mark {
    Mark { reign: copy.lineage().reign(), tick: copy.world().tick() }
}

/// A tick reads only inputs that no tick before it in its history has read.
pub(super) fn check_inputs<G: Game>(before: &InputsRead, world: &World<G>) -> Checked {
    for seat in world.seats() {
        let Some(&read) = before.get(&(seat.player, seat.session)) else { continue };
        if seat.first_input <= read.min(seat.last_input) || seat.last_input < read {
            let (input, player) = (seat.first_input, number_of(seat.player));
            return Err((
                EXACTLY_ONCE,
                format!("goes back to input {input} of player {player}, after reading {read}"),
            ));
        }
    }
    Ok(())
}
