//! Moves datagrams between the sockets and one end of the protocol, and wakes it in time. A node's
//! driver and a server's are both built on it.

use crate::Traffic;
use crate::inbox::{Inbound, Inbox};
use crate::transport::Transport;
use std::collections::VecDeque;
use std::pin::Pin;
use std::time::Duration;
use tokio::time::{Instant, Sleep};
use zonemesh_core::Time;
use zonemesh_core::hosting::{Action, Endpoint};

/// After a wake-up this late, sockets are read before any silence is judged.
const LATE: Duration = Duration::from_millis(10);
const MAX_SLEEP: Duration = Duration::from_secs(60);

pub(crate) struct Pump {
    pub transport: Transport,
    pub traffic: Traffic,
    inbox: Inbox,
    /// What ended the last wait.
    first: Option<Inbound>,
    /// Actions that [`act`](Self::act) has yet to return.
    held: VecDeque<Action>,
    started: std::time::Instant,
    alarm: Pin<Box<Sleep>>,
}

impl Pump {
    /// `started` is the start of the protocol's time.
    pub fn new(transport: Transport, inbox: Inbox, started: std::time::Instant) -> Self {
        let alarm = Box::pin(tokio::time::sleep(Duration::ZERO));
        Self {
            transport,
            traffic: Traffic::default(),
            inbox,
            first: None,
            held: VecDeque::new(),
            started,
            alarm,
        }
    }

    pub fn now(&self) -> Time {
        Time::START + self.started.elapsed()
    }

    /// Waits until something has come, or `due` has. It may be cancelled.
    pub async fn wait(&mut self, due: Time) {
        let due = due.min(self.now() + MAX_SLEEP);
        let deadline = Instant::from_std(self.started + (due - Time::START));
        // Timers have a grain of a millisecond, which work that is due now must not wait for.
        if deadline > Instant::now() && self.first.is_none() {
            if self.alarm.deadline() != deadline {
                self.alarm.as_mut().reset(deadline);
            }
            tokio::select! {
                biased;
                Some(inbound) = self.inbox.next() => self.first = Some(inbound),
                () = &mut self.alarm => {}
            }
        } else {
            tokio::task::yield_now().await;
        }
        if deadline.elapsed() > LATE {
            for _ in 0..4 {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Gives `end` the datagrams that have come, up to anything else that has.
    pub fn feed(&mut self, end: &mut (impl Endpoint + ?Sized)) -> Option<Inbound> {
        let now = self.now();
        loop {
            match self.first.take().or_else(|| self.inbox.try_next())? {
                Inbound::Connected(connection) => self.transport.adopt(connection),
                Inbound::Datagram(from, bytes) => {
                    self.traffic.received_bytes += bytes.len() as u64;
                    end.handle_datagram(now, from, &bytes);
                }
                Inbound::Stranger(from, bytes) if self.transport.may_speak(from) => {
                    end.handle_datagram(now, from, &bytes);
                    self.transport.note_word(from, end.knows(from));
                    // A wrong guess must count before the next one is looked at.
                    while let Some(action) = self.act_on_links(end) {
                        self.held.push_back(action);
                    }
                }
                Inbound::Stranger(..) => {}
                other => return Some(other),
            }
        }
    }

    /// Carries out the actions that are about connections, up to any other.
    pub fn act(&mut self, end: &mut (impl Endpoint + ?Sized)) -> Option<Action> {
        self.held.pop_front().or_else(|| self.act_on_links(end))
    }

    fn act_on_links(&mut self, end: &mut (impl Endpoint + ?Sized)) -> Option<Action> {
        loop {
            match end.poll_action()? {
                Action::Dial(contact) => self.transport.dial(&contact),
                Action::HangUp(node) => self.transport.hang_up(node),
                Action::Rebuff(node) => self.transport.rebuff(node),
                other => return Some(other),
            }
        }
    }

    pub fn send(&mut self, end: &mut (impl Endpoint + ?Sized)) {
        for (to, datagram) in end.outbox().iter() {
            self.traffic.sent_bytes += datagram.len() as u64;
            self.transport.send(to, datagram);
        }
        end.outbox().clear();
    }
}
