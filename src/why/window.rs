//! The last minute of this machine's readings, which the signals are read from without Prometheus.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::judge::{Readings, key};
use super::signals::{Component, SIGNALS};
use crate::metrics::Samples;

const MAX_READINGS: usize = 30;
const MIN_SPACING_SECONDS: f64 = 2.0;

/// Readings with their times in seconds, the oldest first.
#[derive(Default)]
pub struct Window(VecDeque<(f64, Vec<Arc<Samples>>)>);

/// The part of a window that is about one GPU, or the whole of it.
#[derive(Clone, Copy)]
pub struct WindowView<'a> {
    window: &'a Window,
    uuid: Option<&'a str>,
}

type TimedValues = Vec<(f64, f64)>;

impl Window {
    pub fn add(&mut self, time: f64, parts: Vec<Arc<Samples>>) {
        // The newest reading is overwritten until it is `MIN_SPACING_SECONDS` after the one before.
        if let [.., (before, _), (newest, _)] = &*self.0.make_contiguous()
            && newest - before < MIN_SPACING_SECONDS
        {
            self.0.pop_back();
        }
        self.0.push_back((time, parts));
        if self.0.len() > MAX_READINGS {
            self.0.pop_front();
        }
    }

    /// The host's signals, or those of the GPU with this UUID.
    pub fn signals(&self, uuid: Option<&str>) -> Readings {
        let (view, part) = (
            WindowView { window: self, uuid },
            if uuid.is_some() { Component::Gpu } else { Component::Host },
        );
        let own = SIGNALS.iter().filter(|signal| signal.cause.part == part);
        let read = own
            .filter_map(|signal| Some((key(signal.cause.name, signal.name), (signal.read)(view)?)));
        read.filter(|(_, value)| value.is_finite()).collect()
    }
}

impl WindowView<'_> {
    pub fn all_gpus(self) -> Self {
        Self { uuid: None, ..self }
    }

    /// Each series of this name that has one of `kinds` as a label's value, if any are given.
    fn histories(self, name: &str, kinds: &[&str]) -> impl Iterator<Item = TimedValues> {
        let mut histories = BTreeMap::<Vec<&str>, TimedValues>::new();
        for (time, parts) in &self.window.0 {
            let named =
                parts.iter().flat_map(|part| part.names()).filter(|named| named.name == name);
            for series in named.flat_map(|named| named.series()) {
                let labels: Vec<_> = series.labels().map(|(_, value)| value).collect();
                let is_wanted = kinds.is_empty() || kinds.iter().any(|kind| labels.contains(kind));
                if is_wanted && self.uuid.is_none_or(|uuid| labels.contains(&uuid)) {
                    histories.entry(labels).or_default().push((*time, series.value));
                }
            }
        }
        histories.into_values()
    }

    fn highest(
        self,
        name: &str,
        kinds: &[&str],
        figure: fn(&TimedValues) -> Option<f64>,
    ) -> Option<f64> {
        self.histories(name, kinds).filter_map(|history| figure(&history)).reduce(f64::max)
    }

    /// The highest per-second rate among the matching series.
    pub fn rate(self, name: &str, kinds: &[&str]) -> Option<f64> {
        self.highest(name, kinds, |history| match history[..] {
            [(from, first), .., (to, last)] => Some((last - first).max(0.0) / (to - from)),
            _ => None,
        })
    }

    pub fn mean(self, name: &str, kinds: &[&str]) -> Option<f64> {
        self.highest(name, kinds, |history| {
            Some(history.iter().map(|(_, value)| value).sum::<f64>() / history.len() as f64)
        })
    }

    pub fn last(self, name: &str, kinds: &[&str]) -> Option<f64> {
        self.highest(name, kinds, |history| Some(history.last()?.1))
    }

    pub fn count(self, name: &str, kinds: &[&str]) -> f64 {
        self.histories(name, kinds).count() as f64
    }
}
