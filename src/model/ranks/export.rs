//! A job's ranks as series.

use super::timeline::WARM_UP_STEPS;
use super::{Judged, Phase, families as f};
use crate::metrics::{Budget, clip};

pub fn export(run: &str, Judged { job, hang_after, .. }: &Judged, out: &mut Budget) {
    out.push(&f::WORLD_SIZE, &[run], f64::from(job.world()));
    for rank in &job.ranks {
        let (number, status) = (rank.number().to_string(), &rank.status);
        let labels = [run, &number];
        let (gpu, uuid) = status
            .gpu
            .as_ref()
            .map(|gpu| (gpu.index.to_string(), clip(&gpu.uuid)))
            .unwrap_or_default();
        out.push(&f::INFO, &[run, &number, &clip(&rank.identity.hostname), &gpu, &uuid], 1.0);
        out.push(&f::UP, &labels, f64::from(rank.is_alive()));
        out.push(&f::STEPS, &labels, status.steps as f64);
        for (phase, seconds) in status.totals.public() {
            out.push(&f::PHASE, &[run, &number, phase], seconds);
        }
        out.push(&f::EVALUATION, &labels, status.totals[Phase::Evaluation]);
        out.push(&f::CPU_WAIT, &labels, status.cpu_wait);
        out.push(
            &f::WORKERS,
            &labels,
            Some(status.worker_seconds).filter(|&seconds| seconds > 0.0),
        );
        if !rank.is_alive() {
            continue;
        }
        out.push(
            &f::COMPARABLE,
            &labels,
            f64::from(status.steps >= WARM_UP_STEPS && !rank.is_stage()),
        );
        if let Some(stall) = rank.stall(*hang_after) {
            // A mute rank's last report does not say where it is now.
            let (line, begun) =
                if rank.is_mute() { ("", None) } else { (&*status.line, status.collectives) };
            out.push(&f::STALLED, &[run, &number, stall.label(), &clip(line)], rank.idle_seconds());
            out.push(
                &f::COLLECTIVES,
                &labels,
                begun.filter(|_| !rank.is_stage()).map(|count| count as f64),
            );
        }
    }
}
