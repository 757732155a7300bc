//! Space and inodes of each mount. A hung mount gets no second call while the first is pending.
//!
//! The mount table is read as bytes: a mount point need not be UTF-8.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::config::CollectorOptions;
use crate::metrics::{Samples, Skips, clip, families};
use crate::model::faults::HardwareFault;
use crate::model::hardware::Hardware;
use crate::secrets::redact;
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::mount_faults::MountHistory;
use crate::source::host::system_calls::{self, FilesystemUsage};
use crate::supervisor::deadline_batch::{DeadlineBatch, Task, TaskHandle};

families! {
    FS_SIZE: Gauge "node_filesystem_size_bytes" [device, fstype, mountpoint] "Capacity.";
    FS_FREE: Gauge "node_filesystem_free_bytes" [device, fstype, mountpoint] "Free space.";
    FS_AVAILABLE: Gauge "node_filesystem_avail_bytes" [device, fstype, mountpoint]
        "Free space for users other than root.";
    FS_FILES: Gauge "node_filesystem_files" [device, fstype, mountpoint] "Inodes.";
    FS_FILES_FREE: Gauge "node_filesystem_files_free" [device, fstype, mountpoint] "Free inodes.";
    FS_READ_ONLY: Gauge "node_filesystem_readonly" [device, fstype, mountpoint, device_error]
        "1 if mounted read-only.";
    FS_ERROR: Gauge "node_filesystem_device_error" [device, fstype, mountpoint, device_error]
        "1 if the mount failed or did not answer. The last label then says why.";
    FS_MOUNT: Gauge "node_filesystem_mount_info" [device, major, minor, mountpoint]
        "A mount's device numbers.";
}

/// Mounts time out this long before the collector's deadline, so that the healthy ones are still reported.
const TIME_TO_REPORT: Duration = Duration::from_millis(200);

/// One line of the mount table.
#[derive(Debug)]
pub struct Mount {
    /// The path for `statvfs`: the mount point's raw bytes, below `--path.rootfs`.
    pub path: PathBuf,
    pub device: String,
    pub fstype: String,
    pub mountpoint: String,
    pub read_only: bool,
    /// Mounted for writing, on a file system that no longer allows it.
    pub is_forced_read_only: bool,
    /// Major and minor, which only `mountinfo` has.
    numbers: Option<(String, String)>,
}

pub fn open(setup: &CollectorSetup, _: &mut Reader) -> Box<dyn Collector> {
    let table = |name| KernelFile::mount_table(setup.paths.procfs.join(name));
    Box::new(Filesystem {
        tables: ["1/mountinfo", "1/mounts", "self/mountinfo", "mounts", "self/mounts"].map(table),
        options: setup.options.clone(),
        rootfs: setup.paths.rootfs.clone(),
        last_table: Vec::new(),
        mounts: Mounts::new(system_calls::statvfs, setup.skips.clone()),
    })
}

struct Filesystem {
    /// Mount tables in order of preference. PID 1's is first: a sandboxed service sees all mounts
    /// read-only.
    tables: [KernelFile; 5],
    options: Arc<CollectorOptions>,
    rootfs: PathBuf,
    last_table: Vec<u8>,
    mounts: Mounts,
}

impl Collector for Filesystem {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        let [first, others @ ..] = &mut self.tables;
        let mut follow = |file| {
            let table = reader.bytes(file)?;
            if table != self.last_table {
                self.last_table = table.to_vec();
                self.mounts.replace(parse(table, &self.rootfs, &self.options));
            }
            Ok::<_, ReadError>(())
        };
        follow(first)
            .or_else(|fault| others.iter_mut().find_map(|file| follow(file).ok()).ok_or(fault))?;
        self.mounts.read(reader.deadline() - TIME_TO_REPORT, out);
        Ok(())
    }

    fn fill(&self, hardware: &mut Hardware) {
        hardware.faults.extend_from_slice(&self.mounts.faults);
        hardware.is_in_doubt |= self.mounts.is_in_doubt;
    }
}

type Statvfs = fn(&Path) -> io::Result<FilesystemUsage>;

/// The `statvfs` call for one mount, and its last result.
struct Probe {
    path: PathBuf,
    statvfs: Statvfs,
    usage: Result<FilesystemUsage, String>,
}

impl Task for Probe {
    fn run(&mut self, _: Instant) {
        self.usage = (self.statvfs)(&self.path).map_err(|error| {
            // As node_exporter words it: `permission denied`.
            let text = error.to_string().to_lowercase();
            text.split(" (os error").next().unwrap_or_default().to_owned()
        });
    }
}

struct Mounts {
    batch: DeadlineBatch<Probe>,
    statvfs: Statvfs,
    present: Vec<(Mount, TaskHandle<Probe>, MountHistory)>,
    /// Stuck calls for mounts that have gone, kept so that remounting a dead server starts no second call.
    departed: HashMap<PathBuf, TaskHandle<Probe>>,
    faults: Vec<HardwareFault>,
    is_in_doubt: bool,
    skips: Skips,
}

