//! One pass over `/proc`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::cpu::CpuTimes;
use super::disks::Disks;
use super::kernel_file::{Buffer, KernelFile};
use super::mounts::{Mount, MountTable};
use super::parse;
use crate::config::Paths;
use crate::metrics::Samples;
use crate::source::host::families::{CPU_SPEED, UNAME};
use crate::source::host::time::Clock;

/// Adds one file's series to a reading.
type Parser = Box<dyn FnMut(&str, &mut Samples) + Send>;

pub struct ProcReading {
    pub samples: Samples,
    pub mounts: Arc<[Mount]>,
    pub found_a_file: bool,
}

pub struct Procfs {
    files: Vec<(KernelFile, Parser)>,
    mounts: MountTable,
    cpu_speed: Option<(String, f64)>,
    clock: Clock,
    buffer: Buffer,
    next_samples: Samples,
}

impl Procfs {
    pub fn new(paths: &Paths) -> Self {
        let root = &paths.procfs;
        let (mut cpus, mut disks) = (CpuTimes::default(), Disks::new(paths.udev_data.clone()));
        // `net` links to the reader's own namespace, so a container must look through PID 1.
        let through_init = root != Path::new("/proc") && File::open(root.join("1/net/dev")).is_ok();
        let parsers: [(&str, Parser); _] = [
            ("stat", Box::new(move |text, out| cpus.parse_stat(text, out))),
            ("meminfo", Box::new(parse::meminfo)),
            ("loadavg", Box::new(parse::loadavg)),
            ("vmstat", Box::new(parse::vmstat)),
            ("pressure/cpu", Box::new(|text, out| parse::pressure("cpu", text, out))),
            ("pressure/io", Box::new(|text, out| parse::pressure("io", text, out))),
            ("pressure/memory", Box::new(|text, out| parse::pressure("memory", text, out))),
            (if through_init { "1/net/dev" } else { "net/dev" }, Box::new(parse::netdev)),
            (if through_init { "1/net/snmp" } else { "net/snmp" }, Box::new(parse::tcp)),
            ("diskstats", Box::new(move |text, out| disks.parse_diskstats(text, out))),
        ];
        Self {
            files: parsers.map(|(name, parser)| (KernelFile::new(root.join(name)), parser)).into(),
            mounts: MountTable::new(paths),
            cpu_speed: first_cpu_speed(root),
            clock: Clock::new(),
            buffer: Buffer::default(),
            next_samples: Samples::default(),
        }
    }

    pub fn read(&mut self) -> ProcReading {
        let mut samples = std::mem::take(&mut self.next_samples);
        for (file, parser) in &mut self.files {
            if let Some(text) = file.text(&mut self.buffer) {
                parser(&text, &mut samples);
            }
        }
        let mounts = self.mounts.read(&mut self.buffer);
        let found_a_file = samples.len() > 0 || !mounts.is_empty();
        if let Some((model, hertz)) = &self.cpu_speed {
            samples.push(&CPU_SPEED, &[model], *hertz);
        }
        uname(&mut samples);
        self.clock.read(&mut samples);
        self.next_samples = samples.with_same_room();
        ProcReading { samples, mounts, found_a_file }
    }
}

/// Reads only the start of `cpuinfo`, once: the whole file can wake every CPU.
fn first_cpu_speed(procfs: &Path) -> Option<(String, f64)> {
    let mut start = Vec::new();
    File::open(procfs.join("cpuinfo")).ok()?.take(512).read_to_end(&mut start).ok()?;
    parse::cpu_speed(&String::from_utf8_lossy(&start))
}

fn uname(out: &mut Samples) {
    let name = rustix::system::uname();
    #[cfg(target_os = "linux")]
    let domain = name.domainname();
    #[cfg(not(target_os = "linux"))]
    let domain = c"";
    let parts =
        [domain, name.machine(), name.nodename(), name.release(), name.sysname(), name.version()]
            .map(|part| part.to_string_lossy());
    out.push(&UNAME, &parts.each_ref().map(|part| &**part), 1.0);
}
