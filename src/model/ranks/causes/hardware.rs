//! A hardware fault arose on a rank's GPU or machine just as the job died or began to hang.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::{numbers, who};
use crate::model::ranks::{FaultRecord, Rank};

const CAUSE: &str = "hardware";
/// A fault this long before the trouble began is not its cause.
const SECONDS_BEFORE: f64 = 60.0;
/// Words in the errors that a broken GPU, link or disk can cause.
const SYMPTOMS: &[&str] =
    &["cuda", "hip ", "nccl", "cublas", "cudnn", "ecc", "oserror", "ioerror", "input/output"];

/// A recent hardware fault, a rank that recorded it, and the ranks whose own GPU had a fault. That
/// list is empty if only the machine had one.
fn fault_of<'a>(ranks: &[&'a Rank]) -> Option<(&'a FaultRecord, &'a Rank, Vec<&'a Rank>)> {
    let recent = |rank: &'a Rank| {
        let since = rank.status.seconds - rank.status.idle - SECONDS_BEFORE;
        rank.exit.faults.iter().filter(move |fault| fault.is_hardware && fault.seconds >= since)
    };
    let all = ranks.iter().flat_map(|&rank| recent(rank).map(move |fault| (fault, rank)));
    let (fault, rank) = all.min_by_key(|(fault, _)| !fault.is_on_gpu)?;
    let on_gpu = ranks.iter().copied().filter(|&one| recent(one).any(|own| own.is_on_gpu));
    Some((fault, rank, on_gpu.collect()))
}

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let first = &death.ranks[0];
    if !(first.status.error.is_empty() || first.status.error_has(SYMPTOMS))
        || first.was_killed_for_memory()
    {
        return None;
    }
    // The rank on the broken GPU may hang, so that another rank dies first.
    let attempt = if death.was_restarted { &case.job.earlier } else { &case.job.ranks };
    let (fault, rank, on_gpu) =
        fault_of(&Vec::from_iter(&death.ranks)).or_else(|| fault_of(&Vec::from_iter(attempt)))?;
    let error = if first.status.error.is_empty() {
        String::new()
    } else {
        format!("it raised {}. ", first.status.error.trim_end_matches('.'))
    };
    let what =
        format!("{error}{} had a hardware fault at that time: {}", who(case.job, rank), fault.text);
    let finding = case.died(death, CAUSE, &what, fault.remedy.trim_end_matches('.'));
    Some(if on_gpu.is_empty() {
        finding.naming([rank.number()])
    } else {
        finding.naming(numbers(&on_gpu))
    })
}

pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let absent = case.ranks(&hang.ranks);
    let suspects = if absent.is_empty() { Vec::from_iter(&case.job.ranks) } else { absent.clone() };
    let (fault, rank, on_gpu) = fault_of(&suspects)?;
    let what = format!(
        "{} had a hardware fault when the hang began: {}.",
        who(case.job, rank),
        fault.text
    );
    let finding = case.hung(hang, CAUSE, &what, fault.remedy.trim_end_matches('.'));
    Some(
        finding
            .naming(numbers(if on_gpu.is_empty() { &absent } else { &on_gpu }))
            .with_stack(rank.place()),
    )
}
