//! Limits wrong guesses at a secret. One that has none left isn't told whether it guessed right.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::ops::Add;
use std::time::Duration;

const AT_ONCE: u32 = 5;
const EVERY: Duration = Duration::from_secs(10);
const MAX_GUESSERS: usize = 4096;

/// Where a connection comes from: an IPv4 address, or an IPv6 network, of which anyone has a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source(IpAddr);

impl From<IpAddr> for Source {
    fn from(ip: IpAddr) -> Self {
        Self(match ip.to_canonical() {
            // The devices of one home share a private network, and are told apart.
            IpAddr::V6(ip) if !ip.is_unique_local() && !ip.is_unicast_link_local() => {
                Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()
            }
            ip => ip,
        })
    }
}

/// Allows each guesser, or each account, five wrong guesses and then one in ten seconds.
///
/// It holds the time, on any clock, by which each one's guesses are forgiven.
pub struct Guesses<K, T>(BTreeMap<K, T>);

impl<K, T> Default for Guesses<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Copy + Ord, T: Copy + Ord + Add<Duration, Output = T>> Guesses<K, T> {
    /// Whether a guess may be made now.
    pub fn allows(&self, now: T, guesser: K) -> bool {
        self.0.get(&guesser).is_none_or(|&forgiven| forgiven <= now + EVERY * (AT_ONCE - 1))
    }

    /// Counts one against a guesser.
    pub fn note_wrong(&mut self, now: T, guesser: K) {
        let owed = self.0.remove(&guesser).map_or(now, |forgiven| forgiven.max(now));
        if self.0.len() >= MAX_GUESSERS {
            let mildest = self.0.iter().min_by_key(|(_, forgiven)| **forgiven).map(|it| *it.0);
            mildest.map(|guesser| self.0.remove(&guesser));
        }
        self.0.insert(guesser, owed + EVERY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Time;

    #[test]
    fn a_public_ipv6_network_is_one_source_and_a_private_one_is_many() {
        let source = |ip: &str| Source::from(ip.parse::<IpAddr>().unwrap());
        assert_eq!(source("2001:db8::1"), source("2001:db8::2"));
        assert_ne!(source("2001:db8::1"), source("2001:db8:0:1::1"));
        assert_ne!(source("fd00::1"), source("fd00::2"));
        assert_eq!(source("::ffff:10.0.0.1"), source("10.0.0.1"));
    }

    #[test]
    fn a_guesser_gets_five_guesses_and_then_one_in_ten_seconds_however_many_others_guess() {
        let (mut guesses, now) = (Guesses::default(), Time::START);
        for _ in 0..AT_ONCE {
            assert!(guesses.allows(now, 0));
            guesses.note_wrong(now, 0);
        }
        (1..MAX_GUESSERS + 9).for_each(|number| guesses.note_wrong(now, number));
        assert_eq!(guesses.0.len(), MAX_GUESSERS);
        assert!(!guesses.allows(now + EVERY / 2, 0) && guesses.allows(now, 1));
        assert!(guesses.allows(now + EVERY, 0));
        guesses.note_wrong(now + EVERY, 0);
        assert!(!guesses.allows(now + EVERY, 0));
    }
}
