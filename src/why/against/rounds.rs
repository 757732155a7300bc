//! The part of a federated round that has grown.

use super::TimeChange;
use crate::model::finding::Finding;
use crate::model::runs::{ClientPhase, DelayCause};
use crate::units::duration;
use crate::why::account::Account;
use crate::why::delay_findings::advice;

/// Findings for the typical participant. A new straggler is already among the new run's own findings.
pub fn findings(new: &Account, old: &Account, change: TimeChange) -> Vec<Finding> {
    let finding = |(part, now): (ClientPhase, f64)| {
        let before =
            old.typical_seconds[part].filter(|before| change.is_notable_part(now - before))?;
        let cause = match part {
            ClientPhase::Download => DelayCause::Download,
            ClientPhase::Queue => DelayCause::Queued,
            ClientPhase::Compute => DelayCause::Compute,
            ClientPhase::Upload => DelayCause::Upload,
        };
        let detail = format!(
            "The typical participant's {} takes {} a round, where it took {}.",
            part.label(),
            duration(now),
            duration(before)
        );
        Some(
            Finding::new(cause.label(), detail, advice(cause, new))
                .saving(change.share(now - before)),
        )
    };
    new.typical_seconds.known().filter_map(finding).collect()
}
