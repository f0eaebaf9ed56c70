//! A game that uses all that can cross a border. Its gold is conserved, whether it is held, lying,
//! in flight or put away, and a press that is read twice leaves a mark.

use zonemesh::stream::View;
use zonemesh::world::{Area, Audience, Deal, Joining, Random, Refusal, SpaceId, Tick, Visibility};
use zonemesh::{EntityId, Game, Replicated, Vec2};
use zonemesh_sim::{Bot, World};

pub const HALF_M: f32 = 100.0;
pub const VIEW_M: f32 = 20.0;
/// What the bank gives each new hero.
pub const PURSE: u32 = 10;
const GOLD: u32 = 100_000;
const PILES: u32 = 36;

pub struct Realm(Map);

#[derive(Clone, Copy, Default, Replicated)]
pub enum Map {
    #[default]
    Overworld,
    /// It closes after this many ticks.
    Dungeon(u32),
}

#[derive(Clone, Replicated)]
pub struct Thing {
    place: Place,
    pub gold: u32,
    pub kind: Kind,
}

#[derive(Clone, Replicated)]
enum Place {
    Nowhere,
    At(#[zone(position, precision = 0.01)] Vec2),
}

#[derive(Clone, PartialEq, Replicated)]
pub enum Kind {
    Pile,
    Hero(Hero),
    /// It has no position, and knows the heroes that came last.
    Bank(Vec<EntityId>),
    Chest,
    Mount,
    /// Its bearer.
    Lantern(EntityId),
    /// Its team sees it from anywhere.
    Banner(u32),
    /// The ticks until it closes its dungeon.
    Warden(u32),
}

#[derive(Clone, Default, PartialEq, Replicated)]
pub struct Hero {
    pub team: u32,
    pub presses: Vec<u32>,
    pub gifts: u32,
    pub returns: u32,
    has_lantern: bool,
    bank: EntityId,
}

#[derive(Clone, Default, Replicated)]
pub struct Keys {
    #[zone(precision = 0.1)]
    pub walk: Vec2,
    /// A number that no other press has.
    #[zone(press)]
    pub press: Option<u32>,
}

#[derive(Clone, Replicated)]
pub enum Order {
    Say(Audience, u32),
    SayNear(u32),
    Teleport(Vec2),
    /// One piece of gold.
    Give(EntityId),
    /// Puts one in a chest that is within reach.
    Stash,
    Build(Kind, Vec2),
    /// Gets on a new mount, with a lantern.
    Saddle,
    /// Takes the reins of a mount.
    Ride(EntityId),
    Watch(EntityId),
    JoinTeam(u32),
    Delve(u32),
}

#[derive(Clone, Replicated)]
pub enum Touch {
    Gift(u32),
    Register,
    Scoop,
    Stash,
}

impl Thing {
    fn new(at: Vec2, gold: u32, kind: Kind) -> Self {
        Self { place: Place::At(at), gold, kind }
    }

    pub fn hero(&self) -> Option<&Hero> {
        if let Kind::Hero(hero) = &self.kind { Some(hero) } else { None }
    }

    fn go(&mut self, to: Vec2) {
        self.place = Place::At(to.clamp(Vec2::splat(-HALF_M), Vec2::splat(HALF_M)));
    }

    fn walk(&mut self, step: Vec2) {
        self.position().inspect(|&at| self.go(at + step));
    }
}

impl Game for Realm {
    const NAME: &'static str = "realm";
    type Entity = Thing;
    type Input = Keys;
    type Effect = Touch;
    type Command = Order;
    type Event = u32;
    type Setup = Map;

    fn new(map: &Map) -> Self {
        Self(*map)
    }

    fn view_radius(&self) -> f32 {
        VIEW_M
    }

