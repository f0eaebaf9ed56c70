//! What a test can see of a simulated fleet.

use super::{Fleet, MachineNo, Meter, Program};
use crate::machine::number_of;
use crate::{Violation, World};
use std::time::Duration;
use zonemesh_core::hosting::fleet::{Report, Server, ServerNotice, ServerPhase};
use zonemesh_core::hosting::{Participant, Phase, Status};
use zonemesh_core::save::Restored;
use zonemesh_core::stream::View;
use zonemesh_core::world::ZoneId;
use zonemesh_core::{Game, NodeId, Time};

impl<G: Game> Fleet<G> {
    /// How much time has passed.
    pub fn elapsed(&self) -> Duration {
        self.now - Time::START
    }

    /// Every server that was added.
    pub fn servers(&self) -> impl Iterator<Item = MachineNo> + use<G> {
        self.servers.clone().into_iter()
    }

    /// Every player that was added.
    pub fn players(&self) -> impl Iterator<Item = MachineNo> {
        (0..self.machines.len())
            .filter(|&number| self.machines[number].profile.is_some())
            .map(MachineNo)
    }

    /// Whether a machine's program is running, or paused.
    pub fn is_running(&self, no: MachineNo) -> bool {
        self.machines[no.0].program.is_some()
    }

    /// A machine's key.
    pub fn node_id(&self, no: MachineNo) -> NodeId {
        self.machines[no.0].contact.node
    }

    /// A player's newest view.
    pub fn view(&self, player: MachineNo) -> &View<G> {
        &self.machines[player.0].view
    }

    /// A player's newest status.
    pub fn status(&self, player: MachineNo) -> &Status {
        &self.machines[player.0].status
    }

    /// The server that a player follows.
    pub fn server_of(&self, player: MachineNo) -> Option<MachineNo> {
        self.status(player).owner.as_ref().map(|owner| MachineNo(number_of(owner.node)))
    }

    /// A player's events since the last call.
    pub fn take_events(&mut self, player: MachineNo) -> Vec<G::Event> {
        std::mem::take(&mut self.machines[player.0].events)
    }

    /// A server's notices since the last call, other than logins.
    pub fn take_notices(&mut self, server: MachineNo) -> Vec<ServerNotice> {
        std::mem::take(&mut self.machines[server.0].notices)
    }

    fn server(&self, no: MachineNo) -> Option<&Server<G>> {
        if let Some(Program::Server(server)) = &self.machines[no.0].program {
            Some(server)
        } else {
            None
        }
    }

    /// What a server reports, if it is running.
    pub fn report(&self, server: MachineNo) -> Option<Report> {
        Some(self.server(server)?.report(self.machines[server.0].clock.read(self.now)))
    }

    /// What a server has used.
    pub fn meter(&self, server: MachineNo) -> Meter {
        self.machines[server.0].meter
    }

    /// Runs a server's [tape](Self::with_tapes) again with nothing beside it, and returns the real time
    /// that the last `span` takes. It works once, and not for one that has drained or opened a save.
    pub fn time_alone(&mut self, server: MachineNo, span: Duration) -> Option<Duration> {
        let machine = &mut self.machines[server.0];
        let now = machine.clock.read(self.now);
        let (time, twin) = machine.tape.take()?.play(now - span);
        (Some(twin.report(now)) == self.report(server)).then_some(time)
    }

    /// Each zone that a server is running, with that server.
    pub fn zones(&self) -> impl Iterator<Item = (MachineNo, ZoneId, &World<G>)> {
        let running = self.servers.iter().filter_map(|&no| Some((no, self.server(no)?)));
        running.flat_map(|(no, server)| {
            server.owners().map(move |(zone, owner)| (no, zone, owner.world()))
        })
    }

    /// The world as the store has it, with the avatars that are put away.
    pub fn saved(&self) -> Option<Restored<G>> {
        self.store.whole().open().ok()
    }

    /// Lets time pass until the fleet [is settled](Self::is_settled), for up to 30 seconds.
    #[track_caller]
    pub fn settle(&mut self) -> Result<Duration, Violation> {
        self.run_until(Duration::from_secs(30), Self::is_settled)
    }

    /// Whether every server that runs has a zone, every zone has its owner and standbys, and every
    /// player that runs is playing.
    pub fn is_settled(&self) -> bool {
        self.unrest().is_none()
    }

    /// Why it isn't settled.
    pub(super) fn unrest(&self) -> Option<String> {
        let running: Vec<_> =
            self.servers().filter_map(|no| Some((no, self.server(no)?))).collect();
        for &(no, server) in &running {
            let phase = server.phase(self.machines[no.0].clock.read(self.now));
            if phase != ServerPhase::Serving || server.owners().next().is_none() {
                return Some(format!(
                    "server {} is {phase}, with {} zones",
                    no.0,
                    server.owners().count()
                ));
            }
        }
        let server = |node| self.server(MachineNo(number_of(node)));
        for grant in &self.store.directory.zones {
            let mut owned = server(grant.owner.node).into_iter().flat_map(Server::owners);
            let Some((_, owner)) =
                owned.find(|(_, owner)| owner.lineage().reign().epoch == grant.epoch)
            else {
                return Some(format!("zone {} has no owner", grant.zone.0));
            };
            let standbys = grant.standbys.iter().map(|host| host.node);
            let is_backed = standbys.clone().eq(owner.listed())
                && standbys.filter(|&node| server(node).is_some()).count()
                    >= running.len().min(3) - 1;
            if !is_backed || owner.world().tick() - owner.confirmed() > G::TICK_HZ.into() {
                return Some(format!("zone {} lacks a standby", grant.zone.0));
            }
        }
        self.players().find_map(|no| {
            let Some(Program::Client(client)) = &self.machines[no.0].program else { return None };
            let owners = client
                .followed()
                .and_then(|(node, _)| server(node))
                .into_iter()
                .flat_map(Server::owners);
            let mut reigns = owners.map(|(_, owner)| owner.lineage().reign());
            let is_shown =
                client.player().seen().is_some_and(|seen| reigns.any(|reign| reign == seen.reign));
            let phase = &client.status().phase;
            (*phase != Phase::Playing || !is_shown)
                .then(|| format!("player {} has no view: {phase}", no.0))
        })
    }
}
