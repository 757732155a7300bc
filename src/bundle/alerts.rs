//! The part of `prometheus/rules/hardware.yml` that the table of faults decides.

use super::shipped;
use crate::model::faults::{EVENT_SECONDS, FaultKind, class_of_xid, table};

pub const PATH: &str = "prometheus/rules/hardware.yml";
const START: &str = "      # Generated from the table of faults, down to the end.\n";
const HIGHEST_XID: u64 = 255;

pub fn hardware() -> String {
    let file = shipped!("prometheus/rules/hardware.yml");
    let (head, _) = file.split_once(START).expect("a test reads the same file");
    let kinds = || table::KINDS.iter().copied();
    let xids: String = kinds().filter(|kind| is_xid(kind)).map(inferred_xid).collect();
    let alerts: String = kinds().map(alert).collect();
    format!("{head}{START}{xids}\n  - name: swarmscope-faults\n    rules:\n{alerts}")
}

fn is_xid(kind: &FaultKind) -> bool {
    kind.alert == table::XID_OTHER.alert
}

/// By time, because increase() misses a counter that is born at 1.
fn inferred_xid(kind: &FaultKind) -> String {
    let is_the_rest = kind.name == table::XID_OTHER.name;
    let is_listed = |&code: &u64| (class_of_xid(code).0.name == kind.name) != is_the_rest;
    let codes = Vec::from_iter((0..=HIGHEST_XID).filter(is_listed).map(|code| code.to_string()));
    let (operator, codes) = (if is_the_rest { "!~" } else { "=~" }, codes.join("|"));
    let seconds = if kind.name == table::XID_HARDWARE.name { f64::INFINITY } else { EVENT_SECONDS };
    format!(
        r#"      - record: swarmscope:inferred:fault
        labels: {{fault: {}}}
        expr: |
          time() - swarmscope_gpu_xid_last_timestamp_seconds{{xid{operator}"{codes}"}} < {seconds}
          unless on (job, instance) swarmscope_hardware_faults
"#,
        kind.name
    )
}

fn alert(kind: &FaultKind) -> String {
    let FaultKind { name, alert, alert_after_minutes: minutes, meaning, remedy, .. } = kind;
    let (mut found, mut part) = (format!(r#"swarmscope_hardware_fault{{fault="{name}"}}"#), "part");
    if is_xid(kind) {
        (found, part) = (format!(r#"label_replace({found}, "xid", "$1", "part", "(.*)")"#), "xid");
    }
    let classes = format!("severity: {:?}, audience: {:?}", kind.severity, kind.audience);
    let (classes, word) = (classes.to_lowercase(), if is_xid(kind) { "Xid " } else { "" });
    let place = "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}";
    let detail = format!("{{{{ with $labels.{part} }}}} ({word}{{{{ . }}}}){{{{ end }}}}");
    format!(
        r#"      - alert: {alert}
        expr: {found} or swarmscope:inferred:fault{{fault="{name}"}}
        for: {minutes}m
        labels: {{{classes}, fault: {name}}}
        annotations:
          summary: "{place}: {meaning}{detail}"
          description: "{remedy}"
"#
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_alerts_are_current() {
        crate::testing::assert_generated(super::PATH, &super::hardware());
    }
}
