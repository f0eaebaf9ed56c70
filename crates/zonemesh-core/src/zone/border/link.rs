//! The two feeds between this owner and that of one other zone, and what each has been told.

use super::halo::{Halo, Wants};
use super::letter::Letter;
use super::showing::{Mirror, Records};
use crate::Time;
use crate::codec::{BitReader, BitWriter, from_bytes, to_bytes};
use crate::stream::{Ack, Lane, Receiver, Repairs, Segment, Sender};
use crate::world::{Epoch, Game, Post, TickNo, ZoneId};
use std::collections::VecDeque;

/// The first byte of an acknowledgement. That of a segment is odd.
const ACK: u8 = 0;
/// A zone that is this many letters behind is sent only what must reach it.
const MAX_BACKLOG: usize = 200;

pub(super) struct Link<G: Game> {
    /// The other owner's.
    pub epoch: Epoch,
    sender: Sender,
    receiver: Receiver,
    /// Letters that have come, each with its tick.
    inbox: VecDeque<(TickNo, Vec<u8>)>,
    pub wants: Option<Wants>,
    pub mirror: Mirror<G::Entity>,

    pub draft: Letter,
    pub records: Records,
    is_urgent: bool,
    told_cut: u64,
    told_receipt: Option<u64>,
    told_parcel: u64,
    told_wants: u64,
    told_atlas: (u32, u32),
}

impl<G: Game> Link<G> {
    pub fn new(epoch: Epoch) -> Self {
        Self {
            epoch,
            sender: Sender::new(Lane::Log, 0),
            receiver: Receiver::new(0),
            inbox: VecDeque::new(),
            wants: None,
            mirror: Mirror::default(),
            draft: Letter::default(),
            records: Records::default(),
            is_urgent: false,
            told_cut: 0,
            told_receipt: None,
            told_parcel: 0,
            told_wants: 0,
            told_atlas: (0, 0),
        }
    }

    pub fn is_lagging(&self) -> bool {
        self.sender.backlog() > MAX_BACKLOG
    }

    pub fn receive(&mut self, now: Time, bytes: &[u8], mut send: impl FnMut(&[u8])) {
        if let Some(segment) = Segment::parse(bytes) {
            let waiting = self.inbox.len();
            let is_new = self.receiver.receive(&segment, |letter| {
                self.inbox.push_back((BitReader::new(letter).value()?, letter.to_vec()));
                Ok(())
            });
            if is_new == Ok(false)
                || segment.is_last()
                || self.inbox.len() > waiting
                || self.receiver.owes_ack()
            {
                send(&to_bytes(&(ACK, self.receiver.ack())));
            }
        } else if let Ok((ACK, ack)) = from_bytes::<(u8, Ack)>(bytes) {
            self.sender.on_ack(now, ack);
            self.sender.transmit(now, send);
        }
    }

    /// The next letter, if a tick before this one wrote it.
    pub fn take_before(&mut self, tick: TickNo) -> Option<Vec<u8>> {
        self.inbox.pop_front_if(|(written, _)| *written < tick).map(|(_, letter)| letter)
    }

    /// Only the first zone writes for the sake of a cut.
    pub fn tell_standing(&mut self, cut: u64, receipt: Option<u64>, me: ZoneId) {
        self.is_urgent |= me == ZoneId::FIRST && cut > self.told_cut && !self.is_lagging();
        self.draft.cut = cut;
        if receipt != std::mem::replace(&mut self.told_receipt, receipt) {
            self.draft.receipt = receipt;
        }
    }

    pub fn tell_parcels(&mut self, post: &Post, zone: ZoneId, confirmed: TickNo) {
        let unsent = post.parcels_for(zone, self.told_parcel);
        for (number, parcel) in unsent.take_while(|(_, parcel)| parcel.tick <= confirmed) {
            self.draft.parcels.push((number, parcel.clone()));
            self.told_parcel = number;
        }
    }

    pub fn tell_layout(&mut self, halo: &Halo, post: &Post) {
        if self.is_lagging() {
            return;
        }
        if halo.version != std::mem::replace(&mut self.told_wants, halo.version) {
            self.draft.wants = halo.wants().cloned();
        }
        if post.me == ZoneId::FIRST && self.told_atlas != post.atlas.version {
            (self.told_atlas, self.draft.atlas) = (post.atlas.version, Some(post.atlas.clone()));
        }
    }

    pub fn send(&mut self, now: Time, tick: TickNo, send: impl FnMut(&[u8])) {
        if self.draft.is_empty() && self.records.bits.len() == 0 && !self.is_urgent {
            return;
        }
        let (mut bits, letter) = (BitWriter::default(), std::mem::take(&mut self.draft));
        (self.told_cut, self.is_urgent) = (letter.cut, false);
        bits.value(&(tick, letter));
        bits.append(&std::mem::take(&mut self.records).bits);
        bits.flag(false);
        self.sender.push(&bits);
        self.sender.transmit(now, send);
    }

    pub fn repair(&mut self, now: Time, send: impl FnMut(&[u8])) {
        self.sender.repair(now, Repairs::Prompt, send);
    }
}
