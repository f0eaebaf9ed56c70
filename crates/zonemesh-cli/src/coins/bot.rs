//! A bot for the coin game: it goes for whatever pays best for the distance, lying or carried.

use super::chat::To;
use super::{Coins, Keys, Speech, Thing};
use zonemesh::sim::{Bot, World};
use zonemesh::{Random, Vec2, View};

const DASH_FROM_M: f32 = 3.5;
/// Bots run a little slower than people, who are then able to win.
const PACE: f32 = 0.8;
const CRIES: [&str; 4] = ["Ouch!", "Those were mine!", "I'll be back for those.", "Hey!"];

impl Bot for Coins {
    fn play(view: &View<Self>, random: &mut Random) -> Keys {
        let Some((me, options)) = view.avatar().zip(view.setup()) else { return Keys::default() };
        let worth = |thing: &Thing| {
            let share = match &thing.runner {
                Some(runner) if runner.stun_ticks > 0 => 0.0,
                Some(_) => 0.03,
                None => 1.0,
            };
            share * thing.coins.min(12) as f32 / (thing.at.distance(me.at) + 1.0)
        };
        let others = view.entities().filter(|(id, _)| Some(*id) != view.me());
        let best =
            others.map(|(_, thing)| (worth(thing), thing)).max_by(|a, b| a.0.total_cmp(&b.0));
        let target = best.filter(|(worth, _)| *worth > 0.0).map(|(_, thing)| thing);

        // With nothing in sight, it heads for a spot that changes every few seconds.
        let stroll = view.me().map_or(0, |id| id.to_bits()) ^ (view.tick() / 100) << 16;
        let goal =
            target.map_or_else(|| Random::new(stroll).point(0.0..options.size), |thing| thing.at);
        let wobble = Vec2::from_angle(random.range(-0.25..0.25));
        let Vec2 { x, y } = wobble.rotate((goal - me.at).normalize_or_zero()) * PACE;
        let in_range = target
            .is_some_and(|thing| thing.runner.is_some() && goal.distance(me.at) < DASH_FROM_M);
        Keys { x, y, dash: in_range && random.chance(0.3) }
    }

    fn command(view: &View<Self>, random: &mut Random) -> Option<Speech> {
        let is_stunned = view.avatar()?.runner.as_ref()?.stun_ticks > 0;
        let say = CRIES[random.below(CRIES.len() as u32) as usize];
        (is_stunned && random.chance(0.008)).then(|| Speech { say: say.into(), to: To::Near })
    }

    fn check(world: &World<Self>) -> Result<(), String> {
        let kept = world.kept_entities().map(|(_, thing)| thing.coins);
        let coins: u32 = world.entities().map(|(_, thing)| thing.coins).chain(kept).sum();
        let expected = world.game().0.coins;
        if coins == expected {
            Ok(())
        } else {
            Err(format!("there are {coins} coins of {expected}"))
        }
    }
}
