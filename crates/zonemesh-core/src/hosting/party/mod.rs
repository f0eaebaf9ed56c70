//! The party hosting: players on one network run the game themselves.
//!
//! Each node shows a card, and reviews the others' cards whenever one changes and at least
//! twenty times a second. A review decides one of:
//!
//! - whom to follow, or whether to open a world (`following`, `founding`);
//! - as a standby, whether the owner is dead (`takeover`);
//! - as the owner, who stands by (`placement`), when to hand over (`resignation`), and which of
//!   two worlds stands (`merge`);
//! - as a server, whether to relay (`serving`) and by way of whom (`grafting`), or to go on from a
//!   checkpoint (`resumption`);
//! - as a player, which gateway to use (`handoff`).
//!
//! Invariant: a node gives up its copy of a world only while it follows a living owner.

mod acquaintances;
mod card;
mod chart;
mod doors;
mod driving;
mod election;
mod following;
mod founding;
mod grafting;
mod handoff;
mod links;
mod merge;
mod mesh;
mod neighbourhood;
mod peer;
mod peers;
mod placement;
mod remoteness;
mod report;
mod resignation;
mod resumption;
mod scouting;
mod serving;
mod takeover;
#[cfg(test)]
mod tests;
mod traffic;

pub use doors::is_door;
pub use driving::{Config, Entry};
pub use election::{PaperOptions, Rule, Tag, UnknownRule};
pub use mesh::{Delivery, Mesh, MeshSettings, Station};
pub use neighbourhood::{Neighbour, Neighbourhood};

use super::signature::Signature;
use super::{Action, Contact, Failure, Member, Notice, Phase, Role, Secret, Status, secret};
use crate::Time;
use crate::save::{Restored, Snapshot};
use crate::time::ms;
use crate::world::{Game, NodeId, Random};
use crate::zone::{Gateway, Outbox, Owner, Player, Reign, Standby, ZoneCopy};
use card::Card;
use doors::Doors;
use following::Following;
use founding::Search;
use handoff::Handoff;
use peers::Peers;
use remoteness::Remoteness;
use resignation::{Departure, Throne};
use scouting::Scouting;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

/// The most players in a party.
pub const MAX_PLAYERS: usize = 128;
/// The weight of the fittest possible host.
pub const MAX_WEIGHT: u8 = 99;

const REVIEW: Duration = ms(50);
/// A wake-up this late means that the node itself was stalled or asleep.
const STALL: Duration = ms(150);

/// One node's part in a party.
pub struct Party<G: Game> {
    me: Contact,
    session: u64,
    secret: Secret,
    seed: [u8; 32],
    /// How many values have been drawn from the seed.
    draws: u64,
    weight: u8,
    remoteness: Remoteness,
    setup: G::Setup,
    saved: Option<Restored<G>>,
    /// The world as this node last held it, once it is leaving.
    keepsake: Option<Snapshot<G>>,
    settings: MeshSettings,

    neighbourhood: Neighbourhood,
    /// Beacons go over connections.
    medium_is_links: bool,
    scouting: Scouting,
    peers: Peers,
    search: Search,
    doors: Doors,

    player: Player<G>,
    grafting: grafting::Grafting,
    handoff: Handoff,
    standby: Standby<G>,
    gateway: Gateway<G>,
    /// Set while this node is the owner. Then it follows nobody.
    throne: Option<Throne<G>>,
    following: Option<Following>,
    /// The reign that this node last gave up in a merge.
    yielded: Option<Reign>,
    departure: Option<Departure>,

    next_review: Time,
    awake_since: Time,
    status: Status,
    resets: u32,
    /// What the zone's parts send, some of it to this node itself.
    zone_out: Outbox,
    outbox: Outbox,
    actions: VecDeque<Action>,
    notices: VecDeque<Notice>,
}

impl<G: Game> Party<G> {
    /// Starts looking for the party.
    pub fn new(now: Time, config: Config<G>) -> Self {
        let Config { me, seed, secret, entry, weight, profile, setup, saved, mesh, remembered } =
            config;
        let me = Contact::new(me.node, &me.addrs);
        let session = Random::keyed(&seed, [0; 3]).bits();
        let cast_secret = (mesh.delivery == Delivery::Multicast)
            .then(|| blake3::derive_key("zonemesh casts", &seed));
        let weight = weight.min(MAX_WEIGHT);
        let card = Card::first(me.addrs.clone(), weight);
        let mut peers = Peers::new(me.node, session, &secret, Signature::of::<G>(), card);
        for member in remembered.iter().filter(|member| member.node != me.node) {
            peers.acquaintances.note(now, member.node, &member.addrs, false);
        }
        if let Entry::Join(members) = &entry {
            members.iter().for_each(|m| peers.acquaintances.note(now, m.node, &m.addrs, true));
        }
        Self {
            neighbourhood: Neighbourhood::new(
                now,
                &secret,
                Random::keyed(&seed, [1, 0, 0]),
                mesh.rule,
            ),
            medium_is_links: false,
            scouting: Scouting::default(),
            settings: mesh,
            peers,
            search: Search::new(now, entry),
            doors: Doors::default(),
            player: Player::new(session, profile),
            grafting: Default::default(),
            handoff: Handoff::default(),
            standby: Standby::new(session),
            gateway: Gateway::new(me.node, session, cast_secret),
            me,
            session,
            secret,
            seed,
            draws: 0,
            weight,
            remoteness: Remoteness::default(),
            setup,
            saved,
            keepsake: None,
            throne: None,
            following: None,
            yielded: None,
            departure: None,
            next_review: now,
            awake_since: now,
            status: Status::default(),
            resets: 0,
            zone_out: Outbox::default(),
            outbox: Outbox::default(),
            actions: VecDeque::new(),
            notices: VecDeque::new(),
        }
    }

