//! An owner's dealings with the other zones of its fleet.
//!
//! Each pair of zones has a [`Link`] that carries [`Letter`]s in order, and starts afresh when
//! either gets a new owner. Nothing here outlives the owner: what must is in the ledger's post.
//!
//! Invariants: a parcel, a receipt or a cut is told only once the tick that made it is confirmed;
//! and a letter is read only by a tick with a higher number than the one that wrote it.

mod ghosts;
mod halo;
mod letter;
mod link;
mod showing;
mod trail;

pub(crate) use letter::Memo;

use super::Lineage;
use crate::Time;
use crate::codec::{BitReader, Decoded};
use crate::planted::Bug;
use crate::save::Snapshot;
use crate::world::{
    Atlas, CellId, Crossing, EntityId, Epoch, Fate, Game, NodeId, Outcome, SeatOf, SpaceId, Step,
    TickNo, Tidings, Whereabouts, World, ZoneId, ticks_in,
};
use ghosts::Ghosts;
use halo::Halo;
use letter::Letter;
use link::Link;
use showing::Showing;
use std::collections::{BTreeMap, VecDeque};
use trail::Trail;

/// A set of zones is one word.
pub(crate) const MAX_ZONES: u16 = 128;
type Zones = u128;
/// Players in cells that are given away get this long to connect to the taker.
const NOTICE: std::time::Duration = crate::time::ms(600);

fn bit(zone: ZoneId) -> Zones {
    1_u128.unbounded_shl(zone.0.into())
}

/// What other zones may be told once a tick is confirmed.
#[derive(Clone, PartialEq)]
struct Standing {
    cut: u64,
    received: BTreeMap<ZoneId, u64>,
}

pub(crate) struct Border<G: Game> {
    links: BTreeMap<ZoneId, Link<G>>,
    halo: Halo,
    showing: Showing<G::Entity>,
    ghosts: Ghosts,
    trail: Trail,
    /// Oldest first, each with its tick; and the newest that is confirmed.
    unconfirmed: VecDeque<(TickNo, Standing)>,
    standing: Option<Standing>,
    /// The checkpoint for a cut, and the tick that must be confirmed before it counts.
    checkpoint: Option<(TickNo, u64, Snapshot<G>)>,
    /// The atlas before the last change, and until when the cells that it has moved stay.
    former: Option<(Atlas, TickNo)>,
    is_alone: bool,
    /// Until then, an avatar that can't be found may be in the store.
    pub knows_shelf: bool,
    /// For the next tick.
    pub tidings: Tidings<G::Entity>,

    /// For the hosting to take: datagrams for other zones, and what they have said;
    pub datagrams: Vec<(ZoneId, Vec<u8>)>,
    pub memos: Vec<(ZoneId, Memo)>,
    /// players who have arrived, who have left and in which tick, and whose avatars are to be fetched.
    pub arrived: Vec<NodeId>,
    pub leaving: Vec<(NodeId, TickNo)>,
    pub to_fetch: Vec<NodeId>,
    /// Counts since the start.
    pub sent_bytes: u64,
    pub seats_sent: u64,
}

impl<G: Game> Border<G> {
    pub fn new(world: &World<G>) -> Self {
        let (links, halo, showing, unconfirmed, tidings, datagrams, memos, arrived, to_fetch) =
            Default::default();
        let mut border = Self {
            links,
            halo,
            showing,
            ghosts: Ghosts::inherited(world),
            trail: Trail::inherited(world),
            unconfirmed,
            standing: None,
            checkpoint: None,
            former: None,
            is_alone: true,
            knows_shelf: world.post().is_some_and(|post| post.me != ZoneId::FIRST),
            tidings,
            datagrams,
            memos,
            arrived,
            to_fetch,
            sent_bytes: 0,
            seats_sent: 0,
            leaving: Vec::new(),
        };
        border.note_standing(world);
        border
    }

    /// Has the link to a zone be with the owner of this epoch, unless it is with a later one.
    pub fn connect(&mut self, zone: ZoneId, epoch: Epoch) {
        if self.links.get(&zone).is_none_or(|link| link.epoch < epoch) && zone.0 < MAX_ZONES {
            self.links.insert(zone, Link::new(epoch));
            self.showing.start_afresh(zone);
            self.ghosts.doubt_all_of(zone);
            self.trail.distrust(zone);
        }
    }

    /// Takes a datagram from a zone's owner.
    pub fn receive(&mut self, now: Time, (zone, epoch): (ZoneId, Epoch), bytes: &[u8]) {
        self.connect(zone, epoch);
        if let Some(link) = self.links.get_mut(&zone).filter(|link| link.epoch == epoch) {
            link.receive(now, bytes, |datagram| self.datagrams.push((zone, datagram.to_vec())));
        }
    }

