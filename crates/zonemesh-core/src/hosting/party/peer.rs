//! The link to one other member: pulses, the round trip, and its card.
//!
//! Invariant: a session is believed only once it has echoed a stamp that no earlier session
//! did. So nothing that is replayed, or late from before a restart, can change a card.

use super::acquaintances::Acquaintances;
use super::card::{Card, ContestWords, Court, Enclosure, Pulse, Stamp, Stance, Versions};
use super::chart::Chart;
use crate::Time;
use crate::hosting::Contact;
use crate::stream::Rtt;
use crate::time::ms;
use std::net::SocketAddr;
use std::time::Duration;

/// An idle link is tested this often.
const IDLE: Duration = ms(1000);
/// An owner waits this much longer, so that the other end starts the test. Then the owner's part
/// is one pulse, which both answers and asks.
const OWNER_WAITS: Duration = ms(250);
/// A link that has carried nothing both ways for this long is down.
const ALIVE: Duration = ms(2500);
/// An unanswered pulse is repeated quickly at first, then slowly.
const QUICK_RETRY: Duration = ms(40);
const SLOW_RETRY: Duration = ms(200);
/// An echo of a stamp older than this doesn't show that the peer hears this node now.
const FRESH_ECHO: Duration = ms(200);

/// This node's side of every pulse.
pub(super) struct Voice<'a> {
    pub session: u64,
    pub card: &'a Card,
    pub card_version: u32,
    pub chart: &'a Chart,
    pub chart_version: u32,
    pub owner_silence_ms: Option<u16>,
    pub owner_trip: Option<Duration>,
    pub acquaintances: &'a Acquaintances,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Admission {
    Unproven,
    Member,
    /// It has the wrong secret or another build. It is left alone for a while.
    Foreign(Time),
}

pub(super) struct Peer {
    pub admission: Admission,
    pub addrs: Vec<SocketAddr>,
    pub session: Option<u64>,
    card: Option<Card>,
    /// The last that it showed as an owner.
    pub chart: Option<Chart>,
    /// How much this node has from the peer, and the peer from this node.
    got: Versions,
    pub has: Versions,
    sent_chart: bool,
    /// The stamp to echo, and when it came.
    received: Option<(Stamp, Time)>,
    newest_stamp: Time,

    pub created_at: Time,
    /// When anything last came from it.
    pub heard: Time,
    /// When this node sent the newest stamp that came back.
    pub echoed: Time,
    /// When stamps began to come back, after the link was last down.
    pub up_since: Time,
    /// When it last showed that it hears this node now.
    pub answered: Time,
    pub rtt: Rtt,
    /// When it last heard its owner, by this node's clock.
    pub witnessed: Time,
    /// Its round trip to its owner, if it is a gateway.
    pub owner_trip: Option<Duration>,
    pub said: ContestWords,
    pub to_say: ContestWords,

    pub sent_at: Time,
    asked_at: Time,
    pub dialled_at: Time,
    pub owes_reply: bool,
    /// When this node, and the peer, last had a use for the link.
    pub wanted_at: Time,
    pub kept_at: Time,
    /// Set while this node needs quick news from it.
    pub probe_every: Option<Duration>,
    /// It has failed as a standby, and isn't asked again until then.
    pub shunned_until: Time,
}

impl Peer {
    pub fn new(now: Time) -> Self {
        Self {
            admission: Admission::Unproven,
            addrs: Vec::new(),
            session: None,
            card: None,
            chart: None,
            got: Versions::default(),
            has: Versions::default(),
            sent_chart: false,
            received: None,
            newest_stamp: Time::LONG_AGO,
            created_at: now,
            heard: Time::LONG_AGO,
            echoed: now - ALIVE,
            up_since: now,
            answered: Time::LONG_AGO,
            rtt: Rtt::default(),
            witnessed: Time::LONG_AGO,
            owner_trip: None,
            said: ContestWords::default(),
            to_say: ContestWords::default(),
            sent_at: Time::LONG_AGO,
            asked_at: Time::LONG_AGO,
            dialled_at: Time::LONG_AGO,
            owes_reply: false,
            wanted_at: Time::LONG_AGO,
            kept_at: now,
            probe_every: None,
            shunned_until: Time::LONG_AGO,
        }
    }

    pub fn foreign(now: Time) -> Self {
        Self { admission: Admission::Foreign(now), ..Self::new(now) }
    }

    /// The last card that it showed, however long ago.
    pub fn card(&self) -> Option<&Card> {
        self.card.as_ref()
    }

    /// Its card, if the link works both ways.
    pub fn live_card(&self, now: Time) -> Option<&Card> {
        self.card().filter(|_| now - self.echoed < ALIVE && !self.is_gone())
    }

    pub fn court(&self) -> Option<&Court> {
        self.card()?.court()
    }

    pub fn is_foreign(&self) -> bool {
        matches!(self.admission, Admission::Foreign(_))
    }

    pub fn is_gone(&self) -> bool {
        self.card().is_some_and(|card| matches!(card.stance, Stance::Gone { .. }))
    }

