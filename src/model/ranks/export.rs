//! A job's ranks as series.

use std::collections::HashSet;

use super::causes::Kind;
use super::timeline::WARM_UP_STEPS;
use super::{Judged, Phase, Reading, Work, families as f};
use crate::metrics::{Budget, clip};

pub fn export(run: &str, judged: &Judged, out: &mut Budget) {
    let Judged { job, hang_after, .. } = judged;
    out.push(&f::WORLD_SIZE, &[run], f64::from(job.world()));
    export_findings(run, judged, out);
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
        let has_warmed_up = status.steps >= WARM_UP_STEPS && rank.shows_waits();
        out.push(&f::COMPARABLE, &labels, f64::from(has_warmed_up && !rank.is_stage()));
        out.push(&f::STAGE, &labels, (has_warmed_up && rank.is_stage()).then_some(1.0));
        let reading = |reading| rank.rows.last().map(|row| row[reading]).filter(|&own| own > 0.0);
        let paused = [Reading::GarbageCollection, Reading::Compilation].map(reading);
        out.push(&f::PAUSED, &labels, paused.into_iter().flatten().reduce(|a, b| a + b));
        out.push(&f::HOST_DATA, &labels, reading(Reading::HostData));
        out.push(
            &f::OWN_LOADING,
            &labels,
            Some(rank.loading_part_of_other()).filter(|&part| part > 0.0),
        );
        if let Some(stall) = rank.stall(*hang_after) {
            let line = status.worker.as_ref().map(|worker| &worker.place).or(rank.place());
            let line = clip(line.map_or("", |place| &place.line));
            out.push(&f::STALLED, &[run, &number, stall.label(), &line], rank.idle_seconds());
            out.push(&f::STALLED_IN, &[run, &number, &clip(rank.stalled_in())], 1.0);
            out.push(&f::COLLECTIVES, &labels, rank.begun_with_all().map(|count| count as f64));
            out.push(
                &f::BATCHES,
                &labels,
                Some(status.batches as f64).filter(|&count| count > 0.0),
            );
        }
    }
}

/// Who is late and who hangs takes every machine's ranks to tell, so the rules find those.
fn export_findings(run: &str, judged: &Judged, out: &mut Budget) {
    let mut seen = HashSet::new();
    for (finding, kind) in judged.findings.iter().zip(&judged.kinds) {
        let is_straggler = !finding.participants.is_empty()
            && Work::ALL.iter().any(|work| work.label() == finding.cause);
        if is_straggler || matches!(kind, Kind::Hang | Kind::Past) {
            continue;
        }
        let whole_run = finding.participants.is_empty().then_some("");
        for rank in finding.participants.iter().map(String::as_str).chain(whole_run) {
            if seen.insert((&finding.cause, rank)) {
                let line = clip(finding.line.as_deref().unwrap_or(""));
                out.push(
                    &f::FINDING,
                    &[run, kind.label(), &finding.cause, rank, &line],
                    finding.share.unwrap_or(1.0),
                );
            }
        }
    }
}
