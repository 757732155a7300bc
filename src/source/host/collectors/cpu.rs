//! CPU time from `/proc/stat`, whose counters sometimes step backwards.

use std::collections::BTreeMap;

use crate::metrics::{Family, Samples, families};
use crate::model::hardware::Hardware;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{Reader, SharedFile};
use crate::source::host::words::lines;

families! {
    CPU: Counter "node_cpu_seconds_total" [cpu, mode] "CPU time by mode.";
    CPU_GUEST: Counter "node_cpu_guest_seconds_total" [cpu, mode] "CPU time spent running guests.";
}

/// USER_HZ, which is 100 on every architecture that Rust supports.
pub const TICKS_PER_SECOND: u64 = 100;
/// A fall in idle time this large is a real reset, as after a CPU was plugged in again.
const RESET_TICKS: u64 = 3 * TICKS_PER_SECOND;
const IDLE: usize = 3;
const IOWAIT: usize = 4;
/// The columns from here on are already counted in the earlier ones.
const GUEST: usize = 8;

static COLUMNS: [(&Family, &str); 10] = [
    (&CPU, "user"),
    (&CPU, "nice"),
    (&CPU, "system"),
    (&CPU, "idle"),
    (&CPU, "iowait"),
    (&CPU, "irq"),
    (&CPU, "softirq"),
    (&CPU, "steal"),
    (&CPU_GUEST, "user"),
    (&CPU_GUEST, "nice"),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    Box::new(Cpu { stat: setup.shared_proc_file("stat"), times: CpuTimes::default() })
}

struct Cpu {
    stat: SharedFile,
    times: CpuTimes,
}

impl Collector for Cpu {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        self.stat.parse(reader, |text| self.times.parse(text, out))
    }

    fn fill(&self, hardware: &mut Hardware) {
        let Totals { cpus, idle_ticks, all_ticks } = self.times.totals;
        hardware.cpus = cpus;
        let seconds = |ticks| ticks / TICKS_PER_SECOND as f64;
        hardware.cpu_seconds = (seconds(all_ticks - idle_ticks), seconds(all_ticks));
    }
}

/// The online CPUs of one reading, summed.
#[derive(Clone, Copy, Default)]
struct Totals {
    cpus: usize,
    idle_ticks: f64,
    all_ticks: f64,
}

/// Parses the CPU lines, and remembers enough to keep their counters from falling.
#[derive(Default)]
pub struct CpuTimes {
    /// The highest ticks seen so far, by CPU number. Positions would not do: offline CPUs have no line.
    highest: BTreeMap<u16, [u64; 10]>,
    totals: Totals,
}

impl CpuTimes {
    pub fn parse(&mut self, text: &str, out: &mut Samples) {
        self.totals = Totals::default();
        for line in lines(text) {
            let mut words = line.split_ascii_whitespace();
            if let Some(cpu) = words.next().and_then(|key| key.strip_prefix("cpu")) {
                self.parse_cpu(cpu, words, out);
            }
        }
    }

    fn parse_cpu<'a>(
        &mut self,
        cpu: &str,
        words: impl Iterator<Item = &'a str>,
        out: &mut Samples,
    ) {
        let Ok(number) = cpu.parse() else { return };
        let (mut ticks, mut columns) = ([0; 10], 0);
        for (slot, value) in ticks.iter_mut().zip(words.map_while(|word| word.parse().ok())) {
            *slot = value;
            columns += 1;
        }
        if columns <= IDLE {
            return;
        }
        let held = self.highest.entry(number).or_default();
        if held[IDLE].saturating_sub(ticks[IDLE]) >= RESET_TICKS {
            *held = ticks;
        }
        for (column, (family, mode)) in COLUMNS.iter().enumerate().take(columns) {
            held[column] = held[column].max(ticks[column]);
            out.push(family, &[cpu, mode], held[column] as f64 / TICKS_PER_SECOND as f64);
        }
        self.totals.cpus += 1;
        self.totals.idle_ticks += held[IDLE] as f64 + held[IOWAIT] as f64;
        self.totals.all_ticks += held[..GUEST].iter().map(|&ticks| ticks as f64).sum::<f64>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::host::collector::read_tree;

    #[test]
    fn the_figures_count_waiting_as_idle_and_guests_once() {
        let stat = "cpu 9 9 9 9\ncpu0 100 0 100 300 100 0 0 0 50 0\ncpu2 100 0 0 100\n";
        let (_, hardware) = read_tree(open, &[("stat", stat)]);
        assert_eq!((hardware.cpus, hardware.cpu_seconds), (2, (3.0, 8.0)));
    }
}
