//! Matches Dask's workers to the jobs that started them.

use std::collections::{BTreeSet, HashMap};

use super::model::{CondorJob, CondorPool, DaskCluster, DaskWorker, JobState};

/// How far a Dask worker has come, from a queued job to a connection with its scheduler.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum WorkerStage {
    Queued,
    Held,
    /// The worker's job runs, but the scheduler does not list the worker or is unreachable.
    Started,
    Connected,
}

impl WorkerStage {
    pub fn label(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Held => "held",
            Self::Started => "started",
            Self::Connected => "connected",
        }
    }
}

/// A connected worker, a job's workers that have not connected yet, or a waiting job that is not Dask's.
pub struct Placement<'a> {
    pub stage: WorkerStage,
    /// The address of the Dask scheduler that the workers are for.
    pub cluster: Option<&'a str>,
    pub count: u32,
    pub worker: Option<&'a DaskWorker>,
    /// The schedd's name, and the job.
    pub job: Option<(&'a str, &'a CondorJob)>,
}

pub fn placements<'a>(
    pool: Option<&'a CondorPool>,
    dask: Option<&'a DaskCluster>,
) -> Vec<Placement<'a>> {
    let schedds = pool.iter().flat_map(|pool| &pool.schedds);
    let jobs: Vec<_> = schedds
        .flat_map(|(schedd, jobs)| jobs.iter().flatten().map(move |job| (schedd.as_str(), job)))
        .collect();
    let own_address = dask.map(|dask| address_in_jobs(&dask.scheduler, &jobs));
    let mut unmatched: HashMap<_, _> = dask
        .iter()
        .flat_map(|dask| &dask.workers)
        .map(|worker| (worker.name.as_str(), worker))
        .collect();
    let scheduler = dask.map(|dask| dask.scheduler.as_str());
    let connected = |worker, job| Placement {
        stage: WorkerStage::Connected,
        cluster: scheduler,
        count: 1,
        worker: Some(worker),
        job,
    };

    let mut placements = Vec::new();
    for (schedd, job) in jobs {
        let stage = match job.state {
            JobState::Idle => WorkerStage::Queued,
            JobState::Held => WorkerStage::Held,
            JobState::Running | JobState::Suspended if job.dask.is_some() => WorkerStage::Started,
            _ => continue,
        };
        let (mut cluster, mut count) = job
            .dask
            .as_ref()
            .map_or((None, 1), |dask| (Some(dask.scheduler.as_str()), dask.workers));
        if cluster.is_some() && cluster == own_address {
            cluster = scheduler;
            // A job with several processes numbers its workers. The queue may be older than the
            // scheduler's list, so a connected worker counts whatever its job's state.
            let name = |at| {
                if count == 1 { job.batch_name.clone() } else { format!("{}-{at}", job.batch_name) }
            };
            let workers: Vec<_> =
                (0..count).filter_map(|at| unmatched.remove(&*name(at))).collect();
            count -= workers.len() as u32;
            placements
                .extend(workers.into_iter().map(|worker| connected(worker, Some((schedd, job)))));
        }
        if count > 0 {
            placements.push(Placement {
                stage,
                cluster,
                count,
                worker: None,
                job: Some((schedd, job)),
            });
        }
    }
    let without_job = dask
        .iter()
        .flat_map(|dask| &dask.workers)
        .filter(|worker| unmatched.contains_key(&*worker.name));
    placements.extend(without_job.map(|worker| connected(worker, None)));
    placements
}

/// The scheduler's address as the jobs write it. They may use a host name where the scheduler
/// reports an IP address; the two are then matched by port, if only one cluster has that port.
fn address_in_jobs<'a>(scheduler: &'a str, jobs: &[(&str, &'a CondorJob)]) -> &'a str {
    let port = |address: &'a str| address.rsplit(':').next();
    let addresses = jobs.iter().filter_map(|(_, job)| Some(job.dask.as_ref()?.scheduler.as_str()));
    let alike: BTreeSet<_> =
        addresses.filter(|&address| port(address) == port(scheduler)).collect();
    let is_name = |address: &&str| {
        address.split("://").last().is_some_and(|host| host.starts_with(char::is_alphabetic))
    };
    alike.first().copied().filter(|only| alike.len() == 1 && is_name(only)).unwrap_or(scheduler)
}
