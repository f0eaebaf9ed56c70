//! `zonemesh demo`: hosts on loopback, and a page from which to play and to kill them.
//!
//! A host is this same command line run again, which passes on the game's own flags, with its part
//! in the environment.

mod fleet;
mod party;

use crate::Playable;
use crate::args::{DemoArgs, HostingKind};
use crate::children::Bot;
use anyhow::Result;

const PART: &str = "ZONEMESH_DEMO_PART";

pub fn run<G: Playable>(args: DemoArgs<G::Setup>, json: bool) -> Result<()> {
    match args.hosting {
        HostingKind::Party => party::run::<G>(args, json),
        HostingKind::Fleet => fleet::run::<G>(args, json),
    }
}

fn spawn(
    part: &impl serde::Serialize,
    on_line: impl FnMut(String) + Send + 'static,
) -> Result<Bot> {
    let part = serde_json::to_string(part)?;
    Bot::spawn(|command| _ = command.args(std::env::args_os().skip(1)).env(PART, part), on_line)
}
