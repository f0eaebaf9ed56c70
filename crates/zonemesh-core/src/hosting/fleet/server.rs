//! One server of a fleet. Twenty times a second it reviews:
//!
//! - what to ask of the arbiter, and what has been granted (`arbiter`, `grants`);
//! - the other servers (`colleagues`);
//! - as an owner, who stands by or takes over (`placement`), and who relays for a crowd (`crowd`);
//! - as a standby, whether the owner is dead (`watch`);
//! - as the first zone's owner, checkpoints (`cuts`), who comes in (`admission`), and who runs which
//!   cells (`charting`);
//! - whether it is done (`drain`).
//!
//! Players' words are seen to in `door` and `directions`, and all datagrams pass through `traffic`.

mod admission;
mod arbiter;
mod charting;
mod colleagues;
mod crowd;
mod cuts;
mod directions;
mod door;
mod drain;
mod grants;
mod placement;
mod report;
mod traffic;
mod watch;

pub use arbiter::LEASE;
pub use report::{
    Area, Report, ServerFailure, ServerNotice, ServerPhase, ServerReport, ZoneLoad, ZoneReport,
};

use super::{Directory, Errand, Reply, Strategy};
use crate::Time;
use crate::codec::short_hash;
use crate::hosting::secret::Key;
use crate::hosting::signature::Signature;
use crate::hosting::{Action, Contact, Endpoint, Kind, Secret, Ticket};
use crate::time::ms;
use crate::world::{Epoch, Game, NodeId, TickNo, ZoneId};
use crate::zone::{Census, Gateway, Outbox, Owner, ZoneCopy};
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

const REVIEW: Duration = ms(50);
/// A wake-up this late means that the server itself was stalled.
const STALL: Duration = ms(100);

/// All that a server needs to take part.
pub struct Config<G: Game> {
    /// Its key, and where it listens.
    pub me: Contact,
    /// Unpredictable, and new at each start.
    pub seed: [u8; 32],
    /// The secret in the fleet's tickets.
    pub secret: Secret,
    /// One that only its servers have.
    pub servers_secret: Secret,
    /// Who may play, in words. The servers of a fleet must have the same.
    pub policy: String,
    /// Used if the store has no world.
    pub setup: G::Setup,
    /// How many players it takes. A fleet takes the sum.
    pub capacity: u32,
    /// How many more may wait, while it is this server that lets players in.
    pub queue: u32,
    /// How cells are shared out, while it is this server that does so.
    pub strategy: Strategy,
    /// What the driver has found in the store already, which saves a second reading.
    pub loaded: Option<super::Loaded<G>>,
}

/// A zone that this server owns.
struct Domain<G: Game> {
    owner: Owner<G>,
    epoch: Epoch,
    /// The last tick that the server has seen to.
    seen: TickNo,
    placement: placement::Placement,
    crowd: crowd::Crowd,
    census: Census,
    is_saving: bool,
}

/// What only the first zone's owner has.
struct Office<G: Game> {
    cuts: cuts::Cuts<G>,
    admission: admission::Admission,
    charting: charting::Charting,
}

/// One dedicated server.
///
/// Besides what it asks as an [`Endpoint`], its driver runs its errands and brings the replies.
pub struct Server<G: Game> {
    me: Contact,
    session: u64,
    seed: [u8; 32],
    draws: u64,
    secret: Secret,
    knock_key: Key,
    pass_key: Key,
    signature: Signature,
    policy: String,
    setup: G::Setup,
    capacity: u32,
    queue: u32,
    strategy: Strategy,
    door_url: Option<String>,

    arbiter: arbiter::Arbiter<G>,
    colleagues: colleagues::Colleagues,
    /// The newest owner of each zone that this server has heard of.
    owners: BTreeMap<ZoneId, (NodeId, Epoch)>,
    domains: BTreeMap<ZoneId, Domain<G>>,
    office: Option<Office<G>>,
    watches: BTreeMap<ZoneId, watch::Watch<G>>,
    /// Each with when it was last asked for.
    gateways: BTreeMap<ZoneId, (Gateway<G>, Time)>,
    door: door::Door,
    drain: Option<drain::Drain>,

    next_review: Time,
    /// The earliest of all deadlines, or sooner.
    due: Time,
    awake_since: Time,
    tally: report::Tally,
    ended: Option<ServerPhase>,
    zone_out: Outbox,
    outbox: Outbox,
    actions: VecDeque<Action>,
    errands: VecDeque<Errand<G>>,
    notices: VecDeque<ServerNotice>,
}

