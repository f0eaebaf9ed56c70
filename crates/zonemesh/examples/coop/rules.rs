//! The co-op game's types, its rounds, and its ghouls. `heroes` has what players do.

use crate::heroes::Hero;
use crate::map::{ENTRANCE, FAR_CORNER, Map, Paths};
use std::collections::BTreeMap;
use zonemesh::SpaceId;
use zonemesh::prelude::*;

pub const CHEST_GEMS: u32 = 10;
const ROUND_TICKS: u64 = 20 * 90;

pub struct Coop {
    pub map: Map,
    paths: Paths,
}

#[derive(Clone, Replicated)]
pub enum Thing {
    Hero(Hero),
    /// Its hero carries it.
    Torch {
        #[zone(position, precision = 0.01)]
        at: Vec2,
        hero: EntityId,
    },
    Ghoul {
        #[zone(position, precision = 0.01)]
        at: Vec2,
        health: u8,
    },
    /// Only the hero who has opened it sees what is inside.
    Chest {
        #[zone(position, precision = 0.01)]
        at: Vec2,
        opened_by: Option<EntityId>,
        #[zone(private)]
        gems: u32,
    },
    /// Nobody sees it until it is too late.
    Trap(#[zone(position, precision = 0.01)] Vec2),
    /// Runs the rounds. It is in the lobby, and is seen from every space.
    Warden(Warden),
}

#[derive(Clone, Default, Replicated)]
pub struct Warden {
    ready: BTreeMap<EntityId, bool>,
    /// The heroes of this round. If all leave the game, it ends, so that the lobby needn't wait.
    delvers: Vec<EntityId>,
    pub rounds: u32,
    /// The dungeon, and the tick by which the round is over.
    pub round: Option<(SpaceId, u64)>,
}

#[derive(Clone, Default, Replicated)]
pub struct Keys {
    #[zone(precision = 0.01)]
    pub walk: Vec2,
    #[zone(press)]
    pub strike: bool,
}

/// What a player asks for.
#[derive(Clone, Replicated)]
pub enum Wish {
    Ready,
    Open(EntityId),
    Loot(EntityId),
    /// Gives a gem for a potion, or the other way round, if the other wishes the opposite.
    Trade {
        with: EntityId,
        buy_potion: bool,
    },
}

#[derive(Clone, Replicated)]
pub enum Touch {
    Wish(Wish),
    Hurt,
    Joined,
    Left,
    ChestIsEmpty,
    Descend(SpaceId),
}

#[derive(Clone, Debug, PartialEq, Replicated)]
pub enum News {
    RoundBegins(u32),
    RoundEnds(u32),
    Looted(u32),
    Traded,
}

impl Game for Coop {
    const NAME: &'static str = "dungeon";
    type Entity = Thing;
    type Input = Keys;
    type Effect = Touch;
    type Command = Wish;
    type Event = News;
    type Setup = Map;

    fn new(map: &Map) -> Self {
        Self { map: map.clone(), paths: Paths::new(map) }
    }

    fn view_radius(&self) -> f32 {
        30.0
    }

    fn populate(&self, area: &mut Area<Self>) {
        if self.map.is_lobby() {
            area.spawn(Thing::Warden(Warden::default()));
            return;
        }
        area.spawn(Thing::Chest { at: FAR_CORNER, opened_by: None, gems: CHEST_GEMS });
        for row in [6.5, 10.5, 14.5] {
            let [ghoul, trap] =
                [(); 2].map(|()| Vec2::new(area.secret_random().range(1.0..20.0), row));
            area.spawn(Thing::Ghoul { at: ghoul, health: 3 });
            area.spawn(Thing::Trap(trap));
        }
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        let Some((warden, _)) = player.globals().next() else {
            return Err(Refusal::because("the lobby isn't open yet"));
        };
        let hero = player.id();
        player.send(warden, Touch::Joined);
        player.spawn(Thing::Torch { at: ENTRANCE, hero });
        Ok(Thing::Hero(Hero::new(warden)))
    }

