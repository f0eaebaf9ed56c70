//! Nodes on real sockets, all on loopback.

mod action;
mod servers;

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};
use zonemesh::prelude::*;
use zonemesh::{Error, Failure, Notice, Phase, Random, Role, TicketError};

/// `BUILD` stands for builds of one game that differ.
struct Counting<const BUILD: u8, I = Keys>(std::marker::PhantomData<fn(I)>);

type Game1 = Counting<1>;

#[derive(Clone, Replicated)]
struct Counter {
    #[zone(position, precision = 0.01)]
    at: Vec2,
    presses: u32,
    team: u8,
}

#[derive(Clone, Default, Replicated)]
struct Keys(#[zone(press)] bool, String);

trait Pressed: Replicated + Default {
    fn is_pressed(&self) -> bool {
        false
    }
}

impl Pressed for u8 {}

impl Pressed for Keys {
    fn is_pressed(&self) -> bool {
        self.0
    }
}

impl<const BUILD: u8, I: Pressed> Game for Counting<BUILD, I> {
    const NAME: &'static str = "counting";
    const VERSION: &'static str = if BUILD == 1 { "1.0" } else { "2.0" };
    type Entity = Counter;
    type Input = I;
    type Effect = ();
    type Command = ();
    type Event = ();
    type Setup = ();

    fn new((): &()) -> Self {
        Self(std::marker::PhantomData)
    }

    fn max_players(&self) -> usize {
        4
    }

    fn join(&self, player: &mut Joining<Self>) -> Result<Counter, Refusal> {
        match player.name() {
            "Mallory" => Err(Refusal::because("not you")),
            _ => Ok(Counter { at: Vec2::ZERO, presses: 0, team: player.brought().unwrap_or(0) }),
        }
    }

    fn think(&self, me: &mut Counter, tick: &mut Tick<Self>) {
        me.presses += u32::from(tick.input().is_some_and(I::is_pressed));
    }
}

fn start<G: Game>(hosting: Hosting) -> Node<G> {
    Node::start(hosting.bind((Ipv4Addr::LOCALHOST, 0))).unwrap()
}

#[track_caller]
fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn playing(hosting: Hosting) -> Node<Game1> {
    let node = start(hosting);
    wait_until(|| node.view().avatar().is_some());
    node
}

fn failure<G: Game>(node: &Node<G>) -> Failure {
    match node.next_view() {
        Err(Error::Failed(failure)) => failure,
        other => panic!("{:?}", other.map(|view| view.tick())),
    }
}

fn unique_code(test: &str) -> String {
    format!("{test} {}", std::process::id())
}

fn press(node: &Node<Game1>, total: u32) {
    node.input(Keys(true, String::new()));
    node.input(Keys::default());
    wait_until(|| node.view().avatar().is_some_and(|me| me.presses == total));
    let tick = node.view().tick();
    wait_until(|| node.view().confirmed() >= tick);
}

#[test]
fn two_copies_on_one_machine_are_two_players_and_find_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let hosting = Hosting::party(unique_code("two copies")).data_dir(folder.path());
    let nodes: [Node<Game1>; 2] = [start(hosting.clone().bring(&7_u8)), start(hosting)];
    wait_until(|| nodes.iter().all(|node| node.view().entities().len() == 2));
    assert_ne!(nodes[0].id(), nodes[1].id());
    assert_eq!(nodes.each_ref().map(|node| node.view().avatar().unwrap().team), [7, 0]);
}

#[test]
fn play_goes_on_when_the_owner_crashes_and_again_when_the_next_quits() {
    let first = playing(Hosting::new_party().weight(50));
    let player = playing(Hosting::join(first.ticket()).weight(0));
    let mut hosts = vec![first];
    hosts.extend([45, 40].map(|weight| playing(Hosting::join(player.ticket()).weight(weight))));
    for (round, end) in [Node::abandon, drop].into_iter().enumerate() {
        press(&player, round as u32 + 1);
        let with_role = |role| hosts.iter().filter(move |host| host.status().role == role).count();
        wait_until(|| with_role(Role::Owner) == 1 && with_role(Role::Standby) == hosts.len() - 1);
        let (epoch, owner) =
            (player.view().epoch(), hosts.iter().position(|h| h.status().role == Role::Owner));
        end(hosts.remove(owner.unwrap_or(0)));
        wait_until(|| player.view().epoch() > epoch);
    }
    press(&player, 3);
    assert_eq!(player.view().resets(), 0);
}

