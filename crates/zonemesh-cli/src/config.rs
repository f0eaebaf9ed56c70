//! Reads the command line, with what a server's TOML file adds to it.
//!
//! A file's keys are the flags of `serve`, the game's own among them. They go before the flags that
//! were typed, so those win.

use crate::args::{Cli, Command, HostingKind};
use crate::{BadInput, Playable};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{CommandFactory, Parser};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use toml::{Table, Value};

const MAX_BYTES: u64 = 1 << 20;

pub fn parse<G: Playable>() -> Result<Cli<G::Setup>> {
    let mut words: Vec<_> = std::env::args_os().collect();
    let cli = Cli::<G::Setup>::parse_from(&words);
    let (name, file) = match &cli.command {
        Command::Serve(args) => ("serve", &args.store.config),
        Command::Account(args) => ("account", &args.store.config),
        Command::Store(args) => ("store", &args.store.config),
        Command::Demo(args) if args.hosting == HostingKind::Fleet => ("demo", &None),
        _ => return Ok(cli),
    };
    let added = match file {
        Some(path) => read::<G>(path, name)
            .map_err(|error| BadInput(format!("{}: {error:#}", path.display())))?,
        None if name == "demo" => G::LARGE_WORLD.iter().map(OsString::from).collect(),
        None => return Ok(cli),
    };
    let after = words.iter().skip(1).position(|word| word == name).map_or(1, |at| at + 2);
    words.splice(after..after, added);
    Ok(Cli::parse_from(words))
}

/// The flags in a file that `command` takes.
fn read<G: Playable>(path: &Path, command: &str) -> Result<Vec<OsString>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "a configuration may have at most 1 MiB");
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_garbled, "it isn't UTF-8 text");
    // The parser's own report quotes the line, which may hold a password.
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let mut cli = Cli::<G::Setup>::command();
    cli.build();
    let flag = |command, name: &str| {
        cli.find_subcommand(command)?.get_arguments().find(|arg| arg.get_long() == Some(name))
    };
    let (mut words, mut seen) = (Vec::new(), BTreeSet::new());
    for (key, value) in entries(&table) {
        let name = key.to_lowercase().replace('_', "-");
        let known = flag("serve", &name).filter(|_| !["config", "help"].contains(&&*name));
        let arg =
            known.with_context(|| format!("`{key}` is no setting; `serve --help` lists them"))?;
        ensure!(seen.insert(name.clone()), "`{key}` is set twice");
        let given =
            flags(arg, value, path.parent().unwrap_or(path)).with_context(|| format!("`{key}`"))?;
        let alone = ["zonemesh", "serve"].map(OsString::from).into_iter().chain(given.clone());
        if let Err(error) = cli.clone().try_get_matches_from(alone)
            && error.kind() != clap::error::ErrorKind::MissingRequiredArgument
        {
            let report = error.to_string();
            bail!("{}", report.lines().next().unwrap_or_default().trim_start_matches("error: "));
        }
        words.extend(given.into_iter().filter(|_| flag(command, &name).is_some()));
    }
    Ok(words)
}

/// Tables only group keys.
fn entries(table: &Table) -> Vec<(&String, &Value)> {
    table
        .iter()
        .flat_map(|(key, value)| value.as_table().map_or(vec![(key, value)], entries))
        .collect()
}

/// A relative path is from `folder`.
fn flags(arg: &clap::Arg, value: &Value, folder: &Path) -> Result<Vec<OsString>> {
    let mut word = OsString::from(format!("--{}", arg.get_long().unwrap_or_default()));
    let is_path = arg
        .get_value_names()
        .into_iter()
        .flatten()
        .any(|name| name.contains("FILE") || name == "DIR");
    let text: OsString = match (value, arg.get_action().takes_values()) {
        (&Value::Boolean(is_set), false) => {
            return Ok(is_set.then_some(word).into_iter().collect());
        }
        (_, false) => bail!("give true or false"),
        (Value::Array(values), _) if matches!(arg.get_action(), clap::ArgAction::Append) => {
            let all: Result<Vec<_>> =
                values.iter().map(|value| flags(arg, value, folder)).collect();
            return Ok(all?.concat());
        }
        (Value::String(text), _) if is_path && !text.is_empty() && !text.contains("://") => {
            folder.join(text).into()
        }
        (Value::String(text), _) => text.into(),
        (Value::Integer(number), _) => number.to_string().into(),
        (Value::Float(number), _) => number.to_string().into(),
        _ => bail!("give one number, or one text in quotes"),
    };
    word.push("=");
    word.push(text);
    Ok(vec![word])
}
