//! Participants' counts of examples, and the means that are weighted by them.

use std::collections::BTreeMap;

use super::history::RoundValues;
use super::run::Run;

/// The names for a count of examples, in the order of preference. The last is NVFlare's weight.
const COUNT_NAMES: [&str; 10] = [
    "num-examples",
    "num_examples",
    "n_examples",
    "num_samples",
    "num-samples",
    "n_samples",
    "train_samples",
    "samples",
    "examples",
    "aggregation_weight",
];

impl Run {
    /// The number of the metric that counts examples, among those whose names begin `prefix/`, or
    /// among those with no `/` if `prefix` is empty.
    pub(super) fn example_count_metric(&self, prefix: &str) -> Option<u16> {
        let separator = if prefix.is_empty() { "" } else { "/" };
        let find = |name| self.metrics.find(&format!("{prefix}{separator}{name}"));
        COUNT_NAMES.iter().find_map(find).map(|number| number as u16)
    }

    /// For each metric, the example-count metric that gives its weights: the one with the longest
    /// shared prefix.
    pub(super) fn weighing_metrics(&self) -> Vec<Option<u16>> {
        let mut by_prefix = BTreeMap::new();
        let weighing = self.metrics.iter().zip(0..).map(|((name, _), own)| {
            let prefixes = name.rmatch_indices('/').map(|(at, _)| &name[..at]).chain([""]);
            let mut counts = prefixes.filter_map(|prefix| {
                *by_prefix.entry(prefix).or_insert_with(|| self.example_count_metric(prefix))
            });
            counts.next().filter(|&count| count != own)
        });
        weighing.collect()
    }
}

/// Each weighted metric's mean. It is `None` unless every participant that gave the metric gave a
/// count too.
pub fn weighted_means(values: &RoundValues, weighing: &[Option<u16>]) -> Vec<(u16, Option<f64>)> {
    let mut sums = BTreeMap::<u16, Option<(f64, f64)>>::new();
    for ((participant, metric), value) in values.iter() {
        let Some(count) = weighing[usize::from(metric)] else { continue };
        let weight = values.get((participant, count)).filter(|own| (0.0..f64::MAX).contains(own));
        let sum = sums.entry(metric).or_insert(Some((0.0, 0.0)));
        // A participant without examples contributes nothing, even if its value is NaN.
        let term = |weight: f64| if weight == 0.0 { 0.0 } else { weight * value };
        *sum = sum.zip(weight).map(|((total, weights), own)| (total + term(own), weights + own));
    }
    let mean = |(total, weights): (f64, f64)| (weights > 0.0).then_some(total / weights);
    sums.into_iter().map(|(metric, sum)| (metric, sum.and_then(mean))).collect()
}
