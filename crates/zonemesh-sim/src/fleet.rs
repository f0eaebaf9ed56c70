//! Dedicated servers, their store and their players in virtual time.
//!
//! [`Fleet`] is one that a test directs, and [`storm`] directs one from a seed.

mod engine;
mod inspection;
mod store;
mod storm;
mod tape;

pub use storm::storm;

use crate::check::fleet::Checker;
use crate::machine::{Clock, contact, seed};
use crate::network::Links;
use crate::queue::Queue;
use crate::{Bot, Conditions, Play, Violation};
use engine::Happening;
use std::sync::Arc;
use std::time::Duration;
use store::MemoryStore;
use zonemesh_core::hosting::fleet::{Client, Config, Credentials, Server, ServerNotice, Strategy};
use zonemesh_core::hosting::{Contact, Kind, Participant, Secret, Status, Ticket};
use zonemesh_core::stream::View;
use zonemesh_core::world::{Profile, Random};
use zonemesh_core::zone::NotSent;
use zonemesh_core::{Game, Time};

const SECRET: Secret = Secret::from_bytes([7; 16]);

/// A server's machine or a player's. They are numbered from 0 as they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachineNo(pub usize);

/// What a server has used, in all its runs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Meter {
    /// Bytes of datagrams to players.
    pub to_players: u64,
    /// And to other servers.
    pub to_servers: u64,
}

enum Program<G: Game> {
    Server(Box<Server<G>>),
    Client(Box<Client<G>>),
}

struct Machine<G: Game> {
    contact: Contact,
    /// A server has none.
    profile: Option<Profile>,
    program: Option<Program<G>>,
    /// Counts its starts.
    run: u64,
    clock: Clock,
    paused_until: Time,
    /// What came during a pause.
    held: Vec<Happening<G>>,
    wake_at: Time,
    reaches_store: bool,
    /// When the last of its errands that go in order is done.
    store_free_at: Time,
    meter: Meter,
    tape: Option<Box<tape::Tape<G>>>,
    view: Arc<View<G>>,
    status: Status,
    events: Vec<G::Event>,
    notices: Vec<ServerNotice>,
}

/// A fleet of simulated machines, each running the real protocol. The store is in memory, and goes
/// by the real store's rules.
///
/// Time passes only in [`run_for`](Self::run_for) and [`run_until`](Self::run_until), which check
/// the guarantees after every step.
pub struct Fleet<G: Game> {
    now: Time,
    random: Random,
    setup: G::Setup,
    strategy: Strategy,
    room: (u32, u32),
    /// Between players and servers, and among servers.
    conditions: [Conditions; 2],
    /// An errand and its reply each take up to this long.
    store_delay: Duration,
    play: Option<Play<G>>,
    machines: Vec<Machine<G>>,
    servers: Vec<MachineNo>,
    links: Links,
    queue: Queue<Happening<G>>,
    store: MemoryStore,
    checker: Option<Checker<G>>,
    is_taped: bool,
    journal: Vec<String>,
}

impl<G: Bot> Fleet<G> {
    /// Lets every player play by [`Bot::play`], and checks [`Bot::check`] in every checkpoint.
    pub fn with_bots(self) -> Self {
        Self { play: Some(crate::act), ..self.with_game_check() }
    }

    /// Only the second of those.
    pub fn with_game_check(mut self) -> Self {
        self.checker.iter_mut().for_each(|checker| checker.game_rule = G::check);
        self
    }
}

impl<G: Game> Fleet<G> {
    /// An empty store, and no machines. The same seed and the same calls give the same run.
    pub fn new(seed: u64) -> Self {
        let (setup, strategy, conditions, machines, servers) = Default::default();
        let (links, queue, store, journal) = Default::default();
        Self {
            now: Time::START,
            random: Random::new(seed),
            setup,
            strategy,
            room: (u32::MAX, 0),
            conditions,
            store_delay: Duration::from_millis(2),
            play: None,
            machines,
            servers,
            links,
            queue,
            store,
            checker: Some(Checker::default()),
            is_taped: false,
            journal,
        }
    }

