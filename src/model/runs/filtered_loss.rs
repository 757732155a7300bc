//! Hugging Face's Trainer leaves a NaN or infinite loss out of the sum that it logs
//! (`logging_nan_inf_filter`). If that happens in every step between two entries, it logs 0.

use super::curve::Curve;
use super::run::Run;

/// Trainer's names for its metrics in one format.
struct TrainerMetricNames {
    loss: &'static str,
    gradient_norm: &'static str,
    evaluation_loss: &'static str,
    /// The whole training's mean, which is logged once at the end.
    mean_loss: &'static str,
}

/// The names in `trainer_state.json` and MLflow, and then the names in event files.
const NAMES: [TrainerMetricNames; 2] = [
    TrainerMetricNames {
        loss: "loss",
        gradient_norm: "grad_norm",
        evaluation_loss: "eval_loss",
        mean_loss: "train_loss",
    },
    TrainerMetricNames {
        loss: "train/loss",
        gradient_norm: "train/grad_norm",
        evaluation_loss: "eval/loss",
        mean_loss: "train/train_loss",
    },
];

impl Run {
    /// Turns each 0 that stands for a NaN loss back into NaN. Call it only on the copy that is
    /// shown, since a later entry can change the result, and two logs are compared as they were
    /// written.
    pub(super) fn restore_filtered_losses(&mut self) {
        if self.is_table {
            return;
        }
        for names in &NAMES {
            let Some(loss) = self.metrics.find(names.loss) else { continue };
            let rounds = filtered_rounds(self, &self.metrics[loss].value, names);
            if rounds.is_empty() {
                continue;
            }
            rounds.iter().for_each(|&round| self.metrics[loss].value.set(round, f64::NAN));
            if let Some(mean) = self.metrics.find(names.mean_loss)
                && let Some((round, 0.0)) = self.metrics[mean].value.last()
            {
                self.metrics[mean].value.set(round, f64::NAN);
            }
        }
    }

    /// Whether this point of a metric is Trainer's first loss after a NaN one, and is less than half
    /// of the next. Such an entry still covers some NaN steps, which Trainer has counted as 0.
    pub fn is_understated_loss(&self, metric: usize, place: usize) -> bool {
        let points = self.metrics[metric].value.points();
        if place == 0 || place + 1 >= points.len() || !points.at(place - 1).1.is_nan() {
            return false;
        }
        let [before, own, next] = [place - 1, place, place + 1].map(|place| points.at(place));
        let is_trainers = |names: &TrainerMetricNames| {
            names.loss == self.metrics.name(metric) && self.curve(names.gradient_norm).is_some()
        };
        let covers_several_steps = own.0.abs_diff(before.0) > 1;
        let is_dip = own.1 > 0.0 && own.1 < next.1 / 2.0;
        !self.is_table && NAMES.iter().any(is_trainers) && covers_several_steps && is_dip
    }
}

/// The rounds at which `loss` is 0 while something else shows that it was not finite.
fn filtered_rounds(run: &Run, loss: &Curve, names: &TrainerMetricNames) -> Vec<i64> {
    let has_non_finite = |curve: &Curve| {
        curve.points().extremes(0..curve.points().len()).non_finite_places().next().is_some()
    };
    let (norms, evaluations) = (run.curve(names.gradient_norm), run.curve(names.evaluation_loss));
    if !norms.into_iter().chain(evaluations).any(has_non_finite) {
        return Vec::new();
    }
    let points = loss.points();
    let norm_at = |round| norms.and_then(|norms| norms.get(round));
    let is_true_zero = |place: usize| {
        let (round, value) = points.at(place);
        value == 0.0 && norm_at(round).is_some_and(f64::is_finite)
    };
    let (mut rounds, mut zeros_end) = (Vec::new(), 0);
    for (place, (round, _)) in points.iter().enumerate().filter(|(_, point)| point.1 == 0.0) {
        if zeros_end <= place {
            let other = (place..points.len()).find(|&later| points.at(later).1 != 0.0);
            zeros_end = other.unwrap_or(points.len());
        }
        let is_filtered = match (norm_at(round), evaluations) {
            // With mixed precision, one gradient overflows now and then although the loss is finite.
            (Some(norm), _) => {
                let is_inside = place > 0 && place + 1 < points.len();
                let is_overflow = is_inside && is_true_zero(place - 1) && is_true_zero(place + 1);
                !norm.is_finite() && !is_overflow
            }
            // Older versions of Trainer log no gradient norm.
            (None, Some(evaluations)) => {
                let until = (zeros_end < points.len()).then(|| points.at(zeros_end).0);
                is_evaluation_non_finite(evaluations, round, until)
            }
            (None, None) => false,
        };
        if is_filtered {
            rounds.push(round);
        }
    }
    rounds
}

/// Judges by the next evaluation from `round` on, or by the last one before it if the next comes
/// only at `until`, when the loss is no longer 0.
fn is_evaluation_non_finite(evaluations: &Curve, round: i64, until: Option<i64>) -> bool {
    let points = evaluations.points();
    let next = points.first_from(round, 0..points.len());
    let is_in_time = next < points.len() && until.is_none_or(|until| points.at(next).0 < until);
    let place = if is_in_time { Some(next) } else { next.checked_sub(1) };
    place.is_some_and(|place| !points.at(place).1.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Skips;
    use crate::testing::curve_of;

    const NAN: f64 = f64::NAN;

    /// The losses as shown, given those logged at steps 1, 2, 3 and so on, and one other metric.
    fn shown(losses: &[f64], other: &str, points: &[(i64, f64)]) -> String {
        let mut run = Run::draft("run".into(), Skips::new("test"));
        (1..).zip(losses).for_each(|(step, &loss)| run.set_value(step, "loss", loss));
        points.iter().for_each(|&(step, value)| run.set_value(step, other, value));
        run.restore_filtered_losses();
        curve_of(&mut run, "loss")
    }

    #[test]
    fn the_gradient_norm_tells_a_filtered_loss_from_a_true_zero() {
        let with = |losses: &[f64], norms: [f64; 3]| {
            shown(losses, "grad_norm", &Vec::from_iter((1..).zip(norms)))
        };
        assert_eq!(with(&[2.0, 0.0, 1.0], [1.0, NAN, 1.0]), "1=2 2=NaN 3=1");
        assert_eq!(with(&[0.0, 0.0, 1.0], [f64::INFINITY, NAN, NAN]), "1=NaN 2=NaN 3=1");
        assert_eq!(with(&[2.0, 0.0, 1.0], [NAN, 0.0, NAN]), "1=2 2=0 3=1");
        assert_eq!(with(&[0.0, 0.0, 0.0], [0.0, NAN, 0.0]), "1=0 2=0 3=0");
        assert_eq!(with(&[0.0, 0.0, 0.0], [0.0, NAN, NAN]), "1=0 2=NaN 3=NaN");
    }

    #[test]
    fn without_a_gradient_norm_the_evaluations_tell() {
        let with = |points: &[(i64, f64)]| shown(&[2.0, 0.0, 0.0, 1.0], "eval_loss", points);
        assert_eq!(with(&[(2, NAN), (4, 1.0)]), "1=2 2=NaN 3=NaN 4=1");
        assert_eq!(with(&[(3, NAN)]), "1=2 2=NaN 3=NaN 4=1");
        assert_eq!(with(&[(2, 0.5), (4, NAN)]), "1=2 2=0 3=0 4=1");
    }
}
