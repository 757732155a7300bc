//! The mean and the spread of some runs' values.

/// The mean, and the sample standard deviation as pandas gives it. One value has no deviation.
#[derive(Clone, Copy, Default)]
pub struct MeanAndDeviation {
    pub mean: Option<f64>,
    pub deviation: Option<f64>,
}

impl MeanAndDeviation {
    pub fn of(values: &[f64]) -> Self {
        let Some(&first) = values.first() else { return Self::default() };
        let count = values.len() as f64;
        // Summing distances from the first value keeps the mean of equal values exact.
        let origin = if first.is_finite() { first } else { 0.0 };
        let mean = origin + values.iter().map(|value| value - origin).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean: Some(mean),
            deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()),
        }
    }
}
