//! The node's thread: it feeds the protocol with the clock and the sockets, and carries out what
//! the protocol asks.

use crate::adapters::{self, Adapter};
use crate::beacons::Beacons;
use crate::hosting::Admission;
use crate::identity::Identity;
use crate::mailbox::Mailbox;
use crate::setups::SetupCache;
use crate::transport::Transport;
use crate::{Error, Hosting, random, weight};
use bytes::Bytes;
use iroh::endpoint::Connection;
use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::Instant;
use zonemesh_core::hosting::Contact;
use zonemesh_core::hosting::party::{Action, Config, Entry, Notice, Party};
use zonemesh_core::{Game, NodeId, Time};

const MAX_INBOUND: usize = 4096;
const SURVEY_EVERY: Duration = Duration::from_secs(2);
/// The machine is weighed in one survey of this many.
const WEIGH_EVERY: u32 = 5;
/// After a wake-up this late, sockets are read before any silence is judged.
const LATE: Duration = Duration::from_millis(10);

pub(crate) type Inlet = mpsc::Sender<Inbound>;

pub(crate) enum Inbound {
    Connected(Connection),
    Datagram(NodeId, Bytes),
    Beacon(SocketAddr, Vec<u8>),
    Survey(Vec<Adapter>, Option<u8>),
}

pub(crate) enum Command {
    SetWeight(u8),
    Leave,
    Abandon,
}

pub(crate) struct Driver<G: Game> {
    party: Party<G>,
    transport: Transport,
    beacons: Beacons,
    inbound: mpsc::Receiver<Inbound>,
    mailbox: Arc<Mailbox<G>>,
    weight_is_measured: bool,
    setups: Option<SetupCache>,
    /// The last turn that the mailbox knows of.
    turns_made: u64,
    /// The thread that prints the last complaint, and when it began.
    complaint: Option<(JoinHandle<()>, Time)>,
    _identity: Identity,
}

impl<G: Game> Driver<G> {
    pub async fn open(
        hosting: Hosting,
        (admission, identity): (Admission, Identity),
        setup: G::Setup,
        mailbox: Arc<Mailbox<G>>,
    ) -> Result<Self, Error> {
        let (inlet, inbound) = mpsc::channel(MAX_INBOUND);
        let transport = Transport::open(identity.key.clone(), hosting.bind, inlet.clone()).await?;
        let only = hosting.bind.map(|addr| addr.ip()).filter(|ip| !ip.is_unspecified());
        let has_ticket = matches!(&admission.entry, Entry::Join(members) if !members.is_empty());
        let mut beacons = match hosting
            .beacons
            .then(|| Beacons::open(hosting.bind.map(|addr| addr.ip()), &inlet))
        {
            Some(Err(error)) if !has_ticket => return Err(error),
            opened => opened.and_then(Result::ok).unwrap_or_default(),
        };
        let adapters = adapters::survey(only);
        beacons.use_adapters(&adapters);
        let weight = hosting.weight.unwrap_or_else(|| weight::measure(None));
        tokio::spawn(survey(only, hosting.weight.is_none().then_some(weight), inlet));

        let node = NodeId::from_bytes(*identity.key.public().as_bytes());
        let me = Contact { node, addrs: adapters::addresses(&adapters, &transport.bound()) };
        let Admission { secret, entry, .. } = admission;
        let (profile, (mesh, remembered)) = (hosting.profile, Default::default());
        let config =
            Config { me, seed: random()?, secret, entry, weight, profile, setup, mesh, remembered };
        let mut party = Party::new(mailbox.now(), config);
        let setups = hosting.data_dir.as_deref().map(SetupCache::in_folder);
        setups
            .iter()
            .flat_map(SetupCache::load)
            .for_each(|setup| party.player_mut().preload(&setup));
        mailbox.lock().ticket = party.ticket().to_string();
        Ok(Self {
            party,
            transport,
            beacons,
            inbound,
            mailbox,
            weight_is_measured: hosting.weight.is_none(),
            setups,
            turns_made: 0,
            complaint: None,
            _identity: identity,
        })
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
                    Some(inbound) = self.inbound.recv() => self.take(inbound),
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
    }

