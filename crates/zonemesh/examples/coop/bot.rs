//! A hero that plays by itself: it trades in the lobby, and in a dungeon makes for the chest.

use crate::rules::{CHEST_GEMS, Coop, Keys, Thing, Wish};
use zonemesh::prelude::*;
use zonemesh::sim::{Bot, World};
use zonemesh::{Random, SpaceId};

fn chest(view: &View<Coop>) -> Option<(EntityId, &Thing)> {
    view.entities().find(|(_, thing)| matches!(thing, Thing::Chest { .. }))
}

impl Bot for Coop {
    fn play(view: &View<Self>, random: &mut Random) -> Keys {
        let route = view
            .avatar()
            .and_then(Thing::position)
            .zip(chest(view).and_then(|(_, chest)| chest.position()));
        let walk = route.zip(view.setup()).filter(|((from, to), _)| from.distance(*to) > 1.0);
        let walk = walk.map_or(Vec2::ZERO, |((from, to), map)| map.heading(from, to));
        Keys { walk, strike: random.chance(0.2) }
    }

    fn command(view: &View<Self>, random: &mut Random) -> Option<Wish> {
        let Thing::Hero(me) = view.avatar().filter(|_| random.chance(0.1))? else { return None };
        if view.space() != SpaceId::FIRST {
            let (id, chest) = chest(view)?;
            return Some(if matches!(chest, Thing::Chest { gems: 1.., .. }) {
                Wish::Loot(id)
            } else {
                Wish::Open(id)
            });
        }
        let mut others = view.entities().filter(|(id, _)| Some(*id) != view.me());
        let trade = others.find_map(|(with, thing)| match thing {
            Thing::Hero(other) if other.gems != me.gems => {
                Some(Wish::Trade { with, buy_potion: me.gems > other.gems })
            }
            _ => None,
        });
        trade.filter(|_| random.chance(0.7)).or(Some(Wish::Ready))
    }

    /// Gems come only from chests.
    fn check(world: &World<Self>) -> Result<(), String> {
        let (mut gems, mut rounds) = (0, 0);
        for (_, thing) in world.entities() {
            match thing {
                Thing::Hero(hero) => gems += hero.gems,
                Thing::Chest { gems: inside, .. } => gems += inside,
                Thing::Warden(warden) => rounds = warden.rounds,
                _ => {}
            }
        }
        if gems <= rounds * CHEST_GEMS {
            Ok(())
        } else {
            Err(format!("{gems} gems after {rounds} rounds"))
        }
    }
}
