//! A fleet's player. It knocks at servers until one says "here", and follows its avatar from one to
//! the next.
//!
//! It keeps warm connections to its zone's standbys and near neighbours, so a takeover or a
//! crossing costs no handshake: the new owner speaks first.

mod servers;

use super::Credentials;
use super::words::{
    Answer, Directions, Ground, KNOCK_PURPOSE, Knock, LOGIN_PART_BYTES, Pass, Word,
};
use crate::Time;
use crate::hosting::signature::Signature;
use crate::hosting::{
    Action, Contact, Endpoint, Failure, Kind, Member, Notice, Participant, Phase, Secret, Status,
    Ticket,
};
use crate::time::ms;
use crate::world::{Game, NodeId, Profile, Random, ZoneId, tick_period};
use crate::zone::{Choice, Datagram, Outbox, Player};
use servers::Servers;
use std::collections::VecDeque;
use std::time::Duration;

/// Beyond a tick, this much silence has the player ask around; and this much more, say so.
const LOST_AFTER: Duration = ms(100);
const CUT_OFF: Duration = ms(1000);
/// A player fails if no server has answered by then.
const JOIN_WITHIN: Duration = ms(8000);
const FAREWELL: Duration = ms(1000);
const REVIEW: Duration = ms(50);
/// While frames come, little needs doing.
const CALM_REVIEW: Duration = ms(500);
/// Those farther back knock seldom, since there may be thousands.
const FRONT_OF_QUEUE: u32 = 16;
const SHUN_GATEWAY: Duration = ms(3000);

/// One player's end of a fleet.
pub struct Client<G: Game> {
    me: NodeId,
    session: u64,
    secret: Secret,
    credentials: Vec<u8>,
    pass: Option<Pass>,
    /// The generation of the last pass.
    generation: Option<u32>,
    servers: Servers,
    /// The server that it follows, and what that has said.
    place: Option<(NodeId, Directions)>,
    queued: Option<u32>,
    player: Player<G>,

    started: Time,
    has_answer: bool,
    /// When a frame last came.
    heard: Time,
    gateway_shunned_until: Time,
    leaving_since: Option<Time>,
    next_review: Time,
    status: Status,
    resets: u32,
    outbox: Outbox,
    actions: VecDeque<Action>,
    notices: VecDeque<Notice>,
}

impl<G: Game> Client<G> {
    /// Starts to knock at the servers that a ticket names. `seed` must be new at each start.
    pub fn new(
        now: Time,
        (me, seed): (NodeId, [u8; 32]),
        ticket: &Ticket,
        (profile, credentials): (Profile, &Credentials),
    ) -> Self {
        let session = Random::keyed(&seed, [0; 3]).bits();
        let (pass, generation, place, queued, leaving_since) = Default::default();
        let (status, resets, outbox, actions, notices) = Default::default();
        Self {
            me,
            session,
            secret: ticket.secret,
            credentials: postcard::to_stdvec(credentials).expect("a vector takes any credentials"),
            pass,
            generation,
            servers: Servers::new(&ticket.members),
            place,
            queued,
            player: Player::new(session, profile),
            started: now,
            has_answer: false,
            heard: Time::LONG_AGO,
            gateway_shunned_until: Time::LONG_AGO,
            leaving_since,
            next_review: now,
            status,
            resets,
            outbox,
            actions,
            notices,
        }
    }

    /// The account that it has logged in to.
    pub fn account(&self) -> Option<NodeId> {
        self.pass.as_ref().map(|pass| pass.account.id)
    }

    /// The server that it follows, and the zone.
    pub fn followed(&self) -> Option<(NodeId, ZoneId)> {
        self.place.as_ref().map(|(server, directions)| (*server, directions.zone))
    }

    fn lost_at(&self) -> Time {
        self.heard + tick_period::<G>() + LOST_AFTER
    }