    /// Returns whether to go on.
    fn obey(&mut self, command: Command) -> bool {
        match command {
            Command::SetWeight(weight) => {
                self.weight_is_measured = false;
                self.party.set_weight(weight);
            }
            Command::Leave => self.party.leave(self.now()),
            Command::Abandon => return false,
        }
        true
    }

    fn take(&mut self, inbound: Inbound) {
        let now = self.now();
        match inbound {
            Inbound::Connected(connection) => self.transport.adopt(connection),
            Inbound::Datagram(from, bytes) => self.party.handle_datagram(now, from, &bytes),
            Inbound::Beacon(source, bytes) => self.party.handle_beacon(now, source, &bytes),
            Inbound::Survey(adapters, weight) => {
                self.beacons.use_adapters(&adapters);
                self.party.set_addrs(&adapters::addresses(&adapters, &self.transport.bound()));
                weight
                    .filter(|_| self.weight_is_measured)
                    .inspect(|&weight| self.party.set_weight(weight));
                self.transport.drop_strangers(|node| self.party.knows(node));
                self.mailbox.lock().ticket = self.party.ticket().to_string();
            }
        }
    }

    fn step(&mut self) {
        for _ in 0..self.inbound.len() {
            self.inbound.try_recv().into_iter().for_each(|inbound| self.take(inbound));
        }
        let now = self.now();
        if now >= self.party.player().next_turn() {
            // In one stroke, so that no scene finds the input in neither place.
            let mut contents = self.mailbox.lock();
            self.party.player_mut().intent().take_from(&mut contents.intent);
            contents.outlook = contents.draws_scenes.then(|| self.party.player().outlook());
        }
        self.party.advance(now);
        while let Some(action) = self.party.poll_action() {
            match action {
                Action::Dial(contact) => self.transport.dial(&contact),
                Action::HangUp(node) => self.transport.hang_up(node),
                Action::Beacon(bytes) | Action::Query(bytes) => self.beacons.broadcast(&bytes),
                Action::Cast(_) => {}
                Action::Reply(to, bytes) => self.beacons.reply(to, &bytes),
            }
        }
        self.party.outbox().iter().for_each(|(to, datagram)| self.transport.send(to, datagram));
        self.party.outbox().clear();
        self.publish();
    }

    fn publish(&mut self) {
        let notices: Vec<_> = std::iter::from_fn(|| self.party.poll_notice()).collect();
        notices.iter().for_each(|notice| self.complain(notice));
        let hosts_changed = notices.iter().any(|notice| matches!(notice, Notice::Status(_)));
        let (now, ticket) = (self.now(), hosts_changed.then(|| self.party.ticket().to_string()));
        let player = self.party.player_mut();
        let views: Vec<_> = player.take_views().collect();
        let has_news = !(views.is_empty() && notices.is_empty());
        if player.turns_made() == std::mem::replace(&mut self.turns_made, player.turns_made())
            && !has_news
        {
            return;
        }
        for (key, bytes) in player.take_setups() {
            if let Some(cache) = &self.setups {
                cache.store(key, bytes);
            }
        }
        let mut contents = self.mailbox.lock();
        notices.into_iter().for_each(|notice| contents.put_notice(notice));
        player.take_events().into_iter().for_each(|event| contents.put_event(event));
        views.into_iter().for_each(|view| contents.put_view(now, view));
        ticket.into_iter().for_each(|ticket| contents.ticket = ticket);
        contents.outlook = contents.draws_scenes.then(|| player.outlook());
        drop(contents);
        if has_news {
            self.mailbox.changed.notify_all();
        }
    }

    /// A bug in the game is printed, as its panic would have been, since a game needn't take
    /// notices. One that strikes on every tick mustn't flood the terminal, and a terminal that is
    /// full or gone mustn't stop a host.
    fn complain(&mut self, notice: &Notice) {
        let bug = match notice {
            Notice::Fault(fault) => fault.to_string(),
            Notice::NotSent(problem) => problem.to_string(),
            _ => return,
        };
        let now = self.now();
        if self
            .complaint
            .as_ref()
            .is_none_or(|(last, at)| last.is_finished() && now - *at > Duration::from_secs(1))
        {
            let print = move || _ = writeln!(std::io::stderr(), "zonemesh: {bug}");
            self.complaint =
                std::thread::Builder::new().spawn(print).ok().map(|thread| (thread, now));
        }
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
