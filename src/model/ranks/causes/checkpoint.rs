//! Saving takes much of the time.

use super::Case;
use crate::model::finding::Finding;
use crate::model::ranks::Work;

pub const ADVICE: &str = "save less often or to a faster disk, and let training go on meanwhile";

pub fn find(case: &Case) -> Vec<Finding> {
    let found =
        [case.late_in(Work::Checkpoint, ADVICE), case.held_back_by(Work::Checkpoint, |_| ADVICE)];
    found.into_iter().flatten().collect()
}
