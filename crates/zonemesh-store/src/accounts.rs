//! Accounts as an operator sees them: passwords, bans and the allow list.

use crate::{Store, StoreError, directory, fixed, random};
use argon2::Argon2;
use argon2::password_hash::PasswordHasher;
use sqlx::{query, query_as};
use std::fmt;
use std::str::FromStr;
use zonemesh_core::NodeId;
use zonemesh_core::world::Profile;

const SUBJECT_PREFIX: &str = "token:";
const MAX_SUBJECT_BYTES: usize = 255;
const MIN_PASSWORD_CHARS: usize = 8;

/// Names an account.
///
/// As text it is 64 hex digits for an id, `token:` and a subject, or else a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccountName {
    /// An account's id, which for a device is its key.
    Id(NodeId),
    /// The name of an account that has a password. Letter case doesn't count.
    Name(String),
    /// The subject of a token.
    Subject(String),
}

impl AccountName {
    /// The name of an account that has a password.
    pub fn name(name: &str) -> Result<Self, StoreError> {
        let name = name.trim();
        let is_sound = (1..=Profile::MAX_NAME_BYTES).contains(&name.len())
            && !name.contains(char::is_control)
            && !name.starts_with(SUBJECT_PREFIX);
        let unsound = "an account's name has 1 to 32 bytes, no control characters, and doesn't start with \"token:\"";
        is_sound.then(|| Self::Name(name.into())).ok_or(StoreError::Account(unsound))
    }

    pub(crate) fn subject(subject: &str) -> Result<Self, StoreError> {
        let is_sound =
            (1..=MAX_SUBJECT_BYTES).contains(&subject.len()) && !subject.contains(char::is_control);
        let unsound = "a token's subject has 1 to 255 bytes, and no control characters";
        is_sound.then(|| Self::Subject(subject.into())).ok_or(StoreError::Account(unsound))
    }

    /// What the game knows the account by.
    pub fn id(&self) -> NodeId {
        NodeId::from_bytes(match self {
            Self::Id(id) => return *id,
            Self::Name(name) => {
                blake3::derive_key("zonemesh account name", name.to_lowercase().as_bytes())
            }
            Self::Subject(subject) => {
                blake3::derive_key("zonemesh account subject", subject.as_bytes())
            }
        })
    }
}

impl FromStr for AccountName {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        match (text.trim().parse(), text.strip_prefix(SUBJECT_PREFIX)) {
            (Ok(id), _) => Ok(Self::Id(id)),
            (_, Some(subject)) => Self::subject(subject),
            _ => Self::name(text),
        }
    }
}

impl fmt::Display for AccountName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => f.pad(name),
            Self::Subject(subject) => write!(f, "{SUBJECT_PREFIX}{subject}"),
        }
    }
}

/// What the store holds of an account.
#[derive(Clone)]
#[non_exhaustive]
pub struct Standing {
    /// Its id.
    pub id: NodeId,
    /// What it was first called here.
    pub name: String,
    /// The reason for its ban, if it has one.
    pub ban: Option<String>,
    /// It is on the allow list.
    pub is_allowed: bool,
    pub(crate) password: Option<String>,
    pub(crate) device: Option<NodeId>,
}

impl Standing {
    /// Whether it has a password.
    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }
}

type Row = (Vec<u8>, String, String, String, String, i64);

fn standing((id, name, password, device, ban, allowed): Row) -> Result<Standing, StoreError> {
    let [password, ban] = [password, ban].map(|text| Some(text).filter(|text| !text.is_empty()));
    let (id, device) = (NodeId::from_bytes(fixed(id)?), device.parse().ok());
    Ok(Standing { id, name, ban, is_allowed: allowed != 0, password, device })
}

/// It takes 19 MiB and some tens of milliseconds.
pub(crate) async fn hash(password: String) -> Result<String, StoreError> {
    if password.chars().count() < MIN_PASSWORD_CHARS {
        return Err(StoreError::Account("a password needs at least 8 characters"));
    }
    let salt = random::<16>()?;
    let work = move || {
        Argon2::default().hash_password_with_salt(password.as_bytes(), &salt).map(|h| h.to_string())
    };
    let hashed = tokio::task::spawn_blocking(work).await.ok().and_then(Result::ok);
    hashed.ok_or_else(|| StoreError::Failed("a password could not be hashed".into()))
}

