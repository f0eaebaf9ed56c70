//! The command line. `S` is the game's setup, which adds flags of its own.

use crate::accounts::AccountArgs;
use crate::balance::BalanceArgs;
use crate::bench::{fleet, scale, serve};
use crate::election::ElectionArgs;
use crate::guests::GuestArgs;
use crate::mesh_args::MeshArgs;
use crate::outing::OutingArgs;
use crate::relay::RelayArgs;
use crate::serve::ServeArgs;
use crate::status::StatusArgs;
use crate::store::ShowArgs;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

/// Multiplayer games that need no fixed host.
#[derive(Parser)]
#[command(name = "zonemesh", version, args_override_self = true)]
pub struct Cli<S: Args> {
    #[command(subcommand)]
    pub command: Command<S>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command<S: Args> {
    /// Play against bots in a browser, and kill the host to see what happens
    Demo(DemoArgs<S>),
    /// Be one player; with no flags, start a party and print its code and ticket
    Play(Box<PlayArgs<S>>),
    /// Run a dedicated server; those with the same store share one world
    Serve(Box<ServeArgs<S>>),
    /// Set passwords, bans and the allow list of a server's store
    Account(AccountArgs),
    /// Show the world that a server's store holds
    Store(ShowArgs),
    /// Join a game with many bots, each over its own connection
    Bots(BotsArgs),
    /// Show the roles, the mesh, the load and the links of a node that runs on this machine
    Status(StatusArgs),
    /// Run a relay, through which players in different homes meet
    Relay(RelayArgs),
    /// Run the protocol in virtual time
    #[command(subcommand)]
    Sim(Simulation<S>),
    /// Measure
    #[command(subcommand)]
    Bench(Bench<S>),
}

#[derive(Subcommand)]
pub enum Simulation<S: Args> {
    /// Check the guarantees through crashes, partitions and bad networks drawn from seeds
    Faults(FaultsArgs<S>),
    /// Elect servers in a radio mesh, and measure how well they cover the players
    Election(Box<ElectionArgs>),
    /// Play the game on a moving radio mesh, and compare the ways of delivering frames
    Mesh(OutingArgs<S>),
    /// Replay a movement trace on a fleet, and measure how evenly it is shared out
    Balance(BalanceArgs),
}

#[derive(Subcommand)]
pub enum Bench<S: Args> {
    /// Replay a movement trace, and print the owner's CPU and the bytes to players
    Replay(ReplayArgs),
    /// Kill the owner of a party of real processes again and again, and time the gaps
    Failover(FailoverArgs),
    /// Fill a party with bots on real connections, and print the host's CPU
    Crowd(CrowdArgs),
    /// Fill one server with bots on real connections, and compare its CPU with an echo server's
    Serve(serve::Args),
    #[command(hide = true)]
    Echo { bytes: usize },
    /// Kill and drain the servers of a real fleet, and time the gaps that its players see
    Fleet(fleet::Args),
    /// Run a fleet of any size in virtual time, and print what each server costs
    Scale(scale::Args<S>),
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum HostingKind {
    /// Elected players run the game
    #[default]
    Party,
    /// Dedicated servers share it
    Fleet,
}

#[derive(Args)]
pub struct PlayArgs<S: Args> {
    /// Find the party with this code on the local network, or start it
    #[arg(long, value_name = "CODE", conflicts_with = "join")]
    pub party: Option<String>,
    /// Join a game that exists, by a ticket or by a party's code
    #[arg(long, value_name = "TICKET")]
    pub join: Option<String>,
    /// Go on with the party that this player last hosted
    #[arg(long, conflicts_with_all = ["party", "join"])]
    pub resume: bool,
    /// Start the party afresh, and set its save aside
    #[arg(long, requires = "party", conflicts_with_all = ["resume", "join"])]
    pub new_world: bool,
    /// Log in to a server as --name; the password is asked for, or taken from ZONEMESH_PASSWORD
    #[arg(long, requires_all = ["join", "name"])]
    pub login: bool,
    /// Log in to a server with the token in this file
    #[arg(long, value_name = "FILE", requires = "join", conflicts_with = "login")]
    pub token: Option<PathBuf>,
    /// Let players in other homes join through this relay; tickets then name it
    #[arg(long, value_name = "ADDRESS")]
    pub relay: Vec<String>,
    /// The same, through the relays that iroh's makers run for anyone
    #[arg(long)]
    pub public_relays: bool,
    /// The kind of game to start
    #[arg(long, value_enum, default_value_t)]
    pub hosting: HostingKind,
    /// Play by itself, with no page
    #[arg(long)]
    pub bot: bool,
    /// The name that others see
    #[arg(long)]
    pub name: Option<String>,
    /// Fitness to host, 0-99; 0 never hosts [default: measured]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(0..=99))]
    pub weight: Option<u8>,
    /// The only address to use, with or without a port
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub bind: Option<SocketAddr>,
    /// Where the identity and saves live [default: your data folder; a bot keeps none]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The page's port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "PORT", conflicts_with = "bot")]
    pub page_port: Option<u16>,
    /// The port on 127.0.0.1 that `status` asks [default: any free one]
    #[arg(long, value_name = "PORT")]
    pub status_port: Option<u16>,
    /// Like --json, and views list their entities
    #[arg(long)]
    pub json_entities: bool,
    /// Leave when standard input closes
    #[arg(long, hide = true)]
    pub tethered: bool,
    #[command(flatten)]
    pub guests: GuestArgs,
    #[command(flatten)]
    pub mesh: MeshArgs,
    #[command(flatten, next_help_heading = "A new world")]
    pub setup: S,
}

#[derive(Args)]
pub struct BotsArgs {
    /// A ticket from a member or a server
    #[arg(long, value_name = "TICKET")]
    pub join: String,
    /// How many bots
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..))]
    pub count: u16,
    /// Each bot's fitness to host, 0-99; 0 never hosts
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(0..=99))]
    pub weight: u8,
    /// The only address to use; each bot takes a port of its own
    #[arg(long, value_name = "ADDR", value_parser = |text: &str| address(text).map(|addr| addr.ip()))]
    pub bind: Option<IpAddr>,
    /// Leave when standard input closes
    #[arg(long, hide = true)]
    pub tethered: bool,
    #[command(flatten)]
    pub mesh: MeshArgs,
}

