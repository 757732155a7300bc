//! Rounds whose value comes from fewer participants than usual, and so may look like a sudden gain.

use crate::model::runs::Run;

/// A round's report count is compared with the highest of this many rounds before it.
const RECENT: usize = 10;

/// The partial rounds among `rounds`, each with its actual and expected number of reports.
pub fn find(run: &Run, metric: usize, rounds: &[i64]) -> Vec<(i64, u64, u64)> {
    let counts = run.report_counts.points();
    if counts.last().is_none() {
        return Vec::new();
    }
    let is_from_participants = |round| match run.has_own_aggregates {
        true => !run.metrics.name(metric).starts_with("central/"),
        false => run.metrics[metric].min.get(round).is_some(),
    };
    let partial = |&round: &i64| {
        let reports = run.report_counts.get(round)?;
        if !is_from_participants(round) {
            return None;
        }
        let at = counts.first_from(round, 0..counts.len());
        // The first round has no predecessor, so it is compared with the second.
        let nearby = at.saturating_sub(RECENT)..counts.len().min(at.max(1) + 1);
        let expected = counts.extremes(nearby).highest()? as u64;
        let (reports, expected) = match still_arriving(run, metric, round) {
            Some((arrived, awaited)) if arrived < reports as u64 => {
                (arrived, expected.min(arrived + awaited))
            }
            _ => (reports as u64, expected),
        };
        (reports < expected).then_some((round, reports, expected))
    };
    rounds.iter().filter_map(partial).collect()
}

/// For a metric's newest round: how many participants have sent it, and how many are still at the round
/// before. The round's report count is full once all have trained, while evaluations may still be coming.
fn still_arriving(run: &Run, metric: usize, round: i64) -> Option<(u64, u64)> {
    let mut newest = run.metrics[metric].value.points().iter().rev().map(|(round, _)| round);
    if run.has_own_aggregates || newest.next() != Some(round) {
        return None;
    }
    let latest = || run.members.iter().filter_map(|(_, one)| one.latest.get(&(metric as u16)));
    let count = |round| latest().filter(|&&(own, _)| own == round).count() as u64;
    Some((count(round), count(newest.next()?)))
}
