//! What a node prints: sentences for people, or one JSON object a line.

use crate::Playable;
use crate::guests::Invitation;
use serde::Serialize;
use serde_json::json;
use std::io::{self, Write};
use zonemesh::{EntityId, Node, NodeId, Notice, Phase, Role, Status, View};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Words,
    Json,
    JsonWithEntities,
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    let mut out = io::stdout().lock();
    out.write_all(&line).and_then(|()| out.flush())
}

pub fn print_words(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// There is nowhere to report that this failed.
pub fn print_error(text: &str) {
    _ = writeln!(io::stderr(), "{text}");
}

/// Text from other players or from files, with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() || reorders(c), "\u{fffd}")
}

/// A view, as the page and `--json` get it.
#[derive(Serialize)]
pub struct ViewJson<E> {
    tick: u64,
    confirmed: u64,
    epoch: u32,
    me: Option<String>,
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    entities: Option<Vec<Identified<E>>>,
}

#[derive(Serialize)]
pub struct Identified<E> {
    id: String,
    #[serde(flatten)]
    fields: E,
}

pub fn entity_json<G: Playable>(id: EntityId, entity: &G::Entity) -> Identified<impl Serialize> {
    Identified { id: id.to_string(), fields: G::describe(entity) }
}

pub fn view_json<G: Playable>(view: &View<G>, with_entities: bool) -> ViewJson<impl Serialize> {
    let entities = view.entities().map(|(id, entity)| entity_json::<G>(id, entity));
    ViewJson {
        tick: view.tick(),
        confirmed: view.confirmed(),
        epoch: view.epoch(),
        me: view.me().map(|id| id.to_string()),
        complete: view.is_complete(),
        entities: with_entities.then(|| entities.collect()),
    }
}

pub struct Printer {
    style: Style,
    role: Option<(Role, u32)>,
    phase: Phase,
    gateway: Option<NodeId>,
}

impl Printer {
    pub fn new(style: Style) -> Self {
        Self { style, role: None, phase: Phase::Searching, gateway: None }
    }

    fn either(&self, json: serde_json::Value, words: &str) -> io::Result<()> {
        if self.style == Style::Words { print_words(words) } else { print_json(&json) }
    }

    pub fn ready<G: Playable>(
        &self,
        node: &Node<G>,
        (page, status): (Option<&str>, Option<&str>),
        invite: bool,
        guests: Option<&Invitation>,
    ) -> io::Result<()> {
        let (ticket, mut words) = (node.ticket(), Vec::new());
        if invite {
            words.extend(node.code().map(|code| format!("Party code: {code}")));
            words.push(format!("Ticket:     {ticket}"));
        }
        words.extend(page.map(|page| format!("Play at     {page}")));
        words.extend(guests.map(Invitation::words));
        words.push("Ctrl-C leaves.".into());
        let id = node.id().to_string();
        let json = json!({"event": "ready", "node": id, "ticket": ticket, "code": node.code(), "page": page, "status": status, "guests": guests.map(Invitation::url)});
        self.either(json, &words.join("\n"))
    }

    pub fn view<G: Playable>(&self, view: &View<G>) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<V> {
            event: &'static str,
            #[serde(flatten)]
            view: V,
        }
        match self.style {
            Style::Words => Ok(()),
            style => print_json(&Line {
                event: "view",
                view: view_json(view, style == Style::JsonWithEntities),
            }),
        }
    }

    /// Handoffs are routine in a moving mesh, so only scripts hear of them.
    pub fn gateway(&mut self, gateway: Option<NodeId>) -> io::Result<()> {
        if gateway == std::mem::replace(&mut self.gateway, gateway) || self.style == Style::Words {
            return Ok(());
        }
        print_json(&json!({"event": "gateway", "gateway": gateway.map(|node| node.to_string())}))
    }

    /// A ticket names the present hosts, so a newer one works for longer.
    pub fn ticket(&self, ticket: &str) -> io::Result<()> {
        if self.style == Style::Words {
            return Ok(());
        }
        print_json(&json!({"event": "ticket", "ticket": ticket}))
    }

    pub fn event(&self, event: &impl Serialize) -> io::Result<()> {
        if self.style == Style::Words {
            Ok(())
        } else {
            print_json(&json!({"event": "game", "game": event}))
        }
    }

    pub fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        match notice {
            Notice::Status(status) => self.status(status),
            Notice::Opened { other_party_nearby } => {
                let hint = match other_party_nearby {
                    true => {
                        " A party with another code is on this network; if you meant that one, check the code."
                    }
                    false => "",
                };
                let json = json!({"event": "opened", "other_party_nearby": other_party_nearby});
                self.either(json, &format!("Opened a new world.{hint}"))
            }
            Notice::Resumed { tick } => {
                self.either(json!({"event": "resumed", "tick": tick}), "Resumed the saved world.")
            }
            Notice::NotSaved(why) => {
                let words = printable(&format!("The world can't be saved: {why}. Play goes on."));
                self.either(json!({"event": "not_saved", "text": why}), &words)
            }
            Notice::Reset => self.either(
                json!({"event": "reset"}),
                "The world has been replaced, by another or by its last checkpoint.",
            ),
            Notice::Fault(fault) if self.style != Style::Words => print_json(&json!({
                "event": "fault",
                "hook": fault.hook,
                "entity": fault.entity.map(|id| id.to_string()),
                "tick": fault.tick,
                "message": fault.message,
            })),
            Notice::NoRelay(why) if self.style != Style::Words => {
                print_json(&json!({"event": "no_relay", "text": why}))
            }
            Notice::Mismatch(node, mismatch) => {
                let json = json!({"event": "mismatch", "node": node.to_string(), "text": mismatch.to_string()});
                self.either(json, &printable(&format!("Can't play with {node:.8}: {mismatch}.")))
            }
            _ => Ok(()),
        }
    }

    fn status(&mut self, status: &Status) -> io::Result<()> {
        let Status { phase, role, epoch, owner, .. } = status;
        if *phase != std::mem::replace(&mut self.phase, phase.clone()) {
            let json =
                json!({"event": "phase", "phase": phase_name(phase), "text": phase.to_string()});
            match phase {
                Phase::NoHost | Phase::CutOff | Phase::Queued { .. } => {
                    self.either(json, &format!("Not playing: {phase}."))?
                }
                _ if self.style != Style::Words => print_json(&json)?,
                _ => {}
            }
        }
        let is_new = match self.role {
            Some((old_role, old_epoch)) => {
                old_role != *role || (old_epoch != *epoch && owner.is_some())
            }
            None => owner.is_some(),
        };
        if !is_new || phase.is_over() {
            return Ok(());
        }
        self.role = Some((*role, *epoch));
        let host = owner.as_ref().map_or("nobody".into(), |owner| printable(&owner.name));
        let words = match role {
            Role::Owner => format!("Epoch {epoch}: this node hosts."),
            Role::Standby => format!("Epoch {epoch}: {host} hosts, and this node stands by."),
            Role::Gateway => format!("Epoch {epoch}: {host} hosts, and this node is a gateway."),
            _ => format!("Epoch {epoch}: {host} hosts."),
        };
        self.either(json!({"event": "role", "role": role.to_string(), "epoch": epoch}), &words)
    }
}

pub fn phase_name(phase: &Phase) -> &'static str {
    match phase {
        Phase::Searching => "searching",
        Phase::NoHost => "no_host",
        Phase::Queued { .. } => "queued",
        Phase::Joining => "joining",
        Phase::Playing => "playing",
        Phase::CutOff => "cut_off",
        Phase::Left => "left",
        _ => "failed",
    }
}
