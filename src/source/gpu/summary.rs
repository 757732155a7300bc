//! The headline figures among the series.

use std::sync::Arc;

use super::families as gpu;
use crate::metrics::{Family, Named, Samples, Series};
use crate::model::hardware::{Gpu, Hardware};

pub fn fill(parts: &[Arc<Samples>], hardware: &mut Hardware) {
    let mut names: Vec<_> = parts.iter().flat_map(|part| part.names()).collect();
    let place = |named: &Named| std::ptr::from_ref(named.family);
    names.sort_unstable_by_key(place);
    let series = |family: &'static Family| {
        let from = names.partition_point(|named| place(named) < family);
        let own = names[from..].iter().take_while(move |named| place(named) == family);
        own.flat_map(|named| named.series())
    };
    for up in series(&gpu::UP) {
        let is_own = |one: &Series| one.labels().take(2).eq(up.labels());
        let value = |family| series(family).find(is_own).map(|one| one.value);
        let bytes = |family| value(family).map(|bytes| bytes as u64);
        hardware.gpus.push(Gpu {
            index: up.label("gpu").parse().unwrap_or_default(),
            uuid: up.label("uuid").to_owned(),
            name: series(&gpu::INFO).find(is_own).map_or("", |info| info.label("name")).to_owned(),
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
}
