//! Finds a party's members on the local network.
//!
//! A beacon is only a hint. Its sender counts as a neighbour once it has answered a challenge,
//! which also yields its key and addresses. Everything carries a MAC under the party's secret,
//! so strangers and replays can't add or keep a neighbour.

use super::secret::Key;
use super::{Action, Secret};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::Random;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

const MAGIC: u8 = b'Z';
const MAC_BYTES: usize = 8;
const MAX_NEIGHBOURS: usize = 512;
const EXPIRY: Duration = ms(5000);
const CHALLENGE_EVERY: Duration = ms(50);
/// A challenge with no answer is repeated for this long after its neighbour's last beacon.
const CHALLENGE_FOR: Duration = ms(400);
/// The most challenges and answers in a second, so that replays can't make a node shout.
const MAX_REPLIES: u32 = 2000;

/// Names a session in beacons, which have no room for a key.
type Tag = [u8; 5];

#[derive(Serialize, Deserialize)]
enum Packet {
    Beacon {
        from: Tag,
        count: [u8; 4],
        weight: u8,
    },
    /// It doubles as a beacon, so a newcomer learns of everyone who hears it.
    Challenge {
        from: Tag,
        to: Tag,
        nonce: u64,
        weight: u8,
    },
    Answer {
        from: Tag,
        nonce: u64,
        contact: Contact,
    },
}

struct Neighbour {
    /// Known once it has answered.
    contact: Option<Contact>,
    weight: u8,
    count: u32,
    nonce: u64,
    first_heard: Time,
    heard: Time,
    challenged_at: Time,
    source: SocketAddr,
}

impl Neighbour {
    fn next_challenge(&self) -> Time {
        let at = self.challenged_at + CHALLENGE_EVERY;
        if self.contact.is_none() && at < self.heard + CHALLENGE_FOR { at } else { Time::NEVER }
    }
}

pub(super) struct Discovery {
    key: Key,
    tag: Tag,
    random: Random,
    count: u32,
    neighbours: BTreeMap<Tag, Neighbour>,
    next_beacon: Time,
    next_challenge: Time,
    replies: (Time, u32),
    pub heard_other_party: bool,
}

impl Discovery {
    pub fn new(now: Time, secret: &Secret, mut random: Random) -> Self {
        let tag = random.bits().to_le_bytes();
        Self {
            key: secret.key("zonemesh party beacon"),
            tag: std::array::from_fn(|i| tag[i]),
            random,
            count: 0,
            neighbours: BTreeMap::new(),
            next_beacon: now,
            next_challenge: Time::NEVER,
            replies: (now, 0),
            heard_other_party: false,
        }
    }

    /// Each proven neighbour, with its weight and when it was first heard.
    pub fn neighbours(&self) -> impl Iterator<Item = (&Contact, u8, Time)> {
        self.neighbours
            .values()
            .filter_map(|n| Some((n.contact.as_ref()?, n.weight, n.first_heard)))
    }

    pub fn deadline(&self) -> Time {
        self.next_beacon.min(self.next_challenge)
    }

    fn repeat_challenges(&mut self, now: Time, weight: u8, actions: &mut VecDeque<Action>) {
        let mut due = Vec::new();
        for (&to, neighbour) in
            self.neighbours.iter_mut().filter(|(_, n)| now >= n.next_challenge())
        {
            neighbour.challenged_at = now;
            due.push((
                neighbour.source,
                Packet::Challenge { from: self.tag, to, nonce: neighbour.nonce, weight },
            ));
        }
        due.iter().for_each(|(source, packet)| self.reply(now, *source, packet, actions));
        let next = self.neighbours.values().map(Neighbour::next_challenge).min();
        self.next_challenge = next.unwrap_or(Time::NEVER);
    }

    /// Beacons come quickly at the start, then about twice a second from a node that others may
    /// be looking for, and once a second from the rest.
    pub fn advance(&mut self, now: Time, weight: u8, sought: bool, actions: &mut VecDeque<Action>) {
        if now >= self.next_challenge {
            self.repeat_challenges(now, weight, actions);
        }
        if now < self.next_beacon {
            return;
        }
        self.neighbours.retain(|_, neighbour| now - neighbour.heard < EXPIRY);
        self.count = self.count.wrapping_add(1);
        let beacon = Packet::Beacon { from: self.tag, count: self.count.to_le_bytes(), weight };
        actions.push_back(Action::Beacon(self.seal(&beacon)));
        let gap_ms = match self.count {
            1..=4 => 50 * self.count,
            _ if sought => 550,
            _ => 1000,
        };
        self.next_beacon = now + ms((gap_ms * 9 / 10 + self.random.below(gap_ms / 5)).into());
    }

