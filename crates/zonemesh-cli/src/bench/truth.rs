//! What a trace says is so, and how a view measures up to that.

use super::puppets::{Actor, Puppet, Puppets};
use super::trace::{Row, State};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use zonemesh::sim::World;
use zonemesh::{EntityId, View};

/// A player must hold all within the first of these, and nothing beyond the second.
const NEEDED_CM: i64 = 10_000;
const ALLOWED_CM: i64 = 15_000;
/// Staleness is reported for what is this near.
const NEAR_CM: i64 = 2_000;
const KEPT_STATES: usize = 64;

#[derive(Default)]
pub struct Tally {
    pub needed: u64,
    pub exact: u64,
    pub wrong: u64,
    /// For each view, how many ticks its stalest near entity is behind.
    pub near_staleness: Vec<f64>,
}

struct Life {
    state: State,
    born: u32,
    /// Earlier states, newest first, each with the tick that replaced it.
    earlier: VecDeque<(State, u32)>,
}

#[derive(Default)]
pub struct Truth {
    tick: u32,
    lives: FxHashMap<u32, Life>,
    ids: FxHashMap<EntityId, u32>,
}

fn puppet(actor: &Actor) -> Option<&Puppet> {
    if let Actor::Puppet(puppet) = actor { Some(puppet) } else { None }
}

impl Truth {
    pub fn is_alive(&self, life: u32) -> bool {
        self.lives.contains_key(&life)
    }

    pub fn advance(&mut self, tick: u32, rows: &[Row]) {
        self.tick = tick;
        for &Row { life, state, .. } in rows {
            if state.health == 0 {
                self.lives.remove(&life);
                continue;
            }
            let life = self.lives.entry(life).or_insert(Life {
                state,
                born: tick,
                earlier: VecDeque::new(),
            });
            life.earlier.push_front((std::mem::replace(&mut life.state, state), tick));
            life.earlier.truncate(KEPT_STATES);
        }
    }

    /// Learns which entity plays which life. Players aren't told, since the field is private.
    pub fn learn_ids(&mut self, world: &World<Puppets>) {
        self.ids.extend(world.entities().filter_map(|(id, actor)| Some((id, puppet(actor)?.life))));
    }

    /// Compares the view of the player who lives `life`. Only a view that claims to be `current`
    /// can be wrong; any other is just late.
    pub fn judge(&self, life: u32, view: &View<Puppets>, current: bool, tally: &mut Tally) {
        let Some(Life { state: eye, .. }) = self.lives.get(&life) else { return };
        let is_within = |state: &State, cm: i64| {
            i64::from(state.x_cm - eye.x_cm).pow(2) + i64::from(state.y_cm - eye.y_cm).pow(2)
                <= cm * cm
        };
        let held = view
            .entities()
            .filter_map(|(id, actor)| Some((*self.ids.get(&id)?, puppet(actor)?.state())));
        let held: FxHashMap<_, _> = held.collect();
        let is_true = |life: &u32, state: &State| {
            self.lives.get(life).is_some_and(|truth| truth.state == *state)
        };
        let wrong = held
            .iter()
            .filter(|(life, state)| !(is_true(life, state) && is_within(state, ALLOWED_CM)));
        tally.wrong += if current { wrong.count() as u64 } else { 0 };

        let mut stalest = 0;
        for (life, truth) in
            self.lives.iter().filter(|(_, truth)| is_within(&truth.state, NEEDED_CM))
        {
            let is_exact = held.get(life) == Some(&truth.state);
            (tally.needed, tally.exact) = (tally.needed + 1, tally.exact + u64::from(is_exact));
            if !is_exact && is_within(&truth.state, NEAR_CM) {
                let replaced =
                    truth.earlier.iter().find(|(state, _)| held.get(life) == Some(state));
                stalest =
                    stalest.max(self.tick + 1 - replaced.map_or(truth.born, |&(_, tick)| tick));
            }
        }
        tally.near_staleness.push(stalest.into());
    }
}
