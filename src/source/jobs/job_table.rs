//! The jobs on the machine, each under a unique id, from when they are found until they end.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::containers::ContainerUsage;
use super::hot_file::make_room;
use super::identity::JobIdentity;
use super::meter::{JobMeter, JobUsage, MANY_JOBS, MeterContext, ScrapeState};
use super::names::JobKind;
use super::pod_grants::PodGrant;
use super::pod_names::{Pod, Pods};
use super::problem_log::ProblemLog;
use super::prolog::Grant;
use super::search::{FoundJobs, JobLocation};
use crate::config::Paths;
use crate::supervisor::deadline_batch::{self, DeadlineBatch};

/// One job.
pub struct NodeJob {
    pub id: String,
    pub found: JobLocation,
    pub identity: JobIdentity,
    /// `None` while one of its files is stuck.
    pub usage: Option<JobUsage>,
    /// A pod's names, once the kubelet has made a log for it.
    pub pod: Option<Arc<Pod>>,
    pub containers: Arc<[ContainerUsage]>,
    meter: deadline_batch::TaskHandle<JobMeter>,
}

/// The jobs, by the name of their folder.
pub struct JobTable {
    pub jobs: BTreeMap<String, NodeJob>,
    ids: BTreeSet<String>,
    context: Arc<MeterContext>,
    batch: DeadlineBatch<JobMeter>,
}

impl JobTable {
    pub fn new(paths: Paths) -> Self {
        let context = Arc::new(MeterContext { paths, now: Default::default() });
        Self {
            jobs: BTreeMap::new(),
            ids: BTreeSet::new(),
            context,
            batch: DeadlineBatch::new("jobs"),
        }
    }

    /// Applies a search's result. Returns the folder names of ended jobs, which new jobs may have reused.
    pub fn update(&mut self, mut found: FoundJobs) -> Vec<String> {
        let mut ended = Vec::new();
        self.jobs.retain(|name, job| {
            let is_same = |now: &JobLocation| {
                now.cgroups.iter().any(|it| {
                    job.found
                        .cgroups
                        .iter()
                        .any(|own| (own.inode, own.place.tree) == (it.inode, it.place.tree))
                })
            };
            if !found.get(name).is_some_and(is_same) {
                self.ids.remove(&job.id);
                ended.push(name.clone());
                return false;
            }
            // A scheduler makes a job's cgroups one by one, so the meter is rebuilt for new ones,
            // unless stuck.
            let now = found.remove(name).filter(|now| now.cgroups.len() > job.found.cgroups.len());
            if let Some(now) = now
                && !job.meter.is_running()
            {
                job.meter = deadline_batch::TaskHandle::new(JobMeter::new(
                    self.context.clone(),
                    name,
                    &now,
                    job.identity.clone(),
                ));
                job.found = now;
            }
            true
        });
        for (name, found) in found.into_iter().collect::<BTreeMap<_, _>>() {
            let id = found.kind.id(&name, found.cgroups[0].inode);
            // Two containers' short ids can be the same, and two folders' names cannot.
            let id = if self.ids.contains(&id) { name.clone() } else { id };
            self.ids.insert(id.clone());
            let identity = JobIdentity::from_name(found.kind, &name);
            let meter = deadline_batch::TaskHandle::new(JobMeter::new(
                self.context.clone(),
                &name,
                &found,
                identity.clone(),
            ));
            let (usage, pod, containers) = Default::default();
            self.jobs.insert(name, NodeJob { id, found, identity, usage, pod, containers, meter });
        }
        ended
    }

    pub fn has_pods(&self) -> bool {
        self.jobs.values().any(|job| job.found.kind == JobKind::Pod)
    }

    /// A pod keeps its name when its logs are gone.
    pub fn name_pods(&mut self, pods: &Pods) {
        for job in self.jobs.values_mut().filter(|job| job.found.kind == JobKind::Pod) {
            job.pod = pods.get(&job.id).cloned().or(job.pod.take());
        }
    }

    pub fn has_many_jobs(&self) -> bool {
        self.jobs.len() > MANY_JOBS
    }

    pub fn read(
        &mut self,
        oom_kills: Option<u64>,
        deadline: Instant,
        problem_log: &mut ProblemLog,
    ) {
        let room = if self.has_many_jobs() { make_room() } else { 0 };
        *self.context.now.lock() = ScrapeState { jobs: self.jobs.len(), oom_kills, room };
        self.batch.run(self.jobs.values().map(|job| &job.meter), deadline);
        for (name, job) in &mut self.jobs {
            let meter = job.meter.finished();
            job.usage = meter.as_ref().map(|meter| meter.usage);
            job.containers =
                meter.as_ref().map(|meter| meter.containers.clone()).unwrap_or_default();
            match meter {
                Some(meter) if meter.identity != job.identity => {
                    job.identity = meter.identity.clone()
                }
                Some(_) => {}
                None => problem_log.note(
                    "file_timeout",
                    format!(
                        "reading the files of the cgroup {name} timed out; check the kernel's log"
                    ),
                ),
            }
            // A requeued job's number stays with the old folder until that has gone.
            if let Some(number) = job.identity.number.as_ref().filter(|&it| !self.ids.contains(it))
            {
                self.ids.insert(number.clone());
                self.ids.remove(&std::mem::replace(&mut job.id, number.clone()));
            }
        }
    }

    /// Pairs each grant with its pod's folder. Of two pods with one name, the newer wins.
    pub fn match_pod_grants<'a>(&'a self, grants: &'a [PodGrant]) -> Vec<(&'a str, &'a PodGrant)> {
        let folder_of = |grant: &PodGrant| {
            let is_named =
                |pod: &Arc<Pod>| pod.name == grant.pod && pod.namespace == grant.namespace;
            let named = self.jobs.iter().filter(|(_, job)| job.pod.as_ref().is_some_and(is_named));
            Some(named.max_by_key(|(_, job)| job.found.cgroups[0].inode)?.0.as_str())
        };
        grants.iter().filter_map(|grant| Some((folder_of(grant)?, grant))).collect()
    }

    /// Pairs each grant with its job's folder. A grant without a cgroup is early or stale, and is dropped.
    pub fn match_grants<'a>(&'a self, grants: &'a [Grant]) -> Vec<(&'a str, &'a Grant)> {
        let folder_of = |id: &String| {
            let mut slurm =
                self.jobs.iter().filter(|(_, job)| job.found.kind.scheduler() == "slurm");
            Some(slurm.find(|(name, job)| job.id == *id || *name == id)?.0.as_str())
        };
        grants.iter().filter_map(|grant| Some((folder_of(&grant.job_id)?, grant))).collect()
    }
}
