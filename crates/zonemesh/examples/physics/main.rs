//! Football on rapier. The engine is built afresh from the entities in each tick and then thrown
//! away, so all that matters is replicated, and a new owner carries on mid-bounce.
//!
//! Run it in several terminals, then kill the one that says "owner".

use rapier2d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, Vector};
use zonemesh::Bodies;
use zonemesh::prelude::*;

/// Half the pitch's length and width, and half a goal's width.
const PITCH: Vec2 = Vec2::new(15.0, 9.0);
const GOAL_M: f32 = 4.0;

struct Football;

#[derive(Clone, Replicated)]
enum Thing {
    Player(Disc),
    Ball { disc: Disc, goals: u32 },
}

#[derive(Clone, Default, Replicated)]
struct Disc {
    #[zone(position, precision = 0.001)]
    at: Vec2,
    #[zone(angle, bits = 16)]
    angle: f32,
    /// No precision: friction would take less than a step from a slow disc, which would never stop.
    velocity: Vec2,
    spin: f32,
}

impl Thing {
    fn disc(&mut self) -> &mut Disc {
        let (Self::Player(disc) | Self::Ball { disc, .. }) = self;
        disc
    }
}

impl Game for Football {
    const NAME: &'static str = "football";
    const TICK_HZ: u32 = 30;
    type Entity = Thing;
    type Input = Vec2;
    type Effect = ();
    type Command = ();
    /// How many goals there have been.
    type Event = u32;
    type Setup = ();

    fn new((): &()) -> Self {
        Self
    }

    fn populate(&self, area: &mut Area<Self>) {
        area.spawn(Thing::Ball { disc: Disc::default(), goals: 0 });
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        Ok(Thing::Player(Disc { at: player.random().direction() * 6.0, ..Disc::default() }))
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        match me {
            Thing::Player(disc) => {
                let stick =
                    tick.input().and_then(|stick| stick.try_normalize()).unwrap_or_default();
                disc.velocity += stick * 25.0 * tick.dt();
            }
            Thing::Ball { disc, goals }
                if disc.at.x.abs() > PITCH.x - 0.7 && disc.at.y.abs() < GOAL_M =>
            {
                (*disc, *goals) = (Disc::default(), *goals + 1);
                tick.teleport();
                tick.emit(Audience::Everyone, *goals);
            }
            Thing::Ball { .. } => {}
        }
    }

    fn physics(&self, bodies: &mut Bodies<Self>) {
        let vector = |v: Vec2| Vector::new(v.x, v.y);
        let mut engine = PhysicsWorld::new();
        (engine.gravity, engine.integration_parameters.dt) = (Vector::ZERO, bodies.dt());
        for side in [Vec2::X, -Vec2::X, Vec2::Y, -Vec2::Y] {
            let wall = ColliderBuilder::cuboid(PITCH.x, PITCH.y).restitution(0.8);
            engine.insert(RigidBodyBuilder::fixed().translation(vector(2.0 * PITCH * side)), wall);
        }
        let mut things: Vec<_> =
            bodies.entities().into_iter().map(|(id, thing)| (id, thing.clone())).collect();
        let handles: Vec<_> = (things.iter_mut())
            .map(|(_, thing)| {
                let (radius, drag) =
                    if matches!(thing, Thing::Player(_)) { (0.6, 3.0) } else { (0.4, 0.5) };
                let &mut Disc { at, angle, velocity, spin } = thing.disc();
                let body = RigidBodyBuilder::dynamic().translation(vector(at)).rotation(angle);
                let body = body
                    .linvel(vector(velocity))
                    .angvel(spin)
                    .linear_damping(drag)
                    .angular_damping(drag);
                engine.insert(body, ColliderBuilder::ball(radius).restitution(0.8)).0
            })
            .collect();
        engine.step();
        for ((id, mut thing), handle) in things.into_iter().zip(handles) {
            let body = &engine.bodies[handle];
            let [at, velocity] = [body.translation(), body.linvel()].map(|v| Vec2::new(v.x, v.y));
            // What is too slow to move by a step of its precision is at rest.
            let velocity =
                Vec2::select(velocity.abs().cmplt(Vec2::splat(0.05)), Vec2::ZERO, velocity);
            let spin = if body.angvel().abs() < 0.05 { 0.0 } else { body.angvel() };
            let at = Some(thing.disc().at).filter(|was| was.distance(at) < 0.001).unwrap_or(at);
            *thing.disc() = Disc { at, angle: body.rotation().angle(), velocity, spin };
            bodies.set(id, thing);
        }
    }
}

