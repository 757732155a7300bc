//! Reads a run's hyperparameters and end state from the events of the `hparams` plugin.

use std::collections::HashSet;

use prost::Message;

use super::wire::hparams::value::Kind;
use super::wire::{Hparams, hparams};
use crate::clock::unix_now;
use crate::io::names::escape_bytes;
use crate::model::runs::{Param, Run, RunState};

const SUCCESS: i32 = 1;
const FAILURE: i32 = 2;

/// Lightning writes a session's end before it trains, so an end stands only until the next value.
#[derive(Default)]
pub struct HparamsSession {
    end: Option<(RunState, f64)>,
    /// The final results that `add_hparams` announces, and writes after the end.
    results: HashSet<Vec<u8>>,
    is_shown_ended: bool,
}

impl HparamsSession {
    pub fn read(&mut self, content: &[u8], time: f64, has_trained: bool, run: &mut Run) {
        let Ok(Hparams { experiment, start, end }) = Hparams::decode(content) else { return };
        if let Some(experiment) = experiment {
            let names = experiment.metrics.into_iter().filter_map(|metric| metric.name);
            self.results = names.map(|name| name.tag).collect();
            self.results.retain(|tag| run.metrics.find(&escape_bytes(tag)).is_none());
        }
        for (name, value) in start.into_iter().flat_map(|start| start.params) {
            if let Some(value) = param(value) {
                run.add_param(&name, value);
            }
        }
        if let Some(end) = end {
            let state = match end.status {
                SUCCESS => Some(RunState::Completed),
                FAILURE => Some(RunState::Failed),
                _ => None,
            };
            // Lightning may put placeholders at step 0 first. Its end has no time of its own.
            let follows_placeholders = !has_trained && run.newest_round().is_some();
            let counts = end.time > 0.0 || state == Some(RunState::Failed) || !follows_placeholders;
            self.end = state.filter(|_| counts).map(|state| (state, time.min(unix_now())));
        }
    }

    #[inline(always)]
    pub fn note_value(&mut self, tag: &[u8]) {
        if self.end.is_some() && !self.results.remove(tag) {
            self.end = None;
        }
    }

    pub fn show(&mut self, run: &mut Run) {
        if std::mem::replace(&mut self.is_shown_ended, self.end.is_some()) || self.end.is_some() {
            (run.status.state, run.status.ended_at) = self.end.unzip();
            run.status.stop_reason = "";
        }
    }
}

fn param(value: hparams::Value) -> Option<Param> {
    Some(match value.kind? {
        Kind::Number(number) => Param::from_number(number, &number.to_string()),
        Kind::Text(text) => Param::Text(text),
        Kind::Switch(switch) => Param::Switch(switch),
    })
}
