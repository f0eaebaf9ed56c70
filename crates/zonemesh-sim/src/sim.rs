//! A party in virtual time, under a test's direction.

mod carriage;
mod engine;
mod mesh;
mod settling;

use crate::check::{Checker, Violation};
use crate::machine::{Clock, Machine, seed};
use crate::network::{Conditions, Links};
use crate::queue::Queue;
use crate::radio::Radio;
use crate::{Bot, Play, World};
use engine::Happening;
use std::time::Duration;
use zonemesh_core::hosting::party::{Config, Entry, MeshSettings, Party};
use zonemesh_core::hosting::{Endpoint, Participant};
use zonemesh_core::hosting::{Notice, Phase, Secret, Status};
use zonemesh_core::stream::{Scene, View};
use zonemesh_core::world::Random;
use zonemesh_core::zone::NotSent;
use zonemesh_core::{Game, NodeId, Replicated, Time};

/// One of a simulation's players. They are numbered from 0 as they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlayerNo(pub usize);

/// A party of simulated machines, each running the real protocol.
///
/// Time passes only in [`run_for`](Self::run_for) and [`run_until`](Self::run_until), which
/// check the party's guarantees after every step.
pub struct Sim<G: Game> {
    now: Time,
    random: Random,
    setup: G::Setup,
    conditions: Conditions,
    beacons: bool,
    play: Option<Play<G>>,
    machines: Vec<Machine<G>>,
    mesh: MeshSettings,
    links: Links,
    radio: Radio,
    queue: Queue<Happening>,
    checker: Checker<G>,
    journal: Vec<String>,
}

impl<G: Bot> Sim<G> {
    /// Lets every player play by [`Bot::play`], and checks [`Bot::check`] after every tick.
    pub fn with_bots(mut self) -> Self {
        self.play = Some(crate::act);
        self.checker.game_rule = G::check;
        self
    }
}

impl<G: Game> Sim<G> {
    /// An empty local network. The same seed and the same calls give the same run.
    pub fn new(seed: u64) -> Self {
        Self {
            now: Time::START,
            random: Random::new(seed),
            setup: G::Setup::default(),
            conditions: Conditions::default(),
            beacons: true,
            play: None,
            machines: Vec::new(),
            mesh: MeshSettings::default(),
            links: Links::default(),
            radio: Radio::default(),
            queue: Queue::default(),
            checker: Checker::default(),
            journal: Vec::new(),
        }
    }

    /// The setup of any world that a player opens.
    pub fn with_setup(self, setup: G::Setup) -> Self {
        Self { setup, ..self }
    }

    /// Carries no beacons, as on the internet. Players join by a ticket from one who is playing.
    pub fn with_tickets(self) -> Self {
        Self { beacons: false, ..self }
    }

