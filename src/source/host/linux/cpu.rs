//! `/proc/stat`, whose CPU counters sometimes step backwards.

use std::collections::BTreeMap;

use super::parse::{count, lines};
use crate::metrics::{Family, Samples};
use crate::source::host::families as f;

/// USER_HZ, which is 100 on every architecture that Rust supports.
const TICKS_PER_SECOND: u64 = 100;
/// A fall in idle time this large is a real reset, as after a CPU was plugged in again.
const RESET_TICKS: u64 = 3 * TICKS_PER_SECOND;
const IDLE: usize = 3;

static COLUMNS: [(&Family, &str); 10] = [
    (&f::CPU, "user"),
    (&f::CPU, "nice"),
    (&f::CPU, "system"),
    (&f::CPU, "idle"),
    (&f::CPU, "iowait"),
    (&f::CPU, "irq"),
    (&f::CPU, "softirq"),
    (&f::CPU, "steal"),
    (&f::CPU_GUEST, "user"),
    (&f::CPU_GUEST, "nice"),
];

/// The highest ticks seen so far, by the number in the line: offline CPUs have no line.
#[derive(Default)]
pub struct CpuTimes(BTreeMap<u16, [u64; 10]>);

impl CpuTimes {
    pub fn parse_stat(&mut self, text: &str, out: &mut Samples) {
        for line in lines(text) {
            let mut words = line.split_ascii_whitespace();
            let family = match words.next() {
                Some("intr") => &f::INTERRUPTS,
                Some("ctxt") => &f::CONTEXT_SWITCHES,
                Some("btime") => &f::BOOT_TIME,
                Some("processes") => &f::FORKS,
                Some("procs_running") => &f::PROCS_RUNNING,
                Some("procs_blocked") => &f::PROCS_BLOCKED,
                key => {
                    if let Some(cpu) = key.and_then(|key| key.strip_prefix("cpu")) {
                        self.parse_cpu(cpu, words, out);
                    }
                    continue;
                }
            };
            out.push_some(family, &[], words.next().and_then(count));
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
        let held = self.0.entry(number).or_default();
        if held[IDLE].saturating_sub(ticks[IDLE]) >= RESET_TICKS {
            *held = ticks;
        }
        for (column, (family, mode)) in COLUMNS.iter().enumerate().take(columns) {
            held[column] = held[column].max(ticks[column]);
            out.push(family, &[cpu, mode], held[column] as f64 / TICKS_PER_SECOND as f64);
        }
    }
}
