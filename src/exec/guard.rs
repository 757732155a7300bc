//! Marks a job that is certainly hung, so that every machine ends its ranks.

use serde_json::json;

use super::records;
use crate::hostname;
use crate::model::ranks::{JobDiagnosis, Life, Rank};
use crate::source::ranks::RunFolder;

/// A rank that finds its token in this file ends itself, on a machine that has no `exec` to do so.
const PROBES_FILE: &str = "end.json";

/// Returns whether the job is to be ended.
pub fn mark_if_certain(judged: &JobDiagnosis, folder: &RunFolder) -> bool {
    if !judged.hangs_for_certain(is_suspended) {
        return false;
    }
    let living =
        judged.job.ranks.iter().filter(|rank| matches!(rank.life, Life::Alive | Life::Silent));
    let marks = Vec::from_iter(
        living.map(|rank| json!({"token": rank.identity.token(), "was_hung": true})),
    );
    // Errors are ignored, since this machine's ranks are ended even if the disk is full.
    records::write(folder, &format!("exits-hang-{}.json", judged.job.restarts()), &marks).ok();
    records::write(folder, PROBES_FILE, &marks).ok();
    true
}

fn is_suspended(rank: &Rank) -> bool {
    let stat =
        || std::fs::read_to_string(format!("/proc/{}/stat", rank.identity.pid)).unwrap_or_default();
    rank.has_missed_reports()
        && rank.identity.hostname == hostname::own()
        && stat().rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('T'))
}