    fn left(&self, me: &Thing, area: &mut Area<Self>) {
        if let Thing::Hero(me) = me {
            area.send(me.warden, Touch::Left);
        }
    }

    fn evicted(&self, me: &mut Thing, _: &mut Area<Self>) {
        if let Thing::Hero(me) = me {
            me.come_home();
        }
    }

    fn visibility(&self, thing: &Thing) -> Visibility {
        match thing {
            Thing::Trap(_) => Visibility::HIDDEN,
            Thing::Warden(_) => Visibility::NEAR.shown_to(Audience::Everyone),
            Thing::Chest { opened_by: Some(hero), .. } => {
                Visibility::NEAR.private_to(Audience::Player(*hero))
            }
            _ => Visibility::NEAR,
        }
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        let heroes = |radius| {
            tick.near(radius).filter_map(|(id, t)| {
                Some((id, t.position().filter(|_| matches!(t, Thing::Hero(_)))?))
            })
        };
        match me {
            Thing::Hero(me) => me.think(self, tick),
            Thing::Warden(me) => me.think(tick),
            Thing::Chest { .. } => tick.sleep(),
            Thing::Torch { hero, .. } if tick.get(*hero).is_some() => {
                tick.attach(*hero, Vec2::X * 0.4)
            }
            Thing::Torch { .. } => tick.despawn(),
            Thing::Trap(_) => {
                if let Some((hero, _)) = heroes(0.6).next() {
                    tick.send(hero, Touch::Hurt);
                    tick.despawn();
                }
            }
            Thing::Ghoul { at, health } => {
                let prey =
                    heroes(30.0).min_by(|a, b| a.1.distance(*at).total_cmp(&b.1.distance(*at)));
                *health = health.saturating_sub(tick.effects().count().min(3) as u8);
                match prey {
                    _ if *health == 0 => tick.despawn(),
                    Some((hero, there)) if there.distance(*at) < 0.8 => {
                        tick.send(hero, Touch::Hurt);
                        tick.sleep_for(20);
                    }
                    Some((_, there)) => {
                        *at = self.map.walk(*at, self.paths.heading(*at, there) * 2.5 * tick.dt())
                    }
                    None => tick.sleep_for(10),
                }
            }
        }
    }

    fn exchange(&self, me: &mut Thing, other: &mut Thing, deal: &mut Deal<Self>) -> bool {
        let (Thing::Hero(me), Touch::Wish(wish)) = (me, deal.offer()) else { return false };
        other.position().is_some_and(|there| there.distance(me.at) < 2.0)
            && me.settle(wish, other, deal)
    }
}

impl Warden {
    fn think(&mut self, tick: &mut Tick<Coop>) {
        let mut is_won = false;
        for (hero, touch) in tick.effects() {
            match touch {
                Touch::Left => _ = self.ready.remove(&hero),
                Touch::ChestIsEmpty => is_won = true,
                _ => {
                    _ = self.ready.insert(
                        hero,
                        matches!(touch, Touch::Wish(Wish::Ready)) && self.round.is_none(),
                    )
                }
            }
        }
        self.delvers.retain(|hero| self.ready.contains_key(hero));
        match self.round {
            Some((dungeon, ends_at))
                if is_won || self.delvers.is_empty() || tick.number() >= ends_at =>
            {
                tick.close_space(dungeon);
                tick.emit(Audience::Everyone, News::RoundEnds(self.rounds));
                self.round = None;
            }
            None if !self.ready.is_empty() && self.ready.values().all(|&ready| ready) => {
                let map = Map::dungeon(tick.secret_random());
                let dungeon = tick.open_space(map);
                self.delvers = self.ready.keys().copied().collect();
                for (&hero, ready) in &mut self.ready {
                    *ready = false;
                    tick.send(hero, Touch::Descend(dungeon));
                }
                (self.round, self.rounds) =
                    (Some((dungeon, tick.number() + ROUND_TICKS)), self.rounds + 1);
                tick.emit(Audience::Everyone, News::RoundBegins(self.rounds));
            }
            _ => {}
        }
    }
}
