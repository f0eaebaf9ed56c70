//! A server, as its status port reports it.

use crate::status::Subject;
use crate::status::report::{self, Load, Member, Progress, Zone};
use std::sync::Weak;
use zonemesh::server::{Report, Server, ServerPhase, ServerReport, ZoneReport};
use zonemesh::{NodeId, Role, Traffic};

/// The first role that a server has, and the newest epoch among the zones that it has it in.
pub fn role(report: &Report, node: NodeId) -> (Role, u32) {
    let epoch = |has: &dyn Fn(&ZoneReport) -> bool| {
        report.zones.iter().filter(|zone| has(zone)).map(|zone| zone.epoch).max()
    };
    let roles = [
        (Role::Owner, epoch(&|zone| zone.owner == node)),
        (Role::Standby, epoch(&|zone| zone.standbys.contains(&node))),
        (Role::Gateway, epoch(&|zone| report.relays_for.contains(&zone.zone))),
    ];
    let first = roles.into_iter().find_map(|(role, epoch)| Some((role, epoch?)));
    first.unwrap_or((Role::Player, epoch(&|_| true).unwrap_or(0)))
}

pub fn phase_name(phase: &ServerPhase) -> &'static str {
    match phase {
        ServerPhase::Starting => "starting",
        ServerPhase::Waiting => "waiting",
        ServerPhase::Serving => "serving",
        ServerPhase::Draining => "draining",
        ServerPhase::Stopped => "stopped",
        _ => "failed",
    }
}

impl Subject for Weak<Server> {
    fn counters(&self) -> Option<(Traffic, u64)> {
        self.upgrade().map(|server| (server.traffic(), server.report().ticks))
    }

    fn report(&self, load: Load) -> Option<report::Report> {
        let (me, report) = self.upgrade().map(|server| (server.id(), server.report()))?;
        let zone = |zone: &ZoneReport| Zone {
            owner: zone.owner.to_string(),
            standbys: zone.standbys.iter().map(NodeId::to_string).collect(),
            epoch: zone.epoch,
            progress: zone.load.map(|it| Progress {
                tick: it.tick,
                confirmed: it.confirmed,
                players: it.players,
            }),
        };
        let member = |server: &ServerReport| Member {
            node: server.node.to_string(),
            name: format!("server {:.4}", server.node),
            role: role(&report, server.node).0.to_string(),
            server: false,
            present: server.is_present,
            gateway: None,
            loss: None,
            round_trip_ms: None,
            relayed: None,
        };
        let problem = report.store_problem.as_ref().map(|why| format!("; the store fails: {why}"));
        Some(report::Report {
            node: me.to_string(),
            name: "server".into(),
            role: role(&report, me).0.to_string(),
            phase: phase_name(&report.phase).into(),
            text: format!("{}{}", report.phase, problem.unwrap_or_default()),
            zones: report.zones.iter().map(zone).collect(),
            load,
            members: report.servers.iter().map(member).collect(),
        })
    }
}
