//! The demo game: run, pick up coins, and dash into others to knock theirs out.
//!
//! It uses only zonemesh's public API. Invariant: in every tick, the coins that lie and the
//! coins that are carried add up to the setup's number; on a server, with those of players who are
//! away. So coins change hands by exchange, or by a spawn in the tick that gives them up, and never
//! travel in an effect.

mod bot;
mod chat;

pub use chat::{Line, Speech};

use crate::Playable;
use clap::value_parser;
use serde::{Deserialize, Serialize};
use zonemesh::Keep;
use zonemesh::prelude::*;

const RUN_M_S: f32 = 7.0;
const DASH_M_S: f32 = 18.0;
const DASH_TICKS: u8 = 5;
const RELOAD_TICKS: u8 = 24;
const STUN_TICKS: u8 = 12;
const BODY_M: f32 = 0.7;
const PICK_UP_M: f32 = 1.1;
const KNOCK_M: f32 = 1.7;
/// The most piles that one knock or one leaver scatters.
const MAX_PILES: u32 = 8;
/// A crowd that is called comes this close to the spot.
const CROWD_M: f32 = 45.0;

/// The rules.
pub struct Coins(Options);

/// The setup of a world.
#[derive(Clone, Replicated, Serialize, clap::Args)]
pub struct Options {
    /// The side of the world, in metres
    #[arg(long, value_name = "M", default_value_t = Self::default().size, value_parser = side)]
    pub size: f32,
    /// The coins in the world
    #[arg(long, value_name = "N", default_value_t = Self::default().coins, value_parser = value_parser!(u32).range(0..=100_000))]
    pub coins: u32,
    /// How many players fit [default: as many as the hosts take]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_players: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self { size: 48.0, coins: 60, max_players: None }
    }
}

fn side(text: &str) -> Result<f32, &'static str> {
    let side = text.parse().ok().filter(|side| (4.0..=40_000.0).contains(side));
    side.ok_or("give a length from 4 to 40000 metres")
}

/// A player, or a pile of coins.
#[derive(Clone, Replicated)]
pub struct Thing {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    #[zone(angle, bits = 8)]
    facing: f32,
    coins: u32,
    /// Metres a tick, from a knock. It dies away.
    #[zone(private, precision = 0.01)]
    slide: Vec2,
    runner: Option<Runner>,
}

#[derive(Clone, Default, Replicated)]
struct Runner {
    name: String,
    dash_ticks: u8,
    stun_ticks: u8,
    #[zone(private)]
    reload_ticks: u8,
    away: bool,
    /// The tick by which what it has said is paid for.
    #[zone(private)]
    talked_until: u64,
}

/// What a player does in a tick.
#[derive(Clone, Default, Replicated, Deserialize)]
pub struct Keys {
    #[zone(precision = 0.01)]
    x: f32,
    #[zone(precision = 0.01)]
    y: f32,
    #[zone(press)]
    dash: bool,
}

/// What one thing does to another.
#[derive(Clone, Replicated)]
pub enum Touch {
    /// Offered to a pile.
    PickUp,
    /// A dash has hit, from this direction.
    Knock(#[zone(angle, bits = 8)] f32),
}

impl Thing {
    fn pile(at: Vec2, coins: u32, slide: Vec2) -> Self {
        Self { at, facing: 0.0, coins, slide, runner: None }
    }

    fn set_away(&mut self, away: bool) {
        self.runner.iter_mut().for_each(|runner| runner.away = away);
    }
}

impl Game for Coins {
    const NAME: &'static str = "coins";
    const VERSION: &'static str = "1";
    const KEEP: Keep = Keep::OnServers;
    type Entity = Thing;
    type Input = Keys;
    type Effect = Touch;
    type Command = Speech;
    type Event = Line;
    type Setup = Options;

    fn new(options: &Options) -> Self {
        Self(options.clone())
    }

    fn max_players(&self) -> usize {
        self.0.max_players.map_or(usize::MAX, |most| most as usize)
    }

    fn populate(&self, area: &mut Area<Self>) {
        for _ in 0..self.0.coins {
            let at = area.random().point(BODY_M..self.0.size - BODY_M);
            area.spawn(Thing::pile(at, 1, Vec2::ZERO));
        }
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        let at = player.random().point(BODY_M..self.0.size - BODY_M);
        let runner = Runner { name: player.name().into(), ..Runner::default() };
        Ok(Thing { runner: Some(runner), ..Thing::pile(at, 0, Vec2::ZERO) })
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        if let Some(keys) = tick.input() {
            suffer_knocks(me, tick);
            run(me, keys, tick);
            me.runner.iter_mut().for_each(|runner| chat::speak(runner, tick));
        } else if me.slide == Vec2::ZERO {
            tick.sleep();
        }
        me.at = (me.at + me.slide).clamp(Vec2::splat(BODY_M), Vec2::splat(self.0.size - BODY_M));
        me.slide = if me.slide.length() > 0.08 { me.slide * 0.8 } else { Vec2::ZERO };
    }

