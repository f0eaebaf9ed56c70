//! The flags of `sim election`, and the trial that they ask for.

use crate::BadInput;
use crate::args::share;
use clap::{ArgGroup, Args, value_parser};
use std::path::PathBuf;
use std::time::Duration;
use zonemesh::sim::election::{PaperOptions, Rule};
use zonemesh::sim::mobility::Scenario;

pub const MAX_SECONDS: u64 = 86_400;

#[derive(Args)]
#[command(group(ArgGroup::new("mesh").required(true)))]
pub struct ElectionArgs {
    /// school15, train15, stress10, school35, train35 or stress25
    #[arg(long, value_name = "NAME", group = "mesh")]
    pub scenario: Option<Scenario>,
    /// A NetJSON NetworkGraph
    #[arg(long, value_name = "FILE", group = "mesh")]
    pub graph: Option<PathBuf>,
    /// An ns-2 movement file
    #[arg(long, value_name = "FILE", group = "mesh")]
    pub movement: Option<PathBuf>,
    /// The radio range in a movement file, in metres
    #[arg(long, value_name = "M", default_value_t = 250.0, conflicts_with_all = ["scenario", "graph"], value_parser = range)]
    pub range: f32,
    /// cover, paper or paper-improved
    #[arg(long, default_value_t)]
    pub rule: Rule,
    /// The share of beacons and replies that each receiver loses
    #[arg(long, value_name = "F", default_value_t = 0.0, value_parser = share)]
    pub loss: f32,
    /// How many seeds to run [default: 20, and 1 for a graph]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    pub runs: Option<u32>,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// The length of a run [default: 900; 120 for a graph; longer if a movement file is]
    #[arg(long, value_name = "S", value_parser = value_parser!(u64).range(20..=MAX_SECONDS))]
    pub seconds: Option<u64>,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Draw the mesh at the end of the first run, and the servers over time
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    pub plot: Option<PathBuf>,
    #[command(flatten, next_help_heading = "The paper's rule")]
    paper: PaperArgs,
}

#[derive(Args, Default, PartialEq)]
struct PaperArgs {
    /// Beacons a second, from 0.1 to 10 [default: 2, and 0.5 when improved]
    #[arg(long, value_name = "PER_S", value_parser = beacon_gap)]
    beacon_rate: Option<Duration>,
    /// The first improvement alone: a beacon every two seconds
    #[arg(long, conflicts_with = "beacon_rate")]
    slow_beacons: bool,
    /// The second alone: a player who finds a game under way holds no election
    #[arg(long)]
    late_joining: bool,
    /// The third alone: a player sends three beacons before it decides
    #[arg(long)]
    three_beacons: bool,
}

impl ElectionArgs {
    /// The rule, with the changes that the paper's flags ask for.
    pub fn rule(&self) -> Result<Rule, BadInput> {
        let PaperArgs { beacon_rate, slow_beacons, late_joining, three_beacons } = self.paper;
        let slow_gap = slow_beacons.then_some(PaperOptions::IMPROVED.beacon_gap);
        match self.rule {
            Rule::Paper(options) => Ok(Rule::Paper(PaperOptions {
                beacon_gap: beacon_rate.or(slow_gap).unwrap_or(options.beacon_gap),
                late_joining: options.late_joining || late_joining,
                three_beacons: options.three_beacons || three_beacons,
            })),
            Rule::Cover if self.paper == PaperArgs::default() => Ok(Rule::Cover),
            Rule::Cover => Err(BadInput(
                "--beacon-rate, --slow-beacons, --late-joining and --three-beacons change the \
                 paper's rule: add --rule paper"
                    .into(),
            )),
        }
    }
}

fn range(text: &str) -> Result<f32, &'static str> {
    let metres = text.parse().ok().filter(|metres| (0.1..=1e6).contains(metres));
    metres.ok_or("give metres from 0.1 to 1000000, such as 250")
}

fn beacon_gap(rate: &str) -> Result<Duration, &'static str> {
    let gap = rate.parse().ok().and_then(|rate: f64| Duration::try_from_secs_f64(1.0 / rate).ok());
    let gap = gap.filter(|gap| (PaperOptions::MIN_GAP..=PaperOptions::MAX_GAP).contains(gap));
    gap.ok_or("give beacons a second from 0.1 to 10, such as 0.5")
}

fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    let is_svg = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg"));
    is_svg.then_some(path).ok_or("the plot is an SVG picture: give a name that ends in .svg")
}
