//! One owner and any number of players, with no party around them and no standbys.
//!
//! The owner's work and the players' are separate calls, so each can be timed alone. A datagram
//! takes one tick in each direction, and what the conditions add.

use crate::machine::{node_id, number_of, seed};
use crate::network::Channel;
use crate::{Conditions, PlayerNo, World};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use zonemesh_core::stream::{Departure, View};
use zonemesh_core::world::{Epoch, Fault, Profile, Random};
use zonemesh_core::zone::{Intent, Outbox, Owner, Player};
use zonemesh_core::{EntityId, Game, NodeId, Time};

/// All that was handed to the network in one direction, whether it arrived or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Payload, with the protocol's own headers.
    pub bytes: u64,
    /// Datagrams.
    pub datagrams: u64,
}

/// Datagrams on their way, by the tick in which they will arrive. Each names its player.
#[derive(Default)]
struct Wire {
    ticks: VecDeque<Outbox>,
    traffic: Traffic,
}

impl Wire {
    fn carry(&mut self, delays: [Option<usize>; 2], player: NodeId, bytes: &[u8]) {
        self.traffic.bytes += bytes.len() as u64;
        self.traffic.datagrams += 1;
        for ticks in delays.into_iter().flatten() {
            self.ticks.resize_with(self.ticks.len().max(ticks + 1), Outbox::default);
            self.ticks[ticks].send(player, bytes);
        }
    }
}

struct Member<G: Game> {
    node: NodeId,
    player: Player<G>,
    conditions: Option<Conditions>,
    /// To the player, and from it.
    channels: [Channel; 2],
}

/// An owner with its players.
pub struct Rig<G: Game> {
    now: Time,
    random: Random,
    conditions: Conditions,
    owner_id: NodeId,
    pub(crate) owner: Owner<G>,
    members: Vec<Option<Box<Member<G>>>>,
    written: Outbox,
    /// What the owner's next tick will read.
    arrived: Outbox,
    down: Wire,
    up: Wire,
}

impl<G: Game> Rig<G> {
    const PERIOD: Duration = Duration::from_micros(1_000_000 / G::TICK_HZ as u64);

    /// Opens a world.
    pub fn new(seed_number: u64, setup: G::Setup) -> Result<Self, Fault> {
        let mut random = Random::new(seed_number);
        Ok(Self {
            now: Time::START,
            conditions: Conditions::default(),
            owner_id: node_id(u32::MAX as usize, &mut random),
            owner: Owner::found(Time::START, (setup, Epoch(1)), seed(&mut random), usize::MAX)?,
            random,
            members: Vec::new(),
            written: Outbox::default(),
            arrived: Outbox::default(),
            down: Wire::default(),
            up: Wire::default(),
        })
    }

