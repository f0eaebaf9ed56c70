//! A fleet's main loop: it drives each machine as the real network and the real store would.

use super::store::failure;
use super::tape::Call;
use super::{Fleet, MachineNo, Program};
use crate::Violation;
use crate::machine::{MAX_KEPT_NOTICES, MAX_WAKES_AT_ONCE, SOCKET_BUFFER, number_of};
use std::time::Duration;
use zonemesh_core::hosting::fleet::{Errand, Petition, Reply, ServerNotice};
use zonemesh_core::hosting::{Action, Endpoint, Notice, Participant};
use zonemesh_core::stream::MAX_DATAGRAM;
use zonemesh_core::{Game, Time};

/// Each names the machine that it is for, or from; and an errand, which run of it.
pub(super) enum Happening<G: Game> {
    Arrival { from: usize, to: usize, bytes: Vec<u8> },
    Wake(usize),
    Errand(usize, u64, Box<Errand<G>>),
    Reply(usize, u64, Box<Reply<G>>),
}

impl<G: Game> Program<G> {
    fn end(&mut self) -> &mut dyn Endpoint {
        match self {
            Self::Server(server) => &mut **server,
            Self::Client(client) => &mut **client,
        }
    }
}

impl<G: Game> Fleet<G> {
    pub(super) fn run_to(&mut self, end: Time) -> Result<(), Violation> {
        let mut wakes_at_once = (0, 0);
        while let Some((at, happening)) = self.queue.pop(end) {
            if let Happening::Wake(number) = happening {
                let is_again = (at, number) == (self.now, wakes_at_once.0);
                wakes_at_once = (number, if is_again { wakes_at_once.1 + 1 } else { 0 });
                if wakes_at_once.1 > MAX_WAKES_AT_ONCE {
                    return Err(self.blame(number, ("progress", "never sleeps".into())));
                }
            }
            self.now = at;
            self.happen(happening)?;
        }
        self.now = end;
        Ok(())
    }