    fn on_answer(&mut self, now: Time, from: NodeId, answer: Answer) {
        (self.has_answer, self.next_review) = (true, now);
        match answer {
            Answer::Denied if self.generation.is_none() => self.fail(Failure::StaleTicket),
            Answer::Mismatch(theirs) => {
                if let Err(mismatch) = Signature::of::<G>().compare(&theirs) {
                    self.fail(Failure::Mismatch(mismatch));
                }
            }
            Answer::Expired | Answer::LogIn if now < self.lost_at() => {}
            Answer::Expired => {
                self.pass = None;
                self.servers.hurry(from);
            }
            Answer::LogIn => self.log_in(from),
            Answer::Pass(pass)
                if self.pass.as_ref().is_none_or(|old| old.account.login < pass.account.login) =>
            {
                let is_same_world =
                    self.generation.replace(pass.generation) == Some(pass.generation);
                self.player.begin_anew(is_same_world);
                (self.pass, self.place, self.queued) = (Some(pass), None, None);
                self.servers.hurry(from);
            }
            Answer::Refused(refusal) => self.fail(Failure::Refused(refusal)),
            Answer::Wait(place) => self.queued = place.or(self.queued),
            Answer::Ask(address) if self.queued.is_some() => self.servers.want(now, &address),
            Answer::Ask(address) => self.servers.refer(now, &address),
            Answer::Here(directions) if self.leaving_since.is_none() => {
                self.follow(now, from, directions)
            }
            Answer::Farewell if self.leaving_since.is_some() => self.end(Phase::Left),
            _ => {}
        }
    }

    fn log_in(&mut self, server: NodeId) {
        let parts = self.credentials.len().div_ceil(LOGIN_PART_BYTES) as u8;
        for (part, bytes) in (0..).zip(self.credentials.chunks(LOGIN_PART_BYTES)) {
            Word::Login { part, parts, bytes }.send(server, &mut self.outbox);
        }
    }

    fn follow(&mut self, now: Time, server: NodeId, directions: Directions) {
        let order = |d: &Directions| (d.crossings, d.lineage.reign().epoch);
        let old = self.place.as_ref().map(|(_, old)| order(old));
        let is_current =
            self.pass.as_ref().is_some_and(|pass| pass.account.login == directions.login);
        if !is_current || old > Some(order(&directions)) {
            return;
        }
        let lineage = directions.lineage.clone();
        match old {
            Some(old) if old == order(&directions) => {}
            Some((crossings, _)) if crossings < directions.crossings => {
                self.player.cross(now, server, lineage);
            }
            _ => self.player.follow(now, server, lineage),
        }
        (self.place, self.queued) = (Some((server, directions)), None);
    }

    fn review(&mut self, now: Time) {
        let silence = now - self.lost_at();
        let is_lost = now >= self.lost_at();
        let is_calm = !is_lost && self.player.is_playing() && self.leaving_since.is_none();
        self.next_review = now + if is_calm { CALM_REVIEW } else { REVIEW };
        if !self.has_answer && now - self.started > JOIN_WITHIN {
            return self.fail(Failure::Unreachable);
        }
        if self.leaving_since.is_some_and(|since| self.pass.is_none() || now - since > FAREWELL) {
            return self.end(Phase::Left);
        }
        if let Some((server, Directions { standbys, neighbours, gateway, .. })) = &self.place {
            self.servers.keep(now, *server);
            standbys
                .iter()
                .chain(neighbours)
                .chain(gateway)
                .for_each(|c| self.servers.want(now, c));
        }
        if silence > CUT_OFF {
            self.servers.want_any(now);
        }
        let is_urgent = is_lost || self.leaving_since.is_some();
        let is_patient = self.queued > Some(FRONT_OF_QUEUE) && self.leaving_since.is_none();
        for server in self.servers.take_due(now, (is_urgent, is_patient), &mut self.actions) {
            self.knock(server, is_lost);
        }
        self.choose_gateway(now);
        self.report(silence > CUT_OFF);
    }

    fn knock(&mut self, server: NodeId, is_lost: bool) {
        let ground = self.pass.clone().map(Ground::Pass).unwrap_or_else(|| {
            let proof =
                self.secret.key(KNOCK_PURPOSE).sign(&[self.me.as_bytes(), server.as_bytes()]);
            Ground::Ticket(proof, Signature::of::<G>())
        });
        let zone = self.followed().map_or(ZoneId::FIRST, |(_, zone)| zone);
        let is_lost = is_lost && self.leaving_since.is_none();
        Word::Knock(Knock { session: self.session, ground, is_lost, zone })
            .send(server, &mut self.outbox);
        if self.leaving_since.is_some() {
            Word::Bye.send(server, &mut self.outbox);
        }
    }

