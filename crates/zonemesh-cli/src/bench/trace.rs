//! Reads a movement trace: CSV with a row for each entity that is new or has changed in a tick.
//!
//! It takes a file as spreadsheets save it: any usual separator, any letter case, columns in any
//! order, blank rows, and lines above the header. What could be read two ways is an error.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::io::Read;
use std::path::Path;
use zonemesh::Replicated;

const COLUMNS: [&str; 7] = ["tick", "id", "kind", "x", "y", "heading", "health"];
const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_BYTES: u64 = 2 << 30;
const MAX_TICK: u64 = 1_000_000;
/// Farther out than this, an `f32` no longer tells centimetres apart.
const MAX_METRES: f64 = 80_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Replicated)]
pub enum Kind {
    Player,
    Npc,
    Item,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Replicated)]
pub struct State {
    pub kind: Kind,
    pub x_cm: i32,
    pub y_cm: i32,
    pub heading: u8,
    /// Zero removes the entity.
    pub health: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Replicated)]
pub struct Row {
    pub tick: u32,
    /// Numbers the entities as they appear. An id that comes back begins a new life.
    pub life: u32,
    pub state: State,
}

pub struct Trace {
    /// In order of tick, the first of which is 0.
    pub rows: Vec<Row>,
    /// How many different ids are players.
    pub players: usize,
}

struct Line {
    number: u64,
    tick: u64,
    id: u64,
    state: State,
}

impl Trace {
    pub fn load(path: &Path) -> Result<Self> {
        let mut file = std::io::BufReader::new(std::fs::File::open(path)?);
        let is_gzip = std::io::BufRead::fill_buf(&mut file)?.starts_with(&[0x1f, 0x8b]);
        let source: Box<dyn Read> = if is_gzip {
            Box::new(flate2::bufread::MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "a trace may have at most 2 GiB of text");
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (offset, separator, columns) = find_header(&text)?;
        let above = text[..offset].lines().count() as u64;
        let (table, mut lines) = (&text[offset..], Vec::new());
        let marks = LazyCell::new(|| Marks::of(table, separator, columns));
        let mut records = reader(table, separator);
        let mut record = csv::StringRecord::new();
        while records.read_record(&mut record)? {
            let fields = columns.map(|column| record.get(column).unwrap_or_default().trim());
            let is_header =
                fields.iter().zip(COLUMNS).all(|(field, name)| field.eq_ignore_ascii_case(name));
            if !is_header && record.iter().any(|field| !field.trim().is_empty()) {
                let number = above + records.position().line()
                    - u64::from(table[..records.position().byte() as usize].ends_with('\n'));
                let line = parse_line(number, fields, &|| *marks);
                lines.push(line.with_context(|| format!("line {number}"))?);
            }
        }
        Self::from_lines(lines)
    }

    fn from_lines(mut lines: Vec<Line>) -> Result<Self> {
        lines.sort_by_key(|line| (line.tick, line.id));
        lines.dedup_by_key(|line| (line.tick, line.id, line.state));
        if let Some([a, b]) =
            lines.windows(2).find(|p| (p[0].tick, p[0].id) == (p[1].tick, p[1].id))
        {
            bail!(
                "lines {} and {} give id {} different values in tick {}",
                a.number,
                b.number,
                a.id,
                a.tick
            );
        }
        let first_tick = lines.first().context("it has a header and no rows")?.tick;
        // Each id's kind, and its present life if it has one.
        let mut known = FxHashMap::<u64, (Kind, Option<u32>)>::default();
        let (mut rows, mut lives) = (Vec::with_capacity(lines.len()), 0);
        for Line { number, tick, id, state } in lines {
            ensure!(
                tick - first_tick <= MAX_TICK,
                "line {number}: a trace may span at most {MAX_TICK} ticks"
            );
            let (kind, life) = known.entry(id).or_insert((state.kind, None));
            ensure!(*kind == state.kind, "line {number}: id {id} was of another kind before");
            if life.is_none() && state.health > 0 {
                (*life, lives) = (Some(lives), lives + 1);
            }
            rows.extend(life.map(|life| Row { tick: (tick - first_tick) as u32, life, state }));
            life.take_if(|_| state.health == 0);
        }
        let players = known.values().filter(|(kind, _)| *kind == Kind::Player).count();
        ensure!(
            rows.iter().any(|row| row.state.kind == Kind::Player),
            "it has no player, so nobody would be sent anything"
        );
        Ok(Self { rows, players })
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes())
}

/// Where the header starts, its separator, and the place of each of `COLUMNS` in it.
fn find_header(text: &str) -> Result<(usize, u8, [usize; 7])> {
    let (mut offset, mut nearest) = (0, COLUMNS.to_vec());
    for line in text.split_inclusive('\n').take(1000) {
        for separator in SEPARATORS {
            let Some(Ok(names)) = reader(line, separator).records().next() else { continue };
            let is_named =
                |field: &str, name| field.trim().trim_matches('"').eq_ignore_ascii_case(name);
            let count = |name| names.iter().filter(|field| is_named(field, name)).count();
            let missing: Vec<_> = COLUMNS.into_iter().filter(|name| count(name) == 0).collect();
            if missing.is_empty() {
                if let Some(name) = COLUMNS.into_iter().find(|name| count(name) > 1) {
                    bail!("the header has two columns named {name}");
                }
                let place =
                    |name| names.iter().position(|field| is_named(field, name)).unwrap_or_default();
                return Ok((offset, separator, COLUMNS.map(place)));
            } else if missing.len() < nearest.len() {
                nearest = missing;
            }
        }
        offset += line.len();
    }
    bail!("no header has all the columns {}; missing: {}", COLUMNS.join(","), nearest.join(","))
}

fn parse_line(
    number: u64,
    [tick, id, kind, x, y, heading, health]: [&str; 7],
    marks: LazyMarks,
) -> Result<Line> {
    let kinds = [("player", Kind::Player), ("npc", Kind::Npc), ("item", Kind::Item)];
    let (tick, id) = (whole("tick", tick, u64::MAX, marks)?, whole("id", id, u64::MAX, marks)?);
    let known = kinds.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(kind));
    let state = State {
        kind: known
            .ok_or_else(|| anyhow!("kind is {kind:.40?}; it must be player, npc or item"))?
            .1,
        x_cm: centimetres("x", x, marks)?,
        y_cm: centimetres("y", y, marks)?,
        heading: whole("heading", heading, 255, marks)? as u8,
        health: whole("health", health, 255, marks)? as u8,
    };
    Ok(Line { number, tick, id, state })
}

