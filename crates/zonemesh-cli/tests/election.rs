//! `zonemesh sim election`, as a user's script runs it.

use serde_json::{Value, json};
use std::process::{Command, Output};
use tempfile::TempDir;

/// Runs in a folder that has `text` in the file `mesh`.
fn run(text: &str, flags: &str) -> (Output, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mesh"), text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_zonemesh"));
    command.args(["sim", "election"]).args(flags.split_whitespace()).current_dir(&folder);
    (command.output().unwrap(), folder)
}

fn summary(text: &str, flags: &str) -> Value {
    let (output, _) = run(text, &format!("{flags} --json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    summary["wall_s"].take();
    summary
}

#[track_caller]
fn assert_refused(text: &str, flags: &str, cause: &str) {
    let (output, _) = run(text, flags);
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && error.contains(cause), "{error}");
}

/// The hub is the weakest player, and `far` is linked only to a supporting node.
const STAR: &str = r#"{"type": "NetworkGraph",
"nodes": [{"id": "router", "properties": {"player": false}}, {"id": "far"},
  {"id": "hub", "properties": {"weight": 1}},
  {"id": "a", "properties": {"weight": 9}}, {"id": "b", "properties": {"weight": 9}}],
"links": [{"source": "hub", "target": "a"}, {"source": "b", "target": "hub", "cost": 2},
  {"source": "hub", "target": "router"}, {"source": "router", "target": "far"}]}"#;

const APART_100_M: &str =
    "$node_(0) set X_ 0\n$node_(0) set Y_ 0\n$node_(1) set X_ 100\n$node_(1) set Y_ 0\n";

#[test]
fn a_seed_gives_the_same_summary_on_any_number_of_threads() {
    let flags = "--scenario train15 --runs 5 --seconds 40 --loss 0.1 --seed 3 --threads";
    let one = summary("", &format!("{flags} 1"));
    assert_eq!(one, summary("", &format!("{flags} 3")));
    let fields = "servers_start servers_mean servers_end one_hop two_hops startup_s beacons_per_s \
                  role_changes_per_min servers_end_sd players_per_server_end";
    fields.split(' ').for_each(|field| assert!(one[field].is_f64(), "{field}"));
}

#[test]
fn each_of_the_papers_improvements_has_a_flag() {
    let with = |flags| summary("", &format!("--scenario school15 --runs 1 --seconds 60 {flags}"));
    let all = with("--rule paper --slow-beacons --late-joining --three-beacons");
    assert_eq!(all, with("--rule paper-improved"));
    let rate = with("--rule paper --beacon-rate 5")["beacons_per_s"].as_f64().unwrap();
    assert!((4.9..5.2).contains(&rate), "{rate}");
    assert_refused("", "--scenario school15 --late-joining", "add --rule paper");
}

#[test]
fn a_graph_names_its_servers() {
    let summary = summary(&format!("\u{feff}{STAR}"), "--graph mesh");
    assert_eq!([&summary["servers"], &summary["players"]], [&json!(["hub"]), &json!(4)]);
}

#[test]
fn the_range_decides_who_is_linked_in_a_movement_file() {
    let with = |range| summary(APART_100_M, &format!("--movement mesh --runs 1 --range {range}"));
    assert_eq!(
        (with(100)["one_hop"].take(), with(99)["one_hop"].take()),
        (json!(1.0), json!(null))
    );
}

#[test]
fn every_kind_of_mesh_has_a_table_and_a_plot() {
    for (text, mesh) in
        [("", "--scenario train15"), (STAR, "--graph mesh"), (APART_100_M, "--movement mesh")]
    {
        let (output, folder) = run(text, &format!("{mesh} --runs 2 --seconds 20 --plot out.svg"));
        assert!(String::from_utf8_lossy(&output.stdout).contains("a server in one hop"));
        assert!(
            std::fs::read_to_string(folder.path().join("out.svg")).unwrap().contains("<circle")
        );
    }
}

#[test]
fn a_wrong_flag_or_file_exits_with_2_and_names_the_place() {
    for (old, new, cause) in [
        (
            r#""target": "a""#,
            r#""target": "z""#,
            r#"mesh: links[0].target: no node has the id "z""#,
        ),
        (r#""id": "b""#, r#""id": "a""#, "nodes[4], with id \"a\": nodes[3] has the same id"),
        (r#""weight": 1"#, r#""weight": 100"#, "nodes[2], with id \"hub\": weight is 100"),
        (r#""weight": 1"#, r#""Weight": 1"#, "\"Weight\" would be ignored"),
        (r#""id": "far""#, r#""id": "far", "weight": 3"#, "\"weight\" would be ignored"),
        ("false", "\"no\"", "player is \"no\""),
        (r#""id": "hub""#, r#""id": 7"#, "line 3"),
        ("NetworkGraph", "NetworkRoutes", "expected `NetworkGraph`"),
    ] {
        assert_refused(&STAR.replace(old, new), "--graph mesh", cause);
    }
    assert_refused(STAR, "--movement mesh", "mesh: line 1: expected");
    assert_refused("", "--graph missing.json", "missing.json: ");
    assert_refused("", "--scenario office", "school15");
    assert_refused("", "--scenario school15 --range 10", "--range");
    assert_refused("", "", "--scenario");
    assert_refused(STAR, "--graph mesh --plot missing/out.svg", "can't write missing/out.svg");
}
