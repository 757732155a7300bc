//! One survey of the machine: which jobs there are, and which job each GPU process is in.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::names::{JobKind, container_id_in};
use super::pod_names::{PodNames, Pods};
use super::problem_log::ProblemLog;
use super::prolog::{self, Grant};
use super::search::{FoundJobs, Search, Tree};
use super::{files, membership};
use crate::config::Paths;
use crate::format::cgroup::keyed;
use crate::metrics::{Skips, clip};

const MAX_PROCESSES: usize = 4096;
/// How long a process's cgroup is cached. A process seldom moves to another job.
const MEMBERSHIP_LIFETIME: Duration = Duration::from_secs(10);

/// The job that a GPU process is in. A process that is not visible in `/proc` has no entry.
#[derive(Clone)]
pub enum Owner {
    /// The name of the job's folder.
    Job(String),
    NoJob,
}

/// The result of one survey.
#[derive(Default)]
pub struct JobSurvey {
    pub jobs: FoundJobs,
    pub owners: HashMap<u32, Owner>,
    /// The user and the program of each GPU process that is in no job.
    pub programs: HashMap<u32, (u32, String)>,
    /// The id of the container that each GPU process is in, if any.
    pub containers: HashMap<u32, String>,
    pub grants: Vec<Grant>,
    /// `None` without pods. The error has the cause and the remedy.
    pub pods: Option<Result<Arc<Pods>, String>>,
    /// The whole machine's OOM kills. Read only if there are jobs in cgroup v1.
    pub oom_kills: Option<u64>,
}

/// Runs surveys, on a worker thread because any of its reads may hang.
pub struct Surveyor {
    paths: Paths,
    search: Search,
    pod_names: PodNames,
    memberships: HashMap<u32, (Instant, String)>,
    programs: HashMap<u32, (u32, String)>,
    problem_log: ProblemLog,
}

impl Surveyor {
    pub fn new(paths: Paths, skips: Skips) -> Self {
        let (search, memberships, programs) = Default::default();
        let pod_names = PodNames::new(&paths.rootfs);
        Self {
            paths,
            search,
            pod_names,
            memberships,
            programs,
            problem_log: ProblemLog::new(skips),
        }
    }

    pub fn survey(&mut self, gpu_pids: Vec<u32>) -> JobSurvey {
        self.problem_log.begin_reading();
        self.read_memberships(&gpu_pids);
        let jobs = self.search.run(&mounts(&self.paths), &mut self.problem_log);
        let mut survey = JobSurvey { jobs, ..JobSurvey::default() };
        let is_alone = |text: &str| membership::job_of(text, &survey.jobs).is_none();
        let alone =
            self.memberships.iter().filter(|(_, (_, text))| is_alone(text)).map(|(&pid, _)| pid);
        let program = |pid| {
            Some((pid, self.programs.remove(&pid).or_else(|| read_program(&self.paths, pid))?))
        };
        survey.programs = alone.filter_map(program).collect();
        self.programs.clone_from(&survey.programs);
        if survey.jobs.is_empty() {
            return survey;
        }
        for (&pid, (_, text)) in &self.memberships {
            let job = membership::job_of(text, &survey.jobs);
            survey.owners.insert(pid, job.map_or(Owner::NoJob, |name| Owner::Job(name.to_owned())));
            survey.containers.extend(container_id_in(text).map(|id| (pid, id.to_owned())));
        }
        let has_pods = survey.jobs.values().any(|found| found.kind == JobKind::Pod);
        survey.pods = has_pods.then(|| self.pod_names.read());
        // Processes outside jobs are not cached, because a scheduler may be about to move them into one.
        self.memberships.retain(|pid, _| matches!(survey.owners[pid], Owner::Job(_)));
        survey.grants =
            prolog::read(&self.paths.rootfs.join(prolog::FOLDER), &mut self.problem_log);
        if survey.jobs.values().any(|found| found.cgroups[0].place.tree == Tree::Memory) {
            let vmstat = std::fs::read_to_string(self.paths.procfs.join("vmstat"));
            survey.oom_kills = vmstat.ok().and_then(|text| keyed(&text, "oom_kill"));
        }
        survey
    }

    fn read_memberships(&mut self, pids: &[u32]) {
        if pids.len() > MAX_PROCESSES {
            let explanation = format!("only {MAX_PROCESSES} of the GPUs' processes are looked up");
            self.problem_log.note("process_limit", explanation);
        }
        let mut known = std::mem::take(&mut self.memberships);
        for &pid in pids.iter().take(MAX_PROCESSES) {
            let recent = known.remove(&pid).filter(|(at, _)| at.elapsed() < MEMBERSHIP_LIFETIME);
            let membership = recent.or_else(|| {
                let text = files::read(&self.paths.procfs.join(format!("{pid}/cgroup")))?;
                for (tree, place) in membership::places(&text) {
                    self.search.learn(tree, place);
                }
                Some((Instant::now(), text))
            });
            self.memberships.extend(membership.map(|membership| (pid, membership)));
        }
    }
}

/// Only the program's name is read, since its arguments may hold secrets.
fn read_program(paths: &Paths, pid: u32) -> Option<(u32, String)> {
    let status = files::read(&paths.procfs.join(format!("{pid}/status")))?;
    let name = status.lines().next()?.strip_prefix("Name:")?.trim();
    Some((keyed(&status, "Uid:")?.try_into().ok()?, clip(name).into_owned()))
}

/// Where cgroups are mounted. A container's `/sys` shows only its own, so the host's root is preferred.
fn mounts(paths: &Paths) -> PathBuf {
    let of_host = paths.rootfs.join("sys/fs/cgroup");
    if paths.sysfs == Path::new("/sys") && of_host.is_dir() {
        of_host
    } else {
        paths.sysfs.join("fs/cgroup")
    }
}
