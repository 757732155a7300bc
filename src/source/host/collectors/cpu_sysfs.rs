//! The cpu collector's files in `/sys`: thermal throttling, and which CPUs are online or isolated.

use std::collections::HashSet;
use std::path::Path;

use crate::metrics::{Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;
use crate::source::host::words::count;

families! {
    CORE_THROTTLES: Counter "node_cpu_core_throttles_total" [package, core]
        "Times that the core was throttled for heat.";
    PACKAGE_THROTTLES: Counter "node_cpu_package_throttles_total" [package]
        "Times that the package was throttled for heat.";
    ONLINE: Gauge "node_cpu_online" [cpu] "1 if the CPU is online.";
    ISOLATED: Gauge "node_cpu_isolated" [cpu] "1 for a CPU that the scheduler leaves alone.";
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let root = setup.paths.sysfs.join("devices/system/cpu");
    from_fn(move |reader, out| {
        let cpus = reader.numbered(&root, "cpu")?;
        let isolated = reader.attribute(&root, "isolated").unwrap_or_default();
        // Like node_exporter, exports `node_cpu_online` only if the first CPU has an `online` file.
        let has_online = reader.number(&root, "cpu0/online").is_some();
        let mut seen = HashSet::new();
        for (cpu, folder) in &cpus {
            if is_listed(cpu, &isolated) {
                out.push(&ISOLATED, &[cpu], 1.0);
            }
            if has_online {
                out.push_some(&ONLINE, &[cpu], reader.number(folder, "online"));
            }
            read_throttles(folder, &mut seen, reader, out);
        }
        Ok(())
    })
}

/// Exports each count once: a core's threads repeat its count, and a package's cores repeat the package's.
fn read_throttles(
    folder: &Path,
    seen: &mut HashSet<(String, Option<String>)>,
    reader: &mut Reader,
    out: &mut Samples,
) {
    let Some(throttles) = reader.number(folder, "thermal_throttle/core_throttle_count") else {
        return;
    };
    let place = ["topology/physical_package_id", "topology/core_id"]
        .map(|name| reader.attribute(folder, name));
    let [Some(package), Some(core)] = place else { return };
    if seen.insert((package.clone(), Some(core.clone()))) {
        out.push(&CORE_THROTTLES, &[&package, &core], throttles);
    }
    if seen.insert((package.clone(), None)) {
        let throttles = reader.number(folder, "thermal_throttle/package_throttle_count");
        out.push_some(&PACKAGE_THROTTLES, &[&package], throttles);
    }
}

/// Whether `cpu` is in a list such as `2-5,8`.
fn is_listed(cpu: &str, list: &str) -> bool {
    list.split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        count(first).is_some() && (count(first)..=count(last)).contains(&count(cpu))
    })
}
