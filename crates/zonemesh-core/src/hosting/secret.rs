//! A party's code, and the secret that is stretched from it. Knowing the secret is membership.

use argon2::{Algorithm, Argon2, Params, Version};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const MAX_CODE_BYTES: usize = 200;
const PREFIX: &str = "zm-";
/// Crockford's base 32, which leaves out the letters that are mistaken for digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
/// 65 random bits, then 15 that catch a typing mistake.
const RANDOM_CHARS: usize = 13;
const CHARS: usize = 16;

/// What players type to find each other. Letter case and surrounding spaces don't count.
#[derive(Clone, PartialEq, Eq)]
pub struct Code(String);

/// Why a text is no party code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeError {
    /// It is blank.
    #[error("the party code is empty")]
    Empty,
    /// It has more than 200 bytes, or a control character.
    #[error("a party code is at most {MAX_CODE_BYTES} bytes of text on one line")]
    NotText,
    /// It looks like a generated code, but fails its check.
    #[error("the party code is mistyped: compare it with the one that the first player was shown")]
    Mistyped,
}

impl Code {
    /// A code that nobody will guess, such as `zm-7k2m-q9xa-03vd-h8tn`.
    pub fn generate(random: [u8; 16]) -> Self {
        Self::spell(&random[..RANDOM_CHARS].iter().map(symbol).collect::<String>())
    }

    fn spell(body: &str) -> Self {
        let check = blake3::derive_key("zonemesh code check", body.as_bytes());
        let chars: Vec<_> = body.chars().chain(check.iter().map(symbol)).take(CHARS).collect();
        let groups: Vec<String> = chars.chunks(4).map(String::from_iter).collect();
        Self(format!("{PREFIX}{}", groups.join("-")))
    }

    /// Stretches the code, which takes about 20 ms and 9 MiB, so that guessing is slow.
    pub fn secret(&self) -> Secret {
        let params = Params::new(9 * 1024, 4, 1, None).expect("the parameters are in range");
        let mut secret = [0; 16];
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into(self.0.as_bytes(), b"zonemesh party code", &mut secret)
            .expect("the lengths are in range");
        Secret(secret)
    }
}

fn symbol(byte: &u8) -> char {
    ALPHABET[usize::from(byte % 32)].into()
}

impl FromStr for Code {
    type Err = CodeError;

    fn from_str(text: &str) -> Result<Self, CodeError> {
        let text = text.trim().to_lowercase();
        if text.is_empty() {
            return Err(CodeError::Empty);
        }
        if text.len() > MAX_CODE_BYTES || text.contains(char::is_control) {
            return Err(CodeError::NotText);
        }
        let Some(rest) = text.strip_prefix(PREFIX) else { return Ok(Self(text)) };
        let typed = rest.replace('-', "").replace('o', "0").replace(['i', 'l'], "1");
        let in_groups =
            rest.split('-').count() >= 3 && rest.split('-').filter(|g| g.len() == 4).count() >= 2;
        if !in_groups || typed.len().abs_diff(CHARS) > 1 {
            return Ok(Self(text));
        }
        let code = Self::spell(&typed.chars().take(RANDOM_CHARS).collect::<String>());
        let checks_out = code.0[PREFIX.len()..].replace('-', "") == typed;
        checks_out.then_some(code).ok_or(CodeError::Mistyped)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Code(..)")
    }
}

/// What a party's members share, or the players of a fleet.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Secret([u8; 16]);

impl Secret {
    /// A secret that comes from no code.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// Its bytes, for keeping it.
    pub const fn to_bytes(self) -> [u8; 16] {
        self.0
    }

    /// What guests must show. It doesn't lead back to this secret.
    pub fn for_guests(&self) -> [u8; 16] {
        self.key("zonemesh guests").sign(&[])
    }

    /// A key for one purpose.
    pub(super) fn key(&self, purpose: &str) -> Key {
        Key(blake3::derive_key(purpose, &self.0))
    }
}

pub(super) struct Key([u8; 32]);

impl Key {
    pub fn sign<const N: usize>(&self, parts: &[&[u8]]) -> [u8; N] {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        parts.iter().for_each(|part| _ = hasher.update(part));
        let hash = hasher.finalize();
        std::array::from_fn(|i| hash.as_bytes()[i])
    }

    /// As `sign`, and quicker for a few bytes.
    pub fn sign_short<const N: usize>(&self, bytes: &[u8]) -> [u8; N] {
        let hash = blake3::keyed_hash(&self.0, bytes);
        std::array::from_fn(|i| hash.as_bytes()[i])
    }

    pub fn verifies<const N: usize>(&self, parts: &[&[u8]], mac: &[u8; N]) -> bool {
        // Hashes compare in constant time.
        blake3::hash(&self.sign::<N>(parts)) == blake3::hash(mac)
    }
}
