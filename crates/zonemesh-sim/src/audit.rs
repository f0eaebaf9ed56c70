//! Looks for flaws in a game's rules, by playing it with bots and running each tick again.

use crate::{Bot, Rig};
use zonemesh_core::world::{Fault, Finding, Profile, Random};

/// What an audit has found.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .findings.iter().map(ToString::to_string).chain(.faults.iter().map(ToString::to_string)).collect::<Vec<_>>().join("\n"))]
pub struct Flaws {
    /// Ticks that aren't deterministic, and fields whose changes keep rounding away.
    pub findings: Vec<Finding>,
    /// The first hooks that panicked.
    pub faults: Vec<Fault>,
}

impl std::fmt::Debug for Flaws {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// Lets `players` bots play for `ticks` ticks, and reports what is wrong with the rules.
///
/// A game that isn't deterministic still plays and survives takeovers, but its players' machines
/// predict it badly.
pub fn audit<G: Bot>(setup: G::Setup, players: usize, ticks: u32) -> Result<(), Flaws> {
    let mut rig = Rig::<G>::new(1, setup)
        .map_err(|fault| Flaws { findings: Vec::new(), faults: vec![fault] })?;
    rig.owner.audit();
    let (mut random, mut faults) = (Random::new(1), Vec::new());
    let players: Vec<_> = (0..players).map(|_| rig.join(Profile::default())).collect();
    for _ in 0..ticks {
        rig.step();
        for &player in &players {
            let view = rig.view(player);
            rig.intent(player)
                .into_iter()
                .for_each(|intent| crate::act(&view, &mut random, intent));
        }
        faults.extend(rig.take_faults().into_iter().take(8 - faults.len()));
    }
    let flaws = Flaws { findings: rig.owner.findings().to_vec(), faults };
    if flaws.findings.is_empty() && flaws.faults.is_empty() { Ok(()) } else { Err(flaws) }
}
