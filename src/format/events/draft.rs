//! Builds a draft run from events: scalars go to the curves, and `hparams` events to the session.

use prost::Message;

use super::file::Taken;
use super::history::{CurveState, LoggedScalar};
use super::hparams::HparamsSession;
use super::scalars::{TensorTags, plain_scalar};
use super::wire::Event;
use crate::io::names::escape_bytes;
use crate::model::runs::{Reason, Repeats, Run};

const SESSION_START: i32 = 1;

/// A draft run, and the state that is needed to interpret its next events.
pub struct EventsDraft {
    pub run: Run,
    pub history: CurveState,
    pub session: HparamsSession,
    tensor_tags: TensorTags,
    /// A lookup cache, since tags come in the same order at every step. For each metric, it holds the tag
    /// that last followed it, and that tag's metric.
    successors: Vec<Option<(Box<[u8]>, usize)>>,
    previous: usize,
}

impl EventsDraft {
    pub fn new(mut run: Run) -> Self {
        run.repeats = Repeats::Mean;
        let (history, session, tensor_tags, successors, previous) = Default::default();
        Self { run, history, session, tensor_tags, successors, previous }
    }

    /// Takes an event of this writer, unless it has values that were written after `until`.
    #[inline(always)]
    pub fn take(&mut self, payload: &[u8], writer: usize, until: f64) -> Taken {
        let Some((time, step, tag, value)) = plain_scalar(payload) else {
            return self.decode(payload, writer, until);
        };
        let time = self.usable(time, writer);
        if time > until {
            return Taken::NotYet(time);
        }
        self.add(tag, LoggedScalar { writer, time, step, value: value.into() });
        Taken::Yes
    }

    /// Brings the run up to date after some events.
    pub fn pause(&mut self) {
        self.history.pause(&mut self.run);
        self.session.show(&mut self.run);
    }

    /// An event without a time counts as written with the one before.
    #[inline(always)]
    fn usable(&self, time: f64, writer: usize) -> f64 {
        if time > 0.0 && time < f64::INFINITY {
            return time;
        }
        self.history.writers[writer].last_at.unwrap_or(0.0)
    }

    #[inline(never)]
    fn decode(&mut self, payload: &[u8], writer: usize, until: f64) -> Taken {
        let Ok(Event { wall_time, step, summary, session_log }) = Event::decode(payload) else {
            return Taken::NoEvent;
        };
        let time = self.usable(wall_time, writer);
        let known = &mut self.history.writers[writer];
        known.opened_at.get_or_insert(time);
        if session_log.is_some_and(|log| log.status == SESSION_START) {
            known.purge = Some((known.purge.map_or(step, |(other, _)| other.min(step)), time));
        }
        if summary.is_some() && time > until {
            return Taken::NotYet(time);
        }
        for value in summary.iter().flat_map(|summary| &summary.values) {
            let plugin = value.metadata.as_ref().and_then(|metadata| metadata.plugin.as_ref());
            if let Some(plugin) = plugin.filter(|plugin| plugin.name == "hparams") {
                let has_trained = self.history.highest_step() > Some(0);
                self.session.read(&plugin.content, time, has_trained, &mut self.run);
            } else if let Some(number) = self.tensor_tags.number(value, &self.run) {
                self.add(&value.tag, LoggedScalar { writer, time, step, value: number });
            }
        }
        Taken::Yes
    }

    #[inline(always)]
    fn add(&mut self, tag: &[u8], logged: LoggedScalar) {
        // Lightning's placeholder, which is there to make TensorBoard show the hyperparameters.
        if logged.value == -1.0 && tag == b"hp_metric" {
            return self.run.set_aside(Reason::Bookkeeping, 1);
        }
        self.previous = match self.successors.get(self.previous) {
            Some(Some((expected, metric))) if is_same(expected, tag) => *metric,
            _ => match self.look_up(tag) {
                Some(metric) => metric,
                None => return self.run.set_aside(Reason::Limit, 1),
            },
        };
        self.session.note_value(tag);
        self.history.add(self.previous, logged, &mut self.run);
    }

    #[inline(never)]
    fn look_up(&mut self, tag: &[u8]) -> Option<usize> {
        let metric = self.run.metric(&escape_bytes(tag))?;
        self.successors.resize(self.successors.len().max(metric + 1), None);
        self.successors[self.previous] =
            Some((self.run.metrics.name(metric).as_bytes().into(), metric));
        Some(metric)
    }
}

/// Most tags fit two machine words, and comparing those is faster than calling `memcmp`.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match (a.len() == b.len(), a.len()) {
        (true, 8..=16) => {
            a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
        }
        _ => a == b,
    }
}
