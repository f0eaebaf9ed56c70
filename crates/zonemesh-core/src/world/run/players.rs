//! Players who join, drop, return and leave.
//!
//! Invariant: after each tick, every seat has a living avatar.

use super::Run;
use crate::world::area::Actor;
use crate::world::{Game, Joining, NodeId, Profile, Refusal, Seat, SeatNo, SeatOf, Site, ticks_in};

/// A player who is silent this long has dropped. It counts toward `Game::LINGER`.
pub(crate) const DROP_AFTER: std::time::Duration = crate::time::ms(1000);

/// Something that the owner has learnt about a player since the last tick.
#[derive(Clone)]
pub(crate) enum News<E> {
    Join {
        player: NodeId,
        session: u64,
        /// Inputs up to this one were meant for another avatar.
        last_input: u64,
        profile: Profile,
        /// The player comes from a world that lost a merge, perhaps with its avatar.
        reset: Option<Option<E>>,
    },
    Dropped(NodeId),
    Back(NodeId),
    Leave(NodeId),
}

impl<E> News<E> {
    pub fn player(&self) -> NodeId {
        let (Self::Join { player, .. }
        | Self::Dropped(player)
        | Self::Back(player)
        | Self::Leave(player)) = self;
        *player
    }
}

impl<G: Game> Run<'_, G> {
    pub(super) fn see_to_players(&mut self, news: Vec<News<G::Entity>>, max_players: usize) {
        let (now, linger) = (self.past.tick, ticks_in::<G>(G::LINGER.saturating_sub(DROP_AFTER)));
        let overdue = |seat: &SeatOf<G>| seat.away_since.is_some_and(|since| now - since >= linger);
        let (leaves, others): (Vec<_>, Vec<_>) =
            news.into_iter().partition(|item| matches!(item, News::Leave(_)));
        let gone = self.ledger.seats().filter(|(_, seat)| overdue(seat));
        let gone: Vec<_> = gone.map(|(_, seat)| News::Leave(seat.player)).collect();
        let max_players = max_players.min(self.rules_of(0).map_or(0, |rules| rules.max_players));

        // Those who leave make room for those who come.
        for item in leaves.into_iter().chain(gone).chain(others) {
            match item {
                News::Join { player, .. } if !self.may_answer(player) => self.put_off(item),
                News::Join { player, session, last_input, profile, reset } => {
                    let mut seat = Seat::new(player, session, last_input, profile);
                    seat.events_after = self.ledger.last_event;
                    let answer = self.join(seat, reset, max_players);
                    self.outcome.answers.push((player, answer));
                }
                News::Dropped(player) => self.drop_out(player),
                News::Back(player) => self.come_back(player, None),
                News::Leave(player) => self.leave(player),
            }
        }
        self.replace_avatars();
        self.thin_vault();
    }

    fn join(
        &mut self,
        seat: SeatOf<G>,
        reset: Option<Option<G::Entity>>,
        max_players: usize,
    ) -> Result<SeatNo, Refusal> {
        let lost = reset.as_ref().and_then(Option::as_ref);
        if let Some((no, held)) = self.ledger.seat_of(seat.player) {
            let (player, restarted) = (seat.player, held.session != seat.session);
            if restarted && seat.profile.login < held.profile.login {
                return Err(Refusal::Replaced);
            }
            let was_away = restarted || reset.is_some() || held.away_since.is_some();
            if restarted {
                let &Seat { avatar, controls, watches, .. } = held;
                self.ledger.seats[no.0 as usize] = Some(Seat { avatar, controls, watches, ..seat });
            } else if let Some(held) = self.ledger.seat_mut(no) {
                held.profile.login = held.profile.login.max(seat.profile.login);
            }
            if was_away {
                self.come_back(player, lost);
            }
            return Ok(no);
        }
        if self.ledger.seats().count() + self.past.memory.vault.abroad.len() >= max_players {
            return Err(Refusal::Full { limit: max_players });
        }
        let no = self.ledger.free_seat();
        match self.past.memory.vault.avatars.get(&seat.player) {
            Some((_, kept)) => self.bring_out(no, seat, kept, lost),
            None => self.give_avatar(no, seat, lost),
        }
    }

    /// Fills an empty seat, unless the game refuses.
    fn give_avatar(
        &mut self,
        no: SeatNo,
        seat: SeatOf<G>,
        lost: Option<&G::Entity>,
    ) -> Result<SeatNo, Refusal> {
        let avatar = self.deeds.new_id();
        let (savepoint, space) = (self.deeds.savepoint(), Site::FIRST);
        let answer = self.call("join", Actor { id: avatar, centre: None, space }, |game, area| {
            game.join(&mut Joining { area, player: seat.player, profile: &seat.profile, lost })
        });
        let state = answer
            .unwrap_or_else(|| Err(Refusal::because("its `join` panicked on the host")))
            .inspect_err(|_| self.deeds.undo_to(savepoint))?;
        self.deeds.spawns.push((avatar, space, state));
        self.avatars.insert(avatar, no);
        self.ledger.seats[no.0 as usize] = Some(Seat { avatar, watches: None, ..seat });
        Ok(no)
    }

    fn drop_out(&mut self, player: NodeId) {
        if let Some((no, &Seat { avatar, away_since: None, .. })) = self.ledger.seat_of(player) {
            self.set_away(no, true);
            self.call_on("dropped", avatar, |game, avatar, mut area| {
                game.dropped(avatar, &mut area)
            });
        }
    }

    fn come_back(&mut self, player: NodeId, lost: Option<&G::Entity>) {
        let Some((no, seat)) = self.ledger.seat_of(player) else { return };
        let (avatar, profile) = (seat.avatar, seat.profile.clone());
        self.set_away(no, false);
        self.call_on("returned", avatar, |game, avatar, area| {
            game.returned(avatar, &mut Joining { area, player, profile: &profile, lost });
        });
    }

    fn set_away(&mut self, no: SeatNo, away: bool) {
        if let Some(seat) = self.ledger.seat_mut(no) {
            seat.away_since = away.then_some(self.past.tick);
        }
    }

    fn vacate(&mut self, no: SeatNo) -> Option<SeatOf<G>> {
        self.control(no, None);
        let seat = self.ledger.seats.get_mut(no.0 as usize)?.take()?;
        self.vacated.insert(seat.player, None);
        Some(seat)
    }

    pub(super) fn unseat(&mut self, no: SeatNo, reason: &str) {
        let refusal = self.vacate(no).map(|seat| (seat.player, Err(Refusal::because(reason))));
        self.outcome.answers.extend(refusal);
    }

    fn leave(&mut self, player: NodeId) {
        let no = self.ledger.seat_of(player).map(|(no, _)| no);
        let Some(seat) = no.and_then(|no| self.vacate(no)) else { return };
        if self.is_worth_keeping(&seat) {
            return self.put_away(&seat);
        }
        self.call_on("left", seat.avatar, |game, avatar, mut area| game.left(avatar, &mut area));
        self.revise(seat.avatar, None);
    }

    /// Gives a new avatar to each player whose own despawned in this tick.
    fn replace_avatars(&mut self) {
        for (id, no) in std::mem::take(&mut self.bereft) {
            if self.ledger.seat(no).is_some_and(|seat| seat.controls == Some(id)) {
                self.control(no, None);
            }
            let is_avatar = self.ledger.seat(no).is_some_and(|seat| seat.avatar == id);
            let Some(seat) = is_avatar.then(|| self.vacate(no)).flatten() else { continue };
            let player = seat.player;
            match self.give_avatar(no, seat, None) {
                Ok(_) => _ = self.fallen.insert(no.0, id),
                refusal => self.outcome.answers.push((player, refusal)),
            }
        }
    }
}
