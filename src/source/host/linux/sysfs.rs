//! One pass over `/sys`. Per-CPU files are never read: each can take 20 ms, or hang.

use std::path::PathBuf;

use super::cgroup::Cgroup;
use super::infiniband;
use super::kernel_file::{Buffer, KernelFile, list};
use crate::config::Paths;
use crate::metrics::{Family, Samples};
use crate::source::host::families::{CLOCKSOURCE_AVAILABLE, CLOCKSOURCE_CURRENT};

pub struct Sysfs {
    infiniband: PathBuf,
    cgroup: Cgroup,
    /// Each file lists names, with the number of its device.
    clock_sources: Vec<(&'static Family, String, KernelFile)>,
    buffer: Buffer,
}

impl Sysfs {
    pub fn new(paths: &Paths) -> Self {
        let folder = paths.sysfs.join("devices/system/clocksource");
        let mut clock_sources = Vec::new();
        for device in list(&folder) {
            let Some(number) = device.strip_prefix("clocksource") else { continue };
            for (family, name) in [
                (&CLOCKSOURCE_AVAILABLE, "available_clocksource"),
                (&CLOCKSOURCE_CURRENT, "current_clocksource"),
            ] {
                let file = KernelFile::new(folder.join(&device).join(name));
                clock_sources.push((family, number.to_owned(), file));
            }
        }
        Self {
            infiniband: paths.sysfs.join("class/infiniband"),
            cgroup: Cgroup::of_this_process(paths),
            clock_sources,
            buffer: Buffer::default(),
        }
    }

    pub fn read(&mut self) -> Samples {
        let mut out = Samples::default();
        infiniband::read(&self.infiniband, &mut out);
        self.cgroup.read(&mut self.buffer, &mut out);
        for (family, device, file) in &mut self.clock_sources {
            for name in file.text(&mut self.buffer).unwrap_or_default().split_ascii_whitespace() {
                out.push(family, &[device, name], 1.0);
            }
        }
        out
    }
}
