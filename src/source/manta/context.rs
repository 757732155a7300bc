//! The state that all parts of the Manta source share.

use tonic::Status;

use super::client::is_off_limits;
use crate::config::MantaConfig;
use crate::metrics::Skips;
use crate::model::runs::{Feed, Run};

/// The Manta source's settings, its feed of runs and its counters of skipped items.
pub struct MantaContext {
    pub config: MantaConfig,
    pub runs: Feed,
    pub skips: Skips,
}

impl MantaContext {
    pub fn with_run<T>(&self, swarm: &str, change: impl FnOnce(&mut Run) -> T) -> T {
        change(self.runs.lock().run(swarm))
    }

    /// Turns a refusal into `None`. Cluster and swarm rights are separate, so it loses only its own series.
    pub fn if_allowed<T>(
        &self,
        what: &str,
        result: Result<T, Status>,
    ) -> Result<Option<T>, Status> {
        match result {
            Err(status) if is_off_limits(&status) => {
                let code = status.code();
                self.skips.add(
                    "not_allowed",
                    format_args!(
                        "the manager refused the request for {what} ({code:?}); give this user the swarm_viewer \
                         and cluster_viewer roles"
                    ),
                );
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
