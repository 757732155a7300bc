//! Rows of `-af:tV`: tabs between values, strings in quotes, and `undefined` for what is not set.

use std::collections::BTreeSet;

use crate::metrics::clip;
use crate::model::batch::{Amounts, CondorJob, DaskJob, JobState, Slots};

const MEBIBYTE: f64 = (1 << 20) as f64;
const MAX_WORKERS_PER_JOB: u32 = 1_024;

pub const JOB_COLUMNS: [&str; 19] = [
    "ClusterId",
    "ProcId",
    "Owner",
    "JobStatus",
    "JobBatchName",
    "QDate",
    "JobStartDate",
    "EnteredCurrentStatus",
    "ServerTime",
    "HoldReasonCode",
    "RequestCpus",
    "RequestMemory",
    "RequestGPUs",
    "CpusUsage",
    "MemoryUsage",
    "GPUsAverageUsage",
    "RemoteHost",
    "ifThenElse(JobStatus == 5, HoldReason, LastRejMatchReason)",
    // Arguments are fetched only for Dask jobs. Those of other jobs may be private.
    "ifThenElse(isUndefined(DaskWorkerCores), undefined, Arguments)",
];
pub const SLOT_COLUMNS: [&str; 5] = ["Machine", "State", "Cpus", "Memory", "GPUs"];

fn fields<const N: usize>(row: &str) -> Option<[&str; N]> {
    row.split('\t').map(str::trim).collect::<Vec<_>>().try_into().ok()
}

fn number(field: &str) -> Option<f64> {
    field.parse().ok().filter(|value: &f64| value.is_finite())
}

pub fn text(field: &str) -> Option<String> {
    let mut characters = field.trim().strip_prefix('"')?.strip_suffix('"')?.chars();
    let unescaped = std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            't' => '\t',
            other => other,
        }),
        plain => Some(plain),
    });
    Some(unescaped.collect())
}

fn label(field: &str) -> String {
    clip(&text(field).unwrap_or_default()).into_owned()
}

fn amounts(cpus: &str, mebibytes: &str, gpus: &str) -> Amounts {
    Amounts {
        cpus: number(cpus),
        memory_bytes: number(mebibytes).map(|size| size * MEBIBYTE),
        gpus: number(gpus),
    }
}

/// Parses a row of `JOB_COLUMNS`. The schedd's times are shifted to the local clock, given as `now`.
pub fn job(row: &str, now: f64) -> Option<CondorJob> {
    let [
        cluster,
        process,
        owner,
        status,
        name,
        submitted,
        started,
        entered,
        server_time,
        hold_code,
        asked_cpus,
        asked_memory,
        asked_gpus,
        cpus,
        memory,
        gpus,
        slot,
        explanation,
        arguments,
    ] = fields(row)?;
    let state = match status {
        "1" => JobState::Idle,
        "2" => JobState::Running,
        "3" => JobState::Removed,
        "4" => JobState::Completed,
        "5" => JobState::Held,
        "6" => JobState::TransferringOutput,
        "7" => JobState::Suspended,
        _ => return None,
    };
    let since = |time| Some(number(server_time).unwrap_or(now) - number(time)?);
    let code = hold_code.parse().unwrap_or(0);
    Some(CondorJob {
        id: format!("{}.{}", cluster.parse::<u64>().ok()?, process.parse::<u64>().ok()?),
        owner: label(owner),
        batch_name: label(name),
        state,
        hold: (state == JobState::Held).then(|| (code, hold_reason(code))),
        explanation: if matches!(state, JobState::Idle | JobState::Held) {
            label(explanation)
        } else {
            String::new()
        },
        host: label(slot).rsplit('@').next().unwrap_or("").to_owned(),
        submitted_at: since(submitted).map(|seconds| now - seconds),
        seconds_in_state: since(entered),
        seconds_before_start: number(started).zip(number(submitted)).map(|(to, from)| to - from),
        requested: amounts(asked_cpus, asked_memory, asked_gpus),
        used: amounts(cpus, memory, gpus),
        dask: text(arguments).as_deref().and_then(dask_job),
    })
}

