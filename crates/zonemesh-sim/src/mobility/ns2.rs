//! Reads the movement files of ns-2, as `setdest`, BonnMotion and SUMO write them.
//!
//! Such a file is Tcl, of which only the lines that place and move nodes are understood. Any other
//! line is an error, apart from comments and those for `$god_`, so nothing is skipped unnoticed.

use super::{Movement, Path};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use zonemesh_core::glam::DVec2;

const TIMES_S: RangeInclusive<f64> = 0.0..=1e6;
/// Further out, positions are no longer exact to a tenth of a metre.
const COORDINATES_M: RangeInclusive<f64> = -1e6..=1e6;
const SPEEDS_M_S: RangeInclusive<f64> = 0.0..=1e6;

/// Why a movement file can't be read, and where.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Ns2Error {
    /// Counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: Ns2Problem,
}

/// What is wrong with a line of a movement file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Ns2Problem {
    #[error(
        "expected `$node_(N) set X_ METRES` or `$ns_ at SECONDS \"$node_(N) setdest X Y SPEED\"`, \
         but found {0:?}"
    )]
    Unknown(String),
    #[error("the {what} is {text:?}: give a number from {} to {}", range.start(), range.end())]
    Number { what: &'static str, text: String, range: RangeInclusive<f64> },
    #[error("node {0} has a height, but the simulated world is flat: set Z_ to 0")]
    Height(u32),
    #[error("node {node} already starts at another {axis}")]
    PlacedTwice { node: u32, axis: &'static str },
    #[error("node {node} has no start: add `$node_({node}) set {axis} METRES`")]
    Unplaced { node: u32, axis: &'static str },
    #[error("a file may have at most {} nodes", Movement::MAX_NODES)]
    TooManyNodes,
    #[error("the file ends without having placed a node")]
    Empty,
}

const AXES: [&str; 2] = ["X_", "Y_"];

enum Order {
    Set { axis: usize, metres: f64 },
    HeadFor { to: DVec2, speed_m_s: f64 },
    Nothing,
}

struct Node {
    first_line: usize,
    start: [Option<f64>; 2],
    orders: Vec<(f64, Order)>,
}

impl Movement {
    /// The most nodes in a movement file.
    pub const MAX_NODES: usize = 1024;

    /// Reads an ns-2 movement file. Nodes come in the order of their numbers, which may have gaps.
    pub fn from_ns2(text: &str) -> Result<Self, Ns2Error> {
        let mut nodes = BTreeMap::new();
        let mut lines = 0;
        for line in text.lines().flat_map(|line| line.split('\r')) {
            lines += 1;
            read_line(&mut nodes, lines, line)
                .map_err(|problem| Ns2Error { line: lines, problem })?;
        }
        if nodes.is_empty() {
            return Err(Ns2Error { line: lines.max(1), problem: Ns2Problem::Empty });
        }
        let paths = nodes.into_iter().map(|(number, node)| node.into_path(number));
        Ok(Self { paths: paths.collect::<Result<_, _>>()? })
    }
}

fn read_line(nodes: &mut BTreeMap<u32, Node>, line: usize, text: &str) -> Result<(), Ns2Problem> {
    let unknown = || Ns2Problem::Unknown(text.trim().chars().take(80).collect());
    let code = text.split('#').next().unwrap_or_default().trim().trim_end_matches(';').trim_end();
    let (at_s, command) = match code.split_once('"') {
        None => (None, code),
        Some((timer, quoted)) => {
            let ["$ns_" | "$ns", "at", time] = words(timer)[..] else { return Err(unknown()) };
            let command = quoted.strip_suffix('"').ok_or_else(unknown)?;
            (Some(number("time", time, TIMES_S)?), command)
        }
    };
    let words = words(command);
    let (number, order) = match words[..] {
        [] | ["$god_", "set-dist", _, _, _] | ["set", "god_", "[God", "instance]"] => return Ok(()),
        [name, ref rest @ ..] => {
            let number = name.strip_prefix("$node_(").and_then(|it| it.strip_suffix(')'));
            let number = number.and_then(|it| it.parse().ok()).ok_or_else(unknown)?;
            (number, read_order(number, rest)?.ok_or_else(unknown)?)
        }
    };
    if nodes.len() >= Movement::MAX_NODES && !nodes.contains_key(&number) {
        return Err(Ns2Problem::TooManyNodes);
    }
    let blank = Node { first_line: line, start: [None; 2], orders: Vec::new() };
    let node = nodes.entry(number).or_insert(blank);
    match (at_s, order) {
        (None, Order::Set { axis, metres }) => {
            if *node.start[axis].get_or_insert(metres) != metres {
                return Err(Ns2Problem::PlacedTwice { node: number, axis: AXES[axis] });
            }
        }
        (at_s, order) => node.orders.push((at_s.unwrap_or(0.0), order)),
    }
    Ok(())
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

fn read_order(node: u32, words: &[&str]) -> Result<Option<Order>, Ns2Problem> {
    let coordinate = |text| number("coordinate", text, COORDINATES_M);
    Ok(Some(match *words {
        ["set", "X_", x] => Order::Set { axis: 0, metres: coordinate(x)? },
        ["set", "Y_", y] => Order::Set { axis: 1, metres: coordinate(y)? },
        ["set", "Z_", z] if coordinate(z)? == 0.0 => Order::Nothing,
        ["set", "Z_", _] => return Err(Ns2Problem::Height(node)),
        ["setdest", x, y, speed] => Order::HeadFor {
            to: DVec2::new(coordinate(x)?, coordinate(y)?),
            speed_m_s: number("speed", speed, SPEEDS_M_S)?,
        },
        _ => return Ok(None),
    }))
}

fn number(what: &'static str, text: &str, range: RangeInclusive<f64>) -> Result<f64, Ns2Problem> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    // Adding zero turns -0 into 0, which sorts with the other zeros.
    number.map(|number: f64| number + 0.0).ok_or_else(|| Ns2Problem::Number {
        what,
        text: text.chars().take(40).collect(),
        range,
    })
}

impl Node {
    fn into_path(mut self, node: u32) -> Result<Path, Ns2Error> {
        let start = |axis: usize| {
            let problem = Ns2Problem::Unplaced { node, axis: AXES[axis] };
            self.start[axis].ok_or(Ns2Error { line: self.first_line, problem })
        };
        let mut path = Path::standing_at(DVec2::new(start(0)?, start(1)?));
        self.orders.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (at_s, order) in self.orders {
            match order {
                Order::HeadFor { to, speed_m_s } => _ = path.head_for(at_s, to, speed_m_s),
                Order::Set { axis, metres } => {
                    let mut to = path.position(at_s);
                    to[axis] = metres;
                    path.jump(at_s, to);
                }
                Order::Nothing => {}
            }
        }
        Ok(path)
    }
}
