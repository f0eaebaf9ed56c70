//! Who is told what.

use crate::*;
use zonemesh::world::Audience;

#[test]
fn a_player_is_told_the_events_of_the_tick_in_which_its_avatar_despawns() {
    struct Martyr;
    impl Script for Martyr {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            (me.secret, me.place) = (7, Place::Walking(Vec2::X * 500.0, 0.0));
            if tick.number() == 6 {
                let id = tick.id();
                tick.emit(Audience::Player(id), 1);
                tick.emit(Audience::Group(7), 2);
                tick.emit_near(1.0, 3);
                tick.emit(Audience::Group(8), 4);
                tick.despawn();
            }
        }
    }
    let (mut rig, player) = stage::<Martyr>(10);
    assert_eq!(rig.take_events(player), [1, 2, 3]);
}

#[derive(Clone, Debug, PartialEq, Replicated)]
struct Guest {
    number: u8,
    #[zone(private)]
    purse: u32,
}

/// Tells of each guest who joins, to each kind of audience.
struct Herald;

impl Game for Herald {
    const NAME: &'static str = "herald";
    type Entity = Guest;
    type Input = ();
    type Effect = ();
    type Command = ();
    type Event = Guest;
    type Setup = ();

    fn new(_: &()) -> Self {
        Self
    }

    fn groups(&self, _: &Guest) -> impl IntoIterator<Item = u32> {
        [1]
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Guest, Refusal> {
        let audiences = [Audience::Everyone, Audience::Group(1), Audience::Player(player.id())];
        (1..).zip(audiences).for_each(|(number, to)| player.emit(to, Guest { number, purse: 9 }));
        player.emit_near(1.0, Guest { number: 4, purse: 9 });
        Ok(Guest { number: 0, purse: 9 })
    }

    fn think(&self, _: &mut Guest, _: &mut Tick<Self>) {}
}

fn told_on_joining() -> Vec<Guest> {
    let mut rig = Rig::<Herald>::new(1, ()).unwrap();
    let player = rig.join(Profile::default());
    (0..6).for_each(|_| rig.step());
    rig.take_events(player)
}

#[test]
fn a_player_is_told_the_events_of_the_tick_in_which_it_joins() {
    assert_eq!(
        told_on_joining().iter().map(|guest| guest.number).collect::<Vec<_>>(),
        [1, 2, 3, 4]
    );
}

#[test]
fn an_events_private_fields_are_blank_unless_it_is_for_one_player() {
    assert_eq!(told_on_joining().iter().map(|guest| guest.purse).collect::<Vec<_>>(), [0, 0, 9, 0]);
}
