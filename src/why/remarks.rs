//! What a job shows that accuses nobody, and where the evidence cannot tell.

use super::units::{counted, duration, percent};
use crate::model::ranks::{Cause, Judged, Remark};

/// What a rank is doing, as in "it is late in ...".
pub fn activity(cause: Cause) -> &'static str {
    match cause {
        Cause::DataLoading => "loading data",
        Cause::Compute => "computing",
        Cause::Checkpoint => "saving checkpoints",
        Cause::OtherCode => "other code",
    }
}

/// What to try for one rank that is late.
pub fn advice(cause: Cause) -> &'static str {
    match cause {
        Cause::DataLoading => {
            "compare its disk and its share of the data with the others', or give it more workers"
        }
        Cause::Compute => {
            "compare its batches' sizes and its GPU's clocks with the others', or move it to another GPU"
        }
        Cause::Checkpoint => {
            "save less often, to a faster disk, or with torch.distributed.checkpoint.async_save"
        }
        Cause::OtherCode => {
            "look for logging, metrics or data handling in the loop that only this rank does"
        }
    }
}

pub fn sentences(Judged { job, findings, .. }: &Judged) -> Vec<String> {
    let missing = (!job.is_whole()).then(|| {
        format!(
            "Only {} of the {} ranks have a file here, so the others cannot be judged. Give all machines \
             one shared --ranks.dir, or let Prometheus join them.",
            job.ranks.len(),
            job.world()
        )
    });
    // A hang or a crash is the answer, however young the job.
    let is_answered = findings.is_hung_or_crashed();
    let remarks =
        findings.remarks.iter().filter(|remark| !is_answered || **remark != Remark::TooEarly);
    remarks.map(sentence).chain(missing).collect()
}

fn sentence(remark: &Remark) -> String {
    let at = |line: &str| if line.is_empty() { String::new() } else { format!(" at {line}") };
    match remark {
        Remark::TooEarly => {
            "There are too few steps to tell whether anything holds it back.".into()
        }
        Remark::Pipeline => {
            "Its ranks send to each other in turn, as a pipeline's stages do. Those differ by \
            design, so none is called slow."
                .into()
        }
        Remark::Crowded { rank } => format!(
            "Rank {rank} is often last, but by little more than it waits for a CPU, so it may not be at \
             fault. Try: move other work off that machine, or run fewer ranks, threads or workers on it."
        ),
        Remark::LateOnlyHere { rank } => format!(
            "Rank {rank} is the last of the ranks here, but it waits longer still for ranks elsewhere."
        ),
        Remark::EvaluatesAlone { rank, share } => format!(
            "Rank {rank} evaluates alone for {} of the time, while the others wait. Try: split the \
             evaluation among the ranks, or do it less often.",
            percent(*share)
        ),
        Remark::OnePause { rank, seconds, cause } => {
            format!(
                "Once, the others waited {} for rank {rank}, in {}.",
                duration(*seconds),
                activity(*cause)
            )
        }
        Remark::TakeTurns { share, cause } => format!(
            "No one rank is slow, but they take turns at being late in {}, which costs {} of the time. \
             Try: even out the batches, for instance by grouping samples of like length.",
            activity(*cause),
            percent(*share)
        ),
        Remark::Communication { share } => format!(
            "Even the last rank to arrive spends {} of a step in collectives. Try: more work a step, by \
             larger batches or accumulation with no_sync(), or a faster link.",
            percent(*share)
        ),
        Remark::Computing { seconds, line } => format!(
            "It has made no step for {}, but no rank waits or sleeps{}. The evidence cannot tell long \
             work from a hang. Try: `py-spy dump --native` on a rank.",
            duration(*seconds),
            if line.is_empty() { String::new() } else { format!(": it computes{}", at(line)) }
        ),
        Remark::WaitingForElsewhere { seconds } => format!(
            "The ranks here have waited {} for a rank that has no file here. That one may hang, or be at \
             work. Try: `swarmscope why` on the other machines.",
            duration(*seconds)
        ),
        Remark::EndedTogether { ranks, error, .. } if error.is_empty() => format!(
            "{} went at once without a word, as when a whole job is killed, so none went first. Try: \
             the scheduler's log, and `dmesg` for the out-of-memory killer.",
            counted(*ranks as u64, "rank")
        ),
        Remark::EndedTogether { ranks, error, line } => {
            format!(
                "{} failed at once, so none went first. One failed{} with {error}",
                counted(*ranks as u64, "rank"),
                at(line)
            )
        }
        Remark::Abandoned => "Ranks failed in a collective, and none here crashed before them: the job was \
            stopped, or lost a machine or the network. Try: the scheduler's and the other machines' logs."
            .into(),
    }
}
