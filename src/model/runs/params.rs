//! A run's hyperparameters.

use std::collections::BTreeMap;

/// By name, with `/` between the levels of a nested one.
pub type Params = BTreeMap<String, Param>;

/// One hyperparameter's value. A list is its text.
#[derive(Clone, Debug, PartialEq)]
pub enum Param {
    Number(f64),
    Switch(bool),
    Text(String),
}