    fn due(&self) -> Time {
        if self.status.phase.is_over() {
            return Time::NEVER;
        }
        let owner = self.owner().map_or(Time::NEVER, Owner::deadline);
        let zone = owner
            .min(self.player.deadline())
            .min(self.standby.deadline())
            .min(self.gateway.deadline());
        zone.min(self.review_due()).min(self.peers.deadline).min(self.neighbourhood.deadline())
    }

    fn review_due(&self) -> Time {
        let watching = self.following.as_ref().map_or(Time::NEVER, |following| following.alarm);
        self.next_review.min(watching)
    }

    fn do_what_is_due(&mut self, now: Time) {
        if now < self.due() {
            return;
        }
        if now - self.due() > STALL {
            self.awake_since = now;
        }
        if now >= self.review_due() {
            self.review(now);
        }
        if now >= self.peers.deadline {
            let silence = self.following.as_ref().and_then(|following| following.testimony(now));
            self.peers.advance(
                now,
                (silence, self.owner_trip()),
                &mut self.outbox,
                &mut self.actions,
            );
        }
        if self.status.phase.is_over() {
            return;
        }
        self.advance_election(now);
        if let Some(throne) = &mut self.throne {
            throne.owner.advance(now, &mut self.zone_out);
        }
        self.player.advance(now, &mut self.zone_out);
        self.standby.advance(now, &mut self.zone_out);
        self.gateway.advance(now, &mut self.zone_out);
        self.route(now);
    }

    fn review(&mut self, now: Time) {
        self.next_review = now + REVIEW;
        self.peers.iter_mut().for_each(|(_, peer)| peer.probe_every = None);
        if self.throne.is_none() {
            self.review_following(now);
            self.review_takeover(now);
            self.review_resumption(now);
            self.review_founding(now);
        }
        self.review_remoteness(now);
        self.review_probation(now);
        self.review_placement(now);
        self.review_merge(now);
        self.review_resignation(now);
        self.review_chart(now);
        self.review_serving(now);
        self.review_grafting(now);
        self.review_handoff(now);
        self.review_scouting(now);
        self.review_doors(now);
        self.review_links(now);
        self.review_departure(now);
        self.report(now);
        self.peers.deadline = now;
    }

    /// Asks for the next review to come early.
    fn review_within(&mut self, now: Time, delay: Duration) {
        self.next_review = self.next_review.min(now + delay);
    }

    /// Bytes that nobody can predict, and that tell nothing about the next.
    fn draw(&mut self) -> [u8; 32] {
        self.draws += 1;
        blake3::keyed_hash(&self.seed, &self.draws.to_le_bytes()).into()
    }

    /// Whether this node has an address for `node`, and would try it if it lost the party.
    pub fn remembers(&self, node: NodeId) -> bool {
        !self.peers.acquaintances.addrs(node).is_empty()
    }

    /// The members that this node knows of, for [`Config::remembered`] in a later run.
    pub fn remembered(&self) -> Vec<Contact> {
        self.peers.acquaintances.contacts()
    }

    /// Changes this node's fitness to host. A host whose weight becomes 0 hands over as soon as
    /// somebody can take its place.
    pub fn set_weight(&mut self, weight: u8) {
        self.weight = weight.min(MAX_WEIGHT);
    }

    /// Tells the party where this node listens now.
    pub fn set_addrs(&mut self, addrs: &[SocketAddr]) {
        self.me = Contact::new(self.me.node, addrs);
    }

    /// The newest copy of the world that this node has as a host, for saving. After the node has
    /// stopped it gives the last one, once.
    pub fn snapshot(&mut self) -> Option<Snapshot<G>> {
        (self.owner().map(Owner::snapshot).or_else(|| self.copy().map(ZoneCopy::snapshot)))
            .or_else(|| self.keepsake.take())
            .or_else(|| self.checkpoint().map(ZoneCopy::snapshot))
    }

    /// This node as the owner, if it is.
    pub fn owner(&self) -> Option<&Owner<G>> {
        self.throne.as_ref().map(|throne| &throne.owner)
    }

    /// The copy of the world that this node holds without running it.
    pub fn copy(&self) -> Option<&ZoneCopy<G>> {
        self.standby.copy.as_ref()
    }

    /// The copy, some seconds old, that this node holds as a server.
    pub fn checkpoint(&self) -> Option<&ZoneCopy<G>> {
        self.gateway.checkpoint()
    }

    /// The owner that this node follows, and its reign.
    pub fn followed(&self) -> Option<(NodeId, Reign)> {
        self.following.as_ref().map(|following| (following.owner, following.reign))
    }
}
