//! Puts Prometheus's findings about a job's ranks into plain sentences.

use super::account::{Account, HangSummary, Straggler};
use crate::model::finding::{Finding, Verdict};
use crate::model::ranks::Work;
use crate::model::ranks::causes::{TroubleKind, advice_for_one_rank};
use crate::units::{counted, duration, percent, short_duration};

const MAX_LISTED: usize = 16;
const LOOK_CLOSER: &str =
    "`swarmscope why --ranks.dir DIR` on its machines has the errors, the stacks and the figures.";

/// Each cause, what it means, and what to try. The exporters' full sentences do not fit in a
/// series' labels.
#[rustfmt::skip]
const CAUSES: &[(&str, &str, &str)] = &[
    ("data_loading", "Loading data holds the job back", "load further ahead with more workers, use cheaper transforms, or a faster disk"),
    ("compute", "Computing holds the job back", "compare the GPUs' clocks, and see whether the GPUs wait for their hosts"),
    ("checkpoint", "Saving checkpoints holds the job back", "save less often, to a faster disk, or in the background"),
    ("other_code", "Code outside the model and the loader holds the job back", "do that work less often, or in a thread of its own"),
    ("uneven_batches", "Ranks take turns at being late in computing", "even out the batches, by packing samples or grouping those of like length"),
    ("garbage_collection", "Python's garbage collector pauses the job", "call gc.freeze() and gc.disable() before the loop, and gc.collect() on all ranks every few hundred steps"),
    ("pipeline_stage", "One stage limits the pipeline", "move layers from that stage to the others"),
    ("communication", "Even the last rank to arrive spends long in collectives", "do more work a step, by larger batches or accumulation with no_sync(), or check the link's speed"),
    ("recompilation", "torch.compile keeps compiling", "run with TORCH_LOGS=recompiles to see what changes, then pad to a few shapes or use dynamic=True"),
    ("cpu_contention", "A training thread waits for a CPU", "use fewer threads with OMP_NUM_THREADS, move other work off that machine, or ask for more CPUs"),
    ("slowdown", "Steps take longer than they did", "look for what has changed, or for something that grows each step"),
    ("memory_growth", "Memory grows toward its limit", "look for what the loop keeps of each step, such as a loss that is stored without .item()"),
    ("non_finite_loss", "A loss became NaN or infinite", "look at the batch of that step, then at the learning rate; resume from a checkpoint before it"),
    ("stuck", "Not every rank has arrived", "check the lines where the ranks are stuck for a wait that cannot end, or a branch that only some take"),
    ("loader_worker", "A loader's worker has stopped or failed", "check the sample and the storage that it reads; num_workers=0 shows the trouble in the rank itself"),
    ("out_of_data", "A loop ended before the others'", "give all ranks the same number of batches, as DistributedSampler does, or train within model.join()"),
    ("collective_mismatch", "The ranks wait in different collectives", "find the branch that only some ranks take: all must call the same collectives in the same order"),
    ("start_up", "The job is held up before its first step", "check what start-up waits for, such as a file server, a download, MASTER_ADDR or a firewall"),
    ("at_exit", "The work is done, but a process does not end", "look for a thread, an exit handler or a destroy_process_group that waits"),
    ("device_or_network", "No host holds the others up, so a GPU or the network is at fault", "run `swarmscope check` and read `dmesg` on each machine, and look at the links between them"),
    ("exception", "An error ended the job", "fix that error; any errors on other ranks are only its consequences"),
    ("signal", "A signal ended the job", "read the scheduler's log and `dmesg` there"),
    ("host_memory", "The host's memory ran out", "look for what the loop keeps of each step, or else ask for more memory"),
    ("gpu_memory", "A GPU's memory ran out", "look for tensors that the loop keeps of each step, or else use smaller batches"),
    ("disk_full", "A disk is full", "free some room or keep fewer checkpoints, and do not resume from a file that was cut short"),
    ("shared_memory", "/dev/shm is full", "enlarge /dev/shm (Docker's --shm-size, or a memory volume in a pod), or use fewer workers"),
    ("hardware", "There was a hardware fault at that time", "run `swarmscope check` on that machine, and keep jobs off it until it passes"),
];

