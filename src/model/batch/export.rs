//! Jobs and workers as series. Jobs are only ever counted, so a long queue adds none.

use std::collections::BTreeMap;

use super::families as f;
use super::join::{Placement, WorkerStage, placements};
use super::model::{Amounts, CondorJob, CondorPool, DaskCluster, JobState};
use crate::metrics::{Budget, Family, Samples};

const MAX_OWNERS_PER_SCHEDD: usize = 100;
const OTHER_OWNERS: &str = "(other)";
/// States that are exported as 0 when no job is in them, so that a rise from zero shows.
const USUAL_STATES: [JobState; 3] = [JobState::Idle, JobState::Running, JobState::Held];

/// Returns the series, and how many the limit dropped. Totals are written first, per-worker series last.
pub fn export(
    pool: Option<&CondorPool>,
    dask: Option<&DaskCluster>,
    limit: usize,
) -> (Samples, usize) {
    let mut out = Budget::new(limit);
    let placements = placements(pool, dask);
    if let Some(dask) = dask {
        out.push(&f::WORKERS, &[], dask.workers.len() as f64);
        out.push(
            &f::THREADS,
            &[],
            dask.workers.iter().filter_map(|worker| worker.threads).sum::<f64>(),
        );
        dask.tasks.iter().for_each(|(state, count)| out.push(&f::TASKS, &[state], *count));
    }
    if let Some(pool) = pool {
        for (schedd, jobs) in &pool.schedds {
            out.push(&f::SCHEDD_UP, &[schedd], f64::from(jobs.is_some()));
        }
        if let Some(slots) = &pool.slots {
            out.push(&f::MACHINES, &[], slots.machines as f64);
            for (state, amounts) in &slots.by_state {
                push_amounts(
                    [&f::SLOT_CPUS, &f::SLOT_MEMORY, &f::SLOT_GPUS],
                    &[state],
                    *amounts,
                    &mut out,
                );
            }
        }
        write_funnels(pool, dask, &placements, &mut out);
        for (schedd, jobs) in &pool.schedds {
            jobs.as_deref().inspect(|jobs| write_queue(schedd, jobs, &mut out));
        }
    }
    for (worker, job) in placements.iter().filter_map(|one| Some((one.worker?, one.job))) {
        out.push(&f::WORKER_MEMORY, &[&worker.name], worker.memory_bytes);
        out.push(&f::WORKER_MEMORY_LIMIT, &[&worker.name], worker.memory_limit_bytes);
        let times = worker.connected_at.zip(job.and_then(|(_, job)| job.submitted_at));
        out.push(
            &f::WORKER_CONNECT,
            &[&worker.name],
            times.map(|(to, from)| (to - from).max(0.0).round()),
        );
    }
    let Budget { mut samples, dropped, .. } = out;
    if pool.is_some() || dask.is_some() {
        samples.push(&f::SERIES_DROPPED, &[], dropped as f64);
    }
    (samples, dropped)
}

fn push_amounts(
    families: [&'static Family; 3],
    labels: &[&str],
    amounts: Amounts,
    out: &mut Budget,
) {
    for (family, value) in
        families.into_iter().zip([amounts.cpus, amounts.memory_bytes, amounts.gpus])
    {
        out.push(family, labels, value);
    }
}

fn grouped<K: Ord, T>(items: impl Iterator<Item = (K, T)>) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    items.for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups
}

