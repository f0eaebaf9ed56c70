//! A player's own lane: entities that it may see, or see more of, where others may not.
//!
//! Each is a track: the owner keeps the copy that the player has, and sends the difference. A
//! difference that is too large for one frame goes in slices, and the rest of the view moves on.

use super::{Allowance, Departure, Window};
use crate::Replicated;
use crate::codec::{BitReader, BitWriter, Decoded, Format, Lens, Malformed};
use crate::world::{Audience, CellId, EntityId, Game, Note, Seat, Slot, TickNo, World};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// A larger difference is sliced.
const MAX_INLINE_BYTES: usize = 800;
/// More than the largest entity and the largest change to one.
const MAX_SLICED_BYTES: usize = 16 << 20;
/// On a slow link, a track is sent at least once in this many ticks.
const MAX_WAIT_TICKS: u64 = 10;

struct Track<E> {
    id: EntityId,
    sent: E,
    lens: Lens,
    as_of: TickNo,
    /// What is left to send of the last difference, and whether that is the whole entity.
    unsent: Option<(std::vec::IntoIter<u8>, bool)>,
}

struct Want<'a, E> {
    slot: &'a Slot<E, Note>,
    /// Without the pose, if the player has that from a live cell.
    lens: Lens,
    /// The last tick in which it may have changed.
    changed: TickNo,
    /// The player can't do without it, whatever the budget.
    vital: bool,
    /// Its changes don't wait for spare bytes.
    important: bool,
}

/// The owner's side.
pub(crate) struct OwnLane<E> {
    /// In order of id.
    tracks: SmallVec<[Track<E>; 1]>,
}

impl<E> Default for OwnLane<E> {
    fn default() -> Self {
        Self { tracks: SmallVec::new() }
    }
}

/// What a player is to be sent, given what it has from its window.
struct Needs<'a, G: Game> {
    world: &'a World<G>,
    seat: &'a Seat<G::Input, G::Command>,
    window: &'a Window,
    groups: Vec<u32>,
}

impl<'a, G: Game> Needs<'a, G> {
    #[inline]
    fn want(
        &self,
        (cell, slot): (CellId, &'a Slot<G::Entity, Note>),
        vital: bool,
    ) -> Option<Want<'a, G::Entity>> {
        let special = self.world.index.specials.get(slot.id);
        let confided = special.is_some_and(|entry| match entry.special.visibility.private_to {
            Audience::Group(group) => self.groups.contains(&group),
            audience => {
                [Audience::Everyone, Audience::Player(self.seat.avatar)].contains(&audience)
            }
        });
        let is_own = slot.id == self.seat.avatar || Some(slot.id) == self.seat.controls;
        let lens = Lens {
            private: G::Entity::HAS_PRIVATE && (is_own || confided),
            pose: !self.window.is_live(cell),
        };
        let changed = special.map_or(self.world.tick(), |entry| entry.changed);
        let important = vital || special.is_some_and(|entry| entry.special.visibility.important);
        (lens.private || lens.pose).then_some(Want { slot, lens, changed, vital, important })
    }

    fn all(&self, space: u16) -> Vec<Want<'a, G::Entity>> {
        let (world, specials) = (self.world, &self.world.index.specials);
        let vital =
            [Some(self.seat.avatar), self.seat.controls, self.seat.watches].into_iter().flatten();
        let audiences = [Audience::Everyone, Audience::Player(self.seat.avatar)].into_iter();
        let audiences = audiences.chain(self.groups.iter().copied().map(Audience::Group));
        let shown = audiences
            .flat_map(|audience| specials.shown_to(audience))
            .filter_map(|id| world.find(id));
        let shown = shown.filter(|(cell, slot)| {
            cell.realm().space() == space || slot.state.position().is_none()
        });
        let near = self
            .window
            .spans()
            .iter()
            .flat_map(|span| specials.near(span))
            .filter_map(|id| world.find(id));

