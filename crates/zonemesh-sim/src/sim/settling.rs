//! Whether a simulated party has come to rest in one world, and whether it can.

use super::{PlayerNo, Sim};
use crate::Violation;
use std::time::Duration;
use zonemesh_core::Game;
use zonemesh_core::hosting::Participant;
use zonemesh_core::hosting::{Phase, Role};

impl<G: Game> Sim<G> {
    /// Lets time pass until the party [is settled](Self::is_settled), for up to 30 seconds.
    #[track_caller]
    pub fn settle(&mut self) -> Result<Duration, Violation> {
        self.run_until(Duration::from_secs(30), Self::is_settled)
    }

    /// Whether there is one owner, it has all the standbys that it can get, and everyone who is
    /// running sees its world.
    pub fn is_settled(&self) -> bool {
        let Some(owner) = self.owner().and_then(|owner| self.party(owner)?.owner()) else {
            return false;
        };
        let running = || self.machines.iter().filter_map(|m| Some((m, m.party.as_ref()?)));
        let hosts = running().filter(|(machine, _)| machine.weight > 0).count();
        let reign = owner.lineage().reign();
        running().all(|(_, party)| {
            let status = party.status();
            status.phase == Phase::Playing
                && party.player().seen().is_some_and(|seen| seen.reign == reign)
                && status.standbys.iter().map(|member| member.node).eq(owner.listed())
        }) && owner.listed().count() == hosts.clamp(1, 3) - 1
            && owner.listed().all(|node| {
                let copy = running()
                    .find(|(m, _)| m.contact.node == node)
                    .and_then(|(_, party)| party.copy());
                copy.is_some_and(|copy| {
                    copy.lineage().reign() == reign && copy.world().tick() >= owner.confirmed()
                })
            })
            && running().filter(|(_, party)| party.status().role == Role::Standby).count()
                == owner.listed().count()
    }

    /// The players outside the largest world, if there is no way for them to find it: there are
    /// no beacons, and nobody who is looking knows anyone from another part. People would ask for
    /// a new ticket.
    pub(crate) fn strays(&self) -> Vec<PlayerNo> {
        let part = |player: PlayerNo| {
            self.status(player).owner.as_ref().map_or(self.node_id(player), |owner| owner.node)
        };
        let running = || self.players().filter_map(|player| Some((player, self.party(player)?)));
        let has_lead = running().filter(|&(seeker, _)| part(seeker) == self.node_id(seeker)).any(
            |(seeker, party)| {
                running().any(|(other, _)| {
                    part(other) != part(seeker) && party.remembers(self.node_id(other))
                })
            },
        );
        let size = |player| running().filter(|&(other, _)| part(other) == part(player)).count();
        let largest =
            running().map(|(player, _)| player).max_by_key(|&player| size(player)).map(part);
        let strays =
            running().map(|(player, _)| player).filter(|&player| Some(part(player)) != largest);
        strays.filter(|_| !self.beacons && !has_lead).collect()
    }
}
