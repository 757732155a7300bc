//! The back end for systems without `/proc`, on sysinfo.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use sysinfo::{CpuRefreshKind, DiskRefreshKind, Disks, Networks, System};

use super::collectors::time::TimeCollector;
use super::collectors::{
    cpu, cpu_speed, diskstats, filesystem, loadavg, meminfo, netdev, stat, uname,
};
use crate::metrics::{Samples, Skips};
use crate::model::hardware::Hardware;
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;
use crate::supervisor::{LocalSource, READ_DEADLINE, SourceError};

/// The host as sysinfo shows it.
pub struct PortableHost {
    system: Worker<(), Result<(Samples, Hardware), String>>,
    /// A separate worker, because sysinfo queries every mount in sequence, with no timeout.
    disks: Worker<(), Samples>,
    skips: Skips,
}

impl PortableHost {
    pub fn new(skips: Skips) -> Self {
        let pool = Pool::new("host");
        let system = Worker::with_state(
            &pool,
            || PortableReader::new().map_err(|error| error.to_string()),
            |machine| machine.as_mut().map(PortableReader::read).map_err(|error| error.clone()),
        );
        Self { system, disks: Worker::new(&pool, |()| read_disks()), skips }
    }
}

impl LocalSource for PortableHost {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        self.system.ask(());
        self.disks.ask(());
        match self.disks.answer(READ_DEADLINE) {
            Some(disks) => out.push(disks.into()),
            None => self.skips.add("disks_timeout", "a mount does not answer; disks are left out"),
        }
        let system = self.system.answer(READ_DEADLINE).unwrap_or(Err("no answer in 1 s".into()));
        let failed = |cause| SourceError::Failed(format!("cannot read the system: {cause}"));
        let (samples, own) = system.map_err(failed)?;
        out.push(samples.into());
        hardware.hostname = own.hostname;
        (hardware.cpus, hardware.cpu_seconds) = (own.cpus, own.cpu_seconds);
        hardware.memory_total_bytes = own.memory_total_bytes;
        hardware.memory_used_bytes = own.memory_used_bytes;
        Ok(())
    }
}

struct PortableReader {
    system: System,
    networks: Networks,
    clock: TimeCollector,
    /// Busy and idle seconds per CPU since the start, summed from sysinfo's percentages.
    cpu_seconds: Vec<(f64, f64)>,
    cpus_read_at: Instant,
    speed: Option<(String, u64)>,
}

impl PortableReader {
    fn new() -> Result<Self, sysinfo::Error> {
        let mut system = System::new()?;
        system.refresh_cpu_specifics(CpuRefreshKind::everything());
        Ok(Self {
            speed: system.cpus().first().map(|cpu| (cpu.brand().to_owned(), cpu.frequency())),
            system,
            networks: Networks::new()?,
            clock: TimeCollector::new(),
            cpu_seconds: Vec::new(),
            cpus_read_at: Instant::now(),
        })
    }

    fn read(&mut self) -> (Samples, Hardware) {
        let (mut out, mut hardware) = (Samples::default(), Hardware::default());
        self.read_cpus(&mut out, &mut hardware);
        self.read_memory(&mut out, &mut hardware);
        self.read_networks(&mut out);
        self.clock.read(&mut out);
        // Windows has no load average; sysinfo's estimate there is a different quantity.
        if let Some(load) = System::load_average().ok().filter(|_| !cfg!(windows)) {
            out.push(&loadavg::LOAD1, &[], load.one);
            out.push(&loadavg::LOAD5, &[], load.five);
            out.push(&loadavg::LOAD15, &[], load.fifteen);
        }
        out.push_some(&stat::BOOT_TIME, &[], System::boot_time().ok().map(|time| time as f64));
        let [name, release, version] =
            [Ok(crate::hostname::own()), System::kernel_version(), System::long_os_version()]
                .map(Result::unwrap_or_default);
        let sysname = match std::env::consts::OS {
            "linux" => "Linux",
            "macos" => "Darwin",
            "windows" => "Windows",
            other => other,
        };
        out.push(
            &uname::UNAME,
            &["", &System::cpu_arch(), &name, &release, sysname, &version],
            1.0,
        );
        hardware.hostname = Some(name);
        (out, hardware)
    }

