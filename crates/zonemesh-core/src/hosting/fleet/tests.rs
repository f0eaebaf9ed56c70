//! The arbiter's rules, the bytes of a fleet's words, and what a server makes of a player's lies.

use super::words::{Answer, Ground, Knock, Pass, Pulse, Word};
use super::*;
use crate::hosting::signature::Signature;
use crate::hosting::{Contact, Endpoint, Participant, Phase, Secret};
use crate::time::ms;
use crate::world::{Epoch, Joining, NodeId, Profile, Random, Refusal, Tick, ZoneId};
use crate::zone::{Lineage, Outbox};
use crate::{Game, Time};
use data_encoding::HEXLOWER;

struct Void<const HZ: u32 = 20>;

impl<const HZ: u32> Game for Void<HZ> {
    const NAME: &'static str = "void";
    const TICK_HZ: u32 = HZ;
    type Entity = u8;
    type Input = ();
    type Effect = ();
    type Command = ();
    type Event = ();
    type Setup = ();

    fn new((): &()) -> Self {
        Self
    }

    fn join(&self, _: &mut Joining<Self>) -> Result<u8, Refusal> {
        Ok(0)
    }

    fn think(&self, _: &mut u8, _: &mut Tick<Self>) {}
}

fn node(key: u8) -> NodeId {
    NodeId::from_bytes([key; 32])
}

fn host(key: u8) -> Host {
    Host { node: node(key), session: key.into() }
}

fn contact(key: u8) -> Contact {
    Contact::new(node(key), &[([10, 0, 0, key], 4000).into()])
}

fn enrol<G: Game>(key: u8) -> Petition {
    let (contact, session, build) = (contact(key), key.into(), Signature::of::<G>());
    let enrolment = Enrolment {
        contact,
        session,
        beat: 0,
        capacity: 9,
        door: None,
        build,
        policy: "any".into(),
    };
    Petition::Enrol(Box::new(enrolment), Vec::new())
}

/// Server 1 owns the first zone, and 2 and 3 stand by.
fn directory() -> Directory {
    let mut directory = Directory::default();
    (1..=4).for_each(|key| directory.apply(host(key), &enrol::<Void>(key)).unwrap());
    let (epoch, cut) = (Epoch(1), Cut { number: 1 << 32, zones: vec![ZoneId::FIRST] });
    for petition in [
        Petition::Restore { generation: 0, cut: None },
        Petition::Amend { epoch, standbys: vec![node(2), node(3)] },
        Petition::Complete { cut, epoch, is_last: false },
    ] {
        directory.apply(host(1), &petition).unwrap();
    }
    directory
}

#[test]
fn a_zone_passes_to_one_listed_standby_and_then_its_old_owner_can_change_nothing() {
    let (mut directory, epoch) = (directory(), Epoch(1));
    let seize = Petition::Seize { epoch, is_handed: false };
    let verdicts = [4, 3, 2].map(|key| directory.apply(host(key), &seize).is_ok());
    assert_eq!(verdicts, [false, true, false]);
    let cut = Cut { number: 2 << 32, zones: vec![ZoneId::FIRST] };
    for petition in [
        Petition::Amend { epoch, standbys: Vec::new() },
        Petition::Complete { cut, epoch, is_last: false },
        Petition::Restore { generation: 1, cut: Some(1 << 32) },
    ] {
        assert_eq!(directory.apply(host(1), &petition), Err(Denial::Outdated));
    }
    assert!(directory.is_owner(host(3), Epoch(2)));
}

#[test]
fn a_server_with_another_build_is_refused_with_the_reason_and_leaves_no_trace() {
    let mut directory = directory();
    let denial = directory.apply(host(5), &enrol::<Void<30>>(5)).unwrap_err();
    assert!(denial.to_string().contains("the tick rate is 20 there and 30 here"), "{denial}");
    assert_eq!(directory, self::directory());
}

/// A directory as format 1 has it. Every later release must open it.
const GOLDEN: &str = "\
    7a6f6e656d657368207361766501010101808080801001000004010101010101010101010101010101010101010101\
    010101010101010101010101000a000001a01f010409000304766f6964c2c28b9fb6f1c9c9360130cd8cc49bc5d59c\
    cd4a14b595a483f1ebdb95fa019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9ac\
    b4ad898faf019fd0e9acb4ad898faf0103616e79020202020202020202020202020202020202020202020202020202\
    020202020201000a000002a01f020109000304766f6964c2c28b9fb6f1c9c9360130cd8cc49bc5d59ccd4a14b595a4\
    83f1ebdb95fa019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf01\
    9fd0e9acb4ad898faf0103616e79030303030303030303030303030303030303030303030303030303030303030301\
    000a000003a01f030109000304766f6964c2c28b9fb6f1c9c9360130cd8cc49bc5d59ccd4a14b595a483f1ebdb95fa\
    019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad\
    898faf0103616e79040404040404040404040404040404040404040404040404040404040404040401000a000004a0\
    1f040109000304766f6964c2c28b9fb6f1c9c9360130cd8cc49bc5d59ccd4a14b595a483f1ebdb95fa019fd0e9acb4\
    ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf019fd0e9acb4ad898faf010361\
    6e79010001010101010101010101010101010101010101010101010101010101010101010101020202020202020202\
    0202020202020202020202020202020202020202020202020203030303030303030303030303030303030303030303\
    030303030303030303030301fb68704490cc5ff7680c152c7291dd92";

