//! The packets of discovery other than beacons, and the limit on how many a node sends.
//!
//! Each is longer than a beacon, which is how the two are told apart.

use super::super::Action;
use super::super::Secret;
use super::super::election::ShortId;
use super::super::secret::Key;
use super::beacon::{Content, Sender};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::net::SocketAddr;

const MAGIC: u8 = b'Z';
const MAC_BYTES: usize = 8;
/// The most packets in a second, so that replays can't make a node shout.
const MAX_REPLIES: u32 = 2000;

pub(super) type Nonce = [u8; 8];

#[derive(Serialize, Deserialize)]
pub(super) enum Packet {
    Challenge {
        from: Sender,
        to: ShortId,
        nonce: Nonce,
    },
    Answer(Answer),
    /// The sender has stopped hearing the addressee, who may still hear it.
    Doubt {
        from: Sender,
        to: [u8; 8],
    },
    Query {
        session: [u8; 8],
        number: u32,
        nonce: Nonce,
    },
    Found {
        nonce: Nonce,
        contact: Contact,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub from: Sender,
    pub nonce: Nonce,
    /// Whether the sender hears the challenger's beacons. A reply alone doesn't show that, since
    /// it may be routed.
    pub hears: bool,
    /// What the sender's next beacon would say.
    pub content: Content,
    pub contact: Contact,
}

/// Seals, opens and rations packets.
pub(super) struct Post {
    key: Key,
    second: Time,
    sent: u32,
}

impl Post {
    pub fn new(now: Time, secret: &Secret) -> Self {
        Self { key: secret.key("zonemesh party discovery"), second: now, sent: 0 }
    }

    pub fn seal(&self, packet: &Packet) -> Vec<u8> {
        let mut bytes =
            postcard::to_extend(packet, vec![MAGIC]).expect("a vector takes any packet");
        bytes.extend(self.key.sign::<MAC_BYTES>(&[&bytes]));
        bytes
    }

    pub fn open(&self, datagram: &[u8]) -> Option<Packet> {
        let (signed, mac) = datagram.split_last_chunk::<MAC_BYTES>()?;
        let packet = signed.strip_prefix(&[MAGIC]).filter(|_| self.key.verifies(&[signed], mac))?;
        postcard::from_bytes(packet).ok()
    }

    pub fn reply(
        &mut self,
        now: Time,
        to: SocketAddr,
        packet: &Packet,
        actions: &mut VecDeque<Action>,
    ) {
        if now - self.second >= ms(1000) {
            (self.second, self.sent) = (now, 0);
        }
        if self.sent < MAX_REPLIES {
            self.sent += 1;
            actions.push_back(Action::Reply(to, self.seal(packet)));
        }
    }
}

/// Of a machine's many adapters, the one that a packet came from is known to work.
pub(super) fn narrowed(contact: &Contact, source: SocketAddr) -> Contact {
    let heard_on = contact.addrs.iter().find(|addr| addr.ip() == source.ip());
    Contact::new(contact.node, heard_on.map_or(&contact.addrs[..], std::slice::from_ref))
}
