//! An account from a run as its source gives it, without Prometheus.

use std::collections::HashSet;

use super::account::{Account, FirstFailure, Hang, Straggler};
use super::judge::{self, Readings};
use super::remarks;
use super::signals::{Cause as MachineCause, Part, SIGNALS};
use crate::model::ranks::lateness::Late;
use crate::model::ranks::{Cause, GpuRecord, Job, Judged, MachineRecord, Rank};
use crate::model::runs::{Run, Snapshot};

/// Stands in for the peers of a lone machine. Loader workers keep any training node a little busy.
const USUAL_HOST_SIGNAL: f64 = 0.05;

impl Account {
    /// The timing of a manager's run.
    pub fn of_run(run: &Run, all: &Snapshot) -> Self {
        let hostname = |id| {
            let mut own =
                all.participants().filter(|(feed, one)| *feed == run.feed && one.id == id);
            own.next().map(|(_, one)| one.hostname.clone()).filter(|name| !name.is_empty())
        };
        let stragglers = run.members.iter().filter_map(|(id, member)| {
            Some(Straggler {
                lag_seconds: run.verdict(member)?.straggler_lag?,
                participant: id.to_owned(),
                hostname: hostname(id),
                timed_rounds: Some(member.timing.rounds),
                finished_last: Some(member.timing.finished_last),
                waited_for_seconds: Some(member.timing.waited_for_seconds),
                ..Straggler::default()
            })
        });
        let mut stragglers: Vec<_> = stragglers.collect();
        stragglers.sort_by(|a, b| b.cost().total_cmp(&a.cost()));
        let span = run.status.ended_at.or(run.last_progress_at).zip(run.status.started_at);
        Self {
            run: run.id.clone(),
            name: run.status.name.clone(),
            has_ended: run.has_ended(),
            timed_rounds: run.wait_seconds.map(|_| run.timed_rounds),
            round_seconds: run.typical_round_seconds(),
            run_seconds: span.map(|(to, from)| to - from).filter(|&seconds| seconds > 0.0),
            wait_seconds: run.wait_seconds,
            participants: Some(run.members.iter().count() as u64),
            stragglers,
            is_timing_only: true,
            ..Self::default()
        }
    }

    pub fn of_job(judged: &Judged) -> Self {
        let Judged { job, findings, .. } = judged;
        let (hours, energy) = (job.gpu_hours(), energy_joules(job));
        let peers = peers(judged);
        let straggler = |late: &Late| {
            let rank = job.rank(late.rank)?;
            let machine = evidence(job, rank, late, &peers).into_iter().map(|cause| cause.name);
            let gpu = rank.status.gpu.as_ref();
            Some(Straggler {
                participant: late.rank.to_string(),
                hostname: Some(rank.identity.hostname.clone()),
                lag_seconds: late.lag_seconds,
                causes: late
                    .causes
                    .iter()
                    .map(|cause| cause.label())
                    .chain(machine)
                    .map(str::to_owned)
                    .collect(),
                has_recovered: late.has_recovered,
                waited_for_seconds: Some(late.cost_seconds),
                gpu: gpu.map(|gpu| {
                    if gpu.uuid.is_empty() { gpu.index.to_string() } else { gpu.uuid.clone() }
                }),
                ..Straggler::default()
            })
        };
        let hang = findings.hang.as_ref().map(|hang| {
            let first = hang.ranks.first().and_then(|&number| job.rank(number));
            let known = first.filter(|rank| !rank.is_mute()).map(|rank| &rank.status);
            Hang {
                participants: hang.ranks.iter().map(u32::to_string).collect(),
                hostname: first.map(|rank| rank.identity.hostname.clone()),
                step: first.map_or(hang.step, |rank| rank.status.steps),
                seconds: hang.seconds,
                line: known.map(|status| status.line.clone()).filter(|line| !line.is_empty()),
                stack: known.map(|status| status.stack.clone()).unwrap_or_default(),
            }
        });
        Self {
            run: job.run.clone(),
            name: job.ranks[0].identity.script.clone(),
            has_ended: !job.is_live(),
            timed_rounds: findings.pace.as_ref().map(|pace| pace.steps),
            round_seconds: findings.pace.as_ref().map(|pace| pace.phases.total()),
            run_seconds: Some(job.seconds()),
            wait_seconds: findings.lost_seconds,
            participants: Some(job.world().into()),
            unmatched_participants: Some(
                u64::from(job.world()).saturating_sub(job.ranks.len() as u64),
            ),
            counted_seconds: Some(job.seconds()),
            gpu_energy_joules: energy,
            gpu_energy_joules_per_round: energy
                .filter(|_| job.steps() > 0)
                .map(|joules| joules / job.steps() as f64),
            gpu_hours: hours.map(|(all, _)| all),
            waiting_gpu_hours: hours.map(|(_, waiting)| waiting),
            stragglers: findings.late.iter().filter_map(straggler).collect(),
            phases: findings.pace.as_ref().map(|pace| pace.phases),
            bottleneck: findings.bottleneck.as_ref().map(|bottleneck| bottleneck.cause.label()),
            hang,
            first_failure: findings.failure.as_ref().map(|failure| FirstFailure {
                participant: failure.rank.number().to_string(),
                step: failure.step,
            }),
            remarks: remarks::sentences(judged),
            is_timing_only: false,
            is_joined_job: false,
        }
    }
}

