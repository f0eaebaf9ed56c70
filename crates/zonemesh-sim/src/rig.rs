//! One owner and any number of players, with no party around them and no standbys.
//!
//! The owner's work and the players' are separate calls, so each can be timed alone. A datagram
//! takes one tick in each direction.

use crate::World;
use crate::machine::{node_id, number_of, seed};
use std::collections::VecDeque;
use std::time::Duration;
use zonemesh_core::stream::{Departure, View};
use zonemesh_core::world::{Fault, Profile, Random};
use zonemesh_core::zone::{Outbox, Owner, Player};
use zonemesh_core::{EntityId, Game, NodeId, Time};

use crate::{Conditions, PlayerNo};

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
    ticks: VecDeque<Vec<(NodeId, Vec<u8>)>>,
    traffic: Traffic,
}

/// An owner with its players.
pub struct Rig<G: Game> {
    now: Time,
    random: Random,
    conditions: Conditions,
    owner_id: NodeId,
    owner: Owner<G>,
    players: Vec<Option<(NodeId, Player<G>)>>,
    written: Outbox,
    /// What the owner's next tick will read.
    arrived: Vec<(NodeId, Vec<u8>)>,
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
            conditions: Conditions {
                delay: Duration::ZERO,
                jitter: Duration::ZERO,
                ..Conditions::default()
            },
            owner_id: node_id(u32::MAX as usize, &mut random),
            owner: Owner::found(Time::START, setup, seed(&mut random), usize::MAX)?,
            random,
            players: Vec::new(),
            written: Outbox::default(),
            arrived: Vec::new(),
            down: Wire::default(),
            up: Wire::default(),
        })
    }

    /// Sets what the network does. Delays count in whole ticks, on top of the one each way.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.conditions = conditions;
    }

    /// Adds a player. If nothing is lost, its avatar appears in the second tick after the next
    /// [`run_players`](Self::run_players).
    pub fn join(&mut self, profile: Profile) -> PlayerNo {
        let mut player = Player::new(Self::session(self.players.len()), profile);
        player.follow(self.now, self.owner_id, self.owner.lineage().clone());
        self.players.push(Some((node_id(self.players.len(), &mut self.random), player)));
        PlayerNo(self.players.len() - 1)
    }

    fn session(number: usize) -> u64 {
        (number as u64) << 32
    }

    /// Takes a player out in the next tick.
    pub fn leave(&mut self, player: PlayerNo) {
        if let Some((node, _)) = self.players[player.0].take() {
            self.owner.remove_player(node);
        }
    }

    /// The owner reads what has arrived, runs one tick, and writes every player's datagrams.
    pub fn run_owner(&mut self) {
        for (from, bytes) in &self.arrived {
            let number = number_of(*from);
            if self.players[number].is_some() {
                self.owner.handle(
                    self.now,
                    (*from, Self::session(number)),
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
        let (conditions, random) = (&self.conditions, &mut self.random);
        let mut send = |wire: &mut Wire, least_ticks: usize, player: NodeId, bytes: &[u8]| {
            wire.traffic.bytes += bytes.len() as u64;
            wire.traffic.datagrams += 1;
            for delay in conditions.draw(random).into_iter().flatten() {
                let ticks = least_ticks + delay.div_duration_f32(Self::PERIOD) as usize;
                wire.ticks.resize_with(wire.ticks.len().max(ticks + 1), Vec::new);
                wire.ticks[ticks].push((player, bytes.to_vec()));
            }
        };
        self.written.iter().for_each(|(to, bytes)| send(&mut self.down, 0, to, bytes));
        self.written.clear();

        let mut arrivals = self.down.ticks.pop_front().unwrap_or_default();
        arrivals.sort_by_key(|(to, _)| number_of(*to));
        let mut arrivals = arrivals.iter().peekable();
        for (number, seat) in self.players.iter_mut().enumerate() {
            let own = std::iter::from_fn(|| arrivals.next_if(|(to, _)| number_of(*to) == number));
            let Some((node, player)) = seat else {
                own.for_each(drop);
                continue;
            };
            own.for_each(|(_, bytes)| {
                player.handle(self.now, self.owner_id, bytes, &mut self.written)
            });
            player.advance(self.now, &mut self.written);
            self.written.iter().for_each(|(_, bytes)| send(&mut self.up, 1, *node, bytes));
            self.written.clear();
        }
        self.arrived = self.up.ticks.pop_front().unwrap_or_default();
    }

    /// Runs the owner, then the players.
    pub fn step(&mut self) {
        self.run_owner();
        self.run_players();
    }

    /// Gives a player an input.
    ///
    /// # Panics
    /// If the input is too large to send.
    pub fn input(&mut self, player: PlayerNo, input: &G::Input) {
        if let Some((_, player)) = &mut self.players[player.0] {
            player.input(input).expect("an input that can be sent");
        }
    }

    /// What a player sees. It is empty once the player has left.
    pub fn view(&self, player: PlayerNo) -> View<G> {
        self.players[player.0].as_ref().map_or_else(View::default, |(_, player)| player.view())
    }

    /// The entities that have left a player's view since the last call.
    pub fn take_gone(&mut self, player: PlayerNo) -> Vec<(EntityId, Departure)> {
        self.players[player.0].as_mut().map_or_else(Vec::new, |(_, player)| player.take_gone())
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
