//! Between two ticks: what held for the last is cleared, parcels are opened, and each effect is
//! given its way.

use super::Outcome;
use crate::codec::Blob;
use crate::planted::Bug;
use crate::world::ledger::Mail;
use crate::world::memory::event_life;
use crate::world::post::Locate;
use crate::world::vault::{MAX_WAITING, VaultChange, mail_of};
use crate::world::{
    Fetched, Game, Item, ItemOf, Rules, SpaceId, TickNo, Tidings, Whereabouts, World, ZoneId,
};

const PRUNE_EVERY: u64 = 128;
/// Longer than a zone can be cut off before the whole fleet goes back to a checkpoint.
const CLOSED_FOR_S: u64 = 120;

impl<G: Game> World<G> {
    pub(super) fn begin_tick(&mut self, skip_to: TickNo) {
        // A cell that empties is often filled again soon, and each change to the list of cells
        // makes every player's frame look up its runs anew.
        if self.ledger.tick.0.is_multiple_of(PRUNE_EVERY) {
            self.grid.prune();
        }
        let (ledger, homes) = (&mut self.ledger, &self.index.homes);
        ledger.tick = ledger.tick.max(skip_to) + 1;
        ledger.benched.retain(|id, _| homes.contains_key(id));
        ledger.naps.clear();
        ledger.bulletins.clear();
        ledger.hauntings.clear();
        ledger.vault_changes.clear();
        for seat in ledger.seats.iter_mut().flatten() {
            seat.births.clear();
            if let Some(journey) = &mut seat.journey
                && ledger.tick - journey.arrived_at > event_life::<G>()
            {
                (journey.events, journey.heard) = Default::default();
            }
        }
    }

    /// Takes in what needs no hook, and returns the rest, each with its sender.
    pub(super) fn open_post(
        &mut self,
        tidings: &mut Tidings<G::Entity>,
        outcome: &mut Outcome<G>,
    ) -> Vec<(ZoneId, ItemOf<G>)> {
        let (mut items, tick) = (Vec::new(), self.ledger.tick);
        let Some(post) = &mut self.ledger.post else { return items };
        post.cut = post.cut.max(tidings.cut);
        post.closed.retain(|_, at| tick - *at < CLOSED_FOR_S * u64::from(G::TICK_HZ));
        for &(zone, number) in &tidings.receipts {
            post.outbox.extract_if((zone, 0)..=(zone, number), |_, _| true).for_each(drop);
        }
        for (from, number, parcel) in tidings.parcels.drain(..) {
            let received = post.received.entry(from).or_default();
            if number == *received + 1 || Bug::TakeParcelTwice.is_planted() {
                *received = number.max(*received);
                let contents: Vec<ItemOf<G>> = parcel.items.open().unwrap_or_default();
                items.extend(contents.into_iter().map(|item| (from, item)));
            }
        }
        if let Some(atlas) = tidings.atlas.take().filter(|new| new.version > post.atlas.version) {
            let known = std::mem::replace(&mut post.atlas, atlas).zones;
            let newcomers: Vec<_> = post.others().filter(|zone| !known.contains(zone)).collect();
            newcomers.into_iter().for_each(|zone| self.introduce_spaces(zone, outcome));
        }
        self.ledger.vault_changes.extend(tidings.stored.map(VaultChange::Stored));
        tidings.fetched.drain(..).for_each(|fetched| self.take_fetched(fetched));
        items
            .into_iter()
            .filter_map(|(from, item)| Some((from, self.sift(item, outcome)?)))
            .collect()
    }

    /// The first zone tells a new one of every space.
    fn introduce_spaces(&self, zone: ZoneId, outcome: &mut Outcome<G>) {
        let Some(post) = self.post().filter(|post| post.me == ZoneId::FIRST) else { return };
        for (space, rules) in self.ledger.spaces.iter().zip(&self.rules).skip(1) {
            if let Some((space, rules)) = space.filter(|space| !space.closing).zip(rules.as_ref()) {
                outcome.export(zone, Item::Open(space.id, space.home, rules.setup.clone()));
            }
        }
        post.closed.keys().for_each(|&space| outcome.export(zone, Item::Close(space)));
    }

    /// Gives the item back if it needs a hook.
    fn sift(&mut self, item: ItemOf<G>, outcome: &mut Outcome<G>) -> Option<ItemOf<G>> {
        let is_news = match item {
            Item::Mail(mail) => {
                self.ledger.mail.push(mail);
                return None;
            }
            Item::Open(id, home, ref setup) => self.open_remote(id, home, setup, outcome),
            Item::Close(id) => self.close_remote(id),
            _ => return Some(item),
        };
        // The sender may not have known of every zone. The first does.
        if let Some(post) = self.post().filter(|post| is_news && post.me == ZoneId::FIRST) {
            post.others().for_each(|zone| outcome.export(zone, item.clone()));
        }
        None
    }

