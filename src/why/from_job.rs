//! An account from a job's ranks, with what `exec` saw on their machines.

use std::collections::HashSet;

use super::account::{Account, FirstFailure, HangSummary, Straggler};
use super::judge::{self, Readings};
use super::signals::{Component, MachineCause, SIGNALS, causes};
use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::evidence::lateness::LateRank;
use crate::model::ranks::{Job, JobDiagnosis, Rank, TimeUse, Work};

/// The baseline for host signals when a machine has no peers. Loader workers keep any training node
/// a little busy.
const USUAL_HOST_SIGNAL: f64 = 0.05;

impl Account {
    pub fn of_job(judged: &JobDiagnosis) -> Self {
        let JobDiagnosis { job, evidence, .. } = judged;
        let (hours, energy, peers) = (job.gpu_hours(), energy_joules(job), peers(judged));
        let straggler = |late: &LateRank| {
            let rank = &job.ranks[late.at];
            let machine =
                machine_causes(job, rank, late, &peers).into_iter().map(|cause| cause.name);
            let gpu = rank.status.gpu.as_ref();
            Straggler {
                participant: late.rank.to_string(),
                hostname: Some(rank.identity.hostname.clone()),
                lag_seconds: late.lag_seconds,
                causes: late
                    .kinds
                    .iter()
                    .map(|work| work.label())
                    .chain(machine)
                    .map(str::to_owned)
                    .collect(),
                has_recovered: late.has_recovered,
                waited_for_seconds: Some(late.cost_seconds),
                gpu: gpu.map(|gpu| {
                    if gpu.uuid.is_empty() { gpu.index.to_string() } else { gpu.uuid.clone() }
                }),
                ..Straggler::default()
            }
        };
        let stragglers: Vec<_> = evidence.late.iter().map(straggler).collect();
        let hang = evidence.hang.as_ref().map(|hang| {
            let first = hang.ranks.first().and_then(|&number| job.rank(number));
            let place = first.and_then(Rank::place);
            HangSummary {
                participants: hang.ranks.iter().map(u32::to_string).collect(),
                hostname: first.map(|rank| rank.identity.hostname.clone()),
                step: first.map_or(hang.step, |rank| rank.status.steps),
                seconds: hang.seconds,
                line: place.map(|place| place.line.clone()).filter(|line| !line.is_empty()),
                stack: place.map(|place| place.stack.clone()).unwrap_or_default(),
            }
        });
        let machines = setting_apart(&stragglers).chain(slow_storage(judged));
        let by_rank = evidence.pace.iter().flat_map(|pace| pace.by_rank.iter().copied());
        let time_use = TimeUse::of(job, evidence.hang.is_some(), judged.hang_after);
        let has_failed = matches!(judged.verdict, Verdict::Failed | Verdict::Hung);
        Self {
            time: time_use.as_ref().map(|own| own.uses),
            goodput: time_use.as_ref().and_then(TimeUse::goodput),
            save_every: time_use.as_ref().and_then(|own| own.save_interval(has_failed)),
            time_use,
            run: job.run.clone(),
            name: job.ranks[0].identity.script.clone(),
            has_ended: !job.is_live(),
            verdict: judged.verdict,
            findings: judged.findings.iter().cloned().chain(machines).collect(),
            checked: judged.checked().into_iter().map(str::to_owned).collect(),
            timed_rounds: evidence.pace.as_ref().map(|pace| pace.steps),
            round_seconds: evidence.pace.as_ref().map(|pace| pace.phases.total()),
            run_seconds: Some(job.seconds()),
            wait_seconds: evidence.lost_seconds,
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
            stragglers,
            phases: evidence.pace.as_ref().map(|pace| pace.phases),
            rank_phases: job.ranks.iter().map(Rank::number).zip(by_rank).collect(),
            bottleneck: evidence.bottlenecks.first().map(|bottleneck| bottleneck.work.label()),
            hang,
            first_failure: evidence.first_failure().map(|death| FirstFailure {
                participant: death.ranks[0].number().to_string(),
                step: death.step,
            }),
            remarks: judged.remarks(),
            ..Self::default()
        }
    }
}