    fn populate(&self, area: &mut Area<Self>) {
        if let Map::Dungeon(ticks) = self.0 {
            area.spawn(Thing::new(Vec2::ZERO, 0, Kind::Warden(ticks)));
            return;
        }
        for n in 0..PILES {
            let at = (Vec2::new((n % 6) as f32, (n / 6) as f32) - 2.5) * HALF_M / 3.0;
            area.spawn(Thing::new(at, 20, Kind::Pile));
        }
        let (place, gold) = (Place::Nowhere, GOLD - 20 * PILES);
        area.spawn(Thing { place, gold, kind: Kind::Bank(Vec::new()) });
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        let (bank, _) = player.globals().next().expect("a bank");
        player.send(bank, Touch::Register);
        let at = player.brought().unwrap_or_else(|| player.random().point(-HALF_M..HALF_M));
        Ok(Thing::new(at, 0, Kind::Hero(Hero { bank, ..Hero::default() })))
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        for (_, touch) in tick.effects().chain(tick.returned()) {
            me.gold += if let Touch::Gift(gold) = touch { *gold } else { 0 };
        }
        match &mut me.kind {
            Kind::Hero(_) => play(me, tick),
            Kind::Bank(heroes) => {
                for (hero, _) in tick.effects().filter(|it| matches!(it.1, Touch::Register)) {
                    heroes.insert(0, hero);
                    heroes.truncate(16);
                    me.gold -= PURSE;
                    tick.send(hero, Touch::Gift(PURSE));
                }
            }
            Kind::Mount => tick.input().into_iter().for_each(|keys| me.walk(keys.walk)),
            Kind::Lantern(bearer) if *bearer != EntityId::default() => {
                tick.attach(std::mem::take(bearer), Vec2::new(2.0, 2.0));
            }
            Kind::Warden(0) => {
                let own = tick.space();
                tick.close_space(own);
            }
            Kind::Warden(ticks) => *ticks -= 1,
            _ => {}
        }
    }

    fn exchange(&self, me: &mut Thing, other: &mut Thing, deal: &mut Deal<Self>) -> bool {
        let (giver, taker) =
            if let Touch::Stash = deal.offer() { (me, other) } else { (other, me) };
        taker.gold += 1;
        giver.gold.checked_sub(1).inspect(|&left| giver.gold = left).is_some()
    }

    fn visibility(&self, thing: &Thing) -> Visibility {
        match thing.kind {
            Kind::Banner(team) => Visibility::HIDDEN.shown_to(Audience::Group(team)),
            _ => Visibility::NEAR,
        }
    }

    fn groups(&self, avatar: &Thing) -> impl IntoIterator<Item = u32> {
        avatar.hero().map(|hero| hero.team)
    }

    fn returned(&self, me: &mut Thing, _: &mut Joining<Self>) {
        if let Kind::Hero(hero) = &mut me.kind {
            hero.returns += 1;
        }
    }

    fn left(&self, me: &Thing, area: &mut Area<Self>) {
        me.hero().inspect(|hero| area.send(hero.bank, Touch::Gift(me.gold)));
    }

