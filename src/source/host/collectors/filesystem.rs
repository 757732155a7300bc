//! Space and inodes of each mount, without ever waiting on a dead one twice.
//!
//! The mount table is read as bytes: a mount point need not be UTF-8.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::metrics::{Samples, Skips, families};
use crate::source::host::collector::{Collector, Setup};
use crate::source::host::fault::Fault;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::system_calls::{self, Usage};
use crate::supervisor::crew::{Crew, Job, Task};

families! {
    FS_SIZE: Gauge "node_filesystem_size_bytes" [device, fstype, mountpoint] "Capacity.";
    FS_FREE: Gauge "node_filesystem_free_bytes" [device, fstype, mountpoint] "Free space.";
    FS_AVAILABLE: Gauge "node_filesystem_avail_bytes" [device, fstype, mountpoint]
        "Free space for users other than root.";
    FS_FILES: Gauge "node_filesystem_files" [device, fstype, mountpoint] "Inodes.";
    FS_FILES_FREE: Gauge "node_filesystem_files_free" [device, fstype, mountpoint] "Free inodes.";
    FS_READ_ONLY: Gauge "node_filesystem_readonly" [device, fstype, mountpoint]
        "1 if mounted read-only.";
    FS_ERROR: Gauge "node_filesystem_device_error" [device, fstype, mountpoint]
        "1 if the mount failed or did not answer.";
}

/// Mounts are given up this long before the collector would be, so that the others still show.
const TIME_TO_REPORT: Duration = Duration::from_millis(200);

/// node_exporter's defaults.
const IGNORED_TYPES: &str = "autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts \
    devtmpfs erofs fusectl hugetlbfs iso9660 mqueue nsfs overlay proc procfs pstore rpc_pipefs \
    securityfs selinuxfs squashfs sysfs tracefs";
const IGNORED_TREES: [&str; 3] = ["/dev", "/proc", "/sys"];
const IGNORED_BELOW: [&str; 3] =
    ["/run/credentials/", "/var/lib/docker/", "/var/lib/containers/storage/"];

/// One line of the mount table.
#[derive(Debug)]
pub struct Mount {
    /// What to ask the kernel about: the raw bytes, below `--path.rootfs`.
    pub path: PathBuf,
    pub device: String,
    pub fstype: String,
    pub mountpoint: String,
    pub read_only: bool,
}

pub fn open(setup: &Setup, _: &mut Reader) -> Box<dyn Collector> {
    let table = |name| KernelFile::new(setup.paths.procfs.join(name));
    Box::new(Filesystem {
        tables: ["1/mounts", "mounts", "self/mounts"].map(table),
        rootfs: setup.paths.rootfs.clone(),
        last_table: Vec::new(),
        mounts: Mounts::new(system_calls::statvfs, setup.skips.clone()),
    })
}

struct Filesystem {
    /// PID 1's comes first, because a sandboxed service sees every mount as read-only.
    tables: [KernelFile; 3],
    rootfs: PathBuf,
    last_table: Vec<u8>,
    mounts: Mounts,
}

impl Collector for Filesystem {
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), Fault> {
        let [of_init, of_all, own] = &mut self.tables;
        let mut follow = |file| {
            let table = reader.bytes(file)?;
            if table != self.last_table {
                self.last_table = table.to_vec();
                self.mounts.replace(parse(table, &self.rootfs));
            }
            Ok::<_, Fault>(())
        };
        follow(of_init).or_else(|_| follow(of_all).or_else(|fault| follow(own).or(Err(fault))))?;
        self.mounts.read(reader.deadline() - TIME_TO_REPORT, out);
        Ok(())
    }
}

type Statvfs = fn(&Path) -> Option<Usage>;

/// The question to one mount, and its last answer.
struct Probe {
    path: PathBuf,
    statvfs: Statvfs,
    usage: Option<Usage>,
}

impl Task for Probe {
    fn run(&mut self, _: Instant) {
        self.usage = (self.statvfs)(&self.path);
    }
}

struct Mounts {
    crew: Crew<Probe>,
    statvfs: Statvfs,
    present: Vec<(Mount, Job<Probe>)>,
    /// Kept while stuck, so that mounting the same dead server again sends no second call.
    departed: HashMap<PathBuf, Job<Probe>>,
    skips: Skips,
}

impl Mounts {
    fn new(statvfs: Statvfs, skips: Skips) -> Self {
        Self {
            crew: Crew::new("statvfs"),
            statvfs,
            present: Vec::new(),
            departed: HashMap::new(),
            skips,
        }
    }

    fn replace(&mut self, mut mounts: Vec<Mount>) {
        // Mounts named `server:/path` go last, so that local ones do not queue behind them.
        mounts.sort_by_key(|mount| mount.device.contains(':'));
        self.departed.extend(self.present.drain(..).map(|(mount, job)| (mount.path, job)));
        for mount in mounts {
            let job = self.departed.remove(&mount.path).unwrap_or_else(|| {
                Job::new(Probe { path: mount.path.clone(), statvfs: self.statvfs, usage: None })
            });
            self.present.push((mount, job));
        }
        self.departed.retain(|_, job| job.is_running());
    }

