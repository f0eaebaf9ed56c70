use super::{Restored, Save, SaveError, Snapshot};
use crate::world::{
    Area, Charter, EntityId, Epoch, Joining, News, NodeId, Old, OldKind, Profile, Random, Refusal,
    Rules, Step, Tick, World,
};
use crate::zone::Lineage;
use crate::{Game, Replicated, Vec2};
use data_encoding::HEXLOWER;
use std::collections::BTreeSet;
use std::marker::PhantomData;

/// A build of one game, by its entity.
trait Build: Replicated {
    const NAME: &'static str = "farm";
    const VERSION: &'static str = "1.9";
    fn populate(_: &mut Area<Farm<Self>>) {}
    fn think(&mut self, _: &mut Tick<Farm<Self>>) {}
    fn migrate(_: &mut Old) {}
}

struct Farm<E>(u8, PhantomData<fn(E)>);

impl<E: Build> Game for Farm<E> {
    const NAME: &'static str = E::NAME;
    const VERSION: &'static str = E::VERSION;
    type Entity = E;
    type Input = ();
    type Effect = u32;
    type Command = ();
    type Event = ();
    type Setup = u8;

    fn new(acres: &u8) -> Self {
        Self(*acres, PhantomData)
    }

    fn populate(&self, area: &mut Area<Self>) {
        E::populate(area);
    }

    fn join(&self, _: &mut Joining<Self>) -> Result<E, Refusal> {
        Ok(E::blank())
    }

    fn think(&self, me: &mut E, tick: &mut Tick<Self>) {
        me.think(tick);
    }

    fn migrate(old: &mut Old) {
        E::migrate(old);
    }
}

#[derive(Clone, Debug, PartialEq, Replicated)]
struct Hen {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    eggs: u32,
    #[zone(private)]
    friend: Option<EntityId>,
}

impl Build for Hen {
    fn populate(area: &mut Area<Farm<Self>>) {
        area.spawn(Self { at: Vec2::new(1.5, -2.0), eggs: 300, friend: None });
    }

    /// The hen that was there first sends an egg in each tick to the first player.
    fn think(&mut self, tick: &mut Tick<Farm<Self>>) {
        self.eggs += tick.effects().map(|(_, eggs)| eggs).sum::<u32>();
        if tick.input().is_none() {
            self.friend = self.friend.or(tick.near(9.0).map(|(id, _)| id).min());
            self.friend.inspect(|&friend| tick.send(friend, 1));
            self.eggs -= u32::from(self.friend.is_some());
        }
    }
}

/// A party's file with a player in play, one put away, and effects that wait and are in flight.
fn file() -> Vec<u8> {
    let rules = Rules::<Farm<Hen>>::of(40, []).unwrap();
    let (mut world, mut step) =
        (World::new(Charter { seed: 5, secret: [6; 32] }, rules), Step::default());
    world.start_epoch(Epoch(1));
    let join = |key| {
        let (player, mut profile) = (NodeId::from_bytes([key; 32]), Profile::default());
        profile.set_name("Ada");
        profile.set_lasting();
        News::Join { player, session: 9, last_input: 0, profile, reset: None }
    };
    let leave = News::Leave(NodeId::from_bytes([1; 32]));
    for news in [vec![], vec![join(1), join(2)], vec![], vec![], vec![leave], vec![]] {
        world.run(news, 8, &mut step);
        world.apply(&mut step);
    }
    let snapshot = Snapshot::of(&world, &Lineage::found(Epoch(1), 7), world.tick());
    snapshot.encode(&BTreeSet::new()).to_file(snapshot.progress())
}

/// What [`file`] gave in format 1. Every later release must open it.
const GOLDEN: &str = "\
    7a6f6e656d65736820736176650106010700000000000601a3027a6f6e656d657368207361766501046661726d0331\
    2e390b0100030261740920706f736974696f6e06020420017b14ae47e17a843f04656767730003002006667269656e\
    64082070726976617465050b0100020565706f63680269640300400673657269616c02696403004003002003000800\
    0506060606060606060606060606060606060606060606060606060606060606060600010700000000000000010088\
    5187aa5e78db58efc61ab445f1eb5400028080808080200000072816d4230aa5048280808080200000010700018080\
    8080802081808080802000010201020202020202020202020202020202020202020202020202020202020202020209\
    00828080808020000000034164610001000000d80000633e964a6a4f005be92fb8507401885187aa5e78db58efc61a\
    b445f1eb5484017a6f6e656d657368207361766501046661726d03312e390b0100030261740920706f736974696f6e\
    06020420017b14ae47e17a843f04656767730003002006667269656e64082070726976617465050b0100020565706f\
    63680269640300400673657269616c0269640300400300200300080128615bc221606ae650803b6efe91bf38660101\
    010101010101010101010101010101010101010101010101010101010101018180808080208f017a6f6e656d657368\
    207361766501046661726d03312e390b0100030261740920706f736974696f6e06020420017b14ae47e17a843f0465\
    6767730003002006667269656e64082070726976617465050b0100020565706f63680269640300400673657269616c\
    026964030040030020030008018180808080200000011b00008dc294a22cf7c6a4636b9cb26e936c29018180808080\
    20060091017a6f6e656d657368207361766501046661726d03312e390b0100030261740920706f736974696f6e0602\
    0420017b14ae47e17a843f04656767730003002006667269656e64082070726976617465050b0100020565706f6368\
    0269640300400673657269616c0269640300400300200300088080808080208180808080200001026824c1cad72e52\
    707d9643e056d87bc8abb627c2a986171e00efeafec37a6b13";

fn golden() -> Vec<u8> {
    HEXLOWER.decode(GOLDEN.as_bytes()).unwrap()
}

