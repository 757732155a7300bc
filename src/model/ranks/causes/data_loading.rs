//! Batches come too slowly, to one rank or to all.

use super::{Case, cpu_contention};
use crate::model::finding::Finding;
use crate::model::ranks::evidence::bottleneck::{Bottleneck, SeenOn};
use crate::model::ranks::{Phase, Work};

pub const ONE_RANK: &str = "compare its disk and its share of the data with the other ranks'";

pub fn find(case: &Case) -> Vec<Finding> {
    let advice = |found: &Bottleneck| match &found.line {
        _ if matches!(found.seen, SeenOn::OnLoader(_)) => {
            "let each rank load its own part, as with Accelerate's dispatch_batches=False"
        }
        // More workers would only wait for a CPU.
        _ if cpu_contention::holds(case) => {
            "do the transforms once beforehand, or ask for more CPUs"
        }
        Some(line) if line.is_prefetched() => {
            "load in several processes, as a DataLoader with num_workers does"
        }
        Some(line) if line.phase == Phase::Other => {
            "do that work once beforehand, or move it into a DataLoader with num_workers"
        }
        _ => "more num_workers, persistent_workers=True, cheaper transforms, or a faster disk",
    };
    let found =
        [case.late_in(Work::DataLoading, ONE_RANK), case.held_back_by(Work::DataLoading, advice)];
    found.into_iter().flatten().collect()
}
