use super::*;
use crate::world::Random;

fn spot(x: i32, y: i32, players: u32) -> Spot {
    Spot { at: [x, y], work: players.into(), players: players.into(), is_placed: true }
}

#[test]
fn each_published_split_draws_the_line_that_its_rule_calls_for() {
    // Most stand in the west, close to the middle row, and as many north of it as south.
    let spots = [spot(0, 0, 1), spot(39, 19, 1), spot(2, 9, 5), spot(4, 10, 3), spot(6, 10, 2)];
    let lines = [
        (Strategy::SplitCenter, (1, 10)),
        (Strategy::MaxDistToBorders, (0, 20)),
        (Strategy::IntelliDistance, (0, 20)),
        (Strategy::EqualNumbers, (1, 10)),
        (Strategy::VarAreas, (1, 10)),
        (Strategy::Median, (0, 4)),
    ];
    for (strategy, line) in lines {
        assert_eq!(splits::cut(strategy, &spots), Some(line), "{strategy}");
    }
    let row = [spot(0, 0, 3), spot(1, 0, 3), spot(2, 0, 3), spot(40, 0, 3)];
    assert_eq!(splits::cut(Strategy::VarAreas, &row), Some((0, 11)));
    assert_eq!(splits::cut(Strategy::Median, &row), Some((0, 2)));
}

/// Players in a few clusters of different sizes.
fn town(random: &mut Random) -> Vec<Tile> {
    let centres: Vec<_> = (0..=random.below(5)).map(|_| random.point(-60.0..60.0)).collect();
    let mut counts = BTreeMap::<[i32; 2], u32>::new();
    for _ in 0..600 {
        let centre = centres[random.below(centres.len() as u32) as usize];
        let at = centre + random.point(-9.0..9.0) + random.point(-9.0..9.0);
        *counts.entry(at.as_ivec2().into()).or_default() += 1;
    }
    let tile = |(at, players)| Tile {
        space: SpaceId::FIRST,
        at: Some(at),
        work_ns: 40_000 * u64::from(players),
        players,
    };
    counts.into_iter().map(tile).collect()
}

/// Runs rounds until ten in a row change nothing, and returns each zone's players.
fn settle(strategy: Strategy, plot: &mut Plot, tiles: &[Tile], servers: u16) -> Vec<u32> {
    let (mut balancer, mut calm) = (Balancer::default(), 0);
    for round in 0.. {
        let (plots, workers) =
            ([(SpaceId::FIRST, plot.clone())].into(), (0..servers).map(ZoneId).collect());
        match balancer.plan(strategy, Survey { plots, tiles: tiles.into(), workers }) {
            Some(mut plan) => (*plot, calm) = (plan.plots.remove(&SpaceId::FIRST).unwrap(), 0),
            None if calm == 10 => break,
            None => calm += 1,
        }
        assert!(round < 60, "{strategy} keeps moving cells");
    }
    let area = |rect: Rect| (0..2).map(|n| i64::from(rect.high[n] - rect.low[n])).product::<i64>();
    assert_eq!(plot.iter().map(|part| area(part.0)).sum::<i64>(), area(Rect::ALL), "{strategy}");
    assert!((0..plot.len()).all(|n| plot[..n].iter().all(|it| it.0.overlap(plot[n].0).is_none())));
    let mut players = vec![0; servers.into()];
    for tile in tiles {
        players[usize::from(zone_at(plot, tile.at.unwrap()).0)] += tile.players;
    }
    players
}

#[test]
fn every_strategy_covers_the_plane_once_and_comes_to_rest_as_servers_come_and_go() {
    for seed in 0..6 {
        let tiles = town(&mut Random::new(seed));
        for (strategy, name) in Strategy::ALL {
            let mut plot = vec![(Rect::ALL, ZoneId::FIRST)];
            for servers in [2, 8, 5, 1] {
                let most = settle(strategy, &mut plot, &tiles, servers).into_iter().max().unwrap();
                let limit = if strategy == Strategy::Auto { 1.25 } else { 2.0 };
                let unevenness = f64::from(most * u32::from(servers)) / 600.0;
                assert!(
                    unevenness <= limit,
                    "{name}, seed {seed}, {servers} servers: {unevenness}"
                );
            }
        }
    }
}

#[test]
fn auto_draws_a_border_between_two_crowds_and_through_neither() {
    let tile =
        |(x, y)| Tile { space: SpaceId::FIRST, at: Some([x, y]), work_ns: 40_000, players: 1 };
    let crowds = (0..10).chain(40..50).flat_map(|x| (0..10).map(move |y| (x, y)));
    let mut plot = vec![(Rect::ALL, ZoneId::FIRST)];
    let players = settle(Strategy::Auto, &mut plot, &crowds.map(tile).collect::<Vec<_>>(), 2);
    assert_eq!(players, [100, 100]);
    assert!((20..30).contains(&plot[0].0.high[0]), "{plot:?}");
}