    fn read_cpus(&mut self, out: &mut Samples, hardware: &mut Hardware) {
        let elapsed = self.cpus_read_at.elapsed();
        self.cpu_seconds.resize(self.system.cpus().len(), (0.0, 0.0));
        if elapsed > sysinfo::MINIMUM_CPU_UPDATE_INTERVAL {
            self.cpus_read_at = Instant::now();
            self.system.refresh_cpu_usage();
            for (cpu, (busy, idle)) in self.system.cpus().iter().zip(&mut self.cpu_seconds) {
                let share = f64::from(cpu.usage()) / 100.0;
                let share = if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) };
                *busy += elapsed.as_secs_f64() * share;
                *idle += elapsed.as_secs_f64() * (1.0 - share);
            }
        }
        for (index, (busy, idle)) in self.cpu_seconds.iter().enumerate() {
            let cpu = index.to_string();
            out.push(&cpu::CPU, &[&cpu, "user"], *busy);
            out.push(&cpu::CPU, &[&cpu, "idle"], *idle);
            hardware.cpu_seconds.0 += busy;
            hardware.cpu_seconds.1 += busy + idle;
        }
        hardware.cpus = self.cpu_seconds.len();
        if let Some((model, megahertz @ 1..)) = &self.speed {
            out.push(&cpu_speed::CPU_SPEED, &[model], *megahertz as f64 * 1e6);
        }
    }

    fn read_memory(&mut self, out: &mut Samples, hardware: &mut Hardware) {
        self.system.refresh_memory();
        if self.system.total_memory() == 0 {
            return;
        }
        let total = self.system.total_memory() as f64;
        hardware.memory_total_bytes = Some(total);
        hardware.memory_used_bytes = Some(total - self.system.available_memory() as f64);
        for (key, bytes) in [
            ("MemTotal", self.system.total_memory()),
            ("MemFree", self.system.free_memory()),
            ("MemAvailable", self.system.available_memory()),
            ("SwapTotal", self.system.total_swap()),
            ("SwapFree", self.system.free_swap()),
        ] {
            out.push_keyed(&meminfo::MEMORY_BYTES, key, &[], bytes as f64);
        }
    }

    fn read_networks(&mut self, out: &mut Samples) {
        self.networks.refresh(true);
        let named = self.networks.iter().map(|(name, data)| (name.to_string_lossy(), data));
        for (device, data) in &named.collect::<BTreeMap<_, _>>() {
            for (key, count) in [
                ("receive_bytes", data.total_received()),
                ("receive_packets", data.total_packets_received()),
                ("receive_errs", data.total_errors_on_received()),
                ("transmit_bytes", data.total_transmitted()),
                ("transmit_packets", data.total_packets_transmitted()),
                ("transmit_errs", data.total_errors_on_transmitted()),
            ] {
                out.push_keyed(&netdev::NETWORK, key, &[device], count as f64);
            }
        }
    }
}

fn read_disks() -> Samples {
    let mut out = Samples::default();
    let wanted = DiskRefreshKind::nothing().with_storage().with_io_usage();
    let Ok(disks) = Disks::new_with_refreshed_list_specifics(wanted) else { return out };
    let (mut mount_points, mut devices) = (HashSet::new(), HashSet::new());
    for disk in disks.iter().rev() {
        let [device, fstype, mount_point] =
            [disk.name(), disk.file_system(), disk.mount_point().as_os_str()]
                .map(|text| text.to_string_lossy());
        if mount_points.insert(mount_point.clone()) {
            let labels = [&*device, &fstype, &mount_point];
            out.push(&filesystem::FS_SIZE, &labels, disk.total_space() as f64);
            out.push(&filesystem::FS_AVAILABLE, &labels, disk.available_space() as f64);
            let [device, fstype, mount_point] = labels.map(Some);
            out.push_known(
                &filesystem::FS_READ_ONLY,
                &[device, fstype, mount_point, None],
                disk.is_read_only().into(),
            );
        }
        let device = device.trim_start_matches("/dev/");
        if devices.insert(device.to_owned()) {
            out.push(&diskstats::DISK_READ_BYTES, &[device], disk.usage().total_read_bytes as f64);
            out.push(
                &diskstats::DISK_WRITTEN_BYTES,
                &[device],
                disk.usage().total_written_bytes as f64,
            );
        }
    }
    out
}
