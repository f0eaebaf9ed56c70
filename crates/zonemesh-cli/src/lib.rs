//! The `zonemesh` command, for any game.
//!
//! Implement [`Playable`] and call [`main`], and your game has `play`, `serve`, `demo`, `sim` and `bench`.
//! The [`coins`] game, which the `zonemesh` binary plays, is the example.

mod accounts;
mod args;
mod balance;
mod bench;
mod bots;
mod children;
pub mod coins;
mod config;
mod demo;
mod election;
mod faults;
mod guests;
mod logs;
mod loopback;
mod mesh_args;
mod outing;
mod output;
mod page;
mod play;
mod relay;
mod seeds;
mod serve;
mod session;
mod signals;
mod status;
mod store;
mod troupe;

use args::{Bench, Command, Simulation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::process::ExitCode;
use zonemesh::sim::Bot;
use zonemesh::{Vec2, View};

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

    /// The game's own flags for a world that is worth dividing. `demo --hosting fleet` starts from them.
    const LARGE_WORLD: &[&str] = &[];

    /// An entity's fields for the page and for `--json-entities`. It must serialise as a map.
    fn describe(entity: &Self::Entity) -> impl Serialize;

    /// What a whole view of the default world adds up to in every tick, if the game conserves
    /// something. `bench failover` checks it.
    fn conserved(_entities: &[serde_json::Value]) -> Option<u64> {
        None
    }

    /// The input that takes a player towards a spot, for calling the crowd in a fleet's demo.
    fn head_for(_view: &View<Self>, _spot: Vec2) -> Option<Self::Input> {
        None
    }
}

/// Runs the command that the process's arguments name.
///
/// The exit code is 0 on success, 2 for a wrong flag, file, code or ticket, and 1 otherwise.
pub fn main<G: Playable>() -> ExitCode {
    let Err(error) = run::<G>() else { return ExitCode::SUCCESS };
    output::print_error(&format!("error: {}", output::printable(&format!("{error:#}"))));
    ExitCode::from(if is_users_mistake(&error) { 2 } else { 1 })
}

fn run<G: Playable>() -> anyhow::Result<()> {
    let cli = config::parse::<G>()?;
    let _logs = logs::start(matches!(cli.command, Command::Serve(_)), cli.json);
    match cli.command {
        Command::Play(args) => play::run::<G>(*args, cli.json),
        Command::Serve(args) => serve::run::<G>(*args, cli.json),
        Command::Account(args) => accounts::run::<G>(&args, cli.json),
        Command::Store(args) => store::show::<G>(&args, cli.json),
        Command::Demo(args) => demo::run::<G>(args, cli.json),
        Command::Bots(args) => bots::run::<G>(&args, cli.json),
        Command::Status(args) => status::run(&args, cli.json),
        Command::Relay(args) => relay::run(&args, cli.json),
        Command::Sim(Simulation::Faults(args)) => faults::run::<G>(&args, cli.json),
        Command::Sim(Simulation::Election(args)) => election::run(&args, cli.json),
        Command::Sim(Simulation::Mesh(args)) => outing::run::<G>(&args, cli.json),
        Command::Sim(Simulation::Balance(args)) => balance::run(&args, cli.json),
        Command::Bench(Bench::Replay(args)) => bench::replay::run(&args),
        Command::Bench(Bench::Crowd(args)) => bench::crowd::run(&args, cli.json),
        Command::Bench(Bench::Failover(args)) => bench::failover::run::<G>(&args, cli.json),
        Command::Bench(Bench::Serve(args)) => bench::serve::run::<G>(&args, cli.json),
        Command::Bench(Bench::Echo { bytes }) => bench::serve::echo(bytes),
        Command::Bench(Bench::Fleet(args)) => bench::fleet::run::<G>(&args, cli.json),
        Command::Bench(Bench::Scale(args)) => bench::scale::run::<G>(&args, cli.json),
    }
}

/// Marks an error as coming from a flag or a file that the user gave.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

fn is_users_mistake(error: &anyhow::Error) -> bool {
    use zonemesh::server::{ServerFailure, StoreError};
    use zonemesh::{Error, Failure, Refusal};
    match error.downcast_ref() {
        Some(Error::Failed(failure)) => {
            matches!(
                failure,
                Failure::WrongCode { .. }
                    | Failure::StaleTicket
                    | Failure::Refused(Refusal::Login(_))
            )
        }
        Some(Error::Store { problem, .. }) => !matches!(problem, StoreError::Failed(_)),
        Some(Error::Server(failure)) => {
            matches!(failure, ServerFailure::Refused(_) | ServerFailure::Save(_))
        }
        Some(Error::System { .. } | Error::Left) => false,
        Some(_) => true,
        None => error.is::<BadInput>(),
    }
}