pub fn paragraphs(account: &Account) -> Vec<String> {
    let Account { run, has_ended, verdict, findings, remarks, .. } = account;
    let ranks = counted(account.participants.unwrap_or(0), "rank");
    let state = if *has_ended { "has ended" } else { "has not ended" };
    let pace = account.round_seconds.map(|step| format!("; a step takes {}", short_duration(step)));
    let pace = pace.unwrap_or_default();
    let mut summary = format!("Run {run} on {ranks} {state}{pace}. Verdict: {}.", verdict.label());
    if *verdict == Verdict::Healthy {
        let checked = account.checked.join(", ");
        summary += &format!(" It looks healthy in all that was checked: {checked}.");
    }
    let has_more = !findings.is_empty() || *verdict == Verdict::Failed;
    let findings = findings.iter().map(|one| format!("{} Try: {}.", one.detail, one.advice));
    let rest = remarks.iter().cloned().chain(has_more.then(|| LOOK_CLOSER.to_owned()));
    [summary].into_iter().chain(findings).chain(rest).collect()
}

/// Gives a finding its detail and its advice.
pub fn in_words(finding: Finding, kind: TroubleKind, account: &Account) -> Finding {
    let Finding { cause, participants, .. } = &finding;
    let (meaning, advice) = match CAUSES.iter().find(|(name, ..)| name == cause) {
        _ if kind == TroubleKind::Stop => (
            "The job was stopped from outside",
            "if you did not stop it, read the scheduler's log for a time limit or a preemption",
        ),
        Some(&(_, meaning, advice)) => (meaning, advice),
        None => (cause.as_str(), "upgrade this swarmscope, which does not know that cause"),
    };
    let work = Work::ALL.into_iter().find(|work| work.label() == cause);
    let work = work.filter(|_| !participants.is_empty());
    let hang = if kind == TroubleKind::Hang { account.hang.as_ref() } else { None };
    let mut sentences = Vec::from_iter(hang.map(|hang| describe_hang(hang, account.has_ended)));
    sentences.push(format!(
        "{meaning}{}{}.",
        on_ranks(participants, hang),
        finding.line.as_ref().map(|line| format!(", at {line}")).unwrap_or_default(),
    ));
    if cause == "stuck" && participants.is_empty() {
        sentences.push("The evidence cannot tell who holds whom up.".into());
    }
    let costliest = account.stragglers.iter().find(|one| participants.contains(&one.participant));
    sentences.extend(costliest.zip(work).map(|(one, work)| describe_slow(one, work, account)));
    sentences.extend(finding.share.map(|share| format!("That is {} of the time.", percent(share))));
    let advice = work.map_or(advice, advice_for_one_rank).to_owned();
    Finding { detail: sentences.join(" "), advice, ..finding }
}

fn on_ranks(ranks: &[String], hang: Option<&HangSummary>) -> String {
    let host = hang.and_then(|hang| hang.hostname.as_ref()).map(|name| format!(" of {name}"));
    match ranks.len() {
        0 => String::new(),
        1 => format!(", on rank {}{}", ranks[0], host.unwrap_or_default()),
        count if count <= MAX_LISTED => format!(", on ranks {}", ranks.join(", ")),
        count => {
            let listed = ranks[..MAX_LISTED].join(", ");
            format!(", on ranks {listed} and {} more", count - MAX_LISTED)
        }
    }
}

fn describe_hang(hang: &HangSummary, has_ended: bool) -> String {
    let (step, length) = (hang.step, duration(hang.seconds));
    match has_ended {
        true => format!("It hung in step {step}, for {length} before it ended."),
        false => format!("It hangs in step {step}, and has for {length}."),
    }
}

fn describe_slow(one: &Straggler, work: Work, account: &Account) -> String {
    format!(
        "Rank {}{}{} {} in {}: the others wait {} a step for it.",
        one.participant,
        one.hostname.as_ref().map(|name| format!(" on {name}")).unwrap_or_default(),
        one.gpu.as_ref().map(|gpu| format!(" ({gpu})")).unwrap_or_default(),
        if account.has_ended || one.has_recovered { "was slow" } else { "is slow" },
        work.activity(),
        short_duration(one.lag_seconds),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_healthy_job_is_called_so_and_only_in_what_was_checked() {
        let told = |verdict| {
            let checked = vec!["saving".to_owned()];
            paragraphs(&Account { verdict, checked, ..Account::default() }).concat()
        };
        assert!(told(Verdict::Healthy).contains("healthy in all that was checked: saving."));
        assert!(!told(Verdict::Unknown).contains("healthy"));
    }

    #[test]
    fn a_hang_without_a_rank_accuses_nobody() {
        let account = Account { hang: Some(HangSummary::default()), ..Account::default() };
        let told = in_words(Finding::new("stuck", "", ""), TroubleKind::Hang, &account).detail;
        assert!(told.contains("cannot tell") && !told.contains("on rank"), "{told}");
    }
}
