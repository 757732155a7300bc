//! A disk or a quota filled.

use super::Case;
use super::loader_worker::own_error;
use crate::model::finding::Finding;
use crate::model::ranks::evidence::deaths::Death;
use crate::text::in_binary_units;

const WORDS: &[&str] = &["no space left on device", "disk quota exceeded", "disk is full"];
/// The errors that torch.save raises for any failed write, whatever the reason.
const FAILED_WRITE: &[&str] = &["file write failed", "unexpected pos", "iostream error"];
/// A disk with fewer free bytes counts as full, since writes fail a little before the last block is used.
pub const FULL_BYTES: f64 = 1024.0 * 1024.0;

pub fn of_death(case: &Case, death: &Death) -> Option<Finding> {
    let (rank, status) = (&death.ranks[0], &death.ranks[0].status);
    let free = status
        .free_at_failed_save
        .filter(|&free| free < FULL_BYTES && status.error_has(FAILED_WRITE));
    let what = match free {
        Some(free) => {
            format!("the disk filled during a save, and has {} free", in_binary_units(free))
        }
        None if status.error_has(WORDS) => format!("a disk is full: {}", own_error(rank)),
        None => return None,
    };
    let advice = "free some room or keep fewer checkpoints, and do not resume from the file that was cut short";
    Some(case.died(death, "disk_full", &what, advice))
}