#[test]
fn the_golden_directory_opens_whole() {
    let old = Directory::from_bytes(&HEXLOWER.decode(GOLDEN.as_bytes()).unwrap()).unwrap();
    let new = directory();
    assert_eq!((old.generation, &old.cut, &old.zones), (1, &new.cut, &new.zones));
    assert!(old.servers.iter().map(Enrolment::host).eq((1..=4).map(host)));
}

fn bytes(word: &Word) -> Vec<u8> {
    let mut out = Outbox::default();
    word.send(node(0), &mut out);
    out.iter().flat_map(|(_, bytes)| bytes).copied().collect()
}

#[test]
fn words_have_these_bytes() {
    let (zone, epoch) = (ZoneId(2), Epoch(300));
    let pulse = Pulse { session: 7, generation: 1, zones: vec![(zone, epoch)], ..Pulse::default() };
    let words = [
        (Word::Answer(7, Answer::Wait(Some(3))), "040107060103"),
        (Word::Login { part: 0, parts: 1, bytes: b"ab" }, "04020001026162"),
        (Word::Pulse(pulse), "04040701000102ac0200000000"),
        (
            Word::Link { from: (zone, epoch), to: (ZoneId::FIRST, Epoch(1)), bytes: b"a" },
            "040a02ac0200010161",
        ),
    ];
    words.iter().for_each(|(word, hex)| assert_eq!(HEXLOWER.encode(&bytes(word)), *hex));
}

/// One server, and a player who has the key 9.
struct Pair {
    now: Time,
    directory: Directory,
    server: Server<Void>,
    client: Client<Void>,
}

impl Pair {
    fn playing() -> Self {
        let mut pair = Self::new(Directory::default());
        pair.run(1000);
        assert_eq!(pair.client.status().phase, Phase::Playing);
        pair
    }

    fn new(directory: Directory) -> Self {
        let (now, [secret, servers_secret]) =
            (Time::START, [1, 2].map(|n| Secret::from_bytes([n; 16])));
        let (me, seed, strategy, loaded) = (contact(1), [1; 32], Strategy::Auto, Some(None));
        let config = Config {
            me,
            seed,
            secret,
            servers_secret,
            policy: "any".into(),
            setup: (),
            capacity: 9,
            queue: 0,
            strategy,
            loaded,
        };
        let (server, player) =
            (Server::new(now, config), (Profile::default(), &Credentials::Device));
        let client = Client::new(now, (node(9), [9; 32]), &server.ticket(), player);
        Self { now, directory, server, client }
    }

    fn run(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds {
            self.now = self.now + ms(1);
            self.server.advance(self.now);
            self.client.advance(self.now);
            for (_, bytes) in std::mem::take(self.client.outbox()).iter() {
                self.server.handle_datagram(self.now, node(9), bytes);
            }
            for (to, bytes) in std::mem::take(self.server.outbox()).iter() {
                assert_eq!(to, node(9));
                self.client.handle_datagram(self.now, node(1), bytes);
            }
            while let Some(reply) = self.server.poll_errand().map(|errand| self.reply(errand)) {
                reply.into_iter().for_each(|reply| self.server.handle_reply(self.now, reply));
            }
        }
    }

    fn reply(&mut self, errand: Errand<Void>) -> Option<Reply<Void>> {
        Some(match errand {
            Errand::Petition(by, petition) => {
                let verdict = self.directory.apply(by, &petition);
                Reply::Petition(Ok((self.directory.clone(), verdict)))
            }
            Errand::Login(id, _) => Reply::Login(id, Ok(Ok(Account { id, login: 0, name: None }))),
            Errand::Fetch(epoch, account) => Reply::Fetch(epoch, account, Ok(Default::default())),
            Errand::Load => Reply::Load(Ok(Ok(Box::new(None)))),
            _ => return None,
        })
    }