pub fn machine_of<'a>(job: &'a Job, rank: &Rank) -> Option<&'a MachineRecord> {
    job.machines.iter().find(|machine| machine.hostname == rank.identity.hostname)
}

pub fn gpu_of<'a>(job: &'a Job, rank: &Rank) -> Option<&'a GpuRecord> {
    let (gpus, uuid) = (&machine_of(job, rank)?.gpus, &rank.status.gpu.as_ref()?.uuid);
    // A rank on a Jetson knows no id for its GPU, but there is only one.
    gpus.get(uuid).or_else(|| gpus.values().next().filter(|_| uuid.is_empty() && gpus.len() == 1))
}

/// `None` unless every GPU was measured, since a part would pass for the whole.
fn energy_joules(job: &Job) -> Option<f64> {
    let each: Option<Vec<_>> =
        job.on_each_gpu().map(|rank| gpu_of(job, rank)?.energy_joules).collect();
    each?.into_iter().reduce(|a, b| a + b)
}

/// The signals of the GPUs that are on time, and of the machines that have no late rank.
fn peers(Judged { job, findings, .. }: &Judged) -> Vec<&Readings> {
    let late: HashSet<_> = findings.late.iter().map(|late| late.rank).collect();
    let (late, on_time): (Vec<_>, Vec<_>) =
        job.ranks.iter().partition(|rank| late.contains(&rank.number()));
    let slow_hosts: HashSet<_> = late.iter().map(|rank| &rank.identity.hostname).collect();
    let hosts = job.machines.iter().filter(|machine| !slow_hosts.contains(&machine.hostname));
    let gpus = on_time.iter().filter_map(|rank| gpu_of(job, rank)).map(|gpu| &gpu.signals);
    hosts.map(|machine| &machine.signals).chain(gpus).collect()
}

fn evidence(
    job: &Job,
    rank: &Rank,
    late: &Late,
    peers: &[&Readings],
) -> Vec<&'static MachineCause> {
    // Nothing on a GPU can delay loading or saving.
    let gpu = gpu_of(job, rank).filter(|_| late.causes.contains(&Cause::Compute));
    let own = machine_of(job, rank)
        .map(|machine| &machine.signals)
        .into_iter()
        .chain(gpu.map(|gpu| &gpu.signals));
    judge::evidence(&own.flatten().map(|(key, value)| (key.clone(), *value)).collect(), peers)
}

/// What a machine shows by itself, which all its ranks share.
pub fn troubles(machine: &MachineRecord) -> Vec<&'static MachineCause> {
    let of_host = SIGNALS.iter().filter(|signal| signal.cause.part == Part::Host);
    let quiet: Readings = of_host
        .map(|signal| (judge::key(signal.cause.name, signal.name), USUAL_HOST_SIGNAL))
        .collect();
    let mut found = judge::evidence(&machine.signals, &[&quiet]);
    for cause in machine.gpus.values().flat_map(|gpu| judge::evidence(&gpu.signals, &[])) {
        if !found.contains(&cause) {
            found.push(cause);
        }
    }
    found
}
