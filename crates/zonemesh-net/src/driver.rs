//! The node's thread: it feeds the protocol with the clock and the sockets, and carries out what
//! the protocol asks.

use crate::adapters::{self, Adapter};
use crate::beacons::Beacons;
use crate::hosting::Admission;
use crate::identity::Identity;
use crate::mailbox::Mailbox;
use crate::transport::Transport;
use crate::{Error, Hosting, random, weight};
use bytes::Bytes;
use iroh::endpoint::Connection;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::Instant;
use zonemesh_core::hosting::Contact;
use zonemesh_core::hosting::party::{Action, Config, Entry, Event, Party};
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
    started: Instant,
    transport: Transport,
    beacons: Beacons,
    inbound: mpsc::Receiver<Inbound>,
    mailbox: Arc<Mailbox<G>>,
    weight_is_measured: bool,
    quiet_until: Time,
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
        let mut beacons = match Beacons::open(hosting.bind.map(|addr| addr.ip()), &inlet) {
            Err(_) if has_ticket => Beacons::default(),
            other => other?,
        };
        let adapters = adapters::survey(only);
        beacons.use_adapters(&adapters);
        let weight = hosting.weight.unwrap_or_else(|| weight::measure(None));
        tokio::spawn(survey(only, hosting.weight.is_none().then_some(weight), inlet));

        let node = NodeId::from_bytes(*identity.key.public().as_bytes());
        let me = Contact { node, addrs: adapters::addresses(&adapters, &transport.bound()) };
        let Admission { secret, entry, .. } = admission;
        let config =
            Config { me, seed: random()?, secret, entry, weight, profile: hosting.profile, setup };
        let party = Party::new(Time::START, config);
        mailbox.lock().ticket = party.ticket().to_string();
        let (started, weight_is_measured) = (Instant::now(), hosting.weight.is_none());
        Ok(Self {
            party,
            started,
            transport,
            beacons,
            inbound,
            mailbox,
            weight_is_measured,
            quiet_until: Time::START,
            _identity: identity,
        })
    }

    fn now(&self) -> Time {
        Time::START + self.started.elapsed()
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut alarm = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        while !self.party.status().phase.is_over() {
            let deadline = self.started
                + (self.party.deadline() - Time::START).min(self.started.elapsed() + SURVEY_EVERY);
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
        if now >= self.party.deadline() {
            let input = self.mailbox.lock().input.take();
            if let Some((merged, last)) = input {
                [merged, last].iter().for_each(|input| self.party.input(input));
            }
            self.party.advance(now);
        }
        while let Some(action) = self.party.poll_action() {
            match action {
                Action::Dial(contact) => self.transport.dial(&contact),
                Action::HangUp(node) => self.transport.hang_up(node),
                Action::Beacon(bytes) => self.beacons.broadcast(&bytes),
                Action::Reply(to, bytes) => self.beacons.reply(to, &bytes),
            }
        }
        self.party.outbox().iter().for_each(|(to, datagram)| self.transport.send(to, datagram));
        self.party.outbox().clear();
        self.publish();
    }

    fn publish(&mut self) {
        let view = self.party.take_has_new_view().then(|| Arc::new(self.party.player().view()));
        let events: Vec<_> = std::iter::from_fn(|| self.party.poll_event()).collect();
        if view.is_none() && events.is_empty() {
            return;
        }
        events.iter().for_each(|event| self.complain(event));
        let hosts_changed = events.iter().any(|event| matches!(event, Event::Status(_)));
        let ticket = hosts_changed.then(|| self.party.ticket().to_string());
        let mut contents = self.mailbox.lock();
        events.into_iter().for_each(|event| contents.put_event(event));
        if let Some(ticket) = ticket {
            contents.ticket = ticket;
        }
        contents.view_is_unread |= view.is_some();
        let old_view = view.map(|view| std::mem::replace(&mut contents.view, view));
        drop(contents);
        self.mailbox.changed.notify_all();
        drop(old_view);
    }

    /// A bug in the game is printed, as its panic would have been, since a game needn't take
    /// events. One that strikes on every tick mustn't flood the terminal.
    fn complain(&mut self, event: &Event) {
        let bug: &dyn std::fmt::Display = match event {
            Event::Fault(fault) => fault,
            Event::InputTooLarge(input) => input,
            _ => return,
        };
        if self.now() >= self.quiet_until {
            self.quiet_until = self.now() + Duration::from_secs(1);
            eprintln!("zonemesh: {bug}");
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
