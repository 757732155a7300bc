use super::*;
use crate::metrics::{Samples, Skips};
use crate::model::runs::Feed;
use crate::source::manta::wire::timestamp;

const START: f64 = 1e9;

struct Rig {
    log: TaskLog,
    runs: Feed,
}

impl Rig {
    fn new() -> Self {
        Self { log: TaskLog::new(), runs: Feed::alone(&Skips::new("manta")) }
    }

    /// Lists `(round, task, node, state, seconds after the start)` while the swarm is in `round`.
    fn list(&mut self, round: u32, rows: &[(u32, &str, &str, State, f64)]) -> Vec<ResultKey> {
        for &(iteration, task, node, state, at) in rows {
            self.log.add_status(&TaskStatus {
                task_id: task.into(),
                node_id: node.into(),
                iteration,
                circular: 0,
                state: state.into(),
                updated_at: Some(timestamp(START + at)),
            });
        }
        let progress = SwarmProgress { round, started_at: Some(START), is_complete: false };
        self.log.end_listing(&progress, self.runs.lock().run("r"))
    }

    fn exported(&self) -> std::sync::Arc<Samples> {
        self.runs.export(50_000)
    }

    fn lag(&self, node: &str) -> Option<f64> {
        self.exported().get("swarmscope_participant_lag_seconds", &["r", node])
    }

    fn duration(&self, round: &str) -> Option<f64> {
        self.exported().get("swarmscope_round_duration_seconds", &["r", round])
    }
}

#[test]
fn history_gives_past_durations_and_the_last_finished_rounds_lag() {
    let mut rig = Rig::new();
    rig.list(
        2,
        &[
            (2, "train", "a", State::Completed, 17.0),
            (2, "train", "b", State::Running, 16.0),
            (1, "train", "a", State::Completed, 11.0),
            (1, "train", "b", State::Completed, 15.0),
            (1, "merge", "a", State::Completed, 16.0),
            (0, "train", "a", State::Completed, 7.0),
            (0, "train", "b", State::Completed, 2.0),
        ],
    );
    assert_eq!(["0", "1", "2"].map(|round| rig.duration(round)), [Some(7.0), Some(9.0), None]);
    assert_eq!(["a", "b"].map(|node| rig.lag(node)), [Some(-2.0), Some(2.0)]);
    let tasks: Vec<_> = rig.log.nodes().map(|(node, task)| (node, task.map(|t| t.0))).collect();
    assert_eq!(tasks, [("a", None), ("b", Some("train"))]);
}

#[test]
fn arrivals_stand_in_when_the_stragglers_row_was_overwritten_between_polls() {
    let mut rig = Rig::new();
    for round in 5..=7 {
        let start = f64::from(round) * 10.0;
        let mut rows = vec![(round, "train", "slow", State::Running, start)];
        rows.extend(["a", "b"].map(|node| (round, "train", node, State::Completed, start + 1.0)));
        rig.list(round, &rows);
        for (node, after) in [("a", 1.0), ("b", 1.0), ("slow", 9.0)] {
            let key = ResultKey { round, node: node.into(), task: "train".into() };
            rig.log.add_arrival(&key, 500.0 + start + after);
        }
    }
    assert_eq!(rig.lag("slow"), Some(8.0));
    assert_eq!(["5", "6"].map(|round| rig.duration(round)), [None, Some(10.0)]);
}

#[test]
fn a_task_that_was_seen_running_tells_a_late_start_from_long_work() {
    let cause = |start: f64| {
        let mut rig = Rig::new();
        for round in 0..4 {
            let row =
                |node, state, at: f64| (round, "train", node, state, f64::from(round) * 10.0 + at);
            let starts = [("a", 0.0), ("b", 0.0), ("late", start)];
            rig.list(round, &starts.map(|(node, at)| row(node, State::Running, at)));
            let ends = [("a", 3.0), ("b", 3.0), ("late", 10.0)];
            rig.list(round + 1, &ends.map(|(node, at)| row(node, State::Completed, at)));
        }
        let delays = rig.runs.lock().run("r").settled_copy().delays();
        Vec::from_iter(
            delays
                .into_iter()
                .map(|one| (one.cause.label(), one.participant.unwrap(), one.seconds)),
        )
    };
    assert_eq!(cause(0.0), [("compute", "late".into(), 28.0)]);
    assert_eq!(cause(7.0), [("queued", "late".into(), 28.0)]);
}

#[test]
fn a_half_seen_round_gives_no_lag() {
    let mut rig = Rig::new();
    let row = |node, state| (0, "train", node, state, 1.0);
    rig.list(
        0,
        &[row("a", State::Completed), row("b", State::Completed), row("c", State::Running)],
    );
    rig.list(1, &[]);
    assert_eq!((rig.lag("a"), rig.duration("0")), (None, None));
}

#[test]
fn failures_and_completions_count_once_however_often_they_are_listed() {
    let mut rig = Rig::new();
    rig.log.name_task("t1", "train");
    let rows = [(0, "t1", "a", State::Failed, 1.0), (0, "t1", "b", State::Completed, 1.0)];
    assert_eq!([rig.list(0, &rows).len(), rig.list(0, &rows).len()], [1, 0]);
    assert_eq!(
        rig.exported().get("swarmscope_run_task_failures_total", &["r", "train"]),
        Some(1.0)
    );
    let own = rig.exported().get("swarmscope_participant_dropouts_total", &["r", "a", "error"]);
    assert_eq!(own, Some(1.0));
    assert!(rig.log.nodes().all(|(_, task)| task.is_none()));
}
