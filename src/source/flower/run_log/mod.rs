//! Applies a log's lines to its run.

mod requests;
mod settings;
mod summary;

use std::collections::HashSet;

use self::requests::{ClientRequest, MAX_REQUESTS_IN_STEP};
use super::grammar::{CENTRAL, FlowerLine, TRAIN, round_of_progress, split_heading};
use crate::io::literal::{self, Literal};
use crate::metrics::{Skips, clip};
use crate::model::runs::{Param, RequestFailure, Run, RunState};

/// A shorter round means that the log is being replayed: Flower itself polls no faster.
const SHORTEST_ROUND_SECONDS: f64 = 0.05;
const MAX_INITIAL_VALUES: usize = 10_000;
/// The node id under which the SuperLink replies for a node that has disconnected.
const SUPERLINK_NODE: &str = "1";

/// Turns one run's log lines into its rounds, values and participants.
pub struct RunLog {
    skips: Skips,
    round: i64,
    has_rounds: bool,
    progress_round: Option<i64>,
    phase: &'static str,
    /// The untrained model's values, held until round 1 so that a run that fails to start has no rounds.
    initial: Option<Vec<(String, f64)>>,
    /// The phase whose summary is being printed, and its dict so far, which wraps over lines.
    history: Option<(&'static str, String)>,
    /// The nodes that failed in this phase. Both Flower and `swarmscope_flower.py` may report a failure.
    failed_nodes: HashSet<String>,
    /// How many clients Flower has sampled for this phase.
    sampled: Option<u32>,
    /// The requests of the step that is not complete yet.
    requests: Vec<ClientRequest>,
    /// The newest round with timed requests, and when the first was sent and the last ended.
    sent_round: Option<(i64, f64, f64)>,
    /// When the last step ended. A step without timestamps is assumed to start then.
    step_ended_at: f64,
    /// The strategy's summary is being printed.
    is_in_summary: bool,
    /// The first and last change of round in the current batch of lines, each with the round it ends.
    boundaries: Vec<Option<i64>>,
    round_began_at: Option<f64>,
    pub ending: Option<RunState>,
}

impl RunLog {
    pub fn new(skips: Skips) -> Self {
        Self {
            skips,
            round: 0,
            has_rounds: false,
            progress_round: None,
            phase: TRAIN,
            initial: Some(Vec::new()),
            history: None,
            failed_nodes: HashSet::new(),
            sampled: None,
            requests: Vec::new(),
            sent_round: None,
            step_ended_at: 0.0,
            is_in_summary: false,
            boundaries: Vec::new(),
            round_began_at: None,
            ending: None,
        }
    }

    /// Whether `line` begins another run, in a log that may hold several.
    pub fn starts_another_run(&self, line: &FlowerLine) -> bool {
        match *line {
            FlowerLine::Start { .. }
            | FlowerLine::Strategy(_)
            | FlowerLine::Settings { is_opening: true, .. } => {
                self.has_rounds || self.ending.is_some()
            }
            FlowerLine::Round { number: 1, .. }
            | FlowerLine::SampledRound { number: Some(1), .. } => self.round > 1,
            FlowerLine::Progress(tuple) => {
                round_of_progress(tuple).is_some_and(|round| Some(round) <= self.progress_round)
            }
            _ => false,
        }
    }