fn whole(column: &str, text: &str, most: u64, marks: LazyMarks) -> Result<u64> {
    let spelled_otherwise = || {
        decimal(text, marks)
            .filter(|n| n.fract() == 0.0 && (0.0..9e15).contains(n))
            .map(|n| n as u64)
    };
    let number = text.parse().ok().or_else(spelled_otherwise).filter(|&number| number <= most);
    let range = if most == u64::MAX {
        "0 or more, with no separators".into()
    } else {
        format!("from 0 to {most}")
    };
    number.ok_or_else(|| {
        anyhow!("{column} is {:?}; it must be a whole number, {range}", shortened(text))
    })
}

fn centimetres(column: &str, text: &str, marks: LazyMarks) -> Result<i32> {
    let metres = decimal(text, marks).filter(|metres| metres.abs() <= MAX_METRES);
    metres.map(|metres| (metres * 100.0).round() as i32).ok_or_else(|| {
        anyhow!(
            "{column} is {:?}; it must be metres within {MAX_METRES} of 0, written like 1234.56",
            shortened(text)
        )
    })
}

/// The marks that a file is known to use for decimals.
#[derive(Clone, Copy, Default)]
struct Marks {
    point: bool,
    comma: bool,
}

/// Finding them takes a pass over the file, which most files don't need.
type LazyMarks<'a> = &'a dyn Fn() -> Marks;

impl Marks {
    fn of(table: &str, separator: u8, columns: [usize; 7]) -> Self {
        let mut marks = Self::default();
        for record in reader(table, separator).records().flatten() {
            let fields = columns.iter().filter_map(|&column| record.get(column));
            for (integer, mark, fraction) in fields.filter_map(|field| split(field.trim())) {
                if !may_group(integer, fraction) && join(integer, mark, fraction).is_some() {
                    *(if mark == '.' { &mut marks.point } else { &mut marks.comma }) = true;
                }
            }
        }
        marks.point |= separator == b',' && !marks.comma;
        marks
    }
}

/// A number with a point or a comma for decimals, and perhaps the other for thousands. One that
/// could be either, such as `1,234`, is none unless the rest of the file settles it.
fn decimal(text: &str, marks: LazyMarks) -> Option<f64> {
    let Some((integer, mark, fraction)) = split(text) else { return text.parse().ok() };
    let is_clear = !may_group(integer, fraction)
        || match (mark, marks()) {
            ('.', Marks { point, comma }) => !comma && (point || fraction != "000"),
            (_, Marks { point, comma }) => comma && !point,
        };
    join(integer, mark, fraction).filter(|_| is_clear)
}

/// What stands before a number's last mark, that mark, and what follows it.
fn split(text: &str) -> Option<(&str, char, &str)> {
    let at = text.rfind([',', '.'])?;
    Some((&text[..at], text.as_bytes()[at].into(), &text[at + 1..]))
}

/// Whether a number's only mark could stand for thousands.
fn may_group(integer: &str, fraction: &str) -> bool {
    let digits = integer.trim_start_matches(['-', '+', '0']).len();
    fraction.len() == 3 && (1..=3).contains(&digits) && !integer.contains([',', '.'])
}

/// The number, with `mark` for decimals.
fn join(integer: &str, mark: char, fraction: &str) -> Option<f64> {
    let sound_groups = integer.split([',', '.']).skip(1).all(|group| group.len() == 3);
    let number = format!("{}.{fraction}", integer.replace([',', '.'], "")).parse().ok();
    number.filter(|_| sound_groups && !integer.contains(mark))
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(40)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `x` of a trace's one row, in centimetres.
    fn x_cm(separator: &str, x: &str, y: &str) -> Option<i32> {
        let rows = [COLUMNS, ["0", "1", "player", x, y, "0", "9"]];
        let text =
            rows.map(|row| row.map(|field| format!("\"{field}\"")).join(separator)).join("\n");
        Trace::parse(&text).ok().map(|trace| trace.rows[0].state.x_cm)
    }

    #[test]
    fn three_decimals_are_read_where_the_file_shows_its_decimal_mark() {
        assert_eq!(x_cm(",", "12.000", "3.000"), Some(1200));
        assert_eq!(x_cm("\t", "12.000", "0.500"), Some(1200));
        assert_eq!(x_cm(";", "12,000", "0,500"), Some(1200));
        assert_eq!(x_cm(";", "-1.234,5", "0"), Some(-123_450));
    }

    #[test]
    fn a_mark_that_may_stand_for_thousands_is_refused() {
        for (separator, x, y) in [
            (";", "12.000", "3"),
            (";", "1.234", "0,5"),
            (",", "12.000", "0,5"),
            (",", "1,234", "0.5"),
            ("\t", "1,234", "3"),
        ] {
            assert_eq!(x_cm(separator, x, y), None, "{x} beside {y}");
        }
    }
}
