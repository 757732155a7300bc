//! Keeps the latest hardware figures, and logs once when one crosses its threshold or recovers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::config::Thresholds;
use crate::model::hardware::{Hardware, IDLE_BELOW, Idleness};

/// The log target of the threshold messages, which some commands silence.
pub const THRESHOLD_LOG: &str = "swarmscope::threshold";
/// CPU time comes in hundredths of a second, so a shorter span would be mostly noise.
const SHORTEST_SPAN: Duration = Duration::from_millis(900);
/// Use must fall this fraction below the threshold to recover, so that flapping does not fill the log.
const RECOVERY_MARGIN: f64 = 0.02;

/// Watches the readings of this machine for the page and the log.
pub struct Monitor {
    thresholds: Thresholds,
    latest: Arc<Mutex<Hardware>>,
    observed_at: Option<Instant>,
    /// The warning for each thing that is over its threshold.
    exceeded: BTreeMap<String, String>,
}

impl Monitor {
    pub fn new(thresholds: Thresholds) -> Self {
        Self { thresholds, latest: Arc::default(), observed_at: None, exceeded: BTreeMap::new() }
    }

    pub fn latest(&self) -> Arc<Mutex<Hardware>> {
        self.latest.clone()
    }

    pub fn observe(&mut self, hardware: &Hardware) {
        if self.observed_at.is_some_and(|time| time.elapsed() < SHORTEST_SPAN) {
            return;
        }
        let (mut now, before) = (hardware.clone(), self.latest.lock().cpu_seconds);
        if self.observed_at.replace(Instant::now()).is_some() {
            let ratio =
                share(Some(now.cpu_seconds.0 - before.0), Some(now.cpu_seconds.1 - before.1));
            now.cpu_ratio = ratio.map(|ratio| ratio.clamp(0.0, 1.0));
        }
        let Thresholds { cpu, memory, gpu_memory } = self.thresholds;
        self.check("CPU use", now.cpu_ratio, cpu);
        self.check("memory use", share(now.memory_used_bytes, now.memory_total_bytes), memory);
        self.check(
            "this cgroup's memory use",
            share(now.cgroup.memory_used_bytes, now.cgroup.memory_limit_bytes),
            memory,
        );
        for gpu in &now.gpus {
            let [used, total] = [gpu.memory_used_bytes, gpu.memory_total_bytes]
                .map(|bytes| bytes.map(|bytes| bytes as f64));
            self.check(&format!("GPU {} memory use", gpu.index), share(used, total), gpu_memory);
        }
        let mut latest = self.latest.lock();
        for gpu in &mut now.gpus {
            let before = latest
                .gpus
                .iter()
                .find(|own| own.uuid == gpu.uuid && own.utilization_ratio.is_some());
            let begins =
                Idleness { since: Instant::now(), seconds: 0, was_seen_busy: before.is_some() };
            let spell = before.and_then(|own| own.idle).unwrap_or(begins);
            let is_idle = gpu.utilization_ratio.is_some_and(|ratio| ratio < IDLE_BELOW);
            gpu.idle =
                is_idle.then(|| Idleness { seconds: spell.since.elapsed().as_secs(), ..spell });
        }
        now.warnings = self.exceeded.values().cloned().collect();
        *latest = now;
    }

    /// Logs when `ratio` crosses the threshold or recovers. Without a reading, the state stays as it is.
    fn check(&mut self, what: &str, ratio: Option<f64>, threshold: f64) {
        let Some(ratio) = ratio else { return };
        let (percent, limit) = (ratio * 100.0, (threshold * 1e4).round() / 100.0);
        if ratio > threshold && !self.exceeded.contains_key(what) {
            tracing::warn!(target: THRESHOLD_LOG, "{what} is {percent:.0}%, above the threshold of {limit}%");
            self.exceeded.insert(what.to_owned(), format!("{what} is above {limit}%"));
        } else if ratio <= threshold * (1.0 - RECOVERY_MARGIN)
            && self.exceeded.remove(what).is_some()
        {
            tracing::info!(target: THRESHOLD_LOG, "{what} is back to {percent:.0}%");
        }
    }
}

fn share(part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    Some(part? / whole.filter(|&whole| whole > 0.0)?)
}
