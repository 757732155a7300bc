//! A run's overall status, as its source reports it.

/// The stop reason for a run that has only gone quiet, without recording an end.
pub(super) const IDLE: &str = "idle";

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
pub struct RunStatus {
    pub name: String,
    pub state: Option<RunState>,
    pub stop_reason: &'static str,
    pub started_at: Option<f64>,
    pub ended_at: Option<f64>,
    pub planned_rounds: Option<u64>,
}

impl RunStatus {
    /// Records the end that a run's files mark, or that they mark none.
    pub fn mark_end(&mut self, end: Option<RunState>, time: Option<f64>) {
        (self.state, self.stop_reason) = (end, end.map_or("", RunState::label));
        self.ended_at = end.and(time);
    }

    /// How the run ended, unless the end was only inferred from its silence.
    pub fn marked_end(&self) -> Option<RunState> {
        self.state.filter(|state| state.has_ended() && self.stop_reason != IDLE)
    }
}
