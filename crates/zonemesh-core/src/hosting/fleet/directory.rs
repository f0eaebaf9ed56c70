//! What the store knows of a fleet, and the rules by which that changes.
//!
//! The rules are here so that every store, and the simulator's, goes by the same ones. A store only
//! reads the directory, calls [`Directory::apply`], and writes it back if nobody else has meanwhile.
//!
//! Invariant: a zone passes only to a standby that its grant lists, under a higher epoch; or the
//! whole fleet goes back to its last cut, in a new generation. The serde form is stored.

use crate::hosting::signature::Signature;
use crate::hosting::{Contact, Mismatch};
use crate::save::SaveError;
use crate::world::{Epoch, NodeId, ZoneId};
use crate::zone::MAX_ZONES;
use serde::{Deserialize, Serialize};

/// One run of one server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// The server's key.
    pub node: NodeId,
    /// Differs each time that it starts, or has lost all that it held.
    pub session: u64,
}

/// A server of the fleet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enrolment {
    /// Its key and addresses.
    pub contact: Contact,
    pub(super) session: u64,
    /// Rises with each of its petitions, so others see that it lives without comparing clocks.
    pub(super) beat: u64,
    /// How many players it takes.
    pub capacity: u32,
    /// Where it takes guests in a browser, if it does.
    pub door: Option<String>,
    pub(super) build: Signature,
    pub(super) policy: String,
}

impl Enrolment {
    pub(super) fn host(&self) -> Host {
        Host { node: self.contact.node, session: self.session }
    }
}

/// Who has a zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The zone.
    pub zone: ZoneId,
    /// No other grant has ever had it.
    pub epoch: Epoch,
    /// Who runs it.
    pub owner: Host,
    /// Who may take it over.
    pub standbys: Vec<Host>,
    /// A new zone is given nothing until it has a standby, so its loss until then costs nothing.
    pub is_charted: bool,
}

/// The newest checkpoints of all zones that fit together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// The generation in its upper half, and a count in its lower.
    pub number: u64,
    /// The zones that it is made of.
    pub zones: Vec<ZoneId>,
}

/// The state of a fleet, as the arbiter has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    /// Rises each time that the world is opened from the store.
    pub generation: u32,
    last_epoch: Epoch,
    /// What it would be opened from.
    pub cut: Option<Cut>,
    /// Rises with each ban, and each other change that may bar a player.
    pub accounts_version: u64,
    /// The servers, oldest first.
    pub servers: Vec<Enrolment>,
    /// The zones, in order.
    pub zones: Vec<Grant>,
}

/// A change that a server asks for.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Petition {
    /// Joins the fleet, in place of any earlier run with the same key, and of the servers whose
    /// beats have stood at these numbers for longer than the lease.
    Enrol(Box<Enrolment>, Vec<(Host, u64)>),
    /// Shows that the server lives, and where.
    Renew(Contact, Option<String>),
    /// Removes a server whose beat has stood still for longer than the lease.
    Expel { host: Host, beat: u64 },
    /// Begins a generation from this cut, if there is no world or a zone has no host left.
    Restore { generation: u32, cut: Option<u64> },
    /// Adds a zone.
    Found,
    /// Sets a zone's standbys.
    Amend { epoch: Epoch, standbys: Vec<NodeId> },
    /// Takes a zone over. If it is being handed over, its owner stays as a standby.
    Seize { epoch: Epoch, is_handed: bool },
    /// Says that the server has no copy of a zone that it is listed for.
    Forfeit(ZoneId),
    /// Makes a cut the one to go back to. The last one also ends the generation.
    Complete { cut: Cut, epoch: Epoch, is_last: bool },
    /// Leaves the fleet.
    Resign,
}

/// Why a petition has changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    /// Another server has got there first, or this one has been expelled.
    #[error("the fleet has moved on meanwhile")]
    Outdated,
    /// The fleet runs another build of the game.
    #[error(transparent)]
    Mismatch(Mismatch),
    /// The fleet has other rules for who may play. The laxest server would decide for all.
    #[error("its servers go by {theirs}, and this one by {ours}; to change that, stop them all")]
    Policy {
        /// The fleet's.
        theirs: String,
        /// This server's.
        ours: String,
    },
    /// There are 128 servers.
    #[error("a fleet has at most {MAX_ZONES} servers")]
    Full,
}

fn require(condition: bool) -> Result<(), Denial> {
    condition.then_some(()).ok_or(Denial::Outdated)
}

