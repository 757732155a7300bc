//! Code outside the model and the loader, such as a logger, takes much of the time.

use super::{Case, cpu_contention};
use crate::model::finding::Finding;
use crate::model::ranks::Work;
use crate::model::ranks::evidence::bottleneck::Bottleneck;

pub const ONE_RANK: &str =
    "do that work less often, or in a thread of its own, since all ranks wait for it";

pub fn find(case: &Case) -> Vec<Finding> {
    let advice = |found: &Bottleneck| match found.line {
        Some(_) => "do that work less often, or in a thread of its own",
        None => "profile the loop outside the model, where no one line stands out",
    };
    let mut found = Vec::from_iter(case.late_in(Work::OtherCode, ONE_RANK));
    if let Some(finding) = case.held_back_by(Work::OtherCode, advice)
        && !cpu_contention::has_too_many_threads(case)
    {
        found.push(finding);
    }
    found
}
