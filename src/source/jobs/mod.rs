//! The jobs on this machine, from cgroups and the GPUs' processes: Slurm's and HTCondor's jobs,
//! Kubernetes's pods and Docker's containers.

mod containers;
pub mod families;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gpus;
mod holders;
mod hot_file;
mod identity;
mod job_table;
mod ledger;
mod membership;
mod meter;
mod names;
mod pod_grants;
mod pod_names;
mod problem_log;
mod prolog;
mod search;
mod slurm_gpus;
mod survey;
mod usage;
mod users;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::families as f;
use self::gpus::{Claims, GpuLedgers};
use self::job_table::{JobTable, NodeJob};
use self::pod_grants::PodGrants;
use self::problem_log::ProblemLog;
use self::survey::{JobSurvey, Owner, Surveyor};
use self::users::Users;
use crate::config::Paths;
use crate::metrics::{Samples, Skips, clip};
use crate::model::hardware::{GpuJob, GpuProcess, Hardware, LoneProcess};
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;
use crate::supervisor::{FailedPart, LocalSource, READ_DEADLINE, SourceError};

/// The time between cgroup searches on a machine that has never had a job (to keep scrapes cheap)
/// or has many (where a search is expensive). Otherwise every scrape searches.
const SEARCH_INTERVAL: Duration = Duration::from_secs(4);

/// This machine's jobs, read at each scrape. The GPU source must be read first.
pub struct JobsSource {
    surveyor: Worker<Vec<u32>, JobSurvey>,
    job_table: JobTable,
    users: Users,
    books: GpuLedgers,
    problem_log: ProblemLog,
    pod_resources: PathBuf,
    /// Created when the first pod is found.
    pod_grants: Option<PodGrants>,
    failed_parts: Vec<FailedPart>,
    survey: JobSurvey,
    surveyed_pids: Vec<u32>,
    has_seen_a_job: bool,
    next_search_at: Instant,
    last: Arc<Samples>,
}

impl JobsSource {
    pub fn new(paths: &Paths, skips: Skips) -> Self {
        let (pool, mut surveyor) = (Pool::new("jobs"), Surveyor::new(paths.clone(), skips.clone()));
        Self {
            surveyor: Worker::new(&pool, move |pids| surveyor.survey(pids)),
            job_table: JobTable::new(paths.clone()),
            users: Users::new(&pool, paths.rootfs.clone()),
            books: GpuLedgers::default(),
            problem_log: ProblemLog::new(skips),
            pod_resources: paths.pod_resources(),
            pod_grants: None,
            failed_parts: Vec::new(),
            survey: JobSurvey::default(),
            surveyed_pids: Vec::new(),
            has_seen_a_job: false,
            next_search_at: Instant::now(),
            last: Arc::default(),
        }
    }

    fn search(&mut self, gpu_pids: Vec<u32>) -> Result<(), SourceError> {
        self.surveyor.ask(gpu_pids.clone());
        self.survey = self.surveyor.answer(READ_DEADLINE).ok_or_else(|| {
            let suspects = "the cgroups, /run/gpustat and the GPUs' processes in /proc";
            SourceError::Failed(format!("the search for jobs timed out; check {suspects}"))
        })?;
        self.surveyed_pids = gpu_pids;
        for name in self.job_table.update(std::mem::take(&mut self.survey.jobs)) {
            self.books.close_accounts(&name);
        }
        if let Some(Ok(pods)) = &self.survey.pods {
            self.job_table.name_pods(pods);
        }
        self.problem_log.begin_reading();
        if !self.job_table.jobs.is_empty() {
            self.has_seen_a_job = true;
            self.books.note_unseen(&self.surveyed_pids, &self.survey.owners, &mut self.problem_log);
        }
        Ok(())
    }

    /// Asks the kubelet which pod has which GPU, and reports pod names or grants that cannot be read.
    fn read_pods(&mut self, has_gpus: bool) {
        self.failed_parts.clear();
        if !self.job_table.has_pods() {
            return;
        }
        let grants =
            self.pod_grants.get_or_insert_with(|| PodGrants::new(self.pod_resources.clone()));
        grants.refresh();
        let of_names = self.survey.pods.clone().and_then(Result::err);
        let of_grants = if has_gpus { grants.problem.clone() } else { None };
        for (reason, why, fails_check) in
            [("unnamed_pods", of_names, true), ("unreadable_pod_resources", of_grants, false)]
        {
            if let Some(why) = why {
                self.problem_log.note(reason, why.clone());
                self.failed_parts.push(FailedPart { why, fails_check });
            }
        }
    }

    fn name_lone_processes(&self, hardware: &mut Hardware) {
        let is_alone = |process: &&GpuProcess| {
            !matches!(self.survey.owners.get(&process.pid), Some(Owner::Job(_)))
        };
        for gpu in &mut hardware.gpus {
            let named = gpu.processes.iter().flatten().filter(is_alone).map(|process| {
                let program = self.survey.programs.get(&process.pid);
                LoneProcess {
                    pid: process.pid,
                    name: program.map(|(_, name)| name.clone()),
                    user: program.map(|&(uid, _)| self.users.name(uid)),
                    memory_bytes: process.memory_bytes,
                }
            });
            gpu.processes_outside_jobs = named.collect();
        }
    }