impl Mounts {
    fn new(statvfs: Statvfs, skips: Skips) -> Self {
        Self {
            batch: DeadlineBatch::new("statvfs"),
            statvfs,
            present: Vec::new(),
            departed: HashMap::new(),
            faults: Vec::new(),
            is_in_doubt: false,
            skips,
        }
    }

    fn replace(&mut self, mut mounts: Vec<Mount>) {
        // Mounts named `server:/path` go last, so that local ones do not queue behind them.
        mounts.sort_by_key(|mount| mount.device.contains(':'));
        let mut histories = HashMap::new();
        for (mount, job, history) in self.present.drain(..) {
            histories.insert((mount.mountpoint, mount.device), history);
            self.departed.insert(mount.path, job);
        }
        for mount in mounts {
            let job = self.departed.remove(&mount.path).unwrap_or_else(|| {
                TaskHandle::new(Probe {
                    path: mount.path.clone(),
                    statvfs: self.statvfs,
                    usage: Err(String::new()),
                })
            });
            let history = histories.remove(&(mount.mountpoint.clone(), mount.device.clone()));
            let history = history.unwrap_or_else(|| MountHistory::new(&mount));
            self.present.push((mount, job, history));
        }
        self.departed.retain(|_, job| job.is_running());
    }

    fn read(&mut self, deadline: Instant, out: &mut Samples) {
        self.batch.run(self.present.iter().map(|(_, job, _)| job), deadline);
        let (now, mut reported) = (Instant::now(), HashSet::new());
        self.faults.clear();
        self.is_in_doubt = false;
        for (mount, job, history) in &mut self.present {
            let usage = job.finished().map(|probe| probe.usage.clone());
            // A file system that is mounted in many places has one fault.
            self.faults.extend(history.diagnose(mount, usage.as_ref(), now).filter(|fault| {
                reported.insert((fault.kind.name, mount.device.clone(), mount.numbers.clone()))
            }));
            self.is_in_doubt |= history.is_in_doubt(now);
            if usage.is_none() {
                let Mount { mountpoint, device, .. } = mount;
                let remedy = format_args!("{mountpoint} does not answer; check {device}");
                self.skips.add("mount_timeout", remedy);
            }
            push(mount, usage.unwrap_or_else(|| Err("mountpoint timeout".to_owned())), out);
        }
    }
}

fn push(mount: &Mount, usage: Result<FilesystemUsage, String>, out: &mut Samples) {
    let labels = [&*mount.device, &mount.fstype, &mount.mountpoint];
    let [device, fstype, mountpoint] = labels.map(Some);
    let with_error = [device, fstype, mountpoint, usage.as_ref().err().map(String::as_str)];
    out.push_known(&FS_ERROR, &with_error, usage.is_err().into());
    out.push_known(&FS_READ_ONLY, &with_error, mount.read_only.into());
    let Ok(usage) = usage else { return };
    if let Some((major, minor)) = &mount.numbers {
        out.push(&FS_MOUNT, &[&mount.device, major, minor, &mount.mountpoint], 1.0);
    }
    let families = [&FS_SIZE, &FS_FREE, &FS_AVAILABLE, &FS_FILES, &FS_FILES_FREE];
    for (family, value) in families.into_iter().zip(usage) {
        out.push(family, &labels, value);
    }
}

pub fn parse(table: &[u8], rootfs: &Path, options: &CollectorOptions) -> Vec<Mount> {
    // Of mounts stacked on one point, the last is on top, and is the one that statvfs describes.
    let mut seen = HashSet::new();
    let lines = table.rsplit(|&byte| byte == b'\n');
    let mut mounts: Vec<_> = lines
        .filter_map(|line| parse_line(line, rootfs))
        .filter(|mount| seen.insert(mount.mountpoint.clone()))
        .filter(|mount| {
            options.fs_types.keeps(&mount.fstype) && options.mount_points.keeps(&mount.mountpoint)
        })
        .collect();
    mounts.reverse();
    mounts
}

