//! `zonemesh bench`: the measurements behind `docs/performance.md`.

pub mod crowd;
pub mod failover;
pub mod fleet;
mod processes;
pub mod puppets;
pub mod replay;
pub mod scale;
pub mod serve;
pub mod trace;
mod truth;

/// The value that this share of `values` doesn't exceed.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() as f64 * share).ceil() as usize;
    sorted.get(rank.max(1) - 1).copied().unwrap_or(f64::NAN)
}

pub fn rounded(value: f64, digits: i32) -> f64 {
    (value * 10_f64.powi(digits)).round() / 10_f64.powi(digits)
}