    /// Sets what the network does. Delays count in whole ticks, on top of the one each way.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
    }

    /// Gives one player's link conditions of its own.
    pub fn set_link(&mut self, player: PlayerNo, conditions: Conditions) {
        self.members[player.0].iter_mut().for_each(|member| member.conditions = Some(conditions));
    }

    /// Adds a player. If nothing is lost, its avatar appears in the second tick after the next
    /// [`run_players`](Self::run_players).
    pub fn join(&mut self, profile: Profile) -> PlayerNo {
        let number = self.members.len();
        let mut player = Player::new(Self::session(number), profile);
        player.follow(self.now, self.owner_id, self.owner.lineage().clone());
        let (node, channels) = (node_id(number, &mut self.random), Default::default());
        self.members.push(Some(Box::new(Member { node, player, conditions: None, channels })));
        PlayerNo(number)
    }

    fn session(number: usize) -> u64 {
        (number as u64) << 32
    }

    /// Takes a player out in the next tick.
    pub fn leave(&mut self, player: PlayerNo) {
        if let Some(member) = self.members[player.0].take() {
            self.owner.remove_player(member.node);
        }
    }

    /// The owner reads what has arrived, runs one tick, and writes every player's datagrams.
    pub fn run_owner(&mut self) {
        for (from, bytes) in self.arrived.iter() {
            let number = number_of(from);
            if self.members[number].is_some() {
                self.owner.handle(
                    self.now,
                    (from, Self::session(number)),
                    bytes,
                    &mut self.written,
                );
            }
        }
        self.owner.advance(self.now, &mut self.written);
    }

    /// The players get what the owner wrote, and answer. Call it after each
    /// [`run_owner`](Self::run_owner).
    pub fn run_players(&mut self) {
        self.now = self.now + Self::PERIOD;
        let mut delays = |member: &mut Member<G>, way: usize, bytes: &[u8]| {
            let conditions = member.conditions.as_ref().unwrap_or(&self.conditions);
            let delays =
                member.channels[way].carry(self.now, conditions, bytes.len(), &mut self.random);
            delays.map(|delay| Some(way + delay?.div_duration_f32(Self::PERIOD) as usize))
        };
        for (to, bytes) in self.written.iter() {
            let member = self.members[number_of(to)].as_mut();
            self.down.carry(member.map_or([None; 2], |member| delays(member, 0, bytes)), to, bytes);
        }
        self.written.clear();

        let arrivals = self.down.ticks.pop_front().unwrap_or_default();
        let mut arrivals: Vec<_> =
            arrivals.iter().map(|(to, bytes)| (number_of(to), bytes)).collect();
        arrivals.sort_by_key(|(number, _)| *number);
        let mut arrivals = &arrivals[..];
        for (number, member) in self.members.iter_mut().enumerate() {
            let own;
            (own, arrivals) =
                arrivals.split_at(arrivals.iter().take_while(|(to, _)| *to == number).count());
            let Some(member) = member else { continue };
            own.iter().for_each(|(_, bytes)| {
                member.player.handle(self.now, self.owner_id, bytes, &mut self.written)
            });
            member.player.take_views().for_each(drop);
            member.player.advance(self.now, &mut self.written);
            self.written
                .iter()
                .for_each(|(_, bytes)| self.up.carry(delays(member, 1, bytes), member.node, bytes));
            self.written.clear();
        }
        self.arrived = self.up.ticks.pop_front().unwrap_or_default();
    }

    /// Runs the owner, then the players.
    pub fn step(&mut self) {
        self.run_owner();
        self.run_players();
    }

    fn player(&mut self, player: PlayerNo) -> Option<&mut Player<G>> {
        Some(&mut self.members[player.0].as_mut()?.player)
    }

    /// Where to put a player's inputs and commands, unless it has left.
    pub fn intent(&mut self, player: PlayerNo) -> Option<&mut Intent<G>> {
        self.player(player).map(Player::intent)
    }

    /// What a player sees. It is empty once the player has left.
    pub fn view(&self, player: PlayerNo) -> Arc<View<G>> {
        self.members[player.0]
            .as_ref()
            .map_or_else(Arc::default, |member| member.player.view().clone())
    }

    /// The entities that have left a player's view since the last call.
    pub fn take_gone(&mut self, player: PlayerNo) -> Vec<(EntityId, Departure)> {
        self.player(player).map_or_else(Vec::new, Player::take_gone)
    }

    /// A player's events since the last call.
    pub fn take_events(&mut self, player: PlayerNo) -> Vec<G::Event> {
        self.player(player).map_or_else(Vec::new, Player::take_events)
    }

    /// What went wrong in the game's hooks since the last call.
    pub fn take_faults(&mut self) -> Vec<Fault> {
        self.owner.take_faults()
    }

    /// The owner's world.
    pub fn world(&self) -> &World<G> {
        self.owner.world()
    }

    /// The datagrams that the last [`run_owner`](Self::run_owner) wrote, each with its player.
    pub fn written(&self) -> impl Iterator<Item = (PlayerNo, &[u8])> {
        self.written.iter().map(|(to, bytes)| (PlayerNo(number_of(to)), bytes))
    }

    /// The traffic to players and from them, since the last call.
    pub fn take_traffic(&mut self) -> (Traffic, Traffic) {
        (std::mem::take(&mut self.down.traffic), std::mem::take(&mut self.up.traffic))
    }
}