    fn exchange(&self, me: &mut Thing, pile: &mut Thing, deal: &mut Deal<Self>) -> bool {
        me.coins += pile.coins;
        deal.despawn_other();
        // Coins that are still flying belong to nobody yet.
        pile.slide.length() < 0.3
    }

    fn dropped(&self, me: &mut Thing, _: &mut Area<Self>) {
        me.set_away(true);
    }

    fn returned(&self, me: &mut Thing, _: &mut Joining<Self>) {
        me.set_away(false);
    }

    fn left(&self, me: &Thing, area: &mut Area<Self>) {
        scatter(me.at, me.coins, area);
    }
}

fn suffer_knocks(me: &mut Thing, tick: &mut Tick<Coins>) {
    let Some(runner) = me.runner.as_mut().filter(|runner| runner.stun_ticks == 0) else { return };
    let Some((_, &Touch::Knock(from))) = tick.effects().next() else { return };
    (runner.stun_ticks, runner.dash_ticks) = (STUN_TICKS, 0);
    me.slide = Vec2::from_angle(from) * 0.7;
    let lost = me.coins.div_ceil(2);
    me.coins -= lost;
    scatter(me.at, lost, tick);
}

fn run(me: &mut Thing, keys: &Keys, tick: &mut Tick<Coins>) {
    let Some(runner) = &mut me.runner else { return };
    for timer in [&mut runner.dash_ticks, &mut runner.stun_ticks, &mut runner.reload_ticks] {
        *timer = timer.saturating_sub(1);
    }
    if runner.stun_ticks > 0 || runner.away {
        return;
    }
    let stick = Vec2::new(keys.x, keys.y).clamp_length_max(1.0);
    if runner.dash_ticks == 0 && stick != Vec2::ZERO {
        me.facing = stick.to_angle();
    }
    if keys.dash && runner.reload_ticks == 0 {
        (runner.dash_ticks, runner.reload_ticks) = (DASH_TICKS, RELOAD_TICKS);
    }
    let dashing = runner.dash_ticks > 0;
    me.at +=
        tick.dt() * if dashing { Vec2::from_angle(me.facing) * DASH_M_S } else { stick * RUN_M_S };

    for (id, other) in tick.near(KNOCK_M) {
        match other.runner {
            Some(_) if dashing => tick.send(id, Touch::Knock(me.facing)),
            None if other.at.distance(me.at) < PICK_UP_M => tick.exchange(id, Touch::PickUp),
            _ => {}
        }
    }
}

fn scatter(at: Vec2, coins: u32, area: &mut Area<Coins>) {
    let piles = coins.min(MAX_PILES);
    for pile in 0..piles {
        let slide = area.random().direction() * area.random().range(0.8..2.2);
        area.spawn(Thing::pile(at, coins / piles + u32::from(pile < coins % piles), slide));
    }
}

/// The files of the coin game's page.
#[derive(rust_embed::Embed)]
#[folder = "page"]
pub struct Files;

impl Playable for Coins {
    type Page = Files;
    const LARGE_WORLD: &[&str] = &["--size", "600", "--coins", "4000"];

    fn describe(thing: &Thing) -> impl Serialize {
        #[derive(Serialize)]
        struct Shown<'a> {
            kind: &'static str,
            x: f32,
            y: f32,
            coins: u32,
            #[serde(flatten)]
            runner: Option<ShownRunner<'a>>,
        }
        #[derive(Serialize)]
        struct ShownRunner<'a> {
            name: &'a str,
            facing: f32,
            dashing: bool,
            stunned: bool,
            away: bool,
        }
        let runner = thing.runner.as_ref().map(|runner| ShownRunner {
            name: &runner.name,
            facing: thing.facing,
            dashing: runner.dash_ticks > 0,
            stunned: runner.stun_ticks > 0,
            away: runner.away,
        });
        let kind = if runner.is_some() { "player" } else { "coin" };
        Shown { kind, x: thing.at.x, y: thing.at.y, coins: thing.coins, runner }
    }

    fn conserved(entities: &[serde_json::Value]) -> Option<u64> {
        entities.iter().map(|entity| entity["coins"].as_u64()).sum()
    }

    fn head_for(view: &View<Self>, spot: Vec2) -> Option<Keys> {
        let way = Some(spot - view.avatar()?.at).filter(|way| way.length() > CROWD_M)?;
        let Vec2 { x, y } = way.normalize_or_zero();
        Some(Keys { x, y, dash: true })
    }
}
