//! Reads a NetJSON NetworkGraph as players and their links.
//!
//! A node's `properties` may give its `weight`, and `"player": false` makes it a supporting node.
//! Links work both ways, whatever their cost. An error names a line, or a place such as `links[3]`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use zonemesh::sim::election::{Graph, Links};

const MAX_NODES: usize = 20_000;
const MAX_LINKS: usize = 500_000;
const MAX_WEIGHT: f64 = 99.0;

#[derive(Deserialize)]
#[serde(expecting = "a NetJSON NetworkGraph")]
struct NetworkGraph {
    #[serde(rename = "type")]
    _kind: Kind,
    nodes: Vec<Node>,
    links: Vec<Link>,
}

#[derive(Deserialize)]
enum Kind {
    NetworkGraph,
}

#[derive(Deserialize)]
#[serde(expecting = "a node, which is an object with an id")]
struct Node {
    id: String,
    properties: Option<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a link, which is an object with a source and a target")]
struct Link {
    source: String,
    target: String,
}

/// The graph, and the ids of its players.
pub fn parse(text: &str) -> Result<(Graph, Vec<String>)> {
    let NetworkGraph { nodes, links, .. } = serde_json::from_str(text)?;
    ensure!(nodes.len() <= MAX_NODES, "nodes: a graph may have at most {MAX_NODES}");
    ensure!(links.len() <= MAX_LINKS, "links: a graph may have at most {MAX_LINKS}");

    let (mut ids, mut weights) = (Vec::new(), Vec::new());
    // Each node's place in the file, and its number if it plays.
    let mut known = FxHashMap::default();
    for (at, node) in nodes.iter().enumerate() {
        let place = || format!("nodes[{at}], with id {:?}", node.id);
        let (plays, weight) = (node.plays().with_context(place)?, node.weight());
        if let Some((first, _)) = known.insert(&node.id, (at, plays.then_some(ids.len()))) {
            bail!("{}: nodes[{first}] has the same id", place());
        }
        if plays {
            ids.push(node.id.clone());
            weights.push(weight.with_context(place)?);
        }
    }
    ensure!(!ids.is_empty(), "nodes: there is no player");

    let mut pairs = Vec::new();
    for (at, link) in links.iter().enumerate() {
        let player = |end, id| match known.get(id) {
            Some(&(_, player)) => Ok(player),
            None => Err(anyhow!("links[{at}].{end}: no node has the id {id:?}")),
        };
        pairs.extend(player("source", &link.source)?.zip(player("target", &link.target)?));
    }
    Ok((Graph { weights, links: Links::new(ids.len(), pairs) }, ids))
}

impl Node {
    /// Other keys are free for other programs, so a near miss must not pass as one of those.
    fn property(&self, name: &str) -> Result<Option<&Value>> {
        let resembles = |key: &str, name| key.trim().eq_ignore_ascii_case(name);
        let keys = self.properties.iter().flat_map(Map::keys);
        let misspelt = keys.filter(|key| *key != name).find(|key| resembles(key, name));
        let misplaced =
            self.rest.keys().find(|key| resembles(key, name) || resembles(key, "properties"));
        if let Some(key) = misspelt.or(misplaced) {
            bail!("{key:?} would be ignored: write \"properties\": {{\"{name}\": ...}}");
        }
        Ok(self.properties.as_ref().and_then(|it| it.get(name)))
    }

    fn plays(&self) -> Result<bool> {
        self.property("player")?.map_or(Ok(true), |value| {
            value.as_bool().with_context(|| format!("player is {value}: give true or false"))
        })
    }

    fn weight(&self) -> Result<Option<u8>> {
        let Some(value) = self.property("weight")? else { return Ok(None) };
        match value.as_f64() {
            Some(weight @ 0.0..=MAX_WEIGHT) if weight.fract() == 0.0 => Ok(Some(weight as u8)),
            _ => bail!("weight is {value}: give a whole number from 0 to {MAX_WEIGHT}"),
        }
    }
}
