//! A cgroup's file that is read at every scrape. Opening one costs several times as much as reading it.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Instant;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The limit on open files to ask for, which is enough for the most jobs that are read.
const WANTED_DESCRIPTORS: u64 = 8192;
/// Descriptors left free for connections and the other sources.
const RESERVED_DESCRIPTORS: u64 = 2048;
/// The `statfs` types of cgroup v1 and v2. Only their files stay open: others can be replaced meanwhile.
const CGROUP_FILESYSTEMS: [u64; 2] = [0x0027_e0eb, 0x6367_7270];

/// Raises the limit on open files as far as is allowed, and returns how many may stay open.
pub fn make_room() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let [current, wanted] =
        [current, maximum].map(|it| it.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS));
    let is_raised = wanted > current
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    if is_raised { wanted } else { current }.saturating_sub(RESERVED_DESCRIPTORS)
}

/// A file that stays open between scrapes, as long as there are descriptors to spare.
pub struct HotFile {
    path: PathBuf,
    open: Option<File>,
    /// When the cgroup was removed. Until the next search, the path may belong to the slot's next job.
    lost_at: Option<Instant>,
}

impl HotFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: None, lost_at: None }
    }

    /// Reads and parses the file. It stays open if its descriptor is below `room`, from [`make_room`].
    pub fn read(&mut self, room: u64, parse: impl Fn(&str) -> Option<u64>) -> Option<u64> {
        if self.lost_at.is_some_and(|at| at.elapsed() < super::SEARCH_INTERVAL) {
            return None;
        }
        let was_open = self.open.is_some();
        let file = self.open.take().or_else(|| File::open(&self.path).ok())?;
        let mut bytes = [0; 512];
        let length = file
            .read_at(&mut bytes, 0)
            .inspect_err(|_| self.lost_at = Some(Instant::now()))
            .ok()?;
        // Descriptors are given out from the lowest, so the number tells how many are in use.
        let may_stay = || {
            let is_cgroup =
                |it: rustix::fs::StatFs| CGROUP_FILESYSTEMS.contains(&(it.f_type as u64));
            (file.as_raw_fd() as u64) < room && rustix::fs::fstatfs(&file).is_ok_and(is_cgroup)
        };
        if was_open || may_stay() {
            self.open = Some(file);
        }
        parse(str::from_utf8(&bytes[..length]).ok()?)
    }
}
