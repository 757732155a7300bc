//! The text that a panel shows when its query finds nothing.

use serde_json::{Value, json};

use super::Panel;

/// The label of a row that stands in for an empty answer.
const PLACEHOLDER: &str = "empty";
/// Not an empty string, which graphs would read as 0 and draw in their gaps.
const GAP: &str = "–";

/// Puts a constant label on a query's series, so that several queries can be joined with `or`.
pub fn labelled(query: &str, label: &str, value: &str) -> String {
    format!(r#"label_replace({query}, "{label}", "{value}", "", "")"#)
}

/// The query, or else one row that has `text` under each of the labels.
pub(super) fn or_placeholder(query: &str, labels: &[&str], text: &str) -> String {
    let marked = labelled("vector(0)", PLACEHOLDER, text);
    let row = labels.iter().fold(marked, |row, label| labelled(&row, label, text));
    format!("({query}) or on () {row}")
}

/// An empty answer is a frame without fields, which some panels take for faulty data.
/// Any filter of fields drops such a frame.
pub(super) fn drop_empty_frames() -> Value {
    json!({"id": "filterFieldsByName", "options": {"include": {"pattern": "/.*/"}}})
}

impl Panel {
    /// Sets the text to show in place of "No data".
    pub fn when_empty(self, text: &str) -> Self {
        // Grafana would also put the text in each empty cell, and in the tooltip of each gap.
        let panel = if self.has_empty_text() || self.json["type"] == "stat" {
            self
        } else {
            self.overriding_matches(".*", json!([{"id": "noValue", "value": GAP}]))
        };
        panel.with("noValue", text.into())
    }

    pub(super) fn has_empty_text(&self) -> bool {
        self.json["fieldConfig"]["defaults"]["noValue"].is_string()
    }

    /// A stat that shows its legend, for values that are labels.
    pub fn showing_names(mut self) -> Self {
        self.json["options"]["textMode"] = "name".into();
        // Without a series there is no name, and the stat would be blank.
        let target = &mut self.json["targets"][0];
        let [query, legend] =
            ["expr", "legendFormat"].map(|key| target[key].as_str().unwrap_or(""));
        (target["expr"], target["legendFormat"]) = (
            or_placeholder(query, &[], "Unknown").into(),
            format!("{legend}{{{{{PLACEHOLDER}}}}}").into(),
        );
        self.when_empty("Unknown")
    }
}
