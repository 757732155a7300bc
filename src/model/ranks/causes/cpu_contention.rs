//! Ranks are ready to run but have no CPU.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::Rank;
use crate::units::{counted, figure, percent};

/// The share of its time that a rank must wait for a CPU for this to be a finding.
const SHARE: f64 = 0.4;
/// The lower threshold for a job that itself has more threads than CPUs.
const OVERSUBSCRIBED_SHARE: f64 = 0.2;

/// The rank that waits most for a CPU, the number of ranks on its machine, and whether their
/// threads outnumber the CPUs. `None` below the threshold.
fn most_starved<'a>(case: &Case<'a>) -> Option<(&'a Rank, usize, bool)> {
    let ranks = &case.job.ranks;
    let rank = ranks.iter().max_by(|a, b| a.cpu_wait_share().total_cmp(&b.cpu_wait_share()))?;
    let here = ranks.iter().filter(|one| one.identity.hostname == rank.identity.hostname).count();
    let (threads, cpus) = (f64::from(rank.status.threads), rank.status.cpus);
    let has_too_many = threads > 1.0 && cpus > 0.0 && threads * here as f64 > cpus;
    let threshold = if has_too_many { OVERSUBSCRIBED_SHARE } else { SHARE };
    (rank.cpu_wait_share() >= threshold).then_some((rank, here, has_too_many))
}

pub fn holds(case: &Case) -> bool {
    most_starved(case).is_some()
}

/// Whether the job oversubscribes its CPUs. All code is slow then, so no one line should be blamed.
pub fn has_too_many_threads(case: &Case) -> bool {
    most_starved(case).is_some_and(|(.., has_too_many)| has_too_many)
}

pub fn find(case: &Case) -> Vec<Finding> {
    let Some((rank, here, has_too_many)) = most_starved(case) else { return Vec::new() };
    let (status, share) = (&rank.status, rank.cpu_wait_share());
    let mut detail = format!(
        "On {}, a training thread waits for a CPU {} of the time.",
        rank.identity.hostname,
        percent(share)
    );
    let mut advice = "move other work off that machine, or ask for more CPUs".to_owned();
    if has_too_many {
        detail += &format!(
            " There are too many threads: {} with {} each, on {} CPUs. Threads that wait for each other \
             can lose far more than that share.",
            counted(here as u64, "rank"),
            status.threads,
            figure(status.cpus).trim_end_matches(".00").trim_end_matches(".0"),
        );
        advice = format!("set OMP_NUM_THREADS={}", (status.cpus as usize / here).max(1));
    }
    vec![Finding::new("cpu_contention", detail, advice).saving(share)]
}
