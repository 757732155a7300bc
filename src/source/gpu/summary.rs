//! All of a node's GPUs in a few series. The rules compare nodes by these, because reading each
//! GPU's own series takes Prometheus seconds on a large cluster.

use std::collections::{BTreeMap, HashMap};

use super::card::CardReading;
use super::families as f;
use crate::clock::unix_now;
use crate::metrics::Samples;

/// A counter's value at the previous reading.
#[derive(Default)]
struct Previous(Option<f64>);

impl Previous {
    /// The increase since the last value. It is 0 for the first value and after a counter reset.
    fn rise(&mut self, now: Option<f64>) -> Option<f64> {
        let now = now?;
        Some(self.0.replace(now).map_or(0.0, |before| (now - before).max(0.0)))
    }
}

#[derive(Default)]
struct GpuCounters {
    counted_joules: Previous,
    summed_joules: Previous,
    thermal_seconds: Previous,
    power_seconds: Previous,
    errors: Previous,
}

/// Totals that only rise, whichever GPUs come and go.
#[derive(Default)]
pub struct GpuSummary {
    counters: HashMap<u32, GpuCounters>,
    joules: Option<f64>,
    thermal_seconds: Option<f64>,
    power_seconds: Option<f64>,
    last_error_at: Option<f64>,
}

impl GpuSummary {
    /// Writes the summary series. `gpus` are those that answer, each with its `gpu` label number.
    pub fn export(&mut self, gpus: &[(u32, &CardReading)], out: &mut Samples) {
        self.count(gpus);
        let readings = || gpus.iter().map(|(_, gpu)| &gpu.reading);
        let is_any = |flags: &mut dyn Iterator<Item = [Option<bool>; 2]>| {
            flags.flatten().flatten().reduce(|a, b| a || b).map(f64::from)
        };
        let throttles = || readings().map(|gpu| gpu.throttled);
        let is_hot = is_any(&mut throttles().map(|by| [by.sw_thermal, by.hw_thermal]));
        let is_capped = is_any(&mut throttles().map(|by| [by.sw_power_cap, by.hw_power_brake]));
        let utilization = readings().filter_map(|gpu| gpu.utilization_ratio).reduce(f64::max);
        let processes = readings().filter_map(|gpu| Some(gpu.processes.as_ref()?.len())).max();
        for (family, labels, value) in [
            (&f::ALL_ENERGY, &[][..], self.joules),
            (&f::HIGHEST_UTILIZATION, &[], utilization),
            (&f::MAX_PROCESSES, &[], processes.map(|count| count as f64)),
            (&f::ANY_THROTTLED, &["thermal"], is_hot),
            (&f::ANY_THROTTLED, &["power"], is_capped),
            (&f::WORST_THROTTLED_TIME, &["thermal"], self.thermal_seconds),
            (&f::WORST_THROTTLED_TIME, &["power"], self.power_seconds),
            (&f::LAST_ERROR, &[], self.last_error_at),
        ] {
            if let Some(value) = value
                && !gpus.is_empty()
            {
                out.push(family, labels, value);
            }
        }
        let mut limits = BTreeMap::<&str, f64>::new();
        for (_, gpu) in gpus {
            let Some(watts) = gpu.reading.power_limit_watts else { continue };
            let lowest = limits.entry(&gpu.indexed.identity.name).or_insert(watts);
            *lowest = lowest.min(watts);
        }
        limits.iter().for_each(|(name, &watts)| out.push(&f::LOWEST_POWER_LIMIT, &[name], watts));
    }

    fn count(&mut self, gpus: &[(u32, &CardReading)]) {
        // Forgets GPUs that do not answer, because a number may come back as another GPU's.
        self.counters.retain(|known, _| gpus.iter().any(|(number, _)| number == known));
        let (mut thermal, mut power) = (None, None);
        let higher = |a: Option<f64>, b: Option<f64>| if b > a { b } else { a };
        for (number, CardReading { reading, energy, .. }) in gpus {
            let own = self.counters.entry(*number).or_default();
            add(&mut self.joules, own.counted_joules.rise(energy.counted));
            add(&mut self.joules, own.summed_joules.rise(energy.summed));
            thermal = higher(thermal, own.thermal_seconds.rise(reading.throttled_seconds.thermal));
            power = higher(power, own.power_seconds.rise(reading.throttled_seconds.power));
            let (memory, links) = (reading.ecc_errors, reading.nvlink_errors);
            let errors = [memory.corrected, reading.pcie_replays, links.replay, links.recovery];
            let errors = errors.into_iter().chain([links.crc]).flatten().reduce(|a, b| a + b);
            if own.errors.rise(errors) > Some(0.0) || memory.uncorrected > Some(0.0) {
                self.last_error_at = Some(unix_now());
            }
        }
        add(&mut self.thermal_seconds, thermal);
        add(&mut self.power_seconds, power);
    }
}

fn add(total: &mut Option<f64>, rise: Option<f64>) {
    if let Some(rise) = rise {
        *total.get_or_insert(0.0) += rise;
    }
}
