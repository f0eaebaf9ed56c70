//! Avatars that are put away when their players leave, and brought out when they return.
//!
//! Invariant: an account has at most one avatar, in play, in the vault or in the store. So a new
//! one is made only when the store has been asked.

use super::{News, Run};
use crate::Replicated;
use crate::codec::Blob;
use crate::world::area::Actor;
use crate::world::company::Ties;
use crate::world::vault::{MAX_KEPT_IN_PARTY, VaultChange, mail_of};
use crate::world::{
    Being, CompanyOf, Game, Item, Joining, Keep, Kept, NodeId, Refusal, Seat, SeatNo, SeatOf, Site,
    ZoneId,
};

impl<G: Game> Run<'_, G> {
    fn has_vault(&self) -> bool {
        self.ledger.post.as_ref().is_none_or(|post| post.me == ZoneId::FIRST)
    }

    fn change_vault(&mut self, change: VaultChange) {
        self.ledger.vault_changes.push(change);
    }

    fn is_elsewhere(&self, player: NodeId) -> bool {
        !self.has_vault() || self.past.memory.vault.abroad.contains(&player)
    }

    /// Whether this zone knows enough to answer a join now.
    pub(super) fn may_answer(&self, player: NodeId) -> bool {
        let vault = &self.past.memory.vault;
        let is_known = self.ledger.post.is_none()
            || vault.taken.contains_key(&player)
            || vault.avatars.contains_key(&player);
        let is_settled = self.vacated.get(&player).is_none_or(Option::is_none);
        self.ledger.seat_of(player).is_some()
            || (is_known && is_settled && !self.is_elsewhere(player))
    }

    pub(super) fn put_off(&mut self, join: News<G::Entity>) {
        let player = join.player();
        if self.is_elsewhere(player) {
            return self.outcome.misdirected.push(player);
        }
        self.outcome.to_fetch.extend((!self.vacated.contains_key(&player)).then_some(player));
        self.outcome.deferred.push(join);
    }

    pub(super) fn is_worth_keeping(&self, seat: &SeatOf<G>) -> bool {
        let is_kept_here =
            G::KEEP == Keep::Always || (G::KEEP == Keep::OnServers && self.ledger.post.is_some());
        is_kept_here && seat.profile.is_lasting && self.living(seat.avatar).is_some()
    }

    /// Takes an avatar out of the world, with what is attached to it and isn't another player's.
    pub(super) fn put_away(&mut self, seat: &SeatOf<G>) {
        let avatar = seat.avatar;
        self.call_on("put_away", avatar, |game, me, mut area| game.put_away(me, &mut area));
        let mut ties = Ties::default();
        let free =
            self.ledger.attachments.iter().filter(|(child, _)| self.seat_of(**child).is_none());
        free.for_each(|(&child, attachment)| ties.add(attachment.parent, child));
        let mut company = CompanyOf::<G>::default();
        for id in ties.reach([avatar]) {
            let Some((actor, state)) = self.living(id).map(|(a, e)| (a, e.clone())) else {
                continue;
            };
            let sleeps_until = self.past.memory.sleepers.get(&id).copied();
            company.beings.push(Being { id, space: actor.space.id, sleeps_until, state });
            let attachment = self.ledger.attachments.get(&id).filter(|_| id != avatar);
            company.attachments.extend(attachment.map(|&attachment| (id, attachment)));
            self.revise(id, None);
        }
        self.vacated.insert(seat.player, Some(Kept { avatar, company: Blob::of(&company) }));
    }

    /// Tells the vault of the seats that have ended.
    pub(super) fn report_vacated(&mut self) {
        for (player, kept) in std::mem::take(&mut self.vacated) {
            match self.ledger.seat_of(player) {
                Some(_) => {}
                None if self.has_vault() => self.take_leaver(player, kept),
                None => self.outcome.export(ZoneId::FIRST, Item::Left(player, kept)),
            }
        }
    }

    pub(super) fn take_leaver(&mut self, player: NodeId, kept: Option<Kept>) {
        self.ledger.vault_changes.extend(kept.map(|kept| VaultChange::Keep(player, kept)));
        if self.past.memory.vault.abroad.contains(&player) {
            self.change_vault(VaultChange::Abroad(player, false));
        }
    }

    /// Takes an avatar out of the vault, with the effects that have waited for it.
    fn release_kept(&mut self, player: NodeId, kept: &Kept) -> Option<CompanyOf<G>> {
        let mut company: CompanyOf<G> = kept.company.open().ok()?;
        let earlier =
            self.past.memory.vault.mail.range(mail_of(kept.avatar)).map(|(_, held)| &held.1);
        let newest = self.ledger.vault_changes.iter().filter_map(|change| match change {
            VaultChange::Hold(key, mail) if key.0 == kept.avatar => Some(mail),
            _ => None,
        });
        company.mail.extend(earlier.chain(newest).filter_map(|mail| mail.open().ok()));
        self.change_vault(VaultChange::Release(player));
        if self.ledger.post.is_some() {
            self.change_vault(VaultChange::Take(player));
        }
        self.step.unshelved.push(kept.avatar);
        // Late word from another zone may have made ghosts of them in this tick.
        for &Being { id, .. } in &company.beings {
            self.deeds.spawns.retain(|spawn| spawn.0 != id);
            self.ledger.hauntings.retain(|haunting| haunting.0 != id);
        }
        Some(company)
    }

    pub(super) fn bring_out(
        &mut self,
        no: SeatNo,
        seat: SeatOf<G>,
        kept: &Kept,
        lost: Option<&G::Entity>,
    ) -> Result<SeatNo, Refusal> {
        let (player, avatar) = (seat.player, kept.avatar);
        let company =
            self.release_kept(player, kept).ok_or(Refusal::Save("it is damaged".into()))?;
        self.admit(company, &[avatar]);
        self.avatars.insert(avatar, no);
        self.step.controls.push((avatar, Some(no)));
        let profile = seat.profile.clone();
        self.ledger.seats[no.0 as usize] = Some(Seat { avatar, ..seat });
        self.call_on("returned", avatar, |game, avatar, area| {
            game.returned(avatar, &mut Joining { area, player, profile: &profile, lost });
        });
        Ok(no)
    }

    /// Has the player who left first be gone for good, if a party keeps too many.
    pub(super) fn thin_vault(&mut self) {
        let avatars = &self.past.memory.vault.avatars;
        if avatars.len() <= MAX_KEPT_IN_PARTY || self.ledger.post.is_some() {
            return;
        }
        let away = avatars.iter().filter(|(player, _)| self.ledger.seat_of(**player).is_none());
        let Some((&player, (_, kept))) = away.min_by_key(|(_, (since, _))| *since) else { return };
        let Some(mut company) = self.release_kept(player, kept) else { return };
        if let Some(Being { id, space, state, .. }) =
            company.beings.extract_if(.., |being| being.id == kept.avatar).next()
        {
            let space = self.past.site(space).unwrap_or(Site::FIRST);
            let actor = Actor { id, centre: state.position(), space };
            self.call("left", actor, |game, mut area| game.left(&state, &mut area));
        }
        self.admit(company, &[]);
    }
}
