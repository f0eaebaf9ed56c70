//! A game in which any slip of the protocol shows: tokens are conserved, whether they are held,
//! lying or in flight, and a press that is read twice leaves a mark.

use zonemesh::stream::View;
use zonemesh::world::{Area, Audience, Deal, Joining, Random, Refusal, Tick};
use zonemesh::{Game, Replicated, Vec2};
use zonemesh_sim::{Bot, World};

pub const TOKENS: u32 = 40;

pub struct Tokens(Rules);

#[derive(Clone, Default, Replicated)]
pub struct Rules {
    pub max_players: Option<usize>,
    /// Piles panic in `think` from this tick on.
    pub panic_from: Option<u64>,
    /// Flags that stand far away, each in a cell of its own.
    pub landmarks: u32,
}

#[derive(Clone, Replicated)]
pub struct Thing {
    #[zone(position, precision = 0.01)]
    pub at: Vec2,
    #[zone(private)]
    pub tokens: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Replicated)]
pub enum Kind {
    Pile,
    Avatar(Avatar),
    /// Something that a player made.
    Flag,
    /// Left by the leave hook, with the name of the avatar that it read.
    Grave(String),
}

#[derive(Clone, Debug, Default, PartialEq, Replicated)]
pub struct Avatar {
    pub name: String,
    pub presses: Vec<u32>,
    pub drops: u32,
    pub returns: u32,
    /// The presses of the avatar that it had in a world that lost a merge.
    pub lost_presses: Option<usize>,
}

#[derive(Clone, Default, Replicated)]
pub struct Keys {
    #[zone(precision = 0.1)]
    pub walk: Vec2,
    /// A number that no other press has.
    #[zone(press)]
    pub press: Option<u32>,
    #[zone(press)]
    pub plant: bool,
}

#[derive(Clone, Replicated)]
pub enum Touch {
    Gift(u32),
    Scoop,
}

impl Thing {
    pub fn avatar(&self) -> Option<&Avatar> {
        if let Kind::Avatar(avatar) = &self.kind { Some(avatar) } else { None }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Avatar)) {
        if let Kind::Avatar(avatar) = &mut self.kind {
            change(avatar);
        }
    }
}

impl Game for Tokens {
    const NAME: &'static str = "tokens";
    type Entity = Thing;
    type Input = Keys;
    type Effect = Touch;
    /// Each is a number, which comes back to everyone as an event.
    type Command = u32;
    type Event = u32;
    type Setup = Rules;

    fn new(rules: &Rules) -> Self {
        Self(rules.clone())
    }

    fn view_radius(&self) -> f32 {
        20.0
    }

    fn max_players(&self) -> usize {
        self.0.max_players.unwrap_or(usize::MAX)
    }

    fn populate(&self, area: &mut Area<Self>) {
        for _ in 0..TOKENS / 4 {
            let at = area.secret_random().point(-20.0..20.0);
            area.spawn(Thing { at, tokens: 4, kind: Kind::Pile });
        }
        for n in 0..self.0.landmarks {
            let at = Vec2::new((n % 50) as f32, (n / 50) as f32) * 10.0 + 1000.0;
            area.spawn(Thing { at, tokens: 0, kind: Kind::Flag });
        }
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        let kind = Kind::Avatar(Avatar { name: player.name().into(), ..Avatar::default() });
        Ok(Thing { at: player.random().point(-5.0..5.0), tokens: 0, kind })
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        for (_, touch) in tick.effects().chain(tick.returned()) {
            me.tokens += if let Touch::Gift(count) = touch { *count } else { 0 };
        }
        let broken = self.0.panic_from.is_some_and(|from| tick.number() >= from);
        assert!(!(broken && me.kind == Kind::Pile), "a pile fell over");
        let Some(keys) = tick.input() else { return };
        me.at = (me.at + keys.walk).clamp(Vec2::splat(-20.0), Vec2::splat(20.0));
        me.edit(|avatar| avatar.presses.extend(keys.press));
        tick.commands().for_each(|&number| tick.emit(Audience::Everyone, number));
        if keys.plant {
            tick.spawn(Thing { at: me.at, tokens: 0, kind: Kind::Flag });
        }
        let pick = tick.random().below(8) as usize;
        match tick.near(10.0).nth(pick) {
            Some((pile, Thing { kind: Kind::Pile, .. })) => tick.exchange(pile, Touch::Scoop),
            Some((other, _)) if me.tokens > 0 => {
                me.tokens -= 1;
                tick.send(other, Touch::Gift(1));
            }
            _ => {}
        }
    }

    fn exchange(&self, me: &mut Thing, pile: &mut Thing, _: &mut Deal<Self>) -> bool {
        me.tokens += 1;
        pile.tokens.checked_sub(1).inspect(|&left| pile.tokens = left).is_some()
    }

    fn dropped(&self, me: &mut Thing, _: &mut Area<Self>) {
        me.edit(|avatar| avatar.drops += 1);
    }

    fn returned(&self, me: &mut Thing, player: &mut Joining<Self>) {
        let lost = player.lost_avatar().and_then(Thing::avatar).map(|lost| lost.presses.len());
        me.edit(|avatar| (avatar.returns, avatar.lost_presses) = (avatar.returns + 1, lost));
    }

    fn left(&self, me: &Thing, area: &mut Area<Self>) {
        let name = me.avatar().map(|avatar| avatar.name.clone()).unwrap_or_default();
        area.spawn(Thing { kind: Kind::Grave(name), ..*me });
    }

    fn undelivered(&self, touch: &Touch, area: &mut Area<Self>) {
        if let Touch::Gift(tokens) = *touch {
            area.spawn(Thing { at: Vec2::ZERO, tokens, kind: Kind::Pile });
        }
    }
}

impl Bot for Tokens {
    fn play(_: &View<Self>, random: &mut Random) -> Keys {
        let press = random.chance(0.1).then(|| random.bits() as u32);
        Keys { walk: random.direction(), press, plant: false }
    }

    fn command(_: &View<Self>, random: &mut Random) -> Option<u32> {
        random.chance(0.05).then_some(0)
    }

    fn check(world: &World<Self>) -> Result<(), String> {
        let in_flight =
            world.effects().map(|touch| if let Touch::Gift(n) = touch { *n } else { 0 });
        let tokens: u32 = world.entities().map(|(_, thing)| thing.tokens).chain(in_flight).sum();
        if tokens != TOKENS {
            return Err(format!("there are {tokens} tokens"));
        }
        let repeats = |avatar: &Avatar| {
            avatar.presses.split_last().is_some_and(|(last, rest)| rest.contains(last))
        };
        match world
            .entities()
            .filter_map(|(_, thing)| thing.avatar())
            .find(|avatar| repeats(avatar))
        {
            Some(avatar) => Err(format!("a press of {} counted twice", avatar.name)),
            None => Ok(()),
        }
    }
}