    fn blame(&self, number: usize, (guarantee, what): (&'static str, String)) -> Violation {
        Violation::new(self.now, guarantee, format!("{} {what}", self.name(number)))
    }

    fn happen(&mut self, happening: Happening<G>) -> Result<(), Violation> {
        match happening {
            Happening::Wake(number) if self.machines[number].wake_at == self.now => {
                self.wake(number)
            }
            Happening::Wake(_) => Ok(()),
            Happening::Errand(number, run, errand) => self.run_errand(number, run, *errand),
            Happening::Reply(number, run, _) if self.machines[number].run != run => Ok(()),
            Happening::Arrival { from, to, .. } if self.links.get(from, to).way().is_none() => {
                Ok(())
            }
            Happening::Arrival { to: number, .. } | Happening::Reply(number, ..)
                if self.machines[number].paused_until > self.now =>
            {
                let held = &mut self.machines[number].held;
                if held.len() < SOCKET_BUFFER || matches!(happening, Happening::Reply(..)) {
                    held.push(happening);
                }
                Ok(())
            }
            Happening::Arrival { from, to, bytes } => {
                let node = self.machines[from].contact.node;
                self.step(to, Call::Datagram(node, bytes))
            }
            Happening::Reply(number, _, reply) => self.step(number, Call::Reply(reply)),
        }
    }

    /// Sets a machine's alarm. One that is already set for sooner stays, and sets the next.
    pub(super) fn schedule(&mut self, number: usize) {
        let machine = &mut self.machines[number];
        let Some(program) = &mut machine.program else { return };
        let due = match machine.paused_until > self.now {
            true => machine.paused_until,
            false => machine.clock.when(self.now, program.end().deadline()),
        };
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
        std::mem::take(&mut machine.held).into_iter().try_for_each(|held| self.happen(held))?;
        self.step(number, Call::Advance)
    }

    fn store_wait(&mut self) -> Duration {
        self.store_delay.mul_f32(self.random.range(0.1..1.0))
    }

    fn run_errand(&mut self, number: usize, run: u64, errand: Errand<G>) -> Result<(), Violation> {
        let (cut, failed) = (self.store.directory.cut.clone(), failure(&errand));
        let (reaches, is_in_order) = (self.machines[number].reaches_store, goes_in_order(&errand));
        let expelled = match &errand {
            Errand::Petition(_, Petition::Expel { host, .. }) => Some(host.node),
            _ => None,
        };
        // An errand that fails has sometimes been done, and only its reply is lost.
        let reply = (reaches || self.random.chance(0.05)).then(|| self.store.run(errand));
        let wait = if is_in_order { Duration::ZERO } else { self.store_wait() };
        let reply = Box::new(reply.filter(|_| reaches).unwrap_or(failed));
        self.queue.push(self.now + wait, Happening::Reply(number, run, reply));

        let Some(checker) = &mut self.checker else { return Ok(()) };
        if let Some(node) = expelled.filter(|&node| self.store.directory.server(node).is_none())
            && let Some(Program::Server(server)) = &self.machines[number_of(node)].program
        {
            checker.on_expelled(server);
        }
        if self.store.directory.cut == cut {
            return Ok(());
        }
        checker.check_cut(&self.store.whole()).map_err(|broken| self.blame(number, broken))
    }

    /// Has a machine take a step, carries out all that it then asks for, and checks it.
    fn step(&mut self, number: usize, call: Call<G>) -> Result<(), Violation> {
        let machine = &mut self.machines[number];
        let Some(program) = &mut machine.program else { return Ok(()) };
        let (now, is_server) = (machine.clock.read(self.now), machine.profile.is_none());
        machine.tape.iter_mut().for_each(|tape| tape.record(now, &call));
        match (&mut *program, call) {
            (Program::Server(server), call) => call.make(now, server),
            (Program::Client(client), Call::Datagram(from, bytes)) => {
                client.handle_datagram(now, from, &bytes)
            }
            (Program::Client(client), _) => client.advance(now),
        }

        while let Some(action) = program.end().poll_action() {
            match action {
                Action::Dial(contact) => self.links.dial(self.now, number, number_of(contact.node)),
                Action::HangUp(node) => self.links.hang_up(number, number_of(node)),
                _ => {}
            }
        }
        let mut outbox = std::mem::take(program.end().outbox());
        outbox.iter().try_for_each(|(to, bytes)| self.send(number, number_of(to), bytes))?;
        outbox.clear();
        let program = self.machines[number].program.as_mut();
        program
            .into_iter()
            .zip([outbox])
            .for_each(|(program, outbox)| *program.end().outbox() = outbox);
        let is_over = if is_server { self.hear_server(number) } else { self.hear_player(number) };
        if is_over.map_err(|broken| self.blame(number, broken))? {
            self.crash(MachineNo(number));
        }
        self.schedule(number);
        Ok(())
    }

    fn send(&mut self, from: usize, to: usize, bytes: &[u8]) -> Result<(), Violation> {
        if bytes.len() > MAX_DATAGRAM {
            return Err(
                self.blame(from, ("limits", format!("sent a datagram of {} bytes", bytes.len())))
            );
        }
        if self.machines[to].program.is_none() || !self.links.connect(self.now, from, to) {
            return Ok(());
        }
        let among_servers = [from, to].iter().all(|&end| self.machines[end].profile.is_none());
        let meter = &mut self.machines[from].meter;
        *if among_servers { &mut meter.to_servers } else { &mut meter.to_players } +=
            bytes.len() as u64;
        let conditions = &self.conditions[usize::from(among_servers)];
        let delays =
            self.links.channel(from, to).carry(self.now, conditions, bytes.len(), &mut self.random);
        for delay in delays.into_iter().flatten() {
            self.queue
                .push(self.now + delay, Happening::Arrival { from, to, bytes: bytes.to_vec() });
        }
        Ok(())
    }

    /// Returns whether it has stopped.
    fn hear_server(&mut self, number: usize) -> Result<bool, (&'static str, String)> {
        let machine = &mut self.machines[number];
        let Some(Program::Server(server)) = &mut machine.program else { return Ok(false) };
        let errands: Vec<_> = std::iter::from_fn(|| server.poll_errand()).collect();
        let notices: Vec<_> = std::iter::from_fn(|| server.poll_notice()).collect();
        let end =
            (server.deadline() == Time::NEVER).then(|| server.phase(machine.clock.read(self.now)));
        let checked =
            self.checker.as_mut().map(|checker| checker.check_server(self.now, number, server));
        for errand in errands {
            let (mut at, machine) = (self.now + self.store_wait(), &mut self.machines[number]);
            if goes_in_order(&errand) {
                at = at.max(machine.store_free_at);
                machine.store_free_at = at;
            }
            self.queue.push(at, Happening::Errand(number, machine.run, Box::new(errand)));
        }
        for notice in notices.into_iter().filter(|it| !matches!(it, ServerNotice::LoggedIn { .. }))
        {
            self.note(format_args!("server {number}: {notice:?}"));
            let kept = &mut self.machines[number].notices;
            kept.extend((kept.len() < MAX_KEPT_NOTICES).then_some(notice));
        }
        end.iter().for_each(|phase| self.note(format_args!("server {number}: {phase}")));
        checked.transpose().map(|_| end.is_some())
    }

    fn hear_player(&mut self, number: usize) -> Result<bool, (&'static str, String)> {
        let machine = &mut self.machines[number];
        let Some(Program::Client(client)) = &mut machine.program else { return Ok(false) };
        let mut change = None;
        while let Some(notice) = client.poll_notice() {
            if let Notice::Status(status) = notice {
                let is_news =
                    (&status.phase, status.epoch) != (&machine.status.phase, machine.status.epoch);
                change = is_news.then(|| (status.phase.clone(), status.epoch)).or(change);
                machine.status = status;
            }
        }
        let player = client.player_mut();
        let events = player.take_events().into_iter().filter(|_| self.checker.is_some());
        machine.events.extend(events.take(MAX_KEPT_NOTICES - machine.events.len()));
        player.take_setups();
        let mut checked = None;
        if player.take_views().count() > 0 {
            machine.view = player.view().clone();
            self.play.inspect(|play| play(&machine.view, &mut self.random, player.intent()));
            checked = self
                .checker
                .as_ref()
                .zip(player.seen())
                .map(|(it, seen)| it.check_view(seen, &machine.view));
        }
        let is_over = machine.status.phase.is_over();
        change.inspect(|(phase, epoch)| {
            self.note(format_args!("player {number}, in epoch {epoch}: {phase}"))
        });
        checked.transpose().map(|_| is_over)
    }
}

fn goes_in_order<G: Game>(errand: &Errand<G>) -> bool {
    !matches!(errand, Errand::Petition(..) | Errand::Login(..) | Errand::Vet(_))
}