    fn undelivered(&self, touch: &Touch, area: &mut Area<Self>) {
        if let Touch::Gift(gold) = *touch {
            area.spawn(Thing::new(Vec2::ZERO, gold, Kind::Pile));
        }
    }
}

fn play(me: &mut Thing, tick: &mut Tick<Realm>) {
    let (Some(keys), Kind::Hero(hero)) = (tick.input(), &mut me.kind) else { return };
    hero.presses.extend(keys.press);
    hero.gifts += tick.effects().count() as u32;
    if tick.controlled().is_none() {
        me.walk(keys.walk);
    }
    if let Some((pile, _)) = tick.near(8.0).find(|it| it.1.kind == Kind::Pile)
        && keys.press.is_some()
    {
        tick.exchange(pile, Touch::Scoop);
    }
    tick.commands().for_each(|order| obey(me, order, tick));
}

fn obey(me: &mut Thing, order: &Order, tick: &mut Tick<Realm>) {
    let (Some(at), Kind::Hero(hero)) = (me.position(), &mut me.kind) else { return };
    match *order {
        Order::Say(audience, number) => tick.emit(audience, number),
        Order::SayNear(number) => tick.emit_near(VIEW_M, number),
        Order::Teleport(to) => {
            me.go(to);
            tick.detach();
            tick.control(None);
            tick.teleport();
        }
        Order::Give(to) if me.gold > 0 => {
            me.gold -= 1;
            tick.send(to, Touch::Gift(1));
        }
        Order::Stash => {
            let chest = tick.near(VIEW_M).find(|it| it.1.kind == Kind::Chest);
            chest.inspect(|chest| tick.exchange(chest.0, Touch::Stash));
        }
        Order::Build(ref kind, at) if tick.space() == SpaceId::FIRST => {
            tick.spawn(Thing::new(at, 0, kind.clone()));
        }
        Order::Saddle => {
            let (mount, id) = (tick.spawn(Thing::new(at, 0, Kind::Mount)), tick.id());
            tick.attach(mount, Vec2::new(-1.0, -1.0));
            tick.control(Some(mount));
            if !std::mem::replace(&mut hero.has_lantern, true) {
                tick.spawn(Thing::new(at, 0, Kind::Lantern(id)));
            }
        }
        Order::Ride(mount) => tick.control(Some(mount)),
        Order::Watch(other) => tick.watch(Some(other)),
        Order::JoinTeam(team) => hero.team = team,
        Order::Delve(ticks) => {
            let dungeon = tick.open_space(Map::Dungeon(ticks));
            tick.detach();
            tick.control(None);
            tick.enter(dungeon);
        }
        Order::Give(_) | Order::Build(..) => {}
    }
}

impl Bot for Realm {
    fn play(view: &View<Self>, random: &mut Random) -> Keys {
        let stroll = view.me().map_or(0, EntityId::to_bits) ^ (view.tick() / 60) << 16;
        let press = random.chance(0.1).then(|| random.bits() as u32);
        Keys { walk: Random::new(stroll).direction() * 1.5, press }
    }

    fn command(view: &View<Self>, random: &mut Random) -> Option<Order> {
        let any = |random: &mut Random, ids: &[EntityId]| {
            ids.get(random.below(ids.len() as u32) as usize).copied()
        };
        let seen = || view.entities().map(|(id, _)| id).collect::<Vec<_>>();
        let heroes = view.entities().find_map(|(_, thing)| match &thing.kind {
            Kind::Bank(heroes) => Some(&heroes[..]),
            _ => None,
        });
        let is_mount = |&(_, thing): &(EntityId, &Thing)| thing.kind == Kind::Mount;
        Some(match random.below(200) {
            0..=11 => Order::Give(any(random, heroes?)?),
            12..=17 => Order::Stash,
            18 | 19 => Order::Teleport(random.point(-HALF_M..HALF_M)),
            20 | 21 => Order::Say(Audience::Everyone, 0),
            22 => Order::SayNear(0),
            23 => Order::Build(Kind::Chest, view.avatar()?.position()? + random.point(-9.0..9.0)),
            24 => Order::Saddle,
            25 => Order::Ride(view.entities().find(is_mount)?.0),
            26 if random.chance(0.3) => Order::Watch(any(random, &seen())?),
            27 if random.chance(0.5) => Order::Delve(random.below(100)),
            _ => return None,
        })
    }

    fn check(world: &World<Self>) -> Result<(), String> {
        let in_flight = world.effects().map(|it| if let Touch::Gift(n) = it { *n } else { 0 });
        let kept = world.kept_entities().map(|(_, thing)| thing.gold);
        let gold: u32 = world.entities().map(|it| it.1.gold).chain(kept).chain(in_flight).sum();
        let repeats = |hero: &Hero| {
            (1..hero.presses.len()).any(|n| hero.presses[..n].contains(&hero.presses[n]))
        };
        match gold {
            _ if world.entities().filter_map(|it| it.1.hero()).any(repeats) => {
                Err("a press counted twice".into())
            }
            GOLD => Ok(()),
            _ => Err(format!("there is {gold} gold of {GOLD}")),
        }
    }
}
