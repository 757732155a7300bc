//! Series for stalled and ended ranks, from which the Prometheus rules tell the cause from its victims.

use crate::metrics::{Budget, clip};
use crate::model::ranks::life::SIGABRT;
use crate::model::ranks::stall::Stall;
use crate::model::ranks::{Job, Life, Rank, RankEnding, RankStage, families as f};

pub fn export_job(run: &str, job: &Job, out: &mut Budget) {
    let ended = job.ranks.iter().filter(|rank| !rank.is_alive() || rank.has_raised());
    out.push(&f::REPORT_GAP, &[run], ended.map(|rank| rank.identity.report_gap()).reduce(f64::max));
}

pub fn export_rank([run, number]: [&str; 2], rank: &Rank, hang_after: f64, out: &mut Budget) {
    let status = &rank.status;
    if let Some(how) = end_of(rank, hang_after) {
        // All ranks end their warm-up together, so no machine's clock is needed.
        let since = Some(status.warm_up_seconds).filter(|&seconds| seconds > 0.0);
        out.push(&f::ENDED, &[run, number, how], since.map_or(0.0, |own| status.seconds - own));
        if how == "exited" {
            out.push(&f::PROGRESS, &[run, number, "backwards"], status.backwards as f64);
        }
    }
    if !rank.is_alive() {
        return;
    }
    let Some(stall) = rank.stall(hang_after) else { return };
    // A worker that began its batch long after the rank stalled is not what the rank waits for.
    let worker = status.worker.as_ref().filter(|worker| worker.seconds >= status.idle / 2.0);
    let place = worker.map(|worker| &worker.place).or(rank.place());
    let line = clip(place.map_or("", |place| &place.line));
    out.push(&f::STALLED, &[run, number, stall.label(), &line], rank.idle_seconds());
    out.push(&f::COLLECTIVES, &[run, number], rank.begun_with_all().map(|count| count as f64));
    // A rank file of format 1 has none of the fields below.
    if rank.identity.measures.is_empty() {
        return;
    }
    let signs = [
        ("mute_beside_gpu", rank.has_missed_reports() && status.gpu.is_some()),
        ("loader_worker", worker.is_some()),
        ("loader_ended", status.has_loader_ended),
    ];
    let sign = signs.into_iter().find_map(|(sign, holds)| holds.then_some(sign)).unwrap_or("");
    let call = clip(rank.waits_in().unwrap_or(&status.collective));
    let labels = [run, number, stage_of(rank), &call, sign, &stack_of(rank, stall)];
    out.push(&f::STALLED_INFO, &labels, 1.0);
    for (of, count) in progress(rank) {
        out.push(&f::PROGRESS, &[run, number, of], count.map(|count| count as f64));
    }
    // Skipped for pipelines, whose sends are counted too and differ between stages.
    if !rank.has_missed_reports() && status.transfers == 0 {
        for (group, &count) in &status.begun {
            out.push(&f::GROUP_COLLECTIVES, &[run, number, &clip(group)], count as f64);
        }
    }
}

fn end_of(rank: &Rank, hang_after: f64) -> Option<&'static str> {
    let is_own_error = !rank.status.error.is_empty() && !rank.status.has_failed_waiting;
    Some(match rank.life {
        _ if rank.has_raised() && is_own_error => "raised",
        _ if rank.has_raised() => "failed",
        _ if rank.has_timed_out(hang_after) => "timed_out",
        Life::Alive | Life::Silent => return None,
        Life::Vanished if rank.signal() == Some(SIGABRT) => "aborted",
        Life::Vanished => "killed",
        Life::Ended(RankEnding::Abandoned) => "abandoned",
        Life::Ended(RankEnding::Exited) if !rank.exit.was_asked => "exited",
        Life::Ended(_) => "stopped",
    })
}

fn stage_of(rank: &Rank) -> &'static str {
    match rank.status.stage {
        RankStage::Starting => "starting",
        RankStage::Joining => "joining",
        RankStage::SettingUp if rank.waits_in().is_some() && rank.status.start_wait.is_none() => {
            "joining"
        }
        RankStage::SettingUp => "setting_up",
        RankStage::Training => "training",
        RankStage::Leaving | RankStage::Exiting => "leaving",
    }
}

/// The `stack` label. It is equal for ranks that hold a job up together: stuck in one place, or
/// still starting.
fn stack_of(rank: &Rank, stall: Stall) -> String {
    match (rank.status.stage, stall) {
        (RankStage::Starting, _) => "starting".into(),
        (_, Stall::Stuck) => {
            let mut sum = flate2::Crc::new();
            sum.update(rank.status.place.stack.join("\n").as_bytes());
            format!("{:08x}", sum.sum())
        }
        _ => String::new(),
    }
}

fn progress(rank: &Rank) -> [(&'static str, Option<u64>); 4] {
    let status = &rank.status;
    // On a CPU the host waits in its one collective, which is always the next.
    let (unfinished, finished) = match status.gpu {
        None => (Some(1), Some(0)),
        Some(_) => {
            let begun = status.begun.values().fold(0, |sum, &own| own.saturating_add(sum));
            (status.unfinished, status.unfinished.map(|count| begun.saturating_sub(count)))
        }
    };
    [
        // A pipeline's stages take different numbers of batches by design.
        ("batches", (!rank.is_stage()).then_some(status.batches)),
        ("backwards", Some(status.backwards)),
        ("unfinished", unfinished),
        ("finished", finished),
    ]
}