    /// What the server answers a datagram with.
    fn answers(&mut self, from: NodeId, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.server.handle_datagram(self.now, from, bytes);
        std::mem::take(self.server.outbox()).iter().map(|(_, bytes)| bytes.into()).collect()
    }

    fn assert_undisturbed(&mut self) {
        self.run(500);
        let (report, view) = (self.server.report(self.now), self.client.player().view());
        let (zone, counts) =
            (&report.zones[0], (report.servers.len(), report.zones.len(), report.players));
        assert_eq!(
            (zone.owner, zone.epoch, zone.standbys.len(), counts),
            (node(1), 1, 0, (1, 1, 1))
        );
        assert!(
            view.confirmed() + 1 >= zone.load.unwrap().tick && self.server.copies().count() == 0
        );
    }
}

/// Words that a server would heed if another had said them.
fn pretences(lineage: &Lineage) -> Vec<Vec<u8>> {
    let (zone, lineage) = (ZoneId::FIRST, || lineage.clone());
    let mut standby = crate::zone::Standby::<Void>::new(1);
    let mut request = Outbox::default();
    standby.stand_by(Time::START, node(1), &lineage());
    standby.advance(Time::START, &mut request);
    let (_, request) = request.iter().next().unwrap();
    let words = [
        Word::Pulse(Pulse { generation: 1, zones: vec![(zone, Epoch(9))], ..Pulse::default() }),
        Word::Stand { zone, lineage: lineage(), term: 1, is_handed: true },
        Word::Relay(zone, lineage()),
        Word::Query(zone),
        Word::Zone(zone, request),
        Word::Link { from: (zone, Epoch(1)), to: (zone, Epoch(1)), bytes: &[1; 9] },
    ];
    words.iter().map(bytes).chain([request.to_vec()]).collect()
}

#[test]
fn neither_a_player_nor_a_stranger_can_pose_as_a_server() {
    let mut pair = Pair::playing();
    let lineage = pair.server.owners().next().unwrap().1.lineage().clone();
    for pretence in pretences(&lineage) {
        assert!([9, 8].iter().all(|&key| pair.answers(node(key), &pretence).is_empty()));
        pair.assert_undisturbed();
    }
}

#[test]
fn a_made_up_pass_is_turned_down_and_nothing_is_remembered_of_its_sender() {
    let (mut pair, account) =
        (Pair::playing(), Account { id: node(9), login: u64::MAX, name: None });
    let ground =
        Ground::Pass(Pass { generation: u32::MAX, accounts_version: 0, account, mac: [0; 16] });
    let knock = Word::Knock(Knock { session: 7, ground, is_lost: true, zone: ZoneId::FIRST });
    assert_eq!(pair.answers(node(8), &bytes(&knock)), [bytes(&Word::Answer(7, Answer::Expired))]);
    assert!(!pair.server.knows(node(8)) && pair.server.poll_errand().is_none());
    pair.assert_undisturbed();
}

#[test]
fn noise_from_a_stranger_changes_nothing() {
    let (mut pair, mut random) = (Pair::playing(), Random::new(1));
    let seeds = pretences(&pair.server.owners().next().unwrap().1.lineage().clone());
    for seed in seeds.iter().cycle().take(50_000) {
        let mut noise = seed.clone();
        noise.extend((0..random.below(80)).map(|_| random.below(3) as u8));
        for _ in 0..=random.below(3) {
            let place = random.below(noise.len() as u32) as usize;
            noise[place] = random.below(12) as u8;
        }
        pair.answers(node(8), &noise);
    }
    pair.assert_undisturbed();
}

#[test]
fn servers_of_another_build_that_died_without_resigning_keep_a_new_one_out_only_for_the_lease() {
    let mut directory = Directory::default();
    directory.apply(host(5), &enrol::<Void<30>>(5)).unwrap();
    let mut pair = Pair::new(directory);
    pair.run(60_000);
    assert_eq!(pair.server.phase(pair.now), ServerPhase::Waiting);
    pair.run(4000);
    pair.assert_undisturbed();
}

#[test]
fn a_flood_of_joins_gets_at_most_one_more_view_in_a_tick() {
    let mut pair = Pair::playing();
    let (session, reign) = {
        let (_, owner) = pair.server.owners().next().unwrap();
        (owner.world().seats().next().unwrap().session, owner.lineage().clone())
    };
    let (mut player, mut joins) =
        (crate::zone::Player::<Void>::new(session, Profile::default()), Outbox::default());
    for _ in 0..100 {
        player.follow(pair.now, node(1), reign.clone());
        player.advance(pair.now, &mut joins);
    }
    assert_eq!(joins.iter().flat_map(|(_, join)| pair.answers(node(9), join)).count(), 1);
}