        let mut wants: Vec<_> = vital.filter_map(|id| self.want(world.find(id)?, true)).collect();
        wants.extend(shown.chain(near).filter_map(|found| self.want(found, false)));
        wants.sort_by_key(|want| want.slot.id);
        wants.dedup_by_key(|want| want.slot.id);
        wants
    }
}

impl<E: Replicated> OwnLane<E> {
    pub fn has(&self, id: EntityId) -> bool {
        self.tracks.binary_search_by_key(&id, |track| track.id).is_ok()
    }

    /// Writes the lane. Returns whether every track is current.
    #[inline]
    pub fn write<G: Game<Entity = E>>(
        &mut self,
        (world, seat, window): (&World<G>, &Seat<G::Input, G::Command>, &Window),
        (avatar, space): ((CellId, &Slot<E, Note>), u16),
        allowance: &mut Allowance,
        out: &mut BitWriter,
    ) -> bool {
        let mut needs = Needs { world, seat, window, groups: Vec::new() };
        let mut writer =
            Writer { out, allowance, tick: world.tick(), last_id: EntityId::NONE, current: true };
        if world.index.specials.is_empty() && seat.controls.is_none() && seat.watches.is_none() {
            self.update(needs.want(avatar, true).as_slice(), world, &mut writer);
        } else {
            needs.groups.extend(
                world
                    .space(avatar.0.realm().space())
                    .into_iter()
                    .flat_map(|(_, rules)| rules.groups(&avatar.1.state)),
            );
            self.update(&needs.all(space), world, &mut writer);
        }
        writer.out.flag(false);
        writer.current
    }

    #[inline]
    fn update<G: Game<Entity = E>>(
        &mut self,
        wants: &[Want<E>],
        world: &World<G>,
        writer: &mut Writer,
    ) {
        if self.tracks.iter().map(|track| track.id).eq(wants.iter().map(|want| want.slot.id)) {
            return self
                .tracks
                .iter_mut()
                .zip(wants)
                .for_each(|(track, want)| writer.refresh(track, want));
        }
        let mut old = std::mem::take(&mut self.tracks).into_iter().peekable();
        for want in wants.iter().map(Some).chain([None]) {
            while let Some(track) =
                old.next_if(|track| want.is_none_or(|want| track.id < want.slot.id))
            {
                writer.begin(track.id, true);
                writer.out.flag(world.find(track.id).is_none());
            }
            let Some(want) = want else { break };
            match old.next_if(|track| track.id == want.slot.id) {
                Some(mut track) => {
                    writer.refresh(&mut track, want);
                    self.tracks.push(track);
                }
                None => self.tracks.push(writer.open(want)),
            }
        }
    }
}

struct Writer<'a> {
    out: &'a mut BitWriter,
    allowance: &'a mut Allowance,
    tick: TickNo,
    last_id: EntityId,
    current: bool,
}

