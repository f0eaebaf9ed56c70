//! The shooter's rules.

use std::time::Duration;
use zonemesh::prelude::*;

pub const SOLDIER_RADIUS_M: f32 = 0.25;
const RUN_M_S: f32 = 6.0;
const RANGE_M: f32 = 60.0;
const ROCKET_M_S: f32 = 20.0;
const BLAST_M: f32 = 2.0;
const RESPAWN_TICKS: u64 = 120;

pub struct Shooter(Mode);

#[derive(Clone, Replicated)]
pub struct Mode {
    pub lag_compensation: bool,
    pub rifle_damage: u8,
}

impl Default for Mode {
    fn default() -> Self {
        Self { lag_compensation: true, rifle_damage: 35 }
    }
}

#[derive(Clone, Replicated)]
pub enum Thing {
    Soldier(Soldier),
    Rocket(Rocket),
    /// It has no position, so everyone sees it.
    Scoreboard {
        kills: [u32; 2],
        sizes: [u32; 2],
    },
}

#[derive(Clone, Replicated)]
pub struct Body {
    #[zone(position, precision = 0.01)]
    pub at: Vec3,
    #[zone(angle, bits = 10)]
    pub yaw: f32,
    #[zone(precision = 0.01)]
    pub velocity: Vec3,
}

#[derive(Clone, Replicated)]
pub struct Soldier {
    pub body: Body,
    pub team: u8,
    pub health: u8,
    #[zone(private)]
    pub rockets: u8,
    #[zone(private)]
    respawn_at: u64,
}

#[derive(Clone, Replicated)]
pub struct Rocket {
    pub body: Body,
    shooter: EntityId,
    team: u8,
    #[zone(private)]
    burns_out_at: u64,
}

/// A shot names the point on the ground that it is aimed at.
#[derive(Clone, Default, Replicated)]
pub struct Controls {
    #[zone(precision = 0.01)]
    pub walk: Vec2,
    #[zone(press)]
    pub jump: bool,
    #[zone(press, precision = 0.001)]
    pub rifle: Option<Vec2>,
    #[zone(press, precision = 0.01)]
    pub rocket: Option<Vec2>,
}

#[derive(Clone, Replicated)]
pub enum Touch {
    Hurt { damage: u8, by: EntityId },
    Died { team: u8, by: EntityId },
    Joined(u8),
    Left(u8),
}