    /// Tells a zone something with the next letter. It is lost if either has a new owner first.
    pub fn tell(&mut self, zone: ZoneId, memo: Memo) {
        if let Some(link) = self.links.get_mut(&zone).filter(|link| !link.is_lagging()) {
            link.draft.memos.push(memo);
        }
    }

    /// Whether a zone has asked for cells that this one has entities in.
    pub fn is_neighbour(&self, zone: ZoneId) -> bool {
        self.showing.audience & bit(zone) != 0
    }

    pub fn locate(&self, id: EntityId) -> Whereabouts {
        let known = self.ghosts.zone_of(id).map(Whereabouts::In).or_else(|| self.trail.get(id));
        match known {
            Some(Whereabouts::Gone) | None if !self.knows_shelf => Whereabouts::Unknown,
            None if self.is_alone => Whereabouts::Gone,
            known => known.unwrap_or(Whereabouts::Unknown),
        }
    }

    /// Whether other zones have had time to show what is around a player's eye.
    #[inline]
    pub fn can_show(&self, world: &World<G>, seat: &SeatOf<G>) -> bool {
        self.is_alone || self.halo.covers(world, seat)
    }

    /// Reads the letters that are due, and takes a checkpoint if one of them is past a cut.
    pub fn begin_tick(&mut self, world: &World<G>, lineage: &Lineage) -> Tidings<G::Entity> {
        let coming = world.tick().max(self.tidings.skip_to) + 1;
        let zones: Vec<_> = self.links.keys().copied().collect();
        for zone in zones {
            while let Some(bytes) =
                self.links.get_mut(&zone).and_then(|link| link.take_before(coming))
            {
                // Only a fleet's own servers write these.
                _ = self.read(world, zone, &mut BitReader::new(&bytes));
            }
        }
        self.ghosts.expire(world, &self.links, G::TICK_HZ.into());
        let mut tidings = std::mem::take(&mut self.tidings);
        if let Some((old, _)) =
            world.atlas().zip(tidings.atlas.as_ref()).filter(|(old, new)| new.version > old.version)
        {
            self.former.get_or_insert_with(|| (old.clone(), coming + ticks_in::<G>(NOTICE)));
        }
        tidings.sightings = self.ghosts.take_sightings(&self.links);
        if world.post().is_some_and(|post| tidings.cut > post.cut) {
            // Until the tick that notes the cut is safe, a successor might pass it by.
            self.checkpoint =
                Some((coming, tidings.cut, Snapshot::of(world, lineage, world.tick())));
        }
        tidings
    }

    fn read(&mut self, world: &World<G>, zone: ZoneId, bits: &mut BitReader) -> Decoded<()> {
        let (tick, letter): (TickNo, Letter) = bits.value()?;
        let Some(link) = self.links.get_mut(&zone) else { return Ok(()) };
        let tidings = &mut self.tidings;
        tidings.cut = tidings.cut.max(letter.cut);
        tidings.receipts.extend(letter.receipt.map(|number| (zone, number)));
        tidings.parcels.extend(letter.parcels.into_iter().map(|(no, parcel)| (zone, no, parcel)));
        if let Some(atlas) = letter.atlas {
            let newer = tidings.atlas.take().filter(|other| other.version > atlas.version);
            tidings.atlas = newer.or(Some(atlas));
        }
        if let Some(wants) = letter.wants {
            link.wants = Some(wants);
            self.showing.review();
        }
        for id in letter.sought {
            let has = world.runs(id) || world.index.shelf.contains_key(&id) || !self.knows_shelf;
            link.draft.answers.push((id, has || self.trail.has_sent(id)));
        }
        letter
            .answers
            .into_iter()
            .for_each(|answer| self.trail.on_answer(world.tick(), zone, answer));
        self.memos.extend(letter.memos.into_iter().map(|memo| (zone, memo)));
        showing::read(&mut link.mirror, bits, |id, news| {
            self.ghosts.note((zone, tick), (id, news), world, &mut self.trail);
        })
    }

