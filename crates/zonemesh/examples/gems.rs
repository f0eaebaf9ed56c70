//! The game of `docs/tutorial.md`: its code blocks, in order.

use zonemesh::prelude::*;

#[derive(Clone, Replicated)]
struct Thing {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    kind: Kind,
}

#[derive(Clone, Replicated)]
enum Kind {
    Gem,
    Miner {
        name: String,
        #[zone(private)]
        gems: u32,
    },
}

#[derive(Clone, Default, Replicated)]
struct Keys {
    #[zone(precision = 0.01)]
    walk: Vec2,
}

struct Gems;

impl Game for Gems {
    const NAME: &'static str = "gems";
    type Entity = Thing;
    type Input = Keys;
    type Effect = ();
    type Command = ();
    type Event = ();
    type Setup = ();

    fn new(_: &()) -> Self {
        Gems
    }

    fn populate(&self, area: &mut Area<Self>) {
        for _ in 0..50 {
            let at = area.random().point(0.0..60.0);
            area.spawn(Thing { at, kind: Kind::Gem });
        }
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        let kind = Kind::Miner { name: player.name().into(), gems: 0 };
        Ok(Thing { at: player.random().point(0.0..60.0), kind })
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        let Some(keys) = tick.input() else { return };
        me.at += keys.walk.clamp_length_max(1.0) * 5.0 * tick.dt();
        for (id, other) in tick.near(1.0) {
            if matches!(other.kind, Kind::Gem) {
                tick.exchange(id, ());
            }
        }
    }

    fn exchange(&self, me: &mut Thing, _gem: &mut Thing, deal: &mut Deal<Self>) -> bool {
        let Kind::Miner { gems, .. } = &mut me.kind else { return false };
        *gems += 1;
        deal.despawn_other();
        true
    }

    // A miner who quits, or stays away for ten seconds, drops its gems.
    fn left(&self, me: &Thing, area: &mut Area<Self>) {
        for _ in 0..carried(me) {
            let at = me.at + area.random().direction() * 3.0;
            area.spawn(Thing { at, kind: Kind::Gem });
        }
    }
}

fn carried(thing: &Thing) -> u32 {
    if let Kind::Miner { gems, .. } = thing.kind { gems } else { 0 }
}

fn steer(view: &View<Gems>) -> Keys {
    let Some(me) = view.avatar() else { return Keys::default() };
    let gems = view.entities().filter(|(_, thing)| matches!(thing.kind, Kind::Gem));
    let nearest = gems.map(|(_, gem)| gem.at - me.at).min_by_key(|way| way.length() as u32);
    Keys { walk: nearest.unwrap_or_default() }
}

fn main() -> Result<(), zonemesh::Error> {
    let node = Node::<Gems>::start(Hosting::party("our gem mine"))?;
    loop {
        let view = node.next_view()?;
        node.input(steer(&view));
        if view.tick() % 20 == 0 {
            let gems = view.avatar().map_or(0, carried);
            println!("tick {}: {gems} gems, {}", view.tick(), node.status().role);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;
    use zonemesh::Random;
    use zonemesh::sim::{Bot, Sim, Violation, World, faults};

    impl Bot for Gems {
        fn play(view: &View<Self>, _: &mut Random) -> Keys {
            steer(view)
        }

        fn check(world: &World<Self>) -> Result<(), String> {
            let count = |thing: &Thing| carried(thing) + matches!(thing.kind, Kind::Gem) as u32;
            let gems: u32 = world.entities().map(|(_, thing)| count(thing)).sum();
            if gems == 50 { Ok(()) } else { Err(format!("there are {gems} gems")) }
        }
    }

    #[test]
    fn gems_outlive_the_host() -> Result<(), Violation> {
        let mut sim = Sim::<Gems>::new(1).with_bots();
        let (host, guest) = (sim.add_player(50), sim.add_player(40));
        sim.run_for(Duration::from_secs(10))?;
        let before = carried(sim.view(guest).avatar().unwrap());
        sim.crash(host);
        sim.run_for(Duration::from_secs(1))?;
        assert_eq!(sim.owner(), Some(guest));
        assert!(before > 0 && carried(sim.view(guest).avatar().unwrap()) >= before);
        Ok(())
    }

    #[test]
    fn no_storm_makes_or_loses_a_gem() -> Result<(), Violation> {
        (0..10).try_for_each(|seed| faults::run::<Gems>(seed, 4, ()).1)
    }
}
