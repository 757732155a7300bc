//! A job's ranks as series. `prometheus/rules/ranks.yml` joins those of several machines.

mod steps;
mod stops;

use std::collections::HashSet;

use super::causes::TroubleKind;
use super::remarks::Remark;
use super::{JobDiagnosis, families as f};
use crate::metrics::{Budget, clip};

pub fn export(run: &str, judged: &JobDiagnosis, out: &mut Budget) {
    let JobDiagnosis { job, hang_after, .. } = judged;
    out.push(&f::WORLD_SIZE, &[run], f64::from(job.world()));
    export_findings(run, judged, out);
    export_verdict(run, judged, out);
    steps::export_job(run, job, out);
    stops::export_job(run, job, out);
    for rank in &job.ranks {
        let (number, status) = (rank.number().to_string(), &rank.status);
        let labels = [run, &number];
        let (gpu, uuid) = status
            .gpu
            .as_ref()
            .map(|gpu| (gpu.index.to_string(), clip(&gpu.uuid)))
            .unwrap_or_default();
        let boot: String = rank.identity.boot_id.chars().take(8).collect();
        out.push(
            &f::INFO,
            &[run, &number, &clip(&rank.identity.hostname), &gpu, &uuid, &boot],
            1.0,
        );
        out.push(&f::UP, &labels, f64::from(rank.is_alive()));
        out.push(&f::NON_FINITE, &labels, status.non_finite.map(|own| own.first as f64));
        steps::export_rank(labels, rank, out);
        stops::export_rank(labels, rank, *hang_after, out);
    }
}

fn export_findings(run: &str, judged: &JobDiagnosis, out: &mut Budget) {
    let (job, mut seen) = (&judged.job, HashSet::new());
    let findings = judged.findings.iter().zip(&judged.kinds);
    for (finding, kind) in findings.filter(|(_, kind)| **kind != TroubleKind::Past) {
        let ranks = match &finding.participants[..] {
            // Every local rank recompiles, but those on other machines may not, so name the local ones.
            [] if finding.cause == "recompilation" && !job.is_whole() => {
                job.ranks.iter().map(|rank| rank.number().to_string()).collect()
            }
            // Name the local ranks; the Prometheus rules find which rank of all machines had the NaN first.
            [] if finding.cause == "non_finite_loss" && !job.is_whole() => {
                let having = job.ranks.iter().filter(|rank| rank.status.non_finite.is_some());
                having.map(|rank| rank.number().to_string()).collect()
            }
            [] => vec![String::new()],
            named => named.to_vec(),
        };
        let line = clip(finding.line.as_deref().unwrap_or(""));
        for rank in ranks {
            if seen.insert((kind.label(), &finding.cause, rank.clone())) {
                let labels = [run, kind.label(), &finding.cause, &rank, &line];
                out.push(&f::FINDING, &labels, finding.share.unwrap_or(1.0));
            }
        }
    }
}

fn export_verdict(run: &str, judged: &JobDiagnosis, out: &mut Budget) {
    out.push(&f::VERDICT, &[run, judged.verdict.label()], judged.job.is_whole().then_some(1.0));
    // Missing ranks are no doubt here, since the Prometheus rules check for them across machines.
    let is_doubt = |one: &Remark| one.is_doubt() && !matches!(one, Remark::MissingRanks { .. });
    let has_trouble = judged.kinds.iter().any(|&kind| kind != TroubleKind::Past);
    if !has_trouble && !judged.evidence.remarks.iter().any(is_doubt) {
        for check in judged.checked() {
            out.push(&f::CHECKED, &[run, check], 1.0);
        }
    }
}
