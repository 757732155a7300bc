//! What a source says about a run as a whole.

/// Where a run is in its life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunState {
    Pending,
    Running,
    Paused,
    Completed,
    Stopped,
    Failed,
}

impl RunState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Stopped | Self::Failed)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}

/// A run's name, state and span. Times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub name: String,
    pub state: Option<RunState>,
    pub stop_reason: &'static str,
    pub started_at: Option<f64>,
    pub ended_at: Option<f64>,
    pub planned_rounds: Option<u64>,
}
