//! A server's task: it feeds the protocol with the clock, the sockets and the store's replies.

use super::logins::Logins;
use super::{Serving, Shared};
use crate::identity::Identity;
use crate::inbox::{Inbound, Inbox, Inlet};
use crate::mailbox::push_within;
use crate::pump::Pump;
use crate::transport::Transport;
use crate::{Error, SharedThread, adapters, folder, random, relay};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use zonemesh_core::hosting::fleet::{self, Config, Errand, Loaded, Reply};
use zonemesh_core::hosting::party::is_door;
use zonemesh_core::hosting::{Contact, Endpoint};
use zonemesh_core::{Game, NodeId, Time};
use zonemesh_store::{Clerk, Store, StoreError};

const REPORT_EVERY: Duration = Duration::from_millis(250);
const MAX_KEPT: usize = 16_384;

pub(super) enum Order {
    Drain,
    Abandon,
}

pub(super) struct Driver<G: Game> {
    server: fleet::Server<G>,
    pump: Pump,
    clerk: Clerk<G>,
    logins: Logins,
    replies: mpsc::UnboundedReceiver<Reply<G>>,
    /// Ends when the store has been closed.
    closed: tokio::sync::oneshot::Receiver<()>,
    public: Vec<SocketAddr>,
    shared: Arc<Shared>,
    tick_times: Vec<Duration>,
    report_at: Time,
    identity: Identity,
}

/// Opens the store; and its world too, unless other servers may be running that. So a save that is
/// of no use is refused before anything has been written.
async fn open_store<G: Game>(
    serving: &Serving,
    me: NodeId,
) -> Result<(Store, Option<Loaded<G>>), StoreError> {
    let store = Store::open(serving.location(), G::NAME).await?;
    let loading = async {
        let is_alone =
            store.directory().await?.servers.iter().all(|server| server.contact.node == me);
        Ok(if is_alone { Some(store.load().await?) } else { None })
    };
    match loading.await {
        Ok(loaded) => Ok((store, loaded)),
        Err(error) => {
            store.close().await;
            Err(error)
        }
    }
}

/// Binds the port that the server had last time, unless it was given one or that is taken.
async fn bind(serving: &Serving, identity: &Identity, inlet: Inlet) -> Result<Transport, Error> {
    let relays = relay::parse_all(&serving.relays)?;
    let open = |port| {
        Transport::open(identity.key.clone(), (serving.bind, port), relays.clone(), inlet.clone())
    };
    let path = identity.path.clone().unwrap_or_default().with_extension("port");
    let last: Option<u16> =
        std::fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok());
    let transport = match open(last).await {
        Err(_) if last.is_some() => open(None).await?,
        outcome => outcome?,
    };
    if let Some(port) = transport
        .bound()
        .iter()
        .min_by_key(|addr| addr.is_ipv6())
        .map(SocketAddr::port)
        .filter(|&port| Some(port) != last)
    {
        let written =
            folder::replace(&path, &path.with_extension("draft"), format!("{port}\n").as_bytes());
        written.unwrap_or_else(|error| tracing::warn!(%error, "the port was not kept"));
    }
    Ok(transport)
}

impl<G: Game> Driver<G> {
    pub fn open(
        serving: Serving,
        setup: G::Setup,
        [own, stores]: &[SharedThread; 2],
        shared: Arc<Shared>,
    ) -> Result<Self, Error> {
        if serving.door.as_deref().is_some_and(|door| !is_door(door)) {
            return Err(Error::Setting("a door is a URL of up to 100 bytes of ASCII"));
        }
        let identity = Identity::open(Some(&serving.data_dir))?;
        let (me, settings) = (identity.node(), serving.clone());
        let (store, loaded) = stores.wait_for(async move {
            let refused =
                |problem| Error::Store { location: settings.location().to_string(), problem };
            open_store::<G>(&settings, me).await.map_err(refused)
        })?;
        let ((reply, replies), (close, closed)) =
            (mpsc::unbounded_channel(), tokio::sync::oneshot::channel());
        let ([secret, servers_secret], policy) = (store.secrets(), serving.policy.clone());
        let (clerk, work) = Clerk::new(store.clone(), policy, reply);
        stores.spawn(async move {
            work.await;
            store.close().await;
            _ = close.send(());
        });
        own.wait_for(async move {
            let (inlets, inbox) = Inbox::new();
            let pump = Pump::new(
                bind(&serving, &identity, inlets.others.clone()).await?,
                inbox,
                Instant::now(),
            );
            let only = serving.bind.map(|addr| addr.ip()).filter(|ip| !ip.is_unspecified());
            tokio::spawn(adapters::watch(only, None, inlets.others));
            let Serving { capacity, queue, strategy, public, door, .. } = serving;
            let (me, seed) = (Contact { node: me, addrs: Vec::new() }, random()?);
            let config = Config {
                me,
                seed,
                secret,
                servers_secret,
                policy: serving.policy.to_string(),
                setup,
                capacity,
                queue,
                strategy,
                loaded,
            };
            let (mut server, tick_times, report_at) =
                (fleet::Server::new(pump.now(), config), Vec::new(), Time::START);
            server.set_door(door);
            let mut driver = Self {
                server,
                pump,
                clerk,
                logins: Logins::default(),
                replies,
                closed,
                public,
                shared,
                tick_times,
                report_at,
                identity,
            };
            driver.use_adapters(&adapters::survey(only));
            Ok(driver)
        })
    }

