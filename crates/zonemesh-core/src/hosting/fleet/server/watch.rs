//! A standby's watch on a zone's owner, and its decision to ask for the zone.
//!
//! After two missed beats it asks the owner and the other standbys, and goes to the arbiter only if
//! none has heard the owner. A mistake costs a hand-over, and nothing that was confirmed.

use super::Server;
use crate::Time;
use crate::hosting::fleet::Petition;
use crate::hosting::fleet::words::Word;
use crate::time::ms;
use crate::world::{Game, NodeId, ZoneId};
use crate::zone::{Lineage, Standby, ZoneCopy};
use std::time::Duration;

const SUSPECT: Duration = ms(55);
const ASK_EVERY: Duration = ms(15);
const ASK_FOR: Duration = ms(55);
/// Each standby gives the one before it this much more.
const DEFERENCE: Duration = ms(50);
/// An owner that has no log for this standby yet gets this much more.
const SETTLING: Duration = ms(200);
const MAX_CAUTION: Duration = ms(500);
/// A copy goes when nobody has asked for it this long, and the arbiter doesn't list it.
const UNWANTED: Duration = ms(1500);

pub(super) struct Watch<G: Game> {
    pub standby: Standby<G>,
    term: u64,
    asked_for_at: Time,
    /// The last sign of life straight from the owner, and by way of anyone.
    heard: Time,
    witnessed: Time,
    /// Extra time, which grows with each false alarm and fades.
    caution: Duration,
    is_suspicious: bool,
    is_handed: bool,
}

impl<G: Game> Watch<G> {
    pub fn new(now: Time, session: u64, copy: Option<ZoneCopy<G>>) -> Self {
        // Its attempts must be above those of any earlier watch of this session.
        let mut standby =
            Standby::new(session).counting_from((now - Time::START).as_micros() as u64);
        standby.copy = copy;
        let (term, caution, is_suspicious, is_handed) = Default::default();
        Self {
            standby,
            term,
            asked_for_at: now,
            heard: now,
            witnessed: now,
            caution,
            is_suspicious,
            is_handed,
        }
    }

    pub fn on_sign(&mut self, now: Time) {
        if std::mem::take(&mut self.is_suspicious) {
            self.caution = (self.caution + (now - self.heard - SUSPECT.min(now - self.heard)) / 2)
                .min(MAX_CAUTION);
        }
        (self.heard, self.witnessed) = (now, now);
    }

    pub fn on_new_owner(&mut self, now: Time) {
        (self.heard, self.witnessed, self.asked_for_at) = (now, now, now);
        (self.term, self.is_handed, self.is_suspicious) = (0, false, false);
    }

    pub fn alarm(&self) -> Time {
        if self.is_suspicious { Time::NEVER } else { self.heard + SUSPECT }
    }
}

impl<G: Game> Server<G> {
    pub(super) fn on_stand(
        &mut self,
        now: Time,
        from: NodeId,
        zone: ZoneId,
        (lineage, term, is_handed): (&Lineage, u64, bool),
    ) {
        let owner = (from, lineage.reign().epoch);
        if self.owners.get(&zone) != Some(&owner) {
            return;
        }
        let watch = self.watches.entry(zone).or_insert_with(|| Watch::new(now, self.session, None));
        if term > watch.term {
            watch.standby.stand_down();
            watch.term = term;
        }
        watch.standby.stand_by(now, from, lineage);
        watch.asked_for_at = now;
        watch.is_handed |= is_handed
            && self.drain.as_ref().is_none_or(|_| self.domains.contains_key(&ZoneId::FIRST));
        watch.on_sign(now);
        self.due = self.due.min(watch.standby.deadline());
        if is_handed {
            self.review_arbiter(now);
        }
    }

    pub(super) fn on_query(&mut self, now: Time, from: NodeId, zone: ZoneId) {
        let watch = self.watches.get(&zone).filter(|watch| watch.standby.is_loaded());
        let silence =
            self.domains.get(&zone).map(|_| Duration::ZERO).or(watch.map(|w| now - w.heard));
        if let Some(silence) = silence.and_then(|silence| silence.as_millis().try_into().ok()) {
            Word::Heard(zone, silence).send(from, &mut self.outbox);
        }
    }

    pub(super) fn on_heard(&mut self, now: Time, zone: ZoneId, silence_ms: u16) {
        // The same last beat, heard by another, is no news.
        if let Some(watch) = self.watches.get_mut(&zone).filter(|_| ms(silence_ms.into()) < SUSPECT)
        {
            watch.witnessed = watch.witnessed.max(now - ms(silence_ms.into()));
        }
    }

    pub(super) fn review_watches(&mut self, now: Time) {
        let (me, arbiter) = (self.host(), &mut self.arbiter);
        self.watches.retain(|&zone, watch| {
            let grant = arbiter.directory.grant(zone);
            let is_host =
                grant.is_some_and(|grant| grant.owner == me || grant.standbys.contains(&me));
            is_host || arbiter.renewed_at - watch.asked_for_at < UNWANTED
        });
        for (&zone, watch) in &mut self.watches {
            watch.caution = watch.caution.saturating_sub(Duration::from_micros(200));
            let was_suspicious =
                std::mem::replace(&mut watch.is_suspicious, now - watch.heard >= SUSPECT);
            let is_hopeless = now - watch.heard > UNWANTED;
            if watch.is_suspicious && !is_hopeless {
                self.next_review = self.next_review.min(now + ASK_EVERY);
            }
            let Some(grant) = arbiter.directory.grant(zone).filter(|_| watch.is_suspicious) else {
                continue;
            };
            // It may have been listed since it last looked.
            arbiter.is_curious |= !was_suspicious && !grant.standbys.contains(&me);
            let owner = self.owners.get(&zone).map(|owner| owner.0);
            for node in grant.standbys.iter().map(|host| host.node).chain(owner) {
                if node != me.node {
                    Word::Query(zone).send(node, &mut self.outbox);
                }
            }
        }
        self.gateways.retain(|_, (_, asked_at)| now - *asked_at < UNWANTED);
    }

    pub(super) fn seizure(&self, now: Time) -> Option<Petition> {
        self.watches.iter().filter(|(_, watch)| watch.standby.copy.is_some()).find_map(
            |(zone, watch)| {
                let grant = self
                    .directory()
                    .grant(*zone)
                    .filter(|g| self.owners.get(zone).is_some_and(|o| o.1 == g.epoch))?;
                let rank = self.standbys_of(grant).iter().position(|&node| node == self.me.node);
                let rank = rank.filter(|_| grant.standbys.contains(&self.host()))? as u32;
                let settling = if watch.standby.is_loaded() { Duration::ZERO } else { SETTLING };
                let patience = SUSPECT + ASK_FOR + DEFERENCE * rank + watch.caution + settling;
                let is_dead = now - watch.witnessed.max(self.awake_since) >= patience;
                let is_handed = watch.is_handed && !is_dead;
                (is_dead || is_handed || !self.directory().is_enrolled(grant.owner))
                    .then_some(Petition::Seize { epoch: grant.epoch, is_handed })
            },
        )
    }
}
