//! The addresses at which members take guests, so that a guest whose member dies can go to another.
//!
//! A member with a door names it to its owner every second, and the owner answers with the others
//! that it has lately heard of. So a party without doors sends nothing, a new owner knows them all
//! within a second, and the door of a dead member lapses by itself.

use super::card::Word;
use super::{MAX_PLAYERS, Party};
use crate::Time;
use crate::time::ms;
use crate::world::{Game, NodeId};
use crate::zone::HOSTING;
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_DOOR_BYTES: usize = 100;
/// As many as fit one datagram.
const TOLD_AT_ONCE: usize = 8;
const TELL_EVERY: Duration = ms(1000);
const LAPSE: Duration = ms(3500);

/// Whether `text` may be a door: up to 100 bytes of ASCII, without spaces or control characters.
pub fn is_door(text: &str) -> bool {
    (1..=MAX_DOOR_BYTES).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

#[derive(Default)]
pub(super) struct Doors {
    own: Option<String>,
    /// Each with when it was last heard of.
    others: BTreeMap<NodeId, (String, Time)>,
    due: Time,
}

impl Doors {
    fn note(&mut self, now: Time, node: NodeId, door: String) {
        if is_door(&door) && (self.others.len() < MAX_PLAYERS || self.others.contains_key(&node)) {
            self.others.insert(node, (door, now));
        }
    }

    /// What the owner `me` tells `asker`.
    fn answer(&self, me: NodeId, asker: NodeId) -> Word {
        let others = self.others.iter().map(|(&node, (door, _))| (node, door));
        let all = self.own.iter().map(|door| (me, door)).chain(others);
        let told = all.filter(|&(node, _)| node != asker).take(TOLD_AT_ONCE);
        Word::Doors(told.map(|(node, door)| (node, door.clone())).collect())
    }

    pub fn of_others(&self) -> Vec<String> {
        self.others.values().take(TOLD_AT_ONCE).map(|(door, _)| door.clone()).collect()
    }
}

impl<G: Game> Party<G> {
    /// Says where this node takes guests, if anywhere. Text that fails [`is_door`] is no door.
    pub fn set_door(&mut self, door: Option<String>) {
        self.doors.own = door.filter(|door| is_door(door));
    }

    pub(super) fn review_doors(&mut self, now: Time) {
        self.doors.others.retain(|_, (_, heard)| now - *heard < LAPSE);
        let (Some(door), Some(following)) = (&self.doors.own, &self.following) else { return };
        if now >= self.doors.due {
            let word = Word::Doors(vec![(self.me.node, door.clone())]);
            self.outbox.post(following.owner, HOSTING, &word);
            self.doors.due = now + TELL_EVERY;
        }
    }

    /// An owner believes a member about that member alone, and a member believes only its owner.
    pub(super) fn on_doors(&mut self, now: Time, from: NodeId, doors: Vec<(NodeId, String)>) {
        let me = self.me.node;
        if self.throne.is_some() {
            // Two rival owners must not answer each other's answers.
            let is_follower = self.peers.get(from).is_some_and(|peer| peer.court().is_none());
            let own = doors.into_iter().find(|&(node, _)| node == from && is_follower);
            if let Some((_, door)) = own {
                self.doors.note(now, from, door);
                self.outbox.post(from, HOSTING, &self.doors.answer(me, from));
            }
        } else if self.followed().is_some_and(|(owner, _)| owner == from) {
            let others = doors.into_iter().filter(|&(node, _)| node != me);
            others.for_each(|(node, door)| self.doors.note(now, node, door));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::MAX_DATAGRAM;

    fn node(number: u8) -> NodeId {
        NodeId::from_bytes([number; 32])
    }

    #[test]
    fn the_table_has_a_bound_and_the_largest_answer_fits_in_a_datagram() {
        let longest = "d".repeat(MAX_DOOR_BYTES);
        let mut doors = Doors { own: Some(longest.clone()), ..Doors::default() };
        (1..=255).for_each(|number| doors.note(Time::START, node(number), longest.clone()));
        assert_eq!(doors.others.len(), MAX_PLAYERS);
        assert!(postcard::to_stdvec(&doors.answer(node(0), node(1))).unwrap().len() < MAX_DATAGRAM);
    }

    #[test]
    fn text_that_is_long_or_could_steer_a_terminal_is_no_door() {
        let mut doors = Doors::default();
        for text in ["", "a b", "\u{1b}[2J", "\u{202e}", &"d".repeat(MAX_DOOR_BYTES + 1)] {
            doors.note(Time::START, node(1), text.into());
        }
        assert!(doors.of_others().is_empty());
    }

    #[test]
    fn a_word_of_doors_has_these_bytes() {
        let doors = Doors { own: Some("ab".into()), ..Doors::default() };
        let bytes = postcard::to_stdvec(&doors.answer(node(7), node(1))).unwrap();
        assert_eq!(bytes, [&[5, 1][..], &[7; 32], b"\x02ab"].concat());
    }
}