/// Parses a line of `mountinfo`, where a lone `-` ends the optional fields, or of `mounts`.
fn parse_line(line: &[u8], rootfs: &Path) -> Option<Mount> {
    let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
    let (numbers, places) = match fields.iter().skip(6).position(|&field| field == b"-") {
        Some(optional) => (Some(fields[2]), [optional + 8, 4, optional + 7, 5, optional + 9]),
        None => (None, [0, 1, 2, 3, 3]),
    };
    let [device, point, fstype, own_options, shared_options] =
        places.map(|at| fields.get(at).copied());
    let has =
        |list: &[u8], wanted: &[u8]| list.split(|&byte| byte == b',').any(|one| one == wanted);
    let is_meant_read_only = has(own_options?, b"ro");
    let is_forced_read_only = has(shared_options?, b"emergency_ro")
        || (has(shared_options?, b"ro") && !is_meant_read_only);
    let numbers = numbers.and_then(|numbers| str::from_utf8(numbers).ok()?.split_once(':'));
    let point = system_calls::path_from(unescape(point?));
    let inside = point.strip_prefix(rootfs).or_else(|_| point.strip_prefix("/")).ok()?;
    let mut device = String::from_utf8_lossy(&unescape(device?)).into_owned();
    // A WebDAV or FUSE device can be a URL with a login, which is redacted. Others are left whole.
    if redact(&device) != device {
        device = clip(&device).into_owned();
    }
    Some(Mount {
        path: rootfs.join(inside),
        device,
        fstype: String::from_utf8_lossy(fstype?).into_owned(),
        mountpoint: format!("/{}", inside.display()),
        read_only: is_meant_read_only || is_forced_read_only,
        is_forced_read_only,
        numbers: numbers.map(|(major, minor)| (major.to_owned(), minor.to_owned())),
    })
}

/// The kernel writes space, tab, newline and backslash as three octal digits.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                out.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                out.push(*byte);
                rest
            }
            [] => return out,
        };
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::ffi::OsStrExt;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    use proptest::prelude::{prop_assert_eq, proptest};

    use super::*;
    use crate::supervisor::READ_DEADLINE;

    static SERVER_IS_GONE: AtomicBool = AtomicBool::new(true);
    static CALLS_TO_DEAD_MOUNTS: AtomicUsize = AtomicUsize::new(0);

    fn blocking_statvfs(path: &Path) -> io::Result<FilesystemUsage> {
        if path.starts_with("/dead") {
            CALLS_TO_DEAD_MOUNTS.fetch_add(1, SeqCst);
            while SERVER_IS_GONE.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        Ok([100.0; 5])
    }

    #[test]
    fn failure_01_dead_mounts_are_flagged_asked_once_and_return() {
        let table = b"a /before ext4 rw\nb /dead/local ext4 rw\nc /after ext4 rw\n\
                      d /dead/one xfs rw\ne /dead/two lustre rw\nf /alive nfs4 rw\n";
        let mut mounts = Mounts::new(blocking_statvfs, Skips::new("host"));
        let read = |mounts: &mut Mounts, table: &[u8]| {
            let mut out = Samples::default();
            mounts.replace(parse(table, Path::new("/"), &CollectorOptions::default()));
            mounts.read(Instant::now() + READ_DEADLINE, &mut out);
            out
        };
        for _ in 0..100 {
            let out = read(&mut mounts, table);
            for (mount, ..) in &mounts.present {
                let labels = [&*mount.device, &mount.fstype, &mount.mountpoint];
                let dead = mount.mountpoint.starts_with("/dead");
                let with_error =
                    [&labels[..], if dead { &["mountpoint timeout"] } else { &[] }].concat();
                assert_eq!(out.get(FS_ERROR.name, &with_error), Some(dead.into()), "{mount:?}");
                assert_eq!(out.get(FS_SIZE.name, &labels), (!dead).then_some(100.0));
            }
            assert_eq!(read(&mut mounts, b"").len(), 0);
        }
        assert_eq!(CALLS_TO_DEAD_MOUNTS.load(SeqCst), 3);

        SERVER_IS_GONE.store(false, SeqCst);
        while mounts.departed.values().any(TaskHandle::is_running) {
            std::thread::yield_now();
        }
        assert_eq!(read(&mut mounts, table).count(FS_SIZE.name), 6);
        read(&mut mounts, b"");
        assert!(mounts.departed.is_empty());
    }

    #[test]
    fn only_whole_path_components_are_stripped() {
        let table = b"a /system ext4 rw\nc /host/data xfs ro\nd /hostel xfs rw\n";
        let mounts = parse(table, Path::new("/host"), &CollectorOptions::default());
        let points: Vec<_> = mounts.iter().map(|m| (&*m.mountpoint, m.read_only)).collect();
        assert_eq!(points, [("/system", false), ("/data", true), ("/hostel", false)]);
        assert_eq!(mounts[2].path, Path::new("/host/hostel"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_mount_point_reaches_the_kernel_byte_for_byte(
            name in proptest::string::bytes_regex("(?-u)[^/\\x00]{1,20}").unwrap(),
        ) {
            let mut table = b"dev /mnt/x".to_vec();
            for &byte in &name {
                match byte {
                    b' ' | b'\t' | b'\n' | b'\\' => table.extend(format!("\\{byte:03o}").bytes()),
                    _ => table.push(byte),
                }
            }
            table.extend(b" ext4 rw 0 0\n");
            let mounts = parse(&table, Path::new("/"), &CollectorOptions::default());
            prop_assert_eq!(mounts[0].path.as_os_str().as_bytes(), [b"/mnt/x", &*name].concat());
        }
    }
}
