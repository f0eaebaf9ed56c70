//! `zonemesh bots`: many players in one process, each a node with its own sockets and connections.

use crate::args::BotsArgs;
use crate::output::{print_json, print_words};
use crate::session::drive_bot;
use crate::signals::Signals;
use crate::{BadInput, Playable};
use anyhow::Result;
use serde_json::json;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zonemesh::{Hosting, MAX_PLAYERS, Node, Phase, Random};

/// Each bot looks at its view about this often.
const POLL: Duration = Duration::from_millis(10);
const MAX_JOINING: usize = 2;
const REPORT_EVERY: Duration = Duration::from_secs(1);

pub fn run<G: Playable>(args: &BotsArgs, json: bool) -> Result<()> {
    if usize::from(args.count) >= MAX_PLAYERS {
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
    let mut bots: Vec<(Arc<Node<G>>, u64)> = Vec::new();
    let (mut random, mut reported_at, mut last_playing) =
        (Random::new(std::process::id().into()), Instant::now(), 0);
    loop {
        // A few at a time, since a hundred handshakes at once would starve those who play.
        let joining = bots.iter().filter(|(_, last_tick)| *last_tick == 0).count();
        if bots.len() < args.count.into() && joining < MAX_JOINING && !signals.has_come() {
            let mut hosting = args
                .mesh
                .apply(Hosting::join(&args.join))
                .name(format!("Bot {}", bots.len() + 1))
                .weight(args.weight)
                .without_beacons();
            hosting = args.bind.into_iter().fold(hosting, |hosting, ip| hosting.bind((ip, 0)));
            bots.push((signals.on_signal_leave(Node::start(hosting)?), 0));
        }
        std::thread::sleep(POLL);
        for (node, last_tick) in &mut bots {
            let view = node.view();
            if view.tick() != std::mem::replace(last_tick, view.tick()) {
                drive_bot(node, &view, &mut random);
                _ = (node.notices(), node.events());
            }
        }
        let phases: Vec<_> = bots.iter().map(|(node, _)| node.status().phase).collect();
        let playing = phases.iter().filter(|&phase| *phase == Phase::Playing).count();
        if playing != last_playing
            && (playing == usize::from(args.count) || reported_at.elapsed() > REPORT_EVERY)
        {
            (last_playing, reported_at) = (playing, Instant::now());
            match json {
                true => {
                    print_json(&json!({"event": "bots", "playing": playing, "count": args.count}))?
                }
                false => print_words(&format!("{playing} of {} bots are playing.", args.count))?,
            }
        }
        if let Some(Phase::Failed(failure)) =
            phases.iter().find(|phase| matches!(phase, Phase::Failed(_)))
        {
            bots.iter().for_each(|(node, _)| node.leave());
            return Err(zonemesh::Error::from(failure.clone()).into());
        }
        if signals.has_come() && phases.iter().all(Phase::is_over) {
            return Ok(());
        }
    }
}