fn write_queue(schedd: &str, jobs: &[CondorJob], out: &mut Budget) {
    let mut owners = Vec::from_iter(grouped(jobs.iter().map(|job| (job.owner.as_str(), job))));
    owners.sort_by_key(|(owner, jobs)| (*owner == OTHER_OWNERS, std::cmp::Reverse(jobs.len())));
    if owners.len() > MAX_OWNERS_PER_SCHEDD {
        let rest = owners.drain(MAX_OWNERS_PER_SCHEDD..).flat_map(|(_, jobs)| jobs).collect();
        owners.push((OTHER_OWNERS, rest));
    } else if owners.is_empty() {
        owners.push(("", Vec::new()));
    }
    for (owner, jobs) in owners {
        let labels = [owner, schedd];
        let mut by_state = grouped(jobs.into_iter().map(|job| (job.state, job)));
        for state in USUAL_STATES {
            by_state.entry(state).or_default();
        }
        for (state, jobs) in &by_state {
            out.push(&f::JOBS, &[state.label(), owner, schedd], jobs.len() as f64);
        }
        let [idle, running, held] = USUAL_STATES.map(|state| &by_state[&state]);
        for ((code, reason), jobs) in grouped(held.iter().filter_map(|job| Some((job.hold?, ())))) {
            out.push(&f::HELD_JOBS, &[owner, schedd, &code.to_string(), reason], jobs.len() as f64);
        }
        out.push(
            &f::OLDEST_IDLE,
            &labels,
            idle.iter().filter_map(|job| job.seconds_in_state).reduce(f64::max),
        );
        let waits: Vec<_> = running.iter().filter_map(|job| job.seconds_before_start).collect();
        out.push(
            &f::START_WAIT,
            &labels,
            (!waits.is_empty()).then(|| waits.iter().sum::<f64>() / waits.len() as f64),
        );
        let (mut requested, mut used) = (Amounts::default(), Amounts::default());
        for job in running {
            requested.add(job.requested);
            used.add(job.used);
        }
        push_amounts(
            [&f::REQUESTED_CPUS, &f::REQUESTED_MEMORY, &f::REQUESTED_GPUS],
            &labels,
            requested,
            out,
        );
        push_amounts([&f::USED_CPUS, &f::USED_MEMORY, &f::USED_GPUS], &labels, used, out);
    }
}

fn write_funnels(
    pool: &CondorPool,
    dask: Option<&DaskCluster>,
    placements: &[Placement],
    out: &mut Budget,
) {
    let with_job = placements.iter().filter(|one| one.job.is_some());
    let mut clusters = grouped(with_job.filter_map(|one| Some((one.cluster?, one))));
    let followed = dask.map(|dask| dask.scheduler.as_str());
    // With a schedd down, finding no job does not mean that there is none.
    if let Some(cluster) = followed
        && !pool.schedds.is_empty()
        && pool.schedds.values().all(Option::is_some)
    {
        clusters.entry(cluster).or_default();
    }
    let total =
        |placements: &[&Placement]| placements.iter().map(|one| f64::from(one.count)).sum::<f64>();
    for (cluster, placements) in clusters {
        out.push(&f::CLUSTER_REQUESTED, &[cluster], total(&placements));
        let by_stage = grouped(placements.iter().map(|&one| (one.stage, one)));
        let at = |stage| by_stage.get(&stage).map_or(&[][..], Vec::as_slice);
        let connected = (Some(cluster) == followed).then_some(WorkerStage::Connected);
        for stage in [WorkerStage::Queued, WorkerStage::Held, WorkerStage::Started]
            .into_iter()
            .chain(connected)
        {
            out.push(&f::CLUSTER_WORKERS, &[cluster, stage.label()], total(at(stage)));
        }
        for ((code, reason), held) in
            grouped(at(WorkerStage::Held).iter().filter_map(|&one| Some((one.job?.1.hold?, one))))
        {
            out.push(&f::CLUSTER_HELD, &[cluster, &code.to_string(), reason], total(&held));
        }
        let memory = at(WorkerStage::Connected).iter().filter_map(|one| {
            let (_, job) = one.job?;
            Some((
                job.requested.memory_bytes? / f64::from(job.dask.as_ref()?.workers),
                one.worker?.memory_bytes?,
            ))
        });
        let (requested, used) = memory.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).unzip();
        out.push(&f::CLUSTER_MEMORY_REQUESTED, &[cluster], requested);
        out.push(&f::CLUSTER_MEMORY_USED, &[cluster], used);
    }
}
