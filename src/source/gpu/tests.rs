//! Makers that need no library, through the same code as NVIDIA's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::GpuSource;
use super::driver::{Card, Driver, Maker};
use super::fault::DriverError;
use super::reading::{GpuIdentity, GpuReading};
use crate::config::Paths;
use crate::metrics::{Encoder, Skips};
use crate::model::hardware::{GpuFigures, Hardware};
use crate::supervisor::{LocalSource, SourceError};

/// The name, and what each GPU gives when it is asked for its watts.
struct Tiny(&'static str, &'static [Result<f64, DriverError>]);

impl Driver for Tiny {
    fn count(&self) -> Result<u32, DriverError> {
        Ok(self.1.len() as u32)
    }

    fn open(&self, index: u32) -> Result<(GpuIdentity, Box<dyn Card>), DriverError> {
        let (name, uuid) = (self.0.to_owned(), format!("{}-{index}", self.0));
        Ok((GpuIdentity { name, uuid, ..GpuIdentity::default() }, Box::new(self.1[index as usize])))
    }
}

impl Card for Result<f64, DriverError> {
    fn read_steady(&mut self) -> GpuReading {
        GpuReading { power_limit_watts: Some(99.0), ..GpuReading::default() }
    }

    fn read(&mut self, steady: GpuReading) -> Result<GpuReading, DriverError> {
        self.map(|watts| GpuReading { power_watts: Some(watts), ..steady })
    }
}

const ACME: Maker = Maker {
    name: "Acme",
    is_nvml: false,
    load: |_| Ok(Arc::new(Tiny("acme", &[Ok(10.0), Err(DriverError::Lost)]))),
    explain: |_| super::fault::DriverAdvice { cause: "ask Acme", remedy: "" },
};
const BOLT: Maker = Maker { load: |_| Ok(Arc::new(Tiny("bolt", &[Ok(20.0)]))), ..ACME };
const BROKEN: Maker = Maker {
    load: |_| Err(DriverError::NoPermission),
    explain: |_| super::fault::DriverAdvice { cause: "denied", remedy: "" },
    ..ACME
};
const NO_GPUS: Maker = Maker { load: |_| Ok(Arc::new(Tiny("", &[]))), ..ACME };
const NO_LIBRARY: Maker = Maker {
    load: |_| Err(DriverError::NoLibrary),
    explain: |_| super::fault::DriverAdvice { cause: "none", remedy: "" },
    ..ACME
};

struct GpuScrape {
    outcome: Result<(), SourceError>,
    /// Without the prefix `swarmscope_`.
    series: Vec<String>,
    gpus: Vec<GpuFigures>,
}

impl GpuScrape {
    fn of(source: &mut GpuSource) -> Self {
        let (mut parts, mut hardware) = (Vec::new(), Hardware::default());
        let outcome = source.read(&mut parts, &mut hardware);
        let text = Encoder::default().encode(parts).to_owned();
        let series = text.lines().filter_map(|line| line.strip_prefix("swarmscope_"));
        Self { outcome, series: series.map(str::to_owned).collect(), gpus: hardware.gpus }
    }

    fn named(&self, start: &str) -> Vec<&str> {
        self.series.iter().filter_map(|line| line.strip_prefix(start)).collect()
    }
}

fn source(makers: &[Maker], released: &Arc<AtomicBool>) -> GpuSource {
    GpuSource::of_makers(
        makers,
        &Paths::default(),
        &Default::default(),
        released.clone(),
        Skips::new("gpu"),
    )
}

fn scrape(makers: &[Maker]) -> GpuScrape {
    GpuScrape::of(&mut source(makers, &Arc::default()))
}

