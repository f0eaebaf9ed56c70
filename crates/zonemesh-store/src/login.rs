//! Decides who a player is, and whether it may play.

use crate::accounts::hash;
use crate::{AccountName, Standing, Store, StoreError};
use argon2::Argon2;
use argon2::password_hash::PasswordVerifier;
use argon2::password_hash::phc::PasswordHash;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;
use tokio::sync::Semaphore;
use zonemesh_core::NodeId;
use zonemesh_core::hosting::Guesses;
use zonemesh_core::hosting::fleet::{Account, Credentials};
use zonemesh_core::world::{Profile, Refusal};

/// What a server asks of its players.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Login {
    /// Nothing: a node's key is its account.
    #[default]
    Device,
    /// A name and a password.
    Password {
        /// A name that nobody has becomes the account of whoever first gives it.
        registration: bool,
    },
    /// A JSON Web Token from the studio's login service.
    Token(Box<TokenKey>),
}

/// How tokens are checked. A token needs the claims `sub` and `exp`, and may have a `name`.
#[derive(Clone)]
pub struct TokenKey {
    key: DecodingKey,
    validation: Validation,
}

impl TokenKey {
    /// Takes the login service's public key in PEM: Ed25519, P-256 or RSA. A token that has an `aud`
    /// claim must name `audience` in it.
    pub fn new(pem: &[u8], audience: &str) -> Result<Self, StoreError> {
        type Read = fn(&[u8]) -> jsonwebtoken::errors::Result<DecodingKey>;
        let kinds: [(_, Read); 3] = [
            (Algorithm::EdDSA, DecodingKey::from_ed_pem),
            (Algorithm::ES256, DecodingKey::from_ec_pem),
            (Algorithm::RS256, DecodingKey::from_rsa_pem),
        ];
        let is_public = !String::from_utf8_lossy(pem).contains("PRIVATE KEY");
        let mut read = kinds
            .into_iter()
            .filter(|_| is_public)
            .filter_map(|(kind, read)| Some((kind, read(pem).ok()?)));
        let unusable = "the key for tokens must be a public key in PEM: Ed25519, P-256 or RSA";
        let (algorithm, key) = read.next().ok_or(StoreError::Account(unusable))?;
        let mut validation = Validation::new(algorithm);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "sub"]);
        validation.validate_nbf = true;
        Ok(Self { key, validation })
    }

    fn check(&self, token: &str) -> Result<(AccountName, Option<String>), Refusal> {
        #[derive(Deserialize)]
        struct Claims {
            sub: String,
            name: Option<String>,
        }
        let token = jsonwebtoken::decode::<Claims>(token.trim(), &self.key, &self.validation)
            .map_err(|error| {
                refusal(match error.kind() {
                    ErrorKind::ExpiredSignature => "the token has expired",
                    ErrorKind::ImmatureSignature => "the token isn't valid yet",
                    ErrorKind::InvalidAudience => "the token is for another audience",
                    ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => {
                        "the token isn't signed by this game's login service"
                    }
                    _ => "the token is malformed, or lacks `sub` or `exp`",
                })
            })?;
        let name = token.claims.name.map(|name| {
            let name = name.replace(char::is_control, "");
            name[..name.floor_char_boundary(Profile::MAX_NAME_BYTES)].into()
        });
        Ok((AccountName::subject(&token.claims.sub).map_err(refusal)?, name))
    }
}

/// Who may play on a server.
#[derive(Clone, Default)]
pub struct Policy {
    /// How players say who they are.
    pub login: Login,
    /// Only accounts on the allow list may play.
    pub allow_list: bool,
}

/// Servers compare these words. They leave out the key for tokens, so that it can be changed one
/// server at a time.
impl std::fmt::Display for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self.login {
            Login::Device => "device keys",
            Login::Password { registration: false } => "passwords",
            Login::Password { registration: true } => "passwords with registration",
            Login::Token(_) => "tokens",
        })?;
        f.write_str(if self.allow_list { " and the allow list" } else { "" })
    }
}

fn refusal(reason: impl ToString) -> Refusal {
    Refusal::Login(reason.to_string())
}

const WRONG: &str = "the name or the password is wrong";

/// The outer error is the store's.
type Verdict<T> = Result<Result<T, Refusal>, StoreError>;

