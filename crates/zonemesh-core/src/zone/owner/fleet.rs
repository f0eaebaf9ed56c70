//! What an owner does only as one zone of a fleet.

use super::Owner;
use super::subscriber::Stage;
use crate::Time;
use crate::time::{micros, ms};
use crate::world::{EntityId, Epoch, Game, NodeId, TickNo, World, ZoneId, tick_period};
use crate::zone::wire::Roll;
use crate::zone::{Border, Lineage, ZoneCopy};
use std::time::Duration;

/// A zone whose ticks are later than this runs them a quarter faster, and one that is later than
/// that skips numbers.
const IN_STEP: Duration = ms(3);
const SKIP_AFTER: Duration = ms(1000);

/// What a server knows of a player who applies.
#[derive(Clone)]
pub(crate) struct Voucher {
    pub login: u64,
    /// The account's own name, which replaces the one that the player gave.
    pub name: Option<String>,
}

impl<G: Game> Owner<G> {
    /// Makes a world that has just been opened or restored the first zone of a fleet.
    pub(crate) fn into_first_zone(mut self, cut: u64) -> Self {
        self.world.join_fleet(cut);
        self.with_border()
    }

    fn with_border(mut self) -> Self {
        self.border = Some(Box::new(Border::new(&self.world)));
        self
    }

    /// A new zone, with nothing in it, whose ticks fall with this one's.
    pub(crate) fn offshoot(
        &self,
        now: Time,
        zone: ZoneId,
        (epoch, random): (Epoch, u64),
    ) -> Option<Self> {
        let world = self.world.offshoot(zone)?;
        let lineage = Lineage::found(Epoch(0), random).continued(world.tick(), epoch, random);
        Some(
            Self::new(now, self.next_tick, world, lineage, Roll::default(), usize::MAX)
                .with_border(),
        )
    }

    /// Continues from a copy, under the epoch and with the standbys that the arbiter has granted.
    pub(crate) fn succeed(
        now: Time,
        copy: ZoneCopy<G>,
        (epoch, random): (Epoch, u64),
        standbys: Vec<NodeId>,
    ) -> Self {
        let ZoneCopy { world, lineage, roll, received_at, .. } = copy;
        let lineage = lineage.continued(world.tick(), epoch, random);
        let roll = Roll { standbys: standbys.clone(), ..roll };
        let first_tick = now.max(received_at + tick_period::<G>());
        let mut owner = Self::new(now, first_tick, world, lineage, roll, usize::MAX);
        owner.standbys.bound = standbys;
        owner.with_border()
    }

    /// When tick 0 would have run, had all kept to this zone's beat.
    pub(crate) fn origin(&self) -> Time {
        let period_us = micros(tick_period::<G>()) as u64;
        self.next_tick - Duration::from_micros(period_us.saturating_mul(self.world.tick().0 + 1))
    }

    /// Brings this zone's ticks nearer to those of the zone that is furthest on. It is for calling
    /// once a tick.
    pub(crate) fn catch_up(&mut self, origin: Time) {
        let (lag, period) = (self.origin() - origin, tick_period::<G>());
        match &mut self.border {
            Some(border) if lag > SKIP_AFTER => {
                border.tidings.skip_to = self.world.tick() + lag.div_duration_f64(period) as u64;
            }
            _ if lag > IN_STEP => self.next_tick = self.next_tick - lag.min(period / 4),
            _ => {}
        }
    }

    /// The zone that a player's seat has lately left for.
    pub(crate) fn destination(&self, player: NodeId) -> Option<ZoneId> {
        if let Stage::Parting(_, zone, _) = self.subscribers.get(player)?.stage {
            Some(zone)
        } else {
            None
        }
    }

    /// Takes in the avatars that the store has, so that effects for them wait.
    pub(crate) fn stock_shelf(&mut self, shelved: Vec<(NodeId, EntityId, u32)>) {
        // An account that is in play has had its rows marked for deleting, or has none.
        let World { memory, index, .. } = &mut self.world;
        for (_, avatar, waiting) in
            shelved.into_iter().filter(|row| !memory.vault.taken.contains_key(&row.0))
        {
            *index.shelf.entry(avatar).or_default() += waiting;
        }
        self.border.iter_mut().for_each(|border| border.knows_shelf = true);
    }

    /// The first tick of this reign.
    pub(crate) fn first_tick(&self) -> TickNo {
        self.lineage.fork().map_or(TickNo(0), |fork| fork.tick) + 1
    }
}
