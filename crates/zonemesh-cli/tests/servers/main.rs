//! Dedicated servers on real sockets and real databases, all on loopback.
//!
//! A test that takes a [`Site`] is written once, and runs on SQLite and, with `--ignored`, on a
//! PostgreSQL cluster of its own.

#![cfg(target_os = "linux")]

/// Makes two tests of each function.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&crate::Site::sqlite()) })*
        }
        mod postgres {
            $(#[test] #[ignore = "needs PostgreSQL"] fn $test() { super::$test(&crate::Site::postgres()) })*
        }
    };
}

mod accounts;
#[path = "../common/mod.rs"]
mod common;
mod crashes;
mod operation;
mod parties;
mod postbox;
mod site;
mod store;

use common::{Player, ZONEMESH, assert_fails, wait_until};
use site::Site;
use std::process::Command;

fn signal(process: &Player, name: &str) {
    let pid = process.child.id().to_string();
    assert!(Command::new("kill").args([name, &pid]).status().unwrap().success());
}

/// Sends SIGTERM, and waits for the process to end well.
fn stop(mut process: Player) {
    signal(&process, "-TERM");
    assert!(process.child.wait().unwrap().success());
}

fn bot(ticket: &str, flags: &str) -> Player {
    Player::start(
        Command::new(ZONEMESH),
        &format!("--bot --bind 127.0.0.1 --join {ticket} {flags}"),
    )
}

fn bots(ticket: &str, count: usize) -> Player {
    let mut command = Command::new(ZONEMESH);
    command.args(["bots", "--json", "--bind", "127.0.0.1", "--join", ticket, "--count"]);
    command.arg(count.to_string());
    let bots = Player::follow(command);
    wait_until(|| bots.last("bots")["playing"] == count);
    bots
}