#[test]
fn a_makers_reading_becomes_series_and_figures_and_the_rest_is_absent() {
    let mut scrape = scrape(&[BOLT]);
    scrape.series.retain(|line| !line.starts_with("gpu_reading_age_seconds"));
    let expected = [
        r#"gpu_driver_status{status="ok"} 1"#,
        r#"gpu_info{gpu="0",uuid="bolt-0",name="bolt",driver="",pci_bus_id="",minor="",serial="",vbios=""} 1"#,
        r#"gpu_power_limit_watts{gpu="0",uuid="bolt-0"} 99"#,
        r#"gpu_power_watts{gpu="0",uuid="bolt-0"} 20"#,
        r#"gpu_up{gpu="0",uuid="bolt-0"} 1"#,
        "gpus_energy_joules_total 0",
        r#"gpus_lowest_power_limit_watts{name="bolt"} 99"#,
        "gpus_seen 1",
        "gpus_working 1",
    ];
    assert_eq!((scrape.outcome, scrape.series), (Ok(()), expected.map(String::from).into()));
    let gpu = &scrape.gpus[0];
    assert_eq!((&*gpu.name, gpu.power_watts, gpu.utilization_ratio), ("bolt", Some(20.0), None));
}

#[test]
fn a_second_makers_gpus_are_numbered_after_the_firsts_also_after_a_lost_one() {
    let scrape = scrape(&[ACME, NO_LIBRARY, NO_GPUS, BOLT]);
    assert_eq!(scrape.outcome, Ok(()));
    let watts = [r#"{gpu="0",uuid="acme-0"} 10"#, r#"{gpu="2",uuid="bolt-0"} 20"#];
    assert_eq!(scrape.named("gpu_power_watts"), watts);
    assert_eq!(scrape.named("gpu_fault"), [r#"{gpu="1",uuid="acme-1",reason="gpu_lost"} 1"#]);
    assert_eq!([scrape.named("gpus_seen "), scrape.named("gpus_working ")], [["3"], ["2"]]);
    let gpus: Vec<_> = scrape.gpus.iter().map(|gpu| (gpu.index, &*gpu.uuid, gpu.up)).collect();
    assert_eq!(gpus, [(0, "acme-0", true), (1, "acme-1", false), (2, "bolt-0", true)]);
}

#[test]
fn a_broken_driver_shows_and_costs_no_other_makers_readings() {
    for makers in [[BROKEN, BOLT], [BOLT, BROKEN]] {
        let scrape = scrape(&makers);
        assert_eq!(scrape.outcome, Err(SourceError::Failed("denied".into())));
        assert_eq!(scrape.named("gpu_driver_status"), [r#"{status="no_permission"} 1"#]);
        assert_eq!(scrape.named("gpu_power_watts"), [r#"{gpu="0",uuid="bolt-0"} 20"#]);
    }
}

#[test]
fn a_machine_with_no_makers_gpus_has_no_series_and_gives_each_reason() {
    let scrape = scrape(&[NO_LIBRARY, NO_GPUS]);
    let absent = SourceError::Absent("none; the Acme driver lists no GPU".into());
    assert_eq!((scrape.outcome, scrape.series.len()), (Err(absent), 0));
}

#[test]
fn a_release_lets_go_of_every_makers_gpus() {
    let released = Arc::default();
    let mut source = source(&[ACME, BOLT], &released);
    assert_eq!(GpuScrape::of(&mut source).gpus.len(), 3);
    released.store(true, Ordering::Relaxed);
    let scrape = GpuScrape::of(&mut source);
    assert_eq!(scrape.named("gpu_driver_status"), [r#"{status="released"} 1"#]);
    assert_eq!((scrape.named("gpu_power_watts").len(), scrape.gpus.len()), (0, 0));
}

#[test]
fn a_maker_without_gpus_stays_absent_through_a_release() {
    let released = Arc::default();
    let mut source = source(&[NO_LIBRARY], &released);
    let before = GpuScrape::of(&mut source).outcome;
    for is_released in [true, false] {
        released.store(is_released, Ordering::Relaxed);
        assert_eq!(GpuScrape::of(&mut source).outcome, before);
    }
}
