//! `zonemesh status`: finds a node that runs on this machine, and prints its report.

mod player;
mod registry;
pub mod report;
mod server;
mod table;

pub use player::Reporter;
pub use server::{Port, Subject, listen};

use crate::BadInput;
use crate::output::{print_error, print_json, print_words, printable};
use anyhow::{Context, Result, bail};
use registry::Entry;
use report::Report;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPORT_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The node's name, its process id, or the start of its key [default: the only one running]
    pub node: Option<String>,
    /// Ask at this status port on 127.0.0.1, as for a node of another user
    #[arg(long, value_name = "PORT", conflicts_with = "node")]
    pub port: Option<u16>,
}

pub fn run(args: &StatusArgs, json: bool) -> Result<()> {
    let port = match args.port {
        Some(port) => port,
        None => choose(registry::running(), args.node.as_deref())?.port,
    };
    let report = fetch(port)
        .with_context(|| format!("no node gives its status on port {port} of 127.0.0.1"))?;
    Ok(if json { print_json(&report) } else { print_words(&table::draw(&report)) }?)
}

fn choose(running: Vec<Entry>, wanted: Option<&str>) -> Result<Entry> {
    if running.is_empty() {
        bail!(
            "no node is running here: start one with `play` or `serve`, or give another user's with --port"
        );
    }
    let those = |fits: &dyn Fn(&Entry, &str) -> bool| -> Vec<_> {
        running.iter().filter(|entry| wanted.is_none_or(|text| fits(entry, text))).collect()
    };
    // A short name such as "Ada" may be the start of another node's key too.
    let mut fitting = those(&|entry, text| entry.name == text || entry.pid.to_string() == text);
    if fitting.is_empty() {
        fitting = those(&|entry, text| entry.node.starts_with(text));
    }
    let (listed, problem) = match fitting[..] {
        [only] => return Ok(only.clone()),
        [] => (running.iter().collect(), format!("no running node is {:?}", wanted.unwrap_or(""))),
        _ => (fitting, "several nodes are running".into()),
    };
    print_error(&format!("{:>8}  {:<8}  NAME", "PROCESS", "KEY"));
    for Entry { pid, node, name, .. } in listed {
        print_error(&printable(&format!("{pid:>8}  {node:.8}  {name}")));
    }
    Err(BadInput(format!("{problem}: give the name, process or key of one of these")).into())
}

fn fetch(port: u16) -> Result<Report> {
    serde_json::from_str(&get(port, "/status")?)
        .ok()
        .context("what answers there is something else")
}

/// The body of a page at a status port.
pub fn get(port: u16, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let request = format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    stream.take(MAX_REPORT_BYTES).read_to_string(&mut response).context("it doesn't answer")?;
    Ok(response.split_once("\r\n\r\n").unwrap_or_default().1.into())
}
