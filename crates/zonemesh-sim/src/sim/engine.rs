//! The simulation's main loop: it drives each node as the real network would.

use super::{PlayerNo, Sim};
use crate::check::{Scene, Violation};
use crate::machine::{Kind, MAX_KEPT_NOTICES, MAX_WAKES_AT_ONCE, Packet, SOCKET_BUFFER, number_of};
use zonemesh_core::hosting::{Endpoint, Participant};
use zonemesh_core::hosting::{Notice, Status};
use zonemesh_core::stream::MAX_DATAGRAM;
use zonemesh_core::{Game, Time};

pub(super) enum Happening {
    Arrival(Packet),
    Wake(usize),
}

fn describe(Status { role, phase, epoch, owner, standbys, .. }: &Status) -> String {
    let hosts: Vec<_> = owner.iter().chain(standbys).map(|member| number_of(member.node)).collect();
    format!("{role}, in epoch {epoch} with hosts {hosts:?}: {phase}")
}

impl<G: Game> Sim<G> {
    pub(super) fn run_to(&mut self, end: Time) -> Result<(), Violation> {
        let mut wakes_at_once = 0;
        while let Some((at, happening)) = self.queue.pop(end) {
            wakes_at_once = if at == self.now { wakes_at_once } else { 0 };
            self.now = at;
            match happening {
                Happening::Arrival(packet) => self.arrive(packet)?,
                Happening::Wake(number) if self.machines[number].wake_at == at => {
                    wakes_at_once += 1;
                    if wakes_at_once > MAX_WAKES_AT_ONCE {
                        let text = format!("player {number} never sleeps");
                        return Err(Violation::new(at, "progress", text));
                    }
                    self.wake(number)?
                }
                Happening::Wake(_) => {}
            }
        }
        self.now = end;
        Ok(())
    }

    /// Sets a machine's alarm. One that is already set for sooner stays, and sets the next.
    pub(super) fn schedule(&mut self, number: usize) {
        let machine = &mut self.machines[number];
        let Some(party) = &machine.party else { return };
        let due = machine.clock.when(self.now, party.deadline()).max(machine.paused_until);
        let due = if machine.paused_until > self.now { machine.paused_until } else { due };
        if due < machine.wake_at {
            machine.wake_at = due;
            self.queue.push(due, Happening::Wake(number));
        }
    }

    fn wake(&mut self, number: usize) -> Result<(), Violation> {
        let machine = &mut self.machines[number];
        machine.wake_at = Time::NEVER;
        if machine.paused_until > self.now {
            self.schedule(number);
            return Ok(());
        }
        for packet in machine.socket_buffer.take().unwrap_or_default() {
            self.receive(&packet)?;
        }
        let machine = &mut self.machines[number];
        let clock = machine.clock.read(self.now);
        machine.party.iter_mut().for_each(|party| party.advance(clock));
        self.collect(number)
    }

    fn arrive(&mut self, packet: Packet) -> Result<(), Violation> {
        if self.links.get(packet.from, packet.to).way().is_none() {
            return Ok(());
        }
        let is_awake = |number: usize| {
            self.machines[number].party.is_some() && self.machines[number].paused_until <= self.now
        };
        if is_awake(packet.to) && self.machines[packet.to].socket_buffer.is_none() {
            // A stray query or reply from several hops away doesn't make a link.
            let is_neighbour = self.links.get(packet.from, packet.to).way() == Some(1);
            if is_awake(packet.from) && (is_neighbour || packet.kind == Kind::Datagram) {
                self.links.note_crossing(self.now, packet.from, packet.to);
            }
            return self.receive(&packet);
        }
        let buffer = self.machines[packet.to].socket_buffer.as_mut();
        if let Some(buffer) = buffer.filter(|buffer| buffer.len() < SOCKET_BUFFER) {
            buffer.push(packet);
        }
        Ok(())
    }

    fn receive(&mut self, packet: &Packet) -> Result<(), Violation> {
        let sender = &self.machines[packet.from].contact;
        let (node, addr) = (sender.node, sender.addrs[0]);
        let machine = &mut self.machines[packet.to];
        let clock = machine.clock.read(self.now);
        match (&mut machine.party, packet.kind) {
            (Some(party), Kind::Datagram) => party.handle_datagram(clock, node, &packet.bytes),
            (Some(party), Kind::Beacon) => party.handle_beacon(clock, addr, &packet.bytes),
            (Some(party), Kind::Cast) => party.handle_cast(clock, 0, &packet.bytes),
            (None, _) => {}
        }
        self.collect(packet.to)
    }

    /// Takes all that a node has to say after a step, and checks it.
    fn collect(&mut self, number: usize) -> Result<(), Violation> {
        let Some(party) = &mut self.machines[number].party else { return Ok(()) };
        let actions: Vec<_> = std::iter::from_fn(|| party.poll_action()).collect();
        let mut outbox = std::mem::take(party.outbox());
        actions.into_iter().for_each(|action| self.act(number, action));
        for (to, bytes) in outbox.iter() {
            if bytes.len() > MAX_DATAGRAM {
                let text = format!("player {number} sent a datagram of {} bytes", bytes.len());
                return Err(Violation::new(self.now, "limits", text));
            }
            let to = number_of(to);
            if self.machines.get(to).is_some_and(|m| m.party.is_some())
                && self.links.connect(self.now, number, to)
            {
                self.unicast(number, to, Kind::Datagram, bytes);
            }
        }
        outbox.clear();

        let machine = &mut self.machines[number];
        let now = machine.clock.read(self.now);
        let Some(party) = &mut machine.party else { return Ok(()) };
        *party.outbox() = outbox;
        let mut changes = Vec::new();
        while let Some(notice) = party.poll_notice() {
            match notice {
                Notice::Status(status) => {
                    changes.push(describe(&status));
                    machine.status = status;
                }
                notice if machine.notices.len() < MAX_KEPT_NOTICES => machine.notices.push(notice),
                _ => {}
            }
        }
        let player = party.player_mut();
        let views: Vec<_> = player.take_views().collect();
        machine
            .events
            .extend(player.take_events().into_iter().take(MAX_KEPT_NOTICES - machine.events.len()));
        player.take_setups();
        let has_new_view = !views.is_empty();
        if has_new_view {
            machine.view = player.view().clone();
            if let Some(presenter) = &mut machine.presenter {
                views.into_iter().for_each(|view| presenter.push(now, view));
            }
            self.play.inspect(|play| play(&machine.view, &mut self.random, player.intent()));
        }
        changes.iter().for_each(|change| self.note(format_args!("player {number} is {change}")));
        let scene = Scene { now: self.now, machines: &self.machines, links: &self.links };
        self.checker.check(&scene, number, has_new_view)?;
        if self.machines[number].status.phase.is_over() {
            self.crash(PlayerNo(number));
        }
        self.schedule(number);
        Ok(())
    }
}
