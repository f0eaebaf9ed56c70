//! Checkpoints, and the avatars and effects that are put away.
//!
//! Invariant: the transaction that makes a cut the one to go back to also writes its avatars and
//! their mail. So whatever happens, a thing is in the world or with an avatar, and never in both.

use crate::{Store, StoreError, directory, fixed};
use sqlx::{AnyConnection, query, query_as, query_scalar};
use std::collections::BTreeSet;
use std::sync::Arc;
use zonemesh_core::hosting::fleet::{Checkpoint, Cut, Denial, Directory, Loaded, Shelved};
use zonemesh_core::save::{Save, SaveError, SavedAvatar, SavedEffect, Snapshot};
use zonemesh_core::world::SetupKey;
use zonemesh_core::{EntityId, Game, NodeId};

type Done<T> = Result<T, StoreError>;

/// Encoding and decoding take long enough to hold up petitions.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Done<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Failed(error.to_string()))
}

fn number(avatar: EntityId) -> i64 {
    avatar.to_bits().cast_signed()
}

fn avatar((account, avatar, bytes): (Vec<u8>, i64, Vec<u8>)) -> Done<SavedAvatar> {
    let avatar = EntityId::from_bits(avatar.cast_unsigned());
    Ok(SavedAvatar { account: NodeId::from_bytes(fixed(account)?), avatar, bytes })
}

fn effect((avatar, tick, number, bytes): (i64, i64, i64, Vec<u8>)) -> SavedEffect {
    let avatar = EntityId::from_bits(avatar.cast_unsigned());
    SavedEffect { avatar, order: (tick.cast_unsigned(), number as u32), bytes }
}

impl Store {
    /// Writes checkpoints. If they are to complete a cut and that is denied, nothing is written.
    pub async fn save<G: Game>(&self, checkpoint: Checkpoint<G>) -> Done<Result<(), Denial>> {
        let (cut, mut parts) = (checkpoint.cut.cast_signed(), Vec::new());
        for snapshot in checkpoint.snapshots.into_iter().map(Arc::new) {
            let known = query_scalar("SELECT hash FROM zonemesh_setups WHERE zone = $1");
            let known = known.bind(i64::from(snapshot.zone().0)).fetch_all(&self.pool).await?;
            let known = known.into_iter().map(|hash| fixed(hash).map(SetupKey::from_bytes));
            let (known, shared) = (known.collect::<Done<BTreeSet<_>>>()?, snapshot.clone());
            parts.push((snapshot, aside(move || shared.encode(&known)).await?));
        }
        self.check_in_place()?;
        let mut transaction = self.pool.begin().await?;
        for (snapshot, save) in parts {
            write_zone(&mut transaction, cut, &snapshot, save).await?;
        }
        if let Some(petition) = &checkpoint.completes {
            for stale in [
                "DELETE FROM zonemesh_checkpoints WHERE cut < $1",
                "DELETE FROM zonemesh_setups WHERE cut < $1",
            ] {
                query(stale).bind(cut).execute(&mut *transaction).await?;
            }
            let complete = |directory: &mut _| Directory::apply(directory, checkpoint.by, petition);
            if let (_, Err(denial)) = directory::change(&mut transaction, complete).await? {
                transaction.rollback().await?;
                return Ok(Err(denial));
            }
        }
        transaction.commit().await?;
        Ok(Ok(()))
    }

    /// The last cut's parts. With `is_whole` they include every avatar and waiting effect.
    async fn read(&self, is_whole: bool) -> Done<Option<(Cut, Save)>> {
        let mut last = self.directory().await?.cut;
        // A running fleet may finish a later cut meanwhile, and delete this one.
        while let Some(cut) = last {
            let zones = query_as("SELECT zone, save FROM zonemesh_checkpoints WHERE cut = $1");
            let mut zones: Vec<(i64, Vec<u8>)> =
                zones.bind(cut.number.cast_signed()).fetch_all(&self.pool).await?;
            zones.retain(|(zone, _)| cut.zones.iter().any(|wanted| i64::from(wanted.0) == *zone));
            let mut save =
                Save { zones: zones.into_iter().map(|row| row.1).collect(), ..Save::default() };
            for (hash, bytes) in
                query_as("SELECT hash, save FROM zonemesh_setups").fetch_all(&self.pool).await?
            {
                save.setups.push((SetupKey::from_bytes(fixed(hash)?), bytes));
            }
            if is_whole {
                let avatars = query_as("SELECT account, avatar, save FROM zonemesh_avatars")
                    .fetch_all(&self.pool);
                save.avatars = avatars.await?.into_iter().map(avatar).collect::<Done<_>>()?;
                let mail = query_as(
                    "SELECT avatar, tick, number, save FROM zonemesh_mail ORDER BY 1, 2, 3",
                );
                save.mail = mail.fetch_all(&self.pool).await?.into_iter().map(effect).collect();
            }
            last = self.directory().await?.cut;
            if last.as_ref() == Some(&cut) {
                let is_complete = save.zones.len() == cut.zones.len();
                return if is_complete {
                    Ok(Some((cut, save)))
                } else {
                    Err(SaveError::Damaged("a zone is missing").into())
                };
            }
        }
        Ok(None)
    }

