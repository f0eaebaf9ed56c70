//! `zonemesh play`: one player, at a page or as a bot.

use crate::accounts::ask_password;
use crate::args::{HostingKind, PlayArgs};
use crate::output::Style;
use crate::page::Page;
use crate::session::Session;
use crate::{BadInput, Playable, loopback};
use anyhow::Result;
use std::sync::Arc;
use zonemesh::Hosting;

pub fn run<G: Playable>(args: PlayArgs<G::Setup>, json: bool) -> Result<()> {
    if args.hosting == HostingKind::Fleet && args.join.is_none() {
        return Err(BadInput(
            "start a fleet with `serve`, and play with --join and its ticket".into(),
        )
        .into());
    }
    let mut hosting = match (args.party, args.join) {
        (Some(code), _) => Hosting::party(code),
        (_, Some(ticket)) => Hosting::join(ticket),
        _ if args.resume => Hosting::resume(),
        _ => Hosting::new_party(),
    };
    let name = args.name.unwrap_or_else(|| default_name(args.bot));
    hosting = args.mesh.apply(hosting);
    if args.new_world {
        hosting = hosting.new_world();
    }
    if args.login {
        hosting = hosting.password(&name, ask_password(false)?);
    }
    if let Some(path) = &args.token {
        let unreadable = |error| BadInput(format!("{}: {error}", path.display()));
        hosting = hosting.token(std::fs::read_to_string(path).map_err(unreadable)?.trim());
    }
    hosting = args.relay.into_iter().fold(hosting, Hosting::relay);
    if args.public_relays {
        hosting = hosting.public_relays();
    }
    if let Some(weight) = args.weight {
        hosting = hosting.weight(weight);
    }
    if let Some(addr) = args.bind {
        hosting = hosting.bind(addr);
    }
    let own_folder = || Some(dirs::data_dir()?.join("zonemesh")).filter(|_| !args.bot);
    if let Some(folder) = args.data_dir.or_else(own_folder) {
        hosting = hosting.data_dir(folder);
    }
    let style = match (json, args.json_entities) {
        (_, true) => Style::JsonWithEntities,
        (true, _) => Style::Json,
        _ => Style::Words,
    };

    // A port that is taken must be reported before the party has seen this player come and go.
    let listener = (!args.bot).then(|| loopback::listen("page", args.page_port)).transpose()?;
    let door = args.guests.listen(args.bind.map(|addr| addr.ip()))?;
    if let Some(door) = &door {
        hosting = hosting.door(door.url());
    }
    let mut session = Session::<G>::start((hosting, &name), args.setup, style, args.status_port)?;
    if args.tethered {
        session.signals.tether();
    }
    if let Some(door) = door {
        let host = Arc::downgrade(&session.node);
        session.guests = Some(door.open::<G>(host, &session.signals.runtime)?);
    }
    let mut page = listener.map(|listener| Page::serve(listener, &session, false)).transpose()?;
    session.announce(page.as_ref().map(Page::url), true)?;
    session.run(page.as_mut(), |_, _| Ok(()))
}

fn default_name(bot: bool) -> String {
    format!("{} {}", if bot { "Bot" } else { "Player" }, std::process::id() % 1000)
}
