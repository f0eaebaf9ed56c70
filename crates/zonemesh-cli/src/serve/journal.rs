//! What a server tells of itself: a log for its operator, and with `--json` events for scripts.
//!
//! Players' text is logged in quotes, with its control characters escaped.

use super::status::{phase_name, role};
use crate::output::print_json;
use serde_json::{Value, json};
use tracing::{error, info, warn};
use zonemesh::NodeId;
use zonemesh::server::{Report, ServerNotice, ServerPhase};

pub fn log(notice: &ServerNotice) {
    match notice {
        ServerNotice::Opened => info!("opened a new world"),
        ServerNotice::Restored { tick } => info!(tick, "opened the last checkpoint"),
        ServerNotice::Owns { zone, epoch } => info!(zone = zone.0, epoch, "runs a zone"),
        ServerNotice::Lost { zone, to } => info!(zone = zone.0, %to, "another server runs a zone"),
        ServerNotice::Balanced { cells } => info!(cells, "moved cells"),
        ServerNotice::Expelled => warn!("was silent for too long, and joins the fleet again"),
        ServerNotice::LoggedIn { account, name } => info!(%account, name, "a player logged in"),
        ServerNotice::Refused { account, refusal } => {
            let account = account.map(|account| account.to_string());
            info!(account, reason = refusal.to_string(), "a player was refused");
        }
        ServerNotice::StoreFailed(problem) => error!(problem, "the store fails; play goes on"),
        ServerNotice::StoreRecovered => info!("the store works again"),
        ServerNotice::NotSaved(problem) => error!(problem, "the world was not saved; play goes on"),
        ServerNotice::SavesAgain => info!("the world is saved again"),
        ServerNotice::Fault(fault) => {
            error!(fault = fault.to_string(), "a hook of the game failed")
        }
        notice => info!(?notice),
    }
}

pub struct Journal {
    me: NodeId,
    json: bool,
    phase: Option<ServerPhase>,
    /// The last event of each kind.
    told: [Value; 4],
}

impl Journal {
    pub fn new(me: NodeId, json: bool) -> Self {
        Self { me, json, phase: None, told: Default::default() }
    }

    /// Tells what has changed.
    pub fn follow(&mut self, report: &Report) -> std::io::Result<()> {
        let phase = &report.phase;
        if self.phase.replace(phase.clone()).as_ref() != Some(phase) {
            info!(node = %self.me, "{phase}");
        }
        if !self.json {
            return Ok(());
        }
        let (role, epoch) = role(report, self.me);
        let owner =
            |zone| report.zones.iter().find(|it| it.zone == zone).map(|it| it.owner.to_string());
        let areas = report.areas.iter().map(|area| {
            json!({"zone": area.zone.0, "owner": owner(area.zone), "min": area.min.to_array(), "max": area.max.to_array()})
        });
        let events = [
            json!({"event": "phase", "phase": phase_name(phase), "text": phase.to_string()}),
            json!({"event": "role", "role": role.to_string(), "epoch": epoch}),
            json!({"event": "store", "problem": report.store_problem}),
            json!({"event": "areas", "areas": areas.collect::<Vec<_>>()}),
        ];
        let told = events.into_iter().zip(&mut self.told).take(if phase.is_over() {
            1
        } else {
            usize::MAX
        });
        told.filter(|(event, told)| event != *told).try_for_each(|(event, told)| {
            *told = event;
            print_json(told)
        })
    }
}
