//! A GPU ran out of memory.

use super::Case;
use super::memory_growth::Growth;
use crate::model::finding::Finding;
use crate::model::ranks::Reading;
use crate::model::ranks::evidence::deaths::Death;

const WORDS: &[&str] = &[
    "cuda out of memory",
    "hip out of memory",
    "error: out of memory",
    "'out of memory'",
    "torch.outofmemoryerror",
    "torch.cuda.outofmemoryerror",
    "status_alloc_failed",
];

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let rank = death.ranks.first().filter(|rank| rank.status.error_has(WORDS))?;
    let mut what =
        format!("its GPU ran out of memory: {}", rank.status.error.trim_end_matches('.'));
    let advice = match Growth::of(rank, Reading::GpuMemory) {
        Some(growth) => {
            what += &format!(". Its GPU memory {}", growth.phrase());
            "look for tensors that the loop keeps of each step"
        }
        None => "use smaller batches with accumulation, activation checkpointing, or FSDP",
    };
    Some(case.died(death, "gpu_memory", &what, advice))
}
