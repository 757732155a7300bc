//! The limits and use of this process's own cgroup, version 1 or 2.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use crate::config::Paths;
use crate::format::cgroup::{self, VERSION_1, VERSION_2};
use crate::metrics::{Samples, families};
use crate::model::hardware::{self, Hardware};
use crate::source::host::collector::{Collector, CollectorSetup};
use crate::source::host::fault::ReadError;
use crate::source::host::kernel_file::{KernelFile, Reader};
use crate::source::host::system_calls::is_generated;

families! {
    CGROUP_MEMORY_LIMIT: Gauge "swarmscope_cgroup_memory_limit_bytes" []
        "Memory limit of swarmscope's own container or service.";
    CGROUP_MEMORY_USAGE: Gauge "swarmscope_cgroup_memory_usage_bytes" []
        "Memory charged to that cgroup, with page cache.";
    CGROUP_MEMORY_WORKING_SET: Gauge "swarmscope_cgroup_memory_working_set_bytes" []
        "Memory charged to that cgroup, less inactive page cache.";
    CGROUP_CPU_LIMIT: Gauge "swarmscope_cgroup_cpu_limit_cores" [] "CPU quota of that cgroup.";
    CGROUP_CPU_USAGE: Counter "swarmscope_cgroup_cpu_usage_seconds_total" []
        "CPU time used by that cgroup.";
    CGROUP_CPU_THROTTLED: Counter "swarmscope_cgroup_cpu_throttled_seconds_total" []
        "Time that the quota held that cgroup back.";
}

/// A number in a cgroup file: the whole content, or the word after `key`.
struct CgroupValue {
    file: KernelFile,
    key: Option<&'static str>,
    per_unit: f64,
}

impl CgroupValue {
    fn new(folder: &Path, name: &str, key: Option<&'static str>, per_unit: f64) -> Self {
        Self { file: KernelFile::single_record(folder.join(name)), key, per_unit }
    }

    fn limit(folder: &Path, name: &str) -> Self {
        Self { file: setting(folder, name), key: None, per_unit: 1.0 }
    }

    fn read(&mut self, reader: &mut Reader) -> Option<f64> {
        let text = reader.text(&mut self.file).ok()?;
        let number = match self.key {
            Some(key) => cgroup::keyed(&text, key),
            None => cgroup::number(&text),
        };
        Some(number? as f64 / self.per_unit)
    }
}

fn setting(folder: &Path, name: &str) -> KernelFile {
    KernelFile::single_record(folder.join(name)).steady()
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
    Unified(KernelFile),
    Split { quota: KernelFile, period: KernelFile },
}

impl Quota {
    fn cores(&mut self, reader: &mut Reader) -> Option<f64> {
        match self {
            Self::Unified(file) => cgroup::cores_of_cpu_max(&reader.text(file).ok()?),
            Self::Split { quota, period } => {
                let mut number = |file| cgroup::number(&reader.text(file).ok()?);
                cgroup::cores(number(quota)?, number(period)?)
            }
        }
    }
}

pub fn open(setup: &CollectorSetup, reader: &mut Reader) -> Box<dyn Collector> {
    Box::new(CgroupCollector::of_this_process(&setup.paths, reader))
}

struct CgroupCollector {
    /// One per level, because a parent's limit binds its children.
    memory_limits: Vec<CgroupValue>,
    quotas: Vec<Quota>,
    memory_usage: CgroupValue,
    inactive_cache: CgroupValue,
    cpu_usage: CgroupValue,
    cpu_throttled: CgroupValue,
    figures: hardware::OwnCgroup,
}

impl CgroupCollector {
    fn of_this_process(paths: &Paths, reader: &mut Reader) -> Self {
        let membership = reader.once(&paths.procfs.join("self/cgroup")).unwrap_or_default();
        // In a container, the membership is a path below the container's own mount, not the host's.
        let is_mounted = File::open(&paths.sysfs).is_ok_and(|folder| is_generated(&folder));
        let root = if is_mounted { Path::new("/sys") } else { &paths.sysfs }.join("fs/cgroup");
        reader.set_current_file(root.as_path().into());
        let levels = |controller: &str| levels(&root.join(controller), &membership, controller);
        if root.join("memory").is_dir() {
            Self::version_1(&levels("memory"), &levels("cpu"), &levels("cpuacct")[0])
        } else {
            Self::version_2(&levels(""))
        }
    }

    fn version_1(memory: &[PathBuf], cpu: &[PathBuf], cpuacct: &Path) -> Self {
        let quota = |at: &PathBuf| Quota::Split {
            quota: setting(at, "cpu.cfs_quota_us"),
            period: setting(at, "cpu.cfs_period_us"),
        };
        Self {
            memory_limits: memory
                .iter()
                .map(|at| CgroupValue::limit(at, VERSION_1.limit))
                .collect(),
            quotas: cpu.iter().map(quota).collect(),
            memory_usage: CgroupValue::new(&memory[0], VERSION_1.charged, None, 1.0),
            inactive_cache: CgroupValue::new(
                &memory[0],
                "memory.stat",
                Some(VERSION_1.inactive_cache),
                1.0,
            ),
            cpu_usage: CgroupValue::new(cpuacct, "cpuacct.usage", None, 1e9),
            cpu_throttled: CgroupValue::new(&cpu[0], "cpu.stat", Some("throttled_time"), 1e9),
            figures: hardware::OwnCgroup::default(),
        }
    }

