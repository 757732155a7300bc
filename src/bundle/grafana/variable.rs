//! Dashboard variables.

use serde_json::{Value, json};

const ON_TIME_RANGE_CHANGE: u8 = 2;
const NATURAL_ORDER: u8 = 7;
const HIDDEN: u8 = 2;

/// A choice at the top of a dashboard, which queries refer to as `$name`.
pub struct Variable(pub(super) Value);

impl Variable {
    pub(super) fn datasource() -> Self {
        Self(
            json!({"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}),
        )
    }

    /// Refreshed with the time range, so that what has ended can still be chosen.
    pub fn query(name: &str, label: &str, query: &str) -> Self {
        Self(json!({
            "type": "query", "name": name, "label": label, "datasource": super::datasource(),
            "query": query, "refresh": ON_TIME_RANGE_CHANGE, "sort": NATURAL_ORDER,
        }))
    }

    /// Choices are text and value. The first is the default.
    pub fn choice(name: &str, label: &str, choices: &[(&str, &str)]) -> Self {
        let query: Vec<_> =
            choices.iter().map(|(text, value)| format!("{text} : {value}")).collect();
        let option = |&(text, value): &(&str, &str)| json!({"text": text, "value": value, "selected": value == choices[0].1});
        Self(json!({
            "type": "custom", "name": name, "label": label, "query": query.join(", "),
            "options": choices.iter().map(option).collect::<Vec<_>>(), "current": option(&choices[0]),
        }))
    }

    pub fn multiple(mut self) -> Self {
        self.0["multi"] = true.into();
        self
    }

    /// Starts on All, which is a wildcard so that queries stay short with many choices.
    pub fn or_all(mut self) -> Self {
        self.0["includeAll"] = true.into();
        self.0["allValue"] = ".*".into();
        self.0["current"] = json!({"text": "All", "value": "$__all"});
        self.multiple()
    }

    /// Takes text and value from a `query_result`.
    pub fn extracting(mut self, regex: &str) -> Self {
        self.0["regex"] = regex.into();
        self
    }

    /// Keeps the query's own order.
    pub fn unsorted(mut self) -> Self {
        self.0["sort"] = 0.into();
        self
    }

    pub fn hidden(mut self) -> Self {
        self.0["hide"] = HIDDEN.into();
        self
    }
}
