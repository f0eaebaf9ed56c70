//! What a node says about itself: its card to the party, and its status and notices to the game.

use super::card::{Card, Court, Courtier, Persona, Stance};
use super::chart::initials;
use super::{Failure, Member, Notice, Party, Phase, Role, Status};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::{Epoch, Game, NodeId, Profile};
use crate::zone::Owner;
use std::time::Duration;

const SETTLED_AFTER: Duration = ms(10_000);

impl<G: Game> Party<G> {
    pub(super) fn report(&mut self, now: Time) {
        let gone = self.has_departed();
        // It only breaks ties, and each change of a card goes to every host.
        let (degree, shown) = (self.degree(now), self.peers.own_card().degree);
        let is_settled = self.following.is_some() && now - self.search.started > SETTLED_AFTER;
        let degree = if is_settled && degree.abs_diff(shown) <= shown / 3 { shown } else { degree };
        self.peers.settled = self.player.mark().is_some();
        self.peers.show(Card {
            addrs: self.me.addrs.clone(),
            weight: self.weight,
            remoteness: self.remoteness.points.unwrap_or(0),
            degree: if gone || self.throne.is_some() { 0 } else { degree },
            stance: self.stance(now),
            claim: self.claim().filter(|_| !gone),
            leaving: self.departure.is_some(),
            yielded: self.yielded,
            elected: self.elected(),
            relays: self.gateway.is_open(),
            holds_checkpoint: self.holds_checkpoint(),
        });
        if !self.status.phase.is_over() {
            self.set_status(self.work_out_status(now));
        }
    }

    fn stance(&self, now: Time) -> Stance {
        let following =
            self.following.as_ref().filter(|f| f.deposed_at.is_none() && !f.is_cut_off(now));
        match (&self.departure, self.owner(), following) {
            (Some(departure), ..) if self.has_departed() => Stance::Gone { ended: departure.ended },
            (_, Some(owner), _) => Stance::Owning(self.court(owner)),
            (.., Some(following)) => Stance::Following {
                reign: following.reign,
                owner: self.peers.contact(following.owner),
                gateway: self.player.gateway().map(initials),
                rival: self.rival(now, following.owner),
            },
            _ => Stance::Seeking {
                fresh: self.is_fresh(),
                searched: if self.is_fresh() {
                    self.search.has_searched(now)
                } else {
                    self.has_given_up(now)
                },
                epoch: Epoch(self.status.epoch),
                saved: self.saved.as_ref().map_or(0, |saved| saved.tick()),
            },
        }
    }

    fn court(&self, owner: &Owner<G>) -> Court {
        let persona = |node: NodeId| {
            let seat = owner.world().seats().find(|seat| seat.player == node);
            seat.map_or_else(Persona::default, |seat| {
                let name = &seat.profile.name;
                let name = name[..name.floor_char_boundary(Profile::MAX_NAME_BYTES)].to_owned();
                Persona { name, avatar: Some(seat.avatar) }
            })
        };
        // The card has room for the details of three. Any more are inherited, and silent so far.
        let backers = owner.standbys.backers().iter().enumerate().map(|(rank, backer)| {
            let (node, ready) = (backer.node, backer.is_ready());
            match rank {
                0..3 => {
                    Courtier { contact: self.peers.contact(node), persona: persona(node), ready }
                }
                _ => Courtier {
                    contact: Contact::new(node, &[]),
                    persona: Persona::default(),
                    ready,
                },
            }
        });
        Court {
            lineage: owner.lineage().clone(),
            is_resumed: self.throne.as_ref().is_some_and(|throne| throne.is_resumed),
            is_central: self.is_central(),
            players: owner.world().seats().filter(|seat| seat.away_since.is_none()).count() as u16,
            owner: persona(self.me.node),
            backers: backers.collect(),
        }
    }

    fn work_out_status(&self, now: Time) -> Status {
        let waiting = self.following.as_ref().is_none_or(|following| following.is_cut_off(now));
        let (owner, court) = match self.peers.own_card().court() {
            Some(court) => (Some(self.me.node), Some(court)),
            None if waiting => (None, None),
            None => (self.followed().map(|(owner, _)| owner), self.followed_court()),
        };
        let nobody_can_host =
            || self.weight == 0 && self.peers.live(now).all(|(.., card)| !card.can_host());
        let phase = match owner {
            // A change of owner within one world is no break in play.
            Some(_) if self.player.is_playing() || self.status.phase == Phase::Playing => {
                Phase::Playing
            }
            Some(_) => Phase::Joining,
            None if !self.is_fresh() => Phase::CutOff,
            None if self.search.has_searched(now) && nobody_can_host() => Phase::NoHost,
            None => Phase::Searching,
        };
        let stands_by = self.copy().is_some_and(|copy| copy.lists(self.me.node));
        let role = match () {
            () if self.throne.is_some() => Role::Owner,
            () if stands_by && !self.has_departed() => Role::Standby,
            () if self.is_server() && self.gateway.is_open() => Role::Gateway,
            () => Role::Player,
        };
        let member = |node, persona: &Persona| Member {
            node,
            name: persona.name.clone(),
            avatar: persona.avatar,
        };
        let ready =
            court.into_iter().flat_map(|court| &court.backers).filter(|backer| backer.ready);
        Status {
            phase,
            role,
            epoch: court.map_or(self.status.epoch, |court| court.lineage.reign().epoch.0),
            owner: owner.zip(court).map(|(node, court)| member(node, &court.owner)),
            standbys: ready.map(|backer| member(backer.contact.node, &backer.persona)).collect(),
            players: court.map_or(self.status.players, |court| court.players.into()),
        }
    }

    fn set_status(&mut self, status: Status) {
        if status != self.status {
            self.status = status.clone();
            self.notices.push_back(Notice::Status(status));
        }
    }

    /// Stops the node for good.
    pub(super) fn end(&mut self, phase: Phase) {
        self.keepsake = self.snapshot();
        (self.throne, self.following, self.standby.copy) = (None, None, None);
        self.gateway.take_checkpoint();
        self.set_status(Status { phase, epoch: self.status.epoch, ..Status::default() });
    }

    /// Passes on what the owner and the player have come upon.
    pub(super) fn report_play(&mut self, now: Time) {
        if let Some(throne) = &mut self.throne {
            self.notices.extend(throne.owner.take_faults().into_iter().map(Notice::Fault));
        }
        self.saved.take_if(|_| self.player.is_playing());
        if Notice::gather(&mut self.player, &mut self.resets, &mut self.notices) {
            // A copy of the world that was left must not come back to life.
            self.gateway.forget_checkpoint();
            if !self.standby.is_loaded() {
                self.standby.copy = None;
            }
        }
        if let Some(refusal) = self.player.take_refusal() {
            // This node may be a host, so it hands over before it goes.
            self.depart(now, Phase::Failed(Failure::Refused(refusal)));
        }
    }
}