    async fn open_cut<G: Game>(&self, is_whole: bool) -> Done<Loaded<G>> {
        let Some((cut, save)) = self.read(is_whole).await? else { return Ok(None) };
        Ok(Some((cut, aside(move || save.open()).await??)))
    }

    /// The world as of the last cut, as a server opens it.
    pub async fn load<G: Game>(&self) -> Done<Loaded<G>> {
        self.open_cut(false).await
    }

    /// The same with every avatar that is put away and every effect that waits, for inspection.
    pub async fn load_whole<G: Game>(&self) -> Done<Loaded<G>> {
        self.open_cut(true).await
    }

    /// Lists the avatars that are put away.
    pub async fn shelf(&self) -> Done<Vec<Shelved>> {
        let all = query_as(
            "SELECT account, avatar, (SELECT COUNT(*) FROM zonemesh_mail m WHERE m.avatar = a.avatar)
             FROM zonemesh_avatars a",
        );
        let shelved = |(account, avatar, waiting): (Vec<u8>, i64, i64)| {
            Ok((
                NodeId::from_bytes(fixed(account)?),
                EntityId::from_bits(avatar.cast_unsigned()),
                waiting as u32,
            ))
        };
        all.fetch_all(&self.pool).await?.into_iter().map(shelved).collect()
    }

    /// An account's avatar, if it is put away, and the effects that wait for it.
    pub async fn fetch(&self, account: NodeId) -> Done<Save> {
        let row = query_as("SELECT account, avatar, save FROM zonemesh_avatars WHERE account = $1");
        let Some(row) = row.bind(&account.as_bytes()[..]).fetch_optional(&self.pool).await? else {
            return Ok(Save::default());
        };
        let found = avatar(row)?;
        let mail = query_as(
            "SELECT avatar, tick, number, save FROM zonemesh_mail WHERE avatar = $1 ORDER BY 2, 3",
        );
        let mail = mail.bind(number(found.avatar)).fetch_all(&self.pool).await?;
        Ok(Save {
            avatars: vec![found],
            mail: mail.into_iter().map(effect).collect(),
            ..Save::default()
        })
    }
}

async fn write_zone<G: Game>(
    connection: &mut AnyConnection,
    cut: i64,
    snapshot: &Snapshot<G>,
    save: Save,
) -> Done<()> {
    let zone = i64::from(snapshot.zone().0);
    for bytes in save.zones {
        query("INSERT INTO zonemesh_checkpoints VALUES ($1, $2, $3) ON CONFLICT (cut, zone) DO UPDATE SET save = excluded.save")
            .bind(cut).bind(zone).bind(bytes).execute(&mut *connection).await?;
    }
    for (key, bytes) in save.setups {
        query("INSERT INTO zonemesh_setups VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(zone)
            .bind(&key.as_bytes()[..])
            .bind(cut)
            .bind(bytes)
            .execute(&mut *connection)
            .await?;
    }
    for key in snapshot.setups() {
        let renew = query(
            "UPDATE zonemesh_setups SET cut = CASE WHEN cut < $1 THEN $1 ELSE cut END WHERE zone = $2 AND hash = $3",
        );
        let renewed =
            renew.bind(cut).bind(zone).bind(&key.as_bytes()[..]).execute(&mut *connection).await?;
        if renewed.rows_affected() == 0 {
            return Err(StoreError::Failed(
                "a setup was cleared away while it was being saved".into(),
            ));
        }
    }
    for account in snapshot.taken() {
        for stale in [
            "DELETE FROM zonemesh_mail WHERE avatar IN (SELECT avatar FROM zonemesh_avatars WHERE account = $1)",
            "DELETE FROM zonemesh_avatars WHERE account = $1",
        ] {
            query(stale).bind(&account.as_bytes()[..]).execute(&mut *connection).await?;
        }
    }
    for SavedAvatar { account, avatar, bytes } in save.avatars {
        query("INSERT INTO zonemesh_avatars VALUES ($1, $2, $3) ON CONFLICT (account) DO UPDATE SET avatar = excluded.avatar, save = excluded.save")
            .bind(&account.as_bytes()[..]).bind(number(avatar)).bind(bytes).execute(&mut *connection).await?;
    }
    for SavedEffect { avatar, order, bytes } in save.mail {
        query("INSERT INTO zonemesh_mail VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING")
            .bind(number(avatar))
            .bind(order.0.cast_signed())
            .bind(i64::from(order.1))
            .bind(bytes)
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}