/// A finding for each of the machines' causes that sets a straggler apart from its peers.
pub(super) fn setting_apart(stragglers: &[Straggler]) -> impl Iterator<Item = Finding> {
    causes().filter_map(|cause| {
        let having = stragglers.iter().filter(|one| one.causes.iter().any(|own| own == cause.name));
        let ids: Vec<_> = having.map(|one| &one.participant).collect();
        let detail = format!("Unlike on its peers, {}. That is evidence, not proof.", cause.seen);
        (!ids.is_empty()).then(|| Finding::new(cause.name, detail, cause.advice).naming(ids))
    })
}

/// If all ranks wait for data or checkpoints, looks for the reason in the first rank's host signals.
fn slow_storage(JobDiagnosis { job, evidence, .. }: &JobDiagnosis) -> Vec<Finding> {
    let uses_storage = evidence
        .bottlenecks
        .iter()
        .any(|one| matches!(one.work, Work::DataLoading | Work::Checkpoint));
    if !uses_storage {
        return Vec::new();
    }
    let Some(machine) = job.machine_of(&job.ranks[0]) else {
        return Vec::new();
    };
    let of_host = SIGNALS.iter().filter(|signal| signal.cause.part == Component::Host);
    let quiet: Readings = of_host
        .map(|signal| (judge::key(signal.cause.name, signal.name), USUAL_HOST_SIGNAL))
        .collect();
    // The ranks' own waits for a CPU are measured, and are a cause of their own.
    let found = judge::evidence(&machine.signals, &[&quiet])
        .into_iter()
        .filter(|cause| cause.name != "cpu_pressure");
    let finding = |cause: &MachineCause| {
        let detail = format!(
            "On {} as a whole, {}. That is evidence, not proof.",
            machine.hostname, cause.seen
        );
        Finding::new(cause.name, detail, cause.advice)
    };
    found.map(finding).collect()
}

/// `None` unless every GPU was measured, since a part would pass for the whole.
fn energy_joules(job: &Job) -> Option<f64> {
    let each: Option<Vec<_>> =
        job.on_each_gpu().map(|rank| job.gpu_of(rank)?.energy_joules).collect();
    each?.into_iter().reduce(|a, b| a + b)
}

/// The signals of the GPUs that are on time, and of the machines that have no late rank.
fn peers(JobDiagnosis { job, evidence, .. }: &JobDiagnosis) -> Vec<&Readings> {
    let late: HashSet<_> = evidence.late.iter().map(|late| late.rank).collect();
    let (late, on_time): (Vec<_>, Vec<_>) =
        job.ranks.iter().partition(|rank| late.contains(&rank.number()));
    let slow_hosts: HashSet<_> = late.iter().map(|rank| &rank.identity.hostname).collect();
    let hosts = job.machines.iter().filter(|machine| !slow_hosts.contains(&machine.hostname));
    let gpus = on_time.iter().filter_map(|rank| job.gpu_of(rank)).map(|gpu| &gpu.signals);
    hosts.map(|machine| &machine.signals).chain(gpus).collect()
}

fn machine_causes(
    job: &Job,
    rank: &Rank,
    late: &LateRank,
    peers: &[&Readings],
) -> Vec<&'static MachineCause> {
    // Nothing on a GPU can delay loading or saving.
    let gpu = if late.kinds.contains(&Work::Compute) { job.gpu_of(rank) } else { None };
    // If all ranks are on one machine, its host signals cannot explain why only one is late.
    let is_shared = job.ranks.iter().all(|one| one.identity.hostname == rank.identity.hostname);
    let machine = if is_shared { None } else { job.machine_of(rank) };
    let own =
        machine.map(|machine| &machine.signals).into_iter().chain(gpu.map(|gpu| &gpu.signals));
    judge::evidence(&own.flatten().map(|(key, value)| (key.clone(), *value)).collect(), peers)
}
