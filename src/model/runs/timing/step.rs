//! A source's timings for one step of a round, such as its training or its evaluation.

use std::ops::{Index, IndexMut};

use serde::{Serialize, Serializer};

/// One use of a participant's time, in the order in which they happen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClientPhase {
    Download,
    /// Waiting for a worker, or for its process to start.
    Queue,
    Compute,
    Upload,
}

impl ClientPhase {
    pub const ALL: [Self; 4] = [Self::Download, Self::Queue, Self::Compute, Self::Upload];

    pub fn label(self) -> &'static str {
        ["download", "queue", "compute", "upload"][self as usize]
    }
}

/// Seconds for each [`ClientPhase`] that was measured. In JSON it is an object of those.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Split([Option<f64>; 4]);

impl Split {
    pub fn from_fn(seconds: impl FnMut(ClientPhase) -> Option<f64>) -> Self {
        Self(ClientPhase::ALL.map(seconds))
    }

    pub fn known(self) -> impl Iterator<Item = (ClientPhase, f64)> {
        ClientPhase::ALL.into_iter().filter_map(move |part| Some((part, self[part]?)))
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [None; 4]
    }
}

impl Index<ClientPhase> for Split {
    type Output = Option<f64>;

    fn index(&self, part: ClientPhase) -> &Option<f64> {
        &self.0[part as usize]
    }
}

impl IndexMut<ClientPhase> for Split {
    fn index_mut(&mut self, part: ClientPhase) -> &mut Option<f64> {
        &mut self.0[part as usize]
    }
}

impl Serialize for Split {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.known().map(|(part, seconds)| (part.label(), seconds)))
    }
}

/// Why a request brought no result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestFailure {
    Error,
    /// The server stopped waiting.
    Timeout,
    /// The manager found the node gone.
    Unavailable,
}

impl RequestFailure {
    pub const ALL: [Self; 3] = [Self::Error, Self::Timeout, Self::Unavailable];

    pub fn label(self) -> &'static str {
        ["error", "timeout", "unavailable"][self as usize]
    }
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RequestOutcome {
    #[default]
    Replied,
    Failed(RequestFailure),
    /// The request timed out before a worker was free for it.
    NeverStarted,
}

/// One participant's *turn*: its request and reply within a step.
#[derive(Clone, Debug, Default)]
pub struct ClientTurn<'a> {
    pub participant: &'a str,
    pub outcome: RequestOutcome,
    /// The text of its error, if any.
    pub error: &'a str,
    /// When the reply was complete or was given up on, in seconds after the step began. If the
    /// step's start is unknown, the turns' times may count from any common moment.
    pub ended_at: Option<f64>,
    /// Seconds that the participant queued for a shared worker, which is not its fault.
    pub worker_wait: f64,
    /// The turn's time includes its worker's start-up, so it is not compared with the others.
    pub is_warm_up: bool,
    /// [`ClientPhase::Queue`] includes `worker_wait`.
    pub split: Split,
}

/// How much a source's times can differ between equal participants. A smaller difference is noise.
#[derive(Clone, Copy, Default)]
pub struct Precision {
    /// The noise in a turn's end, in seconds.
    pub finish: f64,
    /// The noise in each [`ClientPhase`], in seconds.
    pub parts: [f64; 4],
    /// Participants take turns on the workers of one machine, where they also slow each other.
    pub shares_workers: bool,
    /// [`ClientPhase::Compute`] is the participant's own work and nothing else.
    pub is_compute_exact: bool,
    /// Participants poll for their download with backoff, so a slow download also delays their start.
    pub polls_for_download: bool,
}

/// The requests that a server sent together, and waited for together.
#[derive(Default)]
pub struct Step<'a> {
    pub round: i64,
    /// The prefix of this step's metric names, before a `/`. It may be empty.
    pub phase: &'static str,
    /// When the step began, in seconds on one clock for all the run's steps.
    pub began_at: Option<f64>,
    pub turns: Vec<ClientTurn<'a>>,
    pub precision: Precision,
}
