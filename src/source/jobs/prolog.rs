//! The files in which Slurm's prolog notes who was given each GPU. jobstats writes the same ones.

use std::path::Path;

use super::files;
use super::names::{is_number, is_sluid};
use super::problem_log::ProblemLog;

pub const FOLDER: &str = "run/gpustat";
const MAX_FILES: usize = 1024;

/// A GPU that Slurm gave to a job.
pub struct Grant {
    /// Slurm's number for it, or the UUID of a GPU or a MIG device.
    pub device: String,
    pub job_id: String,
    pub uid: Option<u32>,
}

pub fn read(folder: &Path, problem_log: &mut ProblemLog) -> Vec<Grant> {
    let mut grants = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten().take(MAX_FILES) {
        let device = entry.file_name().to_string_lossy().into_owned();
        if device.starts_with('.') || !entry.file_type().is_ok_and(|it| it.is_file()) {
            continue;
        }
        let path = entry.path();
        let text = files::read(&path);
        match text.as_deref().and_then(|text| parse(device, text)) {
            Some(grant) => grants.push(grant),
            // No error if a prolog is still writing the file, or an epilog has just removed it.
            None if text.map_or_else(|| !path.exists(), |text| text.is_empty()) => {}
            None => problem_log.note(
                "bad_prolog_file",
                format!("{} must be readable, and hold a job's number and a uid", path.display()),
            ),
        }
    }
    grants
}

pub fn parse(device: String, text: &str) -> Option<Grant> {
    let mut words = text.split_ascii_whitespace();
    // jobstats uses the SLUID where that names the cgroup.
    let job_id = words.next().filter(|id| is_number(id) || is_sluid(id))?.to_owned();
    Some(Grant { device, job_id, uid: words.next().and_then(|uid| uid.parse().ok()) })
}
