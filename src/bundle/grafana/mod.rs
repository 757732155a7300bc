//! A small builder for Grafana's classic dashboard JSON.

mod dashboard;
mod empty;
mod panel;
mod variable;

pub use dashboard::Dashboard;
pub use empty::labelled;
pub use panel::Panel;
pub use variable::Variable;

use serde_json::{Value, json};

/// A variable, so that the files also import by hand.
fn datasource() -> Value {
    json!({"type": "prometheus", "uid": "${datasource}"})
}
