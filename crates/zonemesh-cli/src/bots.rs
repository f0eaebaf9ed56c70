//! `zonemesh bots`: a troupe that plays until it is stopped.

use crate::args::BotsArgs;
use crate::output::{print_json, print_words};
use crate::session::drive_bot;
use crate::signals::Signals;
use crate::troupe::{POLL, Troupe};
use crate::{BadInput, Playable};
use anyhow::Result;
use serde_json::json;
use std::time::{Duration, Instant};
use zonemesh::{Hosting, MAX_PLAYERS};

const REPORT_EVERY: Duration = Duration::from_secs(1);

pub fn run<G: Playable>(args: &BotsArgs, json: bool) -> Result<()> {
    let (hosting, count) = (args.mesh.apply(Hosting::join(&args.join)), usize::from(args.count));
    if count >= MAX_PLAYERS && !hosting.is_dedicated() {
        let most = MAX_PLAYERS - 1;
        let rule = format!(
            "--count may be at most {most}: a party holds {MAX_PLAYERS} players, and has one already"
        );
        return Err(BadInput(rule).into());
    }
    let signals = Signals::watch()?;
    if args.tethered {
        signals.tether();
    }
    let hosting = args.bind.into_iter().fold(hosting, |hosting, ip| hosting.bind((ip, 0)));
    let mut troupe = Troupe::<G>::new(hosting, count, args.weight);
    let (mut reported_at, mut last_playing) = (Instant::now(), 0);
    while !signals.has_come() {
        troupe.step(|_, node, view, random| drive_bot(node, view, random))?;
        std::thread::sleep(POLL);
        let playing = troupe.playing()?;
        if playing != last_playing && (playing == count || reported_at.elapsed() > REPORT_EVERY) {
            (last_playing, reported_at) = (playing, Instant::now());
            match json {
                true => print_json(&json!({"event": "bots", "playing": playing, "count": count}))?,
                false => print_words(&format!("{playing} of {count} bots are playing."))?,
            }
        }
    }
    Ok(())
}