    pub fn id(&self) -> NodeId {
        self.identity.node()
    }

    fn use_adapters(&mut self, adapters: &[adapters::Adapter]) {
        let bound = self.pump.transport.bound();
        let own_port = |addr: &SocketAddr| {
            bound.iter().find(|b| b.is_ipv4() == addr.is_ipv4()).map(SocketAddr::port)
        };
        let public = self.public.iter().filter_map(|addr| {
            Some(SocketAddr::new(
                addr.ip(),
                Some(addr.port()).filter(|&port| port > 0).or(own_port(addr))?,
            ))
        });
        self.server
            .set_addrs(&public.chain(adapters::addresses(adapters, &bound)).collect::<Vec<_>>());
    }

    pub async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        while self.server.deadline() != Time::NEVER {
            tokio::select! {
                biased;
                Some(order) = orders.recv() => match order {
                    Order::Drain => self.server.drain(self.pump.now()),
                    Order::Abandon => return,
                },
                Some(reply) = self.replies.recv() => self.take_reply(reply),
                () = self.pump.wait(self.server.deadline()) => {}
            }
            self.step();
            self.publish();
        }
        let report = self.server.report(self.pump.now());
        drop(self.clerk);
        self.pump.transport.close().await;
        _ = tokio::time::timeout(Duration::from_secs(2), self.closed).await;
        drop(self.identity);
        self.shared.lock().report = report;
    }

    fn take_reply(&mut self, reply: Reply<G>) {
        if let Reply::Login(node, outcome) = &reply {
            self.logins.end(&self.pump.transport, *node, matches!(outcome, Ok(Err(_))));
        }
        self.server.handle_reply(self.pump.now(), reply);
    }

    fn step(&mut self) {
        while let Some(inbound) = self.pump.feed(&mut self.server) {
            if let Inbound::Survey(adapters, _) = inbound {
                self.use_adapters(&adapters);
                self.pump.transport.drop_strangers(|node| self.server.knows(node));
            }
        }
        let (now, due, ticks) = (self.pump.now(), self.server.deadline(), self.server.ticks());
        self.server.advance(now);
        let has_ticked = self.server.ticks() > ticks;
        if has_ticked {
            self.server.note_tick_time(self.pump.now() - now);
        }
        while self.pump.act(&mut self.server).is_some() {}
        self.pump.send(&mut self.server);
        while let Some(errand) = self.server.poll_errand() {
            match errand {
                Errand::Login(node, ref given)
                    if !self.logins.begin(&self.pump.transport, node, given) =>
                {
                    self.server.handle_reply(now, Reply::Login(node, Err("it must wait".into())));
                }
                errand => self.clerk.send(errand),
            }
        }
        self.tick_times.extend(has_ticked.then(|| self.pump.now() - due));
    }

    fn publish(&mut self) {
        let (now, first) = (self.pump.now(), self.server.poll_notice());
        if first.is_none() && now < self.report_at {
            return;
        }
        self.report_at = now + REPORT_EVERY;
        let (report, ticket) =
            (self.server.report(now), self.pump.transport.ticket(self.server.ticket()));
        let mut board = self.shared.lock();
        board.has_news |= first.is_some() || report.phase != board.report.phase;
        for notice in first.into_iter().chain(std::iter::from_fn(|| self.server.poll_notice())) {
            push_within(&mut board.notices, MAX_KEPT, notice);
        }
        self.tick_times
            .drain(..)
            .for_each(|time| push_within(&mut board.tick_times, MAX_KEPT, time));
        (board.ticket, board.traffic) = (ticket, self.pump.traffic);
        // That it is over is told when the store is closed too.
        if !report.phase.is_over() {
            board.report = report;
        }
        if board.has_news {
            self.shared.changed.notify_all();
        }
    }
}
