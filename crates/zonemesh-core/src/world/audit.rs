//! Runs each tick a second and a third time, to find two bugs that no type can rule out.
//!
//! The second run has rules that were built afresh, and must give the same world. The third has
//! the changes that the last tick's rounding took away put back; if a field then comes out
//! differently, it was building on itself, and its precision is too coarse for that.

use super::{EntityId, Game, News, Rules, Step, World};
use crate::codec::{Leaf, Visitor, fields_of};
use std::collections::BTreeMap;

/// A field is named when it has lost its change in this many ticks in a row.
const STREAK: u32 = 10;

/// A flaw in a game's rules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Finding {
    /// The same tick, run twice, came out differently.
    #[error(
        "tick {tick} came out differently when it was run again, in {}: take time and randomness \
         from the tick, and keep state only in entities",
        match .entity { Some(id) => format!("`{field}` of entity {id}"), None => field.clone() }
    )]
    NotDeterministic {
        /// The tick.
        tick: u64,
        /// The first entity that differs, if any does.
        entity: Option<EntityId>,
        /// The path of its first field that differs, or what else does.
        field: String,
    },
    /// A field keeps changing by less than half its precision, and so never changes.
    #[error(
        "changes to `{field}` keep rounding away, as in entity {entity} at tick {tick}: give it a finer precision, or none"
    )]
    RoundsAway {
        /// The tick at which it was noticed.
        tick: u64,
        /// An entity that it happened to.
        entity: EntityId,
        /// The field's path.
        field: String,
    },
}

/// For each entity, the fields whose change was lost: the value before rounding, and how many
/// ticks in a row that has happened to a field that builds on itself.
type Losses = BTreeMap<EntityId, BTreeMap<String, (f64, u32)>>;

#[derive(Default)]
pub(crate) struct Auditor {
    losses: Losses,
    pub findings: Vec<Finding>,
}

struct Rerun<G: Game> {
    world: World<G>,
    unrounded: BTreeMap<EntityId, G::Entity>,
}

impl<G: Game> Rerun<G> {
    fn of(mut world: World<G>, news: &[News<G::Entity>], max_players: usize) -> Self {
        let mut step = Step { unrounded: Some(Vec::new()), ..Step::default() };
        world.run(news.to_vec(), max_players, &mut step);
        world.apply(&mut step);
        Self { world, unrounded: step.unrounded.into_iter().flatten().collect() }
    }
}

impl Auditor {
    /// Takes a world that is about to run a tick, and the same world after it has.
    pub fn check<G: Game>(
        &mut self,
        before: &World<G>,
        news: &[News<G::Entity>],
        max_players: usize,
        after: &World<G>,
    ) {
        let mut again = before.clone();
        for rules in again.rules.iter_mut().flatten() {
            // Building may be slow, and a `new` that differs from call to call shows at once.
            let is_due = after.tick().0.is_power_of_two();
            if is_due && let Ok(fresh) = Rules::of(rules.setup.clone(), []) {
                *rules = fresh;
            }
        }
        let again = Rerun::of(again, news, max_players);
        let is_known =
            self.findings.iter().any(|finding| matches!(finding, Finding::NotDeterministic { .. }));
        if !is_known && again.world.digest() != after.digest() {
            self.findings.push(first_difference(after, &again.world));
        }

        let mut restored = before.clone();
        for (&id, fields) in &self.losses {
            let values = fields.iter().map(|(path, &(value, _))| (path.clone(), value)).collect();
            if let Some(slot) = restored.index.find_mut(&mut restored.grid, id) {
                Visitor::replace(&mut slot.state, values);
            }
        }
        let restored = (!self.losses.is_empty()).then(|| Rerun::of(restored, news, max_players));
        self.count_losses(before, &again, restored.as_ref());
    }

    fn count_losses<G: Game>(
        &mut self,
        before: &World<G>,
        again: &Rerun<G>,
        restored: Option<&Rerun<G>>,
    ) {
        let earlier = std::mem::take(&mut self.losses);
        for (&id, unrounded) in &again.unrounded {
            let Some(((_, old), (_, new))) = before.find(id).zip(again.world.find(id)) else {
                continue;
            };
            let (old, new) = (fields_of(&old.state), fields_of(&new.state));
            let other = restored
                .and_then(|rerun| rerun.unrounded.get(&id))
                .map(fields_of)
                .unwrap_or_default();
            for (field, leaf) in fields_of(unrounded) {
                let Leaf::Float(value) = leaf else { continue };
                let has_moved = axes(&field).any(|axis| old.get(&axis) != new.get(&axis));
                if has_moved || old.get(&field) == Some(&leaf) {
                    continue;
                }
                let builds_on_itself = other.get(&field).is_some_and(|other| *other != leaf);
                let streak = earlier
                    .get(&id)
                    .and_then(|fields| fields.get(&field))
                    .filter(|_| builds_on_itself);
                let streak = streak.map_or(0, |&(_, streak)| streak + 1);
                let is_known = |finding: &Finding| matches!(finding, Finding::RoundsAway { field: known, .. } if *known == field);
                if streak == STREAK && !self.findings.iter().any(is_known) {
                    self.findings.push(Finding::RoundsAway {
                        tick: again.world.tick().0,
                        entity: id,
                        field: field.clone(),
                    });
                }
                self.losses.entry(id).or_default().insert(field, (value, streak));
            }
        }
    }
}

/// A field, and the other axes of its vector. One axis loses a little whenever a thing moves
/// nearly along another, which is no flaw.
fn axes(field: &str) -> impl Iterator<Item = String> {
    const AXES: [&str; 3] = [".x", ".y", ".z"];
    let vector = AXES.iter().find_map(|axis| field.strip_suffix(axis));
    let others = vector.into_iter().flat_map(|vector| AXES.map(|axis| format!("{vector}{axis}")));
    others.chain([field.to_owned()])
}

fn first_difference<G: Game>(a: &World<G>, b: &World<G>) -> Finding {
    let differing = a.entities().find_map(|(id, ours)| {
        let (ours, theirs) = (
            fields_of(ours),
            b.find(id).map(|(_, slot)| fields_of(&slot.state)).unwrap_or_default(),
        );
        let field =
            ours.keys().chain(theirs.keys()).find(|&path| ours.get(path) != theirs.get(path))?;
        Some((Some(id), if field.is_empty() { "self".into() } else { field.clone() }))
    });
    let (entity, field) = differing.unwrap_or((None, "the effects, events or spawns".into()));
    Finding::NotDeterministic { tick: a.tick().0, entity, field }
}
