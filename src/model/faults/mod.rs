//! Hardware faults. Sources find them, and the page, `check` and `/metrics` report the same list.

pub mod table;
mod xid;

use serde::Serialize;

pub use self::xid::class_of_xid;
use super::hardware::GpuFigures;
use crate::metrics::{Samples, families};

families! {
    PRESENT: Gauge "swarmscope_hardware_fault" [fault, gpu, uuid, part]
        "1 for each hardware fault that is present. `part` is a mount point, a port or an Xid.";
    COUNT: Gauge "swarmscope_hardware_faults" [] "How many hardware faults are present.";
}

/// How long a transient event, which leaves no damage, is still reported as a fault.
pub const EVENT_SECONDS: f64 = 900.0;

/// How serious a fault is, ordered from the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
    Info,
}

/// Who can do something about a fault.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Audience {
    Operator,
    User,
}

/// One kind of fault: a row of `table::KINDS`.
#[derive(Debug, Serialize)]
pub struct FaultKind {
    /// The `fault` label.
    #[serde(rename = "fault")]
    pub name: &'static str,
    pub alert: &'static str,
    pub severity: Severity,
    pub audience: Audience,
    /// How long the fault must last before its alert fires.
    pub alert_after_minutes: u32,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

/// A fault that is present.
#[derive(Clone, Debug, Serialize)]
pub struct HardwareFault {
    #[serde(flatten)]
    pub kind: &'static FaultKind,
    pub gpu: Option<u32>,
    pub uuid: Option<String>,
    /// A mount point, a port or an Xid's code.
    pub part: Option<String>,
    /// A description of the fault, with its figures.
    pub detail: String,
    /// When an event last happened, in Unix seconds.
    pub time: Option<f64>,
}

impl FaultKind {
    pub fn found(&'static self, detail: impl Into<String>) -> HardwareFault {
        HardwareFault {
            kind: self,
            gpu: None,
            uuid: None,
            part: None,
            detail: detail.into(),
            time: None,
        }
    }

    /// The name of the source that detects this fault.
    pub fn source(&self) -> &'static str {
        if self.name.starts_with("gpu") { "gpu" } else { "host" }
    }
}

impl HardwareFault {
    pub fn on(self, gpu: &GpuFigures) -> Self {
        Self { gpu: Some(gpu.index), uuid: Some(gpu.uuid.clone()), ..self }
    }

    pub fn in_part(self, part: impl ToString) -> Self {
        Self { part: Some(part.to_string()), ..self }
    }

    pub fn at(self, time: f64) -> Self {
        Self { time: Some(time), ..self }
    }

    fn export(&self, out: &mut Samples) {
        let gpu = self.gpu.map(|index| index.to_string());
        let labels =
            [Some(self.kind.name), gpu.as_deref(), self.uuid.as_deref(), self.part.as_deref()];
        out.push_known(&PRESENT, &labels, 1.0);
    }
}

pub fn export(faults: &[HardwareFault]) -> Samples {
    let mut out = Samples::default();
    faults.iter().for_each(|fault| fault.export(&mut out));
    out.push(&COUNT, &[], faults.len() as f64);
    out
}

impl std::fmt::Display for HardwareFault {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let FaultKind { name, meaning, remedy, .. } = self.kind;
        let place = self.gpu.map(|index| format!("GPU {index}: ")).unwrap_or_default();
        write!(out, "{place}{meaning} ({}). {remedy} [{name}]", self.detail)
    }
}

/// Checks that each name is a known fault, and returns the table's own strings.
pub fn named(names: &[String]) -> Result<Vec<&'static str>, String> {
    let known = || table::KINDS.iter().map(|kind| kind.name);
    let find = |name: &String| {
        known().find(|known| known == name).ok_or_else(|| {
            let (name, known) = (crate::metrics::clip(name), Vec::from_iter(known()).join(", "));
            format!("`{name}` is not a fault; use one of {known}")
        })
    };
    names.iter().map(find).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::fmt::Write;

    use super::FaultKind;
    use super::table::KINDS;

    #[test]
    fn each_fault_has_its_own_name() {
        let names: HashSet<_> = KINDS.iter().map(|kind| kind.name).collect();
        assert_eq!(names.len(), KINDS.len());
    }

    #[test]
    fn the_manual_has_the_table() {
        const HEAD: &str = "| Fault | Alert | After | Severity | For | Meaning | What to do |\n|---|---|---|---|---|---|---|\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/faults.md");
        let manual = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        let mut page = format!("{}{HEAD}", manual.split_once(HEAD).unwrap().0);
        for kind in KINDS {
            let classes = format!("{:?} | {:?}", kind.severity, kind.audience).to_lowercase();
            let FaultKind { name, alert, alert_after_minutes: minutes, meaning, remedy, .. } = kind;
            let names = format!("`{name}` | `{alert}` | {minutes} min");
            writeln!(page, "| {names} | {classes} | {meaning} | {remedy} |").unwrap();
        }
        crate::testing::assert_generated("docs/faults.md", &page);
    }
}