    fn choose_gateway(&mut self, now: Time) {
        if self.player.take_lost_gateway().is_some() {
            self.gateway_shunned_until = now + SHUN_GATEWAY;
        }
        let offered = self.place.as_ref().and_then(|(_, directions)| directions.gateway.as_ref());
        let choice = offered.filter(|_| now >= self.gateway_shunned_until).and_then(|address| {
            let gateway = address.contact.node;
            let round_trip = self.servers.round_trip(gateway)?;
            Some(Choice { gateway, round_trip, listens: false })
        });
        self.player.use_gateway(now, choice);
    }

    fn report(&mut self, is_cut_off: bool) {
        let has_played = self.heard > Time::LONG_AGO;
        let phase = match (self.queued, &self.place) {
            (Some(place), _) if is_cut_off => Phase::Queued { place },
            _ if has_played => {
                if is_cut_off {
                    Phase::CutOff
                } else {
                    Phase::Playing
                }
            }
            _ if self.has_answer => Phase::Joining,
            _ => Phase::Searching,
        };
        let member =
            |node: NodeId| Member { node, name: format!("server {node:.8}"), avatar: None };
        let mut status = Status { phase, epoch: self.status.epoch, ..Status::default() };
        if let Some((server, directions)) =
            self.place.as_ref().filter(|_| !(has_played && is_cut_off))
        {
            status.epoch = directions.lineage.reign().epoch.0;
            status.owner = Some(member(*server));
            status.standbys =
                directions.standbys.iter().map(|address| member(address.contact.node)).collect();
            status.players = directions.players as usize;
        }
        self.set_status(status);
    }

    fn set_status(&mut self, status: Status) {
        if status != self.status && !self.status.phase.is_over() {
            self.status = status.clone();
            self.notices.push_back(Notice::Status(status));
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.end(Phase::Failed(failure));
    }

    fn end(&mut self, phase: Phase) {
        self.player.unfollow();
        self.set_status(Status { phase, epoch: self.status.epoch, ..Status::default() });
    }

    fn pass_on_news(&mut self) {
        Notice::gather(&mut self.player, &mut self.resets, &mut self.notices);
        if let Some(refusal) = self.player.take_refusal() {
            self.fail(Failure::Refused(refusal));
        }
    }
}

impl<G: Game> Endpoint for Client<G> {
    fn handle_datagram(&mut self, now: Time, from: NodeId, bytes: &[u8]) {
        if self.status.phase.is_over() || !self.knows(from) {
            return;
        }
        match Datagram::parse(bytes) {
            Some(Datagram::Hosting(bytes)) => match postcard::from_bytes(bytes) {
                Ok(Word::Answer(session, answer)) if session == self.session => {
                    self.servers.on_answer(now, from);
                    self.on_answer(now, from, answer);
                }
                _ => {}
            },
            Some(datagram) => {
                if self.player.receive(now, from, &datagram, &mut self.outbox) {
                    if now >= self.lost_at() {
                        self.next_review = now;
                    }
                    self.heard = now;
                }
                self.pass_on_news();
            }
            None => {}
        }
    }

    fn deadline(&self) -> Time {
        if self.status.phase.is_over() {
            return Time::NEVER;
        }
        // A review that has found the player lost has set the next.
        let is_noted = self.next_review <= self.lost_at() + REVIEW || self.servers.were_urgent;
        self.player.deadline().min(if is_noted { self.next_review } else { self.lost_at() })
    }

    fn advance(&mut self, now: Time) {
        if now < self.deadline() {
            return;
        }
        if now >= self.next_review || (now >= self.lost_at() && !self.servers.were_urgent) {
            self.review(now);
        }
        self.player.advance(now, &mut self.outbox);
        self.pass_on_news();
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn knows(&self, node: NodeId) -> bool {
        self.servers.contact(node).is_some()
    }
}

impl<G: Game> Participant<G> for Client<G> {
    fn player(&self) -> &Player<G> {
        &self.player
    }

    fn player_mut(&mut self) -> &mut Player<G> {
        &mut self.player
    }

    fn status(&self) -> &Status {
        &self.status
    }

    fn poll_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// It names the servers that have answered last.
    fn ticket(&self) -> Ticket {
        let members: Vec<Contact> = self.servers.likeliest(3);
        Ticket { kind: Kind::Fleet, secret: self.secret, members, relays: Vec::new() }
    }

    fn leave(&mut self, now: Time) {
        self.leaving_since.get_or_insert(now);
        self.player.unfollow();
        self.followed().inspect(|&(server, _)| self.servers.hurry(server));
        self.next_review = now;
    }
}