    pub fn apply(&mut self, line: FlowerLine, run: &mut Run) {
        (run.has_own_aggregates, run.is_log) = (true, true);
        self.has_rounds |= line.is_of_a_round();
        self.is_in_summary &= matches!(line, FlowerLine::PlannedRounds(_) | FlowerLine::Other(_));
        match line {
            FlowerLine::Strategy(name) => {
                self.apply(FlowerLine::Start { planned_rounds: None }, run);
                run.add_param("strategy", Param::Text(name.to_owned()));
                self.is_in_summary = true;
            }
            FlowerLine::Settings { row, .. } => self.parsed(row, run, |_, row, run| {
                settings::add_from_opt_in(row.get("values").unwrap_or(&Literal::Other), run)
            }),
            FlowerLine::Other("") if self.is_in_summary => self.is_in_summary = false,
            FlowerLine::Other(text) if self.is_in_summary => settings::add_from_summary(text, run),
            FlowerLine::Start { planned_rounds } => {
                (self.round, self.ending, self.history) = (0, None, None);
                run.status.planned_rounds = planned_rounds.or(run.status.planned_rounds);
            }
            FlowerLine::PlannedRounds(rounds) => run.status.planned_rounds = Some(rounds),
            FlowerLine::Round { number, planned_rounds } => {
                self.note_boundary(
                    Some(self.round).filter(|&previous| previous > 0 && previous + 1 == number),
                );
                self.release_initial(run);
                if self.ending == Some(RunState::Completed) {
                    self.ending = None;
                }
                self.enter(number, TRAIN, run);
                run.status.planned_rounds = planned_rounds.or(run.status.planned_rounds);
            }
            FlowerLine::SampledRound { number, count } => {
                let number = number.unwrap_or(self.round.saturating_add(1));
                self.apply(FlowerLine::Round { number, planned_rounds: None }, run);
                self.apply(FlowerLine::Sampled { phase: TRAIN, count }, run);
            }
            // Before Flower 1.0, one more evaluation follows the last round.
            FlowerLine::Sampled { .. } | FlowerLine::Received { .. }
                if self.ending == Some(RunState::Completed) => {}
            FlowerLine::Sampled { phase, count } => {
                self.enter(self.round, phase, run);
                self.sampled = Some(count);
                run.count_clients(self.round, phase, "sampled", count.into());
            }
            FlowerLine::Received { phase, results, failures } => {
                self.enter(self.round, phase, run);
                self.end_step(run);
                let answered = results.saturating_add(failures);
                if let Some(unanswered @ 1..) =
                    self.sampled.take().map(|all| all.saturating_sub(answered))
                {
                    run.count_clients(
                        self.round,
                        phase,
                        RequestFailure::Timeout.label(),
                        unanswered.into(),
                    );
                }
                run.count_clients(self.round, phase, "succeeded", results.into());
                run.count_clients(self.round, phase, "failed", failures.into());
                if phase == TRAIN || run.report_counts.get(self.round).is_none() {
                    run.report_counts.set(self.round, results.into());
                }
                if failures > 0 {
                    *run.task_failures.entry(phase.to_owned()).or_default() += u64::from(failures);
                }
            }
            FlowerLine::NodeFailed { node, error } => self.count_failure(node, error, run),
            FlowerLine::AggregationSkipped => {
                let failures = (self.failed_nodes.len() as u32).max(1);
                // The other clients did answer, although the log does not count them.
                self.sampled = None;
                self.apply(FlowerLine::Received { phase: TRAIN, results: 0, failures }, run);
            }
            FlowerLine::Aggregated(text) => {
                self.parsed(text, run, |log, dict, run| log.set(log.round, log.phase, dict, run))
            }
            FlowerLine::Central(text) => {
                self.parsed(text, run, |log, dict, run| log.set(log.round, CENTRAL, dict, run))
            }
            FlowerLine::InitialLossAndMetrics(text) => {
                self.parsed(&format!("(0, {text})"), run, Self::set_progress)
            }
            FlowerLine::Progress(text) => self.parsed(text, run, Self::set_progress),
            FlowerLine::History { phase } => self.history = Some((phase, String::new())),
            FlowerLine::Summary { phase, values } => {
                self.parsed(values, run, |log, values, run| log.set_summary(phase, values, run))
            }
            FlowerLine::Other(text) => {
                let (text, heading) = split_heading(text);
                self.continue_history(text, run);
                if let Some(FlowerLine::History { phase }) = heading {
                    self.history = Some((phase, String::new()));
                }
            }
            FlowerLine::Client(text) => self.parsed(text, run, Self::add_request),
            FlowerLine::Completed => {
                self.release_initial(run);
                self.end_step(run);
                if let Some((round, from, to)) = self.sent_round {
                    run.set_duration(round, to - from);
                }
                run.close_round();
                self.note_boundary(Some(self.round).filter(|&last| last > 0));
                self.ending = Some(RunState::Completed);
            }
            FlowerLine::Failed => {
                self.end_step(run);
                run.close_round();
                self.ending = Some(RunState::Failed);
            }
        }
    }

