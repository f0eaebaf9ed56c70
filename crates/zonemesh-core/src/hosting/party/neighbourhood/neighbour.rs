//! The status table as the rest of the program sees it.

use super::super::election::{Duty, Tag};
use super::Neighbourhood;
use crate::hosting::Contact;
use crate::{NodeId, Time};

/// A member that this node hears directly, and that hears this node.
#[derive(Clone, Copy, Debug)]
pub struct Neighbour<'a> {
    /// How to reach it.
    pub contact: &'a Contact,
    /// Its fitness to host.
    pub weight: u8,
    /// Since when it has been heard without a break.
    pub first_heard: Time,
    /// It serves, and doesn't say that it is leaving.
    pub is_server: bool,
    /// The share of its beacons that are lost, from 0 to 1. For a new neighbour this starts at
    /// the share over all neighbours.
    pub loss: f32,
    /// It is heard over a connection, and not on the local network.
    pub over_link: bool,
    /// Whether it serves or is next to a server.
    pub tag: Tag,
    /// How many neighbours it has. Only the paper's rule tells.
    pub degree: Option<u16>,
}

impl Neighbourhood {
    /// The neighbours whose links work both ways.
    pub fn neighbours(&self) -> impl Iterator<Item = Neighbour<'_>> {
        self.table.entries().iter().map(|entry| Neighbour {
            contact: &entry.contact,
            weight: entry.report.weight,
            first_heard: entry.first_heard,
            is_server: entry.report.duty == Duty::Serving,
            loss: self.table.loss_of(entry),
            over_link: entry.radio.is_none(),
            tag: entry.report.tag(),
            degree: entry.report.degree(),
        })
    }

    /// This node's own mark in the status table.
    pub fn tag(&self) -> Tag {
        self.report.tag()
    }

    /// Whom this node, which is `me`, picked when it first decided under the paper's rule, for as
    /// long as that is itself or a neighbour.
    pub fn first_choice(&self, me: NodeId) -> Option<NodeId> {
        let id = self.elector.first_choice()?;
        let neighbour = self.table.entries()[self.table.with_id(id)].first();
        (id == self.me.id).then_some(me).or(neighbour.map(|entry| entry.contact.node))
    }
}
