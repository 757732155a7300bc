//! The limits and use of this process's own cgroup, version 1 or 2.

use std::path::{Component, Path, PathBuf};

use super::kernel_file::{Buffer, KernelFile, read_once};
use super::parse::count;
use crate::config::Paths;
use crate::metrics::Samples;
use crate::source::host::families as f;

/// Version 1 writes "no limit" as the largest multiple of the page size.
const NO_LIMIT_FROM: f64 = (1u64 << 62) as f64;

/// A number in a file: the whole first word, or the word after a key.
struct Number {
    file: KernelFile,
    key: Option<&'static str>,
    per_unit: f64,
}

impl Number {
    fn new(folder: &Path, name: &str, key: Option<&'static str>, per_unit: f64) -> Self {
        Self { file: KernelFile::new(folder.join(name)), key, per_unit }
    }

    fn read(&mut self, buffer: &mut Buffer) -> Option<f64> {
        Some(parse_number(&self.file.text(buffer)?, self.key)? / self.per_unit)
    }
}

pub fn parse_number(text: &str, key: Option<&str>) -> Option<f64> {
    let mut words = text.split_ascii_whitespace();
    if let Some(key) = key {
        words.find(|word| *word == key)?;
    }
    count(words.next()?)
}

pub fn parse_cpu_max(text: &str) -> Option<(f64, f64)> {
    let (quota, period) = text.trim().split_once(' ')?;
    count(quota).zip(count(period))
}

/// This process's path in one hierarchy, from `/proc/self/cgroup`.
pub fn parse_membership<'a>(text: &'a str, controller: &str) -> Option<&'a Path> {
    text.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let path = Path::new(path.trim_start_matches('/'));
        let stays_inside = path.components().all(|part| part != Component::ParentDir);
        (controllers.split(',').any(|name| name == controller) && stays_inside).then_some(path)
    })
}

enum Quota {
    /// `cpu.max`: quota and period on one line.
    Unified(KernelFile),
    Split {
        quota: Number,
        period: Number,
    },
}

impl Quota {
    fn cores(&mut self, buffer: &mut Buffer) -> Option<f64> {
        let (quota, period) = match self {
            Self::Unified(file) => parse_cpu_max(&file.text(buffer)?)?,
            Self::Split { quota, period } => (quota.read(buffer)?, period.read(buffer)?),
        };
        (period > 0.0).then(|| quota / period)
    }
}

pub struct Cgroup {
    /// One per level, because a parent's limit binds its children.
    memory_limits: Vec<Number>,
    quotas: Vec<Quota>,
    memory_usage: Number,
    inactive_cache: Number,
    cpu_usage: Number,
    cpu_throttled: Number,
}

impl Cgroup {
    pub fn of_this_process(paths: &Paths) -> Self {
        let membership = read_once(&paths.procfs.join("self/cgroup")).unwrap_or_default();
        let root = paths.sysfs.join("fs/cgroup");
        let levels = |controller: &str| levels(&root.join(controller), &membership, controller);
        if root.join("memory").is_dir() {
            Self::version_1(&levels("memory"), &levels("cpu"), &levels("cpuacct")[0])
        } else {
            Self::version_2(&levels(""))
        }
    }

    fn version_1(memory: &[PathBuf], cpu: &[PathBuf], cpuacct: &Path) -> Self {
        let plain = |folder: &PathBuf, name| Number::new(folder, name, None, 1.0);
        let quota = |folder| Quota::Split {
            quota: plain(folder, "cpu.cfs_quota_us"),
            period: plain(folder, "cpu.cfs_period_us"),
        };
        Self {
            memory_limits: memory.iter().map(|at| plain(at, "memory.limit_in_bytes")).collect(),
            quotas: cpu.iter().map(quota).collect(),
            memory_usage: plain(&memory[0], "memory.usage_in_bytes"),
            inactive_cache: Number::new(
                &memory[0],
                "memory.stat",
                Some("total_inactive_file"),
                1.0,
            ),
            cpu_usage: Number::new(cpuacct, "cpuacct.usage", None, 1e9),
            cpu_throttled: Number::new(&cpu[0], "cpu.stat", Some("throttled_time"), 1e9),
        }
    }

