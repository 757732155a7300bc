//! The clock, its time zone and the kernel's clock sources.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::clock::unix_now;
use crate::metrics::{Family, Samples, families};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};

families! {
    TIME: Gauge "node_time_seconds" [] "The machine's clock.";
    TIME_ZONE: Gauge "node_time_zone_offset_seconds" [time_zone] "Offset from UTC.";
    CLOCKSOURCE_AVAILABLE: Gauge "node_time_clocksource_available_info" [device, clocksource]
        "A clock source on offer.";
    CLOCKSOURCE_CURRENT: Gauge "node_time_clocksource_current_info" [device, clocksource]
        "The clock source in use.";
}

pub fn open(setup: &CollectorSetup, reader: &mut Reader) -> Box<dyn Collector> {
    let clock = TimeCollector::new();
    let folder = setup.paths.sysfs.join("devices/system/clocksource");
    let mut sources = Vec::new();
    for device in reader.list(&folder).unwrap_or_default() {
        let Some(number) = device.strip_prefix("clocksource") else { continue };
        for (family, name) in [
            (&CLOCKSOURCE_AVAILABLE, "available_clocksource"),
            (&CLOCKSOURCE_CURRENT, "current_clocksource"),
        ] {
            let file = KernelFile::single_record(folder.join(&device).join(name)).steady();
            sources.push((family, number.to_owned(), file));
        }
    }
    Box::new(Time { clock, sources })
}

struct Time {
    clock: TimeCollector,
    /// Each file lists clock sources, and is paired with its family and its device's number.
    sources: Vec<(&'static Family, String, KernelFile)>,
}

impl Collector for Time {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        self.clock.read(out);
        let mut outcome = Ok(());
        for (family, device, file) in &mut self.sources {
            outcome = outcome.and(reader.text(file).map(|names| {
                names
                    .split_ascii_whitespace()
                    .for_each(|name| out.push(family, &[device, name], 1.0));
            }));
        }
        outcome
    }
}

/// The time and its zone, which need no kernel file and so serve both back ends.
pub struct TimeCollector {
    zone: TimeZone,
}

impl TimeCollector {
    pub fn new() -> Self {
        Self { zone: TimeZone::try_system().unwrap_or(TimeZone::UTC) }
    }

    pub fn read(&self, out: &mut Samples) {
        out.push(&TIME, &[], unix_now());
        let offset = self.zone.to_offset_info(Timestamp::now());
        out.push(&TIME_ZONE, &[offset.abbreviation()], offset.offset().seconds().into());
    }
}
