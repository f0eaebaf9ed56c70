//! What a player draws over a long link, and what the owner makes of it.

use crate::*;
use zonemesh::stream::Scene;
use zonemesh::world::SpaceId;
use zonemesh_sim::{Conditions, Sim};

/// A host and a guest with a round trip of 300 ms, who has been drawing for a while.
fn far_guest<S: Script<true>>() -> (Sim<Stage<true>>, PlayerNo) {
    crate::cast::<S, _>();
    let mut sim = Sim::new(1);
    let [_, guest] = [50, 0].map(|weight| sim.add_player(weight));
    sim.set_link(guest, Conditions { delay: Duration::from_millis(150), ..Conditions::default() });
    sim.settle().unwrap();
    draw(&mut sim, guest, 200);
    (sim, guest)
}

fn draw(sim: &mut Sim<Stage<true>>, player: PlayerNo, frames: u32) -> Vec<Scene<Stage<true>>> {
    let frame = |_| {
        sim.run_for(Duration::from_millis(13)).unwrap();
        sim.scene(player)
    };
    (0..frames).map(frame).collect()
}

/// Role 1 walks, jumps back, rests and jumps again. The avatar paces, and notes where it sees
/// role 1 with each input. Its secret counts the ticks in which it saw itself moved back.
struct Range;

impl Script<true> for Range {
    fn populate(area: &mut Area<Stage<true>>) {
        area.spawn(Prop::new(1, 0.0, 0.0));
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage<true>>) {
        match (me.role, tick.number() % 12) {
            (0, phase) => {
                me.secret += u64::from(tick.as_seen(tick.id()).as_ref() != Some(me));
                me.go(Vec2::X * phase as f32);
            }
            (1, 0..6) => me.go(me.position().unwrap() + Vec2::X),
            (1, phase @ (6 | 9)) => {
                me.go(Vec2::Y * phase as f32);
                tick.teleport();
            }
            _ => {}
        }
        if let Some(&shot) = tick.input().filter(|&&shot| shot > 0) {
            let at = tick.as_seen(find(tick, 1).unwrap()).unwrap().position().unwrap();
            me.notes.extend([shot.into(), at.x.to_bits(), at.y.to_bits()]);
        }
    }
}

#[test]
fn an_entity_is_seen_where_it_was_drawn_through_its_teleports() {
    let (mut sim, guest) = far_guest::<Range>();
    let mut targets = Vec::new();
    for shot in 1..=60 {
        let scene = sim.scene(guest);
        targets
            .extend(scene.entities().filter(|(_, prop)| prop.role == 1).map(|(_, p)| p.position()));
        sim.input(guest, &shot);
        sim.run_for(Duration::from_millis(53)).unwrap();
    }
    sim.input(guest, &0);
    draw(&mut sim, guest, 60);
    let mut shots = sim.view(guest).avatar().unwrap().notes.as_chunks::<3>().0.to_vec();
    shots.dedup_by_key(|shot| shot[0]);
    assert_eq!(shots.len(), 60);
    for [shot, x, y] in shots {
        let (seen, drawn) =
            (Vec2::from([x, y].map(f32::from_bits)), targets[shot as usize - 1].unwrap());
        assert!(seen.distance(drawn) < 0.02, "shot {shot}: drawn at {drawn}, and seen at {seen}");
    }
}

#[test]
fn a_players_own_avatar_is_seen_as_the_last_tick_left_it() {
    let (sim, guest) = far_guest::<Range>();
    assert_eq!(sim.view(guest).avatar().unwrap().secret, 0);
}

const MINE: u8 = 1;
const BOMB: u8 = 2;

/// The avatar goes into a cave. At its first input it lays a hidden mine, and throws a bomb that
/// flies for three ticks, sleeps for forty, and is gone.
struct Sapper;

impl Script<true> for Sapper {
    fn visibility(prop: &Prop) -> Visibility {
        if prop.role == MINE { Visibility::HIDDEN } else { Visibility::NEAR }
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage<true>>) {
        if me.role == BOMB {
            me.go(me.position().unwrap() + Vec2::X);
            match me.position().unwrap().x.round() as u32 {
                3 => tick.sleep_for(40),
                4 => tick.despawn(),
                _ => {}
            }
        } else if tick.space() == SpaceId::FIRST {
            me.notes.clear();
            let cave = tick.open_space(Vec::new());
            tick.enter(cave);
        } else {
            me.notes = vec![tick.is_open(SpaceId::FIRST).into()];
        }
        if tick.input() == Some(&1) && std::mem::replace(&mut me.secret, 1) == 0 {
            _ = [MINE, BOMB].map(|role| tick.spawn(Prop::new(role, 0.0, 0.0)));
        }
    }
}

fn drawn(scene: &Scene<Stage<true>>, role: u8) -> Option<EntityId> {
    scene.entities().find(|(_, prop)| prop.role == role).map(|(id, _)| id)
}

#[test]
fn a_prediction_runs_in_the_space_that_the_player_is_in() {
    let (mut sim, guest) = far_guest::<Sapper>();
    assert_eq!(sim.scene(guest).avatar().unwrap().notes, [1]);
}

#[test]
fn a_hidden_spawn_is_never_drawn_and_lends_its_id_to_no_other() {
    let (mut sim, guest) = far_guest::<Sapper>();
    sim.input(guest, &1);
    let scenes = draw(&mut sim, guest, 80);
    let [ghost, real] = [0, 79].map(|frame| drawn(&scenes[frame], BOMB).unwrap());
    assert_eq!(scenes[79].former_id(real), Some(ghost));
    assert!(scenes.iter().all(|scene| drawn(scene, MINE).is_none()));
}

#[test]
fn a_spawn_that_sleeps_is_drawn_until_it_wakes() {
    let (mut sim, guest) = far_guest::<Sapper>();
    sim.input(guest, &1);
    let scenes = draw(&mut sim, guest, 300);
    let shown: Vec<_> = scenes.iter().map(|scene| drawn(scene, BOMB).is_some()).collect();
    let stretches: Vec<_> = shown.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
    assert!(matches!(stretches[..], [(true, 160..), (false, _)]), "{stretches:?}");
}
