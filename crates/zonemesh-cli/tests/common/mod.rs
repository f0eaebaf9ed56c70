//! Runs the command as a user's script would, and follows what it prints.

#![allow(dead_code, reason = "each test program uses a part")]

use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub const ZONEMESH: &str = env!("CARGO_BIN_EXE_zonemesh");

/// A running `zonemesh play`, which is killed when this is dropped.
pub struct Player {
    pub child: Child,
    /// Each with when it came.
    lines: Arc<Mutex<Vec<(Instant, Value)>>>,
}

impl Player {
    /// `command` ends in the program; the flags are split at spaces.
    pub fn start(mut command: Command, flags: &str) -> Self {
        command.args(["play", "--json-entities"]).args(flags.split_whitespace());
        Self::follow(command)
    }

    /// `command` is whole, and prints JSON.
    pub fn follow(mut command: Command) -> Self {
        if command.get_envs().all(|(name, _)| name != "ZONEMESH_RUN_DIR") {
            command.env("ZONEMESH_RUN_DIR", env!("CARGO_TARGET_TMPDIR"));
        }
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (output, lines) =
            (BufReader::new(child.stdout.take().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let shared = lines.clone();
        std::thread::spawn(move || {
            // A process that is killed may leave half a line.
            let parsed = output.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
            parsed.for_each(|line| shared.lock().unwrap().push((Instant::now(), line)));
        });
        Self { child, lines }
    }

    /// The newest event of this kind, or null.
    pub fn last(&self, event: &str) -> Value {
        let lines = self.lines.lock().unwrap();
        let last = lines.iter().rfind(|(_, line)| line["event"] == event);
        last.map(|(_, line)| line.clone()).unwrap_or_default()
    }

    pub fn all(&self, event: &str) -> Vec<Value> {
        let lines = self.lines.lock().unwrap();
        lines.iter().map(|(_, line)| line).filter(|line| line["event"] == event).cloned().collect()
    }

    /// Waits for the `ready` event, and gives one of its fields.
    pub fn ready(&self, field: &str) -> String {
        wait_until(|| !self.last("ready").is_null());
        self.last("ready")[field].as_str().unwrap().into()
    }

    /// What it has printed besides views and chat, each with how long ago.
    pub fn story(&self) -> String {
        let lines = self.lines.lock().unwrap();
        let told = lines.iter().filter(|(_, l)| l["event"] != "view" && l["event"] != "game");
        told.map(|(at, line)| format!("{:>10.2?} {:.130}\n", at.elapsed(), line.to_string()))
            .collect()
    }

    /// The longest time between two views, of which the second came after `from`.
    pub fn longest_wait_since(&self, from: Instant) -> Duration {
        let lines = self.lines.lock().unwrap();
        let views: Vec<_> = lines.iter().filter(|(_, line)| line["event"] == "view").collect();
        let pairs = views.windows(2).filter(|pair| pair[1].0 > from);
        pairs.map(|pair| pair[1].0 - pair[0].0).max().unwrap_or_default()
    }

    pub fn tick(&self) -> u64 {
        self.last("view")["tick"].as_u64().unwrap_or(0)
    }

    pub fn role(&self) -> Value {
        self.last("role")["role"].clone()
    }

    /// How many players are in its newest view, and haven't dropped.
    pub fn sees_players(&self) -> usize {
        let view = self.last("view");
        view["entities"].as_array().into_iter().flatten().filter(|e| e["away"] == false).count()
    }

    /// Waits for a view that is newer than its newest.
    pub fn assert_plays_on(&self) {
        let before = self.last("view");
        wait_until(|| self.last("view") != before);
    }

    /// A view that says it isn't complete, as just after an outage, needn't add up. Such views
    /// must come to an end.
    pub fn assert_every_view_has_coins(&self, total: u64) {
        wait_until(|| self.last("view")["complete"] == true);
        for view in self.all("view").iter().filter(|view| view["complete"] == true) {
            let coins =
                view["entities"].as_array().unwrap().iter().map(|e| e["coins"].as_u64().unwrap());
            assert_eq!(coins.sum::<u64>(), total, "{view}");
        }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Runs iproute2's command, and returns what it prints.
pub fn ip(args: &str) -> String {
    let output = Command::new("ip").args(args.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "ip {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

#[track_caller]
pub fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Waits until all see all, with one owner and all the standbys there can be. Returns the owner.
#[track_caller]
pub fn settle(players: &[Player]) -> usize {
    let with_role =
        |role: &'static str| (0..players.len()).filter(move |&n| players[n].role() == role);
    let mut owner = 0;
    wait_until(|| {
        owner = with_role("owner").next().unwrap_or(0);
        let epoch = players[owner].last("role")["epoch"].clone();
        (with_role("owner").count(), with_role("standby").count()) == (1, players.len().min(3) - 1)
            && players
                .iter()
                .all(|p| p.sees_players() == players.len() && p.last("view")["epoch"] == epoch)
    });
    owner
}

#[track_caller]
pub fn assert_fails(output: &Output, code: i32, cause: &str) {
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(code) && error.contains(cause),
        "{}: {error}",
        output.status
    );
}
