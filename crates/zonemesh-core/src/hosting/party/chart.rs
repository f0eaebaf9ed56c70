//! The owner's map of its party: who is in it, who serves, and who uses whom.
//!
//! It travels like a card, and fits one datagram by naming each member by the start of its key.
//! Two members whose keys start alike can only make a hint wrong: every link proves its own key.

use super::card::{Card, Medium, Stance};
use super::{MAX_PLAYERS, Party};
use crate::Time;
use crate::time::ms;
use crate::world::{Game, NodeId};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const REDRAW: Duration = ms(500);
/// Who uses whom is only for show, so it isn't told to everyone at each handoff.
const RETELL: Duration = ms(3000);
/// Servers are appointed or released one at a time, and the election gets this long to answer.
const APPOINT_EVERY: Duration = ms(1500);

pub(super) type Initials = [u8; 4];

pub(super) fn initials(node: NodeId) -> Initials {
    std::array::from_fn(|i| node.as_bytes()[i])
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Chart {
    /// Everyone with a seat, in order of key.
    pub plots: Vec<Plot>,
    /// The places of those who are to serve whatever the rule says.
    pub appointed: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Plot {
    pub initials: Initials,
    pub part: Part,
    /// The place of its gateway, or one that is past the end.
    pub uses: u8,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Part {
    Away,
    Player,
    RadioServer,
    LinkServer,
}

impl Part {
    pub fn serves(self) -> bool {
        matches!(self, Self::RadioServer | Self::LinkServer)
    }
}

impl Chart {
    pub fn place(&self, node: NodeId) -> Option<usize> {
        self.plots.binary_search_by_key(&initials(node), |plot| plot.initials).ok()
    }

    pub fn appoints(&self, node: NodeId) -> bool {
        self.place(node).is_some_and(|place| self.appointed.contains(&(place as u8)))
    }

    fn has_same_parts(&self, other: &Self) -> bool {
        let part = |plot: &Plot| (plot.initials, plot.part);
        self.appointed == other.appointed
            && self.plots.iter().map(part).eq(other.plots.iter().map(part))
    }
}

/// An owner's state for its chart.
#[derive(Default)]
pub(super) struct Charting {
    drawn_at: Option<Time>,
    told_at: Time,
    appointed: Vec<NodeId>,
    appointed_at: Time,
}

impl<G: Game> Party<G> {
    /// The chart of the world that this node is in, or was last.
    pub(super) fn chart(&self) -> Option<&Chart> {
        match &self.following {
            Some(following) => self.peers.get(following.owner)?.chart.as_ref(),
            None => self.throne.as_ref().map(|_| self.peers.own_chart()),
        }
    }

    /// The servers on the chart, apart from this node, as far as they have been introduced.
    pub(super) fn charted_servers(&self) -> impl Iterator<Item = NodeId> {
        let plots = self.chart().into_iter().flat_map(|chart| &chart.plots);
        let servers = plots.filter(|plot| plot.part.serves());
        servers.filter_map(|plot| self.peers.acquaintances.spell_out(plot.initials))
    }

    pub(super) fn review_chart(&mut self, now: Time) {
        let is_due = |charting: &Charting| charting.drawn_at.is_none_or(|at| now - at >= REDRAW);
        let Some(throne) = self.throne.as_mut().filter(|throne| is_due(&throne.charting)) else {
            return;
        };
        let (world, charting) = (throne.owner.world(), &mut throne.charting);
        world.seats().for_each(|s| self.peers.acquaintances.name(s.player, &s.profile.name));
        let card_of = |node| match node == self.me.node {
            true => Some(self.peers.own_card()),
            false => self.peers.get(node)?.live_card(now),
        };
        let members = world
            .seats()
            .take(MAX_PLAYERS)
            .map(|seat| (seat.player, card_of(seat.player).filter(|_| seat.away_since.is_none())));
        let mut members: Vec<_> = members.collect();
        members.sort_unstable_by_key(|&(node, _)| initials(node));
        charting.appoint(now, &members, self.settings.least_servers);

        let chart = draw(&members, &charting.appointed);
        let is_first = charting.drawn_at.replace(now).is_none();
        if is_first
            || now - charting.told_at >= RETELL
            || !chart.has_same_parts(self.peers.own_chart())
        {
            charting.told_at = now;
            self.peers.show_chart(chart);
        }
    }
}

impl Charting {
    /// No node can tell from its neighbours how many servers there are in all, but the owner can.
    fn appoint(&mut self, now: Time, members: &[(NodeId, Option<&Card>)], least: usize) {
        let present = || members.iter().filter_map(|&(node, card)| Some((node, card?)));
        self.appointed.retain(|&kept| present().any(|(node, c)| node == kept && c.can_host()));
        let serves =
            |&(node, card): &(_, &Card)| card.elected.is_some() || self.appointed.contains(&node);
        let servers = present().filter(serves).count();
        if now - self.appointed_at < APPOINT_EVERY || servers == least {
            return;
        }
        if servers < least {
            let idle = present().filter(|member| !serves(member) && member.1.can_host());
            let fittest = idle.max_by_key(|(node, card)| card.fitness(*node));
            self.appointed.extend(fittest.map(|(node, _)| node));
        } else {
            self.appointed.pop();
        }
        self.appointed_at = now;
    }
}

fn draw(members: &[(NodeId, Option<&Card>)], appointed: &[NodeId]) -> Chart {
    let place = |wanted: Initials| {
        let found = members.binary_search_by_key(&wanted, |&(node, _)| initials(node));
        found.map_or(u8::MAX, |place| place as u8)
    };
    let plots = members.iter().map(|&(node, card)| Plot {
        initials: initials(node),
        part: card.map_or(Part::Away, |card| match card.elected {
            None => Part::Player,
            Some(Medium::Radio) => Part::RadioServer,
            Some(Medium::Links) => Part::LinkServer,
        }),
        uses: match card.map(|card| &card.stance) {
            Some(&Stance::Following { gateway: Some(gateway), .. }) => place(gateway),
            _ => u8::MAX,
        },
    });
    let appointed = appointed.iter().map(|&node| place(initials(node))).collect();
    Chart { plots: plots.collect(), appointed }
}
