//! What players do: walk, strike, loot and trade.

use crate::map::ENTRANCE;
use crate::rules::{Coop, News, Thing, Touch, Wish};
use zonemesh::prelude::*;

pub const POTIONS: u32 = 3;
const HEALTH: u8 = 20;

#[derive(Clone, Replicated)]
pub struct Hero {
    #[zone(position, precision = 0.01)]
    pub at: Vec2,
    #[zone(angle, bits = 8)]
    facing: f32,
    health: u8,
    pub gems: u32,
    pub potions: u32,
    /// With whom it wants to trade, and whether it would buy the potion.
    pub offer: Option<(EntityId, bool)>,
    #[zone(private)]
    pub warden: EntityId,
}

impl Hero {
    pub fn new(warden: EntityId) -> Self {
        Self {
            at: ENTRANCE,
            facing: 0.0,
            health: HEALTH,
            gems: 0,
            potions: POTIONS,
            offer: None,
            warden,
        }
    }

    pub fn come_home(&mut self) {
        (self.at, self.health, self.offer) = (ENTRANCE, HEALTH, None);
    }

    pub fn think(&mut self, game: &Coop, tick: &mut Tick<Coop>) {
        for (_, touch) in tick.effects() {
            match *touch {
                Touch::Descend(dungeon) if tick.enter(dungeon) => self.come_home(),
                Touch::Hurt if self.health > 1 => self.health -= 1,
                Touch::Hurt => {
                    self.come_home();
                    tick.teleport();
                }
                _ => {}
            }
        }
        for wish in tick.commands() {
            match *wish {
                Wish::Ready => tick.send(self.warden, Touch::Wish(Wish::Ready)),
                Wish::Open(other) | Wish::Loot(other) => {
                    tick.exchange(other, Touch::Wish(wish.clone()))
                }
                Wish::Trade { with, buy_potion } => {
                    self.offer = Some((with, buy_potion));
                    tick.exchange(with, Touch::Wish(wish.clone()));
                }
            }
        }
        let Some(keys) = tick.input() else { return };
        if let Some(way) = keys.walk.try_normalize() {
            (self.at, self.facing) =
                (game.map.walk(self.at, way * 4.0 * tick.dt()), way.to_angle());
        }
        if keys.strike {
            let ghouls = tick.near(1.5).filter(|(_, thing)| matches!(thing, Thing::Ghoul { .. }));
            ghouls.for_each(|(ghoul, _)| tick.send(ghoul, Touch::Hurt));
        }
    }

    /// Carries out a wish on something within arm's reach, wholly or not at all.
    pub fn settle(&mut self, wish: &Wish, other: &mut Thing, deal: &mut Deal<Coop>) -> bool {
        let me = deal.id();
        match (wish, other) {
            (Wish::Open(_), Thing::Chest { opened_by, .. }) => opened_by.replace(me) != Some(me),
            (Wish::Loot(_), Thing::Chest { opened_by, gems, .. })
                if *opened_by == Some(me) && *gems > 0 =>
            {
                deal.emit(Audience::Player(me), News::Looted(*gems));
                deal.send(self.warden, Touch::ChestIsEmpty);
                self.gems += std::mem::take(gems);
                true
            }
            (&Wish::Trade { with, buy_potion }, Thing::Hero(other))
                if other.offer == Some((me, !buy_potion)) =>
            {
                (self.offer, other.offer) = (None, None);
                [me, with]
                    .into_iter()
                    .for_each(|hero| deal.emit(Audience::Player(hero), News::Traded));
                if buy_potion { self.buy_from(other) } else { other.buy_from(self) }
            }
            _ => false,
        }
    }

    fn buy_from(&mut self, seller: &mut Self) -> bool {
        let Some(left) = self.gems.checked_sub(1).zip(seller.potions.checked_sub(1)) else {
            return false;
        };
        (self.gems, seller.potions) = left;
        (self.potions, seller.gems) = (self.potions + 1, seller.gems + 1);
        true
    }
}
