//! Finds the jobs' folders in the cgroup trees.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::names::{CgroupRole, JobKind, classify};
use super::problem_log::ProblemLog;

const MAX_JOBS: usize = 2000;
const MAX_LISTINGS: usize = 5000;
const MAX_DEPTH: usize = 6;
const MAX_LEARNT_PLACES: usize = 256;

/// One cgroup hierarchy. All but `Unified` are cgroup v1.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Tree {
    Memory,
    Cpuacct,
    /// The only hierarchy that a Slurm job is in, if Slurm neither limits nor measures it.
    Freezer,
    Unified,
}

impl Tree {
    /// As `/proc/PID/cgroup` names it.
    pub fn controller(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Cpuacct => "cpuacct",
            Self::Freezer => "freezer",
            Self::Unified => "",
        }
    }
}

/// A folder that holds jobs' folders.
#[derive(PartialEq)]
pub struct JobsParent {
    pub tree: Tree,
    /// Where the tree is mounted.
    pub top: PathBuf,
    pub below_top: PathBuf,
}

/// A job's folder in one tree.
#[derive(Clone, PartialEq)]
pub struct JobCgroup {
    pub place: Arc<JobsParent>,
    pub inode: u64,
}

/// A job's kind and cgroups. Several slurmds on one machine each give it a cgroup in the same hierarchy.
#[derive(Clone, PartialEq)]
pub struct JobLocation {
    pub kind: JobKind,
    pub cgroups: Vec<JobCgroup>,
}

impl JobCgroup {
    pub fn folder(&self, name: &str) -> PathBuf {
        [&self.place.top, &self.place.below_top, Path::new(name)].iter().collect()
    }
}

/// The jobs, by the name of their folder.
pub type FoundJobs = HashMap<String, JobLocation>;

/// Searches the schedulers' usual folders, and those learnt from the cgroups of GPU processes.
#[derive(Default)]
pub struct Search {
    learnt: BTreeSet<(Tree, PathBuf)>,
}

impl Search {
    pub fn learn(&mut self, tree: Tree, below_top: &Path) {
        if self.learnt.len() < MAX_LEARNT_PLACES {
            self.learnt.insert((tree, below_top.to_owned()));
        }
    }

    pub fn run(&mut self, mounts: &Path, problem_log: &mut ProblemLog) -> FoundJobs {
        let mut walk =
            CgroupSearch { jobs: FoundJobs::default(), listed: BTreeSet::new(), problem_log };
        for (tree, top) in trees(mounts) {
            walk.list(JobsParent { tree, top: top.clone(), below_top: PathBuf::new() }, MAX_DEPTH);
            self.learnt.retain(|(own, below_top)| {
                let place = || JobsParent { tree, top: top.clone(), below_top: below_top.clone() };
                *own != tree || walk.list(place(), 0)
            });
        }
        if walk.jobs.len() > MAX_JOBS {
            walk.problem_log.note("job_limit", format!("only the {MAX_JOBS} oldest jobs are read"));
            let mut jobs: Vec<_> = walk.jobs.into_iter().collect();
            jobs.sort_unstable_by_key(|(_, found)| found.cgroups[0].inode);
            return jobs.into_iter().take(MAX_JOBS).collect();
        }
        walk.jobs
    }
}

fn trees(mounts: &Path) -> Vec<(Tree, PathBuf)> {
    let first_of = |tree, names: &[&str]| {
        Some((tree, names.iter().map(|name| mounts.join(name)).find(|top| top.is_dir())?))
    };
    let version_1 = [
        first_of(Tree::Memory, &["memory"]),
        first_of(Tree::Cpuacct, &["cpuacct", "cpu,cpuacct"]),
        first_of(Tree::Freezer, &["freezer"]),
        first_of(Tree::Unified, &["unified"]),
    ];
    match version_1 {
        [None, None, None, None] => vec![(Tree::Unified, mounts.to_owned())],
        some => some.into_iter().flatten().collect(),
    }
}

struct CgroupSearch<'a> {
    jobs: FoundJobs,
    listed: BTreeSet<PathBuf>,
    problem_log: &'a mut ProblemLog,
}

impl CgroupSearch<'_> {
    /// Returns whether the folder could be listed, and had not been already.
    fn list(&mut self, place: JobsParent, levels_left: usize) -> bool {
        let (path, place) = (place.top.join(&place.below_top), Arc::new(place));
        if self.listed.len() == MAX_LISTINGS {
            self.problem_log
                .note("folder_limit", format!("only {MAX_LISTINGS} cgroups are searched"));
            return false;
        }
        if !self.listed.insert(path.clone()) {
            return false;
        }
        let entries = match path.read_dir() {
            Ok(entries) => entries,
            Err(error) => {
                if error.kind() == ErrorKind::PermissionDenied {
                    let explanation = format!(
                        "cannot look for jobs in {}: {error}; let this user read that folder",
                        path.display()
                    );
                    self.problem_log.note("unreadable_cgroup", explanation);
                }
                return false;
            }
        };
        let parent = place.below_top.file_name().unwrap_or_default().to_string_lossy();
        for entry in entries.flatten().filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()))
        {
            let name = entry.file_name();
            match name.to_str().map(|text| (text, classify(&parent, text))) {
                Some((name, CgroupRole::Job(kind))) => {
                    self.add(name, kind, JobCgroup { place: place.clone(), inode: entry.ino() });
                }
                Some((name, CgroupRole::MayHoldJobs)) if levels_left > 0 => {
                    let (top, below_top) = (place.top.clone(), place.below_top.join(name));
                    self.list(JobsParent { tree: place.tree, top, below_top }, levels_left - 1);
                }
                Some((name, CgroupRole::NotUnderstood)) => {
                    let path = place.below_top.join(name);
                    let explanation = format!(
                        "the cgroup {} is not a known kind of job, and is skipped",
                        path.display()
                    );
                    self.problem_log.note("unknown_cgroup", explanation);
                }
                _ => {}
            }
        }
        true
    }

    fn add(&mut self, name: &str, kind: JobKind, cgroup: JobCgroup) {
        let Some(found) = self.jobs.get_mut(name) else {
            self.jobs.insert(name.to_owned(), JobLocation { kind, cgroups: vec![cgroup] });
            return;
        };
        // A user can name a cgroup after another's container, so the first match wins: usual places
        // come first.
        let is_first = found.cgroups.iter().all(|own| own.place.tree != cgroup.place.tree);
        if is_first || kind.scheduler() == "slurm" {
            found.cgroups.push(cgroup);
        }
    }
}
