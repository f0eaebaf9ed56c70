//! What a node needs only as a member of a party: beacons, its weight, and its files.

use super::Command;
use crate::factors::Scale;
use crate::hosting::Admission;
use crate::inbox::{Inbound, Inlets};
use crate::members::MemberFile;
use crate::multicast::Multicast;
use crate::pump::Pump;
use crate::saves::SaveFolder;
use crate::{Error, Hosting, adapters, random};
use zonemesh_core::hosting::party::{Config, Entry, Party};
use zonemesh_core::hosting::{Action, Contact};
use zonemesh_core::{Game, NodeId};

pub(super) struct Member<G: Game> {
    pub party: Party<G>,
    multicast: Multicast,
    scale: Scale,
    members: Option<MemberFile>,
    saves: Option<SaveFolder>,
    /// A survey has come since the saves were last seen to.
    may_save: bool,
}

impl<G: Game> Member<G> {
    pub fn open(
        hosting: Hosting,
        (Admission { secret, entry, .. }, node): (Admission, NodeId),
        setup: G::Setup,
        (pump, inlets): (&Pump, Inlets),
    ) -> Result<Self, Error> {
        let data_dir = hosting.data_dir.as_deref();
        let mut saves = data_dir.map(|folder| SaveFolder::new::<G>(folder, secret, node));
        saves.iter().filter(|_| hosting.is_world_new).try_for_each(SaveFolder::set_aside)?;
        let to_open = matches!(entry, Entry::FindOrOpen);
        let saved = saves.as_mut().map(|saves| saves.load(to_open)).transpose()?.flatten();

        let only = hosting.bind.map(|addr| addr.ip()).filter(|ip| !ip.is_unspecified());
        let has_ticket = matches!(&entry, Entry::Join(members) if !members.is_empty());
        let (inlet, mut multicast) = (inlets.others.clone(), Multicast::new(inlets));
        match hosting.beacons.then(|| multicast.open(hosting.bind.map(|addr| addr.ip()))) {
            Some(Err(error)) if !has_ticket => return Err(error),
            _ => {}
        }
        let adapters = adapters::survey(only);
        multicast.use_adapters(&adapters);
        let scale = Scale::new(hosting.weight, hosting.factors);
        tokio::spawn(adapters::watch(only, scale.measured(), inlet));

        let me = Contact { node, addrs: adapters::addresses(&adapters, &pump.transport.bound()) };
        let members = data_dir.map(|folder| MemberFile::new(folder, &secret, node));
        let remembered = members.iter().flat_map(MemberFile::load).collect();
        let (seed, weight, profile, mesh) =
            (random()?, scale.weight(), hosting.profile(), hosting.mesh);
        let config =
            Config { me, seed, secret, entry, weight, profile, setup, saved, mesh, remembered };
        let mut party = Party::new(pump.now(), config);
        party.set_door(hosting.door);
        Ok(Self { party, multicast, scale, members, saves, may_save: false })
    }

    pub fn obey(&mut self, command: Command) {
        match command {
            Command::SetWeight(weight) => self.scale.give(weight),
            Command::SetFactors(factors) => self.scale.set_factors(factors),
            Command::ChooseServer(server) => self.party.choose_server(server),
            Command::Leave | Command::Abandon => {}
        }
        self.party.set_weight(self.scale.weight());
    }

    pub fn take(&mut self, inbound: Inbound, pump: &Pump) {
        match inbound {
            Inbound::Beacon(source, bytes) => self.party.handle_beacon(pump.now(), source, &bytes),
            Inbound::Cast(bytes) => {
                if let Some((&route, cast)) = bytes.split_first() {
                    self.party.handle_cast(pump.now(), route, cast);
                }
            }
            Inbound::Survey(adapters, weight) => {
                self.multicast.use_adapters(&adapters);
                self.party.set_addrs(&adapters::addresses(&adapters, &pump.transport.bound()));
                weight.inspect(|&weight| self.scale.note_measurement(weight));
                self.party.set_weight(self.scale.weight());
                self.members.iter_mut().for_each(|file| file.store(self.party.remembered()));
                self.party.set_relayed(pump.transport.relayed());
                self.may_save = true;
            }
            Inbound::Connected(_) | Inbound::Datagram(..) | Inbound::Stranger(..) => {}
        }
    }

    /// Beacons go first, and game traffic behind them.
    pub fn act(&mut self, pump: &mut Pump) {
        let mut casts = Vec::new();
        while let Some(action) = pump.act(&mut self.party) {
            match action {
                Action::Beacon(bytes) => self.multicast.beacon(&bytes),
                Action::Query(bytes) => self.multicast.query(&bytes),
                Action::Reply(to, bytes) => self.multicast.reply(to, &bytes),
                Action::Cast(cast) => casts.push(cast),
                Action::Dial(_) | Action::HangUp(_) | Action::Rebuff(_) => {}
            }
        }
        for cast in casts {
            pump.traffic.cast_bytes += (self.multicast.cast(&cast) * cast.bytes.len()) as u64;
        }
    }

    /// Has the world saved now and then. It waits for the disk only if the node `is_over`. Returns
    /// why a save has failed, if that is news.
    pub async fn save(&mut self, is_over: bool) -> Option<String> {
        if let Some(members) = self.members.as_mut().filter(|_| is_over) {
            members.flush().await;
            members.store(self.party.remembered());
            members.flush().await;
        }
        let saves = self.saves.as_mut()?;
        let problem = if is_over || saves.is_written() { saves.finish().await } else { None };
        if is_over || (std::mem::take(&mut self.may_save) && saves.is_due()) {
            self.party.snapshot().into_iter().for_each(|snapshot| saves.store(snapshot));
        }
        if is_over { saves.finish().await.or(problem) } else { problem }
    }
}
