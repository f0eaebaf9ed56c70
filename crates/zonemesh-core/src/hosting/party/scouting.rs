//! Looks for members beyond the hosts and the neighbours: by a query of wider scope, and among
//! neighbours who aren't in this node's world.
//!
//! Two worlds in a mesh may touch only at their edges. The player who finds that out names the
//! other owner on its card, and its own owner goes to meet it.

use super::card::Stance;
use super::chart::Part;
use super::{Action, Party};
use crate::Time;
use crate::hosting::Contact;
use crate::time::ms;
use crate::world::{Game, NodeId};
use std::collections::BTreeMap;
use std::time::Duration;

/// The gap between queries starts short and doubles.
const FIRST_GAP: Duration = ms(250);
const LONGEST_GAP: Duration = ms(8000);
/// A neighbour that isn't on the chart may be joining, or may have left and not yet been missed.
/// A server asks it soon, and any other player only if it stays.
const STRANGE_TO_SERVER: Duration = ms(1500);
const STRANGE_TO_PLAYER: Duration = ms(6000);
const MAX_ASKED: usize = 2;

pub(super) struct Scouting {
    queried_at: Time,
    gap: Duration,
    /// Since when each has been a neighbour that isn't on the chart.
    strangers: BTreeMap<NodeId, Time>,
}

impl Default for Scouting {
    fn default() -> Self {
        Self { queried_at: Time::LONG_AGO, gap: FIRST_GAP / 2, strangers: BTreeMap::new() }
    }
}

impl<G: Game> Party<G> {
    pub(super) fn review_scouting(&mut self, now: Time) {
        if self.following.as_ref().is_some_and(|following| !following.is_cut_off(now)) {
            self.scouting.gap = FIRST_GAP / 2;
            return self.meet_strangers(now);
        }
        // A newcomer with a neighbour learns the way from it.
        let has_lead = self.throne.is_none() && self.is_fresh() && self.has_radio_neighbours(1);
        let scouting = &mut self.scouting;
        if !has_lead && now - scouting.queried_at >= scouting.gap {
            (scouting.queried_at, scouting.gap) = (now, (scouting.gap * 2).min(LONGEST_GAP));
            self.actions.push_back(Action::Query(self.neighbourhood.query()));
        }
    }

    fn meet_strangers(&mut self, now: Time) {
        let known = std::mem::take(&mut self.scouting.strangers);
        let Some(chart) = self.chart() else { return };
        let neighbours = self.neighbourhood.neighbours().map(|neighbour| neighbour.contact);
        let strangers = neighbours.filter(|contact| chart.place(contact.node).is_none());
        let strangers: Vec<_> = strangers
            .map(|contact| (contact.clone(), known.get(&contact.node).copied().unwrap_or(now)))
            .collect();
        let wait = if self.is_server() { STRANGE_TO_SERVER } else { STRANGE_TO_PLAYER };
        let is_foreign = |node| self.peers.get(node).is_some_and(|peer| peer.is_foreign());
        let due = strangers.iter().filter(|(c, since)| now - *since >= wait && !is_foreign(c.node));
        for (contact, _) in due.take(MAX_ASKED).collect::<Vec<_>>() {
            self.peers.want(now, contact);
        }
        self.scouting.strangers = strangers.into_iter().map(|(c, since)| (c.node, since)).collect();
    }

    /// The owner of another world, if this node has a link to it or to one of its players.
    pub(super) fn rival(&self, now: Time, own: NodeId) -> Option<Contact> {
        let chart = self.chart()?;
        let mut strangers = self.peers.live(now).filter(|&(node, ..)| {
            chart.place(node).is_none_or(|place| chart.plots[place].part == Part::Away)
        });
        strangers.find_map(|(node, _, card)| match &card.stance {
            Stance::Owning(_) if node != own => Some(self.peers.contact(node)),
            Stance::Following { owner, .. } if owner.node != own => Some(owner.clone()),
            _ => None,
        })
    }
}
