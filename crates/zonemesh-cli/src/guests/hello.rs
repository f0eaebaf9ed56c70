//! A guest's first message, the node that it comes to, and the answer if there is to be none.

use serde::{Deserialize, Serialize};
use zonemesh::{Error, Failure, Hosting, Refusal};

/// The least that a browser's token may have: 128 bits in hex.
const MIN_DEVICE_CHARS: usize = 32;

/// It has no `Debug`, so that it can't be logged.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hello {
    pub secret: String,
    /// The random token that the browser keeps.
    device: String,
    name: String,
    password: Option<String>,
    /// From a studio's login service.
    token: Option<String>,
}

impl Hello {
    /// The secret key of the guest's node. Being a hash, it is never that of anyone else.
    pub fn key(&self) -> Option<[u8; 32]> {
        let key = blake3::derive_key("zonemesh guest key", self.device.as_bytes());
        (self.device.len() >= MIN_DEVICE_CHARS).then_some(key)
    }

    /// Puts on `hosting` all that the guest has said of itself.
    pub fn introduce(&self, hosting: Hosting) -> Hosting {
        let name = Some(self.name.trim()).filter(|name| !name.is_empty()).unwrap_or("Guest");
        match (&self.password, &self.token) {
            _ if !hosting.is_dedicated() => hosting,
            (_, Some(token)) => hosting.token(token),
            (Some(password), _) => hosting.password(name, password),
            _ => hosting,
        }
        .name(name)
    }

    pub fn has_credentials(&self) -> bool {
        self.password.is_some() || self.token.is_some()
    }
}

/// The last message to a guest who doesn't get in, or may not stay.
#[derive(Serialize)]
#[serde(tag = "type", rename = "refused")]
pub struct Refused {
    text: String,
    /// The page should ask for a name and password.
    pub login: bool,
    /// The same hello may do later, or at another door.
    retry: bool,
}

impl Refused {
    pub fn for_good(text: impl ToString) -> Self {
        Self { text: text.to_string(), login: false, retry: false }
    }

    pub fn for_now(text: impl ToString) -> Self {
        Self { retry: true, ..Self::for_good(text) }
    }

    pub fn out_of_reach() -> Self {
        Self::for_now("the game can't be reached through this member")
    }
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        match error {
            Error::Setting(problem) => Self::for_good(problem),
            Error::Failed(Failure::Unreachable | Failure::StaleTicket | Failure::Stopped)
            | Error::Left => Self::out_of_reach(),
            Error::Failed(failure) => Self {
                login: matches!(failure, Failure::Refused(Refusal::Login(_))),
                ..Self::for_good(failure)
            },
            // The rest are about this machine, and no business of a guest's.
            error => {
                tracing::warn!(%error, "can't start a guest's node");
                Self::out_of_reach()
            }
        }
    }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
