//! A whole game of tag. Run it in three terminals, then kill the one that says "owner".

use zonemesh::prelude::*;

struct Tag;

#[derive(Clone, Replicated)]
struct Runner {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    tags: u32,
}

impl Game for Tag {
    const NAME: &'static str = "tag";
    type Entity = Runner;
    type Input = Vec2; // the direction to run in
    type Effect = (); // "you are tagged"
    type Command = ();
    type Event = ();
    type Setup = ();

    fn new(_: &()) -> Self {
        Tag
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Runner, Refusal> {
        Ok(Runner { at: player.random().point(0.0..30.0), tags: 0 })
    }

    fn think(&self, me: &mut Runner, tick: &mut Tick<Self>) {
        if let Some(direction) = tick.input() {
            me.at += direction.normalize_or_zero() * 5.0 * tick.dt();
        }
        if tick.effects().next().is_some() {
            me.at = tick.random().point(0.0..30.0);
        } else if let Some((other, _)) = tick.near(1.0).next() {
            tick.send(other, ());
            me.tags += 1;
        }
    }
}

fn main() -> Result<(), zonemesh::Error> {
    let node = Node::<Tag>::start(Hosting::party("kitchen"))?;
    loop {
        let view = node.next_view()?;
        let Some(me) = view.avatar() else { continue };
        let prey = view.entities().find(|(id, _)| Some(*id) != view.me());
        node.input(prey.map_or(Vec2::ZERO, |(_, prey)| prey.at - me.at));
        if view.tick() % 20 == 0 {
            let (role, players) = (node.status().role, view.entities().len());
            println!("{role}: tick {}, {players} players, {} tags", view.tick(), me.tags);
        }
    }
}
