//! A store in memory. It has the real one's tables, and [`Directory::apply`] decides for both.

use std::collections::{BTreeMap, BTreeSet};
use zonemesh_core::hosting::fleet::{Account, Checkpoint, Denial, Directory, Errand, Reply};
use zonemesh_core::save::{Save, SavedAvatar, SavedEffect};
use zonemesh_core::world::{SetupKey, ZoneId};
use zonemesh_core::{EntityId, Game, NodeId};

#[derive(Default)]
pub(super) struct MemoryStore {
    pub directory: Directory,
    checkpoints: BTreeMap<(u64, ZoneId), Vec<u8>>,
    setups: BTreeMap<SetupKey, Vec<u8>>,
    avatars: BTreeMap<NodeId, SavedAvatar>,
    mail: BTreeMap<EntityId, BTreeMap<(u64, u32), SavedEffect>>,
}

/// What an errand comes to when the store can't be reached.
pub(super) fn failure<G: Game>(errand: &Errand<G>) -> Reply<G> {
    let why = "the store doesn't answer".to_string();
    match *errand {
        Errand::Petition(..) => Reply::Petition(Err(why)),
        Errand::Load => Reply::Load(Err(why)),
        Errand::Save(ref it) => Reply::Save { epoch: it.epoch, cut: it.cut, outcome: Err(why) },
        Errand::Shelf(epoch) => Reply::Shelf(epoch, Err(why)),
        Errand::Fetch(epoch, account) => Reply::Fetch(epoch, account, Err(why)),
        Errand::Login(node, _) => Reply::Login(node, Err(why)),
        Errand::Vet(_) => Reply::Vet(Err(why)),
    }
}

impl MemoryStore {
    pub fn run<G: Game>(&mut self, errand: Errand<G>) -> Reply<G> {
        match errand {
            Errand::Petition(by, petition) => {
                let verdict = self.directory.apply(by, &petition);
                Reply::Petition(Ok((self.directory.clone(), verdict)))
            }
            Errand::Load => {
                let loaded = self.directory.cut.clone().map(|cut| Ok((cut, self.zones().open()?)));
                Reply::Load(Ok(loaded.transpose().map(Box::new)))
            }
            Errand::Save(it) => {
                Reply::Save { epoch: it.epoch, cut: it.cut, outcome: Ok(self.save(&it)) }
            }
            Errand::Shelf(epoch) => {
                let shelved =
                    |it: &SavedAvatar| (it.account, it.avatar, self.mail_of(it).count() as u32);
                Reply::Shelf(epoch, Ok(self.avatars.values().map(shelved).collect()))
            }
            Errand::Fetch(epoch, account) => Reply::Fetch(
                epoch,
                account,
                Ok(self.with_avatars(Save::default(), self.avatars.get(&account))),
            ),
            Errand::Login(id, _) => Reply::Login(id, Ok(Ok(Account { id, login: 0, name: None }))),
            Errand::Vet(_) => Reply::Vet(Ok(Vec::new())),
        }
    }

    fn save<G: Game>(&mut self, checkpoint: &Checkpoint<G>) -> Result<(), Denial> {
        if let Some(petition) = &checkpoint.completes {
            let mut directory = self.directory.clone();
            directory.apply(checkpoint.by, petition)?;
            self.directory = directory;
            self.checkpoints.retain(|&(cut, _), _| cut >= checkpoint.cut);
        }
        for snapshot in &checkpoint.snapshots {
            let save = snapshot.encode(&self.setups.keys().copied().collect::<BTreeSet<_>>());
            self.checkpoints.extend(
                save.zones.into_iter().map(|bytes| ((checkpoint.cut, snapshot.zone()), bytes)),
            );
            self.setups.extend(save.setups);
            for taken in snapshot.taken().filter_map(|account| self.avatars.remove(&account)) {
                self.mail.remove(&taken.avatar);
            }
            self.avatars.extend(save.avatars.into_iter().map(|avatar| (avatar.account, avatar)));
            for effect in save.mail {
                self.mail.entry(effect.avatar).or_default().insert(effect.order, effect);
            }
        }
        Ok(())
    }

    fn zones(&self) -> Save {
        let keys = self
            .directory
            .cut
            .iter()
            .flat_map(|cut| cut.zones.iter().map(|&zone| (cut.number, zone)));
        let zones = keys.filter_map(|key| self.checkpoints.get(&key).cloned()).collect();
        Save { zones, setups: self.setups.clone().into_iter().collect(), ..Save::default() }
    }

    fn mail_of(&self, avatar: &SavedAvatar) -> impl Iterator<Item = &SavedEffect> {
        self.mail.get(&avatar.avatar).into_iter().flat_map(BTreeMap::values)
    }

    fn with_avatars<'a>(
        &self,
        save: Save,
        avatars: impl IntoIterator<Item = &'a SavedAvatar>,
    ) -> Save {
        let avatars: Vec<_> = avatars.into_iter().cloned().collect();
        let mail = avatars.iter().flat_map(|avatar| self.mail_of(avatar)).cloned().collect();
        Save { avatars, mail, ..save }
    }

    /// The last cut, with every avatar that is put away.
    pub fn whole(&self) -> Save {
        self.with_avatars(self.zones(), self.avatars.values())
    }
}