    /// Takes a pulse. Returns whether it told anything that decisions rest on.
    pub fn on_pulse(
        &mut self,
        now: Time,
        own_session: u64,
        pulse: Pulse,
        mut introduce: impl FnMut(Contact, &str),
    ) -> bool {
        let echo = pulse.echo.filter(|(stamp, _)| {
            stamp.session == own_session && (self.created_at..=self.sent_at).contains(&stamp.at)
        });
        if self.session != Some(pulse.stamp.session) {
            if echo.is_none_or(|(stamp, _)| stamp.at <= self.echoed) {
                (self.received, self.owes_reply) = (Some((pulse.stamp, now)), true);
                return false;
            }
            self.begin_session(pulse.stamp.session);
        } else if pulse.stamp.at <= self.newest_stamp {
            return false;
        }
        (self.received, self.newest_stamp, self.heard) =
            (Some((pulse.stamp, now)), pulse.stamp.at, now);
        let was_down = self.live_card(now).is_none();
        if let Some((stamp, held_us)) = echo {
            let held = Duration::from_micros(held_us.into());
            if stamp.at > self.echoed {
                self.rtt.sample((now - stamp.at).saturating_sub(held));
                if now - self.echoed >= ALIVE {
                    self.up_since = now;
                }
                self.echoed = stamp.at;
            }
            if held < FRESH_ECHO {
                self.answered = now;
            }
        }
        self.has = if echo.is_some() { pulse.has } else { Versions::default() };
        self.owes_reply |= pulse.wants_reply;
        if pulse.keep {
            self.kept_at = now;
        }
        let silence =
            pulse.owner_silence_ms.map(|silence| ms(silence.into()) + self.rtt.mean() / 2);
        self.witnessed = silence.map_or(Time::LONG_AGO, |silence| now - silence);
        self.owner_trip = pulse.owner_trip_us.map(|us| Duration::from_micros(us.into()));

        let is_new_card = self.got.card != pulse.card_version;
        let news = was_down || self.said != pulse.contest || is_new_card;
        self.said = pulse.contest;
        if is_new_card {
            (self.card, self.got.card, self.owes_reply) = (None, 0, true);
        }
        match pulse.enclosure {
            Some(Enclosure::Card(card)) => {
                (self.card, self.got.card) = (Some(*card), pulse.card_version)
            }
            Some(Enclosure::Chart(version, chart)) => {
                (self.chart, self.got.chart) = (Some(chart), version)
            }
            Some(Enclosure::Introductions(last, members)) if self.court().is_some() => {
                members.into_iter().for_each(|(contact, name)| introduce(contact, &name));
                self.got.introductions = last;
            }
            _ => {}
        }
        news
    }

    fn begin_session(&mut self, session: u64) {
        (self.session, self.card, self.got) = (Some(session), None, Versions::default());
        (self.to_say, self.owes_reply) = (ContestWords::default(), true);
    }

    pub fn is_wanted(&self, now: Time) -> bool {
        now - self.wanted_at < ms(500)
    }

    fn is_in_use(&self, now: Time) -> bool {
        self.is_wanted(now) || now - self.kept_at <= ALIVE
    }

    /// How soon a word that has had no answer is said again.
    pub fn retry_after(&self, now: Time) -> Duration {
        let eager = now - self.heard.max(self.created_at) < ms(1500);
        if eager { QUICK_RETRY.max(self.rtt.mean().min(SLOW_RETRY / 2)) } else { SLOW_RETRY }
    }

    /// When to ask the peer for a pulse.
    pub fn next_question(&self, now: Time, voice: &Voice) -> Time {
        if !self.is_in_use(now) {
            return Time::NEVER;
        }
        let retry = self.sent_at + self.retry_after(now);
        let settled = self.has.card == voice.card_version && self.card.is_some();
        let idle = if voice.card.court().is_some() { IDLE + OWNER_WAITS } else { IDLE };
        let routine = if settled { retry.max(self.echoed + idle) } else { retry };
        self.probe_every.map_or(routine, |every| routine.min(self.sent_at + every))
    }

    /// Whether a pulse that goes anyway should ask for one, and so save a later question.
    pub fn is_worth_asking(&self, now: Time) -> bool {
        self.card.is_none()
            || (self.is_in_use(now) && now - self.echoed.max(self.asked_at) >= IDLE / 2)
    }

    pub fn pulse(&mut self, now: Time, voice: &Voice, asks: bool) -> Pulse {
        self.sent_at = now.max(self.sent_at + Duration::from_micros(1));
        self.owes_reply = false;
        self.asked_at = if asks { now } else { self.asked_at };
        let held_us = |at: Time| u32::try_from((now - at).as_micros()).unwrap_or(u32::MAX);
        Pulse {
            stamp: Stamp { session: voice.session, at: self.sent_at },
            echo: self.received.map(|(stamp, at)| (stamp, held_us(at))),
            wants_reply: asks,
            keep: self.is_wanted(now),
            card_version: voice.card_version,
            enclosure: self.enclosure(voice),
            // A pulse may answer a session that isn't believed yet, whose card this node lacks.
            has: match self.received {
                Some((stamp, _)) if Some(stamp.session) == self.session => self.got,
                _ => Versions::default(),
            },
            owner_silence_ms: voice.owner_silence_ms,
            owner_trip_us: voice.owner_trip.map(|trip| trip.as_micros() as u32),
            contest: self.to_say,
        }
    }

    fn enclosure(&mut self, voice: &Voice) -> Option<Enclosure> {
        if self.has.card != voice.card_version {
            return Some(Enclosure::Card(Box::new(voice.card.clone())));
        }
        let reign = voice.card.court()?.lineage.reign();
        let lacks_chart = self.has.chart != voice.chart_version && self.card()?.follows(reign);
        let (last, members) = voice.acquaintances.introduce(self.has.introductions);
        // They take turns, so that a chart which keeps changing doesn't crowd out the rest.
        self.sent_chart = lacks_chart && (members.is_empty() || !self.sent_chart);
        match self.sent_chart {
            true => Some(Enclosure::Chart(voice.chart_version, voice.chart.clone())),
            false => (!members.is_empty()).then_some(Enclosure::Introductions(last, members)),
        }
    }
}
