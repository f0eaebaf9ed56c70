//! A trace as an ordinary game: each entity looks up its own row in `think`. Items sleep
//! between their rows, as in a game they would until somebody touched them.

use super::trace::{Kind, Row, State};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::f32::consts::TAU;
use std::sync::OnceLock;
use zonemesh::prelude::*;

/// The game's tick that plays the trace's first. The ticks before let the first players connect.
pub const FIRST_TICK: u64 = 3;

/// A process plays one trace. As a setup, it would be copied to every zone and standby.
static SCRIPT: OnceLock<Script> = OnceLock::new();

pub struct Puppets(&'static Script);

#[derive(Default)]
pub struct Script {
    /// For each tick of the trace, the new state of each life that changes.
    changes: Vec<FxHashMap<u32, State>>,
    /// For each tick, the lives that begin and aren't players.
    births: Vec<Vec<u32>>,
    /// For each life, the tick in which it begins.
    born: Vec<usize>,
    /// The life and tick of each row of an item.
    item_rows: BTreeSet<(u32, usize)>,
    /// From this tick of the trace on, players move this far in each, besides what their rows say.
    march: Option<(usize, Vec2)>,
}

impl Script {
    pub fn install(rows: &[Row], march: Option<(usize, Vec2)>) {
        let ticks = rows.last().map_or(0, |row| row.tick as usize + 1);
        let (changes, births) = (vec![FxHashMap::default(); ticks], vec![Vec::new(); ticks]);
        let mut script = Self { changes, births, march, ..Self::default() };
        for &Row { tick, life, state } in rows {
            script.changes[tick as usize].insert(life, state);
            script.item_rows.extend((state.kind == Kind::Item).then_some((life, tick as usize)));
            if life as usize == script.born.len() {
                script.born.push(tick as usize);
                script.births[tick as usize].extend((state.kind != Kind::Player).then_some(life));
            }
        }
        _ = SCRIPT.set(script);
    }
}

#[derive(Clone, Replicated)]
pub enum Actor {
    /// Spawns what the trace brings in.
    Director,
    Puppet(Puppet),
}

#[derive(Clone, Replicated)]
pub struct Puppet {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    #[zone(angle, bits = 8)]
    heading: f32,
    health: u8,
    kind: Kind,
    #[zone(private)]
    pub life: u32,
}

impl Puppet {
    fn new(life: u32, state: &State) -> Self {
        let metres = |cm: i32| (f64::from(cm) * 0.01) as f32;
        Self {
            at: Vec2::new(metres(state.x_cm), metres(state.y_cm)),
            heading: f32::from(state.heading) * (TAU / 256.0),
            health: state.health,
            kind: state.kind,
            life,
        }
    }

    pub fn state(&self) -> State {
        let centimetres = |metres: f32| (f64::from(metres) * 100.0).round() as i32;
        State {
            kind: self.kind,
            x_cm: centimetres(self.at.x),
            y_cm: centimetres(self.at.y),
            heading: (self.heading / TAU * 256.0).round() as u8,
            health: self.health,
        }
    }
}

fn trace_tick(area: &Area<Puppets>) -> usize {
    area.number().wrapping_sub(FIRST_TICK) as usize
}

impl Game for Puppets {
    const NAME: &'static str = "replay";
    type Entity = Actor;
    type Input = ();
    type Effect = ();
    type Command = ();
    type Event = ();
    type Setup = ();

    fn new(_: &()) -> Self {
        Self(SCRIPT.get_or_init(Script::default))
    }

    fn populate(&self, area: &mut Area<Self>) {
        area.spawn(Actor::Director);
    }

    /// A player brings its life's number. Under loss it may join some ticks late.
    fn join(&self, player: &mut Joining<Self>) -> Result<Actor, Refusal> {
        let life: u32 = player.brought().ok_or(Refusal::because("no life"))?;
        let so_far = &self.0.changes
            [self.0.born[life as usize]..self.0.changes.len().min(trace_tick(player) + 1)];
        let state = so_far.iter().rev().find_map(|changes| changes.get(&life));
        state
            .map(|state| Actor::Puppet(Puppet::new(life, state)))
            .ok_or(Refusal::because("not born"))
    }

    fn think(&self, me: &mut Actor, tick: &mut Tick<Self>) {
        let now = trace_tick(tick);
        let Some(changes) = self.0.changes.get(now) else { return };
        match me {
            Actor::Director => {
                // It thinks first. Reading the rows in order brings them into the cache.
                std::hint::black_box(changes.values().fold(0, |all, state| all ^ state.health));
                for life in &self.0.births[now] {
                    tick.spawn(Actor::Puppet(Puppet::new(*life, &changes[life])));
                }
            }
            Actor::Puppet(puppet) => {
                let life = puppet.life;
                match changes.get(&life) {
                    Some(state) if state.health > 0 => *puppet = Puppet::new(life, state),
                    // A player goes by leaving.
                    Some(state) if state.kind != Kind::Player => return tick.despawn(),
                    _ => {}
                }
                if let Some((from, step)) =
                    self.0.march.filter(|it| puppet.kind == Kind::Player && now > it.0)
                {
                    puppet.at +=
                        step * if changes.contains_key(&life) { (now - from) as f32 } else { 1.0 };
                }
                if puppet.kind == Kind::Item {
                    match self.0.item_rows.range((life, now + 1)..=(life, usize::MAX)).next() {
                        Some(&(_, next)) => tick.sleep_for((next - now) as u64),
                        None => tick.sleep(),
                    }
                }
            }
        }
    }
}
