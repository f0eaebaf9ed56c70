//! A player's prediction: the real tick, run on a small world that is made from its view.
//!
//! Only the player's own entities are awake in it. Their effects on others and their events go
//! nowhere, so a turn can be run any number of times.

use super::ledger::{Attachment, Space};
use super::{
    Audience, Charter, EntityId, Epoch, Game, Note, Realm, Rules, Seat, Slot, SpaceId, Step,
    TickNo, TurnOf, World, ZoneId,
};
use crate::Replicated;
use crate::codec::Motion;
use std::collections::BTreeSet;
use std::sync::Arc;

/// The entities that go with a player's avatar.
#[derive(Clone, Default, PartialEq, Replicated)]
pub(crate) struct Retinue {
    pub controls: Option<EntityId>,
    /// The attachments of the avatar and of what it controls, to a parent or from a child.
    attachments: Vec<(EntityId, Attachment)>,
}

impl Retinue {
    const MAX_ATTACHMENTS: usize = 32;

    #[inline]
    pub fn of<G: Game>(world: &World<G>, seat: &Seat<G::Input, G::Command>) -> Self {
        let is_own = |id| seat.steers(id);
        let is_seen = |id| {
            is_own(id) || world.index.specials.get(id).is_none_or(|e| e.special.visibility.near)
        };
        let all = world.ledger.attachments.iter().map(|(&child, &attachment)| (child, attachment));
        let own = all.filter(|&(child, a)| {
            (is_own(child) || is_own(a.parent)) && is_seen(child) && is_seen(a.parent)
        });
        Self { controls: seat.controls, attachments: own.take(Self::MAX_ATTACHMENTS).collect() }
    }
}

pub(crate) struct Rehearsal<G: Game> {
    world: World<G>,
    /// The entities that are predicted.
    pub cast: BTreeSet<EntityId>,
    /// What the player's entities have spawned, each with the number of the turn that did.
    pub births: Vec<(u64, EntityId)>,
    /// The entities that have fallen asleep, each with the number of that turn.
    pub naps: Vec<(u64, EntityId)>,
    /// The entities that jumped in the last turn.
    pub jumped: BTreeSet<EntityId>,
}

impl<G: Game> Clone for Rehearsal<G> {
    fn clone(&self) -> Self {
        let Self { world, cast, births, naps, jumped } = self;
        Self {
            world: world.clone(),
            cast: cast.clone(),
            births: births.clone(),
            naps: naps.clone(),
            jumped: jumped.clone(),
        }
    }
}

impl<G: Game> Rehearsal<G> {
    /// `offspring` are entities that the player spawned earlier.
    pub fn new<'a>(
        (space, rules, seed, tick): (SpaceId, Arc<Rules<G>>, u64, TickNo),
        entities: impl Iterator<Item = (EntityId, &'a G::Entity)>,
        (me, retinue, offspring): (EntityId, &Retinue, impl Iterator<Item = EntityId>),
    ) -> Self {
        let steered = [Some(me), retinue.controls];
        let is_steered = |id| steered.contains(&Some(id));
        // One that rides on something which the player doesn't steer can't be foreseen.
        let is_carried =
            |id| retinue.attachments.iter().any(|&(child, a)| child == id && !is_steered(a.parent));
        let mut cast: BTreeSet<_> =
            steered.into_iter().flatten().filter(|&id| !is_carried(id)).chain(offspring).collect();
        let led: Vec<_> =
            retinue.attachments.iter().filter(|(_, a)| cast.contains(&a.parent)).copied().collect();
        cast.extend(led.iter().map(|&(child, _)| child));

        let mut world = World::empty(Charter { seed, secret: [0; 32] });
        // The first space keeps its place, though nothing is known of it.
        let place = u16::from(space != SpaceId::FIRST);
        let own = Space { id: space, setup: rules.key, closing: false, home: ZoneId::FIRST };
        (world.ledger.spaces, world.rules) = (vec![None; place.into()], vec![None; place.into()]);
        world.ledger.spaces.push(Some(own));
        world.rules.push(Some(rules.clone()));
        let mut arrivals: Vec<_> = entities
            .map(|(id, state)| {
                let slot = Slot {
                    id,
                    state: state.clone(),
                    motion: Motion::default(),
                    note: Note::default(),
                };
                (rules.geometry.cell_of(Realm::new(place, false), state), slot)
            })
            .collect();
        arrivals.sort_unstable_by_key(|(cell, slot)| (*cell, slot.id));
        for (cell, slot) in &mut arrivals {
            slot.note.asleep = !cast.contains(&slot.id);
            slot.note.seat = is_steered(slot.id).then_some(super::SeatNo(0));
            world.index.homes.insert(slot.id, *cell);
        }
        world.grid.open(&arrivals);
        world.grid.admit(&mut arrivals);
        world.ledger.seats.push(Some(Seat {
            avatar: me,
            controls: retinue.controls,
            ..Seat::blank()
        }));
        world.ledger.attachments.extend(led);
        (world.ledger.tick, world.ledger.next_id, world.is_rehearsal) =
            (tick, EntityId::first(Epoch(0)), true);
        Self { world, cast, births: Vec::new(), naps: Vec::new(), jumped: BTreeSet::new() }
    }

    /// Keeps one of the cast from thinking until an effect reaches it.
    pub fn lull(&mut self, id: EntityId) {
        self.world.memory.nap(id, Some(TickNo(u64::MAX)));
        self.world.edit_note(id, |note| note.asleep = true);
    }

    pub fn play(&mut self, number: u64, turn: &TurnOf<G>) {
        let (ledger, mut step) = (&mut self.world.ledger, Step::default());
        ledger.next_id = EntityId::provisional(number);
        ledger.mail.retain(|mail| self.cast.contains(&mail.addressee()));
        ledger.seats.iter_mut().flatten().for_each(|seat| seat.turn.clone_from(turn));
        self.world.run(Vec::new(), 1, &mut step);
        let unmoving = step.arrivals.iter().filter(|(_, slot)| slot.motion.is_rest());
        self.jumped = unmoving.map(|(_, slot)| slot.id).collect();
        self.world.apply(&mut step);
        let naps = self.world.ledger.naps.iter().filter(|(_, until)| until.is_some());
        self.naps.extend(naps.map(|&(id, _)| (number, id)));
        for &id in self.world.seats().flat_map(|seat| &seat.births) {
            if !self.is_hidden(id) {
                self.births.push((number, id));
                self.cast.insert(id);
            }
        }
    }

    /// Whether the owner would keep an entity from this player.
    fn is_hidden(&self, id: EntityId) -> bool {
        let Some(((rules, seat), entity)) =
            self.world.all_rules().next().zip(self.world.seats().next()).zip(self.entity(id))
        else {
            return false;
        };
        let visibility = rules.visibility(entity);
        let is_shown = match visibility.shown_to {
            Audience::Group(group) => {
                self.entity(seat.avatar).is_some_and(|me| rules.groups(me).contains(&group))
            }
            audience => [Audience::Everyone, Audience::Player(seat.avatar)].contains(&audience),
        };
        !visibility.near && !is_shown
    }

    pub fn entity(&self, id: EntityId) -> Option<&G::Entity> {
        self.world.find(id).map(|(_, slot)| &slot.state)
    }
}
