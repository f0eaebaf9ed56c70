//! A game for the library's servers: players send each other stamps, and can put them in a chest.

use crate::wait_until;
use std::net::Ipv4Addr;
use zonemesh::prelude::*;
use zonemesh::server::{Server, Serving};
use zonemesh::{Failure, Phase};

pub const STAMPS: u32 = 10;

pub struct Postbox;

#[derive(Clone, Replicated)]
pub struct Holder {
    pub name: String,
    pub stamps: u32,
}

impl Game for Postbox {
    const NAME: &'static str = "postbox";
    type Entity = Holder;
    type Input = ();
    type Effect = ();
    /// Whom to send a stamp.
    type Command = EntityId;
    type Event = ();
    type Setup = ();

    fn new((): &()) -> Self {
        Self
    }

    fn populate(&self, area: &mut Area<Self>) {
        area.spawn(Holder { name: "chest".into(), stamps: 0 });
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Holder, Refusal> {
        Ok(Holder { name: player.name().into(), stamps: STAMPS })
    }

    fn think(&self, me: &mut Holder, tick: &mut Tick<Self>) {
        me.stamps += tick.effects().chain(tick.returned()).count() as u32;
        for &to in tick.commands() {
            me.stamps -= 1;
            tick.send(to, ());
        }
    }
}

pub fn serve(serving: Serving) -> Server {
    Server::start::<Postbox>(serving, ()).unwrap()
}

/// Plays from 127.0.0.`host`, or says why not.
pub fn try_from(host: u8, hosting: Hosting) -> Result<Node<Postbox>, Failure> {
    let node = Node::start(hosting.bind((Ipv4Addr::new(127, 0, 0, host), 0))).unwrap();
    wait_until(|| node.view().me().is_some() || node.status().phase.is_over());
    if let Phase::Failed(failure) = node.status().phase { Err(failure) } else { Ok(node) }
}

pub fn play(hosting: Hosting) -> Node<Postbox> {
    try_from(1, hosting).unwrap()
}

/// Waits for a node to be turned out.
pub fn failure(node: &Node<Postbox>) -> String {
    wait_until(|| node.status().phase.is_over());
    node.status().phase.to_string()
}

pub fn stamps(node: &Node<Postbox>) -> u32 {
    node.view().avatar().unwrap().stamps
}

pub fn chest(node: &Node<Postbox>) -> (EntityId, u32) {
    let view = node.view();
    view.entities().find(|it| it.1.name == "chest").map(|(id, it)| (id, it.stamps)).unwrap()
}

/// Sends a stamp, and waits for the tick that took it to be confirmed.
pub fn send(node: &Node<Postbox>, to: EntityId) {
    let before = stamps(node);
    node.command(to).unwrap();
    wait_until(|| stamps(node) < before);
    let tick = node.view().tick();
    wait_until(|| node.view().confirmed() > tick);
}
