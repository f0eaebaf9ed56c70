//! The address of a relay, through which players meet when NATs keep them apart.
//!
//! A relay of `zonemesh relay` needs no domain name and no certificate authority: its address ends
//! in `#`, a hash of its certificate, and the token that it asks of its users.

mod trust;

pub(crate) use trust::tls_config;

use data_encoding::BASE32_DNSSEC;
use iroh::{RelayConfig, RelayUrl};
use iroh_relay::RelayQuicConfig;
use std::fmt;
use std::str::FromStr;

const MAX_BYTES: usize = 300;
const PIN_BYTES: usize = 16;
const TOKEN_BYTES: usize = 9;

/// A relay that a party uses. Whoever has its address may use it, so that is shared like a ticket.
#[derive(Clone, PartialEq, Eq)]
pub struct Relay {
    pub(crate) url: RelayUrl,
    /// The hash of its certificate, and its token.
    secrets: Option<([u8; PIN_BYTES], [u8; TOKEN_BYTES])>,
}

/// Why a text is no relay's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RelayError {
    /// It isn't an `https` URL of a host.
    #[error("a relay's address is https:// and a host, as `zonemesh relay` prints it")]
    NotAnAddress,
    /// The part after `#` has the wrong length or letters.
    #[error("the relay's address is damaged or cut short after its #: copy the whole of it again")]
    Damaged,
}

fn pin(certificate: &[u8]) -> [u8; PIN_BYTES] {
    let hash = blake3::derive_key("zonemesh relay certificate", certificate);
    std::array::from_fn(|i| hash[i])
}

impl Relay {
    /// For the program that runs a relay: the address of the one at `url` that has this
    /// certificate and private key. It finds players' public addresses on the same port over UDP.
    pub fn own(url: &str, certificate: &[u8], key: &[u8]) -> Result<Self, RelayError> {
        let token = blake3::derive_key("zonemesh relay token", key);
        let secrets = Some((pin(certificate), std::array::from_fn(|i| token[i])));
        Ok(Self { secrets, ..url.parse()? })
    }

    /// What a player shows the relay, if it asks for anything.
    pub fn token(&self) -> Option<String> {
        self.secrets.map(|(_, token)| BASE32_DNSSEC.encode(&token))
    }

    /// The relays that number 0, who make iroh, run for anyone.
    pub(crate) fn public() -> Vec<Self> {
        let urls: Vec<_> = iroh::defaults::prod::default_relay_map().urls();
        urls.into_iter().map(|url| Self { url, secrets: None }).collect()
    }

    pub(crate) fn config(&self) -> RelayConfig {
        match self.token().zip(self.url.port_or_known_default()) {
            Some((token, port)) => {
                let quic = Some(RelayQuicConfig::new(port));
                RelayConfig::new(self.url.clone(), quic).with_auth_token(token)
            }
            None => self.url.clone().into(),
        }
    }
}

impl FromStr for Relay {
    type Err = RelayError;

    fn from_str(text: &str) -> Result<Self, RelayError> {
        let (url, secrets) = text.trim().split_once('#').unzip();
        let url = url.unwrap_or(text.trim()).parse().ok().filter(|url: &RelayUrl| {
            text.len() <= MAX_BYTES
                && url.scheme() == "https"
                && url.authority().find('@').is_none()
        });
        let url = url.ok_or(RelayError::NotAnAddress)?;
        let decode = |secrets: &str| {
            let bytes = BASE32_DNSSEC.decode(secrets.as_bytes()).ok()?;
            let (pin, token) = bytes.split_first_chunk()?;
            Some((*pin, token.try_into().ok()?))
        };
        let secrets = secrets.map(|secrets| decode(secrets).ok_or(RelayError::Damaged));
        Ok(Self { url, secrets: secrets.transpose()? })
    }
}

impl fmt::Display for Relay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.url)?;
        self.secrets.map_or(Ok(()), |(pin, token)| {
            write!(f, "#{}", BASE32_DNSSEC.encode(&[&pin[..], &token].concat()))
        })
    }
}

/// Without the token.
impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Relay({})", self.url)
    }
}

/// The relays with these addresses, each once.
pub(crate) fn parse_all<'a>(
    addresses: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<Relay>, crate::Error> {
    const MAX_RELAYS: usize = 8;
    let mut relays = Vec::<Relay>::new();
    for address in addresses {
        let relay: Relay = address.parse()?;
        if relays.iter().all(|known| known.url != relay.url) {
            relays.push(relay);
        }
    }
    let too_many = crate::Error::Setting("a game has at most 8 relays");
    if relays.len() <= MAX_RELAYS { Ok(relays) } else { Err(too_many) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_reads_back_and_damage_to_it_is_named() {
        let relay = Relay::own("https://relay.example:31343", b"certificate", b"key").unwrap();
        let text = relay.to_string();
        assert_eq!(format!(" {text}\n").parse(), Ok(relay.clone()));
        assert!(!format!("{relay:?}").contains(&relay.token().unwrap()[..8]));
        assert_eq!(text[..text.len() - 8].parse::<Relay>(), Err(RelayError::Damaged));
        for wrong in ["", "relay.example", "http://relay.example", "https://", "https://a:b@c"] {
            assert_eq!(wrong.parse::<Relay>(), Err(RelayError::NotAnAddress), "{wrong}");
        }
    }
}
