//! Records a metric whose values are all known, in the order in which they were logged.

use crate::model::runs::{Point, Reason, Repeats, Run};

/// A draft for a reader that hands over whole series.
pub fn draft(path: &crate::io::input::InputPath, written_at: f64) -> Run {
    let mut run = Run::draft(path.display(), path.skips().clone());
    run.repeats = Repeats::Mean;
    run.note_progress(written_at);
    run
}

/// Each of `writers` has one process's values, such as a rank's. A round's value is the mean of all.
pub fn record(run: &mut Run, name: &str, writers: impl IntoIterator<Item = Vec<Point>>) {
    let (mut all, mut dropped) = (Vec::new(), 0);
    for points in writers {
        let kept = without_abandoned(&points);
        dropped += points.len() - kept.len();
        all.extend(kept);
    }
    let Some(metric) = run.metric(name) else {
        return run.set_aside(Reason::Limit, all.len() + dropped);
    };
    all.sort_by_key(|&(round, _)| round);
    let repeats = run.repeats_of(metric);
    all.into_iter().for_each(|(round, value)| run.record(metric, round, value, repeats));
    run.set_aside(Reason::Restarted, dropped);
}

/// Drops the points that a restart abandoned. A restart goes back to a round that has a value, and then
/// repeats the old rounds. Any other out-of-order point is only late, and is kept.
fn without_abandoned(points: &[Point]) -> Vec<Point> {
    let (mut kept, mut late) = (Vec::<Point>::with_capacity(points.len()), Vec::new());
    for (at, &(round, value)) in points.iter().enumerate() {
        let Some(&(newest, _)) = kept.last().filter(|&&(newest, _)| round < newest) else {
            kept.push((round, value));
            continue;
        };
        let place = |round: i64| kept.partition_point(|&(own, _)| own < round);
        let is_known = |round: i64| round <= newest && kept[place(round)].0 == round;
        let next = points[at..].iter().map(|&(own, _)| own).find(|&own| own != round);
        if is_known(round) && next.is_some_and(|next| round < next && is_known(next)) {
            kept.truncate(place(round));
            kept.push((round, value));
        } else {
            late.push((round, value));
        }
    }
    kept.extend(late);
    kept
}
