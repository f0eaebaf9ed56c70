//! A node that keeps a whole copy of a zone, ready to take over.
//!
//! It applies the owner's deltas and runs none of the game's hooks, so neither a game that isn't
//! deterministic nor one that panics can spoil its copy.

use super::wire::{Datagram, Message, Request, Roll};
use super::{Lineage, Mark, Outbox, RETRY};
use crate::Time;
use crate::codec::{BitReader, Decoded, Lens, Malformed, Replicated};
use crate::stream::{FeedId, Lane, Receiver, read_cells};
use crate::world::{Charter, Game, NodeId, Rules, TickNo, World};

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

    fn read_cells(&mut self, bits: &mut BitReader) -> Decoded<()> {
        let World { grid, rules, .. } = &mut self.world;
        read_cells(grid, (&rules.geometry, Lens::ALL), bits, &mut (), |_, _, _| {}, |_, _| None)
    }
}

struct Log {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    /// When to ask again. Never, once the owner has answered.
    ask_at: Time,
    /// The copy comes from this log.
    loaded: bool,
}

pub(crate) struct Standby<G: Game> {
    session: u64,
    attempts: u64,
    log: Option<Log>,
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
            let receiver = Receiver::new(FeedId::of_attempt(request.attempt));
            let lineage = lineage.clone();
            self.log = Some(Log { owner, lineage, request, receiver, ask_at: now, loaded: false });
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
            Message::Stand { request: log.request }.send(log.owner, out);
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
                    bits.change(&mut copy.roll)?;
                    bits.change(&mut copy.world.ledger)?;
                    copy.read_cells(&mut bits)
                }
                _ => {
                    self.copy = Some(load(now, from, &log.lineage, self.copy.as_ref(), &mut bits)?);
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

fn load<G: Game>(
    now: Time,
    owner: NodeId,
    lineage: &Lineage,
    old: Option<&ZoneCopy<G>>,
    bits: &mut BitReader,
) -> Decoded<ZoneCopy<G>> {
    let charter: Charter<G::Setup> = bits.value()?;
    // Building the rules may be slow, as for a navigation mesh, so the same world keeps them.
    let known =
        old.map(|old| &old.world.rules).filter(|rules| rules.charter.same(&charter, Lens::ALL));
    let rules = known.cloned().map_or_else(|| Rules::new(charter), Ok).map_err(|_| Malformed)?;
    let (roll, mut world) = (bits.value()?, World::new(rules));
    world.ledger = bits.value()?;
    let mut copy = ZoneCopy { world, lineage: lineage.clone(), roll, owner, received_at: now };
    copy.read_cells(bits)?;
    Ok(copy)
}
