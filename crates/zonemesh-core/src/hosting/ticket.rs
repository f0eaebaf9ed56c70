//! A game's secret and some of its members, as one word that can be pasted.

use super::Secret;
use crate::hosting::Contact;
use data_encoding::BASE32_NOPAD;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const PREFIX: &str = "zonemesh";
const CHECK_BYTES: usize = 4;
const MAX_TEXT_BYTES: usize = 4096;
const MAX_MEMBERS: usize = 8;
/// Fewer letters and digits than this after the prefix may be somebody's choice of code.
const MIN_BODY_CHARS: usize = 17;

/// The hosting that a ticket is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// Its members are players.
    Party,
    /// Its members are dedicated servers.
    Fleet,
}

/// Lets its holder into a game, while one of the members that it names remains.
#[derive(Clone)]
pub struct Ticket {
    /// How the game is hosted.
    pub kind: Kind,
    /// The game's secret.
    pub secret: Secret,
    /// Whom to ask.
    pub members: Vec<Contact>,
    /// The addresses of the relays at which they can be met. Only a driver reads them.
    pub relays: Vec<String>,
}

/// Why a text is no ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TicketError {
    /// It doesn't start as tickets do.
    #[error("this is not a ticket: a ticket starts with \"{PREFIX}\"")]
    NotATicket,
    /// It fails its checksum.
    #[error("the ticket is damaged or cut short: copy the whole of it again")]
    Damaged,
    /// It is intact, but of a kind that this build doesn't know.
    #[error("the ticket is from a newer version of the game")]
    Unknown,
}

impl Ticket {
    /// Whether `text` is meant as a ticket, sound or not, rather than as a code.
    pub fn resembles(text: &str) -> bool {
        let has_body = |rest: &str| {
            rest.chars().take_while(char::is_ascii_alphanumeric).count() >= MIN_BODY_CHARS
        };
        text.parse::<Self>().is_ok()
            || text.to_lowercase().split_once(PREFIX).is_some_and(|(_, rest)| has_body(rest))
    }
}

fn checksum(bytes: &[u8]) -> [u8; CHECK_BYTES] {
    let hash = blake3::derive_key("zonemesh ticket check", bytes);
    std::array::from_fn(|i| hash[i])
}

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let contents = (self.kind, self.secret, &self.members, &self.relays);
        let mut bytes = postcard::to_stdvec(&contents).map_err(|_| fmt::Error)?;
        bytes.extend(checksum(&bytes));
        write!(f, "{PREFIX}{}", BASE32_NOPAD.encode(&bytes).to_lowercase())
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Ticket").field("members", &self.members).finish_non_exhaustive()
    }
}

impl FromStr for Ticket {
    type Err = TicketError;

    /// Letter case doesn't count, nor do the line breaks that mail and chat put in.
    fn from_str(text: &str) -> Result<Self, TicketError> {
        let text: String =
            text.chars().filter(|c| !c.is_whitespace()).take(MAX_TEXT_BYTES).collect();
        let text = text.to_uppercase();
        let body = text.strip_prefix(&PREFIX.to_uppercase()).ok_or(TicketError::NotATicket)?;
        let bytes = BASE32_NOPAD.decode(body.as_bytes()).map_err(|_| TicketError::Damaged)?;
        let (contents, _) = (bytes.split_last_chunk())
            .filter(|&(contents, check)| checksum(contents) == *check)
            .ok_or(TicketError::Damaged)?;
        let (kind, secret, members, relays): (_, _, Vec<Contact>, _) =
            postcard::from_bytes(contents).map_err(|_| TicketError::Unknown)?;
        let members = members.iter().take(MAX_MEMBERS).map(|m| Contact::new(m.node, &m.addrs));
        Ok(Self { kind, secret, members: members.collect(), relays })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_code_is_not_taken_for_a_ticket_and_a_mangled_ticket_is() {
        let ticket = Ticket {
            kind: Kind::Party,
            secret: Secret::from_bytes([7; 16]),
            members: Vec::new(),
            relays: Vec::new(),
        }
        .to_string();
        let wrapped = format!("{}\n{}", &ticket[..12], &ticket[12..]);
        for text in [&ticket, &ticket[..30], &format!("\"{ticket}\""), &wrapped] {
            assert!(Ticket::resembles(text), "{text}");
        }
        for code in [&"horse battery ".repeat(8), &"3f".repeat(64), "zonemesh party at my house"] {
            assert!(!Ticket::resembles(code), "{code}");
        }
    }
}