impl Directory {
    /// The directory as a store keeps it.
    pub fn to_bytes(&self) -> Vec<u8> {
        crate::save::seal(self)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SaveError> {
        crate::save::unseal(bytes)
    }

    /// A server's enrolment, whichever run it is of.
    pub fn server(&self, node: NodeId) -> Option<&Enrolment> {
        self.servers.iter().find(|server| server.contact.node == node)
    }

    pub(super) fn is_enrolled(&self, host: Host) -> bool {
        self.server(host.node).is_some_and(|server| server.session == host.session)
    }

    pub(super) fn grant(&self, zone: ZoneId) -> Option<&Grant> {
        self.zones.iter().find(|grant| grant.zone == zone)
    }

    pub(super) fn charted(&self) -> impl Iterator<Item = &Grant> {
        self.zones.iter().filter(|grant| grant.is_charted)
    }

    fn is_lost(&self, grant: &Grant) -> bool {
        !grant.standbys.iter().chain([&grant.owner]).any(|&host| self.is_enrolled(host))
    }

    /// Whether the world must be opened from the store.
    pub fn needs_restoring(&self) -> bool {
        self.zones.is_empty() || self.charted().any(|grant| self.is_lost(grant))
    }

    fn next_epoch(&mut self) -> Epoch {
        self.last_epoch.0 += 1;
        self.last_epoch
    }

    fn grant_of(&mut self, epoch: Epoch) -> Result<&mut Grant, Denial> {
        self.zones.iter_mut().find(|grant| grant.epoch == epoch).ok_or(Denial::Outdated)
    }

    /// Whether a host still owns a zone under this epoch.
    pub fn is_owner(&self, host: Host, epoch: Epoch) -> bool {
        self.is_enrolled(host) && self.zones.iter().any(|g| (g.owner, g.epoch) == (host, epoch))
    }

    /// Carries out a petition. Even one that is denied shows that its server lives, so the
    /// directory must be written back either way.
    pub fn apply(&mut self, by: Host, petition: &Petition) -> Result<(), Denial> {
        if let Petition::Enrol(enrolment, dead) = petition {
            self.servers.retain(|server| !dead.contains(&(server.host(), server.beat)));
            self.enrol(enrolment)?;
        }
        let server = self.servers.iter_mut().find(|server| server.host() == by);
        let server = server.ok_or(Denial::Outdated)?;
        server.beat += 1;
        match *petition {
            Petition::Enrol(..) => {}
            Petition::Renew(ref contact, ref door) => {
                (server.contact.addrs, server.door) = (contact.addrs.clone(), door.clone());
            }
            Petition::Expel { host, beat } => {
                self.servers.retain(|s| (s.host(), s.beat) != (host, beat))
            }
            Petition::Resign => self.servers.retain(|server| server.host() != by),
            Petition::Restore { generation, cut } => {
                let own = (self.generation, self.cut.as_ref().map(|cut| cut.number));
                require(self.needs_restoring() && own == (generation, cut))?;
                self.generation += 1;
                self.zones.clear();
                self.found(by, true)?;
            }
            Petition::Found => {
                require(self.zones.len() < self.servers.len())?;
                require(self.grant(ZoneId::FIRST).is_some_and(|first| first.owner == by))?;
                self.found(by, false)?;
            }
            Petition::Amend { epoch, ref standbys } => {
                require(self.is_owner(by, epoch))?;
                let hosts =
                    standbys.iter().filter_map(|&node| self.server(node)).map(Enrolment::host);
                let (hosts, grant) = (hosts.collect::<Vec<_>>(), self.grant_of(epoch)?);
                (grant.is_charted, grant.standbys) = (grant.is_charted || !hosts.is_empty(), hosts);
            }
            Petition::Seize { epoch, is_handed } => self.seize(by, epoch, is_handed)?,
            Petition::Forfeit(zone) => {
                for grant in self.zones.iter_mut().filter(|grant| grant.zone == zone) {
                    grant.standbys.retain(|&host| host != by);
                    if grant.owner == by {
                        grant.owner.session = !by.session;
                    }
                }
            }
            Petition::Complete { ref cut, epoch, is_last } => {
                self.complete(by, cut, epoch, is_last)?
            }
        }
        let zones = std::mem::take(&mut self.zones).into_iter();
        self.zones = zones.filter(|grant| grant.is_charted || !self.is_lost(grant)).collect();
        Ok(())
    }

    fn enrol(&mut self, enrolment: &Enrolment) -> Result<(), Denial> {
        let node = enrolment.contact.node;
        let others = || self.servers.iter().filter(|server| server.contact.node != node);
        others()
            .try_for_each(|other| enrolment.build.compare(&other.build))
            .map_err(Denial::Mismatch)?;
        if let Some(other) = others().find(|other| other.policy != enrolment.policy) {
            let (theirs, ours) = (other.policy.clone(), enrolment.policy.clone());
            return Err(Denial::Policy { theirs, ours });
        }
        if others().count() >= MAX_ZONES.into() {
            return Err(Denial::Full);
        }
        self.servers.retain(|server| server.contact.node != node);
        self.servers.push(enrolment.clone());
        Ok(())
    }

    fn found(&mut self, owner: Host, is_charted: bool) -> Result<(), Denial> {
        let zone = (0..MAX_ZONES).map(ZoneId).find(|&zone| self.grant(zone).is_none());
        let (zone, epoch) = (zone.ok_or(Denial::Full)?, self.next_epoch());
        self.zones.push(Grant { zone, epoch, owner, standbys: Vec::new(), is_charted });
        self.zones.sort_by_key(|grant| grant.zone);
        Ok(())
    }

    fn seize(&mut self, by: Host, epoch: Epoch, is_handed: bool) -> Result<(), Denial> {
        require(self.grant_of(epoch)?.standbys.contains(&by))?;
        let next = self.next_epoch();
        let grant = self.grant_of(epoch)?;
        grant.standbys.retain(|&host| host != by);
        grant.standbys.extend(is_handed.then_some(grant.owner));
        (grant.owner, grant.epoch) = (by, next);
        Ok(())
    }

    fn complete(&mut self, by: Host, cut: &Cut, epoch: Epoch, is_last: bool) -> Result<(), Denial> {
        require(self.is_owner(by, epoch) && self.grant_of(epoch)?.zone == ZoneId::FIRST)?;
        require(self.charted().all(|grant| cut.zones.contains(&grant.zone)))?;
        require(self.cut.as_ref().is_none_or(|last| last.number < cut.number))?;
        if is_last {
            require(self.charted().all(|grant| grant.owner == by))?;
            self.zones.clear();
            self.servers.retain(|server| server.host() != by);
        }
        self.cut = Some(cut.clone());
        Ok(())
    }
}
