//! Runs this command again on loopback, and follows what it prints.

use crate::children::Bot;
use anyhow::{Context, Result};
use serde_json::Value;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn start(args: &[&str]) -> Result<(Bot, Receiver<Value>)> {
    let (lines, printed) = mpsc::channel();
    let configure = |command: &mut std::process::Command| {
        _ = command
            .args(args)
            .args(["--json", "--tethered", "--bind", "127.0.0.1"])
            .env("ZONEMESH_LOG", "off")
    };
    Ok((
        Bot::spawn(configure, move |line| {
            _ = serde_json::from_str(&line).map(|line| lines.send(line))
        })?,
        printed,
    ))
}

pub fn wait_for(printed: &Receiver<Value>, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
    let deadline = Instant::now() + PATIENCE;
    std::iter::from_fn(|| {
        printed.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
    })
    .find(wanted)
    .context("a process did not get going")
}

/// The flags that were given for the game's world, or else its large one.
pub fn world<G: crate::Playable>(given: &[String]) -> Vec<&str> {
    if given.is_empty() {
        G::LARGE_WORLD.into()
    } else {
        given.iter().map(String::as_str).collect()
    }
}
