//! The part of `prometheus/rules/hardware.yml` that the table of faults decides.

use super::shipped;
use crate::model::faults::{FaultKind, table};

pub const PATH: &str = "prometheus/rules/hardware.yml";
const START: &str = "      # Generated from the table of faults, down to the end.\n";

pub fn hardware() -> String {
    let file = shipped!("prometheus/rules/hardware.yml");
    let (head, _) = file.split_once(START).expect("a test reads the same file");
    let alerts: String = table::KINDS.iter().map(|kind| alert(kind)).collect();
    format!("{head}{START}{alerts}")
}

fn expression(kind: &FaultKind) -> String {
    let name = kind.name;
    let found = format!(r#"swarmscope_hardware_fault{{fault="{name}"}}"#);
    if is_xid(kind) {
        format!(r#"label_replace({found}, "xid", "$1", "part", "(.*)")"#)
    } else if [table::GPUS_MISSING.name, table::GPU_DRIVER_DOWN.name].contains(&name) {
        format!(r#"{found} or swarmscope:inferred:fault{{fault="{name}"}}"#)
    } else if name == table::OOM_KILL.name {
        // PodOomKill says the same, and names the pod.
        format!("{found} unless on (instance) swarmscope:pod:oom_killed")
    } else {
        found
    }
}

fn is_xid(kind: &FaultKind) -> bool {
    kind.alert == table::XID_OTHER.alert
}

fn alert(kind: &FaultKind) -> String {
    let FaultKind { name, alert, alert_after_minutes: minutes, meaning, remedy, .. } = kind;
    let classes = format!("severity: {:?}, audience: {:?}", kind.severity, kind.audience);
    let (classes, expression) = (classes.to_lowercase(), expression(kind));
    let word = match kind {
        _ if is_xid(kind) => "Xid ",
        _ if *alert == table::SWITCH_ERROR.alert => "SXid ",
        _ => "",
    };
    let place = "{{ $labels.instance }}{{ with $labels.gpu }}, GPU {{ . }}{{ end }}";
    let detail = format!("{{{{ with $labels.part }}}} ({word}{{{{ . }}}}){{{{ end }}}}");
    format!(
        r#"      - alert: {alert}
        expr: {expression}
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