/// Gets behind the ball, and pushes it toward the goal on the right.
fn steer(view: &View<Football>) -> Vec2 {
    let ball = view.entities().find(|(_, thing)| matches!(thing, Thing::Ball { .. }));
    let Some((me, ball)) =
        view.avatar().and_then(Thing::position).zip(ball.and_then(|(_, b)| b.position()))
    else {
        return Vec2::ZERO;
    };
    let shot = (Vec2::X * PITCH.x - ball).normalize_or_zero();
    let is_behind = (ball - me).normalize_or_zero().dot(shot) > 0.85;
    ball - me - if is_behind { Vec2::ZERO } else { shot * 1.3 }
}

fn main() -> Result<(), zonemesh::Error> {
    let node = Node::<Football>::start(Hosting::party("football"))?;
    loop {
        node.input(steer(&*node.next_view()?));
        node.events().for_each(|goals| println!("{}: goal number {goals}", node.status().role));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;
    use zonemesh::Random;
    use zonemesh::sim::{self, Bot, Sim, Violation, World};

    impl Bot for Football {
        fn play(view: &View<Self>, random: &mut Random) -> Vec2 {
            steer(view) + random.direction() * 0.2
        }

        fn check(world: &World<Self>) -> Result<(), String> {
            let mut places = world.entities().filter_map(|(_, thing)| thing.position());
            places
                .find(|at| at.abs().cmpgt(PITCH).any())
                .map_or(Ok(()), |at| Err(format!("something is at {at}")))
        }
    }

    #[test]
    fn the_ball_rolls_on_through_a_takeover_and_goals_are_told_once() -> Result<(), Violation> {
        let mut sim = Sim::<Football>::new(1).with_bots();
        let [host, guest] = [50, 40].map(|weight| sim.add_player(weight));
        let ball = |sim: &Sim<Football>| {
            let mut things = sim.view(guest).entities();
            things.find_map(|(_, thing)| {
                if let Thing::Ball { disc, .. } = thing { Some(disc.clone()) } else { None }
            })
        };
        // Nothing may be about to hit it, or its next place couldn't be foretold.
        let rolls_freely = |sim: &Sim<Football>, ball: Disc| {
            let places = sim.view(guest).entities().filter_map(|(_, thing)| thing.position());
            ball.velocity.length() > 5.0
                && ball.at.abs().cmplt(PITCH - 2.0).all()
                && places.filter(|at| at.distance(ball.at) < 1.8).count() == 1
        };
        sim.run_until(Duration::from_secs(30), |sim| {
            ball(sim).is_some_and(|b| rolls_freely(sim, b))
        })?;
        let before = ball(&sim).unwrap();
        sim.crash(host);
        sim.run_until(Duration::from_secs(1), |sim| sim.view(guest).epoch() == 2)?;
        assert!(ball(&sim).unwrap().at.distance(before.at + before.velocity / 30.0) < 0.2);

        // A bot that plays alone may pin the ball to a wall for good.
        sim.restart(host);
        sim.run_for(Duration::from_secs(180))?;
        let goals = sim.take_events(guest);
        assert!(goals.len() > 1 && goals.iter().copied().eq(1..=goals.len() as u32), "{goals:?}");
        Ok(())
    }

    #[test]
    fn a_players_own_disc_is_predicted_by_the_engine() -> Result<(), Violation> {
        let mut sim = Sim::<Football>::new(1);
        let [_, player] = [50, 0].map(|weight| sim.add_player(weight));
        sim.set_link(
            player,
            sim::Conditions { delay: Duration::from_millis(100), ..Default::default() },
        );
        sim.settle()?;
        sim.scene(player);
        sim.run_for(Duration::from_secs(1))?;
        let start = sim.scene(player).avatar().and_then(Thing::position).unwrap();
        sim.input(player, &Vec2::X);
        sim.run_for(Duration::from_millis(150))?;
        assert_eq!(sim.view(player).avatar().and_then(Thing::position), Some(start));
        assert!(sim.scene(player).avatar().and_then(Thing::position).unwrap().x > start.x + 0.1);
        Ok(())
    }

    #[test]
    fn the_physics_is_deterministic() {
        sim::audit::<Football>((), 3, 600).unwrap();
    }
}
