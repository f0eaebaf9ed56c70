//! What a server tells whoever runs it.

use super::Server;
use crate::Time;
use crate::hosting::fleet::Denial;
use crate::save::SaveError;
use crate::world::{Fault, Game, NodeId, Refusal, SpaceId, ZoneId};
use glam::Vec2;
use std::fmt;
use std::time::Duration;

/// What an entity that thinks is taken to cost at least, and a tick however empty.
const LEAST_THINKER_NS: u64 = 200;
const EMPTY_TICK_NS: u64 = 300_000;
/// A server says that it is waiting once the others have been silent this long.
const PATIENCE: Duration = Duration::from_secs(3);

/// What a server is doing. It displays as words for its operator.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ServerPhase {
    /// It has yet to reach the store, or to read the world.
    #[default]
    Starting,
    /// The world's hosts are silent, and may only be cut off from this server.
    Waiting,
    /// It has a part in the fleet, and players can come in by it.
    Serving,
    /// It is handing over, or saving for the last time.
    Draining,
    /// It has left in good order.
    Stopped,
    /// It has given up.
    Failed(ServerFailure),
}

impl ServerPhase {
    /// Whether the server has stopped for good.
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Stopped | Self::Failed(_))
    }
}

impl fmt::Display for ServerPhase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Starting => "starting",
            Self::Waiting => {
                "waiting for the fleet's other servers; if they stay silent for a minute, this one \
                 opens the last checkpoint"
            }
            Self::Serving => "serving",
            Self::Draining => "draining",
            Self::Stopped => "stopped",
            Self::Failed(failure) => return failure.fmt(f),
        })
    }
}

/// Why a server has given up.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ServerFailure {
    /// The fleet doesn't take it.
    #[error("can't join the fleet: {0}")]
    Refused(Denial),
    /// A server that started later has the same key.
    #[error("another server has started with this one's key: give each a data folder of its own")]
    KeyInUse,
    /// The store's world can't be opened.
    #[error("can't open the saved world, which is left as it is: {0}")]
    Save(SaveError),
    /// The game's `new` failed.
    #[error(transparent)]
    Fault(Fault),
    /// It could neither hand over nor save.
    #[error("stopped without handing over or saving, so the last checkpoint stands: {0}")]
    NotDrained(String),
    /// Its thread has ended without a word.
    #[error("the server stopped unexpectedly")]
    Stopped,
}

/// Something that has happened at a server.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ServerNotice {
    /// The store had no world, so this server has opened one.
    Opened,
    /// It has opened the world from the last checkpoint.
    Restored {
        tick: u64,
    },
    /// It has begun to run a zone.
    Owns {
        zone: ZoneId,
        epoch: u32,
    },
    /// Another server runs a zone that it did.
    Lost {
        zone: ZoneId,
        to: NodeId,
    },
    /// It has given cells to other zones.
    Balanced {
        cells: u64,
    },
    /// It was silent for so long that the others removed it. It is joining them again.
    Expelled,
    LoggedIn {
        account: NodeId,
        name: Option<String>,
    },
    /// A login was refused, or a player turned out.
    Refused {
        account: Option<NodeId>,
        refusal: Refusal,
    },
    /// The store can't be reached or written. Play goes on, and the server keeps trying.
    StoreFailed(String),
    StoreRecovered,
    /// A checkpoint wasn't written. The next is tried in two seconds.
    NotSaved(String),
    SavesAgain,
    /// A hook failed.
    Fault(Fault),
}

#[derive(Default)]
pub(super) struct Tally {
    pub ticks: u64,
    pub logins: u64,
    pub takeovers: u64,
    pub crossings: u64,
    pub border_bytes: u64,
    pub cells_moved: u64,
    pub saves: u64,
    pub store_failures: u64,
    pub saved_at: Option<Time>,
    pub save_problem: Option<String>,
    /// Smoothed.
    tick_ns: u64,
}

impl Tally {
    pub fn thinker_ns(&self, thinkers: usize) -> u64 {
        (self.tick_ns.saturating_sub(EMPTY_TICK_NS) / thinkers.max(1) as u64).max(LEAST_THINKER_NS)
    }
}

/// A server and its fleet, as that server knows them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// What the server is doing.
    pub phase: ServerPhase,
    /// How often the world has been opened from the store.
    pub generation: u32,
    /// Every server, this one too.
    pub servers: Vec<ServerReport>,
    /// Every zone.
    pub zones: Vec<ZoneReport>,
    /// How the first space is divided, if this server runs a zone.
    pub areas: Vec<Area>,
    /// The zones that this server is a gateway of.
    pub relays_for: Vec<ZoneId>,
    /// Players who have seats in this server's zones.
    pub players: usize,
    /// Players who wait for a place, if it is this server that lets them in.
    pub queued: usize,
    /// Why the store isn't working, if it isn't.
    pub store_problem: Option<String>,
    /// How long ago this server last wrote a checkpoint.
    pub since_saved: Option<Duration>,
    /// Ticks run since the start, in all zones.
    pub ticks: u64,
    /// Zones taken over.
    pub takeovers: u64,
    /// Players sent across a border.
    pub crossings: u64,
    /// Bytes sent to other zones.
    pub border_bytes: u64,
    /// Cells with entities in them that it has given to other zones, as the balancer.
    pub cells_moved: u64,
    /// Checkpoints written.
    pub saves: u64,
    /// Errands that the store has failed.
    pub store_failures: u64,
}

/// One server of a fleet.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServerReport {
    /// Its key.
    pub node: NodeId,
    /// It has been heard in the last second.
    pub is_present: bool,
    /// It is leaving.
    pub is_draining: bool,
    /// Players who have seats in its zones.
    pub players: usize,
    /// What its zones are reckoned to cost in each tick. The balancer evens this out.
    pub work: Duration,
    /// Where it takes guests in a browser.
    pub door: Option<String>,
}

