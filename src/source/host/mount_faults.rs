//! Finds the faults of a mount: hung, remounted read-only, or out of inodes.

use std::time::{Duration, Instant};

use super::collectors::filesystem::Mount;
use super::system_calls::FilesystemUsage;
use crate::model::faults::{HardwareFault, table};

/// A mount counts as hung after this long without an answer. A busy file server may take a few seconds.
const HUNG_AFTER: Duration = Duration::from_secs(5);
/// The errors that a mount gives once its server or disk has gone.
const DEAD_MOUNT_ERRORS: [&str; 4] = [
    "stale file handle",
    "transport endpoint is not connected",
    "input/output error",
    "host is down",
];
/// The file system types that the kernel makes read-only after an error.
const DISK_TYPES: [&str; 8] = ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "exfat"];
const MIN_INODES: f64 = 100.0;

/// The state kept for one mount between readings.
#[derive(Clone, Copy)]
pub struct MountHistory {
    began_writable: bool,
    silent_since: Option<Instant>,
}

impl MountHistory {
    pub fn new(mount: &Mount) -> Self {
        Self { began_writable: !mount.read_only, silent_since: None }
    }

    /// Whether the mount does not answer, but not yet for long enough to count as hung.
    pub fn is_in_doubt(&self, now: Instant) -> bool {
        self.silent_since.is_some_and(|since| now - since < HUNG_AFTER)
    }

    /// Returns the mount's fault, if any. `answer` is `None` if `statvfs` has not returned.
    pub fn diagnose(
        &mut self,
        mount: &Mount,
        answer: Option<&Result<FilesystemUsage, String>>,
        now: Instant,
    ) -> Option<HardwareFault> {
        self.silent_since = answer.is_none().then(|| self.silent_since.unwrap_or(now));
        let Mount { mountpoint, device, fstype, .. } = mount;
        let was_remounted = mount.read_only
            && (self.began_writable || mount.is_forced_read_only)
            && DISK_TYPES.contains(&fstype.as_str());
        let (kind, more) = match answer {
            None if !self.is_in_doubt(now) => (&table::MOUNT_HUNG, String::new()),
            Some(Err(why)) if DEAD_MOUNT_ERRORS.contains(&why.as_str()) => {
                (&table::MOUNT_HUNG, format!(": {why}"))
            }
            _ if was_remounted => (&table::READ_ONLY, String::new()),
            Some(&Ok([.., inodes, free])) if lacks_inodes(mount, inodes, free) => {
                (&table::NO_INODES, format!(": {free} of {inodes} are free"))
            }
            _ => return None,
        };
        Some(kind.found(format!("{mountpoint}, from {device}{more}")).in_part(mountpoint))
    }
}

/// A file system without an inode table reports 0 inodes. FUSE and Ceph report made-up counts.
fn lacks_inodes(mount: &Mount, inodes: f64, free: f64) -> bool {
    free < MIN_INODES.min(inodes / 100.0)
        && !mount.read_only
        && !["fuse", "ceph"].iter().any(|kind| mount.fstype.starts_with(kind))
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::source::host::collectors::filesystem::parse;

    fn mount(line: &str) -> Mount {
        parse(line.as_bytes(), Path::new("/"), &Default::default()).remove(0)
    }

    #[test]
    fn only_a_real_lack_of_inodes_or_a_dead_server_is_a_fault() {
        let inodes = |all, free| Ok([1e9, 1e9, 1e9, all, free]);
        for (line, answer, fault) in [
            ("d /a ext4 rw", inodes(1e6, 0.0), Some("no_inodes")),
            ("d /a ext4 rw", inodes(1e9, 1e6), None),
            ("d /a tmpfs rw", inodes(64.0, 60.0), None),
            ("d /a btrfs rw", inodes(0.0, 0.0), None),
            ("d /a ext4 ro", inodes(1e6, 0.0), None),
            ("d /a fuse.ceph-fuse rw", inodes(1e6, 0.0), None),
            ("s:/ /a nfs4 rw", Err("stale file handle".into()), Some("mount_hung")),
            ("s:/ /a nfs4 rw", Err("permission denied".into()), None),
        ] {
            let mount = mount(line);
            let found = MountHistory::new(&mount).diagnose(&mount, Some(&answer), Instant::now());
            assert_eq!(found.map(|found| found.kind.name), fault, "{line} {answer:?}");
        }
    }

    #[test]
    fn a_mount_is_hung_after_five_seconds_of_unbroken_silence() {
        let (mount, start, usage) = (mount("s:/ /a nfs4 rw"), Instant::now(), Ok([1e6; 5]));
        let mut history = MountHistory::new(&mount);
        let hung = [(0, false), (4, true), (5, false), (9, false), (10, false), (11, true)].map(
            |(second, answers)| {
                let now = start + Duration::from_secs(second);
                history.diagnose(&mount, answers.then_some(&usage), now).is_some()
            },
        );
        assert_eq!(hung, [false, false, false, false, true, false]);
    }
}
