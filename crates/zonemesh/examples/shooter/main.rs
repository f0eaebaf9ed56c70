//! A team shooter at 60 Hz: a rifle with lag compensation, rockets, and respawns.
//!
//! Run it in several terminals, then kill the one that says "owner". It has no window, so each
//! process plays by itself, aiming at the scene that it would draw.

mod rules;
#[cfg(test)]
mod tests;

use rules::{Controls, News, Shooter, Thing};
use std::time::Duration;
use zonemesh::Random;
use zonemesh::prelude::*;

/// Strafes, and now and then fires at the first enemy in sight.
fn steer<'a>(
    me: &Thing,
    mut things: impl Iterator<Item = &'a Thing>,
    tick: u64,
    random: &mut Random,
) -> Controls {
    let Thing::Soldier(me) = me else { return Controls::default() };
    let enemy = things.find_map(|thing| match thing {
        Thing::Soldier(other) if other.team != me.team => other.body.position(),
        _ => None,
    });
    let walk = Vec2::Y * if (tick / 45).is_multiple_of(2) { 1.0 } else { -1.0 };
    let (rifle, rocket) =
        (enemy.filter(|_| random.chance(0.03)), enemy.filter(|_| random.chance(0.01)));
    Controls { walk, jump: random.chance(0.01), rifle, rocket }
}

fn main() -> Result<(), zonemesh::Error> {
    let node = Node::<Shooter>::start(Hosting::party("shooter"))?;
    let mut random = Random::new(std::process::id().into());
    while !node.status().phase.is_over() {
        let scene = node.scene();
        if let Some(me) = scene.avatar() {
            node.input(steer(
                me,
                scene.entities().map(|(_, thing)| thing),
                scene.view().tick(),
                &mut random,
            ));
        }
        for news in node.events() {
            if let News::Kill { by, victim, score } = news {
                println!("{}: {by} got {victim}; it stands {score:?}", node.status().role);
            }
        }
        std::thread::sleep(Duration::from_millis(8));
    }
    node.next_view().map(drop)
}
