//! Turns the parts of a save into one world, with this build's types.

use super::format::{self, Contents, Head, Part};
use super::seal::{SaveError, UNREADABLE, unseal};
use super::{Save, SavedAvatar, SavedEffect};
use crate::Replicated;
use crate::codec::{BitReader, Blob, Layout, Value, from_bytes};
use crate::world::{
    Attachment, Being, Charter, Company, CompanyOf, EntityId, Epoch, Fault, Fetched, Game, Kept,
    Mail, NodeId, Old, OldKind, Profile, Remains, Rules, Seat, SeatOf, SpaceId, TickNo, World,
    ZoneId, run_hook,
};
use crate::zone::Lineage;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

type Opened<T> = Result<T, SaveError>;

/// A world from a save, ready to be run.
pub struct Restored<G: Game> {
    pub(crate) remains: Remains<G>,
    pub(crate) lineage: Lineage,
}

/// Reads the game's values in one part.
struct Reader<G> {
    saved: Head,
    ours: Head,
    is_current: bool,
    game: PhantomData<G>,
}

/// The numbers in a version, such as 1, 10 and 2 in "v1.10-rc2".
fn numbers(version: &str) -> Vec<u128> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|run| run.parse().ok()).collect()
}

fn open<G: Game, T: DeserializeOwned>(bytes: &[u8]) -> Opened<(Reader<G>, T)> {
    let (Part { head: saved, body }, ours) = (unseal(bytes)?, Head::of::<G>());
    if saved.game != G::NAME {
        return Err(SaveError::OtherGame { theirs: saved.game, ours: G::NAME });
    }
    // What follows a hyphen, such as a release candidate or a commit, has no order.
    let release = |version: &str| numbers(version.split(['-', '+']).next().unwrap_or_default());
    if release(&saved.version) > release(G::VERSION) && !release(G::VERSION).is_empty() {
        return Err(SaveError::NewerGame { theirs: saved.version, ours: G::VERSION });
    }
    let is_current = (&saved.version, &saved.entity, &saved.effect, &saved.setup)
        == (&ours.version, &ours.entity, &ours.effect, &ours.setup);
    Ok((Reader { saved, ours, is_current, game: PhantomData }, body))
}

impl<G: Game> Reader<G> {
    fn value<T: Replicated>(&self, kind: OldKind, bytes: &[u8]) -> Opened<T> {
        if self.is_current {
            return from_bytes(bytes).map_err(|_| UNREADABLE);
        }
        let (name, layout): (_, fn(&Head) -> &Layout) = match kind {
            OldKind::Entity => ("an entity", |head| &head.entity),
            OldKind::Effect => ("an effect", |head| &head.effect),
            OldKind::Setup => ("a setup", |head| &head.setup),
        };
        let value = Value::read(layout(&self.saved), &mut BitReader::new(bytes));
        let version = &self.saved.version;
        let mut old = Old { version, kind, value: value.map_err(|_| UNREADABLE)? };
        run_hook(|| G::migrate(&mut old)).map_err(|message| {
            SaveError::Fault(Fault { hook: "migrate", entity: None, tick: 0, message })
        })?;
        let misfit = |misfit| SaveError::Misfit { kind: name, version: version.clone(), misfit };
        old.value.fit(layout(&self.ours)).map_err(misfit)
    }

    fn mail(
        &self,
        format::Effect { from, to, returning, effect }: format::Effect,
    ) -> Opened<Mail<G::Effect>> {
        Ok(Mail { from, to, returning, effect: self.value(OldKind::Effect, &effect)? })
    }

    fn company(&self, saved: format::Company) -> Opened<CompanyOf<G>> {
        let being = |format::Entity { id, space, sleeps_until, state }| {
            let state = self.value(OldKind::Entity, &state)?;
            Ok(Being { id, space: SpaceId(space), sleeps_until, state })
        };
        let attachment = |(child, parent, at): (_, _, [f32; 3])| {
            (child, Attachment { parent, offset: at.into() })
        };
        Ok(Company {
            beings: saved.entities.into_iter().map(being).collect::<Opened<_>>()?,
            attachments: saved.attachments.into_iter().map(attachment).collect(),
            mail: saved.mail.into_iter().map(|mail| self.mail(mail)).collect::<Opened<_>>()?,
        })
    }

    fn kept(&self, avatar: EntityId, company: format::Company) -> Opened<Kept> {
        Ok(Kept { avatar, company: Blob::of(&self.company(company)?) })
    }

    fn add(&self, contents: Contents, to: &mut Remains<G>) -> Opened<()> {
        to.company.absorb(self.company(contents.company)?);
        to.seats.extend(contents.seats.into_iter().map(|saved| seat::<G>(saved, to.tick)));
        for (account, avatar, company) in contents.kept {
            to.kept.push((account, self.kept(avatar, company)?));
        }
        Ok(())
    }
}

/// A player who had dropped gets the whole of its time again.
fn seat<G: Game>(saved: format::Seat, tick: TickNo) -> SeatOf<G> {
    let format::Seat { name, brought, is_lasting, avatar, controls, watches, .. } = saved;
    let (profile, away_since) =
        (Profile { name, brought, is_lasting, login: 0 }, saved.is_away.then_some(tick));
    let seat = Seat::new(saved.player, saved.session, saved.last_input, profile);
    Seat { avatar, controls, watches, away_since, ..seat }
}

impl SavedAvatar {
    fn kept<G: Game>(&self) -> Opened<Kept> {
        open::<G, _>(&self.bytes).and_then(|(reader, company)| reader.kept(self.avatar, company))
    }

