//! Where participants' time goes, who finishes late, and what that costs the run.
//!
//! A source describes each [`Step`]. `comparison` and `dropouts` compare its participants' turns,
//! `recording` adds the results to the run and to each `participant`, and `delays` names the
//! causes.

mod comparison;
mod delays;
mod dropouts;
mod participant;
mod recording;
mod step;

pub use delays::{Delay, DelayCause};
pub use dropouts::Dropouts;
pub use participant::{MIN_ROUNDS, RECENT_ROUNDS, Timing};
pub use recording::RunTiming;
pub use step::{ClientPhase, ClientTurn, Precision, RequestFailure, RequestOutcome, Split, Step};

pub fn median(sorted: &[f64]) -> Option<f64> {
    let upper = sorted.get(sorted.len() / 2)?;
    Some(sorted[(sorted.len() - 1) / 2].midpoint(*upper))
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Rounds to microseconds, which is all the precision that a difference of two Unix times has.
pub fn to_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests;