    /// Applies the step, and sends off what has strayed. Returns the seats that have left.
    pub fn end_tick(
        &mut self,
        world: &mut World<G>,
        step: &mut Step<G::Entity>,
        outcome: &mut Outcome<G>,
        acked_event: &dyn Fn(NodeId) -> u64,
    ) -> Vec<(SeatOf<G>, ZoneId)> {
        self.arrived.append(&mut outcome.arrived);
        self.to_fetch.append(&mut outcome.to_fetch);
        if world.post().is_none_or(|post| post.others().next().is_none()) {
            world.apply(step);
            self.note_standing(world);
            return Vec::new();
        }
        let (tick, mut touched) = (world.tick(), Vec::with_capacity(step.changes.len()));
        for change in &step.changes {
            let slot = world.grid.at(change.cell, change.index);
            if !slot.note.ghost {
                touched.push(slot.id);
                if matches!(change.fate, Fate::Destroyed) {
                    self.trail.bury(slot.id, None, tick);
                }
            }
        }
        let born = step.arrivals.iter().filter(|(_, slot)| world.find(slot.id).is_none());
        touched.extend(born.map(|(_, slot)| slot.id));
        world.apply_step(step);
        let immigrants = std::mem::take(&mut outcome.immigrants);
        touched.extend(&immigrants);
        for &id in immigrants.iter().filter(|&&id| world.find(id).is_none()) {
            self.trail.bury(id, None, tick);
        }

        let atlas = world.atlas().map(|atlas| atlas.version);
        let me = world.post().map_or(ZoneId::FIRST, |post| post.me);
        self.former.take_if(|(_, until)| tick >= *until);
        let is_ready = |zone, space, cell| {
            let link = self.links.get(&zone).filter(|link| !link.is_lagging());
            let wants = link.and_then(|link| link.wants.as_ref());
            wants.is_some_and(|wants| Some(wants.atlas) == atlas && wants.has_cell(space, cell))
                && !self.has_just_moved(me, (space, cell), zone)
        };
        let crossing = Crossing { locate: &|id| self.locate(id), is_ready: &is_ready, acked_event };
        let departures = world.dispatch(outcome, &crossing);
        world.remember();

        self.ghosts.follow(world, &departures.entities);
        departures.entities.iter().for_each(|&(id, zone)| self.trail.note_sent(id, zone, tick));
        touched.extend(departures.entities.iter().map(|&(id, _)| id));
        self.showing.show(world, (touched, &immigrants), &self.trail, &mut self.links);
        self.halo.update(world, departures.outposts);
        self.trail.expire(tick, G::TICK_HZ.into());
        self.note_standing(world);
        self.seek(world);
        self.seats_sent += departures.seats.len() as u64;
        self.leaving.extend(departures.seats.iter().map(|(seat, _)| (seat.player, tick)));
        departures.seats
    }

    fn has_just_moved(&self, me: ZoneId, (space, cell): (SpaceId, CellId), to: ZoneId) -> bool {
        self.former.as_ref().is_some_and(|(atlas, _)| atlas.division(space, me).zone_of(cell) != to)
    }

    fn note_standing(&mut self, world: &World<G>) {
        let Some(post) = world.post() else { return };
        self.is_alone = post.others().next().is_none();
        let standing = Standing { cut: post.cut, received: post.received.clone() };
        let last = self.unconfirmed.back().map(|(_, last)| last).or(self.standing.as_ref());
        if last != Some(&standing) {
            self.unconfirmed.push_back((world.tick(), standing));
        }
    }

    /// Asks every zone about the addressees that nobody here knows of.
    fn seek(&mut self, world: &World<G>) {
        let Some(post) = world.post() else { return };
        let everyone = post.others().map(bit).fold(0, |all, one| all | one);
        for id in world.ledger.mail.iter().map(|mail| mail.addressee()) {
            let is_here = world.runs(id) || world.index.shelf.contains_key(&id);
            if !is_here && self.locate(id) == Whereabouts::Unknown {
                let asked = self.trail.ask(id, everyone, world.tick(), G::TICK_HZ.into());
                let links = self.links.iter_mut().filter(|(zone, _)| asked & bit(**zone) != 0);
                links
                    .filter(|(_, l)| !l.is_lagging())
                    .for_each(|(_, link)| link.draft.sought.push(id));
            }
        }
    }

    /// Sends each zone what there is to tell it.
    pub fn send(&mut self, now: Time, world: &World<G>, confirmed: TickNo) {
        while let Some((_, standing)) =
            self.unconfirmed.pop_front_if(|(tick, _)| *tick <= confirmed)
        {
            self.standing = Some(standing);
        }
        let Some(post) = world.post() else { return };
        let released = if Bug::SendParcelEarly.is_planted() { world.tick() } else { confirmed };
        for (&zone, link) in &mut self.links {
            if let Some(standing) = &self.standing {
                link.tell_standing(standing.cut, standing.received.get(&zone).copied(), post.me);
                link.tell_parcels(post, zone, released);
            }
            link.tell_layout(&self.halo, post);
            link.send(now, world.tick(), |datagram| {
                self.sent_bytes += datagram.len() as u64;
                self.datagrams.push((zone, datagram.to_vec()));
            });
        }
    }

    pub fn repair(&mut self, now: Time) {
        for (&zone, link) in &mut self.links {
            link.repair(now, |datagram| self.datagrams.push((zone, datagram.to_vec())));
        }
    }

    /// The checkpoint for a cut, and that cut's number, once it is safe to write.
    pub fn take_checkpoint(&mut self, confirmed: TickNo) -> Option<(u64, Snapshot<G>)> {
        let (_, cut, snapshot) = self.checkpoint.take_if(|(tick, ..)| *tick <= confirmed)?;
        Some((cut, snapshot))
    }
}
