//! Hyperparameters: which of them tell runs apart, and their JSON.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use foldhash::fast::RandomState;
use serde::{Serialize, Serializer};

use crate::model::runs::{Param, Params};
use crate::output::Number;

/// Up to here, a float holds every whole number.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// A run's hyperparameters as a JSON object.
pub struct AsJson<'a>(pub &'a Params);

/// One hyperparameter's value in JSON.
pub struct ParamJson<'a>(pub &'a Param);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, ParamJson(value))))
    }
}

impl Serialize for ParamJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self.0 {
            Param::Number(value) if value.fract() == 0.0 && value.abs() <= EXACT_INTEGERS => {
                out.serialize_i64(value as i64)
            }
            Param::Number(value) => Number(value).serialize(out),
            Param::Switch(value) => out.serialize_bool(value),
            Param::Text(ref text) => out.serialize_str(text),
        }
    }
}

#[derive(Eq, Hash, PartialEq)]
enum ParamKey<'a> {
    Bits(u64),
    Switch(bool),
    Text(&'a str),
}

/// One hyperparameter over all runs.
#[derive(Default)]
struct Spread<'a> {
    runs: usize,
    values: HashSet<ParamKey<'a>, RandomState>,
}

/// The names of the hyperparameters that differ. Varied settings come first, then those that only some runs
/// have, and last those that merely identify the run, such as its folder.
pub fn differing<'a>(all: impl Iterator<Item = &'a Params>) -> Vec<&'a str> {
    let (mut spreads, mut runs) = (HashMap::<&str, Spread, RandomState>::default(), 0);
    for params in all.filter(|params| !params.is_empty()) {
        runs += 1;
        for (name, value) in params {
            let spread = spreads.entry(name).or_default();
            spread.runs += 1;
            spread.values.insert(match value {
                Param::Number(value) => ParamKey::Bits(value.to_bits()),
                Param::Switch(value) => ParamKey::Switch(*value),
                Param::Text(text) => ParamKey::Text(text),
            });
        }
    }
    spreads.retain(|_, spread| spread.values.len() > 1 || spread.runs < runs);
    let mut names: Vec<_> = spreads.keys().copied().collect();
    names.sort_by_cached_key(|&name| {
        let Spread { runs, values } = &spreads[name];
        let is_text = values.iter().any(|value| matches!(value, ParamKey::Text(_)));
        let is_label = is_text && values.len() == *runs && identifies_run(name);
        (is_label, values.len() == 1, Reverse(*runs), Reverse(values.len()), name)
    });
    names
}

fn identifies_run(name: &str) -> bool {
    let last = name.rsplit(['/', '_', '-', '.']).next().unwrap_or(name);
    ["dir", "logdir", "folder", "id", "project"].contains(&last)
        || name == "name"
        || name.ends_with("run_name")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varied_settings_come_before_missing_ones_and_folders() {
        let run = |lr: f64, extra: &[&str]| -> Params {
            let numbers = [("lr", lr), ("epochs", 3.0), ("odd", f64::NAN)];
            let numbers = numbers.into_iter().chain(extra.iter().map(|name| (*name, 1.0)));
            let folder = ("a_dir".to_owned(), Param::Text(format!("out/{lr}")));
            numbers
                .map(|(name, value)| (name.into(), Param::Number(value)))
                .chain([folder])
                .collect()
        };
        let runs = [run(0.1, &[]), Params::new(), run(0.2, &["dropout"])];
        assert_eq!(differing(runs.iter()), ["lr", "dropout", "a_dir"]);
        assert_eq!(differing(runs[..2].iter()), [""; 0]);
        let json = serde_json::to_string(&AsJson(&runs[0])).unwrap();
        assert_eq!(json, r#"{"a_dir":"out/0.1","epochs":3,"lr":0.1,"odd":"NaN"}"#);
    }
}
