//! The conclusions of `why` about a run of any kind.

use serde::Serialize;

/// The overall outcome of a run. Where several apply, the first in this order wins.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Failed,
    Hung,
    /// Stopped from outside, as by a user or a scheduler.
    Stopped,
    Diverged,
    Slow,
    Healthy,
    #[default]
    Unknown,
}

impl Verdict {
    pub fn label(self) -> &'static str {
        ["failed", "hung", "stopped", "diverged", "slow", "healthy", "unknown"][self as usize]
    }
}

/// One cause of trouble, with the participants and the line of code behind it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub cause: String,
    /// The participants at fault. Empty if the cause affects the whole run, or the evidence cannot tell.
    pub participants: Vec<String>,
    /// The share of the run's time, from 0 to 1, that fixing the cause would save.
    pub share: Option<f64>,
    /// A line of the job's own code, as `train.py:77 in get_batch`.
    pub line: Option<String>,
    /// The text of that line.
    pub source: Option<String>,
    /// The evidence, in whole sentences.
    pub detail: String,
    /// The suggested remedy, which is printed after "Try:".
    pub advice: String,
    /// The stack trace, with the innermost frame last.
    pub stack: Vec<String>,
}

impl Finding {
    pub fn new(cause: &str, detail: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            detail: detail.into(),
            advice: advice.into(),
            ..Self::default()
        }
    }

    pub fn naming(self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { participants: ids.into_iter().map(|id| id.to_string()).collect(), ..self }
    }

    pub fn saving(self, share: f64) -> Self {
        Self { share: share.is_finite().then(|| share.clamp(0.0, 1.0)), ..self }
    }

    /// Sets the line and its source text. An empty string means unknown.
    pub fn at(self, line: &str, source: &str) -> Self {
        let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Self { line: known(line), source: known(source), ..self }
    }
}
