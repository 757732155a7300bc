//! A rank's model runs slower than the others', or every host launches its kernels too slowly.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::Work;
use crate::model::ranks::evidence::bottleneck::{Bottleneck, SeenOn};

pub const ONE_RANK: &str = "compare its batches' sizes and its processor's clocks with the others', or move it to another one";

pub fn find(case: &Case) -> Vec<Finding> {
    let advice = |found: &Bottleneck| match found.seen {
        SeenOn::InGroup(_) => {
            "compare those GPUs' clocks, or run a few steps without torch.compile to see which it is"
        }
        _ => "the GPUs wait for their hosts, so use larger batches, torch.compile or CUDA graphs",
    };
    let found = [case.late_in(Work::Compute, ONE_RANK), case.held_back_by(Work::Compute, advice)];
    found.into_iter().flatten().collect()
}