    fn read(&mut self, deadline: Instant, out: &mut Samples) {
        self.crew.run(self.present.iter().map(|(_, job)| job), deadline);
        for (mount, job) in &self.present {
            let usage = job.finished().map(|probe| probe.usage);
            if usage.is_none() {
                let Mount { mountpoint, device, .. } = mount;
                let remedy = format_args!("{mountpoint} does not answer; check {device}");
                self.skips.add("mount_timeout", remedy);
            }
            push(mount, usage.flatten(), out);
        }
    }
}

fn push(mount: &Mount, usage: Option<Usage>, out: &mut Samples) {
    let labels = [&*mount.device, &mount.fstype, &mount.mountpoint];
    out.push(&FS_ERROR, &labels, usage.is_none().into());
    let Some(usage) = usage else { return };
    out.push(&FS_READ_ONLY, &labels, mount.read_only.into());
    let families = [&FS_SIZE, &FS_FREE, &FS_AVAILABLE, &FS_FILES, &FS_FILES_FREE];
    for (family, value) in families.into_iter().zip(usage) {
        out.push(family, &labels, value);
    }
}

pub fn parse(table: &[u8], rootfs: &Path) -> Vec<Mount> {
    // Of mounts stacked on one point, the last is on top, and is the one that statvfs describes.
    let mut seen = HashSet::new();
    let lines = table.rsplit(|&byte| byte == b'\n');
    let mut mounts: Vec<_> = lines
        .filter_map(|line| parse_line(line, rootfs))
        .filter(|mount| seen.insert(mount.mountpoint.clone()) && !is_ignored(mount))
        .collect();
    mounts.reverse();
    mounts
}

fn parse_line(line: &[u8], rootfs: &Path) -> Option<Mount> {
    let mut fields = line.split(|&byte| byte == b' ');
    let [device, point, fstype, options] = [(); 4].map(|()| fields.next());
    let point = system_calls::path_from(unescape(point?));
    let inside = point.strip_prefix(rootfs).or_else(|_| point.strip_prefix("/")).ok()?;
    Some(Mount {
        path: rootfs.join(inside),
        device: String::from_utf8_lossy(&unescape(device?)).into_owned(),
        fstype: String::from_utf8_lossy(fstype?).into_owned(),
        mountpoint: format!("/{}", inside.display()),
        read_only: options?.split(|&byte| byte == b',').any(|option| option == b"ro"),
    })
}

fn is_ignored(mount: &Mount) -> bool {
    IGNORED_TYPES.split(' ').any(|ignored| ignored == mount.fstype)
        || IGNORED_TREES.iter().any(|tree| Path::new(&mount.mountpoint).starts_with(tree))
        || IGNORED_BELOW.iter().any(|folder| mount.mountpoint.starts_with(folder))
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

    fn blocking_statvfs(path: &Path) -> Option<Usage> {
        if path.starts_with("/dead") {
            CALLS_TO_DEAD_MOUNTS.fetch_add(1, SeqCst);
            while SERVER_IS_GONE.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        Some([100.0; 5])
    }

    #[test]
    fn failure_01_dead_mounts_are_flagged_asked_once_and_return() {
        let table = b"a /before ext4 rw\nb /dead/local ext4 rw\nc /after ext4 rw\n\
                      d /dead/one xfs rw\ne /dead/two lustre rw\nf /alive nfs4 rw\n";
        let mut mounts = Mounts::new(blocking_statvfs, Skips::new("host"));
        let read = |mounts: &mut Mounts, table: &[u8]| {
            let mut out = Samples::default();
            mounts.replace(parse(table, Path::new("/")));
            mounts.read(Instant::now() + READ_DEADLINE, &mut out);
            out
        };
        for _ in 0..100 {
            let out = read(&mut mounts, table);
            for (mount, _) in &mounts.present {
                let labels = [&*mount.device, &mount.fstype, &mount.mountpoint];
                let dead = mount.mountpoint.starts_with("/dead");
                assert_eq!(out.get(FS_ERROR.name, &labels), Some(dead.into()), "{mount:?}");
                assert_eq!(out.get(FS_SIZE.name, &labels), (!dead).then_some(100.0));
            }
            assert_eq!(read(&mut mounts, b"").len(), 0);
        }
        assert_eq!(CALLS_TO_DEAD_MOUNTS.load(SeqCst), 3);

        SERVER_IS_GONE.store(false, SeqCst);
        while mounts.departed.values().any(Job::is_running) {
            std::thread::yield_now();
        }
        assert_eq!(read(&mut mounts, table).count(FS_SIZE.name), 6);
        read(&mut mounts, b"");
        assert!(mounts.departed.is_empty());
    }

    #[test]
    fn only_whole_path_components_are_ignored_or_stripped() {
        let table =
            b"a /system ext4 rw\nb /sys/x tmpfs rw\nc /host/data xfs ro\nd /hostel xfs rw\n";
        let mounts = parse(table, Path::new("/host"));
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
            let mounts = parse(&table, Path::new("/"));
            prop_assert_eq!(mounts[0].path.as_os_str().as_bytes(), [b"/mnt/x", &*name].concat());
        }
    }
}