/// One zone of a fleet.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ZoneReport {
    /// Its number.
    pub zone: ZoneId,
    /// Its owner's epoch.
    pub epoch: u32,
    /// The server that runs it.
    pub owner: NodeId,
    /// Those that can take over.
    pub standbys: Vec<NodeId>,
    /// Known only to the server that runs it.
    pub load: Option<ZoneLoad>,
}

/// What is going on in a zone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct ZoneLoad {
    pub tick: u64,
    pub confirmed: u64,
    pub players: usize,
    pub entities: usize,
    /// Entities of other zones that can be seen from it.
    pub ghosts: usize,
}

/// A rectangle of the ground plane, and the zone that runs it. The outermost reach very far.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Area {
    pub zone: ZoneId,
    pub min: Vec2,
    pub max: Vec2,
}

impl<G: Game> Server<G> {
    /// Tells the server how long a call to `advance` took in which it ran a tick. The balancer goes
    /// by that to weigh entities against players.
    pub fn note_tick_time(&mut self, time: Duration) {
        let (old, new) = (self.tally.tick_ns, time.as_nanos() as u64);
        // One tick that was held up says nothing about the game.
        self.tally.tick_ns = (15 * old + new.min(2 * old + EMPTY_TICK_NS)) / 16;
    }

    /// How many ticks it has run.
    pub fn ticks(&self) -> u64 {
        self.tally.ticks
    }

    pub(super) fn end(&mut self, phase: ServerPhase) {
        self.drop_zones();
        self.ended.get_or_insert(phase);
    }

    /// What the server is doing.
    pub fn phase(&self, now: Time) -> ServerPhase {
        let first = self.owners.get(&ZoneId::FIRST).map(|owner| owner.0);
        match &self.ended {
            Some(phase) => phase.clone(),
            None if self.drain.is_some() => ServerPhase::Draining,
            None if !self.domains.is_empty() => ServerPhase::Serving,
            None if self.colleagues.alive(now).any(|(node, _)| Some(node) == first) => {
                ServerPhase::Serving
            }
            None if self
                .arbiter
                .kept_out_since()
                .is_some_and(|since| now - since > 2 * PATIENCE) =>
            {
                ServerPhase::Waiting
            }
            None if self.directory().needs_restoring() => ServerPhase::Starting,
            None if now - self.colleagues.changed_at < PATIENCE => ServerPhase::Starting,
            None => ServerPhase::Waiting,
        }
    }

    /// All that there is to tell.
    pub fn report(&self, now: Time) -> Report {
        let Tally {
            ticks,
            takeovers,
            crossings,
            border_bytes,
            cells_moved,
            saves,
            store_failures,
            ..
        } = self.tally;
        Report {
            phase: self.phase(now),
            generation: self.generation(),
            servers: self.directory().servers.iter().map(|s| self.report_server(now, s)).collect(),
            zones: self
                .owners
                .iter()
                .map(|(&zone, &(owner, epoch))| self.report_zone(zone, owner, epoch.0))
                .collect(),
            areas: self.areas().unwrap_or_default(),
            relays_for: self.gateways.keys().copied().collect(),
            players: self.players(),
            queued: self.office.as_ref().map_or(0, |office| office.admission.queued()),
            store_problem: self.arbiter.problem.clone().or(self.tally.save_problem.clone()),
            since_saved: self.tally.saved_at.map(|at| now - at),
            ticks,
            takeovers,
            crossings,
            border_bytes,
            cells_moved,
            saves,
            store_failures,
        }
    }

    fn report_server(&self, now: Time, server: &crate::hosting::fleet::Enrolment) -> ServerReport {
        let (node, door) = (server.contact.node, server.door.clone());
        let (is_present, is_draining, players, work_ns) = match self.colleagues.all.get(&node) {
            Some(other) => {
                let is_present = self.colleagues.alive(now).any(|alive| alive.0 == node);
                (
                    is_present,
                    other.pulse.is_draining,
                    other.pulse.players as usize,
                    other.pulse.work_ns,
                )
            }
            None => (true, self.drain.is_some(), self.players(), self.work_ns()),
        };
        ServerReport {
            node,
            is_present,
            is_draining,
            players,
            work: Duration::from_nanos(work_ns),
            door,
        }
    }

    fn report_zone(&self, zone: ZoneId, owner: NodeId, epoch: u32) -> ZoneReport {
        let load = self.domains.get(&zone).map(|domain| {
            let (world, confirmed) = (domain.owner.world(), domain.owner.confirmed().0);
            let (players, ghosts) = (world.seats().count(), world.memory.ghosts.len());
            ZoneLoad {
                tick: world.tick().0,
                confirmed,
                players,
                entities: world.index.len() - ghosts,
                ghosts,
            }
        });
        let standbys = self.directory().grant(zone).map(|grant| self.standbys_of(grant));
        ZoneReport { zone, epoch, owner, standbys: standbys.unwrap_or_default(), load }
    }

    fn areas(&self) -> Option<Vec<Area>> {
        let world = self.domains.values().next()?.owner.world();
        let cell_m = world.space(0)?.1.geometry.cell_m();
        let corner = |at: [i32; 2]| Vec2::from_array(at.map(|line| line as f32 * cell_m));
        let parts = world.atlas()?.division(SpaceId::FIRST, ZoneId::FIRST).parts();
        Some(
            parts
                .map(|(rect, zone)| Area { zone, min: corner(rect.low), max: corner(rect.high) })
                .collect(),
        )
    }
}
