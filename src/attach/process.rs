//! Reads processes and threads from `/proc`. None of this needs ptrace permission.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::thread::{CpuSet, sched_setaffinity};

use crate::text::decode;

/// A process as it was when it was listed.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub user: u32,
    /// The kernel's short name (`comm`).
    pub name: String,
    pub arguments: Vec<String>,
    /// In clock ticks since boot. Distinguishes the process from a later one with the same pid.
    pub start_time: u64,
}

/// One reading of a thread.
#[derive(Clone, Copy, Default)]
pub struct ThreadState {
    /// `R` running or runnable, `S` asleep, `D` in uninterruptible I/O, `T` stopped.
    pub state: char,
    /// Seconds on a CPU (`ran`) and in the run queue (`waited`).
    pub ran: f64,
    pub waited: f64,
    /// The number of time slices that the thread has run.
    pub turns: u64,
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| decode(&bytes))
}

/// Splits a `stat` file into the name, which can hold any character, and the fields from the third on.
fn stat_fields(stat: &str) -> Option<(&str, Vec<&str>)> {
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some((name, rest.split_ascii_whitespace().collect()))
}

/// Every living process, by its id.
pub fn all() -> BTreeMap<u32, Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| Some((pid, Process::read(pid)?))).collect()
}

/// The pid of the process that owns a thread id, such as one from `top -H`.
pub fn owner_of_thread(id: u32) -> Option<u32> {
    let status = read(format!("/proc/{id}/status"))?;
    status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
}

impl Process {
    /// Returns `None` if the process has ended, including a zombie.
    fn read(pid: u32) -> Option<Self> {
        let stat = read(format!("/proc/{pid}/stat"))?;
        let (name, fields) =
            stat_fields(&stat).filter(|(_, own)| !matches!(own.first(), Some(&("Z" | "X"))))?;
        let command = read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            user: fs::metadata(format!("/proc/{pid}")).ok()?.uid(),
            name: name.to_owned(),
            arguments: command.trim_end_matches('\0').split('\0').map(str::to_owned).collect(),
            start_time: fields.get(19)?.parse().ok()?,
        })
    }

    fn path(&self, below: &str) -> PathBuf {
        format!("/proc/{}/{below}", self.pid).into()
    }

    pub fn is_alive(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.start_time == self.start_time)
    }

    pub fn is_python(&self) -> bool {
        let is_named = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
        };
        // Another user's `exe` link is unreadable, and Ray's workers rewrite their command lines.
        fs::read_link(self.path("exe")).map_or_else(
            |_| is_named(Path::new(&self.arguments[0])) || self.name.starts_with("ray::"),
            |program| is_named(&program),
        )
    }

    /// Whether the process has mapped a file whose path contains one of `parts`.
    pub fn maps_any(&self, parts: &[&str]) -> bool {
        read(self.path("maps")).is_some_and(|maps| parts.iter().any(|part| maps.contains(part)))
    }

    /// The environment at process start. Empty if this user may not read it.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let text = read(self.path("environ")).unwrap_or_default();
        let pairs = text.split('\0').filter_map(|entry| entry.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// The inodes of the process's sockets, and whether it has a GPU device open.
    pub fn open_files(&self) -> (HashSet<u32>, bool) {
        let (mut sockets, mut has_gpu) = (HashSet::new(), false);
        for entry in fs::read_dir(self.path("fd")).into_iter().flatten().flatten() {
            let Ok(target) = fs::read_link(entry.path()) else { continue };
            let target = target.to_string_lossy();
            let inode = target.strip_prefix("socket:[").and_then(|rest| rest.strip_suffix(']'));
            sockets.extend(inode.and_then(|digits| digits.parse::<u32>().ok()));
            has_gpu |=
                ["/dev/nvidia", "/dev/kfd", "/dev/accel"].iter().any(|own| target.starts_with(own));
        }
        (sockets, has_gpu)
    }

    /// The process's network namespace.
    pub fn network(&self) -> Option<PathBuf> {
        fs::read_link(self.path("ns/net")).ok()
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        let pages: u64 = read(self.path("statm"))?.split(' ').nth(1)?.parse().ok()?;
        Some(pages * rustix::param::page_size() as u64)
    }

    /// Resolves `path` as the process sees it, which may be inside a container.
    pub fn own_path(&self, path: &str) -> PathBuf {
        match path.strip_prefix('/') {
            Some(below_root) => self.path("root").join(below_root),
            None => self.path("cwd").join(path),
        }
    }

    pub fn thread(&self, id: u32) -> Option<ThreadState> {
        let stat = read(self.path(&format!("task/{id}/stat")))?;
        let state = stat_fields(&stat)?.1.first()?.chars().next()?;
        let times = read(self.path(&format!("task/{id}/schedstat"))).unwrap_or_default();
        let mut figures = times.split_ascii_whitespace().map(|own| own.parse::<u64>().unwrap_or(0));
        let [ran, waited, turns] = [(); 3].map(|()| figures.next().unwrap_or(0));
        Some(ThreadState { state, ran: ran as f64 / 1e9, waited: waited as f64 / 1e9, turns })
    }

    /// How many seconds ago a thread last ran, where the scheduler shows that.
    pub fn seconds_since_run(&self, id: u32) -> Option<f64> {
        let last_run = |path: &Path| {
            let text = read(path)?;
            let line = text.lines().find(|line| line.starts_with("se.exec_start"))?;
            line.rsplit(' ').next()?.parse::<f64>().ok().filter(|&milliseconds| milliseconds > 0.0)
        };
        let then = last_run(&self.path(&format!("task/{id}/sched")))?;
        let stat = read(self.path(&format!("task/{id}/stat")))?;
        let cpu: usize =
            stat_fields(&stat)?.1.get(36)?.parse().ok().filter(|&own| own < CpuSet::MAX_CPU)?;
        // Each CPU has its own scheduler clock, so read the current time on the thread's CPU.
        let read_clock = move || {
            let mut only = CpuSet::new();
            only.set(cpu);
            sched_setaffinity(None, &only).ok()?;
            last_run(Path::new("/proc/thread-self/sched"))
        };
        let now = std::thread::Builder::new().spawn(read_clock).ok()?.join().ok()??;
        Some(((now - then) / 1e3).max(0.0))
    }
}