    fn export(&mut self, hardware: &mut Hardware) -> Samples {
        let grants = self.job_table.match_grants(&self.survey.grants);
        let grant_of = |name: &str| grants.iter().find(|(job, _)| *job == name).map(|it| it.1);
        let pod_grants = self.pod_grants.as_ref().map_or(&[][..], |own| &own.grants);
        let pod_grants = self.job_table.match_pod_grants(pod_grants);
        let live = self.job_table.jobs.iter().filter_map(|(name, job)| {
            let (usage, grant) = (job.usage.unwrap_or_default(), grant_of(name));
            let uid = grant.and_then(|grant| grant.uid).or(job.identity.uid);
            (!usage.has_no_process || grant.is_some()).then_some((name, job, usage, uid))
        });
        let live: Vec<_> = live.collect();
        let of_programs = self.survey.programs.values().map(|&(uid, _)| uid);
        self.users.follow(live.iter().filter_map(|&(.., uid)| uid).chain(of_programs).collect());

        let (mut out, mut shown) = (self.last.with_same_capacity(), HashMap::default());
        for (name, job, usage, uid) in live {
            let (id, scheduler) = (clip(&job.id), job.found.kind.scheduler());
            let user = uid.map(|uid| self.users.name(uid));
            let (title, namespace) = job
                .pod
                .as_ref()
                .map_or((&*job.identity.name, ""), |pod| (&pod.name, &pod.namespace));
            let shown_user = clip(user.as_deref().unwrap_or_default());
            out.push(&f::INFO, &[&id, scheduler, &shown_user, title, namespace], 1.0);
            out.push_some(&f::CPU, &[&id], usage.cpu_seconds);
            out.push_some(&f::CPU_LIMIT, &[&id], usage.cpu_limit_cores);
            out.push_some(&f::MEMORY, &[&id], usage.memory_bytes);
            out.push_some(&f::MEMORY_LIMIT, &[&id], usage.memory_limit_bytes);
            out.push_some(&f::OOM_KILLS, &[&id], usage.oom_kills);
            export_containers(job, &id, &mut out);
            if !hardware.gpus.is_empty() {
                let pod = (!namespace.is_empty()).then(|| format!("{namespace}/{title}"));
                let job = GpuJob {
                    job_id: id.into_owned(),
                    scheduler,
                    name: pod,
                    user,
                    memory_bytes: None,
                };
                shown.insert(name.as_str(), job);
            }
        }
        let claims = Claims {
            grants: &grants,
            pod_grants: &pod_grants,
            survey: &self.survey,
            jobs: &self.job_table.jobs,
        };
        self.books.export(&mut hardware.gpus, claims, &shown, &mut self.problem_log, &mut out);
        out
    }
}

/// Exports a pod's named containers. That skips the sandbox, which has a cgroup but no name.
fn export_containers(job: &NodeJob, id: &str, out: &mut Samples) {
    let mut exported = Vec::new();
    for usage in job.containers.iter() {
        let name = job.pod.as_ref().and_then(|pod| pod.containers.get(&usage.id));
        let Some(name) = name.filter(|name| !exported.contains(name)) else { continue };
        exported.push(name);
        out.push_some(&f::CONTAINER_CPU, &[id, name], usage.cpu_seconds);
        out.push_some(&f::CONTAINER_CPU_LIMIT, &[id, name], usage.cpu_limit_cores);
        out.push_some(&f::CONTAINER_MEMORY, &[id, name], usage.memory_bytes);
        out.push_some(&f::CONTAINER_MEMORY_LIMIT, &[id, name], usage.memory_limit_bytes);
    }
}

impl LocalSource for JobsSource {
    fn read(
        &mut self,
        out: &mut Vec<Arc<Samples>>,
        hardware: &mut Hardware,
    ) -> Result<(), SourceError> {
        let started = Instant::now();
        let processes = hardware.gpus.iter().flat_map(|gpu| gpu.processes.iter().flatten());
        let mut pids: Vec<_> = processes.map(|process| process.pid).collect();
        pids.sort_unstable();
        pids.dedup();
        let may_skip_search = !self.has_seen_a_job || self.job_table.has_many_jobs();
        if !may_skip_search || started >= self.next_search_at || pids != self.surveyed_pids {
            self.next_search_at = started;
            self.search(pids)?;
            self.next_search_at += SEARCH_INTERVAL;
        }
        if !self.has_seen_a_job {
            self.users.follow(self.survey.programs.values().map(|&(uid, _)| uid).collect());
            self.name_lone_processes(hardware);
            return Err(SourceError::Absent("no job, pod or container so far".into()));
        }
        self.job_table.read(self.survey.oom_kills, started + READ_DEADLINE, &mut self.problem_log);
        self.read_pods(!hardware.gpus.is_empty());
        self.last = self.export(hardware).into();
        self.name_lone_processes(hardware);
        out.push(self.last.clone());
        Ok(())
    }

    fn failed_parts(&self) -> Vec<FailedPart> {
        self.failed_parts.clone()
    }
}
