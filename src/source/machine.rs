//! Which machine this is, for the rules that join participants to hardware.

use std::path::Path;
use std::sync::Arc;

use crate::hostname;
use crate::metrics::{Samples, clip, families};

families! {
    INFO: Gauge "swarmscope_machine_info" [machine, nodename, host, domain]
        "The host name, also in lower case and split at the first dot. `machine` tells namesakes apart.";
    PARTICIPANT: Gauge "swarmscope_machine_participant_info" [machine, hostname, participant]
        "Each participant in --node.participants.";
}

/// Exports which machine this is, and which participants run on it.
pub struct Machine {
    boot_id: String,
    participants: Vec<String>,
    /// Kept until the host name changes.
    exported: Option<(String, Arc<Samples>)>,
}

impl Machine {
    pub fn new(procfs: &Path, participants: &[String]) -> Self {
        let boot_id = std::fs::read_to_string(procfs.join("sys/kernel/random/boot_id"));
        let mut participants: Vec<_> =
            participants.iter().map(|id| clip(id).into_owned()).collect();
        participants.sort();
        participants.dedup();
        let boot_id = boot_id.unwrap_or_default().trim().chars().take(8).collect();
        Self { boot_id, participants, exported: None }
    }

    pub fn export(&mut self) -> Arc<Samples> {
        let name = hostname::own();
        self.exported.take_if(|(known, _)| *known != name);
        let exported = self.exported.get_or_insert_with(|| {
            let machine = format!("{}@{}", name.to_lowercase(), self.boot_id);
            let ((host, domain), mut out) = (hostname::split(&name), Samples::default());
            out.push(&INFO, &[&machine, &name, &host, &domain], 1.0);
            for participant in &self.participants {
                out.push(&PARTICIPANT, &[&machine, &name, participant], 1.0);
            }
            (name, out.into())
        });
        exported.1.clone()
    }
}
