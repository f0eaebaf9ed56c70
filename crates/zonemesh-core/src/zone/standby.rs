//! A node that keeps a whole copy of a zone, ready to take over.
//!
//! It applies the owner's deltas and runs none of the game's hooks, so neither a game that isn't
//! deterministic nor one that panics can spoil its copy.

use super::wire::{Datagram, Message, Request, Roll};
use super::{Lineage, Mark, Outbox, RETRY};
use crate::Time;
use crate::codec::{BitReader, Decoded, Lens, Malformed};
use crate::stream::{Lane, Receiver, read_cells};
use crate::world::{Game, NodeId, Realm, Rules, TickNo, World};
use std::sync::Arc;

/// The most setups that a request for the log names.
const MAX_KNOWN: usize = 32;

/// A whole zone as of one tick, at a node that isn't running it.
pub struct ZoneCopy<G: Game> {
    pub(super) world: World<G>,
    pub(super) lineage: Lineage,
    pub(super) roll: Roll,
    pub(super) owner: NodeId,
    pub(super) received_at: Time,
}

impl<G: Game> ZoneCopy<G> {
    /// The zone's state.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// The history that led to it.
    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// Whether `node`, holding this copy, may take over: it is listed, or it was the owner.
    pub(crate) fn entitles(&self, node: NodeId) -> bool {
        node == self.owner || self.lists(node)
    }

    pub(crate) fn lists(&self, node: NodeId) -> bool {
        self.roll.standbys.contains(&node)
    }

    /// A node's place in the order of succession. The last owner comes after all its standbys.
    pub(crate) fn rank(&self, node: NodeId) -> u32 {
        self.roll.standbys.iter().take_while(|&&standby| standby != node).count() as u32
    }

    /// The others who hold this history.
    pub(crate) fn holders(&self) -> impl Iterator<Item = NodeId> {
        self.roll.standbys.iter().copied().chain([self.owner])
    }

    /// Anyone who continues from this tick or a later one has every confirmed tick.
    pub(crate) fn safe_from(&self) -> Mark {
        self.lineage.mark(self.roll.since.max(self.roll.confirmed))
    }

    /// The first tick since a standby was struck off.
    pub(crate) fn listed_since(&self) -> TickNo {
        self.roll.since
    }

    /// Reads a record of the log, or the part of a snapshot that is like one.
    fn read(&mut self, known: &[Arc<Rules<G>>], whole: bool, bits: &mut BitReader) -> Decoded<()> {
        let mut offered = known.to_vec();
        while bits.flag()? {
            offered.push(Rules::of(bits.value()?, known).map_err(|_| Malformed)?);
        }
        if whole {
            (self.roll, self.world.ledger) = bits.value()?;
        } else {
            bits.change(&mut self.roll)?;
            bits.change(&mut self.world.ledger)?;
        }
        self.world.match_rules(&offered).then_some(()).ok_or(Malformed)?;
        let World { grid, rules, .. } = &mut self.world;
        let geometry_of =
            |realm: Realm| Some(&rules.get(usize::from(realm.space()))?.as_ref()?.geometry);
        read_cells(grid, Lens::ALL, geometry_of, bits, |_, _| {})
    }
}

struct Log<G: Game> {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    /// When to ask again. Never, once the owner has answered.
    ask_at: Time,
    /// The copy comes from this log.
    loaded: bool,
    /// Rules that the snapshot needn't bring, since building them may be slow.
    known: Vec<Arc<Rules<G>>>,
}

pub(crate) struct Standby<G: Game> {
    session: u64,
    attempts: u64,
    log: Option<Log<G>>,
    /// It is kept through a change of owner, until the new one's snapshot is complete.
    pub copy: Option<ZoneCopy<G>>,
}

impl<G: Game> Standby<G> {
    pub fn new(session: u64) -> Self {
        Self { session, attempts: session >> 32, log: None, copy: None }
    }

    /// Asks `owner` for its log, unless that is under way.
    pub fn stand_by(&mut self, now: Time, owner: NodeId, lineage: &Lineage) {
        if self.log.as_ref().is_none_or(|log| log.request.reign != lineage.reign()) {
            self.attempts += 1;
            let request =
                Request { reign: lineage.reign(), session: self.session, attempt: self.attempts };
            let receiver = Receiver::new(request.attempt);
            let lineage = lineage.clone();
            let known = self
                .copy
                .iter()
                .flat_map(|copy| copy.world.all_rules())
                .take(MAX_KNOWN)
                .cloned()
                .collect();
            self.log =
                Some(Log { owner, lineage, request, receiver, ask_at: now, loaded: false, known });
        }
    }

    /// Stops taking the log, and so stops acknowledging it. The copy stays.
    pub fn stand_down(&mut self) {
        self.log = None;
    }

    /// Whether the copy follows an owner's log.
    pub fn is_loaded(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.loaded)
    }

    pub fn deadline(&self) -> Time {
        self.log.as_ref().map_or(Time::NEVER, |log| log.ask_at)
    }

    pub fn advance(&mut self, now: Time, out: &mut Outbox) {
        if let Some(log) = self.log.as_mut().filter(|log| now >= log.ask_at) {
            let known_setups = log.known.iter().map(|rules| rules.key).collect();
            Message::Stand { request: log.request, known_setups }.send(log.owner, out);
            log.ask_at = now + RETRY;
        }
    }

    /// Returns whether the datagram shows that the owner is alive.
    pub fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        datagram: &Datagram,
        out: &mut Outbox,
    ) -> bool {
        let Some(log) = self.log.as_mut().filter(|log| log.owner == from) else { return false };
        let feed = log.receiver.id;
        let segment = match datagram {
            Datagram::Segment(segment) if (segment.lane, segment.feed) == (Lane::Log, feed) => {
                segment
            }
            Datagram::Message(Message::Beat { feed: beating }) => return *beating == feed,
            _ => return false,
        };
        log.ask_at = Time::NEVER;
        let outcome = log.receiver.receive(segment, |message| {
            let mut bits = BitReader::new(message);
            match &mut self.copy {
                Some(copy) if log.loaded => {
                    copy.received_at = now;
                    copy.read(&[], false, &mut bits)?;
                    copy.world.remember();
                    Ok(())
                }
                _ => {
                    let (mut world, lineage) = (World::empty(bits.value()?), log.lineage.clone());
                    world.memory = bits.value()?;
                    let mut copy = ZoneCopy {
                        world,
                        lineage,
                        roll: Roll::default(),
                        owner: from,
                        received_at: now,
                    };
                    copy.read(&std::mem::take(&mut log.known), true, &mut bits)?;
                    self.copy = Some(copy);
                    log.loaded = true;
                    Ok(())
                }
            }
        });
        if outcome.is_err() {
            // Half a record leaves a state that no tick had.
            self.copy.take_if(|_| log.loaded);
            self.log = None;
            return false;
        }
        let tick = self.copy.as_ref().filter(|_| log.loaded).map(|copy| copy.world.tick());
        Message::Held { feed, ack: log.receiver.ack(), tick }.send(from, out);
        outcome == Ok(true)
    }
}
