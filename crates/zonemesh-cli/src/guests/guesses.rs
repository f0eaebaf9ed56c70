//! Limits wrong guesses by source. One that has none left isn't told whether it guessed right.

use super::address::Source;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const AT_ONCE: u32 = 5;
const EVERY: Duration = Duration::from_secs(10);
const MAX_SOURCES: usize = 4096;

/// For each source, the time by which its wrong guesses are forgiven.
#[derive(Default)]
pub struct Guesses(HashMap<Source, Instant>);

impl Guesses {
    pub fn allows(&self, now: Instant, source: Source) -> bool {
        self.0.get(&source).is_none_or(|&forgiven| forgiven <= now + EVERY * (AT_ONCE - 1))
    }

    pub fn note_wrong(&mut self, now: Instant, source: Source) {
        let owed = self.0.remove(&source).map_or(now, |forgiven| forgiven.max(now));
        if self.0.len() >= MAX_SOURCES {
            let mildest = self.0.iter().min_by_key(|(_, forgiven)| **forgiven).map(|it| *it.0);
            mildest.map(|source| self.0.remove(&source));
        }
        self.0.insert(source, owed + EVERY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{IpAddr, Ipv4Addr};

    fn source(number: u32) -> Source {
        IpAddr::from(Ipv4Addr::from_bits(number)).into()
    }

    #[test]
    fn a_source_gets_five_guesses_and_then_one_in_ten_seconds_however_many_others_guess() {
        let (mut guesses, now) = (Guesses::default(), Instant::now());
        for _ in 0..AT_ONCE {
            assert!(guesses.allows(now, source(0)));
            guesses.note_wrong(now, source(0));
        }
        (1..MAX_SOURCES as u32 + 9).for_each(|number| guesses.note_wrong(now, source(number)));
        assert_eq!(guesses.0.len(), MAX_SOURCES);
        assert!(!guesses.allows(now + EVERY / 2, source(0)) && guesses.allows(now, source(1)));
        assert!(guesses.allows(now + EVERY, source(0)));
        guesses.note_wrong(now + EVERY, source(0));
        assert!(!guesses.allows(now + EVERY, source(0)));
    }
}
