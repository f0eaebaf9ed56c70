//! Prediction, commands, events and maps.

use crate::{start, wait_until};
use std::net::Ipv4Addr;
use zonemesh::Role;
use zonemesh::prelude::*;

/// Avatars walk east as far as the map is long, and every command comes back as an event.
struct Corridor(f32);

#[derive(Clone, Replicated)]
struct Walker(#[zone(position, precision = 0.01)] Vec2);

impl Game for Corridor {
    const NAME: &'static str = "corridor";
    type Entity = Walker;
    type Input = bool;
    type Effect = ();
    type Command = u32;
    type Event = u32;
    type Setup = Vec<u8>;

    fn new(map: &Vec<u8>) -> Self {
        Self(map.len() as f32)
    }

    fn join(&self, _: &mut Joining<Self>) -> Result<Walker, Refusal> {
        Ok(Walker(Vec2::ZERO))
    }

    fn think(&self, me: &mut Walker, tick: &mut Tick<Self>) {
        me.0.x = self.0.min(me.0.x + if tick.input() == Some(&true) { 0.25 } else { 0.0 });
        tick.commands().for_each(|&number| tick.emit(Audience::Everyone, number));
    }
}

fn host() -> Node<Corridor> {
    let hosting = Hosting::new_party().weight(50).bind((Ipv4Addr::LOCALHOST, 0));
    let node = Node::start_with(hosting, vec![0xa5; 20_000]).unwrap();
    node.next_view().unwrap();
    node
}

#[test]
fn the_scene_runs_ahead_of_the_view_on_a_map_that_is_cached() {
    let (host, folder) = (host(), tempfile::tempdir().unwrap());
    let guest: Node<Corridor> =
        start(Hosting::join(host.ticket()).weight(0).data_dir(folder.path()));
    wait_until(|| guest.scene().avatar().is_some());
    guest.input(true);
    wait_until(|| {
        let scene = guest.scene();
        scene.avatar().unwrap().0.x > scene.view().avatar().unwrap().0.x
    });
    wait_until(|| folder.path().join("setups").read_dir().is_ok_and(|files| files.count() == 1));
}

#[test]
fn commands_come_back_as_events_once_and_in_order_through_a_crash() {
    let host = host();
    let guest: Node<Corridor> = start(Hosting::join(host.ticket()).weight(40));
    wait_until(|| guest.status().role == Role::Standby && guest.view().avatar().is_some());
    (0..30).for_each(|number| guest.command(number).unwrap());
    let mut events = Vec::new();
    let mut wait_for = |count| {
        wait_until(|| {
            events.extend(guest.events());
            events.len() >= count
        });
    };
    wait_for(1);
    host.abandon();
    (30..40).for_each(|number| guest.command(number).unwrap());
    wait_for(40);
    assert_eq!(events, Vec::from_iter(0..40));
}