    /// Sets what the network does to datagrams from now on.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.note(format_args!("the network has {conditions:?}"));
        self.conditions = conditions;
    }

    /// Gives all that one player sends and receives conditions of its own.
    pub fn set_link(&mut self, player: PlayerNo, conditions: Conditions) {
        self.note(format_args!("player {} has {conditions:?}", player.0));
        self.machines[player.0].conditions = Some(conditions);
    }

    /// Starts a player on a new machine. Its name is "player" and its number.
    pub fn add_player(&mut self, weight: u8) -> PlayerNo {
        self.add_drifting_player(weight, 0.0)
    }

    /// Starts a player whose clock runs fast by this share, or slow if it is negative.
    pub fn add_drifting_player(&mut self, weight: u8, drift: f32) -> PlayerNo {
        self.add(weight, |machine| machine.clock = Clock::drifting(drift))
    }

    /// Starts a player who brings a value for the game's `join`.
    pub fn add_player_bringing(&mut self, weight: u8, value: &impl Replicated) -> PlayerNo {
        self.add(weight, |machine| machine.profile.bring(value))
    }

    fn add(&mut self, weight: u8, adjust: impl FnOnce(&mut Machine<G>)) -> PlayerNo {
        let player = PlayerNo(self.machines.len());
        let mut machine = Machine::new(player.0, weight, &mut self.random);
        machine.profile.set_name(format!("player {}", player.0));
        adjust(&mut machine);
        self.machines.push(machine);
        self.links.add_machine();
        self.lay_routes();
        self.restart(player);
        player
    }

    /// Starts a player's node again, with its key and nothing else.
    pub fn restart(&mut self, player: PlayerNo) {
        self.crash(player);
        let entry = if self.beacons { Entry::FindOrOpen } else { self.find_ticket() };
        let weight = self.machines[player.0].weight;
        self.note(format_args!("player {} starts, with weight {weight}", player.0));
        let machine = &mut self.machines[player.0];
        let config = Config {
            me: machine.contact.clone(),
            seed: seed(&mut self.random),
            secret: Secret::from_bytes([7; 16]),
            entry,
            weight,
            profile: machine.profile.clone(),
            setup: self.setup.clone(),
            saved: None,
            mesh: self.mesh,
            remembered: Vec::new(),
        };
        machine.party = Some(Party::new(machine.clock.read(self.now), config));
        (machine.view, machine.status, machine.presenter) = Default::default();
        self.schedule(player.0);
    }

    fn find_ticket(&mut self) -> Entry {
        let running = || self.machines.iter().filter_map(|machine| machine.party.as_ref());
        let mut parties: Vec<_> =
            running().filter(|party| party.status().phase == Phase::Playing).collect();
        if parties.is_empty() {
            parties.extend(running());
        }
        let pick = self.random.below(parties.len() as u32) as usize;
        parties.get(pick).map_or(Entry::Open, |party| Entry::Join(party.ticket().members))
    }

    /// Ends a player's node without a word.
    pub fn crash(&mut self, player: PlayerNo) {
        if self.is_running(player) {
            self.note(format_args!("player {} stops", player.0));
        }
        let machine = &mut self.machines[player.0];
        (machine.party, machine.paused_until, machine.socket_buffer) = (None, Time::LONG_AGO, None);
        self.links.interrupt(player.0, true);
        self.checker.on_stop(player.0);
    }

    /// Has a player quit in good order.
    pub fn leave(&mut self, player: PlayerNo) {
        self.note(format_args!("player {} quits", player.0));
        self.with_party(player, Party::leave);
    }

    /// Changes a player's fitness to host.
    pub fn set_weight(&mut self, player: PlayerNo, weight: u8) {
        self.machines[player.0].weight = weight;
        self.with_party(player, |party, _| party.set_weight(weight));
    }

    /// Gives a player's node an input, as a game's loop would.
    pub fn input(&mut self, player: PlayerNo, input: &G::Input) {
        self.with_party(player, |party, _| party.player_mut().intent().input(input.clone()));
    }

    /// Gives a player's node a command.
    pub fn command(&mut self, player: PlayerNo, command: G::Command) -> Result<(), NotSent> {
        let party = self.machines[player.0].party.as_mut();
        party.map_or(Ok(()), |party| party.player_mut().intent().command(command))
    }

    /// What a player would draw now. The inputs that follow count as aimed at it. The first call
    /// only starts the gathering of views, and gives an empty scene.
    pub fn scene(&mut self, player: PlayerNo) -> Scene<G> {
        let machine = &mut self.machines[player.0];
        let now = machine.clock.read(self.now);
        let Some(player) = machine.party.as_mut().map(Party::player_mut) else {
            return Scene::default();
        };
        let scene = machine
            .presenter
            .get_or_insert_default()
            .scene(now, &player.outlook().with_input(None));
        player.intent().look(scene.seen());
        scene
    }

    /// A player's events since the last call.
    pub fn take_events(&mut self, player: PlayerNo) -> Vec<G::Event> {
        std::mem::take(&mut self.machines[player.0].events)
    }

    /// Hands a player a datagram as if another had sent it.
    pub fn inject(&mut self, from: NodeId, to: PlayerNo, datagram: &[u8]) {
        self.with_party(to, |party, now| party.handle_datagram(now, from, datagram));
    }

    fn with_party(&mut self, player: PlayerNo, act: impl FnOnce(&mut Party<G>, Time)) {
        let machine = &mut self.machines[player.0];
        let clock = machine.clock.read(self.now);
        machine.party.iter_mut().zip([act]).for_each(|(party, act)| act(party, clock));
        self.schedule(player.0);
    }

    /// Freezes a player's process. Its socket goes on filling.
    pub fn pause(&mut self, player: PlayerNo, span: Duration) {
        self.sleep(player, span);
        self.machines[player.0].socket_buffer = Some(Vec::new());
    }

    /// Suspends a player's machine, which receives nothing meanwhile.
    pub fn sleep(&mut self, player: PlayerNo, span: Duration) {
        self.note(format_args!("player {} stands still for {span:.3?}", player.0));
        let machine = &mut self.machines[player.0];
        (machine.paused_until, machine.socket_buffer) = (self.now + span, None);
        self.links.interrupt(player.0, false);
        self.schedule(player.0);
    }

    /// Loses everything from one player to another. The other direction is left as it is.
    pub fn cut(&mut self, from: PlayerNo, to: PlayerNo) {
        self.note(format_args!("nothing gets from player {} to {}", from.0, to.0));
        self.links.set_cut(from.0, to.0, true);
    }

    /// Cuts these players off from the rest, both ways.
    pub fn split(&mut self, side: &[PlayerNo]) {
        self.note(format_args!(
            "players {:?} are cut off",
            side.iter().map(|p| p.0).collect::<Vec<_>>()
        ));
        for outside in self.players().filter(|player| !side.contains(player)) {
            for inside in side {
                self.links.set_cut(inside.0, outside.0, true);
                self.links.set_cut(outside.0, inside.0, true);
            }
        }
    }

    /// Mends every cut.
    pub fn heal(&mut self) {
        self.note(format_args!("every cut is mended"));
        self.links.heal();
    }

    /// Lets time pass.
    pub fn run_for(&mut self, span: Duration) -> Result<(), Violation> {
        self.run_to(self.now + span).map_err(|violation| self.with_journal(violation))
    }

    pub(crate) fn note(&mut self, line: std::fmt::Arguments) {
        self.journal.push(format!("{:8.3} s  {line}", self.elapsed().as_secs_f64()));
    }

    fn with_journal(&self, violation: Violation) -> Violation {
        Violation { journal: self.journal.clone(), ..violation }
    }

    /// Lets time pass until `done`, which is asked every millisecond, and returns how long that
    /// took. It is a violation if `limit` passes first.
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
            self.run_for(Duration::from_millis(1))?;
        }
        Ok(self.now - start)
    }

    pub(crate) fn no_progress(&self, detail: String) -> Violation {
        self.with_journal(Violation::new(self.now, "progress", detail))
    }

    fn party(&self, player: PlayerNo) -> Option<&Party<G>> {
        self.machines[player.0].party.as_ref()
    }

    /// How much time has passed.
    pub fn elapsed(&self) -> Duration {
        self.now - Time::START
    }

    /// Every player that was added.
    pub fn players(&self) -> impl Iterator<Item = PlayerNo> + use<G> {
        (0..self.machines.len()).map(PlayerNo)
    }

    /// Whether a player's node is running, or paused.
    pub fn is_running(&self, player: PlayerNo) -> bool {
        self.party(player).is_some()
    }

    /// A player's key.
    pub fn node_id(&self, player: PlayerNo) -> NodeId {
        self.machines[player.0].contact.node
    }

    /// A player's newest view.
    pub fn view(&self, player: PlayerNo) -> &View<G> {
        &self.machines[player.0].view
    }

    /// A player's newest status.
    pub fn status(&self, player: PlayerNo) -> &Status {
        &self.machines[player.0].status
    }

    /// A player's notices since the last call, other than changes of status.
    pub fn take_notices(&mut self, player: PlayerNo) -> Vec<Notice> {
        std::mem::take(&mut self.machines[player.0].notices)
    }

    /// The owner, if there is exactly one.
    pub fn owner(&self) -> Option<PlayerNo> {
        let mut owners = self.players().filter(|&player| self.world_of(player).is_some());
        owners.next().filter(|_| owners.next().is_none())
    }

    /// The world that a player is running, if it is an owner.
    pub fn world_of(&self, player: PlayerNo) -> Option<&World<G>> {
        Some(self.party(player)?.owner()?.world())
    }

    /// The world, if there is exactly one.
    pub fn world(&self) -> Option<&World<G>> {
        self.world_of(self.owner()?)
    }

    /// How often a node has gone on from another's ticks, after a crash or a hand-over.
    pub fn takeovers(&self) -> u64 {
        self.checker.takeovers
    }
}
