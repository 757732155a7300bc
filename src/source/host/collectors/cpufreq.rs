//! Each CPU's clock, its limits and its governor.

use crate::metrics::{Family, families};
use crate::source::host::collector::{Collector, CollectorSetup, from_fn};
use crate::source::host::kernel_file::Reader;

families! {
    CURRENT: Gauge "node_cpu_frequency_hertz" [cpu] "The clock, as the hardware reports it.";
    AVERAGE: Gauge "node_cpu_frequency_avg_hertz" [cpu] "Its recent average.";
    LOWEST: Gauge "node_cpu_frequency_min_hertz" [cpu] "The hardware's lowest clock.";
    HIGHEST: Gauge "node_cpu_frequency_max_hertz" [cpu] "The hardware's highest clock.";
    SCALED: Gauge "node_cpu_scaling_frequency_hertz" [cpu] "The clock, as the governor sees it.";
    SCALED_LOWEST: Gauge "node_cpu_scaling_frequency_min_hertz" [cpu] "The governor's lowest clock.";
    SCALED_HIGHEST: Gauge "node_cpu_scaling_frequency_max_hertz" [cpu] "The governor's highest clock.";
    GOVERNOR: Gauge "node_cpu_scaling_governor" [cpu, governor] "1 for the governor in use.";
}

static KILOHERTZ_FILES: [(&str, &Family); 7] = [
    ("cpuinfo_cur_freq", &CURRENT),
    ("cpuinfo_avg_freq", &AVERAGE),
    ("cpuinfo_min_freq", &LOWEST),
    ("cpuinfo_max_freq", &HIGHEST),
    ("scaling_cur_freq", &SCALED),
    ("scaling_min_freq", &SCALED_LOWEST),
    ("scaling_max_freq", &SCALED_HIGHEST),
];

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let root = setup.paths.sysfs.join("devices/system/cpu");
    from_fn(move |reader, out| {
        for (cpu, folder) in reader.numbered(&root, "cpu")? {
            // An offline CPU refuses its files, and a virtual one has none.
            let folder = folder.join("cpufreq");
            for (file, family) in KILOHERTZ_FILES {
                out.push_some(
                    family,
                    &[&cpu],
                    reader.number(&folder, file).map(|clock| clock * 1e3),
                );
            }
            let Some(used) = reader.attribute(&folder, "scaling_governor") else { continue };
            let offered =
                reader.attribute(&folder, "scaling_available_governors").unwrap_or_default();
            for governor in offered.split_ascii_whitespace() {
                out.push(&GOVERNOR, &[&cpu, governor], (governor == used).into());
            }
        }
        Ok(())
    })
}