impl<G: Game> Server<G> {
    /// Starts to enrol.
    pub fn new(now: Time, config: Config<G>) -> Self {
        let Config {
            me,
            seed,
            secret,
            servers_secret,
            policy,
            setup,
            capacity,
            queue,
            strategy,
            loaded,
        } = config;
        let (colleagues, owners, domains, office, watches, gateways, door, drain) =
            Default::default();
        let (tally, ended, zone_out, outbox, actions, errands, notices) = Default::default();
        let mut server = Self {
            me: Contact::new(me.node, &me.addrs),
            session: 0,
            seed,
            draws: 0,
            secret,
            knock_key: secret.key(super::words::KNOCK_PURPOSE),
            policy,
            pass_key: servers_secret.key("zonemesh fleet pass"),
            signature: Signature::of::<G>(),
            setup,
            capacity,
            queue,
            strategy,
            door_url: None,
            arbiter: arbiter::Arbiter::new(loaded),
            colleagues,
            owners,
            domains,
            office,
            watches,
            gateways,
            door,
            drain,
            next_review: now,
            due: now,
            awake_since: now,
            tally,
            ended,
            zone_out,
            outbox,
            actions,
            errands,
            notices,
        };
        server.session = server.draw_word();
        server
    }

    fn review(&mut self, now: Time) {
        self.next_review = now + REVIEW;
        self.review_colleagues(now);
        self.review_watches(now);
        for zone in self.domains.keys().copied().collect::<Vec<_>>() {
            self.review_placement(now, zone);
            self.review_crowd(now, zone);
        }
        self.review_cuts(now);
        self.review_admission(now);
        self.review_charting(now);
        self.review_door(now);
        self.review_directions(now);
        self.review_drain(now);
        self.review_arbiter(now);
    }

    /// Has the next review come at once.
    fn hurry(&mut self, now: Time) {
        (self.next_review, self.due) = (now, now);
    }

    fn draw(&mut self) -> [u8; 32] {
        self.draws += 1;
        blake3::keyed_hash(&self.seed, &self.draws.to_le_bytes()).into()
    }

    fn draw_word(&mut self) -> u64 {
        short_hash(self.draw().into())
    }

    fn directory(&self) -> &Directory {
        &self.arbiter.directory
    }

    /// The next thing to do at the store.
    pub fn poll_errand(&mut self) -> Option<Errand<G>> {
        self.errands.pop_front()
    }

    /// Takes what has come of an errand.
    pub fn handle_reply(&mut self, now: Time, reply: Reply<G>) {
        if self.ended.is_some() {
            return;
        }
        match reply {
            Reply::Petition(outcome) => self.on_ruling(now, outcome),
            Reply::Load(outcome) => self.on_loaded(now, outcome),
            Reply::Save { epoch, cut, outcome } => self.on_saved(now, (epoch, cut), outcome),
            Reply::Shelf(epoch, outcome) => self.on_shelf(epoch, outcome),
            Reply::Fetch(epoch, account, outcome) => {
                self.on_fetched(now, (epoch, account), outcome)
            }
            Reply::Login(node, outcome) => self.on_login(now, node, outcome),
            Reply::Vet(outcome) => self.on_vetted(outcome),
        }
    }

    /// The next thing to tell whoever runs the server.
    pub fn poll_notice(&mut self) -> Option<ServerNotice> {
        self.notices.pop_front()
    }

    /// Tells the fleet where this server listens now.
    pub fn set_addrs(&mut self, addrs: &[SocketAddr]) {
        self.me = Contact::new(self.me.node, addrs);
    }

    /// Tells the fleet where this server takes guests in a browser.
    pub fn set_door(&mut self, url: Option<String>) {
        self.door_url = url;
    }

    /// A ticket that names this server and two others.
    pub fn ticket(&self) -> Ticket {
        let others = self.directory().servers.iter().filter(|s| s.contact.node != self.me.node);
        let members = std::iter::once(&self.me).chain(others.map(|server| &server.contact));
        let members = members.take(3).cloned().collect();
        Ticket { kind: Kind::Fleet, secret: self.secret, members, relays: Vec::new() }
    }

    /// The zones that it runs.
    pub fn owners(&self) -> impl Iterator<Item = (ZoneId, &Owner<G>)> {
        self.domains.iter().map(|(&zone, domain)| (zone, &domain.owner))
    }

    /// The copies that it holds of other zones.
    pub fn copies(&self) -> impl Iterator<Item = (ZoneId, &ZoneCopy<G>)> {
        self.watches.iter().filter_map(|(&zone, watch)| Some((zone, watch.standby.copy.as_ref()?)))
    }

    /// The generation of the world that it has a part in.
    pub fn generation(&self) -> u32 {
        self.directory().generation
    }
}

impl<G: Game> Endpoint for Server<G> {
    fn handle_datagram(&mut self, now: Time, from: NodeId, bytes: &[u8]) {
        if self.ended.is_none() && from != self.me.node {
            self.on_datagram(now, from, bytes);
        }
    }

    fn deadline(&self) -> Time {
        if self.ended.is_some() { Time::NEVER } else { self.due }
    }

    fn advance(&mut self, now: Time) {
        if now < self.deadline() {
            return;
        }
        if now - self.due > STALL {
            self.awake_since = now;
        }
        if now >= self.next_review {
            self.review(now);
        }
        self.advance_zones(now);
        self.due = self.next_review.min(self.zones_due());
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn knows(&self, node: NodeId) -> bool {
        self.door.callers.contains_key(&node)
            || self.colleagues.all.contains_key(&node)
            || self.office.as_ref().is_some_and(|office| office.admission.is_checking(node))
    }
}
