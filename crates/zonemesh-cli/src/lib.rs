//! The `zonemesh` command, for any game.
//!
//! Implement [`Playable`] and call [`main`], and your game has `play`, `demo`, `sim` and `bench`.
//! The [`coins`] game, which the `zonemesh` binary plays, is the example.

mod args;
mod bench;
mod bots;
mod children;
pub mod coins;
mod demo;
mod election;
mod faults;
mod guests;
mod loopback;
mod mesh_args;
mod outing;
mod output;
mod page;
mod play;
mod relay;
mod seeds;
mod session;
mod signals;
mod status;

use args::{Bench, Cli, Command, Simulation};
use clap::Parser;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::process::ExitCode;
use tracing_subscriber::EnvFilter;
use zonemesh::sim::Bot;

/// What the commands need from a game, beyond its rules and its bot.
pub trait Playable:
    Bot<
        Input: DeserializeOwned,
        Command: DeserializeOwned,
        Event: Serialize,
        Setup: Serialize + clap::Args,
    >
{
    /// The files of the browser page. `docs/commands.md` has the messages that it exchanges.
    type Page: rust_embed::Embed;

    /// An entity's fields for the page and for `--json-entities`. It must serialise as a map.
    fn describe(entity: &Self::Entity) -> impl Serialize;

    /// What a whole view of the default world adds up to in every tick, if the game conserves
    /// something. `bench failover` checks it.
    fn conserved(_entities: &[serde_json::Value]) -> Option<u64> {
        None
    }
}

/// Runs the command that the process's arguments name.
///
/// The exit code is 0 on success, 2 for a wrong flag, file, code or ticket, and 1 otherwise.
pub fn main<G: Playable>() -> ExitCode {
    let cli = Cli::<G::Setup>::parse();
    let filter = EnvFilter::try_from_env("ZONEMESH_LOG").unwrap_or_else(|_| EnvFilter::new("off"));
    let filter = guests::without_secrets(filter);
    _ = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).try_init();
    let outcome = match cli.command {
        Command::Play(args) => play::run::<G>(*args, cli.json),
        Command::Demo(args) => demo::run::<G>(args, cli.json),
        Command::Bots(args) => bots::run::<G>(&args, cli.json),
        Command::Status(args) => status::run(&args, cli.json),
        Command::Relay(args) => relay::run(&args, cli.json),
        Command::Sim(Simulation::Faults(args)) => faults::run::<G>(&args, cli.json),
        Command::Sim(Simulation::Election(args)) => election::run(&args, cli.json),
        Command::Sim(Simulation::Mesh(args)) => outing::run::<G>(&args, cli.json),
        Command::Bench(Bench::Replay(args)) => bench::replay::run(&args),
        Command::Bench(Bench::Crowd(args)) => bench::crowd::run(&args, cli.json),
        Command::Bench(Bench::Failover(args)) => bench::failover::run::<G>(&args, cli.json),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    output::print_error(&format!("error: {}", output::printable(&format!("{error:#}"))));
    ExitCode::from(if is_users_mistake(&error) { 2 } else { 1 })
}

/// Marks an error as coming from a flag or a file that the user gave.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

fn is_users_mistake(error: &anyhow::Error) -> bool {
    use zonemesh::{Error, Failure};
    match error.downcast_ref() {
        Some(Error::Failed(failure)) => {
            matches!(failure, Failure::WrongCode { .. } | Failure::StaleTicket)
        }
        Some(Error::System { .. } | Error::Left) => false,
        Some(_) => true,
        None => error.is::<BadInput>(),
    }
}
