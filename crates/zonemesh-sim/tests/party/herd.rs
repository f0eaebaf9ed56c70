//! A game of any size and tick rate, in which everything drifts.

use zonemesh::world::{Area, Joining, Refusal, Tick};
use zonemesh::{Game, Replicated, Vec2};

/// Its setup is the number of beasts, and how far from the middle they start.
pub struct Herd<const HZ: u32>((u32, f32));

#[derive(Clone, Replicated)]
pub struct Beast {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    #[zone(private)]
    thoughts: u64,
}

impl<const HZ: u32> Game for Herd<HZ> {
    const NAME: &'static str = "herd";
    const TICK_HZ: u32 = HZ;
    type Entity = Beast;
    type Input = ();
    type Effect = ();
    type Command = ();
    type Event = ();
    type Setup = (u32, f32);

    fn new(setup: &(u32, f32)) -> Self {
        Self(*setup)
    }

    fn view_radius(&self) -> f32 {
        20.0
    }

    fn populate(&self, area: &mut Area<Self>) {
        let (count, reach) = self.0;
        for _ in 0..count {
            let (at, thoughts) =
                (area.secret_random().point(-reach..reach), area.secret_random().bits());
            area.spawn(Beast { at, thoughts });
        }
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Beast, Refusal> {
        Ok(Beast { at: player.random().point(-5.0..5.0), thoughts: 0 })
    }

    fn think(&self, me: &mut Beast, tick: &mut Tick<Self>) {
        me.at += tick.random().direction() * 0.05;
    }
}
