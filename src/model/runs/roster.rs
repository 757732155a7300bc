//! The participants that a source knows of, whatever runs they take part in.

/// A node that a manager lists. Its id means something only within that manager's runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Participant {
    pub id: String,
    /// Empty where the source gives none.
    pub hostname: String,
    pub activity: ParticipantActivity,
}

/// A participant's live state, which is cleared when its source goes down.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParticipantActivity {
    pub available: Option<bool>,
    /// A task's alias, or `idle`.
    pub task: Option<String>,
    pub resources: NodeLoad,
}

/// A node's load, as its manager reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeLoad {
    pub cpu_usage_ratio: Option<f64>,
    pub cpus: Option<f64>,
    pub memory_used_bytes: Option<f64>,
    pub memory_total_bytes: Option<f64>,
}
