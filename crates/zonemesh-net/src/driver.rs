//! A node's task: it feeds the protocol with the clock and the sockets, and carries out what the
//! protocol asks.

mod member;
mod publish;

use crate::complaints::Complaints;
use crate::hosting::Admission;
use crate::identity::Identity;
use crate::inbox::{Inbound, Inbox, Inlet};
use crate::mailbox::Mailbox;
use crate::pump::Pump;
use crate::setups::SetupCache;
use crate::transport::Transport;
use crate::{Error, Hosting, WeightFactors, random};
use member::Member;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use zonemesh_core::hosting::fleet::Client;
use zonemesh_core::hosting::party::Entry;
use zonemesh_core::hosting::{Kind, Notice, Participant, Ticket};
use zonemesh_core::{Game, NodeId, Time};

pub(crate) const SURVEY_EVERY: Duration = Duration::from_secs(2);

pub(crate) enum Command {
    SetWeight(u8),
    SetFactors(WeightFactors),
    ChooseServer(Option<NodeId>),
    Leave,
    Abandon,
}

/// What a node is in its game.
enum Part<G: Game> {
    Member(Box<Member<G>>),
    Client(Box<Client<G>>),
}

impl<G: Game> Part<G> {
    fn get(&mut self) -> &mut dyn Participant<G> {
        match self {
            Self::Member(member) => &mut member.party,
            Self::Client(client) => &mut **client,
        }
    }

    fn member(&mut self) -> Option<&mut Member<G>> {
        if let Self::Member(member) = self { Some(member) } else { None }
    }
}

pub(crate) struct Driver<G: Game> {
    part: Part<G>,
    pump: Pump,
    mailbox: Arc<Mailbox<G>>,
    setups: Option<SetupCache>,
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
        (mut admission, identity): (Admission, Identity),
        setup: G::Setup,
        mailbox: Arc<Mailbox<G>>,
    ) -> Result<Self, Error> {
        let ((inlets, inbox), me) = (Inbox::new(), identity.node());
        let (key, relays) = (identity.key.clone(), std::mem::take(&mut admission.relays));
        let transport =
            Transport::open(key, (hosting.bind, None), relays, inlets.others.clone()).await?;
        let pump = Pump::new(transport, inbox, mailbox.started);
        let setups = hosting.data_dir.as_deref().map(SetupCache::in_folder);
        let mut part = match admission {
            Admission { kind: Kind::Fleet, secret, entry: Entry::Join(members), .. } => {
                tokio::spawn(remind(inlets.others));
                let ticket = Ticket { kind: Kind::Fleet, secret, members, relays: Vec::new() };
                let login = (hosting.profile(), &hosting.credentials);
                Part::Client(Box::new(Client::new(pump.now(), (me, random()?), &ticket, login)))
            }
            _ => Part::Member(Box::new(Member::open(
                hosting,
                (admission, me),
                setup,
                (&pump, inlets),
            )?)),
        };
        setups
            .iter()
            .flat_map(SetupCache::load)
            .for_each(|setup| part.get().player_mut().preload(&setup));
        let mut driver = Self {
            part,
            pump,
            mailbox,
            setups,
            turns_made: 0,
            next_mesh: Time::START,
            mesh_drawn_at: Time::START,
            complaints: Complaints::default(),
            surveys_without_relay: 0,
            _identity: identity,
        };
        driver.publish_ticket();
        Ok(driver)
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        loop {
            let command = tokio::select! {
                biased;
                Some(command) = commands.recv() => Some(command),
                () = self.pump.wait(self.part.get().deadline()) => None,
            };
            match command {
                Some(Command::Abandon) => return,
                Some(Command::Leave) => self.part.get().leave(self.pump.now()),
                Some(command) => {
                    self.part.member().into_iter().zip([command]).for_each(|(m, c)| m.obey(c))
                }
                None => {}
            }
            self.step();
            let is_over = self.part.get().status().phase.is_over();
            // The last save comes first, since a game may end as soon as it hears that it has left.
            if let Some(member) = self.part.member()
                && let Some(problem) = member.save(is_over).await
            {
                self.notify(Notice::NotSaved(problem));
            }
            self.publish();
            if is_over {
                return self.pump.transport.close().await;
            }
        }
    }

    fn step(&mut self) {
        while let Some(inbound) = self.pump.feed(self.part.get()) {
            let is_survey = matches!(inbound, Inbound::Survey(..));
            self.part
                .member()
                .into_iter()
                .zip([inbound])
                .for_each(|(m, inbound)| m.take(inbound, &self.pump));
            if is_survey {
                let part = &*self.part.get();
                self.pump.transport.drop_strangers(|node| part.knows(node));
                self.publish_relay_problem();
                self.publish_ticket();
            }
        }
        let (now, part) = (self.pump.now(), self.part.get());
        if now >= part.player().next_turn() {
            // In one stroke, so that no scene finds the input in neither place.
            let mut contents = self.mailbox.lock();
            part.player_mut().intent().take_from(&mut contents.intent);
            contents.outlook = contents.draws_scenes.then(|| part.player().outlook());
        }
        part.advance(now);
        match self.part.member() {
            Some(member) => member.act(&mut self.pump),
            None => while self.pump.act(self.part.get()).is_some() {},
        }
        self.pump.send(self.part.get());
    }
}

/// Stands in for the surveys of a node that has no use for its own addresses.
async fn remind(inlet: Inlet) {
    loop {
        tokio::time::sleep(SURVEY_EVERY).await;
        if inlet.send(Inbound::Survey(Vec::new(), None)).await.is_err() {
            return;
        }
    }
}
