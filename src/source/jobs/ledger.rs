//! Each job's use of one GPU: energy, time held, and idle time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::holders::Holders;
use crate::model::hardware::{GpuFigures, IDLE_BELOW};

/// A longer gap between scrapes never counts as idle, because utilisation describes only about a second.
const MAX_SAMPLED: Duration = Duration::from_secs(300);

/// One job's totals on one GPU. They stay until the job ends.
#[derive(Default)]
pub struct GpuTotals {
    pub energy_joules: f64,
    pub held_seconds: f64,
    pub idle_seconds: f64,
    pub has_had_process: bool,
    holds: bool,
}

/// The accounts of one GPU, by the name of the job's folder.
#[derive(Default)]
pub struct Ledger {
    pub accounts: BTreeMap<String, GpuTotals>,
    energy_counter: Option<f64>,
    read_at: Option<Instant>,
}

impl Ledger {
    /// The time since the last reading goes to the jobs that held the GPU both then and now.
    pub fn enter(&mut self, gpu: &GpuFigures, holders: &Holders, now: Instant) {
        let elapsed = self.read_at.replace(now).map_or(Duration::ZERO, |before| now - before);
        let joules = gpu.energy_since(&mut self.energy_counter).unwrap_or(0.0);
        let is_idle =
            elapsed <= MAX_SAMPLED && gpu.utilization_ratio.is_some_and(|ratio| ratio < IDLE_BELOW);

        let mut stayed = Vec::new();
        for (job, account) in &mut self.accounts {
            let holder = holders.jobs.get(job.as_str());
            let held = std::mem::replace(&mut account.holds, holder.is_some());
            if let Some(holder) = holder
                && held
            {
                stayed.push((account, holder.weight));
            }
        }
        let count = stayed.len() as f64;
        let weights = holders.others + stayed.iter().map(|(_, weight)| weight).sum::<f64>();
        let seconds = elapsed.as_secs_f64() / count;
        for (account, weight) in stayed {
            account.energy_joules +=
                joules * if weights > 0.0 { weight / weights } else { 1.0 / count };
            account.held_seconds += seconds;
            account.idle_seconds += if is_idle { seconds } else { 0.0 };
        }
        for (&job, holder) in &holders.jobs {
            let account = self.accounts.entry(job.to_owned()).or_default();
            account.holds = true;
            account.has_had_process |= holder.has_process;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::jobs::holders::Holder;

    /// Seconds, joules, utilisation, and each job's weight.
    type Reading<'a> = (u64, f64, Option<f64>, &'a [(&'a str, f64)]);

    fn totals(readings: &[Reading]) -> Vec<[f64; 3]> {
        let (mut ledger, start) = (Ledger::default(), Instant::now());
        for &(seconds, joules, utilization_ratio, weights) in readings {
            let gpu = GpuFigures {
                energy_joules: Some(joules),
                utilization_ratio,
                ..GpuFigures::default()
            };
            let jobs =
                weights.iter().map(|&(job, weight)| (job, Holder { weight, ..Holder::default() }));
            let holders = Holders { jobs: jobs.collect(), others: 0.0 };
            ledger.enter(&gpu, &holders, start + Duration::from_secs(seconds));
        }
        let accounts = ledger.accounts.values();
        accounts.map(|it| [it.energy_joules, it.held_seconds, it.idle_seconds]).collect()
    }

    #[test]
    fn shares_add_up_to_the_gpus_while_jobs_come_and_go() {
        let (a, both, b) = (&[("a", 1.0)], &[("a", 1.0), ("b", 3.0)], &[("b", 3.0)]);
        let (busy, idle) = (Some(0.9), Some(0.01));
        let found = totals(&[
            (0, 5000.0, busy, a),
            (10, 5100.0, busy, both),
            (20, 5500.0, idle, both),
            (30, 5600.0, busy, b),
        ]);
        assert_eq!(found, [[200.0, 15.0, 5.0], [400.0, 15.0, 5.0]]);
    }

    #[test]
    fn a_reloaded_driver_an_unknown_load_and_a_long_gap_add_nothing_false() {
        let a = &[("a", 1.0)];
        let found = totals(&[(0, 900.0, None, a), (10, 5.0, None, a), (3610, 25.0, Some(0.0), a)]);
        assert_eq!(found, [[20.0, 3610.0, 0.0]]);
    }
}
