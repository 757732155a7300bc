//! A run's hyperparameters: its strategy with the settings that Flower logs, and its run config.

use crate::io::literal::Literal;
use crate::model::runs::{Param, Run};

/// Summary lines to skip. Flower prints the first two rounded, and the rest are not about the training.
const LEFT_OUT: [&str; 5] =
    ["Fraction", "ArrayRecord", "ConfigRecord key", "Weighted by", "Minimum"];

/// A line of the strategy's summary, such as `Proximal mu: 1.0` or `eta (0.1) | eta_l (0.01)`.
pub fn add_from_summary(text: &str, run: &mut Run) {
    if LEFT_OUT.iter().any(|start| text.starts_with(start)) {
        return;
    }
    // The dicts that go to the clients have their strings unquoted, so they are no Python literals.
    if let Some((phase, dict)) =
        text.strip_prefix("ConfigRecord (").and_then(|rest| rest.split_once("): {'"))
    {
        for entry in dict.strip_suffix('}').unwrap_or(dict).split(", '") {
            let Some((key, value)) = entry.split_once("': ") else { continue };
            run.add_param(&format!("{phase}/{key}"), Param::from_text(value));
        }
        return;
    }
    if text.starts_with("ConfigRecord") {
        return;
    }
    for setting in text.split(" | ") {
        let bracketed = || setting.strip_suffix(')')?.split_once(" (");
        let Some((name, value)) = setting.split_once(": ").or_else(bracketed) else { continue };
        let name = format!("strategy/{}", name.to_lowercase().replace(' ', "_"));
        run.add_param(&name, Param::from_text(value.trim_matches('\'')));
    }
}

/// Adds the run config that `swarmscope_flower.py` prints.
pub fn add_from_opt_in(values: &Literal, run: &mut Run) {
    for (name, value) in values.entries() {
        let Some(text) = value.text() else { continue };
        let param = match value {
            Literal::Text(_) => Param::Text(text.to_owned()),
            _ => Param::from_text(text),
        };
        run.add_param(name, param);
    }
}
