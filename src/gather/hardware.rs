//! The few figures of a reading that people look at directly.

use std::sync::Arc;

use serde::Serialize;

use crate::metrics::{Family, Named, Samples, Series};
use crate::source::gpu::families as gpu;
use crate::source::host::families as host;

#[derive(Clone, Default, Serialize)]
pub struct Hardware {
    pub hostname: Option<String>,
    pub cpus: usize,
    /// Since the previous reading, so only the monitor can give it.
    pub cpu_ratio: Option<f64>,
    pub memory_used_bytes: Option<f64>,
    pub memory_total_bytes: Option<f64>,
    pub gpus: Vec<Gpu>,
    pub warnings: Vec<String>,
    /// Busy and total.
    #[serde(skip)]
    pub cpu_seconds: (f64, f64),
    #[serde(skip)]
    pub cgroup: Cgroup,
}

#[derive(Clone, Copy, Default)]
pub struct Cgroup {
    pub cpu_limit: Option<f64>,
    pub memory_limit_bytes: Option<f64>,
    pub memory_used_bytes: Option<f64>,
}

#[derive(Clone, Default, Serialize)]
pub struct Gpu {
    pub index: u32,
    pub uuid: String,
    pub name: String,
    pub up: bool,
    pub utilization_ratio: Option<f64>,
    pub memory_used_bytes: Option<u64>,
    pub memory_free_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
    pub temperature_celsius: Option<f64>,
    pub power_watts: Option<f64>,
    #[serde(skip)]
    pub energy_joules: Option<f64>,
    #[serde(skip)]
    pub mig_uuids: Vec<String>,
}

impl Hardware {
    pub fn from_readings(parts: &[Arc<Samples>]) -> Self {
        let mut names: Vec<_> = parts.iter().flat_map(|part| part.names()).collect();
        let place = |named: &Named| std::ptr::from_ref(named.family);
        names.sort_unstable_by_key(place);
        let series = |family: &'static Family| {
            let from = names.partition_point(|named| place(named) < family);
            let own = names[from..].iter().take_while(move |named| place(named) == family);
            own.flat_map(|named| named.series())
        };
        let first = |family| series(family).next().map(|one| one.value);
        let memory = |name| {
            names.iter().find(|named| named.name == name)?.series().next().map(|one| one.value)
        };

        let mut hardware = Self {
            hostname: series(&host::UNAME).next().map(|one| one.label("nodename").to_owned()),
            memory_total_bytes: memory("node_memory_MemTotal_bytes"),
            cgroup: Cgroup {
                cpu_limit: first(&host::CGROUP_CPU_LIMIT),
                memory_limit_bytes: first(&host::CGROUP_MEMORY_LIMIT),
                memory_used_bytes: first(&host::CGROUP_MEMORY_WORKING_SET),
            },
            ..Self::default()
        };
        let available = memory("node_memory_MemAvailable_bytes");
        hardware.memory_used_bytes =
            hardware.memory_total_bytes.zip(available).map(|(total, available)| total - available);
        for one in series(&host::CPU) {
            let mode = one.label("mode");
            hardware.cpus += usize::from(mode == "idle");
            hardware.cpu_seconds.0 +=
                if matches!(mode, "idle" | "iowait") { 0.0 } else { one.value };
            hardware.cpu_seconds.1 += one.value;
        }
        for up in series(&gpu::UP) {
            let is_own = |one: &Series| one.labels().take(2).eq(up.labels());
            let value = |family| series(family).find(is_own).map(|one| one.value);
            let bytes = |family| value(family).map(|bytes| bytes as u64);
            hardware.gpus.push(Gpu {
                index: up.label("gpu").parse().unwrap_or_default(),
                uuid: up.label("uuid").to_owned(),
                name: series(&gpu::INFO)
                    .find(is_own)
                    .map_or("", |info| info.label("name"))
                    .to_owned(),
                up: up.value == 1.0,
                utilization_ratio: value(&gpu::UTILIZATION),
                memory_used_bytes: bytes(&gpu::MEMORY_USED),
                memory_free_bytes: bytes(&gpu::MEMORY_FREE),
                memory_total_bytes: bytes(&gpu::MEMORY_TOTAL),
                temperature_celsius: value(&gpu::TEMPERATURE),
                power_watts: value(&gpu::POWER),
                energy_joules: value(&gpu::ENERGY),
                mig_uuids: series(&gpu::MIG_INFO)
                    .filter(is_own)
                    .map(|one| one.label("mig_uuid").to_owned())
                    .collect(),
            });
        }
        hardware.gpus.sort_by_key(|gpu| gpu.index);
        hardware
    }
}
