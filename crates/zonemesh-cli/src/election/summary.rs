//! The means and deviations over runs, as JSON and as a table.

use super::Subject;
use crate::output::printable;
use serde_json::{Value, json};
use std::time::Duration;
use zonemesh::sim::election::{Outcome, Rule, Trial};

/// The most ids that the table lists.
const MAX_LISTED: usize = 20;

struct Measure {
    field: &'static str,
    label: &'static str,
    is_share: bool,
    of: fn(&Outcome) -> Option<f64>,
}

const fn number(
    field: &'static str,
    label: &'static str,
    of: fn(&Outcome) -> Option<f64>,
) -> Measure {
    Measure { field, label, is_share: false, of }
}

const MEASURES: [Measure; 11] = [
    number("servers_start", "servers at the start", |it| Some(it.servers_start as f64)),
    number("servers_mean", "servers over time", |it| Some(it.servers_mean)),
    number("servers_end", "servers at the end", |it| Some(it.servers.len() as f64)),
    number("uncovered_end", "players uncovered at the end", |it| Some(it.uncovered.len() as f64)),
    Measure { is_share: true, ..number("one_hop", "a server in one hop", |it| it.one_hop) },
    Measure { is_share: true, ..number("two_hops", "a server in two hops", |it| it.two_hops) },
    number("startup_s", "start-up, s", |it| it.startup_s),
    number("beacons_per_s", "a player's beacons a second", |it| Some(it.beacons_per_s)),
    number("busiest_beacons_per_s", "  the busiest player's", |it| Some(it.busiest_beacons_per_s)),
    number("replies_per_s", "a player's replies a second", |it| Some(it.replies_per_s)),
    number("role_changes_per_min", "role changes a minute", |it| Some(it.role_changes_per_min)),
];
/// The first so many measures count servers.
const SERVER_COUNTS: usize = 3;

/// One measure, from the runs that have it.
#[derive(Default)]
struct Sample(Vec<f64>);

impl Sample {
    fn mean(&self) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.iter().sum::<f64>() / self.0.len() as f64)
    }

    fn deviation(&self) -> Option<f64> {
        let mean = self.mean().filter(|_| self.0.len() > 1)?;
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        Some((squares / (self.0.len() - 1) as f64).sqrt())
    }

    /// As in the paper's tables, this divides the players by the mean.
    fn players_per_server(&self, subject: &Subject) -> Option<f64> {
        self.mean().filter(|&mean| mean > 0.0).map(|mean| subject.mesh.players() as f64 / mean)
    }
}

pub struct Summary {
    pub runs: u32,
    pub first: Outcome,
    samples: [Sample; MEASURES.len()],
    /// The servers after each second, summed over runs.
    server_sums: Vec<u64>,
}

impl Summary {
    pub fn of(outcomes: impl Iterator<Item = Outcome>) -> Option<Self> {
        let mut outcomes = outcomes.peekable();
        let first = outcomes.peek()?.clone();
        let server_sums = vec![0; first.servers_by_second.len()];
        let mut summary = Self { runs: 0, first, samples: Default::default(), server_sums };
        for outcome in outcomes {
            summary.runs += 1;
            for (sample, measure) in summary.samples.iter_mut().zip(&MEASURES) {
                sample.0.extend((measure.of)(&outcome));
            }
            for (sum, &servers) in summary.server_sums.iter_mut().zip(&outcome.servers_by_second) {
                *sum += u64::from(servers);
            }
        }
        Some(summary)
    }

    pub fn mean_servers_by_second(&self) -> impl Iterator<Item = f64> {
        self.server_sums.iter().map(|&sum| sum as f64 / f64::from(self.runs))
    }

    /// A graph's servers at the end of the first run.
    fn server_ids<'a>(&self, subject: &'a Subject) -> Option<Vec<&'a str>> {
        let ids = subject.ids.as_ref()?;
        Some(self.first.servers.iter().map(|&player| ids[player].as_str()).collect())
    }

    pub fn json(&self, subject: &Subject, trial: &Trial, wall: Duration) -> Value {
        let mut object = json!({
            "rule": trial.rule.to_string(),
            "players": subject.mesh.players(),
            "runs": self.runs,
        });
        for (measure, sample) in MEASURES.iter().zip(&self.samples) {
            object[measure.field] = json!(sample.mean());
            object[format!("{}_sd", measure.field)] = json!(sample.deviation());
        }
        for (measure, sample) in MEASURES.iter().zip(&self.samples).take(SERVER_COUNTS) {
            let field = measure.field.replace("servers", "players_per_server");
            object[field] = json!(sample.players_per_server(subject));
        }
        if let Some(ids) = self.server_ids(subject) {
            object["servers"] = json!(ids);
        }
        object["simulated_s"] = json!(trial.duration.as_secs() * u64::from(self.runs));
        object["wall_s"] = json!(wall.as_secs_f64());
        object
    }

    pub fn title(&self, subject: &Subject, trial: &Trial) -> String {
        let rule = match trial.rule {
            Rule::Paper(options) if ![Rule::PAPER, Rule::PAPER_IMPROVED].contains(&trial.rule) => {
                format!(
                    "paper with a beacon every {:.2?}{}{}",
                    options.beacon_gap,
                    if options.late_joining { ", late joining" } else { "" },
                    if options.three_beacons { ", three beacons first" } else { "" },
                )
            }
            rule => rule.to_string(),
        };
        format!(
            "{}: {} players, rule {rule}, {:.0}% loss, {} × {} s",
            subject.name,
            subject.mesh.players(),
            trial.loss * 100.0,
            self.runs,
            trial.duration.as_secs(),
        )
    }

    pub fn table(&self, subject: &Subject, trial: &Trial) -> String {
        let row = |[label, mean, deviation, per_server]: [&str; 4]| {
            format!("{label:29}{mean:>9}{deviation:>11}{per_server:>18}").trim_end().to_owned()
        };
        let heading = row(["", "mean", "deviation", "players a server"]);
        let mut lines = vec![self.title(subject, trial), String::new(), heading];
        for (nth, (measure, sample)) in MEASURES.iter().zip(&self.samples).enumerate() {
            let show = |value: Option<f64>| match value {
                Some(share) if measure.is_share => format!("{:.2}%", share * 100.0),
                Some(value) => format!("{value:.2}"),
                None => "-".into(),
            };
            let per_server = (nth < SERVER_COUNTS).then(|| sample.players_per_server(subject));
            let per_server = per_server.map(show).unwrap_or_default();
            let (mean, deviation) = (show(sample.mean()), show(sample.deviation()));
            lines.push(row([measure.label, &mean, &deviation, &per_server]));
        }
        if let Some(ids) = self.server_ids(subject).filter(|ids| !ids.is_empty()) {
            let (listed, rest) = ids.split_at(ids.len().min(MAX_LISTED));
            let more = format!(" and {} more, which --json lists", rest.len());
            let more = if rest.is_empty() { "" } else { &more };
            lines.push(format!("\nservers: {}{more}", printable(&listed.join(", "))));
        }
        lines.join("\n")
    }
}