impl Store {
    /// Every account that has a password, a ban or a place on the allow list, by name.
    pub async fn accounts(&self) -> Result<Vec<Standing>, StoreError> {
        let all = query_as(
            "SELECT * FROM zonemesh_accounts WHERE password <> '' OR ban <> '' OR allowed <> 0 ORDER BY name",
        );
        all.fetch_all(&self.pool).await?.into_iter().map(standing).collect()
    }

    /// One account, if the store has anything about it.
    pub async fn account(&self, id: NodeId) -> Result<Option<Standing>, StoreError> {
        let row =
            query_as("SELECT * FROM zonemesh_accounts WHERE account = $1").bind(&id.as_bytes()[..]);
        row.fetch_optional(&self.pool).await?.map(standing).transpose()
    }

    /// `upsert` takes the account, its name, and `value`.
    async fn set(
        &self,
        upsert: &'static str,
        account: &AccountName,
        value: &str,
    ) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        let upsert = query(upsert)
            .bind(account.id().as_bytes().to_vec())
            .bind(account.to_string())
            .bind(value);
        upsert.execute(&mut *transaction).await?;
        // Running servers see this, and look at their players again.
        directory::change(&mut transaction, |directory| directory.accounts_version += 1).await?;
        Ok(transaction.commit().await?)
    }

    /// Makes an account with a password, or gives one a new password.
    pub async fn set_password(&self, name: &str, password: &str) -> Result<(), StoreError> {
        let upsert = "INSERT INTO zonemesh_accounts (account, name, password) VALUES ($1, $2, $3)
                      ON CONFLICT (account) DO UPDATE SET name = excluded.name, password = excluded.password, device = ''";
        self.set(upsert, &AccountName::name(name)?, &hash(password.into()).await?).await
    }

    /// Bans an account for a reason that its player is told, or with `None` lifts its ban. A player
    /// who is in is turned out within a few seconds, and its avatar is kept.
    pub async fn set_ban(
        &self,
        account: &AccountName,
        reason: Option<&str>,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO zonemesh_accounts (account, name, ban) VALUES ($1, $2, $3)
                      ON CONFLICT (account) DO UPDATE SET ban = excluded.ban";
        let reason =
            reason.map(|reason| if reason.is_empty() { "no reason was given" } else { reason });
        self.set(upsert, account, reason.unwrap_or_default()).await
    }

    /// Puts an account on the allow list, or takes it off.
    pub async fn set_allowed(
        &self,
        account: &AccountName,
        is_allowed: bool,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO zonemesh_accounts (account, name, allowed) VALUES ($1, $2, CAST($3 AS BIGINT))
                      ON CONFLICT (account) DO UPDATE SET allowed = excluded.allowed";
        self.set(upsert, account, if is_allowed { "1" } else { "0" }).await
    }

    /// Gives an account its first password. Returns false if somebody has got there first.
    pub(crate) async fn register(
        &self,
        account: &AccountName,
        hash: String,
    ) -> Result<bool, StoreError> {
        let upsert = query(
            "INSERT INTO zonemesh_accounts (account, name, password) VALUES ($1, $2, $3)
             ON CONFLICT (account) DO UPDATE SET name = excluded.name, password = excluded.password
             WHERE zonemesh_accounts.password = ''",
        );
        let upsert =
            upsert.bind(account.id().as_bytes().to_vec()).bind(account.to_string()).bind(hash);
        Ok(upsert.execute(&self.pool).await?.rows_affected() == 1)
    }

    pub(crate) async fn note_device(
        &self,
        account: NodeId,
        device: NodeId,
    ) -> Result<(), StoreError> {
        let update = query("UPDATE zonemesh_accounts SET device = $1 WHERE account = $2");
        update.bind(device.to_string()).bind(&account.as_bytes()[..]).execute(&self.pool).await?;
        Ok(())
    }
}