    /// The setup of the world.
    pub fn with_setup(self, setup: G::Setup) -> Self {
        Self { setup, ..self }
    }

    /// How the servers share out the world.
    pub fn with_strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// How many players each server takes, and how many more may wait.
    pub fn with_room(self, capacity: u32, queue: u32) -> Self {
        Self { room: (capacity, queue), ..self }
    }

    /// For measuring large worlds: the checks keep a copy of every tick.
    pub fn without_checks(self) -> Self {
        Self { checker: None, ..self }
    }

    /// Records all that servers are given, for [`time_alone`](Self::time_alone).
    pub fn with_tapes(self) -> Self {
        Self { is_taped: true, ..self }
    }

    /// Sets what the network does to players' datagrams, and to those among servers.
    pub fn set_conditions(&mut self, players: Conditions, servers: Conditions) {
        self.note(format_args!("players have {players:?}, and servers {servers:?}"));
        self.conditions = [players, servers];
    }

    /// Starts a server on a new machine.
    pub fn add_server(&mut self) -> MachineNo {
        self.servers.push(MachineNo(self.machines.len()));
        self.add(None, 0.0)
    }

    /// Starts a player on a new machine. Its key is its account.
    pub fn add_player(&mut self, profile: Profile) -> MachineNo {
        self.add(Some(profile), 0.0)
    }

    fn add(&mut self, profile: Option<Profile>, drift: f32) -> MachineNo {
        let no = MachineNo(self.machines.len());
        let (program, run, held, meter, view, status, events, notices) = Default::default();
        self.machines.push(Machine {
            contact: contact(no.0, &mut self.random),
            profile,
            program,
            run,
            clock: Clock::drifting(drift),
            paused_until: Time::LONG_AGO,
            held,
            wake_at: Time::NEVER,
            reaches_store: true,
            store_free_at: Time::START,
            meter,
            tape: None,
            view,
            status,
            events,
            notices,
        });
        self.links.add_machine();
        self.restart(no);
        no
    }

    /// Starts a machine's program again, with its key and nothing else.
    pub fn restart(&mut self, no: MachineNo) {
        self.crash(no);
        self.note(format_args!("{} starts", self.name(no.0)));
        let (ticket, seed) = (self.ticket(), seed(&mut self.random));
        let machine = &mut self.machines[no.0];
        let (now, me, (capacity, queue)) =
            (machine.clock.read(self.now), machine.contact.clone(), self.room);
        machine.program = Some(match machine.profile.clone() {
            Some(profile) => {
                let player = (profile, &Credentials::Device);
                Program::Client(Box::new(Client::new(now, (me.node, seed), &ticket, player)))
            }
            None => {
                let (secret, servers_secret) = (SECRET, Secret::from_bytes([8; 16]));
                let server = || {
                    let (me, setup, strategy, loaded) =
                        (me.clone(), self.setup.clone(), self.strategy, None);
                    Server::new(
                        now,
                        Config {
                            me,
                            seed,
                            secret,
                            servers_secret,
                            policy: String::new(),
                            setup,
                            capacity,
                            queue,
                            strategy,
                            loaded,
                        },
                    )
                };
                machine.tape = self.is_taped.then(|| Box::new(tape::Tape::new(server())));
                Program::Server(Box::new(server()))
            }
        });
        (machine.view, machine.status) = Default::default();
        self.schedule(no.0);
    }

    /// It names up to three servers, and those that run if any do.
    fn ticket(&mut self) -> Ticket {
        let mut servers = self.servers.clone();
        servers
            .sort_by_cached_key(|no| (self.machines[no.0].program.is_none(), self.random.bits()));
        let members =
            servers.iter().take(3).map(|no| self.machines[no.0].contact.clone()).collect();
        Ticket { kind: Kind::Fleet, secret: SECRET, members, relays: Vec::new() }
    }