    fn version_2(levels: &[PathBuf]) -> Self {
        let own = &levels[0];
        let quota = |at: &PathBuf| Quota::Unified(setting(at, "cpu.max"));
        Self {
            memory_limits: levels
                .iter()
                .map(|at| CgroupValue::limit(at, VERSION_2.limit))
                .collect(),
            quotas: levels.iter().map(quota).collect(),
            memory_usage: CgroupValue::new(own, VERSION_2.charged, None, 1.0),
            inactive_cache: CgroupValue::new(
                own,
                "memory.stat",
                Some(VERSION_2.inactive_cache),
                1.0,
            ),
            cpu_usage: CgroupValue::new(own, "cpu.stat", Some("usage_usec"), 1e6),
            cpu_throttled: CgroupValue::new(own, "cpu.stat", Some("throttled_usec"), 1e6),
            figures: hardware::OwnCgroup::default(),
        }
    }
}

impl Collector for CgroupCollector {
    /// Which files exist depends on the level and its controllers, so a missing one is not a fault.
    fn read(&mut self, reader: &mut Reader, out: &mut Samples) -> Result<(), ReadError> {
        let limits = self.memory_limits.iter_mut().filter_map(|limit| limit.read(reader));
        let limit = limits.reduce(f64::min);
        out.push_some(&CGROUP_MEMORY_LIMIT, &[], limit);
        let mut working_set = None;
        if let Some(usage) = self.memory_usage.read(reader) {
            out.push(&CGROUP_MEMORY_USAGE, &[], usage);
            working_set = self.inactive_cache.read(reader).map(|cache| (usage - cache).max(0.0));
            out.push_some(&CGROUP_MEMORY_WORKING_SET, &[], working_set);
        }
        let cores = self.quotas.iter_mut().filter_map(|quota| quota.cores(reader)).reduce(f64::min);
        out.push_some(&CGROUP_CPU_LIMIT, &[], cores);
        out.push_some(&CGROUP_CPU_USAGE, &[], self.cpu_usage.read(reader));
        out.push_some(&CGROUP_CPU_THROTTLED, &[], self.cpu_throttled.read(reader));
        self.figures = hardware::OwnCgroup {
            cpu_limit: cores,
            memory_limit_bytes: limit,
            memory_used_bytes: working_set,
        };
        if out.len() == 0 { Err(reader.found_nothing()) } else { Ok(()) }
    }

    fn fill(&self, hardware: &mut Hardware) {
        hardware.cgroup = self.figures;
    }
}

/// This process's folder in one hierarchy, then its parents up to the mount. Never empty.
fn levels(mount: &Path, membership: &str, controller: &str) -> Vec<PathBuf> {
    let own = parse_membership(membership, controller);
    // A container may see the host's path in `/proc/self/cgroup` while its own group is the mount's root.
    let own = own.filter(|path| mount.join(path).is_dir()).unwrap_or(Path::new(""));
    own.ancestors().map(|level| mount.join(level)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::host::collector::read_tree;

    #[test]
    fn the_tightest_limit_among_the_parents_counts() {
        let (out, hardware) = read_tree(
            open,
            &[
                ("self/cgroup", "0::/job/step\n"),
                ("fs/cgroup/job/memory.max", "1000\n"),
                ("fs/cgroup/job/cpu.max", "400000 100000\n"),
                ("fs/cgroup/job/step/memory.max", "max\n"),
                ("fs/cgroup/job/step/cpu.max", "150000 100000\n"),
                ("fs/cgroup/job/step/cpu.stat", "usage_usec 2500000\nthrottled_usec 500000\n"),
            ],
        );
        assert_eq!(out.get(CGROUP_MEMORY_LIMIT.name, &[]), Some(1000.0));
        assert_eq!(out.get(CGROUP_CPU_LIMIT.name, &[]), Some(1.5));
        assert_eq!(hardware.cgroup.cpu_limit, Some(1.5));
        assert_eq!(out.get(CGROUP_CPU_USAGE.name, &[]), Some(2.5));
        assert_eq!(out.get(CGROUP_CPU_THROTTLED.name, &[]), Some(0.5));
    }

    #[test]
    fn version_1_is_read_from_the_root_inside_a_container() {
        let (out, hardware) = read_tree(
            open,
            &[
                ("self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n"),
                ("fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
                ("fs/cgroup/memory/memory.usage_in_bytes", "900\n"),
                ("fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 600\n"),
                ("fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
                ("fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
            ],
        );
        assert_eq!(out.get(CGROUP_MEMORY_LIMIT.name, &[]), None);
        assert_eq!(out.get(CGROUP_MEMORY_WORKING_SET.name, &[]), Some(300.0));
        assert_eq!(hardware.cgroup.memory_used_bytes, Some(300.0));
        assert_eq!(out.get(CGROUP_CPU_LIMIT.name, &[]), Some(0.5));
    }
}