    fn note_boundary(&mut self, ended_round: Option<i64>) {
        self.boundaries.truncate(1);
        self.boundaries.push(ended_round);
    }

    /// Most log formats have no timestamps, so a round is timed by when its batches of lines were
    /// written. `written_at` is `None` for a backlog. A batch that holds a whole round gives no
    /// duration.
    pub fn end_batch(&mut self, written_at: Option<f64>, run: &mut Run) {
        // The timestamps from `swarmscope_flower.py` are more exact, so they take priority.
        let written_at = written_at.filter(|_| self.sent_round.is_none());
        if let Some(time) = written_at {
            let rounds = self.boundaries.iter().flatten().chain([&self.round]);
            rounds.for_each(|&round| run.set_time(round, time));
        }
        match std::mem::take(&mut self.boundaries)[..] {
            [] => {}
            [ended_round] => {
                let seconds = written_at.zip(self.round_began_at).map(|(to, from)| to - from);
                if let (Some(round), Some(seconds @ SHORTEST_ROUND_SECONDS..)) =
                    (ended_round, seconds)
                {
                    run.set_duration(round, seconds);
                }
                self.round_began_at = written_at;
            }
            _ => self.round_began_at = None,
        }
    }

    fn enter(&mut self, round: i64, phase: &'static str, run: &mut Run) {
        if (round, phase) != (self.round, self.phase) {
            self.end_step(run);
            if round != self.round {
                run.close_round();
            }
            self.failed_nodes.clear();
            (self.round, self.phase, self.sampled) = (round, phase, None);
        }
    }

    fn count_failure(&mut self, node: &str, error: &str, run: &mut Run) {
        if node != SUPERLINK_NODE
            && self.failed_nodes.len() < MAX_REQUESTS_IN_STEP
            && self.failed_nodes.insert(clip(node).into_owned())
        {
            run.count_failure(self.round, node, RequestFailure::Error, error);
        }
    }

    fn parsed(
        &mut self,
        text: &str,
        run: &mut Run,
        take: impl FnOnce(&mut Self, &Literal, &mut Run),
    ) {
        match literal::parse(text) {
            Some(value) => take(self, &value, run),
            None => self.skip_line("holds values that cannot be read; log plain numbers", run),
        }
    }

    pub fn skip_line(&self, problem: &str, run: &Run) {
        self.skips.add(
            "bad_line",
            format_args!("run {}, round {}: a line of the log {problem}", run.id, self.round),
        );
    }

    fn numbers(&self, name: &str, value: &Literal, run: &Run) -> Vec<(String, f64)> {
        let mut numbers = Vec::new();
        if !value.flatten(name, &mut numbers) {
            self.skip_line(&format!("has {}; that part is left out", literal::CUT), run);
        }
        numbers
    }

    fn set(&mut self, round: i64, name: &str, value: &Literal, run: &mut Run) {
        let numbers = self.numbers(name, value, run);
        match self.initial.as_mut().filter(|held| round == 0 && held.len() < MAX_INITIAL_VALUES) {
            Some(held) => held.extend(numbers),
            None => numbers.iter().for_each(|(name, number)| run.set_value(round, name, *number)),
        }
    }

    fn release_initial(&mut self, run: &mut Run) {
        self.initial
            .take()
            .iter()
            .flatten()
            .for_each(|(name, number)| run.set_value(0, name, *number));
    }

    fn set_progress(&mut self, tuple: &Literal, run: &mut Run) {
        if let [Literal::Number(round, _), loss, metrics, ..] = tuple.items() {
            self.progress_round = Some(*round as i64);
            // In a log without debug lines, only this line gives the round number.
            if *round as i64 > self.round {
                self.release_initial(run);
                self.enter(*round as i64, TRAIN, run);
            }
            self.set(*round as i64, &format!("{CENTRAL}/loss"), loss, run);
            self.set(*round as i64, CENTRAL, metrics, run);
        }
    }
}