    fn open_remote(
        &mut self,
        id: SpaceId,
        home: ZoneId,
        setup: &G::Setup,
        outcome: &mut Outcome<G>,
    ) -> bool {
        let has_closed = self.post().is_some_and(|post| post.closed.contains_key(&id));
        if has_closed || self.spaces().any(|known| known == id) {
            return false;
        }
        let rules = Rules::of(setup.clone(), self.all_rules());
        rules
            .map(|rules| self.add_space(id, home, rules))
            .map_err(|f| outcome.faults.push(f))
            .is_ok()
    }

    fn close_remote(&mut self, id: SpaceId) -> bool {
        let space = self.ledger.spaces.iter_mut().flatten().skip(1).find(|space| space.id == id);
        space.into_iter().for_each(|space| space.closing = true);
        let tick = self.ledger.tick;
        self.ledger.post.as_mut().is_some_and(|post| post.closed.insert(id, tick).is_none())
    }

    fn take_fetched(&mut self, Fetched { account, kept, mail }: Fetched) {
        if self.has_account(account) {
            return;
        }
        let changes = &mut self.ledger.vault_changes;
        changes.push(VaultChange::Take(account));
        // A checkpoint that is written after the rows were read must not clear the rest away.
        let held = kept.iter().flat_map(|kept| self.memory.vault.mail.range(mail_of(kept.avatar)));
        changes.extend(held.map(|(&key, (_, mail))| VaultChange::Hold(key, mail.clone())));
        changes.extend(kept.map(|kept| VaultChange::Keep(account, kept)));
        changes.extend(mail.into_iter().map(|(key, mail)| VaultChange::Hold(key, mail)));
    }

    /// Whether the world knows better than the store where an account's avatar is.
    pub(crate) fn has_account(&self, account: crate::NodeId) -> bool {
        let vault = &self.memory.vault;
        vault.taken.contains_key(&account)
            || vault.avatars.contains_key(&account)
            || vault.abroad.contains(&account)
            || self.ledger.seat_of(account).is_some()
    }

    /// Turns back the effects that can't arrive, puts away those for absent players, and wakes
    /// those whose time or mail has come. Returns the effects whose addressees may be elsewhere.
    pub(super) fn sort_mail(&mut self, locate: Locate) -> Vec<Mail<G::Effect>> {
        let (mut held, mut mail) = (Vec::new(), std::mem::take(&mut self.ledger.mail));
        mail.retain_mut(|mail| self.route(mail, locate, &mut held));
        self.ledger.mail = mail;
        if self.memory.sleepers.is_empty() {
            return held;
        }
        let alarms = self.index.alarms.iter();
        let due = alarms.take_while(|(until, _)| *until <= self.ledger.tick).map(|&(_, id)| id);
        let called = self.ledger.mail.iter().map(Mail::addressee);
        let called = called.filter(|id| self.memory.sleepers.contains_key(id));
        for id in due.chain(called).collect::<Vec<_>>() {
            self.edit_note(id, |note| note.asleep = false);
            self.ledger.naps.push((id, None));
        }
        held
    }

    /// Returns whether the effect is for this tick, to deliver or to give up.
    #[inline]
    fn route(
        &mut self,
        mail: &mut Mail<G::Effect>,
        locate: Locate,
        held: &mut Vec<Mail<G::Effect>>,
    ) -> bool {
        let (id, tick) = (mail.addressee(), self.ledger.tick);
        if self.runs(id) {
            if self.ledger.benched.get(&id).is_none_or(|bench| tick >= bench.until) {
                return true;
            }
        } else if let Some(waiting) = self.index.shelf.get_mut(&id) {
            if *waiting < MAX_WAITING {
                *waiting += 1;
                let changes = &mut self.ledger.vault_changes;
                changes.push(VaultChange::Hold((id, tick, changes.len() as u32), Blob::of(mail)));
                return false;
            }
        } else if match locate(id) {
            Whereabouts::In(zone) => self.post().is_some_and(|post| !post.is_jammed(zone)),
            whereabouts => whereabouts == Whereabouts::Unknown,
        } {
            held.push(mail.clone());
            return false;
        }
        std::mem::replace(&mut mail.returning, true) || self.route(mail, locate, held)
    }
}
