//! What a node reports of itself, as `status --json` prints it. The page gets its members too.

use serde::{Deserialize, Serialize};
use zonemesh::{Mesh, NodeId, Role, Station, Status};

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub node: String,
    pub name: String,
    pub role: String,
    pub phase: String,
    pub text: String,
    /// A party has one, once there is an owner.
    pub zones: Vec<Zone>,
    pub load: Load,
    pub members: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
pub struct Zone {
    pub owner: String,
    pub standbys: Vec<String>,
    pub epoch: u32,
    /// A server knows it only of its own zones.
    #[serde(flatten)]
    pub progress: Option<Progress>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub tick: u64,
    pub confirmed: u64,
    pub players: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Load {
    pub cpu_cores: f64,
    pub views_per_s: f64,
    pub sent_bytes_per_s: f64,
    pub received_bytes_per_s: f64,
    pub cast_bytes_per_s: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub node: String,
    pub name: String,
    pub role: String,
    pub server: bool,
    pub present: bool,
    pub gateway: Option<String>,
    pub loss: Option<f64>,
    pub round_trip_ms: Option<f64>,
    pub relayed: Option<bool>,
}

pub fn hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

/// The hosts first, then the other servers, and each kind by name.
pub fn members(status: &Status, mesh: &Mesh) -> Vec<Member> {
    let is_among = |hosts: &[zonemesh::Member], node| hosts.iter().any(|host| host.node == node);
    let rank = |station: &Station| match station.node {
        node if is_among(status.owner.as_slice(), node) => (0, Role::Owner),
        node if is_among(&status.standbys, node) => (1, Role::Standby),
        _ if station.is_server => (2, Role::Gateway),
        _ => (3, Role::Player),
    };
    let mut stations: Vec<_> = mesh.stations.iter().collect();
    stations.sort_by_key(|station| (rank(station).0, &station.name));
    let member = |station: &Station| Member {
        node: station.node.to_string(),
        name: station.name.clone(),
        role: rank(station).1.to_string(),
        server: station.is_server,
        present: station.is_present,
        gateway: station.gateway.as_ref().map(NodeId::to_string),
        loss: station.loss.map(|loss| hundredths(loss.into())),
        round_trip_ms: station.round_trip.map(|trip| hundredths(trip.as_secs_f64() * 1e3)),
        relayed: station.round_trip.map(|_| station.is_relayed),
    };
    stations.into_iter().map(member).collect()
}
