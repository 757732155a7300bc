//! The jobs on this machine, from cgroups and the GPUs' processes: Slurm's and HTCondor's jobs,
//! Kubernetes's pods and Docker's containers.

pub mod families;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gpus;
mod holders;
mod hot_file;
mod identity;
mod ledger;
mod membership;
mod meter;
mod names;
mod oddities;
mod prolog;
mod roll;
mod search;
mod survey;
mod usage;
mod users;

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::families as f;
use self::gpus::{Claims, GpuBooks};
use self::oddities::Oddities;
use self::roll::Roll;
use self::survey::{Owner, Survey, Surveyor};
use self::users::Users;
use crate::config::Paths;
use crate::metrics::{Samples, Skips, clip};
use crate::model::hardware::{GpuJob, GpuProcess, Hardware, LoneProcess};
use crate::supervisor::pool::Pool;
use crate::supervisor::worker::Worker;
use crate::supervisor::{LocalSource, READ_DEADLINE, SourceError};

/// Between two searches on a machine that has never had a job, or has a crowd of them. The one
/// should not pay at every scrape, and for the other a search is dear.
const REST: Duration = Duration::from_secs(4);

/// This machine's jobs, read at the scrape. It needs the GPUs to have been read before it.
pub struct JobsSource {
    surveyor: Worker<Vec<u32>, Survey>,
    roll: Roll,
    users: Users,
    books: GpuBooks,
    oddities: Oddities,
    survey: Survey,
    surveyed_pids: Vec<u32>,
    has_seen_a_job: bool,
    rests_until: Instant,
    last: Arc<Samples>,
}

impl JobsSource {
    pub fn new(paths: &Paths, skips: Skips) -> Self {
        let (pool, mut surveyor) = (Pool::new("jobs"), Surveyor::new(paths.clone(), skips.clone()));
        Self {
            surveyor: Worker::new(&pool, move |pids| surveyor.survey(pids)),
            roll: Roll::new(paths.clone()),
            users: Users::new(&pool, paths.rootfs.clone()),
            books: GpuBooks::default(),
            oddities: Oddities::new(skips),
            survey: Survey::default(),
            surveyed_pids: Vec::new(),
            has_seen_a_job: false,
            rests_until: Instant::now(),
            last: Arc::default(),
        }
    }

    fn search(&mut self, gpu_pids: Vec<u32>) -> Result<(), SourceError> {
        self.surveyor.ask(gpu_pids.clone());
        self.survey = self.surveyor.answer(READ_DEADLINE).ok_or_else(|| {
            let suspects = "the cgroups, /run/gpustat and the GPUs' processes in /proc";
            SourceError::Failed(format!("the search for jobs does not end; check {suspects}"))
        })?;
        self.surveyed_pids = gpu_pids;
        for name in self.roll.update(std::mem::take(&mut self.survey.jobs)) {
            self.books.close_accounts(&name);
        }
        self.oddities.begin_reading();
        if !self.roll.jobs.is_empty() {
            self.has_seen_a_job = true;
            self.books.note_unseen(&self.surveyed_pids, &self.survey.owners, &mut self.oddities);
        }
        Ok(())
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
        let grants = self.roll.match_grants(&self.survey.grants);
        let grant_of = |name: &str| grants.iter().find(|(job, _)| *job == name).map(|it| it.1);
        let live = self.roll.jobs.iter().filter_map(|(name, job)| {
            let (usage, grant) = (job.usage.unwrap_or_default(), grant_of(name));
            let uid = grant.and_then(|grant| grant.uid).or(job.identity.uid);
            (!usage.has_no_process || grant.is_some()).then_some((name, job, usage, uid))
        });
        let live: Vec<_> = live.collect();
        let of_programs = self.survey.programs.values().map(|&(uid, _)| uid);
        self.users.follow(live.iter().filter_map(|&(.., uid)| uid).chain(of_programs).collect());

        let (mut out, mut shown) = (self.last.with_same_room(), HashMap::default());
        for (name, job, usage, uid) in live {
            let (id, scheduler) = (clip(&job.id), job.found.kind.scheduler());
            let user = uid.map(|uid| self.users.name(uid));
            let (title, namespace) = (&job.identity.name, &job.identity.namespace);
            let shown_user = clip(user.as_deref().unwrap_or_default());
            out.push(&f::INFO, &[&id, scheduler, &shown_user, title, namespace], 1.0);
            out.push_some(&f::CPU, &[&id], usage.cpu_seconds);
            out.push_some(&f::CPU_LIMIT, &[&id], usage.cpu_limit_cores);
            out.push_some(&f::MEMORY, &[&id], usage.memory_bytes);
            out.push_some(&f::MEMORY_LIMIT, &[&id], usage.memory_limit_bytes);
            out.push_some(&f::OOM_KILLS, &[&id], usage.oom_kills);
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
        let claims = Claims { grants: &grants, owners: &self.survey.owners };
        self.books.export(&mut hardware.gpus, claims, &shown, &mut self.oddities, &mut out);
        out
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
        let may_rest = !self.has_seen_a_job || self.roll.is_crowded();
        if !may_rest || started >= self.rests_until || pids != self.surveyed_pids {
            self.rests_until = started;
            self.search(pids)?;
            self.rests_until += REST;
        }
        if !self.has_seen_a_job {
            self.users.follow(self.survey.programs.values().map(|&(uid, _)| uid).collect());
            self.name_lone_processes(hardware);
            return Err(SourceError::Absent("no job, pod or container so far".into()));
        }
        self.roll.read(self.survey.oom_kills, started + READ_DEADLINE, &mut self.oddities);
        self.last = self.export(hardware).into();
        self.name_lone_processes(hardware);
        out.push(self.last.clone());
        Ok(())
    }
}