    fn seal(&self, packet: &Packet) -> Vec<u8> {
        let mut bytes =
            postcard::to_extend(packet, vec![MAGIC]).expect("a vector takes any packet");
        bytes.extend(self.key.sign::<MAC_BYTES>(&[&bytes]));
        bytes
    }

    fn open(&mut self, datagram: &[u8]) -> Option<Packet> {
        let (signed, mac) = datagram.split_last_chunk::<MAC_BYTES>()?;
        let packet = postcard::from_bytes(signed.strip_prefix(&[MAGIC])?).ok()?;
        let genuine = self.key.verifies(&[signed], mac);
        self.heard_other_party |= !genuine && matches!(packet, Packet::Beacon { .. });
        genuine.then_some(packet)
    }

    /// Takes a datagram. Returns whether it proved a new neighbour.
    pub fn handle(
        &mut self,
        now: Time,
        (source, datagram): (SocketAddr, &[u8]),
        (me, weight): (&Contact, u8),
        actions: &mut VecDeque<Action>,
    ) -> bool {
        let (from, count, their_weight) = match self.open(datagram) {
            Some(Packet::Beacon { from, count, weight }) => {
                (from, u32::from_le_bytes(count), weight)
            }
            Some(Packet::Challenge { from, to, nonce, weight }) if to == self.tag => {
                self.reply(
                    now,
                    source,
                    &Packet::Answer { from: to, nonce, contact: me.clone() },
                    actions,
                );
                (from, 0, weight)
            }
            Some(Packet::Answer { from, nonce, contact }) => {
                return self.on_answer(source, from, nonce, &contact);
            }
            _ => return false,
        };
        if let Some(nonce) = self.on_hint(now, (source, from), count, their_weight) {
            self.next_challenge = self.next_challenge.min(now + CHALLENGE_EVERY);
            self.reply(
                now,
                source,
                &Packet::Challenge { from: self.tag, to: from, nonce, weight },
                actions,
            );
        }
        false
    }

    /// Returns the nonce to challenge the sender with, if it is time to.
    fn on_hint(
        &mut self,
        now: Time,
        (source, from): (SocketAddr, Tag),
        count: u32,
        weight: u8,
    ) -> Option<u64> {
        if from == self.tag
            || (self.neighbours.len() >= MAX_NEIGHBOURS && !self.neighbours.contains_key(&from))
        {
            return None;
        }
        let neighbour = self.neighbours.entry(from).or_insert_with(|| Neighbour {
            contact: None,
            weight,
            count,
            nonce: self.random.bits(),
            first_heard: now,
            heard: now,
            challenged_at: Time::LONG_AGO,
            source,
        });
        if count > neighbour.count {
            (neighbour.count, neighbour.weight, neighbour.heard) = (count, weight, now);
        }
        let due = neighbour.contact.is_none() && now - neighbour.challenged_at >= CHALLENGE_EVERY;
        due.then(|| {
            (neighbour.challenged_at, neighbour.source) = (now, source);
            neighbour.nonce
        })
    }

    fn on_answer(&mut self, source: SocketAddr, from: Tag, nonce: u64, contact: &Contact) -> bool {
        let asked =
            |neighbour: &&mut Neighbour| neighbour.nonce == nonce && neighbour.contact.is_none();
        let Some(neighbour) = self.neighbours.get_mut(&from).filter(asked) else { return false };
        // Of a machine's many adapters, the one that the answer came from is known to work.
        let heard_on = contact.addrs.iter().find(|addr| addr.ip() == source.ip());
        let addrs = heard_on.map_or(&contact.addrs[..], std::slice::from_ref);
        neighbour.contact = Some(Contact::new(contact.node, addrs));
        true
    }

    fn reply(
        &mut self,
        now: Time,
        to: SocketAddr,
        packet: &Packet,
        actions: &mut VecDeque<Action>,
    ) {
        if now - self.replies.0 >= ms(1000) {
            self.replies = (now, 0);
        }
        if self.replies.1 < MAX_REPLIES {
            self.replies.1 += 1;
            actions.push_back(Action::Reply(to, self.seal(packet)));
        }
    }
}
