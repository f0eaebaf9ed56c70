//! Checkpoints that fit together.
//!
//! The first zone begins a cut, and word of it goes with every letter, so each zone takes its
//! checkpoint before it acts on anything from beyond the cut. When all have written theirs, the
//! first zone writes its own, with the avatars, and makes the cut the one to go back to. A cut that
//! a takeover or a failing store interrupts is simply left for the next.

use super::{Server, ServerNotice};
use crate::Time;
use crate::hosting::fleet::{Checkpoint, Cut, Denial, Errand, Petition};
use crate::save::Snapshot;
use crate::time::ms;
use crate::world::{Epoch, Game, TickNo, ZoneId};
use crate::zone::Memo;
use std::collections::BTreeMap;
use std::time::Duration;

const EVERY: Duration = ms(2000);
/// A cut that isn't whole by then is left. The time doubles while that keeps happening.
const PATIENCE: Duration = ms(2000);
const MAX_DOUBLINGS: u32 = 4;

pub(super) struct Cuts<G: Game> {
    begun_at: Time,
    is_open: bool,
    left_in_a_row: u32,
    own: Option<(u64, Snapshot<G>)>,
    /// The last cut that each other zone has written.
    pub written: BTreeMap<ZoneId, u64>,
    /// The tick that is being written.
    saving: TickNo,
}

impl<G: Game> Default for Cuts<G> {
    fn default() -> Self {
        let (is_open, left_in_a_row, own, written, saving) = Default::default();
        Self { begun_at: Time::LONG_AGO, is_open, left_in_a_row, own, written, saving }
    }
}

impl<G: Game> Server<G> {
    pub(super) fn review_cuts(&mut self, now: Time) {
        let by = self.host();
        for (&zone, domain) in
            self.domains.iter_mut().filter(|(_, d)| !d.is_saving && !d.owner.halted)
        {
            let confirmed = domain.owner.confirmed();
            let border = domain.owner.border.as_mut();
            let Some((cut, snapshot)) = border.and_then(|border| border.take_checkpoint(confirmed))
            else {
                continue;
            };
            match self.office.as_mut().filter(|_| zone == ZoneId::FIRST) {
                Some(office) => office.cuts.own = Some((cut, snapshot)),
                None => {
                    let (epoch, snapshots) = (domain.epoch, vec![snapshot]);
                    let checkpoint = Checkpoint { by, epoch, cut, snapshots, completes: None };
                    self.errands.push_back(Errand::Save(Box::new(checkpoint)));
                    domain.is_saving = true;
                }
            }
        }
        let Some((office, first)) = self.office.as_mut().zip(self.domains.get_mut(&ZoneId::FIRST))
        else {
            return;
        };
        let (cuts, epoch) = (&mut office.cuts, first.epoch);
        if first.is_saving || first.owner.halted {
            return;
        }
        let zones: Vec<_> = self.arbiter.directory.charted().map(|grant| grant.zone).collect();
        let has_written = |zone: &ZoneId, cut| cuts.written.get(zone) == Some(&cut);
        let is_whole = cuts
            .own
            .as_ref()
            .is_some_and(|own| zones.iter().skip(1).all(|z| has_written(z, own.0)));
        if let Some((cut, snapshot)) = cuts.own.take_if(|_| is_whole) {
            (cuts.saving, first.is_saving) = (TickNo(snapshot.progress().tick), true);
            let completes =
                Some(Petition::Complete { cut: Cut { number: cut, zones }, epoch, is_last: false });
            let checkpoint = Checkpoint { by, epoch, cut, snapshots: vec![snapshot], completes };
            return self.errands.push_back(Errand::Save(Box::new(checkpoint)));
        }
        let wait = if cuts.is_open {
            PATIENCE * (1 << cuts.left_in_a_row.min(MAX_DOUBLINGS))
        } else {
            EVERY
        };
        let next = first.owner.world().post().map_or(0, |post| post.cut + 1);
        if now - cuts.begun_at >= wait && first.owner.world().tick() >= first.owner.first_tick() {
            cuts.left_in_a_row += u32::from(cuts.is_open);
            (cuts.begun_at, cuts.is_open, cuts.own) = (now, true, None);
            first.owner.border.iter_mut().for_each(|border| border.tidings.cut = next);
        }
    }

    pub(super) fn on_saved(
        &mut self,
        now: Time,
        (epoch, cut): (Epoch, u64),
        outcome: Result<Result<(), Denial>, String>,
    ) {
        match (&outcome, self.tally.save_problem.take()) {
            (Err(problem), old) => {
                self.notices.extend(
                    (old.as_ref() != Some(problem))
                        .then(|| ServerNotice::NotSaved(problem.clone())),
                );
                self.tally.save_problem = Some(problem.clone());
                self.tally.store_failures += 1;
            }
            (Ok(_), Some(_)) => self.notices.push_back(ServerNotice::SavesAgain),
            (Ok(_), None) => {}
        }
        let is_saved = outcome == Ok(Ok(()));
        if self.on_last_cut(now, cut, is_saved) {
            return;
        }
        let Some((&zone, domain)) = self.domains.iter_mut().find(|(_, d)| d.epoch == epoch) else {
            return;
        };
        domain.is_saving = false;
        let Some(border) = &mut domain.owner.border else { return };
        match self.office.as_mut().filter(|_| zone == ZoneId::FIRST) {
            Some(office) => {
                (office.cuts.is_open, office.cuts.left_in_a_row) = (false, 0);
                border.tidings.stored =
                    is_saved.then_some(office.cuts.saving).or(border.tidings.stored);
            }
            None if is_saved => border.tell(ZoneId::FIRST, Memo::Written(cut)),
            None => {}
        }
        if is_saved {
            (self.tally.saved_at, self.tally.saves) = (Some(now), self.tally.saves + 1);
        }
    }
}
