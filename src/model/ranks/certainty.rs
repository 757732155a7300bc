//! Whether a hang is certain enough for the job to be ended.

use super::evidence::lines::has_slow_name;
use super::stall::{SPINNING_FUNCTIONS, Stall};
use super::{JobDiagnosis, Phase, Rank};
use crate::model::finding::Verdict;

impl JobDiagnosis {
    /// Whether the job hangs, and none of its ranks can still be making progress. `is_suspended`
    /// tells whether a rank's process is stopped by a signal.
    pub fn hangs_for_certain(&self, is_suspended: impl Fn(&Rank) -> bool) -> bool {
        // A script that has ended has done its work, and one of its threads may be saving that.
        let is_done = self.findings.first().is_some_and(|finding| finding.cause == "at_exit");
        let mut living = self.job.ranks.iter().filter(|rank| rank.is_alive());
        self.verdict == Verdict::Hung
            && self.job.is_live()
            && !is_done
            && living.all(|rank| is_suspended(rank) || !rank.may_be_working(self.hang_after))
    }
}

impl Rank {
    fn may_be_working(&self, hang_after: f64) -> bool {
        let status = &self.status;
        let functions = status.place.stack.iter().filter_map(|frame| frame.rsplit(" in ").next());
        let has_good_reason = matches!(status.phase, Phase::Checkpoint | Phase::Evaluation)
            || status.is_saving
            || status.is_compiling
            || functions.into_iter().any(has_slow_name);
        match self.state(hang_after) {
            // The last report may predate a long call that holds the GIL.
            _ if self.has_missed_reports() || has_good_reason => true,
            Stall::Waiting | Stall::OnDevice | Stall::Spinning => false,
            // A busy loop looks the same as a long computation, and a download sleeps in many functions.
            Stall::Stuck | Stall::Computing => {
                status.is_busy || status.functions > SPINNING_FUNCTIONS
            }
            Stall::Working => true,
        }
    }
}
