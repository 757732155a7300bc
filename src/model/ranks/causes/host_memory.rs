//! The machine or the job's cgroup ran out of memory.

use super::Case;
use super::loader_worker::{own_error, was_worker_killed};
use super::memory_growth::Growth;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::deaths::Death;
use crate::model::ranks::life::SIGKILL;
use crate::model::ranks::{Life, Reading};
use crate::text::in_binary_units;

const REFUSALS: &[&str] = &["defaultcpuallocator", "std::bad_alloc", "cannot allocate memory"];

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let (rank, status) = (&death.ranks[0], &death.ranks[0].status);
    let was_killed =
        rank.life == Life::Vanished && rank.signal().is_none_or(|signal| signal == SIGKILL);
    let kind = own_error(rank).split(':').next().unwrap_or("");
    let is_refused =
        kind == "MemoryError" || kind.ends_with("_ArrayMemoryError") || status.error_has(REFUSALS);
    let mut what = if was_killed && rank.was_killed_for_memory() {
        "the kernel killed it with SIGKILL for lack of memory".to_owned()
    } else if was_worker_killed(rank) && rank.was_killed_for_memory() {
        "the kernel killed its loader's worker for lack of memory".to_owned()
    } else if is_refused && !status.error_has(&["shared memory", "shm"]) {
        format!("it could get no more memory, and raised {}", own_error(rank).trim_end_matches('.'))
    } else {
        return None;
    };
    what.extend(
        status.memory.limit.map(|limit| format!(". The limit is {}", in_binary_units(limit))),
    );
    // The kernel kills the largest process, which need not be the one that grew.
    let mut growing = [rank].into_iter().chain(&case.job.ranks);
    let growth = growing.find_map(|one| Some((one.number(), Growth::of(one, Reading::Memory)?)));
    let advice = match &growth {
        Some(_) => {
            "look for what the loop keeps of each step, since more memory would only delay this"
        }
        None => "ask for more memory, or use fewer loader workers and less prefetching",
    };
    what.extend(
        growth.map(|(number, growth)| format!(". Rank {number}'s memory {}", growth.phrase())),
    );
    Some(case.died(death, "host_memory", &what, advice))
}