impl Writer<'_> {
    fn begin(&mut self, id: EntityId, is_drop: bool) {
        self.out.flag(true);
        id.write_after(std::mem::replace(&mut self.last_id, id), self.out);
        self.out.flag(is_drop);
    }

    fn open<E: Replicated>(&mut self, want: &Want<E>) -> Track<E> {
        let Want { slot, lens, .. } = *want;
        let mut track =
            Track { id: slot.id, sent: slot.state.clone(), lens, as_of: self.tick, unsent: None };
        self.send(&mut track, want, true);
        track
    }

    #[inline]
    fn refresh<E: Replicated>(&mut self, track: &mut Track<E>, want: &Want<E>) {
        if track.unsent.is_some() {
            self.send_slice(track, want);
            self.current &= want.changed <= track.as_of && want.lens == track.lens;
        } else if track.lens != want.lens {
            *track = self.open(want);
        } else if want.changed <= track.as_of || want.slot.state.same(&track.sent, want.lens) {
            track.as_of = self.tick;
        } else if want.important
            || self.allowance.has_spare()
            || self.tick - track.as_of >= MAX_WAIT_TICKS
        {
            self.send(track, want, false);
            (track.sent, track.as_of) = (want.slot.state.clone(), self.tick);
        } else {
            self.current = false;
        }
    }

    fn send<E: Replicated>(&mut self, track: &mut Track<E>, want: &Want<E>, whole: bool) {
        let mut bits = BitWriter::default();
        match whole {
            true => want.slot.state.write(Format::Exact, want.lens, &mut bits),
            false => want.slot.state.write_change(&track.sent, Format::Exact, want.lens, &mut bits),
        }
        if want.vital || bits.len() <= MAX_INLINE_BYTES * 8 {
            self.head(track, want, whole, false);
            self.out.append(&bits);
            self.allowance.spend(bits.len() as isize / 8 + 2);
        } else {
            track.unsent = Some((bits.to_bytes().into_iter(), whole));
            self.send_slice(track, want);
        }
    }

    fn head<E>(&mut self, track: &Track<E>, want: &Want<E>, whole: bool, sliced: bool) {
        self.begin(track.id, false);
        self.out.value(&[
            track.lens.private,
            track.lens.pose,
            whole,
            sliced,
            !want.slot.motion.is_rest(),
        ]);
    }

    fn send_slice<E>(&mut self, track: &mut Track<E>, want: &Want<E>) {
        let Some((mut unsent, whole)) = track.unsent.take() else { return };
        let slice: Vec<u8> = unsent.by_ref().take(self.allowance.bulk).collect();
        let is_last = unsent.len() == 0;
        self.allowance.bulk -= slice.len();
        // An empty slice opens a track, so that the player keeps the copy that it has meanwhile.
        if !slice.is_empty() || track.as_of == self.tick {
            self.head(track, want, whole, true);
            self.out.value(&(slice, is_last));
        }
        track.unsent = (!is_last).then_some((unsent, whole));
        self.current &= is_last;
    }
}

/// What a player has of one track.
pub(super) struct Held<E> {
    pub copy: Option<(E, Lens)>,
    pub as_of: TickNo,
    pub moving: bool,
    slices: Vec<u8>,
}

/// Reads what [`OwnLane::write`] wrote.
pub(super) fn read_tracks<E: Replicated>(
    tracks: &mut BTreeMap<EntityId, Held<E>>,
    tick: TickNo,
    bits: &mut BitReader,
    mut on_drop: impl FnMut(EntityId, Departure),
) -> Decoded<()> {
    let mut id = EntityId::NONE;
    while bits.flag()? {
        id = EntityId::read_after(id, bits)?;
        if bits.flag()? {
            tracks.remove(&id);
            on_drop(id, if bits.flag()? { Departure::Destroyed } else { Departure::OutOfView });
            continue;
        }
        let [private, pose, whole, sliced, moving] = bits.value()?;
        let lens = Lens { private, pose };
        let held = tracks.entry(id).or_insert(Held {
            copy: None,
            as_of: tick,
            moving,
            slices: Vec::new(),
        });
        let mut read = |bits: &mut BitReader| match &mut held.copy {
            Some((state, _)) if !whole => state.read_change(Format::Exact, lens, bits),
            copy => E::read(Format::Exact, lens, bits).map(|state| *copy = Some((state, lens))),
        };
        if sliced {
            let (slice, is_last): (Vec<u8>, bool) = bits.value()?;
            held.slices.extend(slice);
            match held.slices.len() {
                MAX_SLICED_BYTES.. => return Err(Malformed),
                _ if is_last => read(&mut BitReader::new(&std::mem::take(&mut held.slices)))?,
                _ => continue,
            }
        } else {
            read(bits)?;
        }
        (held.as_of, held.moving) = (tick, moving);
    }
    Ok(())
}
