//! Spaces that open and close, and their setups.

use crate::*;
use zonemesh::world::{Audience, SpaceId};

const MAP_BYTES: usize = 30_000;

/// The avatar opens a space and goes in every 20 ticks, and closes it 10 ticks later.
struct Delver;

impl Script for Delver {
    fn populate(area: &mut Area<Stage>) {
        let role = if area.space() == SpaceId::FIRST { 1 } else { 2 };
        area.spawn(Prop::new(role, 1.0, 1.0));
    }

    fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
        match (me.role, tick.number() % 20, tick.space()) {
            (0, 5, _) => {
                let cave = tick.open_space(vec![7; MAP_BYTES]);
                assert!(tick.enter(cave));
            }
            (0, 15, cave) => tick.close_space(cave),
            (0, ..) => me.notes = tick.near(RADIUS).map(|(_, other)| other.role.into()).collect(),
            _ => tick.sleep(),
        }
    }
}

#[test]
fn a_space_is_a_world_apart_and_leaves_nothing_when_it_closes() {
    let (mut rig, player) = stage::<Delver>(0);
    let mut caves = Vec::new();
    for _ in 0..50 {
        for role in [2, 1] {
            run(&mut rig, 10);
            let view = rig.view(player);
            assert_eq!((view.entities().len(), seen(&rig, player, role).len()), (2, 1));
            assert_eq!(view.avatar().unwrap().notes, [u32::from(role)]);
            assert_eq!(view.setup().unwrap().len(), if role == 2 { MAP_BYTES } else { 0 });
            caves.extend((role == 2).then(|| view.space()));
        }
        assert_eq!((rig.world().spaces().count(), rig.world().entities().count()), (1, 2));
    }
    assert!(caves.is_sorted_by(|a, b| a < b) && rig.take_faults().is_empty());
}

#[test]
fn a_map_is_sent_once() {
    let (mut rig, _) = stage::<Delver>(200);
    assert!((MAP_BYTES..MAP_BYTES * 5 / 4).contains(&(rig.take_traffic().0.bytes as usize)));
}

#[test]
fn a_space_whose_setup_fails_is_never_open() {
    struct Cursed;
    impl Script for Cursed {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if tick.number() == 5 {
                let [bad, good] = [BAD_MAP, [1]].map(|map| tick.open_space(map.into()));
                me.notes =
                    [tick.is_open(bad), tick.enter(bad), tick.is_open(good)].map(u32::from).into();
            }
        }
    }
    let (mut rig, player) = stage::<Cursed>(8);
    assert_eq!(rig.view(player).avatar().unwrap().notes, [0, 0, 1]);
    assert_eq!((rig.view(player).space(), rig.world().spaces().count()), (SpaceId::FIRST, 2));
    assert!(matches!(&rig.take_faults()[..], [fault] if fault.message.contains("the map is bad")));
}

#[test]
fn spaces_open_each_other_eight_deep_and_the_last_is_populated_in_full() {
    struct Mirrors;
    impl Script for Mirrors {
        fn populate(area: &mut Area<Stage>) {
            if area.space() != SpaceId::FIRST {
                let next = area.open_space(Vec::new());
                let is_open = area.is_open(next);
                area.emit(Audience::Everyone, is_open.into());
            }
        }

        fn think(_: &mut Prop, tick: &mut Tick<Stage>) {
            if tick.number() == 5 {
                tick.open_space(Vec::new());
            }
        }
    }
    let (mut rig, player) = stage::<Mirrors>(8);
    assert_eq!(rig.take_events(player), [1, 1, 1, 1, 1, 1, 1, 0]);
    assert_eq!(rig.world().spaces().count(), 9);
    assert!(matches!(&rig.take_faults()[..], [fault] if fault.message.contains("8 deep")));
}

#[test]
fn a_setups_private_fields_count_toward_its_limit() {
    #[derive(Clone, Default, Replicated)]
    struct Hoard(#[zone(private)] Vec<f64>);
    struct Vault;
    impl Game for Vault {
        const NAME: &'static str = "vault";
        type Entity = ();
        type Input = ();
        type Effect = ();
        type Command = ();
        type Event = ();
        type Setup = Hoard;

        fn new(_: &Hoard) -> Self {
            Self
        }

        fn join(&self, _: &mut Joining<Self>) -> Result<(), Refusal> {
            Ok(())
        }

        fn think(&self, _: &mut (), _: &mut Tick<Self>) {}
    }
    let fault = Rig::<Vault>::new(1, Hoard(vec![0.1; 9 << 20])).err();
    assert!(fault.is_some_and(|fault| fault.message.contains("64 MiB")));
}
