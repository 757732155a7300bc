//! Reads task statuses: who runs what, what failed, and when each round and participant finished.
//!
//! A manager may keep a row for every round, or only each task's latest on each node. In the second
//! case polling misses rows, and the arrival times of live results stand in for them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::pieces::ResultKey;
use super::wire::task_status::State;
use super::wire::{TaskStatus, unix_seconds};
use crate::model::runs::{
    ByName, ClientPhase, ClientTurn, RequestFailure, RequestOutcome, Run, Split, Step,
};

const MAX_NODES: usize = 100_000;
const MAX_TASKS: usize = 10_000;
const MAX_TASK_PLACEMENTS: usize = 500_000;
const MAX_FAILURES: usize = 500_000;
/// 48 MiB of rows. Rounds that do not fit in one listing are timed by the next.
const MAX_OPEN_ROWS: usize = 1 << 21;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum TaskState {
    Waiting,
    Running,
    Completed,
    Failed,
    Aborted,
    /// Not a status: a result arrived at this time, by the local clock.
    Arrival,
}

#[derive(Clone, Copy)]
struct TaskRow {
    round: u32,
    node: u32,
    task: u16,
    circular: u16,
    kind: TaskState,
    is_new: bool,
    at: f64,
}

impl TaskRow {
    fn recency(&self) -> (u32, u16, f64, TaskState) {
        (self.round, self.circular, self.at, self.kind)
    }

    fn is_unfinished(&self) -> bool {
        self.kind <= TaskState::Running
    }
}

/// When a round ended: by the manager's clock, with the last task, and by the local clock.
#[derive(Clone, Copy)]
struct RoundEnd {
    round: u32,
    by_status: Option<(f64, u16)>,
    by_arrival: Option<f64>,
}

/// The swarm's progress just before its task statuses were listed.
pub struct SwarmProgress {
    pub round: u32,
    pub started_at: Option<f64>,
    pub is_complete: bool,
}

/// The state built from one swarm's task statuses so far.
pub struct TaskLog {
    nodes: ByName<()>,
    /// Aliases, by task id.
    tasks: ByName<String>,
    /// The current listing's newest row for each node and task.
    listed: HashMap<(u32, u16), TaskRow>,
    running: HashMap<u32, TaskRow>,
    keeps_history: bool,
    open_rows: Vec<TaskRow>,
    /// The rows that say when a completed task of an open round began, by round, task and node.
    starts: Vec<TaskRow>,
    closed_below: u32,
    overflowed_at: Option<u32>,
    first_watched_round: Option<u32>,
    timed_steps: HashSet<(u32, u16)>,
    previous_end: Option<RoundEnd>,
    failures: HashSet<(u16, u32, u32, u32)>,
    failure_counts: BTreeMap<u16, u64>,
}

impl TaskLog {
    pub fn new() -> Self {
        Self {
            nodes: ByName::new(MAX_NODES),
            tasks: ByName::new(MAX_TASKS),
            listed: HashMap::new(),
            running: HashMap::new(),
            keeps_history: false,
            open_rows: Vec::new(),
            starts: Vec::new(),
            closed_below: 0,
            overflowed_at: None,
            first_watched_round: None,
            timed_steps: HashSet::new(),
            previous_end: None,
            failures: HashSet::new(),
            failure_counts: BTreeMap::new(),
        }
    }

    pub fn name_task(&mut self, id: &str, alias: &str) {
        if let Some(task) = self.tasks.find_or_add(id) {
            self.tasks[task] = crate::metrics::clip(alias).into_owned();
        }
    }

    fn alias(&self, task: u16) -> &str {
        let alias = &self.tasks[task.into()];
        if alias.is_empty() { self.tasks.name(task.into()) } else { alias }
    }

