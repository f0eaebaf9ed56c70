//! Prints a bug in the game, as its panic would have been, or a relay or a save that doesn't work, since a
//! game needn't take notices.
//!
//! One that strikes on every tick mustn't flood the terminal, and a terminal that is full or gone
//! mustn't stop a host.

use std::io::Write;
use std::thread::JoinHandle;
use std::time::Duration;
use zonemesh_core::Time;
use zonemesh_core::hosting::Notice;

const LEAST_GAP: Duration = Duration::from_secs(1);

/// The thread that prints the last complaint, and when it began.
#[derive(Default)]
pub(crate) struct Complaints(Option<(JoinHandle<()>, Time)>);

impl Complaints {
    pub fn consider(&mut self, now: Time, notice: &Notice) {
        let bug = match notice {
            Notice::Fault(fault) => fault.to_string(),
            Notice::NotSent(problem) => problem.to_string(),
            Notice::NotSaved(why) => {
                format!("the world can't be saved, and will be tried again: {why}")
            }
            Notice::NoRelay(why) => {
                format!("no relay can be used, so only players with a direct way can join: {why}")
            }
            _ => return,
        };
        if self.0.as_ref().is_none_or(|(last, at)| last.is_finished() && now - *at > LEAST_GAP) {
            let print = move || _ = writeln!(std::io::stderr(), "zonemesh: {bug}");
            self.0 = std::thread::Builder::new().spawn(print).ok().map(|thread| (thread, now));
        }
    }
}