fn open<E: Build>(bytes: &[u8]) -> Result<Restored<Farm<E>>, SaveError> {
    Save::from_file(bytes)?.1.open()
}

/// Those in play, and then the one that is put away.
fn hens<E: Build>(bytes: &[u8]) -> Vec<E> {
    let farm = open::<E>(bytes).unwrap();
    let mut all: Vec<_> = farm.entities().collect();
    all.sort_by_key(|(id, _)| *id);
    all.into_iter().map(|it| it.1.clone()).chain(farm.kept_entities().map(|it| it.2)).collect()
}

#[test]
fn a_save_has_these_bytes() {
    assert_eq!(HEXLOWER.encode(&file()), GOLDEN);
}

#[test]
fn the_golden_save_opens_whole() {
    let farm = open::<Hen>(&golden()).unwrap();
    let (away, avatar, _) = farm.kept_entities().next().unwrap();
    let hen = |x, y, eggs, friend| Hen { at: Vec2::new(x, y), eggs, friend };
    let expected =
        [hen(1.5, -2.0, 296, Some(avatar)), hen(0.0, 0.0, 0, None), hen(0.0, 0.0, 2, None)];
    assert_eq!(hens::<Hen>(&golden()), expected);
    assert_eq!((farm.tick(), farm.effects().sum::<u32>()), (6, 2));
    let accounts = [away].into_iter().chain(farm.players().map(|it| it.0));
    assert!(accounts.eq([1, 2].map(|key| NodeId::from_bytes([key; 32]))));
    assert_eq!(farm.into_world().game().0, 40);
}

#[test]
fn a_game_that_adds_removes_or_reorders_fields_opens_its_old_saves() {
    #[derive(Clone, Debug, PartialEq, Replicated)]
    struct Grown {
        name: String,
        eggs: u64,
        friend: Option<EntityId>,
        #[zone(position, precision = 0.5)]
        at: Vec2,
    }
    #[derive(Clone, Debug, PartialEq, Replicated)]
    struct Shrunk {
        eggs: u16,
    }
    impl Build for Grown {}
    impl Build for Shrunk {}
    let first = hens::<Grown>(&golden()).remove(0);
    assert_eq!((&*first.name, first.eggs, first.at), ("", 296, Vec2::new(1.5, -2.0)));
    assert_eq!(hens::<Shrunk>(&golden()), [296, 0, 2].map(|eggs| Shrunk { eggs }));
}

#[test]
fn a_change_that_could_lose_data_is_refused_until_the_hook_sees_to_it() {
    #[derive(Clone, Replicated)]
    struct Narrow {
        eggs: u8,
    }
    #[derive(Clone, Replicated)]
    struct Renamed {
        laid: u32,
    }
    #[derive(Clone, Debug, PartialEq, Replicated)]
    struct Migrated {
        laid: u32,
        health: u8,
    }
    impl Build for Narrow {}
    impl Build for Renamed {}
    impl Build for Migrated {
        const VERSION: &'static str = "1.10";
        fn migrate(old: &mut Old) {
            if (old.kind, old.version) == (OldKind::Entity, "1.9") {
                old.value.rename("eggs", "laid");
                old.value.set("health", &100_u8);
            }
        }
    }
    assert!(refusal::<Narrow>(&golden()).contains("in `eggs`, 296 doesn't fit in u8"));
    assert!(refusal::<Renamed>(&golden()).contains("`laid` is new, which may be a renaming"));
    assert_eq!(hens::<Migrated>(&golden()), [296, 0, 2].map(|laid| Migrated { laid, health: 100 }));
}

fn refusal<E: Build>(bytes: &[u8]) -> String {
    open::<E>(bytes).err().expect("a refusal").to_string()
}

#[test]
fn a_save_of_another_game_a_newer_version_or_a_newer_release_is_refused_by_name() {
    #[derive(Clone, Replicated)]
    struct Cow(u8);
    #[derive(Clone, Replicated)]
    struct Chick(u8);
    impl Build for Cow {
        const NAME: &'static str = "ranch";
    }
    impl Build for Chick {
        const VERSION: &'static str = "1.8";
    }
    assert!(refusal::<Cow>(&golden()).contains(r#"another game, "farm"; this is "ranch""#));
    assert!(refusal::<Chick>(&golden()).contains(r#"newer version of the game, "1.9""#));
    let mut newer = b"zonemesh save\x02anything".to_vec();
    newer.extend(&blake3::hash(&newer).as_bytes()[..16]);
    assert_eq!(open::<Hen>(&newer).err(), Some(SaveError::NewerFormat(2)));
}

#[test]
fn any_damage_is_noticed() {
    let bytes = golden();
    for place in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[place] ^= 1 << (place % 8);
        for bytes in [&damaged[..], &bytes[..place]] {
            assert!(matches!(open::<Hen>(bytes), Err(SaveError::Damaged(_))));
        }
    }
}

#[test]
fn a_zone_that_is_wrong_under_a_right_checksum_causes_no_panic() {
    let (mut random, mut opened) = (Random::new(1), 0);
    let (_, save) = Save::from_file(&golden()).unwrap();
    for _ in 0..20_000 {
        let mut save = save.clone();
        let zone = &mut save.zones[0];
        zone.truncate(zone.len() - 16);
        for _ in 0..=random.below(3) {
            let place = 14 + random.below(zone.len() as u32 - 14) as usize;
            zone[place] ^= 1 << random.below(8);
        }
        zone.extend(&blake3::hash(zone).as_bytes()[..16]);
        opened += save.open::<Farm<Hen>>().map(Restored::into_world).iter().count();
    }
    assert!(opened > 1000);
}
