//! Softmax regression on generated clusters of points.

use fastrand::Rng;

const CLASSES: usize = 6;
const FEATURES: usize = 12;

type Features = [f64; FEATURES];

/// One generated point and its class.
pub struct Example {
    features: Features,
    class: usize,
}

/// One centre per class. Examples scatter around them widely enough to overlap.
pub struct Dataset([Features; CLASSES]);

impl Dataset {
    pub fn new(random: &mut Rng) -> Self {
        Self(std::array::from_fn(|_| std::array::from_fn(|_| 0.9 * normal(random))))
    }

    /// Each node sees more of one class, as real federations do.
    pub fn examples(&self, count: usize, node: usize, random: &mut Rng) -> Vec<Example> {
        let example = |_| {
            let class = if random.f64() < 0.3 { node % CLASSES } else { random.usize(..CLASSES) };
            Example { features: self.0[class].map(|centre| centre + normal(random)), class }
        };
        (0..count).map(example).collect()
    }
}

/// The Box-Muller transform.
fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// The weights of the demo's classifier, a row for each class.
#[derive(Clone, Default)]
pub struct Model([Features; CLASSES]);

impl Model {
    fn probabilities(&self, features: &Features) -> [f64; CLASSES] {
        let scores =
            self.0.map(|weights| weights.iter().zip(features).map(|(w, x)| w * x).sum::<f64>());
        let highest = scores.into_iter().fold(f64::MIN, f64::max);
        let powers = scores.map(|score| (score - highest).exp());
        let total: f64 = powers.iter().sum();
        powers.map(|power| power / total)
    }

    /// One pass of stochastic gradient descent. Returns the mean loss along the way.
    pub fn train(&mut self, examples: &[Example], learning_rate: f64) -> f64 {
        let mut loss = 0.0;
        for Example { features, class } in examples {
            let mut errors = self.probabilities(features);
            loss -= errors[*class].ln();
            errors[*class] -= 1.0;
            for (weights, error) in self.0.iter_mut().zip(errors) {
                weights.iter_mut().zip(features).for_each(|(w, x)| *w -= learning_rate * error * x);
            }
        }
        loss / examples.len() as f64
    }

    /// The mean loss and the accuracy.
    pub fn evaluate(&self, examples: &[Example]) -> (f64, f64) {
        let (mut loss, mut correct) = (0.0, 0.0);
        for Example { features, class } in examples {
            let probabilities = self.probabilities(features);
            loss -= probabilities[*class].ln();
            correct += f64::from(probabilities.iter().all(|&other| other <= probabilities[*class]));
        }
        (loss / examples.len() as f64, correct / examples.len() as f64)
    }

    /// Federated averaging, in which every node counts the same.
    pub fn average(models: &[Self]) -> Self {
        let mean = |class: usize, feature: usize| {
            models.iter().map(|model| model.0[class][feature]).sum::<f64>() / models.len() as f64
        };
        Self(std::array::from_fn(|class| std::array::from_fn(|feature| mean(class, feature))))
    }
}
