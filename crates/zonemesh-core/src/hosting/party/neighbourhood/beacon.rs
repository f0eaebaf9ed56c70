//! The 20 bytes of a beacon: 12 of content, and a MAC in two halves.
//!
//! Any member can check the party's half. The session's half also covers the sender's 64-bit
//! session and its whole beacon count, which are not sent. So a neighbour that has learnt those
//! tells this sender from another with the same short id, and a new beacon from any old one.

use super::super::MAX_WEIGHT;
use super::super::election::{Duty, Figures, Report, ShortId};
use super::super::secret::Key;
use crate::time::ms;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;

pub(super) const BEACON_BYTES: usize = 20;
const CONTENT_BYTES: usize = 12;
const GAP_UNIT_MS: u64 = 50;

// The flags byte: a kind, then a duty, the servers heard, and two single bits.
const KIND_COVER: u8 = 1;
const KIND_PAPER: u8 = 2;
const KIND_CLASH: u8 = 3;
const DUTY_SHIFT: u8 = 2;
const SERVERS_SHIFT: u8 = 4;
const IS_VOTE: u8 = 1 << 6;
const UNDER_WAY: u8 = 1 << 7;

/// Who sends beacons, and how many it has sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Sender {
    /// Random, and new at each start.
    pub session: [u8; 8],
    pub id: ShortId,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Says {
    Report(Report),
    /// Two of the sender's neighbours have this id.
    Clash(ShortId),
}

pub(super) type Content = [u8; CONTENT_BYTES];

/// A beacon that some member made at some time.
#[derive(Clone, Copy)]
pub(super) struct Beacon {
    pub id: ShortId,
    pub says: Says,
    content: Content,
    session_mac: [u8; 4],
}

pub(super) enum Rejected {
    Malformed,
    OtherParty,
}

impl Beacon {
    pub fn seal(key: &Key, sender: &Sender, says: &Says) -> Vec<u8> {
        let content = encode(sender, says);
        let mut bytes = Vec::with_capacity(BEACON_BYTES);
        bytes.extend(content);
        bytes.extend(session_mac(key, sender, &content));
        bytes.extend(key.sign_short::<4>(&bytes));
        bytes
    }

    pub fn open(key: &Key, bytes: &[u8]) -> Result<Self, Rejected> {
        let (signed, &party_mac) = bytes.split_last_chunk().ok_or(Rejected::Malformed)?;
        let (&content, session_mac) = signed.split_first_chunk().ok_or(Rejected::Malformed)?;
        let session_mac = session_mac.try_into().map_err(|_| Rejected::Malformed)?;
        let (id, says) = decode(&content).ok_or(Rejected::Malformed)?;
        let genuine = same(key.sign_short(signed), party_mac);
        genuine.then_some(Self { id, says, content, session_mac }).ok_or(Rejected::OtherParty)
    }

    /// How many beacons after the one with this count it comes, going by the low byte alone.
    pub fn steps_after(&self, count: u32) -> i8 {
        self.content[2].wrapping_sub(count as u8) as i8
    }

    /// The same, if it is one of `sender`'s beacons near that count.
    pub fn proven_steps_after(&self, key: &Key, sender: &Sender) -> Option<i8> {
        let steps = self.steps_after(sender.count);
        let then = Sender { count: sender.count.wrapping_add_signed(steps.into()), ..*sender };
        same(session_mac(key, &then, &self.content), self.session_mac).then_some(steps)
    }
}

fn session_mac(key: &Key, sender: &Sender, content: &Content) -> [u8; 4] {
    let mut signed = [0; CONTENT_BYTES + 12];
    signed[..8].copy_from_slice(&sender.session);
    signed[8..12].copy_from_slice(&sender.count.to_le_bytes());
    signed[12..].copy_from_slice(content);
    key.sign_short(&signed)
}

/// Compares whole words, which takes the same time wherever they differ.
fn same(a: [u8; 4], b: [u8; 4]) -> bool {
    u32::from_le_bytes(a) == u32::from_le_bytes(b)
}

pub(super) fn encode(sender: &Sender, says: &Says) -> Content {
    let id_bytes = |id: Option<ShortId>| id.map_or(0, |id| id.0.get()).to_le_bytes();
    let mut content = [0; CONTENT_BYTES];
    content[..2].copy_from_slice(&id_bytes(Some(sender.id)));
    content[2] = sender.count as u8;
    match *says {
        Says::Clash(id) => {
            content[3] = KIND_CLASH;
            content[6..8].copy_from_slice(&id_bytes(Some(id)));
        }
        Says::Report(report) => {
            let (kind, figures) = match report.figures {
                Figures::Candidate { gain: first, dependants }
                | Figures::Load { shared: first, dependants } => (KIND_COVER, [first, dependants]),
                Figures::Paper { degree, under_way } => {
                    (KIND_PAPER | if under_way { UNDER_WAY } else { 0 }, degree.to_le_bytes())
                }
            };
            content[3] = kind
                | (report.duty as u8) << DUTY_SHIFT
                | report.servers_heard << SERVERS_SHIFT
                | report.vote.map_or(0, |_| IS_VOTE);
            content[4] = report.weight;
            content[5] = (report.gap.as_millis() as u64).div_ceil(GAP_UNIT_MS) as u8;
            content[6..8].copy_from_slice(&id_bytes(report.server));
            content[8..10].copy_from_slice(&id_bytes(report.vote.or(report.other)));
            content[10..].copy_from_slice(&figures);
        }
    }
    content
}

pub(super) fn decode(content: &Content) -> Option<(ShortId, Says)> {
    let word = |at: usize| u16::from_le_bytes([content[at], content[at + 1]]);
    let id = |at| NonZeroU16::new(word(at)).map(ShortId);
    let [_, _, _, flags, weight, gap, .., first, dependants] = *content;
    let duty =
        *[Duty::Client, Duty::Leaving, Duty::Serving].get(usize::from(flags >> DUTY_SHIFT & 3))?;
    let figures = match flags & 3 {
        KIND_COVER if duty == Duty::Client => Figures::Candidate { gain: first, dependants },
        KIND_COVER => Figures::Load { shared: first, dependants },
        KIND_PAPER => Figures::Paper { degree: word(10), under_way: flags & UNDER_WAY != 0 },
        KIND_CLASH => return Some((id(0)?, Says::Clash(id(6)?))),
        _ => return None,
    };
    let report = Report {
        weight,
        duty,
        servers_heard: flags >> SERVERS_SHIFT & 3,
        server: id(6),
        other: id(8).filter(|_| flags & IS_VOTE == 0),
        vote: id(8).filter(|_| flags & IS_VOTE != 0),
        gap: ms(u64::from(gap) * GAP_UNIT_MS),
        figures,
    };
    (weight <= MAX_WEIGHT && gap > 0).then_some((id(0)?, Says::Report(report)))
}
