//! `zonemesh serve`: a dedicated server, with its logs, its endpoints and its guests.

mod args;
mod endpoints;
mod journal;
mod status;

pub use args::ServeArgs;
pub use endpoints::Endpoints;

use crate::Playable;
use crate::guests::{self, Invitation};
use crate::output::{print_json, print_words, printable};
use crate::signals::Signals;
use crate::status::Port;
use anyhow::Result;
use serde_json::json;
use std::sync::{Arc, Weak};
use std::time::Duration;
use zonemesh::server::{Server, ServerPhase, Serving};

/// Longer than a server tries to drain.
const GRACE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub fn run<G: Playable>(args: ServeArgs<G::Setup>, json: bool) -> Result<()> {
    let json = json || args.json_entities;
    // A port that is taken must be reported before the fleet has seen this server come and go.
    let serving = args.serving::<G>()?;
    let (status, http) =
        (crate::status::listen(args.status_port)?, args.http.map(endpoints::listen).transpose()?);
    let door = args.guests.listen(args.bind.map(|addr| addr.ip()))?;
    let serving = door.iter().map(guests::Door::url).fold(serving, Serving::door);
    let signals = Signals::with_grace(GRACE)?;
    if args.tethered {
        signals.tether();
    }
    let store = serving.location();
    let server = signals.on_signal(Server::start::<G>(serving, args.setup)?, Server::drain);
    let (id, weak, runtime) = (server.id(), Arc::downgrade(&server), &signals.runtime);

    let endpoints = Endpoints::new(weak.clone());
    let http = http.map(|listener| endpoints.serve(listener, runtime)).transpose()?;
    let serve = |listener| {
        Port::serve((listener, endpoints.routes()), (weak.clone(), id, "server"), runtime)
    };
    let status = status.map(serve).transpose()?;
    let guests = door
        .filter(|_| !signals.has_come())
        .map(|door| door.open::<G>(weak, runtime))
        .transpose()?;

    let (ticket, status_url) = (server.ticket(), status.as_ref().map(Port::url));
    if json {
        let guests = guests.as_ref().map(Invitation::url);
        print_json(
            &json!({"event": "ready", "node": id.to_string(), "ticket": ticket, "status": status_url, "http": http, "guests": guests}),
        )?;
    } else {
        let mut lines =
            vec![printable(&format!("Store:      {store}")), format!("Ticket:     {ticket}")];
        lines.extend(http.map(|url| format!("Metrics at  {url}/metrics")));
        lines.extend(guests.as_ref().map(Invitation::words));
        print_words(&format!("{}\nCtrl-C drains the server.", lines.join("\n")))?;
    }
    attend(&server, &endpoints, json)
}

/// Logs what a server does, until it has stopped.
pub fn attend(server: &Server, endpoints: &Endpoints, json: bool) -> Result<()> {
    let mut journal = journal::Journal::new(server.id(), json);
    let mut phase = server.wait(Duration::ZERO);
    loop {
        server.notices().for_each(|notice| journal::log(&notice));
        endpoints.note_ticks(server.tick_times());
        // A server goes on if nobody reads its output.
        _ = journal.follow(&server.report());
        match phase {
            ServerPhase::Stopped => return Ok(()),
            ServerPhase::Failed(failure) => return Err(zonemesh::Error::from(failure).into()),
            _ => phase = server.wait(LOOK_EVERY),
        }
    }
}

impl guests::Host for Weak<Server> {
    fn ticket(&self) -> Option<String> {
        let is_open = |phase| phase != ServerPhase::Draining && !ServerPhase::is_over(&phase);
        self.upgrade().filter(|server| is_open(server.report().phase)).map(|server| server.ticket())
    }

    fn doors(&self) -> Vec<String> {
        let servers = self.upgrade().into_iter().flat_map(|server| server.report().servers);
        servers
            .filter(|server| server.is_present && !server.is_draining)
            .filter_map(|server| server.door)
            .collect()
    }
}