    fn version_2(levels: &[PathBuf]) -> Self {
        let own = &levels[0];
        let quota = |at: &PathBuf| Quota::Unified(KernelFile::new(at.join("cpu.max")));
        Self {
            memory_limits: levels
                .iter()
                .map(|at| Number::new(at, "memory.max", None, 1.0))
                .collect(),
            quotas: levels.iter().map(quota).collect(),
            memory_usage: Number::new(own, "memory.current", None, 1.0),
            inactive_cache: Number::new(own, "memory.stat", Some("inactive_file"), 1.0),
            cpu_usage: Number::new(own, "cpu.stat", Some("usage_usec"), 1e6),
            cpu_throttled: Number::new(own, "cpu.stat", Some("throttled_usec"), 1e6),
        }
    }

    pub fn read(&mut self, buffer: &mut Buffer, out: &mut Samples) {
        let limits = self.memory_limits.iter_mut().filter_map(|limit| limit.read(buffer));
        let limit = limits.filter(|&bytes| bytes < NO_LIMIT_FROM).reduce(f64::min);
        out.push_some(&f::CGROUP_MEMORY_LIMIT, &[], limit);
        if let Some(usage) = self.memory_usage.read(buffer) {
            out.push(&f::CGROUP_MEMORY_USAGE, &[], usage);
            let working_set =
                self.inactive_cache.read(buffer).map(|cache| (usage - cache).max(0.0));
            out.push_some(&f::CGROUP_MEMORY_WORKING_SET, &[], working_set);
        }
        let cores = self.quotas.iter_mut().filter_map(|quota| quota.cores(buffer)).reduce(f64::min);
        out.push_some(&f::CGROUP_CPU_LIMIT, &[], cores);
        out.push_some(&f::CGROUP_CPU_USAGE, &[], self.cpu_usage.read(buffer));
        out.push_some(&f::CGROUP_CPU_THROTTLED, &[], self.cpu_throttled.read(buffer));
    }
}

/// This process's folder in one hierarchy, then its parents up to the mount. Never empty.
fn levels(mount: &Path, membership: &str, controller: &str) -> Vec<PathBuf> {
    let own = parse_membership(membership, controller);
    // A container may be told the host's path while its own group is mounted as the root.
    let own = own.filter(|path| mount.join(path).is_dir()).unwrap_or(Path::new(""));
    own.ancestors().map(|level| mount.join(level)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(files: &[(&str, &str)]) -> Samples {
        let root = tempfile::tempdir().unwrap();
        crate::testing::write_tree(root.path(), files);
        let paths =
            Paths { procfs: root.path().into(), sysfs: root.path().into(), ..Paths::default() };
        let mut out = Samples::default();
        Cgroup::of_this_process(&paths).read(&mut Buffer::default(), &mut out);
        out
    }

    #[test]
    fn the_tightest_limit_among_the_parents_counts() {
        let out = read(&[
            ("self/cgroup", "0::/job/step\n"),
            ("fs/cgroup/job/memory.max", "1000\n"),
            ("fs/cgroup/job/cpu.max", "400000 100000\n"),
            ("fs/cgroup/job/step/memory.max", "max\n"),
            ("fs/cgroup/job/step/cpu.max", "150000 100000\n"),
            ("fs/cgroup/job/step/cpu.stat", "usage_usec 2500000\nthrottled_usec 500000\n"),
        ]);
        assert_eq!(out.get(f::CGROUP_MEMORY_LIMIT.name, &[]), Some(1000.0));
        assert_eq!(out.get(f::CGROUP_CPU_LIMIT.name, &[]), Some(1.5));
        assert_eq!(out.get(f::CGROUP_CPU_USAGE.name, &[]), Some(2.5));
        assert_eq!(out.get(f::CGROUP_CPU_THROTTLED.name, &[]), Some(0.5));
    }

    #[test]
    fn version_1_is_read_from_the_root_inside_a_container() {
        let out = read(&[
            ("self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n"),
            ("fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("fs/cgroup/memory/memory.usage_in_bytes", "900\n"),
            ("fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 600\n"),
            ("fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
            ("fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ]);
        assert_eq!(out.get(f::CGROUP_MEMORY_LIMIT.name, &[]), None);
        assert_eq!(out.get(f::CGROUP_MEMORY_WORKING_SET.name, &[]), Some(300.0));
        assert_eq!(out.get(f::CGROUP_CPU_LIMIT.name, &[]), Some(0.5));
    }
}
