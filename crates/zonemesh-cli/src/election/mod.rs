//! `zonemesh sim election`: many seeds of the election in one mesh, on every core.

mod args;
mod layout;
mod netjson;
mod plot;
mod summary;

pub use args::ElectionArgs;

use crate::BadInput;
use crate::output::{print_json, print_words};
use crate::seeds::Seeds;
use anyhow::{Result, ensure};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};
use summary::Summary;
use zonemesh::sim::election::{Mesh, Trial};
use zonemesh::sim::mobility::{Movement, Scenario};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Nothing moves in a graph, and the election settles well within this.
const GRAPH_DURATION: Duration = Duration::from_secs(120);

/// A mesh, and what the user calls it.
struct Subject {
    name: String,
    mesh: Mesh,
    /// The ids of a graph's players.
    ids: Option<Vec<String>>,
}

pub fn run(args: &ElectionArgs, json: bool) -> Result<()> {
    let started = Instant::now();
    let rule = args.rule()?;
    let subject = load(args)?;
    let (duration, runs) = match &subject.mesh {
        Mesh::Graph(_) => (GRAPH_DURATION, 1),
        Mesh::Scenario(_) => (Scenario::DURATION, 20),
        Mesh::Movement { movement, .. } => {
            let seconds = (movement.last_order().as_secs() + 1).min(args::MAX_SECONDS);
            (Scenario::DURATION.max(Duration::from_secs(seconds)), 20)
        }
    };
    let duration = args.seconds.map_or(duration, Duration::from_secs);
    let trial = Trial { rule, loss: args.loss, duration };
    let summary = run_all(args, (&trial, &subject.mesh), args.runs.unwrap_or(runs), json);
    if json {
        print_json(&summary.json(&subject, &trial, started.elapsed()))?;
    } else {
        print_words(&summary.table(&subject, &trial))?;
    }
    if let Some(path) = &args.plot {
        std::fs::write(path, plot::draw(&subject, &trial, &summary)?)
            .map_err(|error| BadInput(format!("can't write {}: {error}", path.display())))?;
    }
    Ok(())
}

fn load(args: &ElectionArgs) -> Result<Subject, BadInput> {
    let (name, (mesh, ids)) = match (args.scenario, &args.graph, &args.movement) {
        (Some(scenario), ..) => (scenario.to_string(), (Mesh::Scenario(scenario), None)),
        (_, Some(path), _) => {
            let (graph, ids) = parse_file(path, netjson::parse)?;
            (file_name(path), (Mesh::Graph(graph), Some(ids)))
        }
        (.., Some(path)) => {
            let movement = parse_file(path, |text| Ok(Movement::from_ns2(text)?))?;
            (file_name(path), (Mesh::Movement { movement, range_m: args.range }, None))
        }
        _ => unreachable!("clap asks for one of the three"),
    };
    Ok(Subject { name, mesh, ids })
}

fn file_name(path: &Path) -> String {
    crate::output::printable(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn parse_file<T>(path: &Path, parse: impl Fn(&str) -> Result<T>) -> Result<T, BadInput> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "a file may have at most 256 MiB");
        parse(&encoding_rs::UTF_8.decode(&bytes).0)
    };
    read().map_err(|error| BadInput(format!("{}: {error:#}", path.display())))
}

fn run_all(args: &ElectionArgs, (trial, mesh): (&Trial, &Mesh), runs: u32, quiet: bool) -> Summary {
    let seeds = Seeds::new(args.seed, runs, args.threads);
    let summary = seeds.run(quiet, |seed| trial.run(mesh, seed), |outcomes| Summary::of(outcomes));
    summary.expect("there is at least one run")
}
