//! Turns a zone into the parts of a save.

use super::format::{Company, Contents, Effect, Head, Part, Seat, Zone};
use super::seal::seal;
use super::{Progress, Save, SavedAvatar, SavedEffect};
use crate::codec::{Blob, to_bytes};
use crate::world::{
    CompanyOf, Errand, Game, Item, ItemOf, Kept, Mail, NodeId, Portrait, SetupKey, TickNo, World,
    ZoneId,
};
use crate::zone::Lineage;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// One zone as of one tick. Taking it costs a copy of the entities, and no encoding.
pub struct Snapshot<G: Game> {
    portrait: Portrait<G>,
    lineage: Lineage,
    confirmed: TickNo,
}

fn part<G: Game>(body: impl Serialize) -> Vec<u8> {
    seal(&Part { head: Head::of::<G>(), body })
}

fn own<T: crate::Replicated>(blob: &Blob) -> T {
    blob.open().expect("a world holds only what this build has encoded")
}

impl<G: Game> Snapshot<G> {
    pub(crate) fn of(world: &World<G>, lineage: &Lineage, confirmed: TickNo) -> Self {
        Self { portrait: world.portrait(), lineage: lineage.clone(), confirmed }
    }

    /// The zone that it shows.
    pub fn zone(&self) -> ZoneId {
        self.portrait.ledger.post.as_ref().map_or(ZoneId::FIRST, |post| post.me)
    }

    /// How far its world has come.
    pub fn progress(&self) -> Progress {
        let tick = self.portrait.ledger.tick;
        Progress { tick: tick.0, confirmed: self.lineage.mark(self.confirmed.min(tick)) }
    }

    /// Whether it has all that an earlier save had confirmed, and so may take its place.
    pub fn continues(&self, earlier: &Progress) -> bool {
        earlier.is_in(&self.lineage) && earlier.confirmed.tick <= self.portrait.ledger.tick
    }

    /// The accounts whose avatars and effects a store must delete before it adds those of the save.
    pub fn taken(&self) -> impl Iterator<Item = NodeId> {
        self.portrait.vault.taken.keys().copied()
    }

    /// The setups that it names.
    pub fn setups(&self) -> BTreeSet<SetupKey> {
        self.portrait.spaces().map(|(space, _)| space.setup).collect()
    }

    /// Does the slow work. The setups that are `stored` already are left out.
    pub fn encode(&self, stored: &BTreeSet<SetupKey>) -> Save {
        let rules: BTreeMap<_, _> =
            self.portrait.spaces().map(|(_, rules)| (rules.key, rules)).collect();
        let setups = rules.into_iter().filter(|(key, _)| !stored.contains(key));
        let vault = &self.portrait.vault;
        let avatars =
            vault.avatars.iter().map(|(&account, (_, Kept { avatar, company }))| SavedAvatar {
                account,
                avatar: *avatar,
                bytes: part::<G>(Company::of::<G>(&own(company))),
            });
        let mail = vault.mail.iter().map(|(&(avatar, tick, number), (_, mail))| SavedEffect {
            avatar,
            order: (tick.0, number),
            bytes: part::<G>(Effect::of(&own::<Mail<G::Effect>>(mail))),
        });
        Save {
            zones: vec![part::<G>(self.encode_zone())],
            setups: setups.map(|(key, rules)| (key, part::<G>(to_bytes(&rules.setup)))).collect(),
            avatars: avatars.collect(),
            mail: mail.collect(),
        }
    }

    fn encode_zone(&self) -> Zone {
        let Portrait { charter, ledger, beings, .. } = &self.portrait;
        let mut contents = Contents::default();
        contents.company.add_beings(beings);
        contents.company.add_attachments(ledger.attachments.iter().map(|(&id, &a)| (id, a)));
        contents.company.mail.extend(ledger.mail.iter().map(Effect::of));
        contents.seats.extend(ledger.seats().map(|(_, seat)| Seat::of::<G>(seat)));

        let (spaces, post) = (|| ledger.spaces.iter().flatten(), || ledger.post.iter());
        let closing = spaces().filter(|space| space.closing).map(|space| space.id);
        let closed = post().flat_map(|post| post.closed.keys().copied());
        let outbox = post().flat_map(|post| &post.outbox);
        Zone {
            zone: self.zone(),
            seed: charter.seed,
            secret: charter.secret,
            tick: ledger.tick,
            last_event: ledger.last_event,
            lineage: self.lineage.clone(),
            spaces: spaces().map(|space| (space.id.0, space.setup)).collect(),
            closed: closing.chain(closed).map(|space| space.0).collect(),
            contents,
            outbox: outbox
                .map(|(&(to, no), parcel)| (to, no, unpack::<G>(own(&parcel.items))))
                .collect(),
            received: post().flat_map(|post| post.received.clone()).collect(),
        }
    }
}

/// What must not be lost of a parcel. An offer that is on its way goes back to its sender.
fn unpack<G: Game>(items: Vec<ItemOf<G>>) -> Contents {
    let mut contents = Contents::default();
    for item in items {
        let mail = match item {
            Item::Crossing { company, seats, errand } => {
                contents.company.add::<G>(&company);
                contents.seats.extend(seats.iter().map(Seat::of::<G>));
                errand.and_then(Errand::refused)
            }
            Item::Mail(mail) => Some(mail),
            Item::Summons(errand) => errand.refused(),
            Item::Left(account, Some(Kept { avatar, company })) => {
                let company = Company::of::<G>(&own::<CompanyOf<G>>(&company));
                contents.kept.push((account, avatar, company));
                None
            }
            Item::Left(_, None) | Item::Announcement(..) | Item::Open(..) | Item::Close(_) => None,
        };
        contents.company.mail.extend(mail.as_ref().map(Effect::of));
    }
    contents
}
