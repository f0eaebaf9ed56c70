//! A node that keeps a whole copy of a zone, ready to take over.
//!
//! It applies the owner's deltas and runs none of the game's hooks, so neither a game that isn't
//! deterministic nor one that panics can spoil its copy.

use super::copy::Known;
use super::wire::{Datagram, Message, Request};
use super::{Lineage, Outbox, RETRY, ZoneCopy};
use crate::Time;
use crate::codec::BitReader;
use crate::stream::{Lane, Receiver};
use crate::world::{Game, NodeId};

struct Log<G: Game> {
    owner: NodeId,
    lineage: Lineage,
    request: Request,
    receiver: Receiver,
    /// When to ask again. Never, once the owner has answered.
    ask_at: Time,
    /// The copy comes from this log.
    loaded: bool,
    known: Known<G>,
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

    /// Numbers its requests from here on.
    pub fn counting_from(self, attempts: u64) -> Self {
        Self { attempts, ..self }
    }

    /// Asks `owner` for its log, unless that is under way.
    pub fn stand_by(&mut self, now: Time, owner: NodeId, lineage: &Lineage) {
        if self.log.as_ref().is_none_or(|log| log.request.reign != lineage.reign()) {
            self.attempts += 1;
            let request =
                Request { reign: lineage.reign(), session: self.session, attempt: self.attempts };
            let receiver = Receiver::new(request.attempt);
            let lineage = lineage.clone();
            let known = self.copy.as_ref().map(ZoneCopy::known).unwrap_or_default();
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
                    copy.read_tick(&mut bits)
                }
                _ => {
                    let mut copy = ZoneCopy::empty(now, bits.value()?, from, &log.lineage);
                    copy.read_snapshot(&std::mem::take(&mut log.known), &mut bits)?;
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
