//! /dev/shm, through which a loader's workers hand over their batches, is full.

use super::Case;
use super::loader_worker::own_error;
use super::phrases::others_wait;
use crate::model::finding::Finding;
use crate::model::ranks::Phase;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::evidence::standstill::Hang;
use crate::model::ranks::words::who;
use crate::text::in_binary_units;

const CAUSE: &str = "shared_memory";
const ADVICE: &str =
    "enlarge /dev/shm (Docker's --shm-size, or a memory volume in a pod), or use fewer workers";
const WORDS: &[&str] = &[
    "shared memory(shm)",
    "out of shared memory",
    "insufficient shared memory",
    "</torch_",
    "/dev/shm",
];
const LACK: &[&str] =
    &["no space left", "bus error", "unable to allocate", "unable to write", "insufficient"];
/// /dev/shm counts as full below this many free bytes, since few batches are smaller.
const FULL_BYTES: f64 = 4.0 * 1024.0 * 1024.0;

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let rank = death
        .ranks
        .first()
        .filter(|rank| rank.status.error_has(WORDS) && rank.status.error_has(LACK))?;
    let what = format!("/dev/shm is full: {}", own_error(rank));
    // All ranks of a machine share it, so the first to notice is not at fault.
    Some(case.died(death, CAUSE, &what, ADVICE).naming(None::<u32>).without_place())
}

/// A worker that cannot hand over a batch prints an error and drops it, and its rank waits for ever.
pub fn of_hang(case: &Case, hang: &Hang) -> Option<Finding> {
    let rank = *case.ranks(&hang.ranks).first()?;
    let status = &rank.status;
    let is_starved = status.phase == Phase::Data && status.workers > 0 && status.worker.is_none();
    let free = status.shared_memory_free.filter(|&free| is_starved && free < FULL_BYTES)?;
    let what = format!(
        "{} waits for a batch that no worker is making, and /dev/shm has only {} free.{}",
        who(case.job, rank),
        in_binary_units(free),
        others_wait(hang)
    );
    Some(case.hung(hang, CAUSE, &what, ADVICE))
}
