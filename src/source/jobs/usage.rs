//! A job's use and limits, from the files of its cgroups.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::{self, number, read};
use super::hot_file::HotFile;
use super::search::{JobCgroup, Tree};
use crate::format::cgroup::{self, MemoryNames, VERSION_1, VERSION_2, cores, keyed};

/// The cgroup folders of one job. Each figure is a sum over its folders in one hierarchy.
pub struct Cgroups {
    memory: Vec<PathBuf>,
    memory_is_version_1: bool,
    charged: Vec<HotFile>,
    cpu: Vec<HotFile>,
    cpu_is_version_1: bool,
    unified: Vec<PathBuf>,
    /// For the cgroup v1 hierarchies that hold only limits: where they are mounted, and the job's paths.
    mounts: PathBuf,
    below_tops: Vec<PathBuf>,
    /// Cgroup v1 counts a kill only in the innermost cgroup, which may be removed before the job ends.
    kills_by_folder: BTreeMap<PathBuf, u64>,
}

impl Cgroups {
    pub fn new(name: &str, cgroups: &[JobCgroup]) -> Self {
        let in_tree = |tree| cgroups.iter().filter(move |cgroup| cgroup.place.tree == tree);
        let folders = |tree| in_tree(tree).map(|cgroup| cgroup.folder(name)).collect::<Vec<_>>();
        let first = &cgroups[0].place;
        let memory_is_version_1 = first.tree == Tree::Memory;
        let cpu_is_version_1 = in_tree(Tree::Cpuacct).next().is_some();
        let limited = if cpu_is_version_1 { Tree::Cpuacct } else { first.tree };
        let hot =
            |tree, file| in_tree(tree).map(|it| HotFile::new(it.folder(name).join(file))).collect();
        let (memory, names) = if memory_is_version_1 {
            (Tree::Memory, &VERSION_1)
        } else {
            (Tree::Unified, &VERSION_2)
        };
        Self {
            memory: folders(memory),
            memory_is_version_1,
            charged: hot(memory, names.charged),
            cpu: if cpu_is_version_1 {
                hot(Tree::Cpuacct, "cpuacct.usage")
            } else {
                hot(Tree::Unified, "cpu.stat")
            },
            cpu_is_version_1,
            unified: folders(Tree::Unified),
            mounts: first.top.parent().unwrap_or(&first.top).to_owned(),
            below_tops: in_tree(limited)
                .filter(|_| limited != Tree::Unified)
                .map(|cgroup| cgroup.place.below_top.join(name))
                .collect(),
            kills_by_folder: BTreeMap::new(),
        }
    }

    fn memory_names(&self) -> &'static MemoryNames {
        if self.memory_is_version_1 { &VERSION_1 } else { &VERSION_2 }
    }

    pub fn cpu_seconds(&mut self, room: u64) -> Option<f64> {
        if self.cpu_is_version_1 {
            Some(sum(&mut self.cpu, |file| file.read(room, cgroup::number))? / 1e9)
        } else {
            Some(
                sum(&mut self.cpu, |file| file.read(room, |text| keyed(text, "usage_usec")))? / 1e6,
            )
        }
    }

    /// The memory charged to the job, including page cache.
    pub fn charged_bytes(&mut self, room: u64) -> Option<f64> {
        sum(&mut self.charged, |file| file.read(room, cgroup::number))
    }

    pub fn inactive_cache_bytes(&self) -> Option<f64> {
        let key = self.memory_names().inactive_cache;
        sum(&self.memory, |at| keyed(&read(&at.join("memory.stat"))?, key))
    }

    pub fn memory_limit_bytes(&self) -> Option<f64> {
        let name = self.memory_names().limit;
        sum(&self.memory, |at| number(&at.join(name)))
    }

    pub fn cpu_limit_cores(&self) -> Option<f64> {
        let limits = self.below_tops.iter().map(|path| version_1_cores(&self.mounts, path));
        if self.below_tops.is_empty() {
            self.unified.iter().map(|at| version_2_cores(at)).sum()
        } else {
            limits.sum()
        }
    }

    /// The job's OOM kills. Cgroup v1 needs an expensive walk of its subtree, done only if
    /// `may_have_risen`.
    pub fn oom_kills(&mut self, may_have_risen: bool) -> Option<f64> {
        let kills = |file: PathBuf| keyed(&read(&file)?, "oom_kill");
        if !self.memory_is_version_1 {
            return sum(&self.memory, |at| kills(at.join("memory.events")));
        }
        if may_have_risen {
            for top in &self.memory {
                for folder in files::subtree(top.clone()) {
                    let count = kills(folder.join("memory.oom_control"));
                    if let Some(count) = count.filter(|&count| count > 0 || folder == *top) {
                        let known = self.kills_by_folder.entry(folder).or_default();
                        *known = count.max(*known);
                    }
                }
            }
        }
        self.kills_by_folder.values().map(|&count| count as f64).reduce(|a, b| a + b)
    }

    /// Detects an ended job whose cgroup the scheduler failed to remove. Only cgroup v2 shows this.
    pub fn has_no_process(&self) -> bool {
        let populated = |at: &PathBuf| keyed(&read(&at.join("cgroup.events"))?, "populated");
        self.below_tops.is_empty() && sum(&self.unified, populated) == Some(0.0)
    }
}

/// The sum of a figure over `parts`. `None` unless every part has it.
fn sum<T>(parts: impl IntoIterator<Item = T>, figure: impl Fn(T) -> Option<u64>) -> Option<f64> {
    parts.into_iter().map(|part| Some(figure(part)? as f64)).reduce(|a, b| Some(a? + b?))?
}

fn version_1_cores(mounts: &Path, path: &Path) -> Option<f64> {
    let quota = ["cpu", "cpu,cpuacct"].into_iter().find_map(|tree| {
        let setting = |name| number(&mounts.join(tree).join(path).join(name));
        cores(setting("cpu.cfs_quota_us")?, setting("cpu.cfs_period_us")?)
    });
    // A cgroup that is not confined lists all of the machine's CPUs.
    let cpus =
        |at: &Path| cgroup::count_cpus(&read(&mounts.join("cpuset").join(at).join("cpuset.cpus"))?);
    least(quota, cpus(path).filter(|&own| Some(own) != cpus(Path::new(""))))
}

fn version_2_cores(folder: &Path) -> Option<f64> {
    let quota = read(&folder.join("cpu.max")).and_then(|text| cgroup::cores_of_cpu_max(&text));
    least(quota, read(&folder.join("cpuset.cpus")).and_then(|text| cgroup::count_cpus(&text)))
}

fn least(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::min)
}
