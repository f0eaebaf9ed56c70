//! The node's thread: it feeds the protocol with the clock and the sockets, and carries out what
//! the protocol asks.

mod publish;

use crate::adapters;
use crate::complaints::Complaints;
use crate::factors::Scale;
use crate::hosting::Admission;
use crate::identity::Identity;
use crate::inbox::{Inbound, Inbox, Inlet};
use crate::mailbox::Mailbox;
use crate::members::MemberFile;
use crate::multicast::Multicast;
use crate::setups::SetupCache;
use crate::transport::Transport;
use crate::{Error, Hosting, Traffic, WeightFactors, random, weight};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::Instant;
use zonemesh_core::hosting::Action;
use zonemesh_core::hosting::Contact;
use zonemesh_core::hosting::party::{Config, Entry, Party};
use zonemesh_core::hosting::{Endpoint, Participant};
use zonemesh_core::{Game, NodeId, Time};

const SURVEY_EVERY: Duration = Duration::from_secs(2);
/// The machine is weighed in one survey of this many.
const WEIGH_EVERY: u32 = 5;
/// After a wake-up this late, sockets are read before any silence is judged.
const LATE: Duration = Duration::from_millis(10);

pub(crate) enum Command {
    SetWeight(u8),
    SetFactors(WeightFactors),
    ChooseServer(Option<NodeId>),
    Leave,
    Abandon,
}

pub(crate) struct Driver<G: Game> {
    party: Party<G>,
    transport: Transport,
    multicast: Multicast,
    inbox: Inbox,
    mailbox: Arc<Mailbox<G>>,
    scale: Scale,
    setups: Option<SetupCache>,
    members: Option<MemberFile>,
    traffic: Traffic,
    /// The last turn that the mailbox knows of.
    turns_made: u64,
    next_mesh: Time,
    mesh_drawn_at: Time,
    complaints: Complaints,
    surveys_without_relay: u32,
    _identity: Identity,
}

impl<G: Game> Driver<G> {
    pub async fn open(
        hosting: Hosting,
        (admission, identity): (Admission, Identity),
        setup: G::Setup,
        mailbox: Arc<Mailbox<G>>,
    ) -> Result<Self, Error> {
        let (inlets, inbox) = Inbox::new();
        let inlet = inlets.others.clone();
        let Admission { secret, entry, relays, .. } = admission;
        let transport =
            Transport::open(identity.key.clone(), hosting.bind, relays, inlet.clone()).await?;
        let only = hosting.bind.map(|addr| addr.ip()).filter(|ip| !ip.is_unspecified());
        let has_ticket = matches!(&entry, Entry::Join(members) if !members.is_empty());
        let mut multicast = Multicast::new(inlets);
        match hosting.beacons.then(|| multicast.open(hosting.bind.map(|addr| addr.ip()))) {
            Some(Err(error)) if !has_ticket => return Err(error),
            _ => {}
        }
        let adapters = adapters::survey(only);
        multicast.use_adapters(&adapters);
        let scale = Scale::new(hosting.weight, hosting.factors);
        tokio::spawn(survey(only, scale.measured(), inlet));

        let node = NodeId::from_bytes(*identity.key.public().as_bytes());
        let me = Contact { node, addrs: adapters::addresses(&adapters, &transport.bound()) };
        let members = hosting.data_dir.as_deref().map(|dir| MemberFile::new(dir, &secret, node));
        let remembered = members.iter().flat_map(MemberFile::load).collect();
        let (weight, profile, mesh) = (scale.weight(), hosting.profile, hosting.mesh);
        let config = Config {
            me,
            seed: random()?,
            secret,
            entry,
            weight,
            profile,
            setup,
            saved: None,
            mesh,
            remembered,
        };
        let mut party = Party::new(mailbox.now(), config);
        party.set_door(hosting.door);
        let setups = hosting.data_dir.as_deref().map(SetupCache::in_folder);
        setups
            .iter()
            .flat_map(SetupCache::load)
            .for_each(|setup| party.player_mut().preload(&setup));
        let driver = Self {
            party,
            transport,
            multicast,
            inbox,
            mailbox,
            scale,
            setups,
            members,
            traffic: Traffic::default(),
            turns_made: 0,
            next_mesh: Time::START,
            mesh_drawn_at: Time::START,
            complaints: Complaints::default(),
            surveys_without_relay: 0,
            _identity: identity,
        };
        driver.mailbox.lock().ticket = driver.ticket();
        Ok(driver)
    }

