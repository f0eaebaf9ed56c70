//! Reads frames into views and events. `owner/frames.rs` writes them.

use crate::Replicated;
use crate::codec::{BitReader, Decoded, Format, Lens, Malformed};
use crate::stream::{Departure, Sight, Stage, View};
use crate::world::{EntityId, Game, Geometry, Retinue, SetupKey};
use crate::zone::wire::{Head, Welcome};
use crate::zone::{Lineage, Mark, Reign};
use std::collections::VecDeque;
use std::sync::Arc;

/// The setups that a player keeps when it changes owner, and the most that it holds at all.
const KEPT_SETUPS: usize = 16;
const MAX_SETUPS: usize = 256;
/// A driver that takes no views loses the oldest.
const MAX_FRESH_VIEWS: usize = 64;
/// On a slow link, an entity that can't be accounted for stays in view at least this many seconds.
const PATIENCE_S: u32 = 3;

/// The stream of one owner, as the last frame left it.
struct Reception<G: Game> {
    head: Head,
    welcome: Welcome,
    stage: Arc<Stage<G>>,
    sight: Sight<G::Entity>,
    retinue: Retinue,
}

/// All that a player has been told.
pub(super) struct Frames<G: Game> {
    reception: Option<Reception<G>>,
    pub view: Arc<View<G>>,
    /// The reign that the view is from, and the newest confirmed tick.
    pub marks: Option<(Reign, Mark)>,
    pub last_event: u64,
    /// The next owner runs another zone of the same world, so its history is no sign of a reset.
    pub is_crossing: bool,
    /// Most recently used last.
    setups: Vec<Arc<Stage<G>>>,

    pub fresh_views: VecDeque<Arc<View<G>>>,
    pub gone: Vec<(EntityId, Departure)>,
    pub events: Vec<G::Event>,
    pub fresh_setups: Vec<(SetupKey, Vec<u8>)>,
}

impl<G: Game> Default for Frames<G> {
    fn default() -> Self {
        let (reception, view, marks, last_event, setups, fresh_views, gone, events, fresh_setups) =
            Default::default();
        Self {
            reception,
            view,
            marks,
            last_event,
            is_crossing: false,
            setups,
            fresh_views,
            gone,
            events,
            fresh_setups,
        }
    }
}

impl<G: Game> Frames<G> {
    pub fn head(&self) -> Option<&Head> {
        self.reception.as_ref().map(|reception| &reception.head)
    }

    pub fn end_feed(&mut self) {
        self.reception = None;
    }

    /// The setups that a new feed needn't send.
    pub fn known_setups(&mut self) -> Vec<SetupKey> {
        self.setups.drain(..self.setups.len().saturating_sub(KEPT_SETUPS));
        self.setups.iter().map(|stage| stage.key).collect()
    }

    pub fn learn_setup(&mut self, bytes: &[u8]) -> Decoded<SetupKey> {
        let setup = G::Setup::read(Format::Exact, Lens::PUBLIC, &mut BitReader::new(bytes))?;
        let key = SetupKey::of::<G>(bytes);
        self.setups.retain(|stage| stage.key != key);
        self.setups.push(Stage::new(key, setup));
        Ok(key)
    }

    fn welcome(&mut self, bits: &mut BitReader) -> Decoded<Reception<G>> {
        let (mut welcome, head): (Welcome, Head) = bits.value()?;
        if let Some(bytes) = welcome.setup.take() {
            let key = self.learn_setup(&bytes)?;
            self.fresh_setups.push((key, bytes));
        }
        // With too many, joining again is the way to tell the owner that some are forgotten.
        let place = self.setups.iter().position(|stage| stage.key == welcome.key);
        let stage =
            self.setups.remove(place.filter(|_| self.setups.len() <= MAX_SETUPS).ok_or(Malformed)?);
        self.setups.push(stage.clone());
        let sight = Sight::new(Geometry::new(welcome.view_radius_m).ok_or(Malformed)?);
        Ok(Reception { head, welcome, stage, sight, retinue: Retinue::default() })
    }

    /// After an error, the feed must be started again. The view stays as it was.
    pub fn read(&mut self, lineage: &Lineage, bits: &mut BitReader) -> Decoded<Head> {
        let mut reception = match (bits.flag()?, self.reception.take()) {
            (true, _) => self.welcome(bits)?,
            (false, None) => return Err(Malformed),
            (false, Some(mut reception)) => {
                reception.head = reception.head.expected();
                bits.change(&mut reception.head)?;
                reception
            }
        };
        let Reception { head, welcome, stage, sight, retinue } = &mut reception;
        sight.read(head.tick, bits)?;
        let (mut births, mut events) = (Vec::new(), Vec::new());
        if bits.flag()? {
            bits.change(retinue)?;
            births = bits.value()?;
            let mut number = 0_u64;
            while bits.flag()? {
                number = number.saturating_add(bits.value()?);
                events.push((number, bits.value()?));
            }
        }
        let complete = bits.flag()?;
        if complete || bits.flag()? {
            sight.tracks_current_at = head.tick;
        }

        let is_reset = self.marks.is_some_and(|(_, mark)| !lineage.includes(mark));
        let mark = self
            .marks
            .map(|(_, mark)| mark)
            .filter(|mark| !is_reset && mark.tick >= head.confirmed());
        let mark = mark.unwrap_or_else(|| lineage.mark(head.confirmed()));
        self.marks = Some((lineage.reign(), mark));
        if is_reset {
            (self.view, self.last_event) =
                (Arc::new(View { resets: self.view.resets + 1, ..View::default() }), 0);
        }
        events.retain(|&(number, _)| number > self.last_event);
        self.last_event = events.last().map_or(self.last_event, |&(number, _)| number);
        self.events.extend(events.into_iter().map(|(_, event)| event));

        let patience = if self.view.space == welcome.space { PATIENCE_S * G::TICK_HZ } else { 0 };
        let on_gone = |id, why| self.gone.push((id, why));
        self.view = Arc::new(View {
            sighted: sight.survey(
                (head.tick, head.eye, complete),
                (&self.view.sighted, patience),
                on_gone,
            ),
            tick: head.tick.0,
            confirmed: mark.tick.0.max(self.view.confirmed.min(head.tick.0)),
            epoch: lineage.reign().epoch.0,
            resets: self.view.resets,
            me: Some(head.me),
            eye: Some(head.eye),
            space: welcome.space,
            complete,
            stage: Some(stage.clone()),
            seed: welcome.seed,
            last_input: head.last_input,
            retinue: retinue.clone(),
            births,
        });
        self.fresh_views.drain(..self.fresh_views.len().saturating_sub(MAX_FRESH_VIEWS));
        self.fresh_views.push_back(self.view.clone());
        Ok(self.reception.insert(reception).head)
    }
}