#[derive(Args)]
pub struct DemoArgs<S: Args> {
    /// How many bots play; in a party each is a process, and 24 fit [default: 5, or 80 in a fleet]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=500))]
    pub bots: Option<u16>,
    /// The kind of game to start
    #[arg(long, value_enum, default_value_t)]
    pub hosting: HostingKind,
    /// The page's port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "PORT")]
    pub page_port: Option<u16>,
    #[command(flatten)]
    pub mesh: MeshArgs,
    #[command(flatten, next_help_heading = "The world")]
    pub setup: S,
}

#[derive(Args)]
pub struct FaultsArgs<S: Args> {
    /// The hosting to test
    #[arg(long, value_enum, default_value_t)]
    pub hosting: HostingKind,
    /// How many seeds to run; with one, a violation is printed with all that led to it
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    pub runs: u32,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Players in each run; a fleet has up to six servers besides
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u8).range(1..=128))]
    pub nodes: u8,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    #[command(flatten, next_help_heading = "The world")]
    pub setup: S,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// A CSV file, plain or gzipped, with the columns tick, id, kind, x, y, heading and health
    pub trace: PathBuf,
    /// The share of datagrams that is lost in each direction
    #[arg(long, value_name = "F", default_value_t = 0.0, value_parser = share)]
    pub loss: f32,
    /// Losses come in runs of about this many datagrams
    #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = |text: &str| text.parse().ok().filter(|n| (1.0..=100.0_f32).contains(n)).ok_or("give a number from 1 to 100"))]
    pub burst: f32,
    /// Each datagram takes up to this much longer, counted in whole ticks
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = value_parser!(u32).range(0..=1000))]
    pub jitter_ms: u32,
    /// Players' round trips are spread from 100 ms to this
    #[arg(long, value_name = "MS", default_value_t = 100, value_parser = value_parser!(u32).range(100..=1000))]
    pub max_round_trip_ms: u32,
    /// The speed of each player's link, in kbit/s, counting the transport's headers
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(16..=1_000_000))]
    pub kbit: Option<u32>,
    /// Ticks that are left out of the times, the bytes and the staleness
    #[arg(long, value_name = "TICKS", default_value_t = 20)]
    pub warm_up: u32,
    /// Decides which datagrams are lost
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

#[derive(Args)]
pub struct FailoverArgs {
    /// Processes in the party
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u8).range(2..=64))]
    pub players: u8,
    /// How often the owner gets SIGKILL, and how often SIGTERM
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u16).range(1..))]
    pub kills: u16,
}

#[derive(Args)]
pub struct CrowdArgs {
    /// Players in the party, the host among them
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = value_parser!(u8).range(2..=128))]
    pub players: u8,
    /// How long to measure
    #[arg(long, value_name = "S", default_value_t = 10, value_parser = value_parser!(u16).range(1..))]
    pub seconds: u16,
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let bare = text.trim_start_matches('[').trim_end_matches(']');
    let addr = text.parse().or_else(|_| bare.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 0)));
    addr.map_err(|_| "give an IP address, such as 192.168.1.5 or 192.168.1.5:4000")
}

pub fn share(text: &str) -> Result<f32, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=0.9).contains(share));
    share.ok_or("give a share from 0 to 0.9, such as 0.05")
}