    /// The avatar, and what is attached to it.
    pub fn entities<G: Game>(&self) -> Opened<Vec<(EntityId, G::Entity)>> {
        let (reader, company) = open::<G, _>(&self.bytes)?;
        Ok(reader.company(company)?.beings.into_iter().map(|b| (b.id, b.state)).collect())
    }
}

impl SavedEffect {
    fn mail<G: Game>(&self) -> Opened<Mail<G::Effect>> {
        open::<G, _>(&self.bytes).and_then(|(reader, effect)| reader.mail(effect))
    }

    /// The effect.
    pub fn effect<G: Game>(&self) -> Opened<G::Effect> {
        self.mail::<G>().map(|mail| mail.effect)
    }
}

impl Save {
    /// Puts the zones together, with each parcel that was between them.
    pub fn open<G: Game>(&self) -> Opened<Restored<G>> {
        let zones = self.zones.iter().map(|bytes| open::<G, format::Zone>(bytes));
        let zones: Vec<_> = zones.collect::<Opened<_>>()?;
        let first = zones.iter().map(|(_, zone)| zone).find(|zone| zone.zone == ZoneId::FIRST);
        let first = first.ok_or(SaveError::Damaged("its first zone is missing"))?;
        let mut remains = Remains {
            charter: Charter { seed: first.seed, secret: first.secret },
            tick: zones.iter().map(|(_, zone)| zone.tick).max().unwrap_or_default(),
            last_event: first.last_event,
            spaces: self.spaces(zones.iter().map(|(_, zone)| zone))?,
            company: Company::default(),
            seats: Vec::new(),
            kept: Vec::new(),
        };
        let lineage = first.lineage.clone();
        let received = zones.iter().flat_map(|(_, to)| {
            to.received.iter().map(|&(from, number)| ((from, to.zone), number))
        });
        let received: BTreeMap<_, _> = received.collect();
        for (reader, zone) in zones {
            reader.add(zone.contents, &mut remains)?;
            for (to, number, contents) in zone.outbox {
                if received.get(&(zone.zone, to)) < Some(&number) {
                    reader.add(contents, &mut remains)?;
                }
            }
        }
        for avatar in &self.avatars {
            remains.kept.push((avatar.account, avatar.kept::<G>()?));
        }
        let waiting: Vec<_> =
            self.mail.iter().map(SavedEffect::mail::<G>).collect::<Opened<_>>()?;
        remains.company.mail.splice(..0, waiting);
        Ok(Restored { remains, lineage })
    }

    fn spaces<'a, G: Game>(
        &self,
        zones: impl Iterator<Item = &'a format::Zone> + Clone,
    ) -> Opened<Vec<(SpaceId, std::sync::Arc<Rules<G>>)>> {
        let closed: BTreeSet<_> = zones.clone().flat_map(|zone| &zone.closed).collect();
        let keys: BTreeMap<_, _> = zones.flat_map(|zone| zone.spaces.iter().copied()).collect();
        if !keys.contains_key(&SpaceId::FIRST.0) {
            return Err(UNREADABLE);
        }
        let setups: BTreeMap<_, _> = self.setups.iter().map(|(key, bytes)| (key, bytes)).collect();
        let (mut built, mut spaces) = (BTreeMap::new(), Vec::new());
        for (id, key) in keys.into_iter().filter(|(id, _)| !closed.contains(id)) {
            if let std::collections::btree_map::Entry::Vacant(place) = built.entry(key) {
                let bytes = setups.get(&key).ok_or(SaveError::Damaged("a setup is missing"))?;
                let (reader, setup) = open::<G, Vec<u8>>(bytes)?;
                let rules = Rules::of(reader.value(OldKind::Setup, &setup)?, []);
                place.insert(rules.map_err(SaveError::Fault)?);
            }
            spaces.push((SpaceId(id), built[&key].clone()));
        }
        Ok(spaces)
    }

    /// Opens one account's avatar, if it has one, and the effects that wait for it.
    pub(crate) fn fetched<G: Game>(&self, account: NodeId) -> Opened<Fetched> {
        let kept = self.avatars.first().map(SavedAvatar::kept::<G>).transpose()?;
        let mail = self.mail.iter().map(|saved @ &SavedEffect { avatar, order, .. }| {
            Ok(((avatar, TickNo(order.0), order.1), Blob::of(&saved.mail::<G>()?)))
        });
        Ok(Fetched { account, kept, mail: mail.collect::<Opened<_>>()? })
    }
}

impl<G: Game> Restored<G> {
    /// The last tick that it had run.
    pub fn tick(&self) -> u64 {
        self.remains.tick.0
    }

    /// The entities that were in play, or between zones.
    pub fn entities(&self) -> impl Iterator<Item = (EntityId, &G::Entity)> {
        self.remains.company.beings.iter().map(|being| (being.id, &being.state))
    }

    /// The entities that are put away with avatars, each with its account.
    pub fn kept_entities(&self) -> impl Iterator<Item = (NodeId, EntityId, G::Entity)> {
        self.remains.kept.iter().flat_map(|(account, kept)| {
            let company: CompanyOf<G> = kept.company.open().unwrap_or_default();
            company.beings.into_iter().map(|being| (*account, being.id, being.state))
        })
    }

    /// The effects that were in flight, or waiting.
    pub fn effects(&self) -> impl Iterator<Item = &G::Effect> {
        self.remains.company.mail.iter().map(|mail| &mail.effect)
    }

    /// The world as a host would open it, for a game's own checks.
    pub fn into_world(self) -> World<G> {
        World::restore(self.remains, Epoch(self.lineage.reign().epoch.0 + 1))
    }

    /// The accounts that were in play, each with its avatar.
    pub fn players(&self) -> impl Iterator<Item = (NodeId, EntityId)> {
        self.remains.seats.iter().map(|seat| (seat.player, seat.avatar))
    }
}