    fn now(&self) -> Time {
        self.mailbox.now()
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut alarm = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while !self.party.status().phase.is_over() {
            let due = self.party.deadline().min(self.now() + SURVEY_EVERY);
            let deadline = Instant::from_std(self.mailbox.started + (due - Time::START));
            // Timers have a grain of a millisecond, which work that is due now must not wait for.
            if deadline > Instant::now() {
                if alarm.deadline() != deadline {
                    alarm.as_mut().reset(deadline);
                }
                tokio::select! {
                    biased;
                    Some(inbound) = self.inbox.next() => self.take(inbound),
                    () = &mut alarm => {}
                    Some(command) = commands.recv() => if !self.obey(command) { return },
                }
            } else {
                tokio::task::yield_now().await;
            }
            if deadline.elapsed() > LATE {
                for _ in 0..4 {
                    tokio::task::yield_now().await;
                }
            }
            if commands.try_recv().is_ok_and(|command| !self.obey(command)) {
                return;
            }
            self.step();
        }
        self.transport.close().await;
        if let Some(members) = &mut self.members {
            members.flush().await;
            members.store(self.party.remembered());
            members.flush().await;
        }
    }

    /// Returns whether to go on.
    fn obey(&mut self, command: Command) -> bool {
        match command {
            Command::SetWeight(weight) => self.scale.give(weight),
            Command::SetFactors(factors) => self.scale.set_factors(factors),
            Command::ChooseServer(server) => self.party.choose_server(server),
            Command::Leave => self.party.leave(self.now()),
            Command::Abandon => return false,
        }
        self.party.set_weight(self.scale.weight());
        true
    }

    fn take(&mut self, inbound: Inbound) {
        let now = self.now();
        match inbound {
            Inbound::Connected(connection) => self.transport.adopt(connection),
            Inbound::Datagram(from, bytes) => {
                self.traffic.received_bytes += bytes.len() as u64;
                self.party.handle_datagram(now, from, &bytes);
            }
            Inbound::Beacon(source, bytes) => self.party.handle_beacon(now, source, &bytes),
            Inbound::Cast(bytes) => {
                if let Some((&route, cast)) = bytes.split_first() {
                    self.party.handle_cast(now, route, cast);
                }
            }
            Inbound::Survey(adapters, weight) => {
                self.multicast.use_adapters(&adapters);
                self.party.set_addrs(&adapters::addresses(&adapters, &self.transport.bound()));
                weight.inspect(|&weight| self.scale.note_measurement(weight));
                self.party.set_weight(self.scale.weight());
                self.members.iter_mut().for_each(|file| file.store(self.party.remembered()));
                self.transport.drop_strangers(|node| self.party.knows(node));
                self.party.set_relayed(self.transport.relayed());
                self.publish_relay_problem();
                self.mailbox.lock().ticket = self.ticket();
            }
        }
    }

    fn step(&mut self) {
        while let Some(inbound) = self.inbox.try_next() {
            self.take(inbound);
        }
        let now = self.now();
        if now >= self.party.player().next_turn() {
            // In one stroke, so that no scene finds the input in neither place.
            let mut contents = self.mailbox.lock();
            self.party.player_mut().intent().take_from(&mut contents.intent);
            contents.outlook = contents.draws_scenes.then(|| self.party.player().outlook());
        }
        self.party.advance(now);
        self.send();
        self.publish();
    }

    /// Beacons go first, and game traffic behind them.
    fn send(&mut self) {
        let mut casts = Vec::new();
        while let Some(action) = self.party.poll_action() {
            match action {
                Action::Dial(contact) => self.transport.dial(&contact),
                Action::HangUp(node) | Action::Rebuff(node) => self.transport.hang_up(node),
                Action::Beacon(bytes) => self.multicast.beacon(&bytes),
                Action::Query(bytes) => self.multicast.query(&bytes),
                Action::Reply(to, bytes) => self.multicast.reply(to, &bytes),
                Action::Cast(cast) => casts.push(cast),
            }
        }
        for cast in casts {
            self.traffic.cast_bytes += (self.multicast.cast(&cast) * cast.bytes.len()) as u64;
        }
        for (to, datagram) in self.party.outbox().iter() {
            self.traffic.sent_bytes += datagram.len() as u64;
            self.transport.send(to, datagram);
        }
        self.party.outbox().clear();
    }
}

/// Watches adapters come and go, and the battery drain. That can block, so it has its own thread.
async fn survey(only: Option<IpAddr>, mut weight: Option<u8>, inlet: Inlet) {
    for round in 1.. {
        tokio::time::sleep(SURVEY_EVERY).await;
        let look = move || {
            let weight = weight
                .map(|old| if round % WEIGH_EVERY == 0 { weight::measure(Some(old)) } else { old });
            (adapters::survey(only), weight)
        };
        let Ok((adapters, measured)) = tokio::task::spawn_blocking(look).await else { return };
        weight = measured;
        if inlet.send(Inbound::Survey(adapters, weight)).await.is_err() {
            return;
        }
    }
}