#[test]
fn a_player_who_restarts_with_the_same_folder_gets_the_same_avatar() {
    let (host, folder) = (playing(Hosting::new_party().weight(50)), tempfile::tempdir().unwrap());
    let hosting = Hosting::join(host.ticket()).weight(0).data_dir(folder.path());
    let before = playing(hosting.clone());
    press(&before, 1);
    let me = before.view().me();
    before.abandon();
    let after = playing(hosting);
    press(&after, 2);
    assert_eq!(after.view().me(), me);
}

#[test]
fn builds_that_differ_refuse_each_other_and_both_can_tell_how() {
    let host = playing(Hosting::new_party());
    let newer = failure(&start::<Counting<2>>(Hosting::join(host.ticket()))).to_string();
    assert!(newer.contains(r#"the version is "1.0" there and "2.0" here"#), "{newer}");
    let retyped =
        failure(&start::<Counting<1, u8>>(Hosting::party(host.code().unwrap()))).to_string();
    assert!(retyped.contains("(the Input type differs)"), "{retyped}");

    let mut told = String::new();
    wait_until(|| {
        told.extend(host.notices().map(|e| {
            if let Notice::Mismatch(_, how) = e { how.to_string() } else { String::new() }
        }));
        told.contains(r#""2.0" there and "1.0" here"#) && told.contains("the Input type differs")
    });
    assert_eq!(host.view().entities().len(), 1);
}

#[test]
fn a_full_party_and_the_games_own_refusal_reach_the_player() {
    let host = playing(Hosting::new_party());
    let join = || Hosting::join(host.ticket()).weight(0);
    assert_eq!(
        failure(&start::<Game1>(join().name("Mallory"))),
        Failure::Refused(Refusal::because("not you"))
    );
    let _others = [(); 3].map(|()| playing(join()));
    assert!(
        failure(&start::<Game1>(join())).to_string().starts_with("the game is full (4 players)")
    );
}

#[test]
fn a_wrong_code_and_a_ticket_of_the_departed_each_fail_by_name() {
    let (_host, ticket) = (playing(Hosting::new_party()), playing(Hosting::new_party()).ticket());
    let [by_code, by_ticket] =
        [unique_code("nobody's"), ticket].map(|text| start::<Game1>(Hosting::join(text)));
    assert_eq!(failure(&by_code), Failure::WrongCode { other_party_nearby: true });
    assert_eq!(failure(&by_ticket), Failure::Unreachable);
}

#[test]
fn mistakes_in_the_hosting_are_refused_at_the_start() {
    let error = |hosting: Hosting| Node::<Game1>::start(hosting).err().unwrap();
    let on_loopback = |hosting: Hosting| error(hosting.bind((Ipv4Addr::LOCALHOST, 0)));
    let ticket = playing(Hosting::new_party()).ticket();
    assert!(matches!(
        on_loopback(Hosting::join(&ticket[..ticket.len() - 9])),
        Error::Ticket(TicketError::Damaged)
    ));
    assert!(on_loopback(Hosting::party("zm-aaaa-bbbb-cccc-dddd")).to_string().contains("mistyped"));
    assert!(on_loopback(Hosting::new_party().weight(100)).to_string().contains("0 to 99"));
    assert!(
        on_loopback(Hosting::new_party().name("a\nb")).to_string().contains("control characters")
    );
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let addr = taken.local_addr().unwrap();
    assert!(
        matches!(error(Hosting::new_party().bind(addr)), Error::PortInUse(named) if named == addr)
    );
}

#[test]
fn a_party_of_weight_zero_says_that_nobody_can_host() {
    let node = start::<Game1>(Hosting::new_party().weight(0));
    wait_until(|| node.status().phase == Phase::NoHost);
    node.set_weight(1);
    wait_until(|| node.status().phase == Phase::Playing);
}

#[test]
fn an_oversized_input_is_reported_and_play_goes_on() {
    let node = playing(Hosting::new_party());
    node.input(Keys(false, "x".repeat(600)));
    wait_until(|| node.notices().any(|event| matches!(event, Notice::NotSent(_))));
    press(&node, 1);
}

#[test]
fn noise_at_the_socket_changes_nothing() {
    let addr: SocketAddr = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let host = Node::<Game1>::start(Hosting::new_party().bind(addr)).unwrap();
    let player = playing(Hosting::join(host.ticket()).weight(0));
    let (socket, mut random) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Random::new(1));
    for round in 1..=3 {
        for _ in 0..1000 {
            let noise: Vec<u8> = (0..random.below(1400)).map(|_| random.bits() as u8).collect();
            socket.send_to(&noise, addr).unwrap();
        }
        press(&player, round);
    }
    assert_eq!((player.view().epoch(), player.view().entities().len()), (1, 2));
}
