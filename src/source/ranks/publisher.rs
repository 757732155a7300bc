//! Writes a judged job to its run: its state and its curve of step times.

use crate::metrics::clip;
use crate::model::finding::Verdict;
use crate::model::ranks::{CurvePoint, JobDiagnosis, Life, RankEnding, STEP_METRIC};
use crate::model::runs::{Run, RunState};

const MAX_CURVE_POINTS: usize = 131_072;

pub fn publish(mut judged: JobDiagnosis, run: &mut Run) {
    let newest = run.newest_round();
    let progress = judged.job.ranks.iter().map(|rank| rank.written_at - rank.status.idle);
    run.last_progress_at = progress.reduce(f64::max);
    let curve = std::mem::take(&mut judged.curve);
    // Rows have no timestamps, so their times are counted back from the last step.
    let (mut later, mut time) = (None, run.last_progress_at.unwrap_or(0.0));
    for &CurvePoint { step, seconds, .. } in
        curve.iter().rev().take_while(|point| Some(point.step as i64) > newest)
    {
        time -= later.map_or(0.0, |(own, each): (u64, f64)| own.abs_diff(step) as f64 * each);
        run.set_time(step as i64, time);
        later = Some((step, seconds));
    }
    for CurvePoint { step, median, highest, seconds } in curve {
        let round = step as i64;
        if Some(round) > newest {
            run.set_value(round, STEP_METRIC, seconds);
            run.set_duration(round, seconds);
            for ((phase, typical), (_, highest)) in median.public().zip(highest.public()) {
                let name = format!("{phase}_seconds");
                run.set_value(round, &name, typical);
                // One rank's saves, or its slow disk, do not show in the median.
                if let Some(metric) = run.metric(&name)
                    && judged.job.ranks.len() > 1
                {
                    run.metrics[metric].max.set(round, highest);
                }
            }
        }
    }
    run.thin_beyond(MAX_CURVE_POINTS);
    let (job, ranks) = (&judged.job, || judged.job.ranks.iter());
    let state = match judged.verdict {
        _ if job.is_live() => RunState::Running,
        Verdict::Failed => RunState::Failed,
        Verdict::Hung | Verdict::Stopped => RunState::Stopped,
        _ if ranks().any(|rank| rank.life == Life::Ended(RankEnding::Exited)) => {
            RunState::Completed
        }
        _ => RunState::Stopped,
    };
    let status = &mut run.status;
    status.name = clip(&job.ranks[0].identity.script).into_owned();
    (status.state, status.stop_reason) =
        (Some(state), if job.is_live() { "" } else { state.label() });
    status.started_at = ranks().map(|rank| rank.identity.created).reduce(f64::min);
    status.ended_at =
        ranks().map(|rank| rank.written_at).reduce(f64::max).filter(|_| !job.is_live());
    run.wait_seconds = judged.evidence.lost_seconds;
    run.ranks = Some(judged.into());
}
