//! The end of a tick: players who join, drop, return and leave.
//!
//! Invariant: after each tick, every seat has a living avatar.

use super::Run;
use crate::Replicated;
use crate::world::{EntityId, Game, Joining, NodeId, Profile, Refusal, Seat, SeatNo};

/// Something that the owner has learnt about a player since the last tick.
pub(crate) enum Notice<E> {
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

impl<E> Notice<E> {
    pub fn player(&self) -> NodeId {
        let (Self::Join { player, .. }
        | Self::Dropped(player)
        | Self::Back(player)
        | Self::Leave(player)) = self;
        *player
    }
}

impl<G: Game> Run<'_, G> {
    pub(super) fn see_to_players(&mut self, notices: Vec<Notice<G::Entity>>, max_players: usize) {
        let linger = (G::LINGER.as_secs_f64() * f64::from(G::TICK_HZ)) as u64;
        let now = self.past.tick;
        let overdue = |seat: &Seat<_>| seat.away_since.is_some_and(|since| now - since >= linger);
        let (leaves, others): (Vec<_>, Vec<_>) =
            notices.into_iter().partition(|notice| matches!(notice, Notice::Leave(_)));
        let gone = self.ledger.seats().filter(|(_, seat)| overdue(seat));
        let gone: Vec<_> = gone.map(|(_, seat)| Notice::Leave(seat.player)).collect();

        // Those who leave make room for those who come.
        for notice in leaves.into_iter().chain(gone).chain(others) {
            match notice {
                Notice::Join { player, session, last_input, profile, reset } => {
                    let seat = Seat {
                        player,
                        session,
                        avatar: EntityId::NONE,
                        first_input: last_input + 1,
                        last_input,
                        input: G::Input::default(),
                        away_since: None,
                        profile,
                    };
                    let answer = self.join(seat, reset, max_players);
                    self.outcome.answers.push((player, answer));
                }
                Notice::Dropped(player) => self.drop_out(player),
                Notice::Back(player) => self.come_back(player, None),
                Notice::Leave(player) => self.leave(player),
            }
        }
        self.replace_avatars();
    }

    fn join(
        &mut self,
        seat: Seat<G::Input>,
        reset: Option<Option<G::Entity>>,
        max_players: usize,
    ) -> Result<SeatNo, Refusal> {
        let lost = reset.as_ref().and_then(Option::as_ref);
        if let Some((no, held)) = self.ledger.seat_of(seat.player) {
            let (player, restarted) = (seat.player, held.session != seat.session);
            let was_away = restarted || reset.is_some() || held.away_since.is_some();
            if restarted {
                self.ledger.seats[no.0 as usize] = Some(Seat { avatar: held.avatar, ..seat });
            }
            if was_away {
                self.come_back(player, lost);
            }
            return Ok(no);
        }
        if self.ledger.seats().count() >= max_players {
            return Err(Refusal::Full { limit: max_players });
        }
        let seats = &mut self.ledger.seats;
        let free = seats.iter().position(Option::is_none).unwrap_or(seats.len());
        seats.resize(seats.len().max(free + 1), None);
        self.give_avatar(SeatNo(free as u32), seat, lost)
    }

    /// Fills an empty seat, unless the game refuses.
    fn give_avatar(
        &mut self,
        no: SeatNo,
        seat: Seat<G::Input>,
        lost: Option<&G::Entity>,
    ) -> Result<SeatNo, Refusal> {
        let avatar = self.deeds.next_id;
        self.deeds.next_id = avatar.next();
        let savepoint = self.deeds.savepoint();
        let answer = self.call("join", (avatar, None), |game, area| {
            game.join(&mut Joining { area, player: seat.player, profile: &seat.profile, lost })
        });
        let state = answer
            .unwrap_or_else(|| Err(Refusal::because("its `join` panicked on the host")))
            .inspect_err(|_| self.deeds.undo_to(savepoint))?;
        self.deeds.spawns.push((avatar, state));
        self.avatars.push((avatar, no));
        self.ledger.seats[no.0 as usize] = Some(Seat { avatar, ..seat });
        Ok(no)
    }

    fn drop_out(&mut self, player: NodeId) {
        let Some((no, &Seat { avatar: id, away_since: None, .. })) = self.ledger.seat_of(player)
        else {
            return;
        };
        self.set_away(no, true);
        let Some(mut avatar) = self.current(id) else { return };
        let actor = (id, avatar.position());
        if self
            .call("dropped", actor, |game, mut area| game.dropped(&mut avatar, &mut area))
            .is_some()
        {
            self.revise(id, Some(avatar));
        }
    }

    fn come_back(&mut self, player: NodeId, lost: Option<&G::Entity>) {
        let Some((no, seat)) = self.ledger.seat_of(player) else { return };
        let (id, profile) = (seat.avatar, seat.profile.clone());
        self.set_away(no, false);
        let Some(mut avatar) = self.current(id) else { return };
        let done = self.call("returned", (id, avatar.position()), |game, area| {
            game.returned(&mut avatar, &mut Joining { area, player, profile: &profile, lost });
        });
        if done.is_some() {
            self.revise(id, Some(avatar));
        }
    }

    fn set_away(&mut self, no: SeatNo, away: bool) {
        if let Some(seat) = self.ledger.seat_mut(no) {
            seat.away_since = away.then_some(self.past.tick);
        }
    }

    fn leave(&mut self, player: NodeId) {
        let Some((no, &Seat { avatar: id, .. })) = self.ledger.seat_of(player) else { return };
        self.ledger.seats[no.0 as usize] = None;
        if let Some(avatar) = self.current(id) {
            self.call("left", (id, avatar.position()), |game, mut area| {
                game.left(&avatar, &mut area)
            });
            self.revise(id, None);
        }
    }

    /// Gives a new avatar to each player whose own despawned in this tick.
    fn replace_avatars(&mut self) {
        let slots =
            self.drafts.destroyed().map(|(place, index)| &self.past.grid.cells[place][index]);
        let orphans: Vec<_> = slots.filter_map(|slot| Some((slot.id, slot.note?))).collect();
        for (id, no) in orphans {
            let Some(seat) = self.ledger.seats[no.0 as usize].take_if(|seat| seat.avatar == id)
            else {
                continue;
            };
            let player = seat.player;
            if let refusal @ Err(_) = self.give_avatar(no, seat, None) {
                self.outcome.answers.push((player, refusal));
            }
        }
    }
}
