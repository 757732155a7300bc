//! A receipt as text.

use std::io::{self, Write};

use super::{Receipt, ReceiptFault};
use crate::model::faults::table::KINDS;
use crate::output::{Cell, Screen, write_table};
use crate::text::{in_binary_units, printable};
use crate::units::{counted, duration, energy, figure, percent};

const MAX_LISTED: usize = 16;

impl Receipt {
    pub fn write(&self, out: &mut dyn Write, screen: Option<Screen>) -> io::Result<()> {
        writeln!(out, "{}\n", printable(&self.summary()))?;
        let rows = self.rows();
        let rows = rows.iter().map(|row| row.iter().map(|text| Cell::Text(text)).collect());
        write_table(
            out,
            [["", "asked for", "used"].map(Cell::Text).to_vec()].into_iter().chain(rows),
            screen,
        )?;
        let mut faults = Vec::from_iter(self.faults.iter().take(MAX_LISTED).map(describe));
        match self.faults.len() {
            0 => faults.push("No hardware fault was seen on its machines.".into()),
            count if count > MAX_LISTED => faults.push(format!("The JSON has all {count} faults.")),
            _ => {}
        }
        for lines in
            [&self.remarks, &faults, &self.advice].into_iter().filter(|own| !own.is_empty())
        {
            writeln!(out)?;
            lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        }
        Ok(())
    }

    fn summary(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let owner = self.user.as_ref().or(self.namespace.as_ref());
        let machines = match &self.machines[..] {
            [only] => only.hostname.clone(),
            all => counted(all.len() as u64, "machine"),
        };
        format!(
            "Job {}{name}{} {} {} on {machines}, from its first scrape to its last.",
            self.job_id,
            owner.map(|owner| format!(" of {owner}")).unwrap_or_default(),
            if self.has_ended { "ran for" } else { "has run for" },
            duration(self.seconds),
        )
    }

    fn rows(&self) -> Vec<[String; 3]> {
        let total = &self.total;
        let unlimited = || "no limit".to_owned();
        let of = |used: Option<f64>, limit: Option<f64>| {
            used.zip(limit)
                .map(|(used, limit)| format!(" ({})", percent(used / limit)))
                .unwrap_or_default()
        };
        let mut cpu =
            Vec::from_iter(total.mean_cpu_cores.map(|mean| {
                format!("{mean:.2} on average{}", of(Some(mean), total.cpu_limit_cores))
            }));
        cpu.extend(total.cpu_seconds.map(|seconds| format!("{} of CPU time", duration(seconds))));
        let peak = total.peak_memory_bytes;
        let mut memory = Vec::from_iter(peak.map(|bytes| {
            format!("{} at most{}", in_binary_units(bytes), of(peak, total.memory_limit_bytes))
        }));
        memory.extend(
            total
                .oom_kills
                .filter(|&count| count > 0.0)
                .map(|count| counted(count as u64, "OOM kill")),
        );
        let mut gpus =
            Vec::from_iter(self.gpu_hours.map(|hours| format!("{} GPU-hours", figure(hours))));
        gpus.extend(self.idle_gpu_hours.map(|idle| {
            format!(
                "{} idle{}",
                figure(idle),
                of(Some(idle), self.gpu_hours.filter(|&all| all > 0.0))
            )
        }));
        gpus.extend(self.gpu_energy_joules.map(energy));
        let mut rows = vec![
            [
                "CPUs".into(),
                total.cpu_limit_cores.map_or_else(unlimited, |cores| cores.to_string()),
                cpu.join(", "),
            ],
            [
                "Memory".into(),
                total.memory_limit_bytes.map_or_else(unlimited, in_binary_units),
                memory.join(", "),
            ],
        ];
        if !self.gpus.is_empty() {
            rows.push(["GPUs".into(), self.gpus.len().to_string(), gpus.join(", ")]);
        }
        rows
    }
}

fn describe(fault: &ReceiptFault) -> String {
    let gpu = fault.gpu.as_ref().map(|number| match fault.is_own_gpu {
        Some(false) => format!(", GPU {number}, which was not this job's"),
        _ => format!(", GPU {number}"),
    });
    let kind = KINDS.iter().find(|kind| kind.name == fault.fault);
    format!(
        "Fault {}{} on {}{}{}",
        fault.fault,
        fault.part.as_ref().map(|part| format!(" ({part})")).unwrap_or_default(),
        fault.hostname,
        gpu.unwrap_or_default(),
        kind.map_or(".".into(), |kind| format!(": {}", kind.meaning)),
    )
}
