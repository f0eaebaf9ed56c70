//! Scores candidates, in the one byte that a beacon has for their gain.

use super::super::{ShortId, Surroundings};
use super::saturate;
use std::cmp::Reverse;

/// Scores count a newly covered player as this much weight.
const WEIGHT_PER_PLAYER: u32 = 20;

/// Whom an uncovered player votes for: the most gain and weight, then the lowest id.
pub(super) fn choose(around: &Surroundings, own_gain: u8) -> Option<ShortId> {
    let me = (!around.neighbours.is_empty()).then_some((around.me, around.weight, own_gain));
    let others =
        around.neighbours.iter().map(|heard| (heard.id, heard.report.weight, heard.report.gain()));
    let score = |weight, gain| unpack_gain(gain) * WEIGHT_PER_PLAYER / 4 + u32::from(weight);
    let candidates = others.chain(me).filter(|&(_, weight, _)| weight > 0);
    candidates.max_by_key(|&(id, weight, gain)| (score(weight, gain), Reverse(id))).map(|it| it.0)
}

/// A gain is in quarters of a player, and above this in steps of eight players.
const FINE_GAIN: usize = 192;
const COARSE_STEP: usize = 32;

/// Of two candidates that cover as many, the one with more neighbours is likelier to last.
pub(super) fn pack_gain(players: usize, degree: usize) -> u8 {
    let quarters = 4 * players + (degree / 4).min(3);
    saturate(quarters.min(FINE_GAIN) + quarters.saturating_sub(FINE_GAIN) / COARSE_STEP)
}

fn unpack_gain(gain: u8) -> u32 {
    let gain = usize::from(gain);
    (gain.min(FINE_GAIN) + gain.saturating_sub(FINE_GAIN) * COARSE_STEP) as u32
}