/// A player marks a spot for its team.
#[derive(Clone, Replicated)]
pub struct Ping(#[zone(precision = 0.1)] pub Vec2);

#[derive(Clone, Debug, PartialEq, Replicated)]
pub enum News {
    Hit,
    Kill { by: EntityId, victim: EntityId, score: [u32; 2] },
    Blast(#[zone(precision = 0.1)] Vec3),
    Ping(#[zone(precision = 0.1)] Vec2),
}

impl Game for Shooter {
    const NAME: &'static str = "shooter";
    const TICK_HZ: u32 = 60;
    const REWIND: Duration = Duration::from_millis(600);
    type Entity = Thing;
    type Input = Controls;
    type Effect = Touch;
    type Command = Ping;
    type Event = News;
    type Setup = Mode;

    fn new(mode: &Mode) -> Self {
        Self(mode.clone())
    }

    fn view_radius(&self) -> f32 {
        RANGE_M
    }

    fn populate(&self, area: &mut Area<Self>) {
        area.spawn(Thing::Scoreboard { kills: [0; 2], sizes: [0; 2] });
    }

    /// A player gets the team that it asks for, or else the smaller one.
    fn join(&self, player: &mut Joining<Self>) -> Result<Thing, Refusal> {
        let smaller = player.globals().find_map(|(_, thing)| match thing {
            Thing::Scoreboard { sizes, .. } => Some(u8::from(sizes[1] < sizes[0])),
            _ => None,
        });
        let team = player.brought().or(smaller).unwrap_or(0) % 2;
        tell_scoreboard(player, Touch::Joined(team));
        Ok(Thing::Soldier(Soldier::at_base(team, player)))
    }

    fn left(&self, me: &Thing, area: &mut Area<Self>) {
        if let Thing::Soldier(me) = me {
            tell_scoreboard(area, Touch::Left(me.team));
        }
    }

    fn groups(&self, avatar: &Thing) -> impl IntoIterator<Item = u32> {
        if let Thing::Soldier(soldier) = avatar { Some(soldier.team.into()) } else { None }
    }

    /// Teammates see each other across the map, and the dead are seen by nobody.
    fn visibility(&self, thing: &Thing) -> Visibility {
        match thing {
            Thing::Soldier(Soldier { health: 0, .. }) => Visibility::HIDDEN,
            Thing::Soldier(soldier) => {
                Visibility::NEAR.shown_to(Audience::Group(soldier.team.into()))
            }
            _ => Visibility::NEAR.important(),
        }
    }

    fn think(&self, me: &mut Thing, tick: &mut Tick<Self>) {
        match me {
            Thing::Soldier(me) if me.health == 0 => me.wait_for_respawn(tick),
            Thing::Soldier(me) => me.fight(&self.0, tick),
            Thing::Rocket(me) => me.fly(tick),
            Thing::Scoreboard { kills, sizes } => {
                for (victim, touch) in tick.effects() {
                    match *touch {
                        Touch::Joined(team) => sizes[usize::from(team)] += 1,
                        Touch::Left(team) => sizes[usize::from(team)] -= 1,
                        Touch::Died { team, by } => {
                            kills[usize::from(1 - team)] += 1;
                            tick.emit(Audience::Everyone, News::Kill { by, victim, score: *kills });
                        }
                        Touch::Hurt { .. } => {}
                    }
                }
                tick.sleep();
            }
        }
    }
}

fn tell_scoreboard(area: &mut Area<Shooter>, touch: Touch) {
    area.globals().for_each(|(id, _)| area.send(id, touch.clone()));
}

fn living_enemies<'a>(
    area: &Area<'a, Shooter>,
    team: u8,
    radius: f32,
) -> impl Iterator<Item = EntityId> + use<'a> {
    let is_enemy =
        move |thing: &Thing| matches!(thing, Thing::Soldier(s) if s.team != team && s.health > 0);
    area.near(radius).filter(move |(_, thing)| is_enemy(thing)).map(|(id, _)| id)
}

impl Soldier {
    fn at_base(team: u8, area: &mut Area<Shooter>) -> Self {
        let at = Vec3::new(f32::from(team) * 20.0, 0.0, area.random().range(-5.0..5.0));
        Self {
            body: Body { at, yaw: 0.0, velocity: Vec3::ZERO },
            team,
            health: 100,
            rockets: 3,
            respawn_at: 0,
        }
    }

    fn wait_for_respawn(&mut self, tick: &mut Tick<Shooter>) {
        if tick.number() >= self.respawn_at {
            *self = Self::at_base(self.team, tick);
            tick.teleport();
            tick.watch(None);
        }
    }

    fn fight(&mut self, mode: &Mode, tick: &mut Tick<Shooter>) {
        for (_, touch) in tick.effects() {
            let &Touch::Hurt { damage, by } = touch else { continue };
            self.health = self.health.saturating_sub(damage);
            if self.health == 0 {
                self.respawn_at = tick.number() + RESPAWN_TICKS;
                tick.watch(Some(by));
                return tell_scoreboard(tick, Touch::Died { team: self.team, by });
            }
        }
        for &Ping(spot) in tick.commands() {
            tick.emit(Audience::Group(self.team.into()), News::Ping(spot));
        }
        let Some(controls) = tick.input() else { return };
        let here = Vec2::new(self.body.at.x, self.body.at.z);
        if let Some(aim) = controls.rifle.and_then(|point| (point - here).try_normalize()) {
            self.body.yaw = aim.to_angle();
            self.fire_rifle(here, aim, mode, tick);
        }
        if let Some(aim) =
            controls.rocket.filter(|_| self.rockets > 0).and_then(|p| (p - here).try_normalize())
        {
            self.rockets -= 1;
            let body = Body {
                yaw: aim.to_angle(),
                velocity: Vec3::new(aim.x, 0.0, aim.y) * ROCKET_M_S,
                ..self.body
            };
            let (shooter, burns_out_at) = (tick.id(), tick.number() + 120);
            tick.spawn(Thing::Rocket(Rocket { body, shooter, team: self.team, burns_out_at }));
        }

        let (body, run) = (&mut self.body, controls.walk.clamp_length_max(1.0) * RUN_M_S);
        let rise = if body.at.y > 0.0 {
            body.velocity.y - 15.0 * tick.dt()
        } else {
            5.0 * f32::from(controls.jump)
        };
        body.velocity = Vec3::new(run.x, rise, run.y);
        body.at = (body.at + body.velocity * tick.dt())
            .clamp(Vec3::new(-100.0, 0.0, -100.0), Vec3::splat(100.0));
    }

    /// Hits the nearest enemy in the line of fire, as they all stood on the shooter's screen.
    fn fire_rifle(&self, from: Vec2, aim: Vec2, mode: &Mode, tick: &mut Tick<Shooter>) {
        let place = |id| {
            if mode.lag_compensation {
                tick.as_seen(id)?.position()
            } else {
                tick.get(id)?.position()
            }
        };
        let offsets =
            living_enemies(tick, self.team, RANGE_M).filter_map(|id| Some((id, place(id)? - from)));
        let in_line = offsets.filter(|(_, offset)| {
            offset.dot(aim) > 0.0 && offset.perp_dot(aim).abs() <= SOLDIER_RADIUS_M
        });
        if let Some((victim, _)) = in_line.min_by(|a, b| a.1.dot(aim).total_cmp(&b.1.dot(aim))) {
            let by = tick.id();
            tick.send(victim, Touch::Hurt { damage: mode.rifle_damage, by });
            tick.emit(Audience::Player(by), News::Hit);
        }
    }
}

impl Rocket {
    fn fly(&mut self, tick: &mut Tick<Shooter>) {
        let is_spent = !tick.is_prediction() && tick.number() >= self.burns_out_at;
        if is_spent || living_enemies(tick, self.team, BLAST_M / 2.0).next().is_some() {
            let hurt = Touch::Hurt { damage: 80, by: self.shooter };
            living_enemies(tick, self.team, BLAST_M).for_each(|id| tick.send(id, hurt.clone()));
            tick.emit_near(RANGE_M, News::Blast(self.body.at));
            tick.despawn();
        }
        self.body.at += self.body.velocity * tick.dt();
    }
}