    /// Every node that has had a task, with the one that it is running and since when.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, Option<(&str, f64)>)> {
        self.nodes.iter().zip(0..).map(|((id, ()), node)| {
            (id, self.running.get(&node).map(|row| (self.alias(row.task), row.at)))
        })
    }

    fn row(
        &mut self,
        round: u32,
        node: &str,
        task: &str,
        kind: TaskState,
        at: f64,
    ) -> Option<TaskRow> {
        let (node, task) =
            (self.nodes.find_or_add(node)? as u32, self.tasks.find_or_add(task)? as u16);
        Some(TaskRow { round, node, task, circular: 0, kind, is_new: true, at })
    }

    fn keep_open(&mut self, row: TaskRow) {
        if row.round < self.closed_below {
            return;
        }
        if self.open_rows.len() < MAX_OPEN_ROWS {
            self.open_rows.push(row);
        } else {
            self.overflowed_at = Some(self.overflowed_at.map_or(row.round, |at| at.min(row.round)));
        }
    }

    pub fn add_arrival(&mut self, key: &ResultKey, at: f64) {
        if let Some(row) = self.row(key.round, &key.node, &key.task, TaskState::Arrival, at) {
            self.keep_open(row);
        }
    }

    /// Returns false if a limit left the row out.
    pub fn add_status(&mut self, status: &TaskStatus) -> bool {
        let at = unix_seconds(status.updated_at);
        let kind = match status.state() {
            State::Unspecified | State::Pending => TaskState::Waiting,
            State::Running => TaskState::Running,
            State::Completed if at.is_some() => TaskState::Completed,
            State::Failed => TaskState::Failed,
            State::Completed | State::Stopped => TaskState::Aborted,
        };
        if status.node_id.is_empty() {
            return true;
        }
        let row =
            self.row(status.iteration, &status.node_id, &status.task_id, kind, at.unwrap_or(0.0));
        let Some(mut row) = row else { return false };
        if self.listed.len() >= MAX_TASK_PLACEMENTS {
            return false;
        }
        row.circular = status.circular.try_into().unwrap_or(u16::MAX);
        if status.state() == State::Failed
            && self.failures.len() < MAX_FAILURES
            && self.failures.insert((row.task, row.node, row.round, status.circular))
        {
            *self.failure_counts.entry(row.task).or_default() += 1;
        }
        let newest = self.listed.entry((row.node, row.task)).or_insert(row);
        self.keeps_history |= newest.round != row.round;
        if newest.recency() < row.recency() {
            *newest = row;
        }
        self.keep_open(row);
        true
    }

    /// Applies a complete listing to the run. Returns the tasks that have newly completed, from the
    /// first watched round on.
    pub fn end_listing(&mut self, progress: &SwarmProgress, run: &mut Run) -> Vec<ResultKey> {
        self.running.clear();
        for (_, row) in self.listed.drain().filter(|(_, row)| row.kind == TaskState::Running) {
            let current = self.running.entry(row.node).or_insert(row);
            if current.recency() < row.recency() {
                *current = row;
            }
        }
        // Nodes become members before their first report, so that the first round's cost is counted.
        for (node, ()) in self.nodes.iter() {
            run.member_mut(node);
        }
        run.task_failures.clear();
        for (&task, count) in &self.failure_counts {
            *run.task_failures.entry(self.alias(task).to_owned()).or_default() += count;
        }

        let mut rows = self.take_distinct_rows();
        let first_watched = *self.first_watched_round.get_or_insert(progress.round);
        let over_below = progress.round.saturating_add(progress.is_complete.into());
        let over_below = self.overflowed_at.take().map_or(over_below, |at| at.min(over_below));
        for round in rows.chunk_by(|a, b| a.round == b.round) {
            // Without history, the rows left over from earlier rounds are an arbitrary few.
            if self.keeps_history || round[0].round >= first_watched {
                self.time_round(round, round[0].round < over_below, progress, run);
            }
        }
        let completed = || rows.iter().filter(|row| row.kind == TaskState::Completed);
        if let Some(newest) = completed().map(|row| row.at).reduce(f64::max) {
            run.note_progress(newest);
        }
        let news = completed().filter(|row| row.is_new && row.round >= first_watched).map(|row| {
            ResultKey {
                round: row.round,
                node: self.nodes.name(row.node as usize).to_owned(),
                task: self.tasks.name(row.task.into()).to_owned(),
            }
        });
        let news = news.collect();

        self.closed_below = self.closed_below.max(over_below);
        self.timed_steps.retain(|&(round, _)| round >= over_below);
        rows.retain(|row| row.round >= over_below);
        self.starts.retain(|row| row.round >= over_below);
        self.starts.shrink_to_fit();
        self.open_rows = rows.iter().map(|&row| TaskRow { is_new: false, ..row }).collect();
        news
    }

    /// The newest status and the newest arrival for each round, task and node, in that order.
    fn take_distinct_rows(&mut self) -> Vec<TaskRow> {
        let mut rows = std::mem::take(&mut self.open_rows);
        let key = |row: &TaskRow| (row.round, row.task, row.kind == TaskState::Arrival, row.node);
        rows.sort_unstable_by(|a, b| {
            let newest_first =
                b.recency().partial_cmp(&a.recency()).unwrap_or(std::cmp::Ordering::Equal);
            key(a).cmp(&key(b)).then(newest_first).then(a.is_new.cmp(&b.is_new))
        });
        rows.dedup_by(|older, newest| {
            let is_same = key(older) == key(newest);
            let is_start = (older.kind, newest.kind) == (TaskState::Running, TaskState::Completed);
            if is_same && is_start && older.circular == newest.circular && older.at > 0.0 {
                self.starts.push(*older);
            }
            is_same
        });
        self.starts.sort_by(|a, b| key(a).cmp(&key(b)).then(a.at.total_cmp(&b.at)));
        self.starts.dedup_by_key(|row| key(row));
        rows
    }

    fn time_round(
        &mut self,
        rows: &[TaskRow],
        is_over: bool,
        progress: &SwarmProgress,
        run: &mut Run,
    ) {
        for step in rows.chunk_by(|a, b| a.task == b.task) {
            self.time_step(step, is_over, run);
        }
        if !is_over {
            return;
        }
        let last =
            |kind| rows.iter().filter(|row| row.kind == kind).max_by(|a, b| a.at.total_cmp(&b.at));
        let saw_it_all = self.keeps_history || !rows.iter().any(TaskRow::is_unfinished);
        let end = RoundEnd {
            round: rows[0].round,
            by_status: last(TaskState::Completed)
                .filter(|_| saw_it_all)
                .map(|row| (row.at, row.task)),
            by_arrival: last(TaskState::Arrival).map(|row| row.at),
        };
        if let Some(time) = end.by_status.map(|(at, _)| at).or(end.by_arrival) {
            run.set_time(end.round.into(), time);
        }
        let seconds = match self.previous_end.replace(end) {
            Some(previous) if previous.round + 1 == end.round => {
                self.seconds_between(previous, end)
            }
            _ if end.round == 0 => {
                end.by_status.zip(progress.started_at).map(|((at, _), start)| at - start)
            }
            _ => None,
        };
        if let Some(seconds) = seconds.filter(|&seconds| seconds > 0.0) {
            run.set_duration(end.round.into(), seconds);
        }
        run.close_round();
    }

    fn seconds_between(&self, previous: RoundEnd, end: RoundEnd) -> Option<f64> {
        match previous.by_status.zip(end.by_status) {
            Some(((from, before), (to, after))) if self.keeps_history || before == after => {
                Some(to - from)
            }
            _ => Some(end.by_arrival? - previous.by_arrival?),
        }
    }

    /// Records, once, when each node finished one task of one round.
    fn time_step(&mut self, rows: &[TaskRow], round_is_over: bool, run: &mut Run) {
        let (statuses, arrivals) =
            rows.split_at(rows.partition_point(|row| row.kind != TaskState::Arrival));
        let all_finished =
            !statuses.iter().any(TaskRow::is_unfinished) && statuses.len() >= arrivals.len();
        let finishes = if all_finished || (round_is_over && self.keeps_history) {
            statuses
        } else if round_is_over
            && arrivals.len()
                >= statuses.iter().filter(|row| row.kind <= TaskState::Completed).count()
        {
            arrivals
        } else {
            return;
        };
        let finished = || {
            finishes
                .iter()
                .filter(|row| matches!(row.kind, TaskState::Completed | TaskState::Arrival))
        };
        let failed = || statuses.iter().filter(|row| row.kind == TaskState::Failed);
        let is_new_step = (finished().nth(1).is_some() || failed().next().is_some())
            && self.timed_steps.insert((rows[0].round, rows[0].task));
        if !is_new_step {
            return;
        }
        let starts = Vec::from_iter(finished().map(|row| self.start_of(row)));
        let first_start = starts.iter().flatten().copied().reduce(f64::min);
        let name = |row: &TaskRow| self.nodes.name(row.node as usize);
        let replies = finished().zip(&starts).map(|(row, &start)| ClientTurn {
            participant: name(row),
            ended_at: Some(row.at),
            // A task fetches the model and sends its result itself, so its statuses hide both.
            split: Split::from_fn(|part| match part {
                ClientPhase::Queue => Some(start? - first_start?),
                ClientPhase::Compute => Some(row.at - start?),
                ClientPhase::Download | ClientPhase::Upload => None,
            }),
            ..ClientTurn::default()
        });
        // Arrivals use the local clock and statuses the manager's, so the two cannot be mixed.
        let has_one_clock = finished().all(|row| row.kind == TaskState::Completed);
        let failures = failed().map(|row| ClientTurn {
            participant: name(row),
            outcome: RequestOutcome::Failed(RequestFailure::Error),
            ended_at: (has_one_clock && row.at > 0.0).then_some(row.at),
            ..ClientTurn::default()
        });
        let turns = replies.chain(failures).collect();
        run.record_step(&Step { round: rows[0].round.into(), turns, ..Step::default() });
    }

    /// When a completed task began, if it was ever listed as running.
    fn start_of(&self, row: &TaskRow) -> Option<f64> {
        let key = |row: &TaskRow| (row.round, row.task, row.node);
        let start = self.starts[self.starts.binary_search_by_key(&key(row), key).ok()?];
        (row.kind == TaskState::Completed && start.circular == row.circular).then_some(start.at)
    }
}

#[cfg(test)]
mod tests;
