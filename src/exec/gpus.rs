//! Measures the command's GPUs while it runs. The figures cover the whole GPU, not just the command.

use std::fmt;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender, SyncSender};
use std::thread::JoinHandle;
use std::time::Instant;

use serde::Serialize;

use super::watcher::WatcherMessage;
use crate::gather::Gatherer;
use crate::model::hardware::GpuFigures;
use crate::source::gpu::MIN_INTERVAL;
use crate::text::in_binary_units;

/// One GPU's figures in the report.
#[derive(Default, Serialize)]
pub struct GpuUse {
    index: u32,
    uuid: String,
    utilization_ratio: Option<f64>,
    peak_memory_bytes: Option<u64>,
    energy_joules: Option<f64>,
    #[serde(skip)]
    samples: u32,
    #[serde(skip)]
    energy_counter: Option<f64>,
}

impl GpuUse {
    /// Adds a reading. `share` is set for the last one, which is taken after the command has ended: it is the
    /// fraction of that interval in which the command still ran.
    fn add(&mut self, gpu: &GpuFigures, share: Option<f64>) {
        if let Some(ratio) = gpu.utilization_ratio
            && (share.is_none() || self.samples == 0)
        {
            self.samples += 1;
            let mean = self.utilization_ratio.get_or_insert(0.0);
            *mean += (ratio - *mean) / f64::from(self.samples);
        }
        self.peak_memory_bytes = self.peak_memory_bytes.max(gpu.memory_used_bytes);
        if let Some(joules) = gpu.energy_since(&mut self.energy_counter) {
            *self.energy_joules.get_or_insert(0.0) += joules * share.unwrap_or(1.0);
        }
    }
}

impl fmt::Display for GpuUse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "GPU {}", self.index)?;
        self.utilization_ratio
            .iter()
            .try_for_each(|ratio| write!(out, ", {:.0}% busy", ratio * 100.0))?;
        self.peak_memory_bytes
            .iter()
            .try_for_each(|&bytes| write!(out, ", peak {}", in_binary_units(bytes as f64)))?;
        self.energy_joules.iter().try_for_each(|joules| write!(out, ", {joules:.0} J"))
    }
}

/// Reads the GPUs on a thread of its own while the command runs.
pub struct GpuMeter(Option<(Sender<()>, JoinHandle<Vec<GpuUse>>)>);

impl GpuMeter {
    /// `gpus` is a reading that has just been taken. Each later one also goes to `watcher`.
    pub fn start(
        gpus: Vec<GpuFigures>,
        mut gatherer: Gatherer,
        watcher: Option<SyncSender<WatcherMessage>>,
    ) -> io::Result<Self> {
        if gpus.is_empty() && watcher.is_none() {
            return Ok(Self(None));
        }
        let baseline = |gpu: GpuFigures| GpuUse {
            index: gpu.index,
            uuid: gpu.uuid,
            energy_counter: gpu.energy_joules,
            ..GpuUse::default()
        };
        let mut uses: Vec<_> = gpus.into_iter().map(baseline).collect();
        let (stop, stopped) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            loop {
                let since = Instant::now();
                let is_last = stopped.recv_timeout(MIN_INTERVAL) != Err(RecvTimeoutError::Timeout);
                if is_last && uses.is_empty() {
                    return uses;
                }
                let share = is_last
                    .then(|| (since.elapsed().as_secs_f64() / MIN_INTERVAL.as_secs_f64()).min(1.0));
                std::thread::sleep(MIN_INTERVAL.saturating_sub(since.elapsed()));
                let reading = gatherer.read_hardware();
                for gpu in &reading.hardware.gpus {
                    uses.iter_mut()
                        .filter(|own| own.uuid == gpu.uuid)
                        .for_each(|own| own.add(gpu, share));
                }
                // If the watcher's queue is full, drop the reading and do not block.
                watcher
                    .as_ref()
                    .map(|watcher| watcher.try_send(WatcherMessage::Reading(reading.into())).ok());
                if is_last {
                    return uses;
                }
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }

    pub fn finish(self) -> Vec<GpuUse> {
        let Some((stop, thread)) = self.0 else { return Vec::new() };
        drop(stop);
        thread.join().unwrap_or_default()
    }
}
