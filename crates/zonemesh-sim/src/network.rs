//! The links between simulated machines: loss, delay, cuts and connections.

use std::collections::BTreeMap;
use std::time::Duration;
use zonemesh_core::Time;
use zonemesh_core::stream::TRANSPORT_OVERHEAD;
use zonemesh_core::world::Random;

/// As with QUIC, a dial keeps trying for a while.
const DIAL_LIFE: Duration = Duration::from_millis(1500);

/// What every link does to each datagram.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditions {
    /// The share that is lost.
    pub loss: f32,
    /// Losses come in runs of about this many. At 1 or less, each is on its own.
    pub burst: f32,
    /// The share that arrives twice.
    pub duplication: f32,
    /// The share that is held back for up to a quarter of a second, and overtaken.
    pub reordering: f32,
    /// The least time that one takes.
    pub delay: Duration,
    /// Each takes up to this much longer.
    pub jitter: Duration,
    /// The link's speed, counting the transport's own headers. Up to two seconds' worth may wait.
    pub bits_per_s: Option<u32>,
}

/// A good local network.
impl Default for Conditions {
    fn default() -> Self {
        let (delay, jitter) = (Duration::from_micros(500), Duration::from_micros(500));
        Self {
            loss: 0.0,
            burst: 1.0,
            bits_per_s: None,
            duplication: 0.0,
            reordering: 0.0,
            delay,
            jitter,
        }
    }
}

/// What one direction of a link remembers from datagram to datagram.
#[derive(Clone, Copy, Default)]
pub(crate) struct Channel {
    lost_last: bool,
    busy_until: Time,
}

impl Channel {
    const MAX_QUEUE: Duration = Duration::from_secs(2);

    /// How long each copy of a datagram takes; there may be none, one or two.
    pub fn carry(
        &mut self,
        now: Time,
        link: &Conditions,
        bytes: usize,
        random: &mut Random,
    ) -> [Option<Duration>; 2] {
        let mut queued = Duration::ZERO;
        if let Some(rate) = link.bits_per_s {
            if self.busy_until - now > Self::MAX_QUEUE {
                return [None; 2];
            }
            self.busy_until = self.busy_until.max(now)
                + Duration::from_secs(8 * (bytes + TRANSPORT_OVERHEAD) as u64) / rate;
            queued = self.busy_until - now;
        }
        self.lost_last = random.chance(match self.lost_last {
            _ if link.burst <= 1.0 => link.loss,
            true => 1.0 - 1.0 / link.burst,
            false => link.loss / (1.0 - link.loss) / link.burst,
        });
        [!self.lost_last, !self.lost_last && random.chance(link.duplication)].map(|arrives| {
            arrives.then(|| {
                let held = if random.chance(link.reordering) { random.below(250_000) } else { 0 };
                let jitter = random.below(link.jitter.as_micros() as u32);
                queued + link.delay + Duration::from_micros(u64::from(held) + u64::from(jitter))
            })
        })
    }
}

/// One direction between two machines.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    cut: bool,
    /// None if a mesh has no route.
    hops: Option<u32>,
    channel: Channel,
    connected: bool,
    dialled_at: Time,
    /// When something first crossed, in either direction, since both have been open.
    pub working_since: Time,
}

impl Link {
    /// How many hops it takes, if anything gets through.
    pub fn way(&self) -> Option<u32> {
        self.hops.filter(|_| !self.cut)
    }
}

const UNUSED: Link = Link {
    cut: false,
    hops: Some(1),
    channel: Channel { lost_last: false, busy_until: Time::START },
    connected: false,
    dialled_at: Time::LONG_AGO,
    working_since: Time::NEVER,
};

/// Each machine's links, by where they lead. Only those that have been used take room.
#[derive(Default)]
pub(crate) struct Links(Vec<BTreeMap<usize, Link>>);

impl Links {
    pub fn add_machine(&mut self) {
        self.0.push(BTreeMap::new());
    }

    pub fn get(&self, from: usize, to: usize) -> &Link {
        self.0[from].get(&to).unwrap_or(&UNUSED)
    }

    fn edit(&mut self, from: usize, to: usize) -> &mut Link {
        self.0[from].entry(to).or_insert(UNUSED)
    }

    pub fn channel(&mut self, from: usize, to: usize) -> &mut Channel {
        &mut self.edit(from, to).channel
    }

    fn both(&mut self, a: usize, b: usize, change: impl Fn(&mut Link)) {
        change(self.edit(a, b));
        change(self.edit(b, a));
    }

    fn is_open(&self, a: usize, b: usize) -> bool {
        self.get(a, b).way().is_some() && self.get(b, a).way().is_some()
    }

    pub fn heal(&mut self) {
        self.0.iter_mut().flat_map(BTreeMap::values_mut).for_each(|link| link.cut = false);
    }

    pub fn set_cut(&mut self, from: usize, to: usize, cut: bool) {
        self.edit(from, to).cut = cut;
        self.note_change(from, to);
    }

    pub fn set_hops(&mut self, from: usize, to: usize, hops: Option<u32>) {
        self.edit(from, to).hops = hops;
        self.note_change(from, to);
    }

    fn note_change(&mut self, from: usize, to: usize) {
        if !self.is_open(from, to) {
            self.both(from, to, |link| link.working_since = Time::NEVER);
        }
    }

    /// A machine has stopped, for a while or for good.
    pub fn interrupt(&mut self, machine: usize, crashed: bool) {
        for other in self.0[machine].keys().copied().collect::<Vec<_>>() {
            self.both(machine, other, |link| {
                link.working_since = Time::NEVER;
                link.connected &= !crashed;
            });
        }
    }

    pub fn dial(&mut self, now: Time, from: usize, to: usize) {
        self.edit(from, to).dialled_at = now;
    }

    pub fn hang_up(&mut self, a: usize, b: usize) {
        self.edit(a, b).dialled_at = Time::LONG_AGO;
        self.both(a, b, |link| link.connected = false);
    }

    /// Whether there is a connection to send on. A dial makes one if both directions are open.
    pub fn connect(&mut self, now: Time, from: usize, to: usize) -> bool {
        if now - self.get(from, to).dialled_at < DIAL_LIFE && self.is_open(from, to) {
            self.both(from, to, |link| link.connected = true);
        }
        self.get(from, to).connected
    }

    pub fn note_crossing(&mut self, now: Time, from: usize, to: usize) {
        if self.get(from, to).working_since == Time::NEVER && self.is_open(from, to) {
            self.both(from, to, |link| link.working_since = now);
        }
    }
}