pub(crate) struct Porter {
    store: Store,
    policy: Policy,
    /// By account, and by whether they come from the device that last gave its password: so those
    /// who guess can't lock its player out.
    guesses: Mutex<Guesses<(NodeId, bool), Instant>>,
    /// One hash at a time, so that logins never take more than a core and 19 MiB.
    hashing: Semaphore,
}

impl Porter {
    pub fn new(store: Store, policy: Policy) -> Self {
        Self { store, policy, guesses: Mutex::default(), hashing: Semaphore::new(1) }
    }

    fn bar(&self, id: NodeId, standing: Option<&Standing>) -> Result<(), Refusal> {
        match standing {
            Some(Standing { ban: Some(reason), .. }) => {
                Err(Refusal::Barred(format!("it is banned: {reason}")))
            }
            Some(Standing { is_allowed: true, .. }) => Ok(()),
            _ if self.policy.allow_list => {
                Err(Refusal::Barred(format!("it isn't on the allow list; its id is {id}")))
            }
            _ => Ok(()),
        }
    }

    pub async fn vet(&self, accounts: Vec<NodeId>) -> Result<Vec<(NodeId, Refusal)>, StoreError> {
        let mut barred = Vec::new();
        for id in accounts {
            barred.extend(
                self.bar(id, self.store.account(id).await?.as_ref()).err().map(|why| (id, why)),
            );
        }
        Ok(barred)
    }

    pub async fn log_in(&self, node: NodeId, credentials: Credentials) -> Verdict<Account> {
        let known = match (&self.policy.login, credentials) {
            (Login::Device, Credentials::Device) => Ok((AccountName::Id(node), None)),
            (&Login::Password { registration }, Credentials::Password { name, password }) => {
                match AccountName::name(&name) {
                    Ok(account) => self
                        .check_password(node, &account, password, registration)
                        .await?
                        .map(|name| (account, Some(name))),
                    Err(unsound) => Err(refusal(unsound)),
                }
            }
            (Login::Token(key), Credentials::Token(token)) => key.check(&token),
            (Login::Device, _) => {
                Err(refusal("it knows players by their devices, and takes no password or token"))
            }
            (Login::Password { .. }, _) => Err(refusal("it needs a name and a password")),
            (Login::Token(_), _) => Err(refusal("it needs a token from the game's login service")),
        };
        let (id, name) = match known {
            Ok((account, name)) => (account.id(), name),
            Err(refusal) => return Ok(Err(refusal)),
        };
        Ok(self.bar(id, self.store.account(id).await?.as_ref()).map(|()| Account {
            id,
            login: 0,
            name,
        }))
    }

    /// Returns the name as the account has it.
    async fn check_password(
        &self,
        node: NodeId,
        account: &AccountName,
        password: String,
        registration: bool,
    ) -> Verdict<String> {
        let (_turn, id) = (self.hashing.acquire().await, account.id());
        let standing = self.store.account(id).await?;
        let guesser = (id, standing.as_ref().is_some_and(|standing| standing.device == Some(node)));
        let guesses = || self.guesses.lock().unwrap_or_else(PoisonError::into_inner);
        if !guesses().allows(Instant::now(), guesser) {
            return Ok(Err(refusal(
                "there have been too many wrong passwords for this name; try again in ten seconds",
            )));
        }
        let is_right = match standing.as_ref().and_then(|standing| standing.password.clone()) {
            Some(hash) => verify(password, hash).await,
            None if registration => match (self.bar(id, standing.as_ref()), hash(password).await) {
                (Err(barred), _) => return Ok(Err(barred)),
                (_, Err(StoreError::Account(weak))) => return Ok(Err(refusal(weak))),
                (_, hash) => self.store.register(account, hash?).await?,
            },
            // It takes as long as for a name that exists.
            None => hash(format!("{password:8}")).await.is_ok_and(|_| false),
        };
        if !is_right {
            guesses().note_wrong(Instant::now(), guesser);
            return Ok(Err(refusal(WRONG)));
        }
        // A full disk is no reason to keep a player out.
        if !guesser.1
            && let Err(error) = self.store.note_device(id, node).await
        {
            tracing::debug!(%error, "a player's device was not noted");
        }
        let known = standing.filter(Standing::has_password).map(|standing| standing.name);
        Ok(Ok(known.unwrap_or_else(|| account.to_string())))
    }
}

async fn verify(password: String, hash: String) -> bool {
    let verify = move || {
        PasswordHash::new(&hash)
            .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
    };
    tokio::task::spawn_blocking(verify).await.unwrap_or(false)
}
