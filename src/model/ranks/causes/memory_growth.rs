//! A rank's memory grows steadily toward its limit.

use super::{Case, MIN_SPANS_FOR_A_TREND, TroubleKind};
use crate::model::finding::Finding;
use crate::model::ranks::timeline::WARM_UP_STEPS;
use crate::model::ranks::words::{likewise, numbers, who};
use crate::model::ranks::{Life, Rank, Reading};
use crate::text::in_binary_units;
use crate::units::duration;

/// Allocators and caches grow by less than this before they settle.
const MIN_BYTES: f64 = 100.0 * 1024.0 * 1024.0;
/// Growth is not reported if the limit is further away than this.
const HORIZON_SECONDS: f64 = 7.0 * 86_400.0;
/// Growth is steady if each third of the run has at least this fraction of a third of the growth.
const STEADINESS: f64 = 0.4;

/// How a rank's memory has grown, in bytes.
pub struct Growth {
    pub a_step: f64,
    pub a_second: f64,
    pub now: f64,
}

impl Growth {
    pub fn of(rank: &Rank, reading: Reading) -> Option<Self> {
        let warm = &rank.rows[rank.rows.partition_point(|row| row.steps < WARM_UP_STEPS)..];
        // Growth may have begun late, so the later half is tried too.
        [warm, &warm[warm.len() / 2..]].into_iter().find_map(|rows| {
            if 2 * rows.len() < MIN_SPANS_FOR_A_TREND {
                return None;
            }
            let (first, last) = (rows.first()?, rows.last()?);
            let (grown, steps) =
                (last[reading] - first[reading], (last.steps - first.steps) as f64);
            let at_third = |third: u64| {
                let step = first.steps + (last.steps - first.steps) / 3 * third;
                rows[rows.partition_point(|row| row.steps < step)][reading]
            };
            let marks = [first[reading], at_third(1), at_third(2), last[reading]];
            let is_steady =
                marks.windows(2).all(|pair| pair[1] - pair[0] >= STEADINESS * grown / 3.0);
            let seconds = last[Reading::Clock] - first[Reading::Clock];
            (is_steady && first[reading] > 0.0 && grown >= MIN_BYTES && seconds > 0.0).then(|| {
                Self { a_step: grown / steps, a_second: grown / seconds, now: last[reading] }
            })
        })
    }

    /// Completes the sentence "Its memory ...".
    pub fn phrase(&self) -> String {
        format!("grew by {} a step, to {}", in_binary_units(self.a_step), in_binary_units(self.now))
    }
}

pub fn find(case: &Case) -> Option<(TroubleKind, Finding)> {
    let finding = [Reading::GpuMemory, Reading::Memory].into_iter().find_map(|reading| {
        let growing = case.job.ranks.iter().filter_map(|rank| Some((rank, Growth::of(rank, reading)?)));
        let mut growing: Vec<_> = growing.collect();
        growing.sort_by(|a, b| b.1.a_second.total_cmp(&a.1.a_second));
        let (rank, growth) = growing.first()?;
        let (name, limit, seconds_left) = if matches!(reading, Reading::GpuMemory) {
            let limit = rank.status.gpu.as_ref()?.memory;
            ("GPU memory", limit, limit.map(|limit| (limit - growth.now) / growth.a_second))
        } else {
            // The ranks of one machine use up the same memory.
            let here = growing.iter().filter(|(one, _)| one.identity.hostname == rank.identity.hostname);
            let rate: f64 = here.map(|(_, own)| own.a_second).sum();
            ("memory", rank.status.memory.limit, rank.status.memory.free.map(|free| free / rate))
        };
        if seconds_left > Some(HORIZON_SECONDS) {
            return None;
        }
        let outlook = limit.zip(seconds_left).filter(|_| rank.life != Life::Vanished).map(|(limit, seconds)| {
            let verb = if rank.is_alive() { "reaches" } else { "would have reached" };
            format!(" At that rate it {verb} the limit of {} in {}.", in_binary_units(limit), duration(seconds.max(0.0)))
        });
        let ranks: Vec<_> = growing.iter().map(|(rank, _)| *rank).collect();
        let detail = format!(
            "{}: its {name} {}.{}{}",
            who(case.job, rank),
            growth.phrase(),
            outlook.unwrap_or_default(),
            likewise(numbers(&ranks))
        );
        let advice = "look for what the loop keeps of each step, such as a loss that is stored without .item()";
        Some(Finding::new("memory_growth", detail, advice).blaming(case.job, &ranks))
    })?;
    Some((TroubleKind::Warning, finding))
}
