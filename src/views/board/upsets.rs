//! Finds earlier NaNs and spikes in a run's losses, which the last value does not show.

use serde::Serialize;

use crate::model::runs::{Points, Run};
use crate::views::goal::is_loss;

/// A loss's usual level and scatter are moving averages that give a new value this weight.
const WEIGHT: f64 = 1.0 / 16.0;
const WARM_UP_VALUES: usize = 5;
/// A spike rises above the level by this many times the scatter, by the level itself, and by
/// [`SHARE_OF_FIRST`] of the first value. The last keeps the noise of a loss near 0 from counting.
const SCATTERS: f64 = 8.0;
const SHARE_OF_FIRST: f64 = 0.1;
/// A rise that lasts for more values than this is the new level.
const LONGEST_SPIKE: usize = 100;

/// How often something happened to one loss.
#[derive(Clone, Serialize)]
pub struct LossAnomaly {
    metric: String,
    count: usize,
    first_round: i64,
}

/// A run's NaNs and spikes, each counted in the loss that has the most.
#[derive(Clone, Default, Serialize)]
pub struct LossAnomalies {
    #[serde(skip_serializing_if = "Option::is_none")]
    non_finite: Option<LossAnomaly>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spikes: Option<LossAnomaly>,
}

impl LossAnomalies {
    pub fn of(run: &Run) -> Self {
        let mut all = Self::default();
        for (name, metric) in run.metrics.iter().filter(|(name, _)| is_loss(name)) {
            let points = metric.value.points();
            for (most, found) in
                [&mut all.non_finite, &mut all.spikes].into_iter().zip(scan(points))
            {
                if found.count > most.as_ref().map_or(0, |own| own.count) {
                    let first_round = points.at(found.first_place).0;
                    *most =
                        Some(LossAnomaly { metric: name.into(), count: found.count, first_round });
                }
            }
        }
        all
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct AnomalyCount {
    count: usize,
    first_place: usize,
}

impl AnomalyCount {
    fn add(&mut self, place: usize) {
        self.first_place = if self.count == 0 { place } else { self.first_place };
        self.count += 1;
    }
}

/// Counts the non-finite values, and the spikes from which the loss has come back down.
fn scan(points: &Points) -> [AnomalyCount; 2] {
    let [mut non_finite, mut spikes] = [AnomalyCount::default(); 2];
    let (mut first, mut level, mut scatter, mut usual_values) = (0.0, 0.0, 0.0, 0);
    let (mut next_place, mut rise_began) = (0, None);
    points.each_value(0..points.len(), |value| {
        let place = next_place;
        next_place += 1;
        if !value.is_finite() {
            return non_finite.add(place);
        }
        if usual_values == 0 {
            (first, level, scatter) = (value, value, 0.0);
        }
        let least_rise =
            (SCATTERS * scatter).max(f64::abs(level)).max(SHARE_OF_FIRST * f64::abs(first));
        if usual_values >= WARM_UP_VALUES && value - level > least_rise {
            if place - *rise_began.get_or_insert(place) >= LONGEST_SPIKE {
                (rise_began, usual_values) = (None, 0);
            }
            return;
        }
        rise_began.take().inspect(|&began| spikes.add(began));
        scatter += WEIGHT * ((value - level).abs() - scatter);
        level += WEIGHT * (value - level);
        usual_values += 1;
    });
    [non_finite, spikes]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::runs::Curve;

    fn scanned(loss: impl Fn(usize) -> f64) -> [(usize, usize); 2] {
        let mut curve = Curve::default();
        (0..2000).for_each(|step| curve.set(step as i64, loss(step)));
        scan(curve.points()).map(|own| (own.count, own.first_place))
    }

    #[test]
    fn a_spike_counts_once_and_neither_noise_nor_a_new_level_does() {
        let usual =
            |step: usize| 0.5 + 4.0 / (1.0 + step as f64 / 20.0) + (step as f64).sin() / 10.0;
        assert_eq!(scanned(usual), [(0, 0); 2]);
        assert_eq!(scanned(|step| usual(step) + if step > 900 { 9.0 } else { 0.0 }), [(0, 0); 2]);
        let near_zero = |step: usize| {
            if step == 0 {
                3.0
            } else if step.is_multiple_of(97) {
                0.1
            } else {
                1e-3
            }
        };
        assert_eq!(scanned(near_zero), [(0, 0); 2]);
        let troubled = |step| match step {
            300..=303 | 1500 => 9.0,
            700 | 701 | 1200 => f64::NAN,
            _ => usual(step),
        };
        assert_eq!(scanned(troubled), [(3, 700), (2, 300)]);
    }
}