/// Spaces in a job's arguments appear as `' '`.
fn dask_job(arguments: &str) -> Option<DaskJob> {
    let words: Vec<_> =
        arguments.split([' ', '\'', '"', '=', ';']).filter(|word| !word.is_empty()).collect();
    // Skips the job's setup commands before the worker's, which may name other addresses.
    let own = &words[words
        .iter()
        .rposition(|word| word.ends_with("dask_worker") || word.ends_with("dask-worker"))
        .unwrap_or(0)..];
    let scheduler = own.iter().find(|word| {
        ["tcp://", "tls://", "ucx://", "ws://", "wss://"]
            .iter()
            .any(|scheme| word.starts_with(scheme))
    })?;
    let workers = own
        .windows(2)
        .find(|pair| matches!(pair[0], "--nworkers" | "--nprocs"))
        .and_then(|pair| pair[1].parse().ok());
    Some(DaskJob {
        scheduler: clip(scheduler).into_owned(),
        workers: workers.unwrap_or(1).clamp(1, MAX_WORKERS_PER_JOB),
    })
}

fn hold_reason(code: u32) -> &'static str {
    match code {
        0 => "unspecified",
        1 => "by_user",
        3 => "job_policy",
        4 => "bad_credential",
        6 => "cannot_start",
        7 => "cannot_open_stdout",
        8 => "cannot_open_stdin",
        12 => "output_transfer",
        13 => "input_transfer",
        14 => "working_directory",
        15 => "submitted_on_hold",
        16 => "spooling",
        21 => "by_machine",
        26 => "system_policy",
        32 | 33 => "transfer_too_large",
        34 => "out_of_resources",
        46 | 47 => "time_limit",
        _ => "other",
    }
}

/// A partitionable slot lists only what is left of it, and each part carved out lists its own
/// share, so a plain sum counts everything once.
pub fn add_slot(row: &str, slots: &mut Slots, machines: &mut BTreeSet<String>) -> Option<()> {
    let [machine, state, cpus, memory, gpus] = fields(row)?;
    let state = match &*text(state)? {
        "Claimed" | "Matched" | "Preempting" => "claimed",
        "Unclaimed" | "Backfill" => "unclaimed",
        _ => "unavailable",
    };
    let amounts = amounts(cpus, memory, gpus);
    slots.by_state.entry(state).or_default().add(amounts);
    // An idle pool must report 0 claimed, and not lack the series.
    let none = |amount: Option<f64>| amount.map(|_| 0.0);
    let zeros = Amounts {
        cpus: none(amounts.cpus),
        memory_bytes: none(amounts.memory_bytes),
        gpus: none(amounts.gpus),
    };
    slots.by_state.entry("claimed").or_default().add(zeros);
    machines.insert(label(machine));
    slots.machines = machines.len();
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert, prop_assert_eq, proptest};

    use super::*;

    const HELD: &str = "9\t1\t\"bob\"\t5\t\"a\\tb\"\t100\t104\t130\t150\t34\t1\t1907\tundefined\t1E-2\t171\terror\t\
        undefined\t\"too \\\"big\\\"\"\t\"-c export' 'P=tcp://x:1;' 'python' '-m' 'distributed.cli.dask_worker' \
        'tcp://h:8786' '--nworkers' '2\"";

    #[test]
    fn a_row_becomes_a_job_on_this_machines_clock() {
        let job = job(HELD, 1000.0).unwrap();
        assert_eq!((&*job.id, &*job.batch_name, &*job.explanation), ("9.1", "a\tb", "too \"big\""));
        assert_eq!(
            (job.hold, job.submitted_at, job.seconds_before_start),
            (Some((34, "out_of_resources")), Some(950.0), Some(4.0))
        );
        assert_eq!(
            job.used,
            Amounts { cpus: Some(0.01), memory_bytes: Some(171.0 * MEBIBYTE), gpus: None }
        );
        assert_eq!(job.dask, Some(DaskJob { scheduler: "tcp://h:8786".into(), workers: 2 }));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_string_comes_back_and_a_cut_row_is_no_job(name in "[a-zé\"\\\\\t\n ]{0,12}", cut in 0..60usize) {
            let quoted = format!("{name:?}");
            prop_assert_eq!(job(&HELD.replace("\"bob\"", &quoted), 0.0).unwrap().owner, name);
            prop_assert!(job(&HELD[..cut], 0.0).is_none());
        }
    }
}