    /// Ends a machine's program without a word.
    pub fn crash(&mut self, no: MachineNo) {
        if self.is_running(no) {
            self.note(format_args!("{} stops", self.name(no.0)));
        }
        let machine = &mut self.machines[no.0];
        (machine.program, machine.paused_until, machine.held) = (None, Time::LONG_AGO, Vec::new());
        machine.run += 1;
        self.links.interrupt(no.0, true);
    }

    /// Has a player quit, or a server drain.
    pub fn leave(&mut self, no: MachineNo) {
        self.note(format_args!("{} quits", self.name(no.0)));
        let machine = &mut self.machines[no.0];
        let now = machine.clock.read(self.now);
        match &mut machine.program {
            Some(Program::Server(server)) => server.drain(now),
            Some(Program::Client(client)) => client.leave(now),
            None => {}
        }
        self.schedule(no.0);
    }

    /// Freezes a machine's process. Its socket goes on filling.
    pub fn pause(&mut self, no: MachineNo, span: Duration) {
        self.note(format_args!("{} stands still for {span:.3?}", self.name(no.0)));
        self.machines[no.0].paused_until = self.now + span;
        self.schedule(no.0);
    }

    /// Loses everything from one machine to another. The other direction is left as it is.
    pub fn cut(&mut self, from: MachineNo, to: MachineNo) {
        self.note(format_args!("nothing gets from {} to {}", self.name(from.0), self.name(to.0)));
        self.links.set_cut(from.0, to.0, true);
    }

    /// Has a server's errands fail. One that is under way may take effect all the same.
    pub fn cut_from_store(&mut self, server: MachineNo) {
        self.note(format_args!("{} can't reach the store", self.name(server.0)));
        self.machines[server.0].reaches_store = false;
    }

    /// Mends every cut.
    pub fn heal(&mut self) {
        self.note(format_args!("every cut is mended"));
        self.links.heal();
        self.machines.iter_mut().for_each(|machine| machine.reaches_store = true);
    }

    /// Gives a player's node an input, as a game's loop would.
    pub fn input(&mut self, player: MachineNo, input: G::Input) {
        if let Some(Program::Client(client)) = &mut self.machines[player.0].program {
            client.player_mut().intent().input(input);
        }
    }

    /// Gives a player's node a command.
    pub fn command(&mut self, player: MachineNo, command: G::Command) -> Result<(), NotSent> {
        match &mut self.machines[player.0].program {
            Some(Program::Client(client)) => client.player_mut().intent().command(command),
            _ => Ok(()),
        }
    }

    /// Lets time pass.
    pub fn run_for(&mut self, span: Duration) -> Result<(), Violation> {
        let outcome = self.run_to(self.now + span);
        outcome.map_err(|violation| Violation { journal: self.journal.clone(), ..violation })
    }

    /// Lets time pass until `done`, which is asked every five milliseconds, and returns how long
    /// that took. It is a violation if `limit` passes first.
    #[track_caller]
    pub fn run_until(
        &mut self,
        limit: Duration,
        mut done: impl FnMut(&Self) -> bool,
    ) -> Result<Duration, Violation> {
        let start = self.now;
        while !done(self) {
            if self.now - start >= limit {
                let caller = std::panic::Location::caller();
                return Err(self.no_progress(format!("the wait at {caller} took over {limit:?}")));
            }
            self.run_for(Duration::from_millis(5))?;
        }
        Ok(self.now - start)
    }

    fn no_progress(&self, detail: String) -> Violation {
        let detail = self.unrest().into_iter().fold(detail, |all, why| format!("{all}: {why}"));
        Violation { journal: self.journal.clone(), ..Violation::new(self.now, "progress", detail) }
    }

    fn name(&self, number: usize) -> String {
        format!(
            "{} {number}",
            if self.machines[number].profile.is_some() { "player" } else { "server" }
        )
    }

    fn note(&mut self, line: std::fmt::Arguments) {
        if self.checker.is_some() {
            self.journal.push(format!("{:8.3} s  {line}", self.elapsed().as_secs_f64()));
        }
    }
}
