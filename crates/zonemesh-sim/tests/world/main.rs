//! The tick and the stream, between one owner and its players.

extern crate zonemesh_core as zonemesh;

mod attachments;
mod audit;
mod control;
mod crowds;
mod events;
mod scenes;
mod spaces;
mod stream;
mod tick;
mod visibility;
mod vocabulary;

use std::any::Any;
use std::cell::RefCell;
use std::time::Duration;
use zonemesh::world::{Area, Deal, Joining, Profile, Refusal, Tick, Visibility};
use zonemesh::{EntityId, Game, Replicated, Vec2, Vec3};
use zonemesh_sim::{PlayerNo, Rig};

const RADIUS: f32 = 40.0;
/// The one setup that rules can't be built from.
const BAD_MAP: [u8; 1] = [255];

/// The rules that a test supplies.
trait Script<const REWINDS: bool = false> {
    fn populate(_area: &mut Area<Stage<REWINDS>>) {}
    fn think(me: &mut Prop, tick: &mut Tick<Stage<REWINDS>>);
    fn visibility(_prop: &Prop) -> Visibility {
        Visibility::NEAR
    }
    fn exchange(_me: &mut Prop, _other: &mut Prop, _deal: &mut Deal<Stage<REWINDS>>) -> bool {
        false
    }
}

/// A game that plays any script. With a type for each, the protocol would be compiled for each.
#[derive(Clone, Copy)]
struct Stage<const REWINDS: bool = false> {
    populate: fn(&mut Area<Self>),
    think: fn(&mut Prop, &mut Tick<Self>),
    visibility: fn(&Prop) -> Visibility,
    exchange: fn(&mut Prop, &mut Prop, &mut Deal<Self>) -> bool,
}

thread_local!(static CAST: RefCell<Box<dyn Any>> = RefCell::new(Box::new(())));

/// Has the worlds that this thread opens from now on play a script.
fn cast<S: Script<REWINDS>, const REWINDS: bool>() {
    let (populate, think, visibility, exchange) =
        (S::populate, S::think, S::visibility, S::exchange);
    CAST.set(Box::new(Stage { populate, think, visibility, exchange }));
}

fn rig<S: Script>(seed: u64) -> Rig<Stage> {
    cast::<S, _>();
    Rig::new(seed, Vec::new()).unwrap()
}

#[derive(Clone, Debug, PartialEq, Replicated)]
struct Prop {
    place: Place,
    role: u8,
    notes: Vec<u32>,
    #[zone(private)]
    secret: u64,
}

#[derive(Clone, Debug, PartialEq, Replicated)]
enum Place {
    Everywhere,
    Walking(#[zone(position, precision = 0.01)] Vec2, #[zone(angle, bits = 8)] f32),
    Limping(#[zone(position, precision = 0.01)] Vec2, #[zone(angle, bits = 8)] f32),
    Flying(#[zone(position)] Vec3),
}

impl Prop {
    fn new(role: u8, x: f32, y: f32) -> Self {
        Self { place: Place::Walking(Vec2::new(x, y), 0.0), role, notes: Vec::new(), secret: 0 }
    }

    fn go(&mut self, to: Vec2) {
        self.place = Place::Walking(to, 0.0);
    }
}

impl<const REWINDS: bool> Game for Stage<REWINDS> {
    const NAME: &'static str = "stage";
    const REWIND: Duration = Duration::from_secs(REWINDS as u64);
    type Entity = Prop;
    type Input = u8;
    type Effect = u32;
    type Command = Vec<u8>;
    type Event = u32;
    /// A map, which no script reads.
    type Setup = Vec<u8>;

    fn new(map: &Vec<u8>) -> Self {
        assert!(*map != BAD_MAP, "the map is bad");
        CAST.with_borrow(|cast| *cast.downcast_ref().expect("a script"))
    }

    fn view_radius(&self) -> f32 {
        RADIUS
    }

    fn populate(&self, area: &mut Area<Self>) {
        (self.populate)(area);
    }

    /// Avatars have role 0, and the secret that the player brings.
    fn join(&self, player: &mut Joining<Self>) -> Result<Prop, Refusal> {
        Ok(Prop { secret: player.brought().unwrap_or(0), ..Prop::new(0, 0.0, 0.0) })
    }

    fn visibility(&self, prop: &Prop) -> Visibility {
        (self.visibility)(prop)
    }

    /// A player's group is its secret.
    fn groups(&self, avatar: &Prop) -> impl IntoIterator<Item = u32> {
        [avatar.secret as u32]
    }

    fn think(&self, me: &mut Prop, tick: &mut Tick<Self>) {
        (self.think)(me, tick);
    }

    fn exchange(&self, me: &mut Prop, other: &mut Prop, deal: &mut Deal<Self>) -> bool {
        (self.exchange)(me, other, deal)
    }
}

/// A world that has run `ticks` ticks, with one player in it from the third.
fn stage<S: Script>(ticks: u32) -> (Rig<Stage>, PlayerNo) {
    let mut rig = rig::<S>(1);
    let player = rig.join(Profile::default());
    (0..ticks).for_each(|_| rig.step());
    (rig, player)
}

fn join_with(rig: &mut Rig<Stage>, secret: u64) -> PlayerNo {
    let mut profile = Profile::default();
    profile.bring(&secret);
    rig.join(profile)
}

fn run(rig: &mut Rig<Stage>, ticks: u32) {
    (0..ticks).for_each(|_| rig.step());
}

/// Runs the owner and the players, and returns all that was sent to `player`.
fn sent_in(rig: &mut Rig<Stage>, player: PlayerNo, ticks: u32) -> Vec<Vec<u8>> {
    let mut sent = Vec::new();
    for _ in 0..ticks {
        rig.run_owner();
        sent.extend(rig.written().filter(|(to, _)| *to == player).map(|(_, bytes)| bytes.to_vec()));
        rig.run_players();
    }
    sent
}

/// The props with this role in a player's view.
fn seen(rig: &Rig<Stage>, player: PlayerNo, role: u8) -> Vec<Prop> {
    rig.view(player)
        .entities()
        .filter(|(_, prop)| prop.role == role)
        .map(|(_, prop)| prop.clone())
        .collect()
}

fn with_role(rig: &Rig<Stage>, role: u8) -> Vec<(EntityId, Prop)> {
    let props = rig.world().entities().filter(|(_, prop)| prop.role == role);
    props.map(|(id, prop)| (id, prop.clone())).collect()
}

/// A prop with this role that is near the one that thinks.
fn find<const REWINDS: bool>(tick: &Tick<Stage<REWINDS>>, role: u8) -> Option<EntityId> {
    tick.near(RADIUS).find(|(_, prop)| prop.role == role).map(|(id, _)| id)
}
