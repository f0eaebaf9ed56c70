use crate::heroes::POTIONS;
use crate::map::Map;
use crate::rules::{Coop, News, Thing};
use std::time::Duration;
use zonemesh::SpaceId;
use zonemesh::prelude::*;
use zonemesh::sim::{self, Sim, Violation};

const LONG: Duration = Duration::from_secs(120);

#[test]
fn rounds_loot_and_trades_go_on_through_a_takeover_in_the_dungeon() -> Result<(), Violation> {
    let mut sim = Sim::<Coop>::new(1).with_bots();
    let [host, a, b] = [50, 45, 40].map(|weight| sim.add_player(weight));
    sim.run_until(LONG, |sim| sim.view(a).space() != SpaceId::FIRST)?;
    sim.run_for(Duration::from_secs(3))?;
    let dungeon = sim.view(a).space();
    sim.crash(host);
    sim.run_for(Duration::from_secs(1))?;
    assert_eq!((sim.view(a).space(), sim.view(b).space(), sim.takeovers()), (dungeon, dungeon, 1));

    sim.run_for(LONG)?;
    let news = [a, b].map(|player| sim.take_events(player));
    let rounds =
        news[0].iter().filter(|news| matches!(news, News::RoundBegins(_) | News::RoundEnds(_)));
    let in_order = (1..).flat_map(|round| [News::RoundBegins(round), News::RoundEnds(round)]);
    assert!(rounds.clone().count() > 4 && rounds.zip(in_order).all(|(told, due)| *told == due));
    assert!(news.concat().contains(&News::Looted(10)) && news[0].contains(&News::Traded));
    let world = sim.world().unwrap();
    let potions = world
        .entities()
        .map(|(_, thing)| if let Thing::Hero(hero) = thing { hero.potions } else { 0 });
    assert!(potions.sum::<u32>() == 2 * POTIONS && world.spaces().count() <= 2);
    Ok(())
}

#[test]
fn only_the_hero_who_opened_the_chest_sees_inside_and_nobody_sees_traps() -> Result<(), Violation> {
    let mut sim = Sim::<Coop>::new(2).with_bots();
    let players = [50, 0].map(|weight| sim.add_player(weight));
    let mut glimpses = 0;
    for _ in 0..2000 {
        sim.run_for(Duration::from_millis(50))?;
        for view in players.map(|player| sim.view(player)) {
            for (_, thing) in view.entities() {
                assert!(!matches!(thing, Thing::Trap(_)));
                if let Thing::Chest { gems: 1.., opened_by, .. } = thing {
                    assert_eq!(*opened_by, view.me());
                    glimpses += 1;
                }
            }
        }
    }
    assert!(glimpses > 0);
    Ok(())
}

#[test]
fn a_ghoul_finds_its_way_around_the_walls_and_a_torch_stays_with_its_hero() -> Result<(), Violation>
{
    let mut sim = Sim::<Coop>::new(3);
    let player = sim.add_player(50);
    sim.settle()?;
    sim.command(player, crate::rules::Wish::Ready).unwrap();
    let nearest = |sim: &Sim<Coop>, is_it: fn(&Thing) -> bool| {
        let me = sim.view(player).avatar().and_then(Thing::position).unwrap();
        let things = sim.view(player).entities().filter(|(_, thing)| is_it(thing));
        things
            .filter_map(|(_, thing)| Some(thing.position()?.distance(me)))
            .fold(f32::MAX, f32::min)
    };
    sim.run_until(LONG, |sim| nearest(sim, |thing| matches!(thing, Thing::Ghoul { .. })) < 1.0)?;
    assert!((nearest(&sim, |thing| matches!(thing, Thing::Torch { .. })) - 0.4).abs() < 0.02);
    Ok(())
}

#[test]
fn the_rules_are_sound_and_hold_through_storms() -> Result<(), Violation> {
    sim::audit::<Coop>(Map::default(), 3, 1200).unwrap();
    (0..10).try_for_each(|seed| sim::faults::run::<Coop>(seed, 4, Map::default()).1)
}
