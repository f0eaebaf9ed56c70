//! A report as text for people.

use super::report::{Load, Member, Progress, Report, Zone};
use crate::output::printable;
use unicode_width::UnicodeWidthStr;

const HEADINGS: [&str; 7] =
    ["MEMBER", "KEY", "ROLE", "SERVES", "USES", "BEACONS LOST", "ROUND TRIP"];

pub fn draw(report: &Report) -> String {
    let Report { node, name, role, text, .. } = report;
    let mut lines = vec![format!("Node  {name} ({node:.8}), {role}: {text}")];
    for Zone { owner, epoch, progress, .. } in &report.zones {
        let progress = progress.as_ref().map(|Progress { tick, confirmed, players }| {
            format!(", tick {tick}, confirmed {confirmed}, players {players}")
        });
        let (owner, progress) = (name_of(report, owner), progress.unwrap_or_default());
        lines.push(format!("Zone  owner {owner}, epoch {epoch}{progress}"));
    }
    let Load { cpu_cores, views_per_s, sent_bytes_per_s, received_bytes_per_s, cast_bytes_per_s } =
        report.load;
    let [sent, received, cast] =
        [sent_bytes_per_s, received_bytes_per_s, cast_bytes_per_s].map(|bytes| bytes / 1000.0);
    lines.push(format!(
        "Load  {:.0}% of a core, {views_per_s} views/s; kB/s: {received:.1} in, {sent:.1} out, {cast:.1} multicast",
        cpu_cores * 100.0
    ));
    if !report.members.is_empty() {
        let rows = report.members.iter().map(|member| row(report, member));
        lines.push(String::new());
        lines.extend(align(
            &[HEADINGS.map(String::from)].into_iter().chain(rows).collect::<Vec<_>>(),
        ));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn name_of(report: &Report, node: &str) -> String {
    let member = report.members.iter().find(|m| m.node == node && !m.name.is_empty());
    member.map_or_else(|| format!("{node:.8}"), |member| member.name.clone())
}

fn row(report: &Report, member: &Member) -> [String; 7] {
    let Member { node, name, role, .. } = member;
    let is_client = |other: &&Member| other.gateway.as_ref() == Some(node) && other.node != *node;
    let clients = report.members.iter().filter(is_client).count();
    let way = if member.relayed == Some(true) { ", relayed" } else { "" };
    let uses = match &member.gateway {
        _ if !member.present || role == "owner" => None,
        Some(gateway) if gateway == node => Some("(itself)".into()),
        Some(gateway) => Some(name_of(report, gateway)),
        None => Some("(direct)".into()),
    };
    [
        Some(if *node == report.node { format!("{name} (this node)") } else { name.clone() }),
        Some(format!("{node:.8}")),
        Some(if member.present { role.clone() } else { "away".into() }),
        (member.server || clients > 0).then(|| clients.to_string()),
        uses,
        member.loss.map(|loss| format!("{:.0}%", loss * 100.0)),
        member.round_trip_ms.map(|ms| format!("{ms:.1} ms{way}")),
    ]
    .map(|cell| printable(&cell.unwrap_or_else(|| "-".into())))
}

fn align(rows: &[[String; 7]]) -> Vec<String> {
    let widths: [usize; 7] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let pad =
        |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.width() + 2);
    let line = |row: &[String; 7]| row.iter().zip(widths).map(pad).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_table_says_who_uses_whom_and_keeps_names_as_text() {
        let member = |node: &str, name: &str, role: &str, gateway: Option<&str>| {
            let (server, loss) = (role == "gateway", (node == "bb").then_some(0.1));
            json!({"node": node, "name": name, "role": role, "server": server, "present": true,
                "gateway": gateway, "loss": loss, "round_trip_ms": (node != "cc").then_some(2.5)})
        };
        let report = json!({
            "node": "cc", "name": "Cy", "role": "player", "phase": "playing", "text": "playing",
            "zones": [{"owner": "aa", "standbys": [], "epoch": 1, "tick": 9, "confirmed": 8, "players": 3}],
            "load": {"cpu_cores": 0.02, "views_per_s": 20, "sent_bytes_per_s": 500,
                "received_bytes_per_s": 1200, "cast_bytes_per_s": 0},
            "members": [
                member("aa", "\u{1b}[2J\n", "owner", None),
                member("bb", "太郎", "gateway", None),
                member("cc", "Cy", "player", Some("bb")),
            ],
        });
        let expected = "\
Node  Cy (cc), player: playing
Zone  owner �[2J�, epoch 1, tick 9, confirmed 8, players 3
Load  2% of a core, 20 views/s; kB/s: 1.2 in, 0.5 out, 0.0 multicast

MEMBER          KEY  ROLE     SERVES  USES      BEACONS LOST  ROUND TRIP
�[2J�           aa   owner    -       -         -             2.5 ms
太郎            bb   gateway  1       (direct)  10%           2.5 ms
Cy (this node)  cc   player   -       太郎      -             -";
        assert_eq!(draw(&serde_json::from_value(report).unwrap()), expected);
    }
}
